//! Loops and what they hold.

use super::{Counter, Generator, block};
use crate::program::Statement::{self, Block, Let, Line};

impl Generator {
    pub(super) fn function(&mut self) -> Vec<Statement> {
        if self.is_driver {
            return self.pending_nests();
        }
        let scratch = Let(format!("let mut scratch = [s; {}];", self.pick(&[3, 4, 8])));
        let nests = |this: &mut Self| {
            let nests = (0..this.pick(&[1, 1, 2, 2, 3])).flat_map(|_| this.nest()).collect();
            [nests, this.pending_nests()].concat()
        };
        if self.percent(15) {
            return vec![scratch, block("for _ in 0..k % 4 + 1".into(), nests(self))];
        }
        [vec![scratch], nests(self)].concat()
    }

    fn nest(&mut self) -> Vec<Statement> {
        if let Some(nest) = self.feature_nest(35) {
            return nest;
        }
        self.target = self.pick(&["a", "b"]);
        vec![match self.random.below(20) {
            0..3 => self.scoped(Self::over_iterators),
            3 | 4 => self.over_records(),
            _ => self.counted(Self::loop_body),
        }]
    }

    /// A loop that reads and writes a few neighbouring elements at a time, in any order.
    fn over_records(&mut self) -> Statement {
        let (target, [to, from]) = (self.target, [(); 2].map(|()| self.pick(&[1, 2, 2, 3, 3, 4, 4, 5])));
        let assign = |this: &mut Self, place: String| {
            let [x, y] = [(); 2].map(|()| match this.random.below(6) {
                0 => format!("{target}[{to} * i + {}]", this.random.below(to)),
                1 => format!("{target}[{to} * i + {place}]"),
                _ => format!("c[{from} * i + {}]", this.random.below(from + 1)),
            });
            let store = Line(format!("{target}[{to} * i + {place}] = {};", this.combine(&x, &y)));
            if this.percent(8) { block(format!("if {x} > s"), vec![store]) } else { store }
        };
        let mut body = Vec::new();
        let mut places = Vec::from_iter(0..to);
        if self.percent(40) {
            let looped = places.drain(..1 + self.random.below(to)).count();
            body.push(block(format!("for j in 0..{looped}usize"), vec![assign(self, "j".into())]));
        }
        places.extend(self.percent(15).then(|| self.random.below(to)));
        while !places.is_empty() && self.percent(95) {
            let place = places.swap_remove(self.random.below(places.len()));
            body.push(assign(self, place.to_string()));
        }
        block(format!("for i in 0..({target}.len() / {to}).min(c.len().saturating_sub(1) / {from})"), body)
    }

    pub(super) fn range(&mut self) -> (String, Counter) {
        let name = ["i", "j", "l", "p"][self.counters.len()];
        let extent =
            if self.percent(65) { ["n", "m", "k", "m"][self.counters.len()] } else { self.pick(&["n", "m", "k"]) };
        let (outer, low) = (self.counter(), self.pick(&[0, 0, 0, 1, 1, 2]));
        let (range, extent) = match self.random.below(16) {
            0 => (format!("{low}..={extent}"), extent),
            1 | 2 => (format!("{low}..{extent}.saturating_sub(1)"), extent),
            3 => (format!("{low}..{extent} / 2"), extent),
            4 => (format!("{low}..{extent}.min(m)"), extent),
            5 if name != "i" => (format!("{low}..4usize"), "4usize"),
            6 | 7 => (format!("{low}..{}", outer.name), outer.extent),
            8 if name != "i" => (format!("{} + {low}..{extent}", outer.name), extent),
            _ => (format!("{low}..{extent}"), extent),
        };
        let range = match self.random.below(14) {
            0 | 1 => format!("({range}).rev()"),
            2 => format!("({range}).step_by({})", self.pick(&[2, 3])),
            _ => range,
        };
        (range, Counter { name, low, extent })
    }

