//! Products, filters, time steps and eliminations, which get plans of their own, a step or two away from the textbook's.

use super::{Generator, block};
use crate::program::Statement::{self, Block, Let, Line};

impl Generator {
    pub(super) fn spelled_nest(&mut self) -> Vec<Statement> {
        // Where loops do not nest, the arrays have one dimension.
        match self.random.below(if self.depth > 1 { 7 } else { 4 }) {
            0 | 1 => self.filter(),
            2 | 3 => self.time_steps(),
            4 | 5 => self.product(),
            _ => self.elimination(),
        }
    }

    fn over(&mut self, var: &str, range: &str, body: Vec<Statement>) -> Vec<Statement> {
        let hint =
            (self.takes_hints && self.percent(6)).then(|| self.pick(&["#[unroll(2)]", "#[unroll(3)]", "#[nounroll]"]));
        vec![Block { hint, head: format!("for {var} in {range}"), body }]
    }

    /// `body` for `i` in `0..n`, and for `j` in `0..m` if loops nest, less a `rim` on each side.
    fn over_grid(&mut self, rim: usize, body: Vec<Statement>) -> Vec<Statement> {
        let range = |len| if rim == 0 { format!("0..{len}") } else { format!("{rim}..{len}.saturating_sub({rim})") };
        if self.depth == 1 {
            return self.over("i", &range("n"), body);
        }
        if rim == 0 && self.percent(15) {
            return self.over(
                "flat",
                "0..n * m",
                [vec![Let("let (i, j) = (flat / m, flat % m);".into())], body].concat(),
            );
        }
        let row = self.over("j", &range("m"), body);
        self.over("i", &range("n"), row)
    }

    fn cell(&self, array: &str, i: &str, j: &str) -> String {
        if self.depth == 1 { format!("{array}[{i}]") } else { format!("{array}[({i}) * w + ({j})]") }
    }

    /// A factor of a product, which may be transposed, gathered or converted.
    fn operand(&mut self, array: &str, row: &str, column: &str) -> String {
        let (row, column) = if self.percent(25) { (column, row) } else { (row, column) };
        let plain = format!("{array}[{row} * w + {column}]");
        match self.random.below(12) {
            0 => format!("{array}[picks[{row}] % 4 * w + {column}]"),
            1 => format!("{array}[{row} * w + picks[{column}]]"),
            2 if !self.reassociate => format!("(u[{row} * w + {column}] as {})", self.t),
            3 => self.combine(&plain, &format!("c[{column}]")),
            4 => format!("(if {} {{ {plain} }} else {{ s }})", self.test(&format!("c[{row}]"))),
            _ => plain,
        }
    }

    /// Adds a product to `sum`, or does the like with other operators.
    fn term(&mut self, sum: &str, x: &str, y: &str) -> Statement {
        if self.is_float() && self.percent(70) {
            return Line(format!("{sum} += {x} * {y};"));
        }
        let value = self.combine(x, y);
        Line(self.accumulate(sum, &value, self.is_float()))
    }

