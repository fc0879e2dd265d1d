//! `Vec`s that change their length or their variable. An array of the IR has one place, so elements move instead.

use std::rc::Rc;

use super::bounds::{UNBOUNDED, times};
use super::memory::{Home, Layout, Sequence};
use super::rotation::Rotation;
use super::value::{CellId, Place, Value, usize};
use super::{Evaluator, Result, Stop};
use crate::front::program::Structure;
use crate::front::types::Type;
use crate::ir::{BinOp, CheckKind, Expr, Operators, Stmt};

pub fn sequence_of(memory: &Place) -> Option<&Sequence> {
    let Place::Memory(layout, _) = memory else { return None };
    if let Layout::Sequence(sequence) = &**layout { Some(sequence) } else { None }
}

impl Evaluator<'_> {
    /// The depth of the block that a `Vec` was made in.
    pub(super) fn depth_of_vector(&self, memory: &Place) -> Option<usize> {
        match self.memory.allocations[sequence_of(memory)?.allocation].home {
            Home::Local(block) => self.builder.depth_of(block),
            _ => Some(0),
        }
    }

    /// Makes room for more elements, if their number has a bound.
    fn reserve(&mut self, memory: &Place, more: Option<Expr>) -> Result<()> {
        let (sequence, more) = sequence_of(memory).zip(more).ok_or_else(|| self.unsupported(UNBOUNDED))?;
        self.memory.pushes.extend((more != usize(0)).then_some((sequence.room, more)));
        Ok(())
    }

    /// Whether a `Vec` was made in the region.
    pub(super) fn is_own_vector(&self, memory: &Place) -> bool {
        sequence_of(memory).is_some_and(|it| matches!(self.memory.allocations[it.allocation].home, Home::Local(_)))
    }

    /// Whether a slice is part of a `Vec` that lasts for one iteration of a loop.
    pub(super) fn is_scratch(&self, memory: &Place) -> bool {
        self.depth_of_vector(memory).is_some_and(|depth| depth > 0)
    }

    /// Notes that this is the length of a `Vec`, unless its room is not final, as in a loop that began after it was made.
    pub(super) fn length_of(&mut self, memory: &Place, len: Expr) -> Expr {
        match sequence_of(memory).filter(|_| self.depth_of_vector(memory) >= Some(self.builder.loop_depth())) {
            Some(sequence) => self.length_within(len, sequence),
            None => len,
        }
    }

    /// Copies the elements of one `Vec` to the memory of another, which may need more room for them.
    pub(super) fn move_elements(&mut self, from: &Place, to: &Place, len: &Expr) -> Result<()> {
        let len = &self.length_of(from, len.clone());
        let room = sequence_of(to).and_then(|sequence| self.memory.rooms[sequence.room].clone());
        self.reserve(to, self.upper_bound(len).zip(room).map(|(len, room)| len.op(BinOp::SaturatingSub, room)))?;
        self.copy_elements(from, to, len.clone())
    }

    /// Keeps the first `len` elements of a `Vec`, and adds the next `growth` ones, which the caller writes.
    pub(super) fn resize(&mut self, vector: &Value, ty: &Type, len: &Value, growth: &Value) -> Result<Value> {
        let (place, len, growth) = (self.target(vector)?, self.scalar(len)?, self.scalar(growth)?);
        let Place::Cell(cell, path) = &place else {
            return Err(self.unsupported("a kernel cannot change the length of a `Vec` that is an element of another"));
        };
        if path.is_empty() && len == usize(0) && growth == usize(0) && self.renew(*cell, ty)? {
            return Ok(Value::unit());
        }
        let memory = self.window(&place)?.of;
        if growth != usize(0) {
            let repetitions = self.depth_of_vector(&memory).and_then(|depth| self.repetitions(depth));
            self.reserve(&memory, repetitions.zip(self.upper_bound(&growth)).map(|(count, each)| times(count, each)))?;
        }
        let len = self.builder.offset(len, growth);
        self.write(&place, Value::Vector(memory, len)).map(|()| Value::unit())
    }

    /// Assigns another `Vec` to a variable that is declared outside the current block, at that depth.
    pub(super) fn replace_vector(
        &mut self,
        (cell, path): (CellId, &[usize]),
        depth: usize,
        old: (&Rc<Place>, &Expr),
        new: (&Rc<Place>, &Expr),
    ) -> Result<()> {
        // Where every way out of the region comes after this, the variable can simply have the new memory.
        if self.builder.depth() == 1 && !self.targets[0].reached {
            let len = self.builder.mutable("", usize(0), depth);
            self.builder.push(Stmt::set(len, new.1.clone()));
            return self.replace(
                cell,
                path,
                Value::Vector(
                    new.0.clone(),
                    if self.builder.is_visible(new.1, depth) { new.1.clone() } else { len.into() },
                ),
            );
        }
        if self.cells[cell.0].is_moved_from {
            return Err(self.unsupported("which `Vec` this variable holds depends on run-time control flow"));
        }
        let is_as_long = self.of_inputs(old.1).is_some_and(|len| Some(len) == self.of_inputs(new.1));
        match is_as_long {
            true => self.copy_elements(new.0, old.0, new.1.clone())?,
            false => self.move_elements(new.0, old.0, new.1)?,
        }
        self.assign_cell(cell, path, Value::Vector(old.0.clone(), if is_as_long { old.1 } else { new.1 }.clone()))
    }

    /// `mem::swap`
    pub(super) fn swap(&mut self, a: &Place, b: &Place, ty: &Type) -> Result<()> {
        let are_variables = matches!((a, b), (Place::Cell(..), Place::Cell(..)));
        match self.program.structure(ty) {
            Structure::Record if are_variables => {
                return self.program.fields(ty, None).iter().enumerate().try_for_each(|(k, field)| {
                    let (a, b) = (self.part(a.clone(), k)?, self.part(b.clone(), k)?);
                    self.swap(&a, &b, &field.ty)
                });
            }
            Structure::Vector => {
                let is_left_over = match self.rotation {
                    _ if !self.may_rotate([a, b]) => false,
                    Rotation::Off => false,
                    Rotation::Possible => return Err(Stop::Rotate),
                    Rotation::Grouped(_) => return self.rotate(a, b),
                    Rotation::LeftOver => true,
                };
                let (a, b) = (self.window(a)?, self.window(b)?);
                // The host does it faster, in a statement of the annotated function's that it can run.
                if is_left_over || !are_variables || !self.frame.calls.is_empty() || self.is_scratch(&a.of) {
                    self.require(
                        (&a.len).equals(&b.len),
                        CheckKind::Assumption,
                        "swapped `Vec`s must be equally long",
                    )?;
                    return self.each(a.len.clone(), &mut |this, k| {
                        let (a, b) = (this.in_memory(&a.of, k.clone())?, this.in_memory(&b.of, k)?);
                        this.swap(&a, &b, &ty.arg(0))
                    });
                }
            }
            _ => {}
        }
        let (first, second) = (self.read(a)?, self.read(b)?);
        self.write(a, second).and_then(|()| self.write(b, first))
    }
}
