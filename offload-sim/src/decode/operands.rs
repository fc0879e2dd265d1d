//! Reads one instruction's modifiers and operands. Each is consumed as it is read, and any left over is an error.

use std::ops::Range;
use std::slice;

use super::Decoded;
use super::symbols::{Symbol, Symbols};
use crate::program::{Address, Op, Pc, Predicate, Reg, lanewise};
use crate::ptx::{Class, Instruction, Operand, Type};

pub struct Decoder<'s, 'a> {
    pub symbols: &'s mut Symbols<'a>,
    /// The opcode without its modifiers.
    pub name: &'a str,
    modifiers: Vec<&'a str>,
    operands: slice::Iter<'a, Operand<'a>>,
    /// The last type read, which is that of the sources.
    source_type: Type,
    /// The registers that have been read and written so far.
    reads: Vec<Reg>,
    writes: Vec<Reg>,
}

impl<'s, 'a> Decoder<'s, 'a> {
    pub fn new(symbols: &'s mut Symbols<'a>, instruction: &'a Instruction<'a>) -> Self {
        let mut modifiers: Vec<_> = instruction.opcode.split('.').collect();
        let name = modifiers.remove(0);
        Self {
            symbols,
            name,
            modifiers,
            operands: instruction.operands.iter(),
            source_type: Type::U32,
            reads: Vec::new(),
            writes: Vec::new(),
        }
    }

    /// Gives the registers that the instruction reads, and those that it writes.
    pub fn finish(self) -> Decoded<[Vec<Reg>; 2]> {
        match self.modifiers.first() {
            Some(modifier) => Err(format!("unknown modifier `.{modifier}`")),
            None if self.peek().is_some() => Err("too many operands".into()),
            None => Ok([self.reads, self.writes]),
        }
    }

    pub fn require_target(&self, arch: u32) -> Decoded<()> {
        if self.symbols.module.target >= arch { Ok(()) } else { Err(format!("needs `.target sm_{arch}` or later")) }
    }

    /// Consumes the first modifier in which `meaning` finds one.
    pub fn modifier<T>(&mut self, meaning: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (at, found) = self.modifiers.iter().enumerate().find_map(|(at, text)| Some((at, meaning(text)?)))?;
        self.modifiers.remove(at);
        Some(found)
    }

