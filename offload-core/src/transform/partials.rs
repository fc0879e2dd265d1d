//! Splits the reduction within each point of a nest: one nest finds the result of each chunk, and another combines them in order.

use super::reduction::{Partials, Unchecked, privatise, unchecked};
use crate::access::independence::spreadable;
use crate::access::nest::{Axis, Lineage, Nest};
use crate::ir::visit::{self, Effects};
use crate::ir::{Expr, For, Operators, Stmt, Var};
use crate::model::Model;
use crate::model::carried::Carry;
use crate::simplify::prune;

/// The only loop of a point, which does nothing but reduce.
pub struct InnerReduction {
    at: usize,
    pub l: For,
    apart: Unchecked,
}

/// `count` chunks of `size` iterations for each of `points`. `room` is the product of the counts, in terms of the inputs.
pub struct Cut {
    pub count: Expr,
    pub size: Expr,
    pub points: Expr,
    pub room: Expr,
    /// Whether the results of one chunk lie side by side, and not those of one point.
    pub is_by_chunk: bool,
}

impl InnerReduction {
    pub fn of(model: &mut Model, nest: &Nest) -> Option<InnerReduction> {
        let at = nest.body.iter().position(Stmt::is_loop)?;
        let (before, [Stmt::For(l), after @ ..]) = nest.body.split_at(at) else { return None };
        let (ahead, within) = (Effects::of(before), Effects::of(&l.body));
        let is_pure = within.changed().next().is_none()
            && ahead.allocated.is_empty()
            && ahead.stored.iter().all(|array| !ahead.loaded.contains(array) && !within.loaded.contains(array));
        (is_pure && visit::depth(before) + visit::depth(after) == 0 && !l.open && l.hints.unroll.is_none())
            .then_some(())?;
        let carries = spreadable(model, l).filter(|carries| !carries.is_empty())?;
        let apart = unchecked(model, l, &carries);
        let stops = visit::any(before, &Stmt::may_stop) || visit::any(&apart.body, &Stmt::is_check);
        (!stops).then(|| InnerReduction { at, l: (**l).clone(), apart })
    }

    /// Whether the results of the chunks can be combined in any order too.
    pub fn only_folds(&self) -> bool {
        self.apart.carries.iter().all(|carry| matches!(carry, Carry::Fold(_)))
    }

    /// The first nest has the axis of `chunk` in front of the others.
    pub fn split(self, model: &mut Model, nest: &Nest, chunk: Var, cut: &Cut) -> [Nest; 2] {
        let (InnerReduction { at, l, apart }, [counter, each]) = (self, [(); 2].map(|()| model.region.counter()));
        let mut own = l.iteration(counter.into(), apart.body);
        let parts = privatise(model, &mut own, &apart.carries, counter);
        let region = &mut model.region;
        let point =
            nest.axes.iter().fold(Expr::index(0), |flat, axis| flat * axis.len() + (axis.var - &axis.bounds[0]));
        let place =
            |chunk: Var| if cut.is_by_chunk { chunk * &cut.points + &point } else { &point * &cut.count + chunk };

        let (mut save, mut apply) = (Vec::new(), Vec::new());
        for part in &parts {
            let mut copy = Vec::new();
            for &var in &part.own {
                let array = region.scratch(var.ty, [cut.room.clone()]);
                save.push(region.store(array, [place(chunk)], var.into()));
                let value = region.load(array, [place(each)]);
                copy.push(region.bind(&mut apply, value));
            }
            apply.extend(part.apply(&copy));
        }

        let before = [&nest.body[..at], &apart.before].concat();
        let mut first =
            visit::flat_map(before.clone(), &mut |stmt, out| out.extend(stmt.stores().is_none().then_some(stmt)));
        first.extend(parts.iter().flat_map(Partials::declare));
        let start = chunk * &cut.size;
        let end = (&start + &cut.size).min(l.count());
        first.push(For { independent: true, ..For::new(counter, start, end, own, l.origin) }.into());
        let first = prune([first, save].concat(), &[]);
        let combine = For { independent: true, ..For::new(each, Expr::index(0), cut.count.clone(), apply, l.origin) };
        let second = [&before, &[combine.into()][..], &apart.after, &nest.body[at + 1..]].concat();

        let axes = [&[Axis::new(chunk, Expr::index(0), cut.count.clone())], &nest.axes[..]].concat();
        let shape = Lineage::Parts;
        [Nest { axes, body: first, shape, ..nest.clone() }, Nest { body: second, shape, ..nest.clone() }]
    }
}