    fn counted(&mut self, body: impl FnOnce(&mut Self) -> Vec<Statement>) -> Statement {
        let (range, counter) = self.range();
        let hint = (self.takes_hints && self.percent(10))
            .then(|| self.pick(&["#[unroll(2)]", "#[unroll(3)]", "#[unroll(4)]", "#[nounroll]"]));
        let head = format!("for {} in {range}", counter.name);
        Block { hint, head, body: self.counting(counter, body) }
    }

    /// Runs `body` with one more counter in scope.
    pub(super) fn counting<R>(&mut self, counter: Counter, body: impl FnOnce(&mut Self) -> R) -> R {
        self.scoped(|this| {
            this.counters.push(counter);
            body(this)
        })
    }

    /// Runs `body` with `i` in `0..n`, and with values that leave the target alone.
    pub(super) fn with_i<R>(&mut self, body: impl FnOnce(&mut Self) -> R) -> R {
        let counter = Counter { name: "i", low: 0, extent: "n" };
        self.without(|this| &mut this.reads_target, |this| this.counting(counter, body))
    }

    /// An outermost loop over `0..n`, which is the length of every temporary that outlives an iteration.
    pub(super) fn sweep(&mut self, body: impl FnOnce(&mut Self) -> Vec<Statement>) -> Statement {
        block("for i in 0..n".into(), self.with_i(body))
    }

    /// A parallel loop that makes `value`, which may use `i`, show in the target.
    pub(super) fn publish(&mut self, value: &str) -> Statement {
        self.sweep(|this| {
            let (own, target) = (this.value(1), this.target);
            vec![Line(format!("{target}[i] = {};", this.combine(value, &own)))]
        })
    }

    pub(super) fn loop_body(&mut self) -> Vec<Statement> {
        let can_nest = self.counters.len() < self.depth;
        if can_nest && self.percent(60) {
            return vec![self.counted(Self::loop_body)];
        }
        (0..self.pick(&[1, 1, 1, 2, 2, 3])).flat_map(|_| self.statements(can_nest)).collect()
    }

    pub(super) fn store(&mut self, value: &str) -> Statement {
        let is_varied = self.percent(15);
        let place = self.element(self.target, is_varied);
        Line(if self.percent(40) {
            self.accumulate(&place, value, self.is_float())
        } else {
            format!("{place} = {value};")
        })
    }

    fn statements(&mut self, can_nest: bool) -> Vec<Statement> {
        if let Some(statements) = self.feature_statements() {
            return statements;
        }
        let (value, name, is_float) = (self.value(2), self.fresh_name(), self.is_float());
        let (counter, target, t) = (self.counter().name, self.target, self.t);
        let integer = format!("({} as {})", self.value(1), self.u);
        match self.random.below(if can_nest { 70 } else { 44 }) {
            0..3 => {
                self.values.push(name.clone());
                vec![Let(format!("let {name} = {value};")), self.store(&name)]
            }
            3..6 => {
                let head = format!("if {}", self.condition());
                vec![block(head, self.scoped(|this| this.statements(can_nest)))]
            }
            6 | 7 => vec![Line(self.accumulate("total", &value, is_float))],
            8 => vec![Line(self.accumulate("count", &integer, false))],
            9 => vec![Line(self.accumulate("total", &value, is_float)), self.store("total")],
            10 => vec![Line(format!("last = {value};")), self.store("last")],
            11 => {
                let head = format!("if {name} {} best", self.pick(&["<", "<=", ">", ">="]));
                let found = vec![Line(format!("best = {name};")), Line(format!("at = {counter};"))];
                vec![Let(format!("let {name} = {value};")), block(head, found)]
            }
            12 => {
                let bin = self.pick(&[format!("u[picks[{counter}]]"), format!("u[{integer} as u8 as usize]")]);
                vec![Line(self.accumulate(&bin, &format!("1{}", self.u), false))]
            }
            13 => vec![Line(self.accumulate(&format!("{target}[picks[{counter}]]"), &value, is_float))],
            14 => {
                let append = vec![Line(format!("{target}[cursor] = {value};")), Line("cursor += 1;".into())];
                if self.percent(60) { vec![block(format!("if {}", self.condition()), append)] } else { append }
            }
            15 => vec![Line(format!("{} = {integer};", self.element("u", false)))],
            16 => {
                let exit = Line(self.pick(&["continue;", "continue;", "break;"]).into());
                vec![block(format!("if {}", self.condition()), vec![exit]), self.store(&value)]
            }
            17 => {
                let fill = (0..3).map(|slot| Line(format!("scratch[{slot}] = {};", self.value(1)))).collect();
                [fill, vec![self.store(&format!("scratch[{counter} % 3]"))]].concat()
            }
            18 => {
                let halve = vec![Let("left /= 2;".into()), Line(format!("{name} = {};", self.combine(&name, "s")))];
                let start = Let(format!("let (mut {name}, mut left) = ({value}, {counter});"));
                vec![start, block("while left > 0".into(), halve), self.store(&name)]
            }
            19 => {
                self.target = self.other();
                let store = self.store(&value);
                self.target = target;
                vec![store]
            }
            20 if self.percent(30) => vec![Line(format!("assert!({counter} != 13 || {});", self.condition()))],
            44..60 => {
                let start =
                    Let(format!("let mut {name}: {t} = {};", if self.percent(50) { value } else { self.literal() }));
                let fold = self.counted(|this| this.fold_body(&name));
                self.values.push(name.clone());
                vec![start, fold, self.store(&name)]
            }
            60.. => vec![self.counted(Self::loop_body)],
            _ => vec![self.store(&value)],
        }
    }

