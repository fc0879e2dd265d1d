//! Makes a random program from a seed.
//!
//! Subscripts mostly follow each array's shape, and a nest mostly reads arrays that it does not write. Wholly random
//! ones would leave few loops parallel, and test only the plain code.

mod chains;
mod closures;
mod expressions;
mod features;
mod generics;
mod helpers;
mod macros;
mod records;
mod rows;
mod spellings;
mod statements;
mod temporaries;
mod traits;

use offload_suite::Random;

use crate::program::{Item, Program, Statement};
use features::Feature;

const INTEGERS: [&str; 8] = ["u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64"];

/// A loop's counter, which lies in `low..=extent`.
#[derive(Clone)]
struct Counter {
    name: &'static str,
    low: usize,
    extent: &'static str,
}

struct Generator {
    random: Random,
    /// The element types of `a`, `b` and `c`, and of `u`.
    t: &'static str,
    u: &'static str,
    reassociate: bool,
    overflow_checks: bool,
    /// How deeply loops may nest.
    depth: usize,
    /// The dimensions of `a`, `b`, `c` and `u`.
    ranks: [usize; 4],
    /// The array that the current nest writes most.
    target: &'static str,
    /// Whether values may read the target. They may not while it is borrowed, or in a loop that must be parallel.
    reads_target: bool,
    /// Whether the attribute sees the code being made, and so would take a hint off it.
    takes_hints: bool,
    /// Whether `program` has no attribute, and only calls functions that have one.
    is_driver: bool,
    features: Vec<Feature>,
    /// The features that no statement has used yet.
    pending: Vec<Feature>,
    items: Vec<Item>,
    counters: Vec<Counter>,
    /// The values of type `t` in scope.
    values: Vec<String>,
    names: usize,
}

/// Whether the program of this seed is built with overflow checks.
pub fn has_overflow_checks(seed: u64) -> bool {
    (seed / 10).is_multiple_of(2)
}

pub fn program(seed: u64) -> Program {
    let mut random = Random(Random(seed).bits());
    let reassociate = random.below(8) == 0;
    let depth = [1, 1, 2, 2, 2, 2, 3, 3, 3, 4][random.below(10)];
    let u = INTEGERS[random.below(8)];
    let t = if reassociate { "f64" } else { ["f32", "f64", "i32", INTEGERS[random.below(8)]][random.below(4)] };
    let ranks = [(); 4].map(|()| depth.min([1, 2, 2, 2, 2, 3][random.below(6)]));
    let mut generator = Generator {
        random,
        t,
        u,
        reassociate,
        overflow_checks: has_overflow_checks(seed),
        depth,
        ranks,
        target: "a",
        reads_target: true,
        takes_hints: true,
        is_driver: false,
        features: Vec::new(),
        pending: Vec::new(),
        items: Vec::new(),
        counters: Vec::new(),
        values: vec!["s".into()],
        names: 0,
    };
    let helper = format!("if x < y {{ {} }} else {{ {} }}", generator.combine("x", "y"), generator.combine("y", "x"));
    generator.define("helper", format!("fn helper(x: {t}, y: {t}) -> {t} {{\n    {helper}\n}}"));
    generator.choose_features();
    let body = generator.function();
    Program { seed, types: [t, u], reassociate, depth, is_driver: generator.is_driver, items: generator.items, body }
}

fn block(head: String, body: Vec<Statement>) -> Statement {
    Statement::Block { hint: None, head, body }
}

impl Generator {
    fn percent(&mut self, chance: usize) -> bool {
        self.random.below(100) < chance
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.below(choices.len())].clone()
    }

    fn is_float(&self) -> bool {
        self.t.starts_with('f')
    }

    fn fresh_name(&mut self) -> String {
        self.fresh("t")
    }

    fn fresh(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    /// Adds items that are printed for as long as the program mentions `name`.
    fn define(&mut self, name: &str, text: String) {
        self.items.push(Item { name: name.into(), is_offloaded: false, lines: vec![Statement::Let(text)] });
    }

    /// Runs `body` with one of the generator's flags cleared.
    fn without<R>(&mut self, flag: fn(&mut Self) -> &mut bool, body: impl FnOnce(&mut Self) -> R) -> R {
        let before = std::mem::take(flag(self));
        let result = body(self);
        *flag(self) = before;
        result
    }

    /// Runs `body`, and then forgets the counters and values that it declared.
    fn scoped<R>(&mut self, body: impl FnOnce(&mut Self) -> R) -> R {
        let (counters, values) = (self.counters.len(), self.values.len());
        let result = body(self);
        self.counters.truncate(counters);
        self.values.truncate(values);
        result
    }
}
