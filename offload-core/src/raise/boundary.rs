//! What passes between the user's memory and a region: the raiser's answer to the host code.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::rc::Rc;

use super::form::Abstraction;
pub use super::form::Alternative;
use super::heap::{ALLOCATED, UNTOUCHED};
use super::leaves::{self, LeafKind};
pub use super::leaves::{Link, Owner};
use super::lower::RegionBuilder;
pub use super::object::ObjectId;
use super::object::{Home, Object};
pub use super::outside::Input;
pub use super::panics::{Failure, Message, Panic};
pub use super::rows::Held;
use super::term::Term;
use super::tree::Node;
use super::walk::State;
use super::{Raiser, Result, Spot};
use crate::ir::visit::Effects;
use crate::ir::{self, Array, BufferId, Check, CheckKind, Dim, Expr, Region, Stmt, Storage, Ty, Var};
use crate::simplify;

/// A region, and how to connect it. Every [`Expr`] here depends on inputs alone.
pub struct Raised {
    pub region: Region,
    /// The memory that the host touches. Each comes after the place that points at it.
    pub places: BTreeMap<ObjectId, Place>,
    /// The region's inputs, and those that only the host needs.
    pub inputs: Vec<(Var, Input)>,
    pub buffers: Vec<ObjectId>,
    /// What the host stores after the region.
    pub updates: Vec<WriteBack>,
    pub sites: Vec<Failure>,
    /// By `Origin`.
    pub spots: Vec<Spot>,
    /// Where it computes anything, in no order. Only debug information needs them.
    pub arithmetic: Vec<Spot>,
    /// The variables of the loops that are no reason for a region.
    pub incidental: Vec<Var>,
    /// It calls a float function whose last bits Rust leaves open.
    pub is_approximate: bool,
    /// It uses a place in the source, other than for a panic.
    pub reads_location: bool,
    /// It serves only the usual case, such as rows of equal length.
    pub is_hopeful: bool,
    pub was_free_to_hope: bool,
}

impl Raised {
    /// All that the crate's constants can have a say in.
    pub fn description(&self) -> String {
        let constants = self
            .places
            .values()
            .filter_map(|it| if let PlaceKind::Constant(bytes) = &it.kind { Some(bytes) } else { None });
        let sizes = self.places.values().map(|it| (it.size, &it.room));
        format!("{:?} {:?} {:?} {:?}", self.region, self.inputs, Vec::from_iter(sizes), Vec::from_iter(constants))
    }
}

pub struct Place {
    pub kind: PlaceKind,
    pub name: String,
    /// Of the one value, or of each element.
    pub size: u64,
    pub align: u64,
    pub is_sequence: bool,
    /// It is one of many that the host copies into a flat array, and whether they must be equally long.
    pub rows: Option<bool>,
    /// It is not there unless an enum is the right variant.
    pub is_optional: bool,
    pub is_written: bool,
    pub is_unique: bool,
    pub is_shared_mutable: bool,
    /// An input is read from bytes of it that may be padding or part of another variant.
    pub has_uncertain_bytes: bool,
    /// The elements to make room for, and whether that is only a start.
    pub room: Option<(Expr, bool)>,
    /// How many times that room there is, if the region makes it once for each row of something.
    pub copies: Option<Expr>,
    /// The host allocates it.
    pub is_handed_over: bool,
    /// It is a `Vec` that grows, and for which the user has asked no capacity.
    pub is_grown: bool,
    pub holds: Vec<Held>,
    /// The output with the bytes that it has afterwards, if the region changes that.
    pub final_size: Option<usize>,
    /// The arrays in it whose bytes always mean the same.
    pub comparable: Vec<ir::ArrayId>,
}

impl Place {
    pub fn is_window(&self) -> bool {
        matches!(&self.kind, PlaceKind::Behind(_, link) if link.owner == Owner::Raw)
    }
}

pub enum PlaceKind {
    Closure,
    Result,
    Behind(ObjectId, Rc<Link>),
    /// The region allocates it. The host does if it outlasts the region, which makes it a buffer.
    Heap,
    Constant(Vec<u8>),
}

