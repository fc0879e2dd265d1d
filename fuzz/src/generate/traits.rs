//! Traits with provided methods and associated items, and operators on small structs.

use super::Generator;

impl Generator {
    pub(super) fn trait_value(&mut self, x: &str, y: &str) -> String {
        match self.random.below(5) {
            0 | 1 => self.provided_method(x, y),
            2 | 3 => self.operators(x, y),
            _ => self.extension(x, y),
        }
    }

    /// One type takes the trait's defaults and the other overrides them. An inherent method has the provided one's
    /// name, so the meaning of a call depends on whether the caller is generic.
    fn provided_method(&mut self, x: &str, y: &str) -> String {
        let (name, t) = (self.fresh("shapes"), self.t);
        let (default, overridden) = (self.literal(), self.literal());
        let weighted = self.combine("self.size()", "Self::WEIGHT");
        let [provided, own, inherent, size] =
            [&*weighted, "self.1", "self.0", "self.0"].map(|operand| self.formula(operand, "y"));
        let text = format!(
            "mod {name} {{
    pub trait Shape {{
        const WEIGHT: {t} = {default};
        fn size(&self) -> {t};
        fn mix(&self, y: {t}) -> {t} {{ {provided} }}
    }}
    pub struct One(pub {t});
    pub struct Two(pub {t}, pub {t});
    impl One {{ pub fn mix(&self, y: {t}) -> {t} {{ {inherent} }} }}
    impl Shape for One {{ fn size(&self) -> {t} {{ self.0 }} }}
    impl Shape for Two {{
        const WEIGHT: {t} = {overridden};
        fn size(&self) -> {t} {{ let y = self.1; {size} }}{}
    }}
    pub fn mix(shape: &impl Shape, y: {t}) -> {t} {{ shape.mix(y) }}
    pub fn hide(x: {t}) -> impl Shape {{ One(x) }}
    pub fn mix_hidden(x: {t}, y: {t}) -> {t} {{ hide(x).mix(y) }}
}}",
            if self.percent(40) {
                format!("\n        fn mix(&self, y: {t}) -> {t} {{ {own} }}")
            } else {
                String::new()
            }
        );
        self.define(&name, text);
        let forms = [
            format!("{name}::One({x}).mix({y})"),
            format!("{name}::mix(&{name}::One({x}), {y})"),
            format!("{name}::mix(&{name}::Two({x}, s), {y})"),
            format!("{name}::Shape::mix(&{name}::Two({x}, {y}), <{name}::Two as {name}::Shape>::WEIGHT)"),
            format!("{name}::mix_hidden({x}, {y})"),
        ];
        self.pick(&forms)
    }

    fn operators(&mut self, x: &str, y: &str) -> String {
        let (name, t) = (self.fresh("Duo"), self.t);
        let (left, right, field) = (format!("{name}({x}, s)"), format!("{name}(s, {y})"), self.random.below(2));
        let (operator, of, method) =
            self.pick(&[("+", "Add", "add"), ("-", "Sub", "sub"), ("*", "Mul", "mul"), ("^", "BitXor", "bitxor")]);
        let new = format!("{name}({}, {})", self.formula("self.0", "y.1"), self.formula("self.1", "y.0"));
        let (implementation, value) = match self.random.below(4) {
            0 => (
                format!(
                    "std::ops::{of} for {name} {{ type Output = Self; fn {method}(self, y: Self) -> Self {{ {new} }} }}"
                ),
                format!("({left} {operator} {right} {operator} {name}(s, s)).{field}"),
            ),
            1 => (
                format!(
                    "std::ops::{of}<&{name}> for &{name} {{ type Output = {t}; \
                     fn {method}(self, y: &{name}) -> {t} {{ {new}.{field} }} }}"
                ),
                format!("(&{left} {operator} &{right})"),
            ),
            2 => (
                format!(
                    "std::ops::{of}Assign for {name} {{ fn {method}_assign(&mut self, y: Self) {{ *self = {new}; }} }}"
                ),
                format!("({{ let mut duo = {left}; duo {operator}= {right}; duo.{field} }})"),
            ),
            _ => {
                let index =
                    format!("fn index(&self, at: usize) -> &{t} {{ if at % 2 == 0 {{ &self.0 }} else {{ &self.1 }} }}");
                (
                    format!("std::ops::Index<usize> for {name} {{ type Output = {t}; {index} }}"),
                    format!("{name}({x}, {y})[{}]", self.counter().name),
                )
            }
        };
        self.define(&name, format!("struct {name}({t}, {t});\nimpl {implementation}"));
        value
    }

    /// A trait on the element type and on a reference to it, between which method lookup must choose.
    fn extension(&mut self, x: &str, y: &str) -> String {
        let (of, method, t) = (self.fresh("Blend"), self.fresh("blend"), self.t);
        let mut text = format!("trait {of} {{ type With; fn {method}(self, y: Self::With) -> {t}; }}");
        for (on, this) in [("", "self"), ("&", "(*self)")] {
            let body = self.formula(this, "y");
            text += &format!(
                "\nimpl {of} for {on}{t} {{ type With = {t}; fn {method}(self, y: {t}) -> {t} {{ {body} }} }}"
            );
        }
        self.define(&method, text);
        format!("({}{x}).{method}({y})", self.pick(&["", "&", "&&"]))
    }
}
