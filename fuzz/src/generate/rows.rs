//! `Vec<Vec<T>>`, with rows of equal or of different lengths.

use super::{Counter, Generator, block};
use crate::program::Statement::{self, Let, Line};

impl Generator {
    /// Makes `n` rows, changes them in a nest, and reads them.
    pub(super) fn rows_nest(&mut self) -> Vec<Statement> {
        let (name, other, t) = (self.fresh("rows"), self.other(), self.t);
        // Where loops do not nest, `n` and `m` are both in the thousands.
        let (width, extent) = if self.depth > 1 { ("m", "m") } else { ("m.min(4)", "4usize") };
        let length = self.pick(&[width.into(), format!("i % ({width} + 1)")]);
        let start = match self.random.below(3) {
            0 => format!("vec![vec![s; {width}]; n]"),
            1 => format!("(0..n).map(|i| c[i..i + {length}].to_vec()).collect()"),
            _ => format!("(0..n).map(|i| (0..{length}).map(|j| c[i + 2 * j]).collect()).collect()"),
        };
        let start = Let(format!("let mut {name}: Vec<Vec<{t}>> = {start};"));

        let indexed = ["for i in 0..n".into(), format!("for j in 0..{name}[i].len()"), format!("{name}[i][j]")];
        let iterated = [
            format!("for (i, row) in {name}.iter_mut().enumerate()"),
            "for (j, cell) in row.iter_mut().enumerate()".into(),
            "(*cell)".into(),
        ];
        let is_indexed = self.percent(60);
        let [outer, inner, cell] = if is_indexed { indexed } else { iterated };
        let row = if is_indexed { format!("{name}[i]") } else { "row".into() };
        let body = self.with_i(|this| {
            let mut value = this.counting(Counter { name: "j", low: 0, extent }, |this| this.value(2));
            if is_indexed && this.percent(30) {
                let neighbour = format!("{name}[{}].get(j / 2).map_or(s, |&x| x)", this.pick(&["i", "i", "i / 2"]));
                value = this.combine(&value, &neighbour);
            }
            let update = block(inner, vec![Line(format!("{cell} = {};", this.combine(&cell, &value)))]);
            let resize = this.percent(15).then(|| Line(format!("{row}.{};", this.pick(&["push(s)", "pop()"]))));
            [update].into_iter().chain(resize).collect()
        });
        let update = self.over_slice(&name, &format!("Vec<{t}>"), block(outer, body));

        let sum = self.fold(&format!("{name}[i].iter().copied()"), "s");
        vec![start, update, self.sweep(|_| vec![Line(format!("{other}[i] = {sum};"))])]
    }
}