    /// The body of a loop that accumulates into `name`: alone, beside other statements, or from a fold of its own.
    fn fold_body(&mut self, name: &str) -> Vec<Statement> {
        let (mut body, mut term) = (Vec::new(), self.value(2));
        match self.random.below(10) {
            0..3 => {
                // The others may read the running value, which makes the loop a recurrence.
                let is_read = self.percent(60);
                self.values.extend(is_read.then(|| name.to_owned()));
                body.extend((0..self.pick(&[1, 1, 2, 3])).flat_map(|_| self.statements(false)));
            }
            // Three loops still run quickly at the sizes for two.
            3 | 4 if self.counters.len() < self.depth.max(3) => {
                let inner = self.fresh_name();
                body.push(Let(format!("let mut {inner}: {} = {term};", self.t)));
                body.push(self.counted(|this| this.fold_body(&inner)));
                term = inner;
            }
            _ => {}
        }
        body.push(Line(self.accumulate(name, &term, self.is_float())));
        body
    }

    /// A loop or a chain that has no counter to index with.
    fn over_iterators(&mut self) -> Statement {
        let (target, t, u) = (self.target, self.t, self.u);
        let part =
            self.pick(&[".take(n)", ".take(m).rev()", ".skip(1).take(n)", ".take(n).step_by(2)", ".skip(k)", ""]);
        let (pair, single) = (self.combine("x", "y"), self.combine("x", "s"));
        let each = |head: String, names: &str| {
            block(head, vec![Let(format!("let (x, y) = {names};")), Line(format!("*to = {pair};"))])
        };
        match self.random.below(7) {
            0 => each(format!("for (to, from) in {target}.iter_mut().zip(c){part}"), "(*to, *from)"),
            1 => each(format!("for (i, to) in {target}.iter_mut().enumerate(){part}"), &format!("(*to, i as {t})")),
            2 => each(format!("for (to, near) in {target}.iter_mut().zip(c.windows(3)){part}"), "(near[0], near[2])"),
            3 => {
                let chunks = self.pick(&["chunks", "chunks_exact"]);
                let inner = each("for (to, from) in row.iter_mut().zip(other)".into(), "(other[0], *from)");
                block(format!("for (row, other) in {target}.{chunks}_mut(w).zip(c.{chunks}(w)){part}"), vec![inner])
            }
            4 => Line(format!("{target}.iter_mut(){part}.for_each(|to| {{ let x = *to; *to = {single}; }});")),
            5 => Line(format!("count = c.iter(){part}.filter(|&&x| x > s).count() as {u};")),
            _ => {
                let step = self.accumulate("sum", &single, self.is_float());
                Line(format!("total = c.iter(){part}.fold(total, |mut sum, &x| {{ {step} sum }});"))
            }
        }
    }
}
