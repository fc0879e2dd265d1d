//! Values in memory. Each scalar leaf of a sequence's element type is an array of the IR.

use std::collections::HashMap;
use std::rc::Rc;

use super::builder::{BlockId, Open};
use super::value::{Place, TAG, Value, usize, zero};
use super::{Evaluator, Result, Stop};
use crate::front::boundary::{Reading, Route, Step, Unsupported};
use crate::front::program::{MAX_TYPE_DEPTH, Ownership, Structure};
use crate::front::types::{Head, Mutability, Prim, Type};
use crate::ir::{Access, ArrayId, Block, CheckKind, Expr, Operators, Stmt, Ty, Var};

/// The most scalars in an array that is kept out of memory.
pub const MAX_SHORT_ARRAY: usize = 32;

pub enum Layout {
    Scalar(ArrayId),
    Fields(Vec<Rc<Layout>>),
    /// The variant's position, and each variant's fields.
    Enum(ArrayId, Vec<Rc<Layout>>),
    Sequence(Sequence),
    /// A reference or a box within the user's data.
    Pointer(Rc<Layout>),
    /// A shared reference in the region's own memory, as a copy of what it leads to.
    Copied(Rc<Layout>),
    Opaque(Rc<Unsupported>),
}

impl Layout {
    /// Whether loading a value could copy any number of elements.
    pub fn has_vectors(&self) -> bool {
        match self {
            Layout::Fields(parts) | Layout::Enum(_, parts) => parts.iter().any(|part| part.has_vectors()),
            Layout::Sequence(sequence) => sequence.ty.head() != Some(Head::Array) || sequence.element.has_vectors(),
            _ => false,
        }
    }

    pub fn room(&self) -> Option<usize> {
        if let Layout::Sequence(sequence) = self { Some(sequence.room) } else { None }
    }
}

pub struct Sequence {
    pub allocation: usize,
    /// Its position in `Memory::rooms`.
    pub room: usize,
    /// The length of each, where they differ. Otherwise a sequence fills its room.
    pub lens: Option<ArrayId>,
    pub element: Rc<Layout>,
    pub ty: Type,
}

#[derive(Default)]
pub struct Memory {
    pub allocations: Vec<Allocation>,
    /// By `ArrayId`.
    pub leaves: Vec<Leaf>,
    /// The length of each dimension, of inputs alone. That of a nested `Vec` is set by the first that is stored.
    pub rooms: Vec<Option<Expr>>,
    /// How many elements are pushed into a room, at most.
    pub pushes: Vec<(usize, Expr)>,
    /// The room of the sequence whose length each of these variables is.
    pub lengths: HashMap<Var, usize>,
    /// The inputs that stand for single elements of the user's arrays.
    pub sizes: HashMap<(ArrayId, usize), Var>,
    /// The constant arrays that have been made into tables.
    pub tables: Vec<(Value, Place)>,
}

pub struct Allocation {
    pub name: String,
    pub home: Home,
    /// `None` while it is being made.
    pub layout: Option<Rc<Layout>>,
}

#[derive(Clone)]
pub enum Home {
    /// The region's own, for one run of this block.
    Local(BlockId),
    Table,
    /// The region's own, and handed to the user afterwards.
    Exported,
    /// The user's sequence of this type.
    Host {
        route: Route,
        ty: Type,
        writable: bool,
    },
}

pub struct Leaf {
    pub allocation: usize,
    pub prim: Prim,
    /// The rooms of the sequences around it, outermost first.
    pub rooms: Vec<usize>,
    /// From the user's sequence to the leaf.
    pub steps: Vec<Step>,
    pub reading: Reading,
    /// What follows the allocation's name, such as `[..].pos.x`.
    pub suffix: String,
    pub table: Vec<u128>,
}

/// The way to a part of an allocation, while its layout is made.
#[derive(Clone, Default)]
pub struct Trail {
    pub allocation: usize,
    pub rooms: Vec<usize>,
    pub steps: Vec<Step>,
    pub suffix: String,
    pub depth: usize,
}

