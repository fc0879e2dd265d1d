//! The partial evaluator: runs checked bodies with every call inlined, and leaves IR for what is not yet known.

mod bounds;
mod builder;
mod call;
mod cells;
mod control;
mod derived;
mod expr;
mod inputs;
mod intrinsics;
mod loops;
mod memory;
mod operators;
mod outputs;
mod pattern;
mod place;
mod recursion;
mod region;
mod resume;
mod rotation;
mod storage;
mod value;
mod vectors;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

pub use call::constant;
pub use region::{Entry, Request, Rows, lower};
pub use value::Value;

use super::boundary::{Loops, Site, Unsupported};
use super::extent::Extent;
use super::program::Program;
use super::tree::{Body, LocalId, Node, TargetId};
use super::types::{Instance, Type};
use crate::ir::{Hints, Origin, Var};
use builder::Builder;
use value::CellId;

/// The expressions that one region may evaluate, and that one constant may.
const REGION_FUEL: u64 = 400_000;
const CONSTANT_FUEL: u64 = 3_000_000;
/// How deep expressions and inlined calls may nest. It keeps the compiler's own stack in bounds.
const MAX_NESTING: usize = 500;

/// Why evaluation gave no value.
enum Stop {
    /// Control does not get past here.
    Diverged,
    Unsupported(Rc<Unsupported>),
    /// The loop with this counter must be unrolled, to make an index into an array of scalars constant.
    Unroll(Var),
    /// The region must start over with this variable's arrays in memory.
    Spill(Variable),
    /// The region must start over with a loop for this function.
    Recursive(Instance),
    /// The region must start over with a length for each inner `Vec`.
    Jagged,
    /// The region must start over without reading elements beforehand, since it writes them.
    WritesSizes,
    /// The region must start over without leaving errors to the plain statements.
    Irreversible,
    /// The outermost loop must start over in groups of steps.
    Rotate,
    /// A jump that depends on nothing at run time, and so is just the end of its scope.
    Jump(usize, Value),
}

type Result<T> = std::result::Result<T, Stop>;

/// A variable in the source, however many times it is declared.
type Variable = (*const Body, LocalId);

/// The variables and jump targets of one inlined call.
#[derive(Clone)]
pub struct Frame {
    body: Rc<Body>,
    locals: HashMap<LocalId, CellId>,
    /// Positions in `Evaluator::targets`.
    targets: HashMap<TargetId, usize>,
    /// The user's functions that lead here.
    calls: Rc<Vec<String>>,
    /// The code is the user's own, not the library's.
    is_users: bool,
    /// What loops here count as.
    loops: Loops,
}

/// What earlier attempts at a region have shown.
#[derive(Clone, Default)]
struct Lessons {
    spilled: HashSet<Variable>,
    /// The functions that become loops.
    recursive: HashSet<Instance>,
    /// No loop can be run in groups of steps.
    cannot_group: bool,
    /// Clearing a `Vec` in a loop must not make a new one.
    cannot_renew: bool,
    /// The inner `Vec`s that the region makes differ in length.
    is_jagged: bool,
    /// No element of an array can be read before the region.
    writes_sizes: bool,
    /// The region changes what it reads, so the plain statements cannot start over after it.
    cannot_start_over: bool,
}

struct Evaluator<'a> {
    program: &'a Program<'a>,
    /// `None` for a constant.
    request: Option<&'a Request<'a>>,
    lessons: Lessons,
    /// The recursive functions that are being evaluated.
    recursions: Vec<recursion::Recursion>,
    /// The user's functions that are being inlined, each with how often it has been inlined into itself.
    inlining: Vec<(Instance, usize)>,
    builder: Builder,
    frame: Frame,
    cells: Vec<cells::Cell>,
    targets: Vec<control::Target>,
    memory: memory::Memory,
    host: inputs::Host,
    sites: Vec<Site>,
    /// The annotated function's innermost expression that is being evaluated.
    at: (Extent, Origin),
    /// The hints of the `for` loop whose iterator is about to start counting.
    pending_hints: Hints,
    loops: Loops,
    /// The product of the trip counts of the loops that are being unrolled.
    unrolled: u64,
    unrolled_outermost: bool,
    incidental: Vec<Var>,
    approximate: bool,
    /// Whether a loop has been run in groups of steps.
    has_rotated: bool,
    rotation: rotation::Rotation,
    /// Counts evaluated expressions.
    clock: u64,
    nesting: usize,
}

impl<'a> Evaluator<'a> {
    fn new(program: &'a Program<'a>, body: Rc<Body>, request: Option<&'a Request<'a>>) -> Evaluator<'a> {
        let (locals, targets) = Default::default();
        Evaluator {
            program,
            request,
            lessons: Lessons::default(),
            recursions: Vec::new(),
            inlining: Vec::new(),
            builder: Builder::new(),
            frame: Frame { body, locals, targets, calls: Rc::default(), is_users: true, loops: Loops::Written },
            cells: Vec::new(),
            targets: Vec::new(),
            memory: memory::Memory::default(),
            host: inputs::Host::default(),
            sites: Vec::new(),
            at: (program.extent(Origin::default()), Origin::default()),
            pending_hints: Hints::default(),
            loops: Loops::None,
            unrolled: 1,
            unrolled_outermost: false,
            incidental: Vec::new(),
            approximate: false,
            has_rotated: false,
            rotation: rotation::Rotation::Off,
            clock: 0,
            nesting: 0,
        }
    }

    fn is_constant(&self) -> bool {
        self.request.is_none()
    }

    fn type_of(&self, node: &Node) -> Type {
        self.frame.body.ty(node.ty).clone()
    }

    fn origin(&self) -> Origin {
        self.at.1
    }

    fn explain(&self, reason: impl Into<String>) -> Unsupported {
        let in_loop = self.builder.loop_depth() > 0 || self.unrolled > 1 || self.loops == Loops::Written;
        let calls = self.frame.calls.to_vec();
        Unsupported { at: self.at.0, reason: reason.into(), calls, variable: None, in_loop }
    }

    fn unsupported(&self, reason: impl Into<String>) -> Stop {
        Stop::Unsupported(Rc::new(self.explain(reason)))
    }

    /// The failure for a value that does not have the form that its use needs.
    fn misuse(&self, value: &Value) -> Stop {
        match value {
            Value::Opaque(why) => {
                Stop::Unsupported(Rc::new(Unsupported { variable: why.variable, ..self.explain(&why.reason) }))
            }
            _ => self.unsupported("the type of this value could not be worked out"),
        }
    }

    /// Does something on behalf of an expression, within the limits.
    fn at<T>(&mut self, node: &Node, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.clock += 1;
        if self.clock > if self.is_constant() { CONSTANT_FUEL } else { REGION_FUEL } {
            return Err(self.unsupported("this is too large once its calls are inlined; split it into smaller loops"));
        }
        if self.nesting >= MAX_NESTING {
            return Err(self.unsupported(format!("expressions and calls nest more than {MAX_NESTING} deep here")));
        }
        let outer = self.at;
        if let Some(extent) = node.at {
            self.at = (extent, self.program.origin(node, extent));
        }
        self.nesting += 1;
        let result = work(self);
        self.nesting -= 1;
        self.at = outer;
        result
    }
}

/// Turns divergence into `None`.
fn survived<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(Stop::Diverged) => Ok(None),
        Err(stop) => Err(stop),
    }
}
