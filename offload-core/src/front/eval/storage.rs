//! Gives the arrays that a region uses their storage: the user's own bytes, columns copied from them, or the region's.

use std::collections::{BTreeSet, HashMap};

use super::bounds::plus;
use super::memory::{Home, Layout};
use super::outputs::{Backing, Outputs};
use super::value::{Value, usize};
use super::{Evaluator, Result, Stop};
use crate::front::boundary::{Buffer, BufferKind, Condition, Input, Reading, Route, Step};
use crate::front::types::{Head, Type};
use crate::ir::{Access, Array, ArrayId, BufferId, Dim, Expr, Stmt, Storage, Ty, visit};

impl Evaluator<'_> {
    /// Unless the statements first move the variable to a mutable one, this is an error for rustc too.
    pub(super) fn not_writable(&self) -> Stop {
        self.program.looks_invalid.set(true);
        self.unsupported("this changes a variable that it has moved; declare that variable with `let mut`")
    }

    /// The length of a dimension, with what is pushed to it.
    pub(super) fn room(&self, room: usize) -> Expr {
        let pushed = self.memory.pushes.iter().filter(|push| push.0 == room);
        pushed.fold(self.memory.rooms[room].clone().unwrap_or(usize(0)), |sum, push| plus(sum, push.1.clone()))
    }

    /// The user's sequence, if kernels can work on its bytes.
    fn direct(&self, allocation: usize) -> Option<(Route, Type)> {
        let Home::Host { route, ty, .. } = &self.memory.allocations[allocation].home else { return None };
        self.program.is_plain_data(&ty.arg(0)).then(|| (route.clone(), ty.clone()))
    }

    /// Whether the plain statements could run after a part of the region, which reads nothing that it writes in place.
    pub(super) fn is_repeatable(&self) -> bool {
        let effects = visit::Effects::of(&self.builder.region.body);
        let mut both = effects.stored.intersection(&effects.loaded);
        both.all(|id| self.direct(self.memory.leaves[id.0 as usize].allocation).is_none())
    }

    /// Fills in the region's arrays, numbered without gaps.
    pub(super) fn place_arrays(&mut self, outputs: &mut Outputs) -> Result<Vec<Buffer>> {
        let effects = visit::Effects::of(&self.builder.region.body);
        if self.memory.sizes.keys().any(|(array, _)| effects.stored.contains(array)) {
            return Err(Stop::WritesSizes);
        }
        let mut numbers = HashMap::new();
        for id in effects.arrays() {
            let array = self.array_of(id, outputs)?;
            numbers.insert(id, self.builder.region.new_array(array));
        }
        renumber(&mut self.builder.region.body, &numbers);

        for allocation in 0..self.memory.allocations.len() {
            let is_written = effects.stored.iter().any(|id| self.memory.leaves[id.0 as usize].allocation == allocation);
            let Home::Host { route, ty, writable } = self.memory.allocations[allocation].home.clone() else { continue };
            let is_resized = outputs.lens.contains_key(&allocation);
            let room = self.memory.allocations[allocation].layout.as_deref().and_then(Layout::room);
            match self.direct(allocation) {
                _ if !is_resized && self.memory.pushes.iter().any(|push| Some(push.0) == room) => {
                    return Err(self.unsupported("a kernel cannot lengthen a `Vec` that it moves"));
                }
                _ if is_written && !writable => return Err(self.not_writable()),
                Some(_) if is_resized => _ = outputs.buffer(Backing::Direct(allocation)),
                None if is_resized => {
                    return Err(self.unsupported("a kernel can only push plain numbers, tuples and structs"));
                }
                None if is_written => {
                    let layout = self.memory.allocations[allocation].layout.clone();
                    layout
                        .iter()
                        .try_for_each(|layout| self.write_back(layout, &ty, &route, &effects.stored, outputs))?;
                }
                _ => {}
            }
        }
        self.builder.region.buffers = outputs.buffers.len() as u32;
        outputs.buffers.iter().map(|backing| self.buffer(*backing, &effects.stored, outputs)).collect()
    }

    fn array_of(&mut self, id: ArrayId, outputs: &mut Outputs) -> Result<Array> {
        let leaf = &self.memory.leaves[id.0 as usize];
        let (allocation, ty) = (&self.memory.allocations[leaf.allocation], leaf.prim.ty());
        let name = if allocation.name.is_empty() { "a temporary" } else { &allocation.name };
        let name = format!("{name}{}", leaf.suffix.trim_end_matches("[..]"));
        let lens: Vec<_> = leaf.rooms.iter().map(|&room| self.room(room)).collect();
        let direct = self.direct(leaf.allocation);
        let mut buffer = |backing| Storage::Buffer(BufferId(outputs.buffer(backing) as u32));
        let storage = match allocation.home {
            Home::Local(_) => Storage::Local,
            Home::Table => Storage::Table(leaf.table.clone()),
            _ if direct.is_some() => buffer(Backing::Direct(leaf.allocation)),
            _ => buffer(Backing::Column(id)),
        };
        let dense = Array::dense(name, ty, storage, lens);
        let Some((route, sequence)) = direct else { return Ok(dense) };
        let (offset, strides) = self.measure(id, &route, &sequence)?;
        let dims = dense.dims.into_iter().zip(strides).map(|(dim, stride)| Dim { stride, ..dim }).collect();
        Ok(Array { offset, dims, ..dense })
    }

    /// The offset and the strides of a leaf of the user's sequence. What can be foreseen is a constant that the host
    /// confirms, and the rest are inputs.
    fn measure(&mut self, id: ArrayId, route: &Route, sequence: &Type) -> Result<(Expr, Vec<Expr>)> {
        let leaf = &self.memory.leaves[id.0 as usize];
        let (steps, prim) = (leaf.steps.clone(), leaf.prim);
        let (mut ty, mut offset, mut strides) = (sequence.clone(), Some(0), Vec::new());
        if let (Some(Head::Array), Some(Step::Each(len))) = (sequence.head(), steps.first()) {
            self.foreseen(Input::Read(route.clone(), Reading::Len), Some(len.clone()));
        }
        for (position, step) in steps.iter().enumerate() {
            if let Step::Field(member) = step {
                let (field, start) = self.program.foresee_field(&ty, member);
                (ty, offset) = (field, offset.zip(start).map(|(outer, inner)| outer + inner));
            } else {
                ty = ty.arg(0);
                let size = self.foresee_size(&ty)?;
                strides.push(match size {
                    Some(size) if ty.prim().is_some() => size,
                    size => self.foreseen(Input::Size(route.clone(), steps[1..=position].to_vec()), size),
                });
            }
        }
        Ok((self.foreseen(Input::Offset(route.clone(), steps[1..].to_vec(), prim), offset.map(usize)), strides))
    }

    fn foresee_size(&mut self, ty: &Type) -> Result<Option<Expr>> {
        if ty.head() != Some(Head::Array) {
            return Ok(self.program.size_of(ty).map(usize));
        }
        let len = self.const_value(&ty.arg(1), Ty::U64)?;
        Ok(self.foresee_size(&ty.arg(0))?.map(|size| size * len))
    }

    fn foreseen(&mut self, input: Input, expected: Option<Expr>) -> Expr {
        if let Some(expected) = expected {
            self.host.conditions.push((None, Condition::Measures(input, expected.clone())));
            return expected;
        }
        // The leaves of one sequence share its stride.
        let same = self.host.inputs.iter().find(|(_, known)| match (known, &input) {
            (Input::Size(a, p), Input::Size(b, q)) => a.root == b.root && a.steps == b.steps && p == q,
            _ => false,
        });
        same.map(|(var, _)| *var).unwrap_or_else(|| self.input("", Ty::U64, input)).into()
    }

    /// Copies the columns that have been written back into the user's values.
    fn write_back(
        &mut self,
        layout: &Layout,
        ty: &Type,
        route: &Route,
        stored: &BTreeSet<ArrayId>,
        outputs: &mut Outputs,
    ) -> Result<()> {
        let mut fields = |this: &mut Self, layout: &Layout, variant| {
            let Layout::Fields(parts) = layout else { return Ok(()) };
            parts.iter().zip(this.program.fields(ty, variant)).try_for_each(|(part, field)| {
                let step = this.program.field_step(ty, variant, &field);
                this.write_back(part, &field.ty, &route.then(step.ok()), stored, outputs)
            })
        };
        match layout {
            Layout::Scalar(array) | Layout::Enum(array, _) if stored.contains(array) => {
                self.rebuild(layout, ty, outputs).map(|shape| outputs.updates.push((route.clone(), shape)))
            }
            Layout::Fields(_) => fields(self, layout, None),
            Layout::Enum(_, variants) => variants.iter().enumerate().try_for_each(|(k, it)| fields(self, it, Some(k))),
            Layout::Sequence(sequence) => {
                let route = route.then([Step::Each(self.room(sequence.room))]);
                self.write_back(&sequence.element, &ty.arg(0), &route, stored, outputs)
            }
            Layout::Pointer(target) => self.write_back(target, &ty.arg(0), &route.then([Step::Deref]), stored, outputs),
            Layout::Scalar(_) | Layout::Copied(_) | Layout::Opaque(_) => Ok(()),
        }
    }

    fn buffer(&mut self, backing: Backing, stored: &BTreeSet<ArrayId>, outputs: &Outputs) -> Result<Buffer> {
        match backing {
            Backing::Column(id) => {
                let leaf = &self.memory.leaves[id.0 as usize];
                let from = match &self.memory.allocations[leaf.allocation].home {
                    Home::Host { route, .. } => Some((route.then(leaf.steps.clone()), leaf.reading.clone())),
                    _ => None,
                };
                let lens = leaf.rooms.iter().map(|&room| self.room(room)).collect();
                Ok(Buffer { kind: BufferKind::Column { prim: leaf.prim, lens, from }, written: stored.contains(&id) })
            }
            Backing::Direct(allocation) => {
                let (route, ty) = self.direct(allocation).ok_or_else(|| self.misuse(&Value::Unset))?;
                let written = stored.iter().any(|id| self.memory.leaves[id.0 as usize].allocation == allocation);
                let kind = match (outputs.lens.get(&allocation), self.memory.allocations[allocation].layout.as_deref())
                {
                    (Some(len), Some(Layout::Sequence(sequence))) => {
                        let (room, len) = (self.room(sequence.room), len.clone());
                        BufferKind::Grown { route, room, filler: self.zeros(&ty.arg(0))?, len }
                    }
                    _ => {
                        BufferKind::Direct { route, may_stay: !(ty.head() == Some(Head::Array) && self.is_short(&ty)) }
                    }
                };
                Ok(Buffer { kind, written })
            }
        }
    }
}

fn renumber(body: &mut [Stmt], numbers: &HashMap<ArrayId, ArrayId>) {
    // The evaluator binds every subscript, so a load has no load inside it.
    visit::replace(body, &mut |expr| match expr {
        Expr::Load(access) => Some(Expr::Load(Access { array: numbers[&access.array], ..access.clone() })),
        _ => None,
    });
    visit::each_mut(body, &mut |stmt| {
        if let Stmt::Alloc(array) | Stmt::Store(Access { array, .. }, _) = stmt {
            *array = numbers[array];
        }
    });
}