impl Evaluator<'_> {
    /// Reserves memory for a sequence of that type, with that room.
    pub(super) fn allocate(&mut self, name: &str, home: Home, ty: &Type, room: Expr) -> Result<Place> {
        if self.is_constant() {
            return Err(self.unsupported("a constant cannot allocate"));
        }
        self.memory.allocations.push(Allocation { name: name.to_owned(), home, layout: None });
        let allocation = self.memory.allocations.len() - 1;
        let layout = self.sequence_layout(ty, Some(room), None, Trail { allocation, ..Trail::default() })?;
        self.memory.allocations[allocation].layout = Some(layout.clone());
        Ok(Place::Memory(layout, Vec::new()))
    }

    /// Memory of the region's own for up to `len` elements. It lasts for this iteration of the innermost loop.
    pub(super) fn allocate_local(&mut self, ty: &Type, len: &Expr) -> Result<Place> {
        let room = self.room_for(len)?;
        self.allocate("", Home::Local(self.builder.open[self.builder.loop_depth()].id), ty, room)
    }

    /// An expression of inputs that the length does not exceed.
    fn room_for(&mut self, len: &Expr) -> Result<Expr> {
        let reason = "the length of this array must follow from values that are known before the loops start";
        let room = self.upper_bound(len).ok_or_else(|| self.unsupported(reason))?;
        if self.of_inputs(len).is_none() {
            self.require(len.at_most(&room), CheckKind::Bounds, "capacity overflow")?;
        }
        Ok(room)
    }

    fn sequence_layout(
        &mut self,
        ty: &Type,
        room: Option<Expr>,
        lens: Option<ArrayId>,
        mut trail: Trail,
    ) -> Result<Rc<Layout>> {
        trail.steps.push(Step::Each(room.clone().unwrap_or(usize(0))));
        self.memory.rooms.push(room);
        let (allocation, room) = (trail.allocation, self.memory.rooms.len() - 1);
        trail.rooms.push(room);
        trail.suffix += "[..]";
        let element = self.layout(&ty.arg(0), trail)?;
        Ok(Rc::new(Layout::Sequence(Sequence { allocation, room, lens, element, ty: ty.clone() })))
    }

    pub(super) fn leaf(&mut self, prim: Prim, reading: Reading, trail: &Trail) -> ArrayId {
        let Trail { allocation, rooms, steps, suffix, .. } = trail.clone();
        self.memory.leaves.push(Leaf { allocation, prim, rooms, steps, reading, suffix, table: Vec::new() });
        ArrayId(self.memory.leaves.len() as u32 - 1)
    }

    /// The array for the lengths of the sequences at the end of a trail.
    pub(super) fn lengths_leaf(&mut self, trail: &Trail) -> ArrayId {
        self.leaf(Prim::Usize, Reading::Len, &Trail { suffix: format!("{}.len()", trail.suffix), ..trail.clone() })
    }

    fn layout(&mut self, ty: &Type, mut trail: Trail) -> Result<Rc<Layout>> {
        trail.depth += 1;
        let route = match &self.memory.allocations[trail.allocation].home {
            Home::Host { route, .. } => Some(route.then(trail.steps.clone())),
            _ => None,
        };
        let opaque = |this: &Self, reason: String| Rc::new(Layout::Opaque(Rc::new(this.explain(reason))));
        let structure = if trail.depth > MAX_TYPE_DEPTH { Structure::Opaque } else { self.program.structure(ty) };
        Ok(Rc::new(match structure {
            Structure::Scalar(prim) => Layout::Scalar(self.leaf(prim, Reading::Value(prim), &trail)),
            Structure::Record => return self.fields_layout(ty, None, &trail),
            Structure::Enum(count) => {
                let paths = match self.program.variant_paths(ty) {
                    Err(reason) if route.is_some() => return Ok(opaque(self, reason)),
                    paths => paths.unwrap_or_default(),
                };
                let tag = self.leaf(Prim::Plain(TAG), Reading::Tag(paths), &trail);
                Layout::Enum(tag, (0..count).map(|k| self.fields_layout(ty, Some(k), &trail)).collect::<Result<_>>()?)
            }
            Structure::Array => {
                let len = self.const_value(&ty.arg(1), Ty::U64)?;
                return self.sequence_layout(ty, Some(len), None, trail);
            }
            Structure::Vector | Structure::Slice => {
                let (room, lens) = match route {
                    Some(route) => self.rows(&route, &trail),
                    None => (None, self.lessons.is_jagged.then(|| self.lengths_leaf(&trail))),
                };
                return self.sequence_layout(ty, room, lens, trail);
            }
            Structure::Opaque if route.is_some() && ty.head() == Some(Head::Str) => {
                trail.steps.push(Step::Bytes);
                return self.layout(&Type::bytes(), trail);
            }
            Structure::Pointer(_) if route.is_some() => {
                trail.steps.push(Step::Deref);
                Layout::Pointer(self.layout(&ty.arg(0), trail)?)
            }
            Structure::Pointer(Ownership::Shared) if self.is_small_data(&ty.arg(0)) => {
                Layout::Copied(self.layout(&ty.arg(0), trail)?)
            }
            Structure::Opaque => return Ok(opaque(self, self.program.why_opaque(ty))),
            _ => {
                let reason = format!("a kernel cannot keep `{}` in an array", self.program.describe(ty));
                return Ok(opaque(self, self.program.doubt_about(ty).unwrap_or(reason)));
            }
        }))
    }

    fn fields_layout(&mut self, ty: &Type, variant: Option<usize>, trail: &Trail) -> Result<Rc<Layout>> {
        let is_users = matches!(self.memory.allocations[trail.allocation].home, Home::Host { .. });
        let mut fields = Vec::new();
        for field in self.program.fields(ty, variant) {
            let mut trail = Trail { suffix: format!("{}.{}", trail.suffix, field.name), ..trail.clone() };
            fields.push(match self.program.field_step(ty, variant, &field) {
                Err(reason) if is_users => Rc::new(Layout::Opaque(Rc::new(self.explain(reason)))),
                step => {
                    trail.steps.extend(step.ok());
                    self.layout(&field.ty, trail)?
                }
            });
        }
        Ok(Rc::new(Layout::Fields(fields)))
    }

    /// The depth of the block that the memory belongs to, unless that has ended.
    pub(super) fn depth_of_memory(&self, layout: &Layout) -> Option<usize> {
        let allocation = match layout {
            Layout::Scalar(array) | Layout::Enum(array, _) => self.memory.leaves[array.0 as usize].allocation,
            Layout::Sequence(sequence) => sequence.allocation,
            Layout::Fields(fields) => {
                return fields.iter().try_fold(0, |max, it| Some(self.depth_of_memory(it)?.max(max)));
            }
            Layout::Copied(target) => return self.depth_of_memory(target),
            Layout::Pointer(_) | Layout::Opaque(_) => return Some(0),
        };
        match self.memory.allocations[allocation].home {
            Home::Local(block) => self.builder.depth_of(block),
            _ => Some(0),
        }
    }

    /// The statements of a block that has ended, after those that declare its arrays.
    pub(super) fn with_allocations(&self, block: Open) -> Block {
        let is_here =
            |leaf: &Leaf| matches!(self.memory.allocations[leaf.allocation].home, Home::Local(id) if id == block.id);
        let arrays = self.memory.leaves.iter().enumerate().filter(|(_, leaf)| is_here(leaf));
        let declarations: Vec<_> = arrays.map(|(id, _)| Stmt::Alloc(ArrayId(id as u32))).collect();
        declarations.into_iter().chain(block.stmts).collect()
    }

    pub(super) fn access(&self, array: ArrayId, index: &[Expr]) -> Access {
        let ty = self.memory.leaves[array.0 as usize].prim.ty();
        Access { array, ty, index: index.to_vec(), origin: self.origin() }
    }

    pub(super) fn load_scalar(&mut self, array: ArrayId, index: &[Expr]) -> Expr {
        self.size_at(array, index).unwrap_or_else(|| self.builder.bind(Expr::Load(self.access(array, index))))
    }

    /// Notes that a length which is only known at run time is that of this sequence.
    pub(super) fn length_within(&mut self, len: Expr, sequence: &Sequence) -> Expr {
        if let Expr::Var(var) = len {
            self.memory.lengths.insert(var, sequence.room);
        }
        len
    }

    pub(super) fn sequence_len(&mut self, sequence: &Sequence, index: &[Expr]) -> Result<Expr> {
        match (sequence.lens, self.memory.rooms[sequence.room].clone()) {
            (Some(lens), Some(room)) => {
                let mut len = self.load_scalar(lens, index);
                // After a failed check, a length of the region's own may never have been stored.
                if let Home::Local(_) = self.memory.allocations[sequence.allocation].home {
                    len = self.builder.bind(len.lesser(room));
                }
                Ok(self.length_within(len, sequence))
            }
            (None, Some(room)) => Ok(self.builder.bind(room)),
            (_, None) => Err(self.unsupported("the length of this inner `Vec` is not known here")),
        }
    }

    pub(super) fn is_small_data(&self, ty: &Type) -> bool {
        self.program.is_plain_data(ty) && self.is_short(ty)
    }

    /// Whether an array of this type is kept as scalars.
    pub(super) fn is_short(&self, ty: &Type) -> bool {
        self.is_constant() || self.program.scalar_count(ty).is_some_and(|count| count <= MAX_SHORT_ARRAY)
    }

    pub(super) fn load(&mut self, layout: &Rc<Layout>, index: &[Expr]) -> Result<Value> {
        let mut all =
            |parts: &[Rc<Layout>]| parts.iter().map(|part| self.load(part, index)).collect::<Result<Vec<_>>>();
        Ok(match &**layout {
            Layout::Scalar(array) => Value::Scalar(self.load_scalar(*array, index)),
            Layout::Fields(fields) => Value::fields(all(fields)?),
            Layout::Enum(tag, variants) => {
                let variants = all(variants)?;
                Value::Enum(self.load_scalar(*tag, index), variants)
            }
            Layout::Pointer(target) => {
                Value::reference(Mutability::Unique, Place::Memory(target.clone(), index.to_vec()))
            }
            Layout::Copied(target) => Value::reference(Mutability::Shared, Place::Frozen(self.load(target, index)?)),
            Layout::Opaque(why) => Value::Opaque(why.clone()),
            Layout::Sequence(sequence) => {
                let len = self.sequence_len(sequence, index)?;
                let is_array = sequence.ty.head() == Some(Head::Array);
                if let Some(len) = len.as_int().filter(|_| is_array && self.is_short(&sequence.ty)) {
                    let element = |k| self.load(&sequence.element, &[index, &[usize(k)]].concat());
                    return Ok(Value::fields((0..len as usize).map(element).collect::<Result<_>>()?));
                }
                let copy = Rc::new(self.allocate_local(&sequence.ty, &len)?);
                self.copy_elements(&Place::Memory(layout.clone(), index.to_vec()), &copy, len.clone())?;
                if is_array { Value::Array(copy) } else { Value::Vector(copy, len) }
            }
        })
    }

    pub(super) fn copy_elements(&mut self, from: &Place, to: &Place, len: Expr) -> Result<()> {
        self.each(len, &mut |this, k| {
            let (from, to) = (this.in_memory(from, k.clone())?, this.in_memory(to, k)?);
            let value = this.read(&from)?;
            this.write(&to, value)
        })
    }

    fn store_scalar(&mut self, array: ArrayId, index: &[Expr], value: &Expr) -> Result<()> {
        let access = self.access(array, index);
        if access.ty != value.ty() {
            return Err(self.misuse(&Value::Unset));
        }
        let leaf = &mut self.memory.leaves[array.0 as usize];
        match (&self.memory.allocations[leaf.allocation].home, value) {
            // A table is filled once, in order.
            (Home::Table, Expr::Const(_, bits)) => leaf.table.push(*bits),
            _ => self.builder.push(Stmt::Store(access, value.clone())),
        }
        Ok(())
    }

    pub(super) fn store(&mut self, layout: &Rc<Layout>, index: &[Expr], value: &Value) -> Result<()> {
        let mut all = |parts: &[Rc<Layout>]| {
            parts.iter().enumerate().try_for_each(|(k, part)| self.store(part, index, value.part(k)))
        };
        match (&**layout, value) {
            (Layout::Scalar(array), Value::Scalar(scalar)) => self.store_scalar(*array, index, scalar),
            // The fields of the other variants get values too, since loading an enum loads them all.
            (Layout::Scalar(array), Value::Unset) => {
                self.store_scalar(*array, index, &zero(self.access(*array, index).ty))
            }
            (Layout::Fields(fields), Value::Fields(_) | Value::Unset) => all(fields),
            (Layout::Enum(array, variants), Value::Enum(tag, _)) => {
                all(variants).and(self.store_scalar(*array, index, tag))
            }
            (Layout::Enum(array, variants), Value::Unset) => {
                all(variants).and(self.store_scalar(*array, index, &zero(TAG)))
            }
            (Layout::Sequence(sequence), Value::Fields(_) | Value::Unset)
                if sequence.ty.head() == Some(Head::Array) =>
            {
                let len = self.sequence_len(sequence, index)?.as_int().ok_or_else(|| self.misuse(value))?;
                (0..len as usize)
                    .try_for_each(|k| self.store(&sequence.element, &[index, &[usize(k)]].concat(), value.part(k)))
            }
            (Layout::Sequence(sequence), Value::Array(from)) => {
                let len = self.sequence_len(sequence, index)?;
                self.copy_elements(from, &Place::Memory(layout.clone(), index.to_vec()), len)
            }
            (Layout::Sequence(sequence), Value::Vector(from, len)) => {
                self.fit_row(sequence, index, from, len)?;
                self.copy_elements(from, &Place::Memory(layout.clone(), index.to_vec()), len.clone())
            }
            (Layout::Copied(target), Value::Unset) => self.store(target, index, value),
            (Layout::Copied(target), _) => {
                let copy = self.target(value).and_then(|place| self.read(&place))?;
                self.store(target, index, &copy)
            }
            (Layout::Opaque(why), _) => Err(self.misuse(&Value::Opaque(why.clone()))),
            (Layout::Pointer(_) | Layout::Sequence(_), _) => {
                Err(self.unsupported("a kernel cannot replace a reference or a `Vec` inside an array"))
            }
            _ => Err(self.misuse(value)),
        }
    }

    /// Gives an inner `Vec` the length of the one in `from`. The first that is stored decides the room of all.
    fn fit_row(&mut self, sequence: &Sequence, index: &[Expr], from: &Place, len: &Expr) -> Result<()> {
        let reason = "the inner `Vec`s must have one length that is known before the loops start";
        let is_users = matches!(self.memory.allocations[sequence.allocation].home, Home::Host { .. });
        let most = match (sequence.lens, self.of_inputs(len)) {
            (None, Some(fixed)) => fixed,
            _ if is_users => return Err(self.unsupported(reason)),
            (None, None) => return Err(Stop::Jagged),
            (Some(lens), _) => {
                self.store_scalar(lens, index, len)?;
                let len = self.length_of(from, len.clone());
                self.room_for(&len)?
            }
        };
        let room = self.memory.rooms[sequence.room].get_or_insert(most.clone()).clone();
        let fits = if sequence.lens.is_some() { most.at_most(room) } else { most.equals(room) };
        self.require(fits, CheckKind::Assumption, reason)
    }

    /// An element of a sequence in memory.
    pub(super) fn in_memory(&self, sequence: &Place, k: Expr) -> Result<Place> {
        if let Place::Memory(layout, index) = sequence
            && let Layout::Sequence(sequence) = &**layout
        {
            return Ok(Place::Memory(sequence.element.clone(), [&index[..], &[k]].concat()));
        }
        Err(self.misuse(&Value::Unset))
    }

    /// Copies a short array of that type into memory. If it is constant, that may be a read-only table.
    pub(super) fn spill(&mut self, array: &Value, ty: &Type, as_table: bool) -> Result<Place> {
        if let Some((_, table)) = self.memory.tables.iter().find(|(known, _)| as_table && known.is_same(array)) {
            return Ok(table.clone());
        }
        let len = usize(array.parts().len());
        let place =
            if as_table { self.allocate("table", Home::Table, ty, len)? } else { self.allocate_local(ty, &len)? };
        self.write(&place, array.clone())?;
        self.memory.tables.extend(as_table.then(|| (array.clone(), place.clone())));
        Ok(place)
    }
}
