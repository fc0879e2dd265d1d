//! Iterator chains: a source, up to three adapters and a consumer. Every stage yields values of type `t`.

use super::{Generator, block};
use crate::program::Statement::{self, Let, Line};

impl Generator {
    /// A short chain that starts at a counter, for the inside of a loop.
    pub(super) fn chain_value(&mut self, x: &str, y: &str) -> String {
        let from = self.counter().name;
        let to = self.pick(&[format!("{from} + 4"), format!("{from} + {from} % 6"), format!("{from} + m.min(5)")]);
        let (chain, start) = (self.chain(from, &to, false), self.combine(x, y));
        self.consume(&chain, &start)
    }

    pub(super) fn chain_nest(&mut self) -> Vec<Statement> {
        let (name, target, t) = (self.fresh_name(), self.target, self.t);
        let (from, to) = self.pick(&[("0", "n"), ("0", "n + m"), ("k", "k + n"), ("0", "c.len()")]);
        let form = self.random.below(3);
        let chain = self.chain(from, to, form == 0);
        match form {
            0 => {
                let store = Line(format!("*to = {};", self.combine("x", "(*to)")));
                vec![block(format!("for (to, x) in {target}.iter_mut().zip({chain})"), vec![store])]
            }
            1 => [vec![Let(format!("let {name}: Vec<{t}> = {chain}.collect();"))], self.publish_vec(&name)].concat(),
            _ => {
                let result = Let(format!("let {name} = {};", self.consume(&chain, "total")));
                vec![result, Line(format!("total = {name};")), self.publish(&name)]
            }
        }
    }

    /// A chain over the positions `from..to`. It does not read the target.
    fn chain(&mut self, from: &str, to: &str, must_be_counted: bool) -> String {
        let (array, t) = (self.pick(&["c", "c", self.other()]), self.t);
        let slice = format!("{array}[{from}..{to}]");
        let ends = self.combine("x[0]", "x[x.len() - 1]");
        let mut chain = match self.random.below(8) {
            0 => format!("({from}..{to}).map(|x| (x % 16) as {t})"),
            1 => format!("({from}..{to}).map(|x| {array}[x])"),
            2 => format!("{slice}.windows({}).map(|x| {ends})", self.pick(&[2, 3])),
            3 => format!("{slice}.{}({}).map(|x| {ends})", self.pick(&["chunks", "chunks_exact"]), self.pick(&[2, 3])),
            4 => format!("{array}.iter().take({to}).skip({from}).cloned()"),
            _ => format!("{slice}.iter().copied()"),
        };
        // A counted chain knows its length and has two ends, as `rev` needs.
        let mut is_counted = true;
        for _ in 0..self.pick(&[1, 1, 2, 2, 3]) {
            let adapter = if must_be_counted || self.percent(55) {
                self.counted_adapter(is_counted)
            } else {
                is_counted = false;
                self.uncounted_adapter()
            };
            chain += &adapter;
        }
        chain
    }

    fn counted_adapter(&mut self, can_reverse: bool) -> String {
        let (t, pair) = (self.t, self.combine("x", "y"));
        match self.random.below(8) {
            0 | 1 if can_reverse => ".rev()".into(),
            2 => format!(".skip({})", self.pick(&["1", "2", "k % 3"])),
            3 => format!(".step_by({})", self.pick(&["2", "3", "k % 3 + 1"])),
            4 => format!(".take({})", self.pick(&["3", "m", "n"])),
            5 => format!(".zip(&c[1..]).map(|(x, &y)| {pair})"),
            6 => format!(".enumerate().map(|(at, x)| {{ let y = (at % 8) as {t}; {pair} }})"),
            _ => format!(".map(|x| {})", self.formula("x", "s")),
        }
    }

    fn uncounted_adapter(&mut self) -> String {
        let (test, mapped, t) = (self.test("x"), self.combine("x", "s"), self.t);
        match self.random.below(10) {
            0 | 1 => format!(".filter(|&x| {test})"),
            2 => format!(".filter_map(|x| if {test} {{ Some({mapped}) }} else {{ None }})"),
            3 => format!(".flat_map(|x| [x, {mapped}])"),
            4 => {
                let item = self.combine("x", &format!("(y as {t})"));
                format!(".flat_map(|x| (0..x as u8 % 3).map(move |y| {item}))")
            }
            5 => format!(".chain({})", self.pick(&["[s]", "std::iter::once(s)", "c[..3].iter().copied()"])),
            6 | 7 => format!(".{}(|&x| {test})", self.pick(&["take_while", "take_while", "skip_while"])),
            8 => {
                let step = self.accumulate("(*state)", "x", self.is_float());
                format!(
                    ".scan(s, |state, x| {{ {step} {} }})",
                    self.pick(&["Some(*state)".into(), format!("({test}).then_some(*state)")])
                )
            }
            _ => format!(".map({{ let mut state = s; move {} }})", self.stateful_closure("state")),
        }
    }

    /// An expression that depends on `start` and on what `chain` yields.
    pub(super) fn consume(&mut self, chain: &str, start: &str) -> String {
        let (test, t, extreme) = (self.test("x"), self.t, self.pick(&["min", "max"]));
        let result = match self.random.below(12) {
            // A reordered sum of integers need not overflow where the plain one does.
            0 | 1 if self.is_float() || !self.overflow_checks => format!("{chain}.sum::<{t}>()"),
            0 | 1 => format!("({chain}.map(|x| x as u8 as u64).sum::<u64>() as {t})"),
            2 | 3 if !self.is_float() => format!("{chain}.{extreme}().unwrap_or(s)"),
            2 | 3 => format!("{chain}.{extreme}_by_key(|&x| x as i32).unwrap_or(s)"),
            4 => format!("{chain}.position(|x| {test}).map_or(s, |at| at as {t})"),
            5 => format!("({chain}.{}(|x| {test}) as u8 as {t})", self.pick(&["any", "all"])),
            6 => format!("({chain}.count() as {t})"),
            7 => format!(
                "{chain}.{}.unwrap_or(s)",
                self.pick(&["last()".into(), "nth(1)".into(), format!("find(|&x| {test})")])
            ),
            8 => format!("{chain}.collect::<Vec<_>>().get(1).map_or(s, |&x| x)"),
            _ => return self.fold(chain, start),
        };
        self.combine(&result, start)
    }

    pub(super) fn fold(&mut self, chain: &str, start: &str) -> String {
        let step = self.accumulate("sum", "x", self.is_float());
        format!("{chain}.fold({start}, |mut sum, x| {{ {step} sum }})")
    }
}
