//! Generic helpers, and generic functions with the attribute that take closures.

use super::{Generator, block};
use crate::program::Statement::{self, Line};

impl Generator {
    pub(super) fn generic_value(&mut self, x: &str, y: &str) -> String {
        let (name, t, counter) = (self.fresh("generic"), self.t, self.counter().name);
        let closure = self.binary_closure();
        let (text, value) = match self.random.below(4) {
            // Two instances in one expression must not share a body.
            0 => (
                format!("fn {name}<E: PartialOrd>(x: E, y: E) -> E {{ if x < y {{ y }} else {{ x }} }}"),
                format!("{name}({name}({x}, {y}), {name}({counter} % 4, 1) as {t})"),
            ),
            1 => (
                format!("fn {name}<E: Copy>(x: E, y: E, f: impl Fn(E, E) -> E) -> E {{ f(f(x, y), x) }}"),
                format!("{name}({x}, {y}, {})", self.pick(&[closure, "helper".into()])),
            ),
            2 => (
                format!(
                    "fn {name}<E: Copy, const N: usize>(all: [E; N], f: &dyn Fn(E, E) -> E) -> E {{
    let mut x = all[N - 1];
    for at in 0..N - 1 {{ x = f(x, all[at]); }}
    x
}}"
                ),
                format!("{name}([{x}, {y}{}], &{closure})", ", s".repeat(self.random.below(3))),
            ),
            _ => (
                format!(
                    "struct Held{name}<E, F>(E, F);
impl<E, F> Held{name}<E, F> {{ fn {name}<R>(self, y: E) -> R where F: FnOnce(E, E) -> R {{ (self.1)(self.0, y) }} }}"
                ),
                format!("Held{name}({x}, {closure}).{name}({y})"),
            ),
        };
        self.define(&name, text);
        value
    }

    /// Calls of a generic function that has the attribute, each with a closure of its own.
    pub(super) fn generic_nest(&mut self) -> Vec<Statement> {
        let (name, target, t, u) = (self.fresh("apply"), self.target, self.t, self.u);
        let each = |head: &str, line: &str| block(head.into(), vec![Line(line.into())]);
        let (constant, instance, body) = match self.random.below(4) {
            0 => ("", "", each("for i in 0..n", "to[i] = f(i, to[i]);")),
            1 => ("", "", each("for (i, x) in to[..n].iter_mut().enumerate()", "*x = f(i, *x);")),
            2 => ("", "", Line("to.iter_mut().zip(0..n).for_each(|(x, i)| *x = f(i, f(i / 2, *x)));".into())),
            _ => (
                ", const N: usize",
                self.pick(&["::<_, _, 2>", "::<_, _, 3>"]),
                block("for i in 0..n".into(), vec![each("for j in 0..N", "to[i * N + j] = f(i, to[i * N + j]);")]),
            ),
        };
        let signature = format!("<E: Copy, F: Fn(usize, E) -> E{constant}>(n: usize, to: &mut [E], f: F)");
        self.define_function(&name, &signature, true, vec![body]);

        let value = self.with_i(|this| this.value(2));
        let (borrow, result) = (self.pick(&["", "&"]), self.combine("old", &value));
        let mut calls = vec![Line(format!("{name}{instance}(n, {target}, {borrow}|i: usize, old: {t}| {result});"))];
        if self.percent(50) {
            let closure = format!("move |i, old: {u}| old.wrapping_add(c[i] as {u}) ^ (k as {u})");
            calls.push(Line(format!("{name}{instance}(n, u, {closure});")));
        }
        calls
    }
}
