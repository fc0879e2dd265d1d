//! Raises LLVM's IR for one candidate to a region of ours. What it does not understand, it refuses.
//!
//! | Job | Modules |
//! |---|---|
//! | Values as terms, and what follows from conditions | `term`, `algebra`, `relation`, `bits`, `sum`, `facts`, `prover` |
//! | Running the code on terms, as structured code | `flow`, `walk`, `join`, `shortcut`, `form`, `instruction`, `calls`, `processor`, `x86`, `neon`, `stack`, `tree` |
//! | Counting loops | `loops`, `short`, `count`, `induction`, `switching`, `repeat` |
//! | Memory | `object`, `leaves`, `outside`, `memory`, `elements`, `layout`, `heap`, `references`, `rows`, `windows` |
//! | Panics | `panics`, `wording` |
//! | The IR, and what the host must do around it | `signs`, `lower`, `boundary` |
//!
//! A run starts from hopeful guesses, such as that an object is never indexed. If it learns better, it is *outdated*, and
//! another follows. Only a run that has learnt nothing counts.

mod algebra;
mod bits;
pub mod boundary;
mod bounds;
mod calls;
mod count;
mod elements;
mod facts;
mod flow;
mod form;
mod growth;
mod heap;
mod induction;
mod instruction;
mod join;
mod layout;
mod leaves;
mod limits;
mod loops;
mod lower;
mod memory;
mod neon;
mod object;
mod outside;
mod panics;
mod processor;
mod prover;
mod reason;
mod references;
mod relation;
mod repeat;
mod rows;
mod short;
mod shortcut;
mod signs;
mod stack;
mod sum;
mod switching;
mod term;
mod tree;
mod walk;
mod windows;
mod wording;
mod x86;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;

pub use boundary::Raised;
use facts::Conditions;
use object::{Home, Object, ObjectId, Objects};
pub use reason::Unsupported;
use term::{Term, Terms};

use crate::bitcode::{Bitcode, Frame, Location, Root, Symbol, TypeId};
use crate::config::Settings;
use crate::ir::Origin;

type Result<T> = std::result::Result<T, Unsupported>;

const ADDRESS: &str =
    "this computes with an address, which differs on a GPU; if it casts a slice, do that before the loop";
const WILD: &str = "kernels cannot follow a `dyn` reference, or a raw pointer that is in an array or behind another; \
    make plain references before the loop, as in `let image = &*image;`, or a `Vec` of slices for rows";
pub const OUTLIVES_ITERATION: &str = "a `Vec` or a `Box` that one iteration makes is still in use after it";
/// The name of the variables that hold the state of an iterator.
pub const ITERATOR: &str = "state of its iterator";
/// The most statements of a region. The back end takes about 2 ms for each.
const MAX_STATEMENTS: usize = 10_000;
const STACK_BYTES: usize = 512 << 20;
const MAX_RUNS: usize = 64;

/// What an `Origin` stands for.
#[derive(Clone)]
pub struct Spot {
    /// Outermost first.
    pub frames: Vec<Rc<Frame>>,
    pub writes: bool,
    /// The function and the number of a loop that the user has written in an annotated function.
    pub marked: Option<(u64, u32)>,
}

/// What tells an object from the others in every run.
#[derive(PartialEq, Eq, Hash)]
enum ObjectKey {
    /// By the context of its function.
    Instruction(u32, usize),
    Symbol(Symbol),
    Link(ObjectId, u64, TypeId, Vec<leaves::Variant>),
    /// What the `Vec` at that place holds, from where it first grows.
    Vector((ObjectId, u64), Option<Location>),
}