    pub fn one_of(&mut self, names: &[&str]) -> Option<&'a str> {
        self.modifier(|text| names.contains(&text).then_some(text))
    }

    pub fn flag(&mut self, name: &str) -> bool {
        self.one_of(&[name]).is_some()
    }

    pub fn required(&mut self, names: &[&str]) -> Decoded<&'a str> {
        self.one_of(names).ok_or_else(|| format!("needs `.{}`", names.join("` or `.")))
    }

    pub fn choice<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        self.modifier(|text| choices.iter().find(|(name, _)| *name == text).map(|&(_, meaning)| meaning))
    }

    pub fn is_float(&self) -> bool {
        self.modifiers.iter().filter_map(|text| Type::parse(text)).any(|ty| ty.class == Class::Float)
    }

    pub fn ty(&mut self) -> Decoded<Type> {
        self.source_type = self.modifier(Type::parse).ok_or("missing or unsupported type")?;
        Ok(self.source_type)
    }

    pub fn peek(&self) -> Option<&'a Operand<'a>> {
        self.operands.as_slice().first()
    }

    pub fn operand(&mut self) -> Decoded<&'a Operand<'a>> {
        Ok(self.operands.next().ok_or("too few operands")?)
    }

    /// The members of the next operand if it is a list, or else that operand alone.
    pub fn members(&mut self) -> Decoded<&'a [Operand<'a>]> {
        Ok(match self.operand()? {
            Operand::List(members) => members,
            operand => slice::from_ref(operand),
        })
    }

    pub fn symbol_in(&mut self, operand: &'a Operand<'a>) -> Decoded<Symbol<'a>> {
        match operand {
            Operand::Name(name, 0) => self.symbols.lookup(name),
            _ => Err("expected a name".into()),
        }
    }

    pub fn destination_in(&mut self, operand: &'a Operand<'a>) -> Decoded<Reg> {
        if matches!(operand, Operand::Name("_", 0)) {
            return Ok(Symbols::SINK);
        }
        match self.symbol_in(operand)? {
            Symbol::Register(reg, _) => {
                self.writes.push(reg);
                Ok(reg)
            }
            _ => Err("expected a register".into()),
        }
    }

    pub fn destination(&mut self) -> Decoded<Reg> {
        self.operand().and_then(|operand| self.destination_in(operand))
    }

    /// `a|b`, where the second is optional.
    pub fn destination_pair(&mut self) -> Decoded<[Reg; 2]> {
        match self.operand()? {
            Operand::Pair(pair) => Ok([self.destination_in(&pair[0])?, self.destination_in(&pair[1])?]),
            operand => Ok([self.destination_in(operand)?, Symbols::SINK]),
        }
    }

    /// Any value, as a register plus a constant.
    pub fn sum_in(&mut self, operand: &'a Operand<'a>) -> Decoded<Address> {
        let (base, offset, mask) = match *operand {
            Operand::Bits(bits) => (self.symbols.constant(bits), 0, u64::MAX),
            Operand::Double(value) => (self.symbols.constant(self.source_type.literal(value)), 0, u64::MAX),
            Operand::Name(name, offset) => match self.symbols.lookup(name)? {
                Symbol::Register(reg, ty) => (reg, offset, ty.truncate(u64::MAX)),
                Symbol::Fixed(address) => (self.symbols.constant(address.wrapping_add_signed(offset)), 0, u64::MAX),
                Symbol::InFrame(slot) => (self.symbols.frame(), offset.wrapping_add(slot.start as i64), u64::MAX),
                Symbol::Label(_) | Symbol::BranchTargets(_) => return Err(format!("`{name}` is a label")),
            },
            _ => return Err("expected a register or a constant".into()),
        };
        self.reads.push(base);
        Ok(Address { base, offset: offset as u64, mask })
    }

    pub fn source_in(&mut self, operand: &'a Operand<'a>) -> Decoded<Reg> {
        let Address { base, offset, .. } = self.sum_in(operand)?;
        if offset == 0 { Ok(base) } else { Err("an offset is not allowed here".into()) }
    }

    pub fn source(&mut self) -> Decoded<Reg> {
        self.operand().and_then(|operand| self.source_in(operand))
    }

    pub fn sources<const N: usize>(&mut self) -> Decoded<[Reg; N]> {
        let mut sources = [Symbols::SINK; N];
        for source in &mut sources {
            *source = self.source()?;
        }
        Ok(sources)
    }

    pub fn predicate_in(&mut self, operand: &'a Operand<'a>) -> Decoded<Predicate> {
        match operand {
            Operand::Not(inner) => Ok(Predicate { reg: self.source_in(inner)?, negated: true }),
            _ => Ok(Predicate { reg: self.source_in(operand)?, negated: false }),
        }
    }

    pub fn predicate(&mut self) -> Decoded<Predicate> {
        self.operand().and_then(|operand| self.predicate_in(operand))
    }

    pub fn immediate(&mut self) -> Decoded<u64> {
        match self.operand()? {
            Operand::Bits(bits) => Ok(*bits),
            _ => Err("expected a constant".into()),
        }
    }

    pub fn address(&mut self) -> Decoded<Address> {
        match self.operand()? {
            Operand::Address(inner) => self.sum_in(inner),
            _ => Err("expected an address in brackets".into()),
        }
    }

    pub fn label(&mut self, name: &'a str) -> Decoded<Pc> {
        match self.symbols.lookup(name)? {
            Symbol::Label(pc) => Ok(pc),
            _ => Err(format!("`{name}` is not a label")),
        }
    }

    pub fn name_operand(&mut self) -> Decoded<&'a str> {
        match self.operand()? {
            Operand::Name(name, 0) => Ok(name),
            _ => Err("expected a name".into()),
        }
    }

    /// The frame slots in a call's list of parameters, if a list comes next.
    pub fn frame_slots(&mut self) -> Decoded<Vec<Range<usize>>> {
        let members = if matches!(self.peek(), Some(Operand::List(_))) { self.members()? } else { &[] };
        let slot = |member| match self.symbol_in(member)? {
            Symbol::InFrame(slot) => Ok(slot),
            _ => Err("expected a `.param` variable".into()),
        };
        members.iter().map(slot).collect()
    }

    /// An instruction of the form `op d, a, b, ...` that applies `f` in each lane.
    pub fn map<const N: usize>(&mut self, f: impl Fn([u64; N]) -> u64 + Send + Sync + 'static) -> Decoded {
        Ok(Op::Compute(lanewise([self.destination()?], self.sources()?, move |values| [f(values)])))
    }
}
