//! A recursive-descent parser for PTX modules.

use super::lexer::{Token, tokens};
use super::{Function, Instruction, Invalid, Module, Operand, Space, Statement, Type, Variable};

type Parsed<T> = Result<T, Invalid>;

pub fn parse(text: &str) -> Parsed<Module<'_>> {
    Parser { tokens: tokens(text), at: 0 }.module()
}

struct Parser<'a> {
    tokens: Vec<Token<'a>>,
    at: usize,
}

impl<'a> Parser<'a> {
    /// The next token, or nothing at the end of the text.
    fn peek(&self) -> &'a str {
        self.tokens.get(self.at).map_or("", |token| token.text)
    }

    fn line(&self) -> u32 {
        self.tokens.get(self.at).or(self.tokens.last()).map_or(1, |token| token.line)
    }

    fn eat(&mut self, text: &str) -> bool {
        self.try_read(|token| (token == text).then_some(())).is_some()
    }

    /// Consumes the next token if `meaning` finds one in it.
    fn try_read<T>(&mut self, meaning: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        meaning(self.peek()).inspect(|_| self.at += 1)
    }

    fn read<T>(&mut self, what: &str, meaning: impl FnOnce(&'a str) -> Option<T>) -> Parsed<T> {
        self.try_read(meaning)
            .ok_or_else(|| Invalid { line: self.line(), message: format!("expected {what}, found `{}`", self.peek()) })
    }

    fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { self.read(&format!("`{text}`"), |_| None) }
    }

    fn name(&mut self) -> Parsed<&'a str> {
        self.read("a name", |t| t.starts_with(|c: char| c.is_ascii_alphabetic() || "_$%".contains(c)).then_some(t))
    }

    fn number(&mut self) -> Parsed<u32> {
        self.read("a number", |token| integer(token)?.try_into().ok())
    }

    fn ty(&mut self) -> Parsed<Type> {
        self.read("a type", |token| Type::parse(token.strip_prefix('.')?))
    }

    /// Items separated by commas, up to and including `end`.
    fn list<T>(&mut self, end: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(end) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Skips a directive that changes nothing about what the code does.
    fn skip_hint(&mut self) -> Parsed<bool> {
        if self.eat(".pragma") {
            self.list(";", |parser| parser.read("a string", |token| token.starts_with('"').then_some(())))?;
        } else if matches!(self.peek(), ".loc" | ".file") {
            let line = self.line();
            self.at += self.tokens[self.at..].iter().take_while(|token| token.line == line).count();
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn module(&mut self) -> Parsed<Module<'a>> {
        self.expect(".version")?;
        let version = self.read("a version", |token| {
            let (major, minor) = token.split_once('.')?;
            Some((major.parse().ok()?, minor.parse().ok()?))
        })?;
        self.expect(".target")?;
        let target = self.read("a target", |t| t.strip_prefix("sm_")?.trim_end_matches(['a', 'f']).parse().ok())?;
        self.expect(".address_size")?;
        self.expect("64")?;
        let mut module = Module { version, target, ..Module::default() };
        while self.at < self.tokens.len() {
            match self.peek() {
                ".visible" | ".extern" | ".weak" | ".common" => self.at += 1,
                ".entry" | ".func" => module.functions.extend(self.function()?),
                _ if self.skip_hint()? => {}
                _ => {
                    module.variables.push(self.variable()?);
                    self.expect(";")?;
                }
            }
        }
        Ok(module)
    }

    /// A definition, or `None` for a declaration.
    fn function(&mut self) -> Parsed<Option<Function<'a>>> {
        let is_kernel = self.peek() == ".entry";
        self.at += 1;
        let (results, name, parameters) = (self.parameters()?, self.name()?, self.parameters()?);
        let mut function = Function { name, is_kernel, results, parameters, ..Function::default() };
        loop {
            if self.eat(".maxntid") {
                function.max_block = Some(self.extents()?);
            } else if self.eat(".reqntid") {
                function.required_block = Some(self.extents()?);
            } else if self.eat(".minnctapersm") || self.eat(".maxnreg") {
                self.number()?;
            } else if self.eat(";") {
                return Ok(None);
            } else if !self.eat(".noreturn") && !self.skip_hint()? {
                break;
            }
        }
        self.expect("{")?;
        function.body = self.scope()?;
        function.last_line = self.tokens[self.at - 1].line;
        Ok(Some(function))
    }

    fn parameters(&mut self) -> Parsed<Vec<Variable<'a>>> {
        if self.eat("(") { self.list(")", Self::variable) } else { Ok(Vec::new()) }
    }

    fn extents(&mut self) -> Parsed<[u32; 3]> {
        let mut extents = [self.number()?, 1, 1];
        for extent in &mut extents[1..] {
            if self.eat(",") {
                *extent = self.number()?;
            }
        }
        Ok(extents)
    }

    fn space(&mut self) -> Option<Space> {
        self.try_read(|token| Space::parse(token.strip_prefix('.')?))
    }

    fn alignment(&mut self) -> Parsed<usize> {
        if !self.eat(".align") {
            return Ok(1);
        }
        self.read("a power of two", |token| token.parse().ok().filter(|n: &usize| n.is_power_of_two()))
    }

    fn variable(&mut self) -> Parsed<Variable<'a>> {
        let line = self.line();
        let space = self.read("a declaration", |token| Space::parse(token.strip_prefix('.')?))?;
        let (align, element) = (self.alignment()?, self.ty()?);
        if self.eat(".ptr") {
            // These describe what the parameter points to.
            self.space();
            self.alignment()?;
        }
        let name = self.name()?;
        let mut count = Some(1);
        if self.eat("[") {
            count = if self.peek() == "]" { None } else { Some(self.number()? as usize) };
            self.expect("]")?;
        }
        let mut initialiser = Vec::new();
        if self.eat("=") {
            initialiser = if self.eat("{") { self.list("}", Self::operand)? } else { vec![self.operand()?] };
            count = count.max(Some(initialiser.len()));
        }
        let size = count.map(|count| count * element.bytes());
        Ok(Variable { line, name, space, element, align: align.max(element.bytes()).max(1), size, initialiser })
    }

    /// Statements up to and including the closing brace.
    fn scope(&mut self) -> Parsed<Vec<Statement<'a>>> {
        let mut statements = Vec::new();
        while !self.eat("}") {
            if self.eat("{") {
                statements.push(Statement::Scope(self.scope()?));
            } else if self.eat(".reg") {
                let ty = self.ty()?;
                statements.extend(self.list(";", |parser| parser.registers(ty))?);
            } else if !self.skip_hint()? {
                statements.push(self.statement()?);
            }
        }
        Ok(statements)
    }

    fn registers(&mut self, ty: Type) -> Parsed<Statement<'a>> {
        let (name, mut count) = (self.name()?, None);
        if self.eat("<") {
            count = Some(self.number()?);
            self.expect(">")?;
        }
        Ok(Statement::Registers { name, count, ty })
    }

    fn statement(&mut self) -> Parsed<Statement<'a>> {
        if self.peek().starts_with('.') {
            let variable = self.variable()?;
            self.expect(";")?;
            return Ok(Statement::Variable(variable));
        }
        let line = self.line();
        let guard = if self.eat("@") { Some(self.operand()?) } else { None };
        let name = self.name()?;
        Ok(if !self.eat(":") {
            Statement::Instruction(Instruction { line, guard, opcode: name, operands: self.list(";", Self::operand)? })
        } else if self.eat(".branchtargets") {
            Statement::BranchTargets(name, self.list(";", Self::name)?)
        } else {
            Statement::Label(name)
        })
    }

    fn operand(&mut self) -> Parsed<Operand<'a>> {
        if self.eat("[") {
            return self.operand_before("]").map(Operand::Address);
        } else if self.eat("{") {
            return self.list("}", Self::operand).map(Operand::List);
        } else if self.eat("(") {
            return self.list(")", Self::operand).map(Operand::List);
        } else if self.eat("!") {
            return Ok(Operand::Not(Box::new(self.operand()?)));
        } else if self.peek().starts_with(|c: char| c == '-' || c.is_ascii_digit()) {
            return match self.literal()? {
                Operand::Bits(mask) if self.eat("(") => Ok(Operand::Masked(mask, self.operand_before(")")?)),
                literal => Ok(literal),
            };
        }
        let mut name = self.name()?;
        // Global and constant addresses are generic addresses already.
        if name == "generic" && self.eat("(") {
            name = self.name()?;
            self.expect(")")?;
        }
        let mut offset = 0;
        if self.eat("+") || self.peek() == "-" {
            let sign = if self.eat("-") { -1 } else { 1 };
            offset = (self.read("an offset", integer)? as i64).wrapping_mul(sign);
        }
        let operand = Operand::Name(name, offset);
        Ok(if self.eat("|") { Operand::Pair(Box::new([operand, self.operand()?])) } else { operand })
    }

    fn operand_before(&mut self, end: &str) -> Parsed<Box<Operand<'a>>> {
        let operand = self.operand()?;
        self.expect(end)?;
        Ok(Box::new(operand))
    }

    fn literal(&mut self) -> Parsed<Operand<'a>> {
        let sign: i8 = if self.eat("-") { -1 } else { 1 };
        let double = |value: f64| Operand::Double(if sign < 0 { -value } else { value });
        self.read("a number", |token| match token.split_at_checked(2) {
            Some(("0f" | "0F", hex)) if sign > 0 => Some(Operand::Bits(u32::from_str_radix(hex, 16).ok()?.into())),
            Some(("0d" | "0D", hex)) => Some(double(f64::from_bits(u64::from_str_radix(hex, 16).ok()?))),
            _ if token.contains('.') => token.parse().ok().map(double),
            _ => Some(Operand::Bits(integer(token)?.wrapping_mul(sign as u64))),
        })
    }
}

fn integer(token: &str) -> Option<u64> {
    let token = token.trim_end_matches('U');
    let (digits, radix) = match token.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (digits, 16),
        Some(("0b" | "0B", digits)) => (digits, 2),
        _ => (token, if token.starts_with('0') { 8 } else { 10 }),
    };
    u64::from_str_radix(digits, radix).ok()
}