/// What one run passes on to the next, besides the objects.
#[derive(Default)]
struct Learnt {
    /// The region serves fewer cases than it could, and those inputs are taken to have these values.
    has_hoped: bool,
    hopes: HashMap<outside::Input, u128>,
    /// The inputs that may be negative, whatever their type.
    signed: HashSet<Term>,
    loops: HashMap<loops::Key, loops::Carried>,
    /// For a loop that is not written for both sides of a condition, the only side, or `None` to write it once for both.
    sides: HashMap<loops::Key, Option<bool>>,
    /// For an outermost loop, a condition on the inputs that a loop within it would be written apart for.
    hoisted: HashMap<loops::Key, Term>,
    /// The context and the header of each loop that has used up the prover's time.
    too_hard: HashSet<(u32, usize)>,
    /// Whether a loop that cannot be counted ends after its first iteration, for those that may.
    runs_once: HashMap<loops::Key, bool>,
    /// The stores that make an array of their object even in a trial.
    heeded: HashSet<elements::StoreSite>,
    /// The element of the `Vec` at each place.
    elements: HashMap<(ObjectId, u64), TypeId>,
    /// The blocks that are left to the plain code.
    abandoned: HashSet<(u32, usize)>,
    /// The contexts in which each function has called itself, and the functions that have become loops.
    recursions: HashMap<Symbol, HashSet<u32>>,
    stacked: HashMap<Symbol, Rc<crate::bitcode::Function>>,
}

impl Learnt {
    /// Gives up on an early way out of a loop, if that only builds a value which kernels cannot.
    fn blame(&mut self, why: Unsupported, way_out: Option<(u32, usize)>, is_outdated: &mut bool) -> Unsupported {
        let is_dealt_with = way_out.is_some_and(|block| why.is_quiet && self.abandoned.insert(block));
        *is_outdated |= is_dealt_with;
        Unsupported { is_quiet: why.is_quiet && !is_dealt_with, ..why }
    }
}

struct Raiser<'a> {
    program: &'a Bitcode,
    /// Whether to take the usual case for granted: rows of equal length, and elements that lie side by side.
    is_hopeful: bool,
    settings: &'a Settings,
    has_destructors: bool,
    terms: Terms,
    objects: Objects,
    keys: HashMap<ObjectKey, ObjectId>,
    inputs: Vec<(outside::Input, Term)>,
    flows: HashMap<Symbol, Rc<flow::Flow>>,
    names: HashMap<Symbol, Rc<str>>,
    contexts: HashMap<(u32, usize, Symbol, bool), u32>,
    learnt: Learnt,
    steps: u64,
    run: Run,
}

/// What belongs to one run.
#[derive(Default)]
struct Run {
    is_outdated: bool,
    /// The code is run only to see what a loop carries, and what is written is thrown away.
    is_trying: bool,
    at: Option<Location>,
    callers: Vec<Option<Location>>,
    callees: Vec<Symbol>,
    open: Vec<loops::Open>,
    has_looped: bool,
    /// Two bits for each condition that a loop around is written apart for.
    sides: u64,
    written: u32,
    nesting: usize,
    labels: u32,
    moves: Vec<tree::Moves>,
    variables: Vec<tree::VariableInfo>,
    snapshots: HashMap<Term, tree::Variable>,
    /// What each loop's counter stays below.
    counters: HashMap<Term, Term>,
    /// Conditions on the inputs, without which the plain code runs.
    assumptions: Vec<Term>,
    /// The same for tests of the code's own, which say nothing of what is a size.
    preconditions: Vec<Term>,
    rooms: BTreeMap<ObjectId, heap::Room>,
    /// The stores through a subscript that a trial has left out.
    overlooked: HashSet<elements::StoreSite>,
    /// The objects of which cells have been used, those whose elements the host reads, and those whose rows are taken
    /// to be equally long.
    has_cells: HashSet<ObjectId>,
    read_by_host: HashSet<ObjectId>,
    equal_rows: BTreeSet<ObjectId>,
    spots: Vec<Spot>,
    origins: HashMap<(Vec<Option<Location>>, bool), Origin>,
    /// Where each term is first computed, and the same as an origin for those that loops carry.
    computed: HashMap<Term, Option<Location>>,
    carried: HashMap<Term, Origin>,
    sites: Vec<panics::Failure>,
    is_approximate: bool,
    /// The user's code asks a `Vec` for its capacity.
    reads_capacity: bool,
    reads_location: bool,
    /// The row that each object which has rows was last made for.
    rows: HashMap<ObjectId, Term>,
}

