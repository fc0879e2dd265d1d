//! The front end: finds the statements of a function that can be offloaded, and lowers them to the IR.
//!
//! | Stage | Module | From, to |
//! |---|---|---|
//! | Type inference | `check` | `syn`, to a typed `tree` for each instance of a function |
//! | Partial evaluation | `eval` | statements of that tree, to a region with every call inlined |
//! | Idioms | `idioms` | that region, to one in which searches are reductions |
//! | Selection | `select` | the function, to the largest runs of statements that the back end accepts |
//!
//! `program` answers their questions about items, of the user's crate and of the prelude alike.

pub mod boundary;
mod check;
mod eval;
mod extent;
pub mod hints;
pub mod idioms;
mod program;
mod select;
mod splice;
mod tree;
mod types;

use std::collections::{HashMap, HashSet};

pub use extent::Extent;
pub use tree::{LocalId, Message, TargetId};
pub use types::Prim;

use crate::compile::{Compiled, Settings};
use crate::source::Crate;
use boundary::Lowered;

/// A type for each parameter that `types(..)` names.
pub type Instance = Vec<(syn::Ident, syn::Type)>;

/// The annotated function, and what its attribute asks for.
pub struct Function<'a> {
    pub sig: &'a syn::Signature,
    /// As written, with its hints.
    pub body: &'a syn::Block,
    /// Every combination that `types(..)` lists. Without that option there is one, which is empty.
    pub instances: &'a [Instance],
    /// Each region's name is this name and a number.
    pub settings: &'a Settings,
    pub best_effort: bool,
    /// Whether to generate code, and not just to find out what can be offloaded.
    pub generate: bool,
}

/// What to do with a function. [`Plan::rewrite`] gives its new body.
pub struct Plan {
    body: Box<syn::Block>,
    /// The blocks of `body` that only give a call a place to be a region.
    added: HashSet<splice::BlockKey>,
    /// In source order. None is inside another.
    pub regions: Vec<Selected>,
    /// Hints that cannot be honoured, or why there is no region unless that is allowed. [`hints::strip`] has the rest.
    pub errors: Vec<Diagnostic>,
    /// Why each loop nest that stays plain does so, unless that is an error. `best_effort` keeps these quiet.
    pub warnings: Vec<Diagnostic>,
    /// The compiler's own failures, each with the IR that shows it. Those statements stay plain.
    pub faults: Vec<Diagnostic>,
    /// The function seems to have an error that rustc will report, of which all these may be mere consequences.
    pub looks_invalid: bool,
}

#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub at: Extent,
    pub message: String,
    pub notes: Vec<(Extent, String)>,
}

/// Consecutive statements of one block that are offloaded together.
pub struct Selected {
    run: splice::Run,
    pub at: Extent,
    /// Whether the last statement is the value of its block.
    pub has_value: bool,
    /// What the statements declare and later ones use, in the order of the values in [`Lowered::endings`].
    pub exported: Vec<Exported>,
    /// One for each instance that could be compiled, and at least one. One that needs rows of equal length may be
    /// followed by another for the same instance that does not.
    pub versions: Vec<Version>,
}

pub struct Exported {
    pub name: syn::Ident,
    pub mutable: bool,
}

/// A region for one [`Instance`].
pub struct Version {
    /// Its position in [`Function::instances`].
    pub instance: usize,
    /// The name in the [`Settings`] that it was compiled with.
    pub name: String,
    pub lowered: Lowered,
    /// `None` unless [`Function::generate`] is set.
    pub compiled: Option<Compiled>,
    /// The back end's report on each loop.
    pub report: Vec<Diagnostic>,
    /// The name of each variable that a route may start from, which is in scope before the statements.
    pub locals: HashMap<LocalId, syn::Ident>,
    /// How to write each jump in [`Lowered::endings`].
    pub jumps: HashMap<TargetId, Jump>,
    /// The variables that the plain statements may move out of.
    pub moved: HashSet<LocalId>,
}

/// A way out of a region. A loop without a label is the innermost one around the region.
#[derive(Clone)]
pub enum Jump {
    Return,
    /// It takes a value unless that is `()`.
    Break(Option<syn::Lifetime>),
    Continue(Option<syn::Lifetime>),
}

pub fn plan(source: &Crate, function: &Function) -> Plan {
    select::plan(source, function)
}
