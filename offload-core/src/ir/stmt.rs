//! Statements: structured control flow over scalar variables and arrays.

use super::{Access, ArrayId, Expr, Origin, Var};

pub type Block = Vec<Stmt>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(pub u32);

/// A place where Rust would panic. The host keeps the message that belongs to each number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site(pub u32);

#[derive(Clone, Debug)]
pub enum Stmt {
    /// Declares a variable for the rest of the block. No variable is declared twice in a region.
    Let(Var, Expr),
    Assign(Var, Expr, Origin),
    /// Declares a `Storage::Local` array for the rest of the block. Each element is stored before it is loaded.
    Alloc(ArrayId),
    Store(Access, Expr),
    If(Expr, Block, Block),
    For(Box<For>),
    /// Repeats until a `Break` leaves it.
    Loop(Block, Hints, Origin),
    Scope(Label, Block),
    /// Goes to the end of the enclosing `Scope` of that label.
    Break(Label, Origin),
    Check(Check),
}

/// A counted loop. The bounds have the integer type of `var` (64 bits at most) and are evaluated once.
/// The body never assigns `var`.
#[derive(Clone, Debug)]
pub struct For {
    /// Has the user's name when it is the user's own variable, and an empty name when it merely counts.
    pub var: Var,
    pub start: Expr,
    pub end: Expr,
    pub inclusive: bool,
    pub body: Block,
    pub hints: Hints,
    pub origin: Origin,
}

impl For {
    /// `for var in start..end`, without hints.
    pub fn new(var: Var, start: Expr, end: Expr, body: Block, origin: Origin) -> For {
        For { var, start, end, inclusive: false, body, hints: Hints::default(), origin }
    }
}

impl From<For> for Stmt {
    fn from(counted: For) -> Stmt {
        Stmt::For(Box::new(counted))
    }
}

/// The attributes that the user wrote on a loop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Hints {
    pub unroll: Option<Unroll>,
    pub order: Option<Order>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unroll {
    /// `#[unroll]`
    Full,
    /// `#[unroll(N)]`; `#[nounroll]` is `By(1)`.
    By(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Parallel,
    Sequential,
}

/// Panics unless `cond` holds.
#[derive(Clone, Debug)]
pub struct Check {
    pub cond: Expr,
    pub kind: CheckKind,
    pub site: Site,
    /// Up to `Check::MAX_ARGS` values of at most 64 bits for the message, such as an index and a length.
    pub args: Vec<Expr>,
    pub origin: Origin,
}

impl Check {
    pub const MAX_ARGS: usize = 3;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckKind {
    /// An index or a sub-slice against a length.
    Bounds,
    /// `!(a.op(AddOverflows, b))` and the like, directly before the arithmetic that it protects.
    Overflow,
    /// A zero divisor, an `assert!`, an `unwrap`.
    Other,
    /// Not a panic of the user's, but something that the front end relies on. It must become a guard, so that the
    /// plain code runs when it fails; otherwise the region is refused.
    Assumption,
}
