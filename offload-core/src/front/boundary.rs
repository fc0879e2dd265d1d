//! What passes between the user's Rust and a region: the front end's answer to the host code.

use std::collections::BTreeSet;

use super::extent::Extent;
use super::tree::{LocalId, Message, TargetId};
use super::types::Prim;
use crate::ir::{Expr, Region, Var, visit::Effects};

/// How the annotated function can name a struct or a variant, such as `crate::scene::Surface::Matte`.
pub type Path = String;
/// The name or the number of a field, as it is written.
pub type Member = String;

/// A region, and how to connect it. Every [`Expr`] here depends on inputs alone.
pub struct Lowered {
    pub region: Region,
    /// The value of each of the region's inputs, and of those that only the host needs, in the order of evaluation.
    pub inputs: Vec<(Var, Input)>,
    /// The statics that get their values at run time, each with the root that stands for a reference to it.
    pub statics: Vec<(LocalId, Path)>,
    /// What the region was compiled for. If one does not hold, the plain statements run.
    pub conditions: Vec<Condition>,
    pub buffers: Vec<Buffer>,
    /// Places of the user's to assign after the region.
    pub updates: Vec<(Route, Shape)>,
    /// The ways in which the statements can end. Each has a value and a target, or no target if it is their end.
    /// The value at the end is theirs, then that of each variable that they declare for later statements.
    pub endings: Vec<(usize, Option<TargetId>, Shape)>,
    /// The number of the ending that was taken.
    pub ending: Source,
    pub sites: Vec<Site>,
    pub loops: Loops,
    /// The variables of the loops that are no reason for a region: those that copy, and those over groups of steps.
    pub incidental: Vec<Var>,
    /// A loop that no other encloses has been unrolled.
    pub unrolled_outermost: bool,
    /// It calls a float function whose last bits Rust leaves open.
    pub approximate: bool,
}

/// Whether statements are worth a region.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Loops {
    #[default]
    None,
    /// Only those that fill or copy memory, as in `vec![..]` and `clone`.
    Copies,
    Written,
}

/// The way from a variable to something in it.
#[derive(Clone)]
pub struct Route {
    pub root: LocalId,
    pub steps: Vec<Step>,
}

