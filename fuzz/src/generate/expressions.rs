//! Subscripts, values and conditions.

use super::{Counter, Generator};

impl Generator {
    pub(super) fn counter(&mut self) -> Counter {
        let counters = self.counters.clone();
        if counters.is_empty() { Counter { name: "k", low: 0, extent: "k" } } else { self.pick(&counters) }
    }

    /// One dimension's subscript, which is the counter itself unless `is_varied`.
    fn coordinate(&mut self, Counter { name, low, extent }: Counter, is_varied: bool) -> String {
        match if is_varied { self.random.below(16) } else { usize::MAX } {
            0..3 => format!("({name} + 1)"),
            3..7 if low > 0 => format!("({name} - {})", 1 + self.random.below(low)),
            3 => format!("({name} + 2)"),
            7 => format!("({extent} - {name})"),
            8 => format!("(({name} + 1) % ({extent} + 1))"),
            9 => format!("{name}.saturating_sub(1)"),
            10 => format!("({name} + 1).min({extent})"),
            11 => format!("({name} / 2)"),
            13 => format!("({name} {} (k + 1))", self.pick(&["/", "%"])),
            12 => self.random.below(3).to_string(),
            _ => name.into(),
        }
    }

    /// An element of `array`. Unless `is_varied`, the subscript is that of the innermost or the outermost counters.
    pub(super) fn element(&mut self, array: &str, is_varied: bool) -> String {
        let rank = self.ranks["abcu".find(array).expect("one of the four arrays")];
        let mut counters = self.counters.clone();
        if counters.len() > rank && self.percent(50) {
            counters.drain(..counters.len() - rank);
        }
        if self.percent(if is_varied { 35 } else { 8 }) {
            counters.reverse();
        }
        let mut subscript = String::new();
        for dimension in 0..rank {
            let counter = counters.get(dimension).cloned().unwrap_or_else(|| self.counter());
            let coordinate = self.coordinate(counter, is_varied);
            subscript = match dimension {
                0 => coordinate,
                1 => format!("{subscript} * w + {coordinate}"),
                _ => format!("({subscript}) * w + {coordinate}"),
            };
        }
        match if is_varied { self.random.below(24) } else { usize::MAX } {
            0 => format!("{array}[picks[{subscript}]]"),
            1 => format!("{array}[{} + {}]", self.counter().name, self.counter().name),
            2 => format!("{array}[2 * {} + 1]", self.counter().name),
            _ => format!("{array}[{subscript}]"),
        }
    }

    pub(super) fn literal(&mut self) -> String {
        let digits = if self.is_float() && !self.reassociate {
            self.pick(&["0.5", "0.3", "1.0", "2.0"])
        } else {
            self.pick(&["1", "2", "3"])
        };
        format!("{digits}{}", self.t)
    }

