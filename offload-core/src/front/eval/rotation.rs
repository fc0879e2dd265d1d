//! Time loops that swap their `Vec`s. After two or three steps each `Vec` is back in its variable, so a loop over such
//! groups of steps has arrays with fixed roles. The steps that are left over swap the elements instead.

use super::bounds::distance;
use super::loops::{Iteration, Range};
use super::value::{CellId, Place, Value, usize};
use super::{Evaluator, Result};
use crate::front::boundary::Loops;
use crate::ir::{Expr, For, Hints, Operators, Order, visit};

/// What a swap of two `Vec`s does directly in the body of the outermost loop.
#[derive(Default)]
pub enum Rotation {
    /// The same as anywhere else.
    #[default]
    Off,
    /// It has the loop start over.
    Possible,
    /// It exchanges the variables' memory. With each variable that has taken part, and what it held at first.
    Grouped(Vec<(CellId, Vec<usize>, Value)>),
    LeftOver,
}

impl<'b> Evaluator<'b> {
    /// Whether this is the body of the outermost loop itself, and both places belong to variables outside it.
    pub(super) fn may_rotate(&self, places: [&Place; 2]) -> bool {
        let (depth, loops) = (self.builder.depth(), self.builder.open.iter().filter(|open| open.repeats.is_some()));
        let is_outside = |place: &Place| matches!(place, Place::Cell(cell, _) if self.depth_of_cell(*cell) < depth);
        loops.count() == 1 && self.builder.loop_depth() == depth && places.into_iter().all(is_outside)
    }

    /// Exchanges what two variables hold, with no code for it.
    pub(super) fn rotate(&mut self, a: &Place, b: &Place) -> Result<()> {
        let (Place::Cell(a, p), Place::Cell(b, q)) = (a, b) else { return Err(self.misuse(&Value::Unset)) };
        let (first, second) = (self.peek(*a, p), self.peek(*b, q));
        if let Rotation::Grouped(held) = &mut self.rotation {
            for (cell, path, value) in [(a, p, &first), (b, q, &second)] {
                if !held.iter().any(|known| (&known.0, &known.1) == (cell, path)) {
                    held.push((*cell, path.clone(), value.clone()));
                }
            }
        }
        self.replace(*a, p, second).and_then(|()| self.replace(*b, q, first))
    }

    pub(super) fn count_in_groups(&mut self, range: &Range, hints: Hints, body: Iteration<'_, 'b>) -> Result<()> {
        (self.loops, self.has_rotated) = (Loops::Written, true);
        let last = Expr::select((&range.start).at_most(&range.end), usize(range.inclusive.into()), usize(0));
        let steps = self.builder.bind(distance(range.start.clone(), range.end.clone()) + last);
        let step = &mut |this: &mut Self, k: Expr| {
            let value = this.builder.bind(&range.start + k.cast(range.start.ty()));
            body(this, value)
        };
        for period in [2, 3] {
            let groups = Range { start: usize(0), end: self.builder.bind(&steps / period), inclusive: false };
            let mut is_closed = true;
            let group = &mut |this: &mut Self, group: Expr| {
                this.rotation = Rotation::Grouped(Vec::new());
                let outcome = (0..period).try_for_each(|k| step(this, &group * period + k));
                let Rotation::Grouped(held) = std::mem::take(&mut this.rotation) else { return outcome };
                for (cell, path, value) in held {
                    is_closed &= outcome.is_ok() && this.peek(cell, &path).is_same(&value);
                    this.replace(cell, &path, value)?;
                }
                outcome
            };
            let (block, var) = self.repeat(Some((&groups, false)), group)?;
            if let Some(var) = var.filter(|_| is_closed && visit::escape(&block).is_none()) {
                self.builder
                    .push(For { hints, ..For::new(var, usize(0), groups.end.clone(), block, self.origin()) }.into());
                self.incidental.push(var);
                let rest = Range { start: self.builder.bind(groups.end * period), end: steps, inclusive: false };
                self.rotation = Rotation::LeftOver;
                let (block, var) = self.repeat(Some((&rest, false)), step)?;
                let hints = Hints { order: Some(Order::Sequential), ..hints };
                let left_over =
                    var.map(|var| For { hints, ..For::new(var, rest.start, rest.end, block, self.origin()) });
                left_over.into_iter().for_each(|counted| self.builder.push(counted.into()));
                return Ok(());
            }
        }
        Err(self.unsupported("which `Vec` each variable holds depends on run-time control flow"))
    }
}
