//! The pieces of memory that a region can point into.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::form::Abstraction;
use super::layout::Layout;
use super::leaves::Link;
use super::term::Term;
use crate::bitcode::{Contents, Symbol, TypeId};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Debug)]
pub struct ObjectId(pub u32);

impl ObjectId {
    /// The base of every pointer whose target is not known. Its address is 0, and it cannot be accessed.
    pub const WILD: ObjectId = ObjectId(0);
    /// The closure, which holds or points at the user's variables.
    pub const CLOSURE: ObjectId = ObjectId(1);
    /// Where the closure's result goes.
    pub const RESULT: ObjectId = ObjectId(2);

    pub fn is_wild(self) -> bool {
        self == ObjectId::WILD
    }
}

#[derive(Clone)]
pub enum Home {
    Wild,
    Closure,
    Result,
    /// The user's memory, which a pointer in another object leads to.
    Behind(ObjectId, Rc<Link>),
    Stack,
    /// The region allocates it.
    Heap,
    Constant(Rc<Contents>),
    /// A function, or a static that can change or that another crate defines.
    Symbol(Symbol),
}

/// What is learnt about an object holds for every run over the code, so a later run starts from it.
pub struct Object {
    pub home: Home,
    /// As the user would write it.
    pub name: String,
    /// The type and the size of the one value, or of each element.
    pub ty: Option<TypeId>,
    pub size: u64,
    pub align: u64,
    /// The number of elements, if it is a sequence. For rows, that of the longest.
    pub len: Option<Term>,
    /// How many there are, if there is one for each element of a sequence.
    pub rows: Option<Term>,
    /// Whether the types allow no other way to it.
    pub is_unique: bool,
    /// It is in an `UnsafeCell`, or has one.
    pub is_shared_mutable: bool,
    /// Two of its rows may be the same memory.
    pub shares_rows: bool,
    /// A copy of its rows might go out of date while the region runs.
    pub is_volatile: bool,
    /// The parts that are arrays in the IR. The other bytes are followed as values.
    pub layout: Layout,
    pub is_written: bool,
    pub is_loaded: bool,
    /// It holds addresses, which no array can, so a subscript chooses among its values.
    pub has_addresses: bool,
    /// How the addresses in a temporary's elements are kept as numbers, by their offset.
    pub addresses: BTreeMap<u64, Abstraction>,
    pub copy_of: Copy,
    /// It is in use when a loop that makes it starts over.
    pub outlasts_iteration: bool,
    pub heap: Option<Allocation>,
    /// A `Vec` has been given all its room, which is not the capacity that the plain code would have.
    pub has_grown: bool,
    /// The user has asked for a capacity, which it must keep.
    pub is_reserved: bool,
    /// The object that keeps its rows, if the region makes those.
    pub holder: Option<ObjectId>,
}

/// rustc copies a `const` array to the stack before it is indexed.
#[derive(Clone, Copy, PartialEq)]
pub enum Copy {
    Unwritten,
    Of(ObjectId),
    Nothing,
}

/// Of an object that the region allocates, grows or frees.
#[derive(Clone)]
pub struct Allocation {
    /// The elements that are set aside, as an input.
    pub room: Term,
    /// The same number as the code sees it. Nothing but the `Vec` itself may depend on it.
    pub capacity: Term,
    /// No bound on its length is known, so the kernels test for room, and the host tries again with more.
    pub is_guessed: bool,
}

#[derive(Default)]
pub struct Objects(Vec<Object>);

impl Objects {
    pub fn push(&mut self, object: Object) -> ObjectId {
        self.0.push(object);
        ObjectId(self.0.len() as u32 - 1)
    }

    /// An object comes after the one that points at it.
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = ObjectId> + use<> {
        (0..self.0.len() as u32).map(ObjectId)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Object> {
        self.0.iter_mut()
    }
}

impl std::ops::Index<ObjectId> for Objects {
    type Output = Object;

    fn index(&self, id: ObjectId) -> &Object {
        &self.0[id.0 as usize]
    }
}

impl std::ops::IndexMut<ObjectId> for Objects {
    fn index_mut(&mut self, id: ObjectId) -> &mut Object {
        &mut self.0[id.0 as usize]
    }
}

impl Object {
    pub fn new(home: Home, name: String, ty: Option<TypeId>, size: u64, align: u64) -> Object {
        Object {
            home,
            name,
            ty,
            size,
            align,
            len: None,
            rows: None,
            is_unique: true,
            is_shared_mutable: false,
            shares_rows: false,
            is_volatile: false,
            layout: Layout::new(size),
            is_written: false,
            is_loaded: false,
            has_addresses: false,
            addresses: BTreeMap::new(),
            copy_of: Copy::Unwritten,
            outlasts_iteration: false,
            heap: None,
            has_grown: false,
            is_reserved: false,
            holder: None,
        }
    }

    pub fn is_outside(&self) -> bool {
        matches!(self.home, Home::Closure | Home::Behind(..))
    }

    pub fn link(&self) -> Option<&Link> {
        if let Home::Behind(_, link) = &self.home { Some(link) } else { None }
    }
}
