//! Free functions: with early returns, loops, recursion, references, and whole nests.

use super::Generator;
use crate::program::Statement::{self, Let, Line};

impl Generator {
    pub(super) fn helper_value(&mut self, x: &str, y: &str) -> String {
        let (name, t, counter) = (self.fresh("help"), self.t, self.counter().name);
        let (first, second) = (self.formula("x", "y"), self.formula("y", "x"));
        let pair = format!("x: {t}, y: {t}");
        let (signature, body, call) = match self.random.below(6) {
            0 => (
                format!("({pair}) -> {t}"),
                format!("if x > y {{ return {first}; }} helper({second}, x)"),
                format!("({x}, {y})"),
            ),
            1 => (
                format!("({pair}) -> ({t}, {t})"),
                format!("({first}, {second})"),
                format!("({x}, {y}).{}", self.random.below(2)),
            ),
            2 => (
                format!("(x: Option<{t}>, y: {t}) -> Option<{t}>"),
                format!("let x = x?; (x != y).then(|| {first})"),
                format!("(({counter} % 3 > 0).then_some({x}), {y}).unwrap_or(s)"),
            ),
            3 => {
                let call = format!("{name}({first}, x, left - 1)");
                let step = if self.percent(50) { call } else { self.combine(&call, "y") };
                (
                    format!("({pair}, left: usize) -> {t}"),
                    format!("if left == 0 {{ x }} else {{ {step} }}"),
                    format!("({x}, {y}, {})", self.pick(&["2".into(), format!("{counter} % 4")])),
                )
            }
            4 => (
                format!("(near: &[{t}], mut x: {t}, limit: {t}) -> {t}"),
                format!("for &y in near {{ if y > limit {{ break; }} x = {first}; }} x"),
                format!("(&c[{counter}..{counter} + 3], {x}, {y})"),
            ),
            _ => (
                format!("<'a>(x: &'a {t}, y: &'a {t}) -> &'a {t}"),
                "if x < y { y } else { x }".into(),
                format!("(&{x}, &{y}).clone()"),
            ),
        };
        self.define(&name, format!("fn {name}{signature} {{\n    {body}\n}}"));
        format!("{name}{call}")
    }

    /// A helper that writes through references.
    pub(super) fn helper_statements(&mut self, x: &str, y: &str) -> Vec<Statement> {
        let (name, kept, t) = (self.fresh("update"), self.fresh_name(), self.t);
        let (step, place) = (self.formula("x", "y"), self.element(self.target, false));
        let body = format!("let (x, y) = (*to, *kept); *kept = x; *to = {step};");
        self.define(&name, format!("fn {name}(to: &mut {t}, kept: &mut {t}) {{\n    {body}\n}}"));
        let result = self.combine(&kept, y);
        let call = Line(format!("{name}(&mut {place}, &mut {kept});"));
        vec![Let(format!("let mut {kept} = {x};")), call, Line(format!("{place} = {};", self.combine(&place, &result)))]
    }

    pub(super) fn helper_nest(&mut self) -> Vec<Statement> {
        let nest = self.sweep(|this| {
            this.values.push("given".into());
            let value = this.value(2);
            let value = this.combine(&value, "given");
            vec![this.store(&value)]
        });
        let argument = self.pick(&["total", "last", "c[1]"]);
        vec![self.outline(&format!("given: {}", self.t), argument, vec![nest])]
    }
}
