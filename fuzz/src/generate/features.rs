//! Chooses the parts of the language that a program has beside its loops, and decides where they go.
//!
//! A program has few of them, so that it builds quickly and a failure points at one. Each is used at least once: as
//! statements of an ordinary loop if one takes it, and otherwise in a nest of its own.

use super::{Generator, block};
use crate::program::Statement::{self, Line};
use crate::program::{Item, parameters};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Feature {
    Helpers,
    Traits,
    Generics,
    Macros,
    Closures,
    Chains,
    Temporaries,
    Records,
    Rows,
    Spellings,
}

use Feature::*;

/// Those with the most forms come twice.
const FEATURES: [Feature; 13] = [
    Helpers,
    Traits,
    Generics,
    Macros,
    Closures,
    Chains,
    Chains,
    Temporaries,
    Temporaries,
    Records,
    Rows,
    Spellings,
    Spellings,
];

/// Those whose nests call a function that can have the attribute.
const DRIVEN: [Feature; 4] = [Generics, Generics, Records, Rows];

impl Generator {
    pub(super) fn choose_features(&mut self) {
        self.is_driver = self.percent(12);
        self.takes_hints = !self.is_driver;
        let count = if self.is_driver { 1 } else { self.pick(&[0, 1, 1, 1, 1, 1, 2, 2, 2, 2]) };
        self.pending = (0..count).map(|_| self.pick(if self.is_driver { &DRIVEN } else { &FEATURES })).collect();
        self.features = self.pending.clone();
        if self.is_driver && self.percent(50) {
            let in_values = self.pick(&FEATURES);
            self.features.push(in_values);
        }
    }

    /// Now and then, an expression that passes `x` and `y` through one of the program's features.
    pub(super) fn feature_value(&mut self, x: &str, y: &str) -> Option<String> {
        if self.features.is_empty() || !self.percent(8) {
            return None;
        }
        let feature = self.pick(&self.features.clone());
        self.value_with(feature, x, y)
    }

    fn value_with(&mut self, feature: Feature, x: &str, y: &str) -> Option<String> {
        match feature {
            Helpers => Some(self.helper_value(x, y)),
            Traits => Some(self.trait_value(x, y)),
            Generics => Some(self.generic_value(x, y)),
            Macros => Some(self.macro_value(x, y)),
            Chains => Some(self.chain_value(x, y)),
            Records => Some(self.record_value(x, y)),
            Closures | Temporaries | Rows | Spellings => None,
        }
    }

    /// Statements for a loop's body that use a pending feature. They keep no state from one iteration to the next.
    pub(super) fn feature_statements(&mut self) -> Option<Vec<Statement>> {
        // Slices of records and of rows are made before a loop, and a spelling is a whole nest.
        let feature = *self.pending.last().filter(|feature| !matches!(feature, Records | Rows | Spellings))?;
        self.percent(75).then(|| {
            self.pending.pop();
            self.statements_with(feature)
        })
    }

    fn statements_with(&mut self, feature: Feature) -> Vec<Statement> {
        let (x, y) = (self.value(1), self.value(1));
        match feature {
            Helpers if self.percent(30) => self.helper_statements(&x, &y),
            Macros if self.percent(40) => self.macro_statements(&x, &y),
            Closures => self.closure_statements(&x, &y),
            Temporaries => self.temporary_statements(&x, &y),
            _ => {
                let value = self.value_with(feature, &x, &y).unwrap_or(x);
                vec![self.store(&value)]
            }
        }
    }

    /// Outermost statements that use a pending feature, with a chance in a hundred.
    pub(super) fn feature_nest(&mut self, chance: usize) -> Option<Vec<Statement>> {
        let feature = self.percent(chance).then(|| self.pending.pop())??;
        self.target = self.pick(&["a", "b"]);
        Some(match feature {
            Helpers if self.percent(60) => self.helper_nest(),
            Macros if self.percent(60) => self.macro_nest(),
            Helpers | Macros | Traits => vec![self.sweep(|this| this.statements_with(feature))],
            Generics => self.generic_nest(),
            Closures => self.closure_nest(),
            Chains => self.chain_nest(),
            Temporaries => self.temporary_nest(),
            Records => self.record_nest(),
            Rows => self.rows_nest(),
            Spellings => self.spelled_nest(),
        })
    }

    pub(super) fn pending_nests(&mut self) -> Vec<Statement> {
        std::iter::from_fn(|| self.feature_nest(100)).flatten().collect()
    }

    /// Defines a function, which has the attribute if `is_offloaded` or if the program's own has none.
    pub(super) fn define_function(&mut self, name: &str, signature: &str, is_offloaded: bool, body: Vec<Statement>) {
        let lines = vec![block(format!("fn {name}{signature}"), body)];
        self.items.push(Item { name: name.into(), is_offloaded: is_offloaded || self.is_driver, lines });
    }

    /// Moves `body` to a function that takes the program's parameters and one more, and returns the call.
    pub(super) fn outline(&mut self, parameter: &str, argument: &str, body: Vec<Statement>) -> Statement {
        let (name, [parameters, arguments]) = (self.fresh("part"), parameters([self.t, self.u]));
        let is_offloaded = self.percent(25);
        self.define_function(&name, &format!("({parameters}    {parameter},\n)"), is_offloaded, body);
        Line(format!("{name}({arguments}, {argument});"))
    }

    /// `body`, in place or in a function whose parameter is the `Vec` of `element`s that is called `name`.
    pub(super) fn over_slice(&mut self, name: &str, element: &str, body: Statement) -> Statement {
        if self.is_driver || self.percent(40) {
            return self.outline(&format!("{name}: &mut [{element}]"), &format!("&mut {name}"), vec![body]);
        }
        body
    }
}