    /// The writable array that is not the target.
    pub(super) fn other(&self) -> &'static str {
        if self.target == "a" { "b" } else { "a" }
    }

    fn leaf(&mut self) -> String {
        match self.random.below(20) {
            0..6 => self.element("c", true),
            6..10 => self.element(self.other(), true),
            10..12 if self.reads_target => self.element(self.target, true),
            12 => self.literal(),
            13 => format!("({} as {})", self.counter().name, self.t),
            14 if !self.reassociate => format!("({} as {})", self.element("u", true), self.t),
            _ => self.pick(&self.values.clone()),
        }
    }

    /// An expression of type `t`, with at most `depth` levels of operators.
    pub(super) fn value(&mut self, depth: usize) -> String {
        if depth == 0 || self.percent(20) {
            return self.leaf();
        }
        let (x, y, t) = (self.value(depth - 1), self.value(depth - 1), self.t);
        if let Some(value) = self.feature_value(&x, &y) {
            return value;
        }
        match self.random.below(24) {
            0 => format!("(if {} {{ {x} }} else {{ {y} }})", self.condition()),
            1 => format!("helper({x}, {y})"),
            2 => format!("(match {} % 3 {{ 0 => {x}, 1 => {y}, _ => s }})", self.counter().name),
            3 if !self.reassociate => format!("({x} as {} as {t})", self.pick(&["u8", "i16", "i64", "f32"])),
            4 | 5 => self.unusual(&x, &y),
            _ => self.combine(&x, &y),
        }
    }

    pub(super) fn combine(&mut self, x: &str, y: &str) -> String {
        let (operator, method) = self.pick(&[("+", "add"), ("+", "add"), ("-", "sub"), ("*", "mul")]);
        if self.percent(15) {
            format!("{x}.{}({y})", self.pick(&["min", "max"]))
        } else if self.is_float() || !self.overflow_checks || self.percent(4) {
            format!("({x} {operator} {y})")
        } else {
            format!("{x}.wrapping_{method}({y})")
        }
    }

    /// An expression of `x` and `y` alone, for code that cannot see the program's variables. Their order matters.
    pub(super) fn formula(&mut self, x: &str, y: &str) -> String {
        let literal = self.literal();
        let right = self.combine(y, &literal);
        self.combine(x, &right)
    }

    /// A test of `x` that needs only `s`.
    pub(super) fn test(&mut self, x: &str) -> String {
        let bound = if self.percent(60) { "s".into() } else { self.literal() };
        format!("{x} {} {bound}", self.pick(&["<", ">", "<=", ">=", "!="]))
    }

    fn unusual(&mut self, x: &str, y: &str) -> String {
        let t = self.t;
        if self.reassociate {
            return format!("({x}.abs() - {y})");
        }
        let forms = if self.is_float() {
            vec![
                format!("({x} / ({y}.abs() + 0.5))"),
                format!("({x} % ({y}.abs() + 0.5))"),
                format!("{x}.abs().sqrt()"),
                format!("{x}.mul_add({y}, s)"),
                format!("({x}.floor() - {y}.round())"),
                format!("(-{x})"),
            ]
        } else {
            vec![
                format!("({x} ^ {y})"),
                format!("({x} & {y} | 1)"),
                format!("({x} >> 2)"),
                format!("({x} / 3)"),
                format!("({x} % {y})"),
                format!("{x}.wrapping_shl({y} as u32)"),
                format!("{x}.rotate_left(3)"),
                format!("{x}.saturating_add({y})"),
                format!("{x}.checked_div({y}).unwrap_or(s)"),
                format!("({x}.count_ones() as {t})"),
                format!("({x}.abs_diff({y}) as {t})"),
            ]
        };
        self.pick(&forms)
    }

    pub(super) fn condition(&mut self) -> String {
        let (i, j) = (self.counter().name, self.counter().name);
        match self.random.below(8) {
            0 => format!("{i} % {} == {}", 2 + self.random.below(3), self.random.below(2)),
            1 => format!("{i} {} {j} + 1", self.pick(&["<", ">", "==", "!="])),
            2 => format!("{i} + 2 < m"),
            3 => format!("({} {} {})", self.condition(), self.pick(&["&&", "||"]), self.condition()),
            _ => format!("{} {} {}", self.leaf(), self.pick(&["<", ">", "<=", ">=", "!="]), self.leaf()),
        }
    }

    /// A statement that folds `value` into `place`.
    pub(super) fn accumulate(&mut self, place: &str, value: &str, is_float: bool) -> String {
        match self.random.below(10) {
            0 | 1 => format!("{place} = {place}.{}({value});", self.pick(&["min", "max"])),
            2 | 3 if !is_float => format!("{place} {}= {value};", self.pick(&["^", "|", "&"])),
            // A reordered sum overflows only if its total does, and the plain code also if a partial sum does.
            _ if self.overflow_checks && !is_float => {
                format!("{place} = {place}.wrapping_{}({value});", self.pick(&["add", "add", "add", "sub", "mul"]))
            }
            4 if !self.reassociate => format!("{place} *= {value};"),
            _ => format!("{place} {}= {value};", self.pick(&["+", "+", "+", "-"])),
        }
    }
}