pub struct WriteBack {
    pub place: ObjectId,
    pub offset: u64,
    pub value: Value,
    /// Its name and type, if those bytes always mean the same.
    pub leaf: Option<(String, Ty)>,
    /// Where the length is, if it is the pointer of a sequence.
    pub len: Option<u64>,
    /// Where the capacity is, if it is that of a `Vec`.
    pub capacity: Option<u64>,
}

pub enum Value {
    /// The output with that number.
    Scalar(usize),
    /// Which of the choices it is, and how many strides or what number, are that output and the next.
    Address { output: usize, choices: Vec<Alternative>, stride: i128, rest: i128 },
}

/// What `Place::final_size` is when nothing has happened to the user's memory.
pub const SAME_SIZE: u64 = UNTOUCHED;

impl Raiser<'_> {
    pub(super) fn input_name(&self, atom: Term) -> String {
        match self.inputs.iter().find(|it| it.1 == atom).map(|it| it.0) {
            Some(Input::Read(object, offset, _)) => self.cell_name(object, offset),
            Some(Input::Len(object)) => format!("{}.len()", self.objects[object].name),
            _ => String::new(),
        }
    }

    /// The stores that remain for the host, with the terms of their outputs.
    fn updates(&mut self, state: &State, results: &mut Vec<Term>) -> Result<Vec<WriteBack>> {
        let mut updates = Vec::new();
        for (&(place, offset), &value) in state.cells.iter().filter(|cell| cell.0.1 != ALLOCATED) {
            let (object, value) = (&self.objects[place], self.terms.tamed(value));
            let (Home::Result | Home::Behind(..), Some(whole)) = (&object.home, object.ty) else { continue };
            let (ty, output) = (self.terms[value].ty, results.len());
            if self.terms.is_undefined(value) || self.read_cell(&State::default(), place, offset, ty)? == value {
                continue;
            }
            let leaves = leaves::within(self.program, whole, offset..offset + ty.bytes());
            let exact = leaves
                .iter()
                .find(|it| leaves.len() == 1 && !it.is_uncertain && (it.offset, it.size) == (offset, ty.bytes()));
            let (leaf, len) = match exact.map(|leaf| &leaf.kind) {
                Some(LeafKind::Scalar(ty)) if !self.is_capacity(whole, offset) => {
                    (Some((self.cell_name(place, offset), *ty)), None)
                }
                Some(LeafKind::Length(_)) => {
                    (Some((format!("the length of {}", self.cell_name(place, offset)), Ty::U64)), None)
                }
                Some(LeafKind::Pointer(link)) => (Some((self.cell_name(place, offset), Ty::U64)), link.len),
                _ => (None, None),
            };
            let value = if self.terms[value].has_base {
                self.address_value(value, len.is_some(), results)?
            } else {
                Value::Scalar(output)
            };
            results.extend((results.len() == output).then_some(self.terms.tamed(state.cells[&(place, offset)])));
            let capacity =
                exact.and_then(|leaf| if let LeafKind::Pointer(link) = &leaf.kind { link.capacity() } else { None });
            updates.push(WriteBack { place, offset, value, leaf, len, capacity });
        }
        Ok(updates)
    }

    /// How much room a `Vec` has is no part of its value.
    fn is_capacity(&self, whole: crate::bitcode::TypeId, offset: u64) -> bool {
        leaves::within(self.program, whole, offset.saturating_sub(16)..offset + 24).iter().any(|leaf| {
            match &leaf.kind {
                LeafKind::Pointer(link) => link.owner == Owner::Vec(offset) || matches!(link.owner, Owner::Buffer(_)),
                _ => false,
            }
        })
    }

    fn address_value(&mut self, value: Term, has_len: bool, results: &mut Vec<Term>) -> Result<Value> {
        let (anchor, output) = (self.terms.undefined(Ty::U64), results.len());
        let form = self.terms.widen(&Abstraction::Same, anchor, &[value]);
        let parts = form.as_ref().and_then(|form| self.terms.encode(form, anchor, value));
        let (Some(Abstraction::Choices { choices, stride, rest, .. }), Some(parts)) = (form, parts) else {
            return Err(self.not_yet(super::ADDRESS));
        };
        for choice in &choices {
            let Alternative::Object(id) = *choice else { continue };
            let can_leave = match &self.objects[id].home {
                Home::Behind(..) => self.objects[id].rows.is_none(),
                Home::Constant(contents) => contents.addresses.is_empty(),
                home => {
                    let is_whole = self.objects[id].addresses.is_empty()
                        || has_len && (stride, rest) == (0, 0) && self.held_by(id).is_some();
                    matches!(home, Home::Heap) && self.objects[id].rows.is_none() && is_whole
                }
            };
            if !can_leave {
                return Err(self.not_yet("references that the loops make or collect cannot leave them; use indices"));
            }
        }
        results.extend(&parts[..2]);
        Ok(Value::Address { output, choices, stride, rest })
    }

    pub(super) fn finish(&mut self, nodes: &[Node], state: &State) -> Result<Raised> {
        self.run.at = None;
        let mut results = Vec::new();
        let updates = self.updates(state, &mut results)?;
        let choices = updates
            .iter()
            .flat_map(|it| if let Value::Address { choices, .. } = &it.value { &choices[..] } else { &[] });
        let mut leaving = BTreeSet::from_iter(
            choices.filter_map(|it| if let Alternative::Object(id) = it { Some(*id) } else { None }),
        );
        let mut final_sizes = BTreeMap::new();
        for id in self.objects.ids() {
            let is_the_hosts = self.objects[id].link().is_some()
                || matches!(self.objects[id].home, Home::Heap) && leaving.contains(&id);
            let bytes = self.read_cell(state, id, ALLOCATED, Ty::U64)?;
            if is_the_hosts && self.terms.constant(bytes) != Some(UNTOUCHED.into()) {
                final_sizes.insert(id, results.len());
                results.push(bytes);
            }
        }

        let held = Vec::from_iter(leaving.iter().flat_map(|&id| self.held_by(id)).flatten());
        leaving.extend(held.iter().flat_map(|it| it.sources.iter().flatten()).map(|source| source.0));
        let assumptions = std::mem::take(&mut self.run.assumptions);
        let mut checks = Vec::new();
        for number in self.terms.not_null.clone() {
            let is_null = self.terms.is(number, 0);
            self.run.preconditions.push(self.terms.not(is_null));
        }
        for cond in BTreeSet::from_iter(std::mem::take(&mut self.run.preconditions)) {
            self.bail_unless(cond, None, &mut checks);
        }
        let mut lowering = RegionBuilder::new(self, nodes, &results);
        let mut body = Vec::new();
        for cond in BTreeSet::from_iter(assumptions) {
            let (cond, site, origin) = (lowering.expr(cond, &mut body), ir::Site(u32::MAX - 1), Default::default());
            body.push(Stmt::Check(Check { cond, kind: CheckKind::Assumption, site, args: Vec::new(), origin }));
        }
        lowering.block(&checks, &mut body);
        lowering.block(nodes, &mut body);
        for &result in &results {
            let value = lowering.expr(result, &mut body);
            let output = lowering.region.declare(&mut body, value);
            lowering.region.outputs.push(output);
        }
        let mut body = simplify::prune(body, &lowering.region.outputs);
        let mut size = 0;
        ir::visit::each(&body, &mut |stmt| {
            size += usize::from(!matches!(stmt, Stmt::Let(_, Expr::Var(_) | Expr::Const(..))))
        });
        if size > super::MAX_STATEMENTS {
            return Err(lowering.raiser.too_large());
        }
        let buffers = lowering.describe_arrays(&Effects::of(&body), &leaving);
        lowering.allocate(&mut body);
        lowering.refuse_what_differs(&mut body)?;
        lowering.region.body = body;
        let needed = buffers
            .iter()
            .chain(&leaving)
            .chain(final_sizes.keys())
            .copied()
            .chain(updates.iter().map(|it| it.place))
            .collect();
        Ok(lowering.connect(needed, &leaving, buffers, updates, &final_sizes))
    }
}

