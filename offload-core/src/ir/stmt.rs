//! Statements: structured control flow over scalar variables and arrays.

use super::BufferId;
use super::{Access, ArrayId, BinOp, Expr, IntoExpr, Operators, Origin, Ty, Var};

pub type Block = Vec<Stmt>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(pub u32);

/// A place where Rust would panic. The host keeps the message that belongs to each number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site(pub u32);

#[derive(Clone, Debug)]
pub enum Stmt {
    /// Declares a variable for the rest of the block. No variable is declared twice in a region. From
    /// [`Form::Schedule`](super::Form) on, copies of a declaration may exist, but none in the scope of another.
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

    // The front end makes none of those below.
    /// A failed `Check` abandons the innermost `Unit`, `Lanes` or iteration of a `For` that is outside every `Loop`.
    Unit(Block),
    /// Records a panic: `Check::MAX_ARGS` arguments, then the position in source order. The earliest record stays.
    Fail(Site, Vec<Expr>),
    /// Runs the block in lock step on that many SIMD lanes, numbered by the `I64` variable. Variables from outside
    /// are only assigned values that all lanes share. On a GPU they are one thread's, and its accesses are aligned.
    Lanes(Var, u32, Block),
    /// Within it, each so many neighbouring threads of a GPU are a team, which has its `Barrier`s, `Exchange`s and
    /// `FirstLane`s to itself. The `I64` is a power of two, up to a warp.
    Teams(Expr, Block),
    /// Waits for all threads of the GPU block, or of the team.
    Barrier,
    /// `element = element op value`, also if other lanes, or other threads of a GPU, update the same element.
    Update(BinOp, Access, Expr),
    /// Stores a `Load` of 4 or 8 bytes from main memory in a tile, at some time before the next `Barrier` of the
    /// block ends.
    Copy(Access, Expr),
    /// Has a CPU fetch the cache line at a `U64` address, where there need be no memory.
    Prefetch(Expr),
    Launch(Box<Kernel>),
    /// Tells the runtime of a GPU that kernels touch only a buffer's bytes below the first `I64`, until it is told more. None
    /// will write below the second any longer.
    Ready(BufferId, [Expr; 2]),
}

/// Code that runs on a device. The variables and arrays that it takes from around it become its arguments.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// `I64`s that may be zero or less, in which case nothing runs. On the CPU, `grid[0]` counts the tasks.
    pub grid: [Expr; 3],
    pub block: [Expr; 3],
    /// An `F64` estimate of the operations.
    pub work: Expr,
    pub parallel: bool,
    /// How many blocks must fit one of a GPU's multiprocessors at a time, which limits their registers. Without a
    /// number the assembler chooses, and may spill to fit more.
    pub resident: Option<u32>,
    /// Whether all elements that it uses start within [`Kernel::NARROW_BYTES`] of their array's first.
    pub is_narrow: bool,
    /// The `I64` variables that tell the code where it runs.
    pub ids: Vec<(Var, Id)>,
    pub body: Block,
    /// The loop that it is named after.
    pub origin: Origin,
}

impl Kernel {
    /// What an `I32` holds, less some room for the distance to a neighbour.
    pub const NARROW_BYTES: i64 = 2_000_000_000;

    /// A parallel kernel of one thread, with nothing to do yet.
    pub fn empty() -> Kernel {
        let (one, work) = ([1, 1, 1].map(Expr::index), Expr::float(Ty::F64, 0.0));
        Kernel {
            grid: one.clone(),
            block: one,
            work,
            parallel: true,
            resident: None,
            is_narrow: false,
            ids: Vec::new(),
            body: Vec::new(),
            origin: Origin::default(),
        }
    }
}

/// The number is the axis: 0 for x.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Id {
    Thread(usize),
    Block(usize),
    BlockSize(usize),
    GridSize(usize),
    /// 1 on a GPU whose `Copy` does not wait for its load, and 0 on another.
    CanCopy,
    FirstTask,
    EndTask,
}

/// A counted loop. The bounds have the integer type of `var` (64 bits at most) and are evaluated once.
/// The body never assigns `var`. In the model, the bounds have no loads and no variables that are assigned.
#[derive(Clone, Debug)]
pub struct For {
    /// Has the user's name when it is the user's own variable, and an empty name when it merely counts.
    pub var: Var,
    pub start: Expr,
    pub end: Expr,
    pub inclusive: bool,
    /// Positive. Only loops made by the back end, which stay far from the type's limits, have another than 1.
    pub step: Expr,
    /// Proved: no iteration touches an array element that another one writes.
    pub independent: bool,
    /// Going on after a failed check might take for ever, since no guard limits the iterations or what they do. They
    /// ascend in source order, so a thread stops at its first failure.
    pub open: bool,
    pub body: Block,
    pub hints: Hints,
    pub origin: Origin,
}

