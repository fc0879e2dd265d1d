//! Closures, most of which change what they capture.

use super::{Generator, block};
use crate::program::Statement::{self, Let, Line};

impl Generator {
    pub(super) fn binary_closure(&mut self) -> String {
        let (t, captured) = (self.t, self.combine("y", "s"));
        format!("|x: {t}, y: {t}| {}", self.combine("x", &captured))
    }

    /// A closure whose result depends on its earlier calls, through the variable `state`.
    pub(super) fn stateful_closure(&mut self, state: &str) -> String {
        let (step, result) = (self.accumulate(state, "x", self.is_float()), self.combine(state, "x"));
        format!("|x: {}| {{ {step} {result} }}", self.t)
    }

    /// Declares a state and a closure that borrows or owns it. Returns also their names.
    fn state_and_closure(&mut self, start: &str, is_owned: bool) -> (Vec<Statement>, String, String) {
        let (state, name) = (self.fresh("state"), self.fresh("next"));
        let closure = format!("{}{}", if is_owned { "move " } else { "" }, self.stateful_closure(&state));
        (vec![Let(format!("let mut {state} = {start};")), Let(format!("let mut {name} = {closure};"))], state, name)
    }

    pub(super) fn closure_statements(&mut self, x: &str, y: &str) -> Vec<Statement> {
        let (is_owned, t, counter) = (self.percent(60), self.t, self.counter().name);
        let (mut statements, state, name) = self.state_and_closure(x, is_owned);
        let mut argument = "s".to_owned();
        let call = Line(format!("{name}({y});"));
        match self.random.below(6) {
            // A copy goes on from the state that it was made with.
            0..3 if is_owned => {
                let copy = self.fresh("copy");
                statements.extend([Line(format!("{name}(s);")), Let(format!("let mut {copy} = {name};")), call]);
                argument = format!("{copy}(s)");
            }
            0 | 3 => {
                let twice = self.fresh("twice");
                let body = "let y = f(x); f(y)";
                self.define(&twice, format!("fn {twice}(mut f: impl FnMut({t}) -> {t}, x: {t}) -> {t} {{ {body} }}"));
                argument = format!("{twice}({}{name}, {y})", if is_owned && self.percent(50) { "" } else { "&mut " });
            }
            1 | 4 => statements.push(block(format!("for _ in 0..{counter} % 4"), vec![call])),
            _ => statements.push(block(format!("if {}", self.condition()), vec![call])),
        }
        let last = self.fresh_name();
        statements.push(Let(format!("let {last} = {{ let x = {argument}; {name}(x) }};")));
        let result = self.combine(&last, &state);
        statements.push(self.store(&result));
        statements
    }

    /// A closure whose state outlives an iteration, so that its loop is sequential, and a parallel loop after it.
    pub(super) fn closure_nest(&mut self) -> Vec<Statement> {
        let (is_owned, other) = (self.percent(40), self.other());
        let (mut statements, state, name) = self.state_and_closure("s", is_owned);
        statements.push(match self.random.below(3) {
            0 => Line(format!("c[..n].iter().for_each(|&x| {{ {name}(x); }});")),
            1 => {
                let head = format!("for (to, x) in {other}.iter_mut().zip(c[..n].iter().copied().map({name}))");
                block(head, vec![Line("*to = x;".into())])
            }
            _ => self.sweep(|this| vec![Line(format!("{other}[i] = {name}({});", this.value(1)))]),
        });
        statements.push(self.publish(&state));
        statements
    }
}
