//! Structs, tuples, `Option`s and enums, alone and as the elements of a slice.

use super::{Generator, block};
use crate::program::Statement::{self, Let, Line};

/// A `Copy` type that holds up to two values of type `t`, beside a tag of another size.
struct Record {
    name: String,
    kind: Kind,
}

#[derive(Clone, Copy)]
enum Kind {
    Struct,
    Tuple,
    Option,
    Enum,
}

impl Generator {
    fn record(&mut self) -> Record {
        let (name, t, u) = (self.fresh("Record"), self.t, self.u);
        let kind = self.pick(&[Kind::Struct, Kind::Tuple, Kind::Option, Kind::Enum]);
        let derive = format!("{}#[derive(Clone, Copy)]\n", self.pick(&["", "", "#[repr(C)]\n"]));
        let text = match kind {
            Kind::Struct => format!("{derive}struct {name} {{ x: {t}, tag: {u}, y: {t} }}"),
            Kind::Tuple => format!("type {name} = ({t}, {u}, {t});"),
            Kind::Option => format!("type {name} = Option<({t}, {t})>;"),
            Kind::Enum => format!("{derive}enum {name} {{ Empty, One({t}), Two {{ x: {t}, tag: {u}, y: {t} }} }}"),
        };
        self.define(&name, text);
        Record { name, kind }
    }

    fn make(&mut self, Record { name, kind }: &Record, x: &str, y: &str) -> String {
        let tag = format!("({} % 5) as {}", self.counter().name, self.u);
        let fields = format!("{{ x: {x}, tag: {tag}, y: {y} }}");
        match kind {
            Kind::Struct => format!("({name} {fields})"),
            Kind::Tuple => format!("({x}, {tag}, {y})"),
            Kind::Option => format!("(if {} {{ Some(({x}, {y})) }} else {{ None }})", self.condition()),
            Kind::Enum => {
                format!("(match {tag} {{ 0 => {name}::Empty, 1 | 3 => {name}::One({x}), _ => {name}::Two {fields} }})")
            }
        }
    }

    fn read(&mut self, Record { name, kind }: &Record, record: &str) -> String {
        let (both, test) = (self.formula("x", "y"), self.test("x"));
        let tagged = self.combine(&both, &format!("(tag as {})", self.t));
        let arms = match kind {
            Kind::Struct => format!("{name} {{ x, tag, y }} => {tagged}"),
            Kind::Tuple => format!("(x, 0, _) => x, (x, tag, y) => {tagged}"),
            Kind::Option => format!("Some((x, y)) if {test} => {both}, Some((_, y)) => y, None => s"),
            Kind::Enum => format!(
                "{name}::Two {{ x, tag: tag @ 1.., y }} => {tagged}, \
                 {name}::One(x) | {name}::Two {{ x, .. }} => x, {name}::Empty => s"
            ),
        };
        format!("(match {record} {{ {arms} }})")
    }

    /// A statement that changes a part of the record at `place`.
    fn change(&mut self, Record { name, kind }: &Record, place: &str) -> String {
        let (value, is_float) = (self.value(1), self.is_float());
        let pattern = match kind {
            Kind::Struct => return self.accumulate(&format!("{place}.y"), &value, is_float),
            Kind::Tuple => return self.accumulate(&format!("{place}.0"), &value, is_float),
            Kind::Option => "Some((x, _))".into(),
            Kind::Enum => format!("{name}::One(x) | {name}::Two {{ y: x, .. }}"),
        };
        format!("if let {pattern} = &mut {place} {{ {} }}", self.accumulate("(*x)", &value, is_float))
    }

    pub(super) fn record_value(&mut self, x: &str, y: &str) -> String {
        let record = self.record();
        let made = self.make(&record, x, y);
        self.read(&record, &made)
    }

    /// Makes a `Vec` of records, changes them in a loop, and reads them.
    pub(super) fn record_nest(&mut self) -> Vec<Statement> {
        let (record, name) = (self.record(), self.fresh("records"));
        let made = self.with_i(|this| this.make(&record, "c[i]", "c[i + 1]"));
        let start = Let(format!("let mut {name}: Vec<{}> = (0..n).map(|i| {made}).collect();", record.name));
        let (head, place) = self.pick(&[
            ("for i in 0..n".into(), format!("{name}[i]")),
            (format!("for (i, record) in {name}.iter_mut().enumerate()"), "(*record)".into()),
        ]);
        let step = |this: &mut Self| {
            let old = this.read(&record, &place);
            match this.random.below(5) {
                0 => this.store(&old),
                1 | 2 => {
                    let value = this.value(1);
                    Line(format!("{place} = {};", this.make(&record, &value, &old)))
                }
                _ => Line(this.change(&record, &place)),
            }
        };
        let body = self.with_i(|this| (0..this.pick(&[1, 1, 2])).map(|_| step(this)).collect());
        let update = self.over_slice(&name, &record.name, block(head, body));
        let (at, other) = (self.pick(&["i", "i", "n - 1 - i"]), self.other());
        let result = self.read(&record, &format!("{name}[{at}]"));
        vec![start, update, self.sweep(|_| vec![Line(format!("{other}[i] = {result};"))])]
    }
}