impl For {
    /// `for var in start..end`, without hints.
    pub fn new(var: Var, start: Expr, end: Expr, body: Block, origin: Origin) -> For {
        let step = Expr::int(var.ty, 1);
        For {
            var,
            start,
            end,
            inclusive: false,
            step,
            independent: false,
            open: false,
            body,
            hints: Hints::default(),
            origin,
        }
    }

    /// Whether it counts as the back end's own loops do.
    pub fn is_regular(&self) -> bool {
        self.var.ty == Ty::I64 && !self.inclusive && self.step.as_int() == Some(1)
    }

    /// The same loop around another body.
    pub fn with_body(&self, body: Block) -> For {
        For { start: self.start.clone(), end: self.end.clone(), step: self.step.clone(), body, ..*self }
    }

    /// The number of iterations of a loop with a step of 1, as an `I64`.
    pub fn count(&self) -> Expr {
        let (start, end) = (self.start.clone().cast(Ty::I64), self.end.clone().cast(Ty::I64));
        let runs = (&self.start).op(if self.inclusive { BinOp::Le } else { BinOp::Lt }, &self.end);
        // No machine gets to the end of a loop that is cut short here.
        let distance = if self.open { (end - start).cast(Ty::U64).min(1 << 56).cast(Ty::I64) } else { end - start };
        Expr::select(runs, distance + i64::from(self.inclusive), Expr::index(0))
    }

    /// `body` for the iteration that the `I64` `counter` numbers from 0. The loop's variable is written out where
    /// that keeps subscripts polynomials, so that they show their strides.
    pub fn iteration(&self, counter: Expr, mut body: Block) -> Block {
        let value = &self.start + counter.cast(self.var.ty);
        if self.var.ty == Ty::I64 {
            super::visit::substitute(&mut body, &[(self.var, value)].into());
        } else {
            body.insert(0, Stmt::Let(self.var, value));
        }
        body
    }

    /// How many iterations the hints ask to have written out together.
    pub fn unroll_factor(&self) -> Option<u32> {
        Some(match self.hints.unroll? {
            Unroll::By(factor) => factor.max(1),
            Unroll::Full => self.trips().map_or(1, |trips| trips.clamp(1, u32::MAX.into()) as u32),
        })
    }

    /// The number of iterations, if the bounds are constants.
    pub fn trips(&self) -> Option<i128> {
        let span = self.end.as_int()? - self.start.as_int()? + i128::from(self.inclusive);
        let step = self.step.as_int()?;
        Some((span.max(0) + step - 1) / step)
    }
}

impl Stmt {
    /// An `if` without `else`.
    pub fn when(cond: Expr, body: Block) -> Stmt {
        Stmt::If(cond, body, Vec::new())
    }

    /// Where in the source it is from, going by its first access if it does not say.
    pub fn origin(&self) -> Option<Origin> {
        let mut found = match self {
            Stmt::Assign(.., origin) | Stmt::Loop(.., origin) | Stmt::Break(_, origin) => origin.known(),
            Stmt::For(l) => l.origin.known(),
            Stmt::Launch(kernel) => kernel.origin.known(),
            _ => self.stores().and_then(|access| access.origin.known()),
        };
        super::visit::own_accesses(self, &mut |access, _| found = found.or(access.origin.known()));
        found
    }

    /// The condition and the body of an `if` that has only one branch.
    pub fn one_armed(&self) -> Option<(Expr, &Block)> {
        match self {
            Stmt::If(cond, yes, no) if no.is_empty() => Some((cond.clone(), yes)),
            Stmt::If(cond, yes, no) if yes.is_empty() => Some((!cond, no)),
            _ => None,
        }
    }

    /// An assignment of the compiler's own.
    pub fn set(var: Var, value: Expr) -> Stmt {
        Stmt::Assign(var, value, Origin::default())
    }

    /// A loop of the compiler's own.
    pub fn repeat(var: Var, start: Expr, end: Expr, step: Expr, unroll: Option<Unroll>, body: Block) -> Stmt {
        let hints = Hints { unroll, order: None };
        For { step, hints, ..For::new(var, start, end, body, Origin::default()) }.into()
    }

    /// One that is not unrolled.
    pub fn rolled(var: Var, [start, end]: [Expr; 2], step: impl IntoExpr, body: Block) -> Stmt {
        Stmt::repeat(var, start, end, step.of_type(Ty::I64), Some(Unroll::By(1)), body)
    }

    /// A loop of the compiler's own over some iterations of one that may be [`For::open`].
    pub fn opened(mut self, open: bool) -> Stmt {
        if let Stmt::For(l) = &mut self {
            l.open = open;
        }
        self
    }

    /// Whether this is a loop that need not end soon, on data that a check would have refused.
    pub fn is_unbounded(&self) -> bool {
        matches!(self, Stmt::Loop(..)) || matches!(self, Stmt::For(l) if l.open)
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
    pub const MAX_ARGS: usize = crate::abi::PANIC_ARGS;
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
    /// Made by the model, at the head of a loop that may never end. Whatever its `cond`, it abandons the loop as a
    /// failed check does, but only some time after a check that is earlier in source order has failed.
    Poll,
}
