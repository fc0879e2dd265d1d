//! `macro_rules!` macros. Their variables and labels have the names of their callers', so that an expansion without
//! hygiene still compiles and gives another result.

use super::{Generator, block};
use crate::program::Statement::{self, Let, Line};

fn rules(name: &str, rules: &str) -> String {
    format!("macro_rules! {name} {{ {rules} }}")
}

impl Generator {
    pub(super) fn macro_value(&mut self, x: &str, y: &str) -> String {
        let (name, t, counter) = (self.fresh("mac"), self.t, self.counter().name);
        let with_s = self.combine(y, "s");
        let (text, arguments) = match self.random.below(5) {
            0 => (
                format!("($x:expr, $y:expr) => {{{{ let s: {t} = $x; {} }}}};", self.formula("s", "$y")),
                format!("{x}, {with_s}"),
            ),
            1 => {
                let step = self.accumulate("s", "$y", self.is_float());
                let body = format!("let mut s: {t} = $x; for {counter} in 0..2usize {{ {step} }} s");
                (
                    format!("($x:expr, $y:expr) => {{{{ {body} }}}};"),
                    format!("{x}, {}", self.combine(y, &format!("c[{counter}]"))),
                )
            }
            2 => {
                let step = self.formula("s", &format!("{name}!($($rest),+)"));
                (
                    format!("($x:expr) => {{ $x }}; ($x:expr, $($rest:expr),+) => {{{{ let s: {t} = $x; {step} }}}};"),
                    format!("{x}, {with_s}, s"),
                )
            }
            3 => (
                format!(
                    "($v:ident = $x:expr => $y:expr) => {{{{ let $v: {t} = $x; let s = {}; {} }}}};",
                    self.literal(),
                    self.formula("$y", "s")
                ),
                format!("s = {x} => {with_s}"),
            ),
            // An argument is one operand, whatever operators it has.
            _ => (
                format!("($from:ident[$at:expr], $x:expr) => {{ {} }};", self.formula("$from[$at * 2]", "$x")),
                format!("c[{counter} + 1], {}", self.combine(x, y)),
            ),
        };
        self.define(&name, rules(&name, &text));
        format!("{name}!({arguments})")
    }

    pub(super) fn macro_statements(&mut self, x: &str, y: &str) -> Vec<Statement> {
        let (name, local) = (self.fresh("mac"), self.fresh_name());
        let (mut statements, result) = match self.random.below(3) {
            // The macro means the variable that was in scope where it was defined.
            0 => {
                let definition = rules(&name, &format!("($y:expr) => {{ {} }};", self.formula(&local, "$y")));
                let shadow = Line(format!("let {local} = {y};"));
                (vec![Let(definition), shadow], format!("{name}!({local})"))
            }
            // Its `let` does not shadow the caller's variable.
            1 => {
                let body = format!("let {local} = $y; $to = {};", self.formula("$to", &local));
                self.define(&name, rules(&name, &format!("($to:ident, $y:expr) => {{ {body} }};")));
                (vec![Line(format!("{name}!({local}, {y});"))], local.clone())
            }
            // The caller's `break` leaves the caller's loop.
            _ => {
                self.define(&name, rules(&name, "($body:block) => { 'again: for _ in 0..2 { $body } };"));
                let (step, test) = (self.accumulate(&local, y, self.is_float()), self.test(&local));
                let call = Line(format!("{name}!({{ {step} if {test} {{ break 'again; }} }});"));
                (vec![block("'again: for _ in 0..3".into(), vec![call])], local.clone())
            }
        };
        statements.insert(0, Let(format!("let mut {local} = {x};")));
        statements.push(self.store(&result));
        statements
    }

    /// An ordinary nest, whose outermost loop a macro writes.
    pub(super) fn macro_nest(&mut self) -> Vec<Statement> {
        let name = self.fresh("each");
        let body = "let n = $range; for i in n { let $at = i; let (i, m) = (0usize, 1usize); $($body)* }";
        self.define(&name, rules(&name, &format!("($at:ident in $range:expr => $($body:tt)*) => {{ {body} }};")));
        let (range, counter) = self.range();
        let head = Let(format!("{} in {range} =>", counter.name));
        let body = self.without(|this| &mut this.takes_hints, |this| this.counting(counter, Self::loop_body));
        vec![block(format!("{name}!"), [vec![head], body].concat())]
    }
}