impl RegionBuilder<'_, '_> {
    /// An address, or the capacity of a `Vec` that has grown, is not what it would be in the plain code.
    fn refuse_what_differs(&mut self, body: &mut ir::Block) -> Result<()> {
        *body = simplify::prune(std::mem::take(body), &self.region.outputs);
        if Effects::of(body).read.iter().any(|var| self.addresses.values().any(|it| it == var)) {
            return Err(super::Unsupported {
                frames: Vec::new(),
                is_mild: true,
                ..self.raiser.unsupported(super::ADDRESS)
            });
        }
        let has_grown =
            self.raiser.inputs.iter().any(|it| matches!(it.0, Input::Capacity(_)) && self.inputs.contains_key(&it.1));
        if has_grown && self.raiser.run.reads_capacity {
            return Err(self.raiser.not_yet("this depends on the capacity of a `Vec` that it lengthens"));
        }
        Ok(())
    }

    /// The elements that an object has, or has room for.
    fn len_of(&mut self, id: ObjectId) -> Option<Expr> {
        let object = &self.raiser.objects[id];
        let Some((heap, room)) = object.heap.as_ref().zip(self.raiser.run.rooms.get(&id)) else {
            return object.len.map(|len| self.closed(len));
        };
        let is_known = !heap.is_guessed
            && !object.is_outside()
            && self.raiser.terms.constant(room.most).is_some_and(|most| (1..1 << 32).contains(&most));
        Some(self.closed(if is_known { room.most } else { heap.room }))
    }

