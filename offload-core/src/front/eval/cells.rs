//! The user's variables. A cell holds constants and single-assignment variables for as long as it can. A scalar of it
//! becomes a variable that is assigned only when a branch or a loop changes it.

use std::rc::Rc;

use super::builder::BlockId;
use super::memory::Layout;
use super::value::{CellId, Place, Value, Window, usize, zero};
use super::{Evaluator, Result, Variable};
use crate::front::types::{Mutability, Type};
use crate::ir::Expr;

pub struct Cell {
    pub value: Value,
    pub name: Rc<str>,
    pub variable: Option<Variable>,
    /// A `Vec` has been moved out of it, so another variable may have its memory.
    pub is_moved_from: bool,
    /// Its `Vec` has been cleared in a loop, and is a new one that lasts to the end of `block`.
    pub is_renewed: bool,
    block: BlockId,
    /// When the evaluator last relied on a scalar of it that is never assigned.
    relied_on: u64,
}

const DIFFERENT_TARGETS: &str = "which array or function this is depends on run-time control flow";

impl Evaluator<'_> {
    pub(super) fn new_cell(&mut self, name: &str, value: Value) -> CellId {
        self.cells.push(Cell {
            value,
            name: name.into(),
            variable: None,
            is_moved_from: false,
            is_renewed: false,
            block: self.builder.block(),
            relied_on: 0,
        });
        CellId(self.cells.len() - 1)
    }

    /// A cell that has ended can only be reached if it holds a promoted constant.
    pub(super) fn depth_of_cell(&self, cell: CellId) -> usize {
        self.builder.depth_of(self.cells[cell.0].block).unwrap_or(usize::MAX)
    }

    /// What a part of a cell holds, which may be variables that are assigned.
    pub(super) fn peek(&mut self, cell: CellId, path: &[usize]) -> Value {
        if self.has_lapsed(cell) {
            return Value::Opaque(Rc::new(self.explain("this `Vec` is used after the loop that clears it")));
        }
        let value = path.iter().fold(&self.cells[cell.0].value, |value, &step| value.part(step)).clone();
        if !matches!(&value, Value::Scalar(scalar) if self.builder.as_mutable(scalar).is_some()) {
            self.cells[cell.0].relied_on = self.clock;
        }
        value
    }

    /// The value of a part of a cell, whose arrays stay where they are.
    pub(super) fn take(&mut self, cell: CellId, path: &[usize]) -> Value {
        let held = self.peek(cell, path);
        self.cells[cell.0].is_moved_from |= held.contains(&|part| matches!(part, Value::Vector(..)));
        self.snapshot(&held)
    }

    /// The value as it is now, whatever is assigned later.
    pub(super) fn snapshot(&mut self, value: &Value) -> Value {
        if self.is_constant() {
            return value.clone();
        }
        value.map(&mut |scalar| self.builder.bind(scalar.clone()))
    }

    /// Emits into the block at that depth, just before the construct that is open in it.
    pub(super) fn at_depth<T>(&mut self, depth: usize, work: impl FnOnce(&mut Self) -> T) -> T {
        let inner = self.builder.open.split_off(depth + 1);
        // The open construct may have changed what is read before it.
        let reads = self.builder.open[depth].reads.clone();
        let result = work(self);
        self.builder.open[depth].reads = reads;
        self.builder.open.extend(inner);
        result
    }

    pub(super) fn replace(&mut self, cell: CellId, path: &[usize], value: Value) -> Result<()> {
        match path.iter().try_fold(&mut self.cells[cell.0].value, |value, &step| value.part_mut(step)) {
            Some(slot) => *slot = value,
            None => return Err(self.unsupported("this is assigned to a part of a value that is not understood")),
        }
        Ok(())
    }

    /// Has the loops around here evaluated again, if they have relied on what the cell held.
    fn invalidate(&mut self, cell: CellId, depth: usize) {
        let outermost = self.builder.open[depth + 1..].iter_mut().find_map(|open| open.repeats.as_mut());
        if let Some(repetition) = outermost {
            repetition.stale |= self.cells[cell.0].relied_on > repetition.entered;
        }
    }

    /// Whether the cell's `Vec` was renewed on another way than the one to here.
    fn has_lapsed(&self, cell: CellId) -> bool {
        self.cells[cell.0].is_renewed && !self.builder.has_passed(self.cells[cell.0].block)
    }

    /// Clears a `Vec` of that type by giving its variable a new one, if that makes it the current iteration's own. Any
    /// use of it beyond the current block then fails, and the region starts over without this.
    pub(super) fn renew(&mut self, cell: CellId, ty: &Type) -> Result<bool> {
        let (depth, Cell { is_renewed, relied_on, .. }) = (self.depth_of_cell(cell), &self.cells[cell.0]);
        let is_outside = depth < self.builder.loop_depth() && (*relied_on == 0 || *is_renewed);
        if !(!self.lessons.cannot_renew && is_outside || self.has_lapsed(cell)) {
            return Ok(false);
        }
        if is_outside {
            self.invalidate(cell, depth);
        }
        let (value, block) =
            (Value::Vector(Rc::new(self.allocate_local(ty, &usize(0))?), usize(0)), self.builder.block());
        self.name(&value, &self.cells[cell.0].name.clone());
        let cell = &mut self.cells[cell.0];
        (cell.value, cell.block, cell.is_renewed) = (value, block, true);
        Ok(true)
    }

    /// Prepares a scalar for being assigned in a loop, which saves evaluating the loop again.
    pub(super) fn expect_assignment(&mut self, cell: CellId, path: &[usize]) -> Result<()> {
        let depth = self.depth_of_cell(cell);
        let held = path.iter().fold(&self.cells[cell.0].value, |value, &step| value.part(step)).clone();
        if let Value::Scalar(scalar) = held
            && depth < self.builder.loop_depth()
            && self.builder.as_mutable(&scalar).is_none()
        {
            let var = self.builder.mutable(&self.cells[cell.0].name.clone(), scalar, depth);
            self.replace(cell, path, Value::Scalar(var.into()))?;
            self.invalidate(cell, depth);
        }
        Ok(())
    }

    pub(super) fn assign_cell(&mut self, cell: CellId, path: &[usize], new: Value) -> Result<()> {
        let old = path.iter().fold(&self.cells[cell.0].value, |value, &step| value.part(step)).clone();
        // References to an array in memory must see what is assigned to it.
        match &old {
            Value::Array(_) if matches!(new, Value::Array(_)) && old.is_same(&new) => return Ok(()),
            Value::Array(place) => return self.write(place, new),
            Value::Fields(fields) if old.contains(&|part| matches!(part, Value::Array(_) | Value::Vector(..))) => {
                return (0..fields.len())
                    .try_for_each(|k| self.assign_cell(cell, &[path, &[k]].concat(), new.part(k).clone()));
            }
            _ => {}
        }
        let depth = self.depth_of_cell(cell);
        if depth >= self.builder.depth() {
            let new = self.snapshot(&new);
            return self.replace(cell, path, new);
        }
        if let (Value::Vector(from, old_len), Value::Vector(to, len)) = (&old, &new)
            && !old.is_same(&Value::Vector(to.clone(), old_len.clone()))
        {
            return self.replace_vector((cell, path), depth, (from, old_len), (to, len));
        }
        let old = self.at_depth(depth, |this| this.settle(&old, depth))?;
        let new = self.settle(&new, depth)?;
        let (name, origin) = (self.cells[cell.0].name.clone(), self.origin());
        let (mut changed, mut relied) = (grows(&old, &new), false);
        let (builder, mut assigned) = (&mut self.builder, Vec::new());
        let merged = old.merge(&new, &mut |old, new| {
            let Some(new) = new else { return old.cloned().unwrap_or(Expr::FALSE) };
            let var = old.and_then(|old| builder.as_mutable(old));
            let stable = matches!(new, Expr::Const(..) | Expr::Var(_)) && builder.as_mutable(new).is_none();
            if var.is_none() && stable && old.map_or_else(|| builder.is_visible(new, depth), |old| old == new) {
                relied = true;
                return new.clone();
            }
            changed |= var.is_none();
            let var = var.unwrap_or_else(|| builder.mutable(&name, old.cloned().unwrap_or(zero(new.ty())), depth));
            assigned.push((var, new.clone()));
            var.into()
        });
        self.builder.assign(assigned, origin);
        self.replace(cell, path, merged.ok_or_else(|| self.unsupported(DIFFERENT_TARGETS))?)?;
        if changed {
            self.invalidate(cell, depth);
        }
        if relied {
            self.cells[cell.0].relied_on = self.clock + 1;
        }
        Ok(())
    }

    /// One value for two, with `join` as in [`Value::merge`].
    pub(super) fn merge(
        &mut self,
        (a, b): (&Value, &Value),
        mut join: impl FnMut(&mut Self, Option<&Expr>, Option<&Expr>) -> Expr,
    ) -> Result<Value> {
        let (a, b) = a.as_choices(b);
        a.merge(&b, &mut |a, b| join(self, a, b)).ok_or_else(|| self.unsupported(DIFFERENT_TARGETS))
    }

    /// Makes a value fit to leave for the block at that depth, and to meet others there. What a shared reference leads
    /// to cannot change, so variables and single elements are taken by value.
    pub(super) fn settle(&mut self, value: &Value, depth: usize) -> Result<Value> {
        let mut parts = || value.parts().iter().map(|part| self.settle(part, depth)).collect::<Result<Vec<_>>>();
        Ok(match value {
            Value::Fields(_) => Value::fields(parts()?),
            Value::Enum(tag, choices) if matches!(choices[..], [Value::Ref(..), ..]) => {
                let place = self.target(value)?;
                self.settle_place(Mutability::Unique, &place, depth)?;
                Value::Enum(tag.clone(), choices.clone())
            }
            Value::Enum(tag, _) => Value::Enum(tag.clone(), parts()?),
            Value::Ref(mutability, place) => {
                Value::reference(*mutability, self.settle_place(*mutability, place, depth)?)
            }
            Value::Array(place) | Value::Vector(place, _) => {
                self.settle_place(Mutability::Unique, place, depth)?;
                value.clone()
            }
            Value::Callable(callable) if self.cells_of(callable).any(|cell| self.depth_of_cell(cell) > depth) => {
                return Err(self.unsupported("this closure leaves the branch or loop that made it"));
            }
            _ => value.clone(),
        })
    }

    /// The value in a form that can meet the other. Where they refer to different things, a shared reference is taken
    /// by value and, if `moves` is set, an array's elements move to where the other has them.
    pub(super) fn made_alike(&mut self, value: &Value, other: &Value, moves: bool) -> Result<Value> {
        let mut parts = || {
            let parts = value.parts().iter().enumerate();
            parts.map(|(k, part)| self.made_alike(part, other.part(k), moves)).collect::<Result<Vec<_>>>()
        };
        let is_small = |place: &Place| matches!(place, Place::Memory(layout, _) if !layout.has_vectors());
        Ok(match (value, other) {
            (Value::Enum(..), _) if value.choices().is_some() => value.clone(),
            (Value::Fields(_), _) => Value::fields(parts()?),
            (Value::Enum(tag, _), _) => Value::Enum(tag.clone(), parts()?),
            _ if value.merge(other, &mut |_, _| Expr::FALSE).is_some() => value.clone(),
            (Value::Ref(Mutability::Shared, place), _) if is_small(place) => {
                Value::reference(Mutability::Shared, Place::Frozen(self.read(place)?))
            }
            (Value::Array(_), Value::Array(to)) if moves => self.write(to, value.clone()).map(|()| other.clone())?,
            (Value::Vector(from, len), Value::Vector(to, _)) if moves && self.is_own_vector(to) => {
                self.move_elements(from, to, len).map(|()| Value::Vector(to.clone(), len.clone()))?
            }
            _ => value.clone(),
        })
    }

    fn settle_place(&mut self, mutability: Mutability, place: &Place, depth: usize) -> Result<Place> {
        let shared = mutability == Mutability::Shared;
        let outlives = |declared: Option<usize>| declared.is_some_and(|declared| declared <= depth);
        Ok(match place {
            Place::Frozen(value) => Place::Frozen(self.settle(value, depth)?),
            Place::Cell(cell, path) if shared => {
                let held = self.peek(*cell, path);
                let held = self.snapshot(&held);
                Place::Frozen(self.settle(&held, depth)?)
            }
            Place::Cell(cell, _) if outlives(Some(self.depth_of_cell(*cell))) => place.clone(),
            Place::Memory(layout, _) if shared && matches!(**layout, Layout::Scalar(_)) => {
                Place::Frozen(self.read(place)?)
            }
            Place::Memory(layout, _) if outlives(self.depth_of_memory(layout)) => place.clone(),
            Place::Slice(window) => Place::Slice(Window {
                of: Rc::new(self.settle_place(mutability, &window.of, depth)?),
                ..window.clone()
            }),
            // Neither side can be read here.
            Place::Either(cond, sides) => {
                let [a, b] = sides.each_ref().map(|side| self.settle_place(Mutability::Unique, side, depth));
                Place::Either(cond.clone(), Rc::new([a?, b?]))
            }
            _ => return Err(self.unsupported("this value refers to memory that belongs to one iteration of a loop")),
        })
    }
}

/// Whether the new value has a part where the old one has none, or another text.
fn grows(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (_, Value::Unset) => false,
        (Value::Unset, _) => true,
        (Value::Text(old @ Some(_)), Value::Text(new)) => old != new,
        _ => new.parts().iter().enumerate().any(|(k, part)| grows(old.part(k), part)),
    }
}