    fn product(&mut self) -> Vec<Statement> {
        let (out, zero) = (self.cell(self.target, "i", "j"), format!("0{}", self.t));
        let (left, right) = (self.operand(self.other(), "i", "l"), self.operand("c", "l", "j"));
        let (depth, start) = (self.pick(&["0..k", "0..k", "0..k", "1..k", "0..k.min(i)"]), self.pick(&[&zero, "s"]));
        let (weight, has_sum) = (Let(format!("let weight = {left};")), self.percent(50));
        let term = self.term(if has_sum { "sum" } else { &out }, "weight", &right);
        let mask = self.pick(&[format!("weight != {zero}"), "picks[l * w + j] > 50".into(), "l <= j".into()]);
        let term = if self.percent(25) { block(format!("if {mask}"), vec![term]) } else { term };
        if has_sum && self.percent(15) {
            let step = self.term("sum", "x", "y");
            let pairs = format!("{}[i * w..][..k].iter().zip(c[j..].iter().step_by(w))", self.other());
            let sum = block(format!("for (&x, &y) in {pairs}"), vec![step]);
            return self.over_grid(0, vec![Let(format!("let mut sum = {start};")), sum, Line(format!("{out} = sum;"))]);
        } else if has_sum {
            let (sum, old) = (self.over("l", depth, vec![weight, term]), self.combine("sum", &out));
            let store = Line(format!("{out} = {};", self.pick(&["sum", "sum", &old])));
            return self.over_grid(0, [vec![Let(format!("let mut sum = {start};"))], sum, vec![store]].concat());
        }
        let skip = self.percent(40).then(|| block(format!("if weight == {zero}"), vec![Line("continue;".into())]));
        let columns = self.pick(&["0..m", "0..m", "0..m.min(i + 1)"]);
        let row = [vec![weight], Vec::from_iter(skip), self.over("j", columns, vec![term])].concat();
        let fill = self.percent(40).then(|| Line(format!("{}[..n * w].fill({start});", self.target)));
        let rows = self.over("l", depth, row);
        fill.into_iter().chain(self.over("i", "0..n", rows)).collect()
    }

    /// `at + tap - reach` along a side of `len`, with each `edge` another way to stay within it.
    fn shifted(edge: usize, at: &str, tap: &str, reach: usize, len: &str) -> String {
        match edge {
            0 => format!("({at} + {tap}).saturating_sub({reach}).min({len} - 1)"),
            1 => format!("({at} + {tap} + {reach} * ({len} - 1)) % {len}"),
            2 => format!("({at} as isize + {tap} as isize - {reach}).clamp(0, {len} as isize - 1) as usize"),
            3 => format!("({at} + {tap}).abs_diff({reach})"),
            _ => format!("{at} + {tap} - {reach}"),
        }
    }

    fn filter(&mut self) -> Vec<Statement> {
        let (edge, reach) = (self.random.below(8), self.pick(&[1, 1, 2]));
        let (taps, out) = (2 * reach + 1, self.cell(self.target, "i", "j"));
        let [row, column] =
            [("i", "l", "n"), ("j", "p", "m")].map(|(at, tap, len)| Self::shifted(edge, at, tap, reach, len));
        let tap = if self.depth == 1 { "l".into() } else { format!("l * {taps} + p") };
        let weight = self.pick(&[format!("c[{tap}]"), format!("c[{} - ({tap})]", taps * taps - 1), "s".into()]);
        let mut body = vec![self.term("sum", &self.cell(self.other(), &row, &column), &weight)];
        for (at, tap, len) in [("j", "p", "m"), ("i", "l", "n")].into_iter().skip(usize::from(self.depth == 1)) {
            let inside = format!("{at} + {tap} >= {reach} && {at} + {tap} < {len} + {reach}");
            if edge == 4 && self.percent(50) {
                body.insert(0, block(format!("if !({inside})"), vec![Line("continue;".into())]));
            } else if edge == 4 {
                body = vec![block(format!("if {inside}"), body)];
            }
            if edge == 7 {
                let window = format!("{at}.saturating_sub({reach})..({at} + {reach} + 1).min({len})");
                body.insert(0, Let(format!("let {tap} = place + {reach} - {at};")));
                body = self.over("place", &window, body);
                continue;
            }
            let range = if self.percent(20) { format!("0..k.min({taps})") } else { format!("0..{taps}usize") };
            body = self.over(tap, &range, body);
        }
        let point = [vec![Let("let mut sum = s;".into())], body, vec![Line(format!("{out} = sum;"))]].concat();
        self.over_grid(if matches!(edge, 5 | 6) { reach } else { 0 }, point)
    }

