//! `Vec`s that live for one iteration, or for the whole function.

use super::{Generator, block};
use crate::program::Statement::{self, Let, Line};

impl Generator {
    pub(super) fn temporary_statements(&mut self, x: &str, y: &str) -> Vec<Statement> {
        let (mut name, t, counter) = (self.fresh("list"), self.t, self.counter().name);
        let start = self.pick(&[
            "Vec::new()".into(),
            "Vec::with_capacity(2)".into(),
            format!("vec![{x}; 3]"),
            format!("vec![{x}; {counter} % 4]"),
            format!("vec![{x}, s]"),
            format!("c[{counter}..{counter} + 3].to_vec()"),
        ]);
        let mut statements = vec![Let(format!("let mut {name}: Vec<{t}> = {start};"))];
        statements.extend(self.edits(&name));
        let mut beside = y.to_owned();
        if self.percent(35) {
            // Both are read afterwards, in case they share their elements.
            let copy = self.fresh("list");
            statements.extend([Let(format!("let mut {copy} = {name}.clone();")), self.edit(&copy)]);
            statements.extend(self.percent(40).then(|| Line(format!("std::mem::swap(&mut {name}, &mut {copy});"))));
            beside = self.combine(&format!("{name}.pop().unwrap_or(s)"), y);
            name = copy;
        }
        let result = self.summary(&name, &beside);
        statements.push(self.store(&result));
        statements
    }

    fn edits(&mut self, name: &str) -> Vec<Statement> {
        (0..self.pick(&[1, 2, 2, 3])).map(|_| self.edit(name)).collect()
    }

    /// A change that is right for a `Vec` of any length.
    fn edit(&mut self, name: &str) -> Statement {
        let (value, counter) = (self.value(1), self.counter().name);
        let push = Line(format!("{name}.push({value});"));
        match self.random.below(10) {
            0 | 1 => block(format!("if {}", self.condition()), vec![push]),
            2 => block(format!("for _ in 0..{counter} % 3"), vec![push]),
            3 => Line(format!("{name}.pop();")),
            4 => Line(format!("if let Some(x) = {name}.pop() {{ {name}.push({}); }}", self.combine("x", &value))),
            5 => Line(format!("for x in &mut {name} {{ *x = {}; }}", self.combine("(*x)", &value))),
            6 => {
                let retain = format!("retain(|&x| {})", self.test("x"));
                let calls = ["reverse()", "truncate(2)", "insert(0, s)", "resize(4, s)", "extend(&c[..2])", &retain];
                Line(format!("{name}.{};", self.pick(&calls)))
            }
            _ => push,
        }
    }

    fn summary(&mut self, name: &str, start: &str) -> String {
        if self.percent(30) {
            return self.consume(&format!("{name}.iter().copied()"), start);
        }
        let step = self.formula("y", "x");
        format!("({{ let mut x = {start}; while let Some(y) = {name}.pop() {{ x = {step}; }} x }})")
    }

    pub(super) fn temporary_nest(&mut self) -> Vec<Statement> {
        let (name, target, t) = (self.fresh("list"), self.target, self.t);
        let declare = |name: &str, start: &str| Let(format!("let mut {name}: Vec<{t}> = {start};"));
        match self.random.below(6) {
            0 => {
                let fill = self.sweep(|this| vec![Line(format!("{name}[i] = {};", this.value(2)))]);
                vec![declare(&name, "vec![s; n]"), fill, self.publish(&format!("{name}[n - 1 - i]"))]
            }
            // The copy keeps the loop from reading what it has written.
            1 => {
                let near = self.combine(&format!("{name}[i + 1]"), &format!("{name}[i / 2]"));
                vec![declare(&name, &format!("{target}[..n + 1].to_vec()")), self.publish(&near)]
            }
            2 => {
                let push = self.sweep(|this| {
                    let push = Line(format!("{name}.push({});", this.value(2)));
                    vec![if this.percent(50) { block(format!("if {}", this.condition()), vec![push]) } else { push }]
                });
                let pop = Line(format!("last = {name}.pop().unwrap_or(s);"));
                [vec![declare(&name, "Vec::new()"), push, pop], self.publish_vec(&name)].concat()
            }
            3 => {
                let reuse = self.sweep(|this| {
                    let result = this.consume(&format!("{name}.iter().copied()"), "s");
                    // Without the `clear`, the loop's time would be quadratic.
                    [vec![Let(format!("{name}.clear();"))], this.edits(&name), vec![this.store(&result)]].concat()
                });
                vec![declare(&name, "Vec::new()"), reuse]
            }
            _ => {
                let next = self.fresh("list");
                let near = self.combine(&format!("{name}[i]"), &format!("{name}[i + 2]"));
                let step = self.sweep(|this| {
                    let value = this.value(1);
                    vec![Line(format!("{next}[i + 1] = {};", this.combine(&near, &value)))]
                });
                let turn = self.pick(&[
                    format!("std::mem::swap(&mut {name}, &mut {next});"),
                    format!("std::mem::swap(&mut {next}, &mut {name});"),
                    format!("({name}, {next}) = ({next}, {name});"),
                    format!("{name} = {next}.clone();"),
                ]);
                let steps = block(format!("for _ in 0..{}", self.pick(&["2", "3", "k % 4"])), vec![step, Line(turn)]);
                let both = self.combine(&format!("{name}[i + 1]"), &format!("{next}[i]"));
                let buffers = [declare(&name, "c[..n + 2].to_vec()"), declare(&next, "vec![s; n + 2]")];
                [&buffers[..], &[steps, self.publish(&both)]].concat()
            }
        }
    }

    /// Statements that make the length and the elements of a `Vec` show in the results.
    pub(super) fn publish_vec(&mut self, name: &str) -> Vec<Statement> {
        let store = Line(format!("*to = {};", self.combine("(*x)", "(*to)")));
        let copy = block(format!("for (to, x) in {}.iter_mut().zip(&{name})", self.target), vec![store]);
        vec![Line(format!("at = {name}.len();")), copy]
    }
}
