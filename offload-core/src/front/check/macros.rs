//! Macro calls: the crate's own are expanded, and some of std's are built in.

use std::rc::Rc;

use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Expr, Token};

use super::{Checker, env};
use crate::front::tree::{Arm, Kind, Message, Node, Operator, Pattern, Statement};
use crate::front::types::{Head, Mutability, Prim, Type};
use crate::source::{Def, Namespace};

impl Checker<'_> {
    fn macro_definition(&self, call: &syn::Macro) -> Option<Def> {
        self.program.source.resolve(self.env.scope, &call.path, Namespace::Macro).ok().map(|found| found.def)
    }

    pub(super) fn is_own_macro(&self, call: &syn::Macro) -> bool {
        matches!(self.macro_definition(call), Some(Def::Item(_)))
    }

    pub(super) fn macro_call(&mut self, call: &syn::Macro, want: Option<&Type>) -> Node {
        let mut reason = format!("a kernel cannot run `{}!`", env::spelled(&call.path));
        match self.macro_definition(call) {
            Some(Def::Item(_)) => {
                let is_local = |name: &str| self.outline.lookup(self.innermost, name).is_some();
                match self.program.source.expand_expr(self.env.scope, call, &is_local) {
                    Ok(expansion) => {
                        let outer = std::mem::replace(&mut self.env.scope, expansion.scope);
                        let node = self.expr_for(&expansion.syntax, want);
                        self.env.scope = outer;
                        return node;
                    }
                    Err(why) => reason = why.to_string(),
                }
            }
            Some(Def::External(path)) if path.krate() == "std" => {
                if let Ok(Some(node)) = self.std_macro(path.name(), call, &reason) {
                    return node;
                }
            }
            _ => {}
        }
        self.scan(call.tokens.clone(), true);
        self.unknown(reason, &[])
    }

    fn std_macro(&mut self, name: &str, call: &syn::Macro, reason: &str) -> syn::Result<Option<Node>> {
        let list = || {
            Ok::<_, syn::Error>(Vec::from_iter(call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)?))
        };
        Ok(match name {
            "panic" => self.panic("explicit panic", None, &list()?),
            "unreachable" => self.panic("internal error: entered unreachable code", Some(": "), &list()?),
            "todo" => self.panic("not yet implemented", Some(": "), &list()?),
            "unimplemented" => self.panic("not implemented", Some(": "), &list()?),
            "assert" | "debug_assert" => self.assertion(call, &list()?),
            "assert_eq" | "debug_assert_eq" => self.comparison(Operator::Eq, &list()?),
            "assert_ne" | "debug_assert_ne" => self.comparison(Operator::Ne, &list()?),
            "vec" => Some(match call.parse_body_with(repetition) {
                Ok((element, len)) => {
                    let args = vec![self.expr(&element), self.expr_as(&len, &Prim::Usize.into())];
                    self.call_library("repeated", args)
                }
                Err(_) => {
                    let elements = self.array(list()?.iter(), None);
                    self.call_library("listed", vec![elements])
                }
            }),
            "matches" => Some(self.matches(call.parse_body()?)),
            "cfg" => {
                let tokens = &call.tokens;
                let holds = self.program.source.compilation().is_enabled(&[syn::parse_quote!(#[cfg(#tokens)])]);
                holds.ok().map(|holds| self.bits(holds.into(), Prim::BOOL))
            }
            "compile_error" => {
                Some(self.node(Kind::Unknown(call.parse_body::<syn::LitStr>()?.value()), Head::Never.into()))
            }
            // Formatting has no say in the types of its arguments.
            "print" | "println" | "eprint" | "eprintln" | "format" | "write" | "writeln" => {
                for arg in list()? {
                    self.expr(if let Expr::Assign(named) = &arg { &named.right } else { &arg });
                }
                self.scan(call.tokens.clone(), false);
                let ty = if name.contains("print") { Type::unit() } else { Head::Unknown.into() };
                Some(self.node(Kind::Unknown(reason.into()), ty))
            }
            _ => None,
        }
        .map(|node| match name.starts_with("debug_") && !self.program.source.compilation().debug_assertions {
            true => self.unit(),
            false => node,
        }))
    }

    fn matches(&mut self, Matches { scrutinee, pattern, guard }: Matches) -> Node {
        let (scrutinee, outer) = (self.expr(&scrutinee), self.innermost);
        let pattern = self.pattern(&pattern, &self.type_of(&scrutinee));
        let guard = guard.map(|guard| self.expr_as(&guard, &Prim::BOOL.into()));
        self.innermost = outer;
        let arms = vec![
            Arm { pattern, guard, body: self.bits(1, Prim::BOOL) },
            Arm::new(Pattern::Any, self.bits(0, Prim::BOOL)),
        ];
        self.node(Kind::Match(scrutinee, arms), Prim::BOOL.into())
    }

    /// A panic with this text if there are no arguments. Otherwise they give the message, after the text and `joint`.
    fn panic(&mut self, text: &str, joint: Option<&str>, args: &[Expr]) -> Option<Node> {
        let prefix = joint.map_or_else(String::new, |joint| format!("{text}{joint}"));
        let (message, operands) = match args {
            [] => (Message::Literal(text.into()), Vec::new()),
            _ => match self.format(args)? {
                (format, operands) if operands.is_empty() => {
                    (Message::Literal(prefix + &format.replace("{{", "{").replace("}}", "}")), operands)
                }
                (format, operands) => (Message::Format(prefix + &format), operands),
            },
        };
        Some(self.node(Kind::Panic(message, operands), Head::Never.into()))
    }

    /// A format string whose placeholders take the operands in order. They keep the options that suit any operand.
    fn format(&mut self, args: &[Expr]) -> Option<(String, Vec<Node>)> {
        let [Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(literal), .. }), args @ ..] = args else { return None };
        let argument = |arg: &Expr| match arg {
            Expr::Assign(named) => (env::spelled(&named.left), self.expr(&named.right)),
            _ => (String::new(), self.expr(arg)),
        };
        let (args, text): (Vec<_>, _) = (args.iter().map(argument).collect(), literal.value());
        self.scan(quote::ToTokens::to_token_stream(literal), false);
        let (mut format, mut operands, mut next, mut rest) = (String::new(), Vec::new(), 0.., &text[..]);
        while let Some((before, after)) = rest.split_once('{') {
            format += before;
            if let Some(after) = after.strip_prefix('{') {
                (format, rest) = (format + "{{", after);
                continue;
            }
            let (placeholder, after) = after.split_once('}')?;
            let (name, options) = placeholder.split_once(':').unwrap_or((placeholder, ""));
            let position = if name.is_empty() { next.next() } else { name.parse().ok() };
            operands.push(match position.or_else(|| args.iter().position(|arg| arg.0 == name)) {
                Some(position) => args.get(position)?.1.clone(),
                None => self.path(None, &syn::parse_str(name).ok()?),
            });
            let is_general = options.chars().all(|c| c.is_ascii_digit() || ".?<>^+".contains(c));
            (format, rest) = (format!("{format}{{:{}}}", if is_general { options } else { "" }), after);
        }
        Some((format + rest, operands))
    }

    fn unless(&mut self, holds: Node, panic: Node) -> Node {
        let pass = self.unit();
        self.node(Kind::If(holds, pass, panic), Type::unit())
    }

    fn assertion(&mut self, call: &syn::Macro, args: &[Expr]) -> Option<Node> {
        let (cond, message) = args.split_first()?;
        let holds = self.expr_as(cond, &Prim::BOOL.into());
        let spelling = call.tokens.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
        let panic =
            self.panic(&format!("assertion failed: {}", spelling.trim_end_matches([',', ' '])), None, message)?;
        Some(self.unless(holds, panic))
    }

    fn comparison(&mut self, operator: Operator, args: &[Expr]) -> Option<Node> {
        let [left, right, message @ ..] = args else { return None };
        let mut statements = Vec::new();
        let [left, right] = [left, right].map(|side| {
            let place = self.expr(side);
            let (ty, value) = (self.type_of(&place), self.borrow(Mutability::Shared, place));
            let (pattern, reference) = self.temporary(self.type_of(&value));
            statements.push(Statement::Let { pattern: Rc::new(pattern), value: Some(value), otherwise: None });
            self.node(Kind::Deref(reference), ty)
        });
        let (own, mut operands) = if message.is_empty() { Default::default() } else { self.format(message)? };
        let (symbol, joint) =
            (if operator == Operator::Eq { "==" } else { "!=" }, if message.is_empty() { "" } else { ": " });
        let format = format!("assertion `left {symbol} right` failed{joint}{own}\n  left: {{:?}}\n right: {{:?}}");
        operands.extend([left.clone(), right.clone()]);
        let (holds, panic) = (
            self.operation(operator, left, right),
            self.node(Kind::Panic(Message::Format(format), operands), Head::Never.into()),
        );
        statements.push(Statement::Expr(self.unless(holds, panic)));
        Some(self.sequence(statements, false, Type::unit()))
    }
}

/// `element; len`
fn repetition(input: ParseStream) -> syn::Result<(Expr, Expr)> {
    let element = input.parse()?;
    input.parse::<Token![;]>()?;
    Ok((element, input.parse()?))
}

struct Matches {
    scrutinee: Expr,
    pattern: syn::Pat,
    guard: Option<Expr>,
}

impl Parse for Matches {
    fn parse(input: ParseStream) -> syn::Result<Matches> {
        let scrutinee = input.parse()?;
        input.parse::<Token![,]>()?;
        let pattern = syn::Pat::parse_multi_with_leading_vert(input)?;
        let guard = input.parse::<Option<Token![if]>>()?.map(|_| input.parse()).transpose()?;
        input.parse::<Option<Token![,]>>()?;
        Ok(Matches { scrutinee, pattern, guard })
    }
}