    fn step(&mut self, edge: usize, from: &str, to: &str) -> Vec<Statement> {
        let (out, mut value) = (self.cell(to, "i", "j"), self.cell(from, "i", "j"));
        for _ in 0..self.pick(&[2, 3, 4]) {
            let [row, column] = [("i", "n"), ("j", "m")].map(|(at, len)| match self.pick(&["0", "", "2"]) {
                "" => at.to_owned(),
                tap => Self::shifted(edge, at, tap, 1, len),
            });
            value = self.combine(&value, &self.cell(from, &row, &column));
        }
        let mut body = vec![Line(format!("{out} = {value};"))];
        if edge == 4 {
            let sides = if self.depth == 1 { "" } else { " || j == 0 || j + 1 == m" };
            let kept = self.pick(&[self.cell(from, "i", "j"), "s".into(), out.clone()]);
            let border = vec![Line(format!("{out} = {kept};")), Line("continue;".into())];
            body.insert(0, block(format!("if i == 0 || i + 1 == n{sides}"), border));
        }
        self.over_grid(usize::from(edge > 4), body)
    }

    /// What sets the border of `grid` from the cells within.
    fn ghost_cells(&mut self, grid: &str) -> Vec<Statement> {
        let source = self.pick(&["1", "n.max(2) - 2"]);
        let ends = [("0", source), ("n.max(1) - 1", "n.max(2) - 2")];
        let copies =
            ends.map(|(to, from)| Line(format!("{} = {};", self.cell(grid, to, "j"), self.cell(grid, from, "j"))));
        if self.depth == 1 {
            return copies.into();
        }
        let sides = self.over("i", "0..n", vec![Line(format!("{grid}[i * w] = {grid}[i * w + 1];"))]);
        [self.over("j", "0..m", copies.into()), sides].concat()
    }

    fn time_steps(&mut self) -> Vec<Statement> {
        let edge = self.random.below(8);
        let mut step = if edge == 7 { self.ghost_cells("old") } else { Vec::new() };
        let (forth, whole) = (self.step(edge, "old", "new"), if self.depth == 1 { "n" } else { "n * w" });
        step.extend(match self.random.below(6) {
            0 => [forth, self.step(edge, "new", "old")].concat(),
            1 => [forth, vec![Line(format!("old[..{whole}].copy_from_slice(&new[..{whole}]);"))]].concat(),
            2 => {
                let back = Line(format!("{} = {};", self.cell("old", "i", "j"), self.cell("new", "i", "j")));
                [forth, self.over_grid(1, vec![back])].concat()
            }
            3 => vec![
                block("if step % 2 == 0".into(), forth),
                block("if step % 2 != 0".into(), self.step(edge, "new", "old")),
            ],
            _ => [forth, vec![Line("std::mem::swap(&mut old, &mut new);".into())]].concat(),
        });
        let grids = Let("let (mut old, mut new) = (&mut *a, &mut *b);".into());
        vec![grids, block("for step in 0..k % 11 + 1".into(), step)]
    }

    fn elimination(&mut self) -> Vec<Statement> {
        let at = |row, column| format!("{}[{row} * w + {column}]", self.target);
        let (out, left, upper, pivot) = (at("i", "j"), at("i", "l"), at("l", "j"), at("l", "l"));
        let size = self.pick(&["n.min(70)", "k"]);
        if self.percent(50) {
            let (factor, term) = (self.combine(&left, &pivot), self.term(&out, "factor", &upper));
            let row = self.over("j", &format!("l + 1..{size}"), vec![term]);
            let row = [vec![Let(format!("let factor = {factor};")), Line(format!("{left} = factor;"))], row].concat();
            let rows = self.over("i", &format!("l + 1..{size}"), row);
            return self.over("l", &format!("0..{size}"), rows);
        }
        let (term, depth) = (self.term("sum", &left, &upper), self.pick(&["0..i.min(j)", "0..i"]));
        let sum = [vec![Let(format!("let mut sum = {out};"))], self.over("l", depth, vec![term])].concat();
        let row = self.over("j", &format!("0..{size}"), [sum, vec![Line(format!("{out} = sum;"))]].concat());
        self.over("i", &format!("0..{size}"), row)
    }
}