    /// Gives each array its storage and layout, and lists the buffers.
    fn describe_arrays(&mut self, effects: &Effects, leaving: &BTreeSet<ObjectId>) -> Vec<ObjectId> {
        let (mut buffers, size) = (Vec::new(), |bytes: u64| Expr::int(Ty::U64, bytes.into()));
        for (position, (id, field)) in self.arrays.clone().into_iter().enumerate() {
            let (is_used, ty) = (effects.arrays().any(|it| it.0 as usize == position), self.region.arrays[position].ty);
            let (rows, len) = (self.raiser.objects[id].rows.map(|rows| self.closed(rows)), self.len_of(id));
            let object = &self.raiser.objects[id];
            let element = object.layout.element;
            let len = len.map(|len| Dim { len: len * size(object.size / element.max(1)), stride: size(element) });
            let rows = rows.zip(len.as_ref()).map(|(rows, len)| Dim { len: rows, stride: &len.len * &len.stride });
            let inner =
                (field.count > 1 || len.is_none()).then(|| Dim { len: size(field.count), stride: size(field.period) });
            let (dims, name) = (
                Vec::from_iter(rows.into_iter().chain(len).chain(inner)),
                self.array_name(id, field.offset, field.count),
            );
            let dense = |storage| Array::dense(&name, ty, storage, dims.iter().map(|dim| dim.len.clone()).collect());
            self.region.arrays[position] = match &object.home {
                _ if !is_used => Array::dense("", ty, Storage::Local, vec![size(1); dims.len()]),
                Home::Constant(contents) => {
                    let bytes =
                        |at: u64| &contents.bytes[(field.offset + at * field.period) as usize..][..ty.bytes() as usize];
                    dense(Storage::Table(
                        (0..field.count)
                            .map(|at| bytes(at).iter().rfold(0, |bits, &byte| bits << 8 | u128::from(byte)))
                            .collect(),
                    ))
                }
                Home::Stack => dense(Storage::Local),
                Home::Heap if !leaving.contains(&id) => dense(Storage::Local),
                _ => {
                    buffers.extend((!buffers.contains(&id)).then_some(id));
                    let buffer = BufferId(buffers.iter().position(|it| *it == id).unwrap_or_default() as u32);
                    Array { name, ty, storage: Storage::Buffer(buffer), offset: size(field.offset), dims }
                }
            };
        }
        self.region.buffers = buffers.len() as u32;
        let (objects, equal) = (&self.raiser.objects, &self.raiser.run.equal_rows);
        let those = |test: &dyn Fn(ObjectId) -> bool| {
            (0..).zip(&buffers).filter(|it| test(*it.1)).map(|it| BufferId(it.0)).collect()
        };
        let has_rows = |id: ObjectId| objects[id].rows.is_some() && objects[id].is_outside();
        self.region.windows = those(&|id| objects[id].link().is_some_and(|link| link.owner == Owner::Raw));
        self.region.rows = those(&has_rows);
        self.region.ragged = those(&|id| has_rows(id) && !equal.contains(&id));
        buffers
    }