#[derive(Clone, PartialEq)]
pub enum Step {
    Deref,
    /// From a `str` to its slice of bytes.
    Bytes,
    Field(Member),
    /// A private field, through the methods of `#[derive(Offload)]`.
    Accessor(Member),
    /// What a method of this name gives, which is a reference if the flag is set. It cannot be written.
    Getter(&'static str, bool),
    Element(usize),
    /// Like `Element`, but the route ends here when the sequence is too short.
    Get(usize),
    /// A field of the variant with this path. The route ends here when the value is another variant.
    Variant(Path, Member),
    /// Every element of a sequence. Columns have room for this many.
    Each(Expr),
}

impl Route {
    pub fn then(&self, steps: impl IntoIterator<Item = Step>) -> Route {
        Route { root: self.root, steps: self.steps.iter().cloned().chain(steps).collect() }
    }
}

/// A number that can be read at the end of a route.
#[derive(Clone)]
pub enum Reading {
    Value(Prim),
    /// The position of the value's variant among those with these paths.
    Tag(Vec<Path>),
    Len,
}

#[derive(Clone)]
pub enum Input {
    /// Zero if the route ends early, and the greatest of them if it leads to many.
    Read(Route, Reading),
    ConstParam(syn::Ident),
    /// The bytes from the start of a slice's element to the scalar that these steps reach in it.
    Offset(Route, Vec<Step>, Prim),
    /// The size of what these steps reach in an element of a slice.
    Size(Route, Vec<Step>),
}

#[derive(Clone)]
pub enum Condition {
    /// What the route leads to has this type.
    Is(Route, Prim),
    /// All sequences that the route leads to have this length.
    Rectangular(Route, Expr),
    /// The input has this value.
    Measures(Input, Expr),
}

pub struct Buffer {
    pub kind: BufferKind,
    pub written: bool,
}

pub enum BufferKind {
    /// The user's own slice. It may stay on the device unless another region could take it as scalars.
    Direct { route: Route, may_stay: bool },
    /// The user's `Vec`, lengthened to `room` with copies of `filler` for the region to push to.
    Grown { route: Route, room: Expr, filler: Shape, len: Source },
    /// A new `Vec` with the product of these lengths, filled from the user's data or with zeros.
    Column { prim: Prim, lens: Vec<Expr>, from: Option<(Route, Reading)> },
}

/// How to build a value of the user's.
#[derive(Clone)]
pub enum Shape {
    Scalar(Prim, Source),
    Tuple(Vec<Shape>),
    Array(Vec<Shape>),
    /// A struct or a variant, by its path.
    Record(Path, Vec<(Member, Shape)>),
    /// The variant at the position that the source gives.
    Choice(Source, Vec<(usize, Shape)>),
    /// A `Vec` of that length, or else an array. Columns have `room` for it.
    Sequence {
        len: Option<Source>,
        room: Expr,
        element: Box<Shape>,
    },
    /// The column with this number itself, cut to that length.
    Column(usize, Source),
    /// The type with this path, made from a `Vec`.
    Collected(Path, Box<Shape>),
}

#[derive(Clone)]
pub enum Source {
    Output(usize),
    /// The current element of the buffer with this number.
    Column(usize),
    Known(Expr),
}

/// A panic that the region may report.
#[derive(Clone)]
pub struct Site {
    pub message: Message,
    pub args: Vec<MessageArg>,
    pub at: Extent,
}

#[derive(Clone)]
pub enum MessageArg {
    /// The next of the check's arguments.
    Scalar(Prim),
    Text(String),
}

/// Why statements cannot be a region.
#[derive(Clone, Debug)]
pub struct Unsupported {
    pub at: Extent,
    pub reason: String,
    /// The user's functions through which the construct is reached, outermost first.
    pub calls: Vec<String>,
    /// The variable that could not enter the region. It may work if the region includes its `let`.
    pub variable: Option<LocalId>,
    /// The construct is inside a loop, or after one.
    pub in_loop: bool,
}

impl Lowered {
    /// Drops the inputs that nothing uses, and the conditions that are about them.
    pub(super) fn keep_needed(&mut self, conditions: Vec<(Option<Var>, Condition)>) {
        let mut used = Effects::of(&self.region.body);
        self.region.arrays.iter().flat_map(|array| array.layout()).for_each(|expr| used.add(expr));
        self.region.inputs = self.inputs.iter().map(|input| input.0).filter(|var| used.read.contains(var)).collect();

        for buffer in &self.buffers {
            match &buffer.kind {
                BufferKind::Direct { .. } => {}
                BufferKind::Grown { room, .. } => used.add(room),
                BufferKind::Column { lens, .. } => lens.iter().for_each(|len| used.add(len)),
            }
        }
        for (subject, condition) in conditions {
            if subject.is_none_or(|var| used.read.contains(&var)) {
                if let Condition::Measures(_, expected) = &condition {
                    used.add(expected);
                }
                self.conditions.push(condition);
            }
        }
        self.inputs.retain(|(var, _)| used.read.contains(var));
    }

    /// The variables that the host code touches for the region, with whether it changes anything through each.
    pub fn roots(&self) -> BTreeSet<(LocalId, bool)> {
        let inputs = self.inputs.iter().filter_map(|(_, input)| match input {
            Input::Read(route, _) | Input::Offset(route, ..) | Input::Size(route, _) => Some((route.root, false)),
            Input::ConstParam(_) => None,
        });
        let buffers = self.buffers.iter().filter_map(|buffer| Some((buffer.route()?.root, buffer.written)));
        inputs.chain(buffers).chain(self.updates.iter().map(|(route, _)| (route.root, true))).collect()
    }
}

impl Buffer {
    /// Where the user has its contents.
    pub fn route(&self) -> Option<&Route> {
        match &self.kind {
            BufferKind::Direct { route, .. } | BufferKind::Grown { route, .. } => Some(route),
            BufferKind::Column { from, .. } => from.as_ref().map(|(route, _)| route),
        }
    }
}
