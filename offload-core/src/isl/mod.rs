//! A safe wrapper of the Integer Set Library, and the only code that calls it.
//!
//! When isl runs out of its `budget`, results are null. Operations pass a null on, and questions answer it with
//! `None` or with the answer that proves nothing. Other errors of isl's panic.

mod ast;
mod ffi;
mod schedule;
mod sets;

pub use ast::{Ast, Formula, Formulas, Op};
pub use ffi::budget;
pub use schedule::{Component, Goal, schedule};
pub use sets::{PwAff, Relation, Set};

/// The operations for the dependences of a nest, for its schedule, or for the code of one part.
pub const BUDGET: u32 = 1_500_000;