    /// As `cells`, `bodies[..].pos.x` or `self.table`.
    fn array_name(&self, id: ObjectId, offset: u64, count: u64) -> String {
        let (object, full) = (&self.raiser.objects[id], self.raiser.cell_name(id, offset));
        let own = full.strip_prefix(&object.name).filter(|_| object.layout.element == object.size).unwrap_or_default();
        let own = if count > 1 { own.rfind('[').map_or("", |at| &own[..at]) } else { own };
        format!("{}{}{own}", object.name, if object.len.is_some() && !own.is_empty() { "[..]" } else { "" })
    }

    fn connect(
        mut self,
        mut needed: BTreeSet<ObjectId>,
        leaving: &BTreeSet<ObjectId>,
        buffers: Vec<ObjectId>,
        updates: Vec<WriteBack>,
        final_sizes: &BTreeMap<ObjectId, usize>,
    ) -> Raised {
        simplify::run(&mut self.region);
        let mut body = std::mem::take(&mut self.region.body);
        self.clear_gaps(&mut body);
        self.region.body = body;
        let mut incidental = std::mem::take(&mut self.incidental);
        crate::idioms::run(&mut self.region, &mut incidental);
        let mut used = Effects::of(&self.region.body);
        let arrays = Vec::from_iter(used.arrays());
        self.region.arrays.iter().flat_map(Array::layout).for_each(|it| used.add(it));
        self.region.inputs = self.inputs.values().copied().filter(|var| used.read.contains(var)).collect();

        // A room is needed for what the host allocates, and for what the region's own arrays are sized by.
        let input_of = |this: &Self, atom: &Term| this.raiser.inputs.iter().find(|it| it.1 == *atom).map(|it| it.0);
        let sized = self.inputs.iter().filter(|it| used.read.contains(it.1)).filter_map(|it| input_of(&self, it.0));
        needed.extend(Vec::from_iter(sized.map(Input::place)));
        let mut rooms = BTreeMap::new();
        for (&id, room) in &self.raiser.run.rooms.clone() {
            let is_guessed = self.raiser.objects[id].heap.as_ref().is_some_and(|heap| heap.is_guessed);
            rooms.extend(needed.contains(&id).then(|| (id, (self.closed(room.most), is_guessed))));
        }
        let is_made = |id: &&ObjectId| matches!(self.raiser.objects[**id].home, Home::Heap);
        let rows =
            Vec::from_iter(leaving.iter().filter(is_made).filter_map(|&id| Some((id, self.raiser.objects[id].rows?))));
        let mut copies = BTreeMap::from_iter(rows.into_iter().map(|(id, rows)| (id, self.closed(rows))));
        rooms.values().map(|room| &room.0).chain(copies.values()).for_each(|it| used.add(it));
        let inputs = Vec::from_iter(
            self.inputs
                .iter()
                .filter(|it| used.read.contains(it.1))
                .filter_map(|it| Some((*it.1, input_of(&self, it.0)?))),
        );
        needed.extend(inputs.iter().map(|it| it.1.place()).chain([ObjectId::CLOSURE, ObjectId::RESULT]));
        for id in self.raiser.objects.ids().rev() {
            if let (Home::Behind(parent, _), true) = (&self.raiser.objects[id].home, needed.contains(&id)) {
                needed.insert(*parent);
            }
        }

        let mut places: BTreeMap<ObjectId, Place> = BTreeMap::new();
        for id in needed {
            let own = Vec::from_iter(
                arrays.iter().copied().filter(|it| self.arrays.get(it.0 as usize).is_some_and(|array| array.0 == id)),
            );
            let object = &self.raiser.objects[id];
            let is_written = own.iter().any(|it| used.stored.contains(it)) || updates.iter().any(|it| it.place == id);
            let comparable =
                own.into_iter().filter(|it| used.stored.contains(it) && self.is_comparable(object, *it)).collect();
            let (kind, is_optional) = match &object.home {
                Home::Closure => (PlaceKind::Closure, false),
                Home::Result => (PlaceKind::Result, false),
                Home::Behind(parent, link) => {
                    (PlaceKind::Behind(*parent, link.clone()), places[parent].is_optional || !link.variants.is_empty())
                }
                Home::Constant(contents) => (PlaceKind::Constant(contents.bytes.clone()), false),
                _ => (PlaceKind::Heap, false),
            };
            let Object { size, align, is_unique, is_shared_mutable, .. } = *object;
            let is_uncertain = |offset, ty: Ty| {
                object.ty.is_none_or(|it| {
                    leaves::within(self.raiser.program, it, offset..offset + ty.bytes())
                        .iter()
                        .any(|leaf| leaf.is_uncertain)
                })
            };
            let has_uncertain_bytes = inputs
                .iter()
                .any(|it| matches!(it.1, Input::Read(place, offset, ty) if place == id && is_uncertain(offset, ty)));
            let (name, is_sequence, rows) = (
                object.name.clone(),
                object.len.is_some(),
                object.rows.filter(|_| object.is_outside()).map(|_| self.raiser.run.equal_rows.contains(&id)),
            );
            let (room, final_size) = (rooms.remove(&id), final_sizes.get(&id).copied());
            places.insert(
                id,
                Place {
                    kind,
                    name,
                    size,
                    align,
                    is_sequence,
                    rows,
                    is_optional,
                    is_written,
                    is_unique,
                    is_shared_mutable,
                    has_uncertain_bytes,
                    room,
                    copies: copies.remove(&id),
                    is_handed_over: matches!(object.home, Home::Heap) && leaving.contains(&id),
                    is_grown: object.has_grown && !object.is_reserved,
                    holds: self.raiser.held_by(id).unwrap_or_default(),
                    final_size,
                    comparable,
                },
            );
        }
        let super::Run { sites, spots, computed, is_approximate, reads_location, .. } =
            std::mem::take(&mut self.raiser.run);
        let locations = HashSet::<_>::from_iter(computed.into_values().filter(|_| self.raiser.settings.has_lines));
        let spot = |at| Spot { frames: self.raiser.program.frames(at), writes: false, marked: None };
        Raised {
            is_hopeful: self.raiser.learnt.has_hoped || places.values().any(|place| place.rows == Some(true)),
            was_free_to_hope: self.raiser.is_hopeful,
            region: self.region,
            places,
            inputs,
            buffers,
            updates,
            sites,
            spots,
            arithmetic: locations.into_iter().map(spot).collect(),
            incidental,
            is_approximate,
            reads_location,
        }
    }

    fn is_comparable(&self, object: &Object, array: ir::ArrayId) -> bool {
        let (field, program) = (self.arrays[array.0 as usize].1, self.raiser.program);
        object.ty.is_some_and(|ty| {
            let leaves = leaves::within(program, ty, field.offset..field.offset + field.ty.bytes());
            let is_certain = matches!(&leaves[..], [only] if !only.is_uncertain && matches!(only.kind, LeafKind::Scalar(ty) if ty == field.ty));
            is_certain && object.addresses.is_empty() && (object.layout.element == object.size && field.count == 1 || leaves::uniform(program, ty).is_some())
        })
    }
}

impl Input {
    pub fn place(self) -> ObjectId {
        match self {
            Input::Read(place, ..)
            | Input::Element(place, _)
            | Input::Len(place)
            | Input::Room(place)
            | Input::Capacity(place)
            | Input::Skip(place) => place,
            Input::Feature(_) => ObjectId::CLOSURE,
        }
    }
}