/// Terms nest as deeply as a computation is long, so this has a stack of its own.
pub fn raise(program: &Bitcode, root: &Root, is_hopeful: bool, settings: &Settings) -> Result<Raised> {
    struct Lent<T>(T);
    // SAFETY: the calling thread only waits, so no two threads use the value or LLVM at once.
    unsafe impl<T> Send for Lent<T> {}
    let lent = Lent((program, root));
    std::thread::scope(|scope| {
        let work = move || {
            let Lent((program, root)) = { lent };
            Lent(raise_here(program, root, is_hopeful, settings))
        };
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        thread.expect("a thread can be started").join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).0
    })
}

fn raise_here(program: &Bitcode, root: &Root, is_hopeful: bool, settings: &Settings) -> Result<Raised> {
    let (objects, keys, inputs, flows, names, contexts, learnt, run) = Default::default();
    let mut raiser = Raiser {
        program,
        is_hopeful,
        settings,
        has_destructors: root.has_destructors,
        terms: Terms::new(),
        objects,
        keys,
        inputs,
        flows,
        names,
        contexts,
        learnt,
        steps: 0,
        run,
    };
    raiser.objects.push(Object::new(Home::Wild, String::new(), None, 0, 1));
    raiser.objects.push(raiser.typed_object(Home::Closure, String::new(), root.closure));
    raiser.objects.push(raiser.typed_object(Home::Result, "the result".to_owned(), root.result));
    for _ in 0..MAX_RUNS {
        raiser.run = Run::default();
        raiser.run.spots.push(Spot { frames: Vec::new(), writes: false, marked: None });
        let (arguments, mut body) =
            ([ObjectId::CLOSURE, ObjectId::RESULT].map(|it| vec![raiser.base(it)]).into(), Vec::new());
        let hopes = raiser.learnt.hopes.len();
        let end = raiser.call(root.entry, 0, arguments, false, walk::State::default(), &mut body);
        if !raiser.run.is_outdated {
            let (state, _) = end?.ok_or_else(|| raiser.beyond_limit("it never gets to its end"))?;
            return raiser.finish(&body, &state);
        } else if raiser.learnt.hopes.len() > hopes {
            (raiser.learnt.sides, raiser.learnt.hoisted, raiser.learnt.loops) = Default::default();
        }
    }
    Err(raiser.beyond_limit("how it uses memory could not be settled"))
}

impl Raiser<'_> {
    fn frames(&self) -> Vec<Rc<Frame>> {
        self.run.callers.iter().chain([&self.run.at]).flat_map(|&at| self.program.frames(at)).collect()
    }

    /// That of the instruction at hand.
    fn origin(&mut self, writes: bool) -> Origin {
        if self.run.is_trying {
            return Origin::default();
        }
        let key = (self.run.callers.iter().copied().chain([self.run.at]).collect(), writes);
        if let Some(&known) = self.run.origins.get(&key) {
            return known;
        }
        self.run.spots.push(Spot { frames: self.frames(), writes, marked: None });
        *self.run.origins.entry(key).or_insert(Origin(self.run.spots.len() as u32 - 1))
    }
}

/// The user's name in that of an LLVM value, as in `sum.sroa.0.1`. Empty for one that rustc has made up.
fn variable_name(name: &str) -> String {
    let name = name.split('.').next().unwrap_or_default();
    let is_made_up = name.trim_start_matches('_').starts_with(|c: char| c.is_ascii_digit())
        || ["iter", "self", "acc", "accum", "init"].contains(&name);
    if is_made_up { String::new() } else { name.to_owned() }
}
