//! Whether a region that is possible is also wise.

use crate::cache;
use crate::compile::Settings;
use crate::front::boundary::{BufferKind, Lowered};
use crate::ir::{self, visit};

/// The most iterations of a region inside a plain loop that are not worth a call.
const MAX_TRIVIAL_TRIPS: i128 = 32;

/// Whether a region that a plain loop calls does more than the call costs: it neither has a handful of iterations, nor
/// copies arrays of more dimensions than it has loops.
pub fn pays_per_call(lowered: &Lowered) -> bool {
    let (trips, depth) = measure(&lowered.region.body);
    let is_copied_whole =
        |kind: &BufferKind| matches!(kind, BufferKind::Column { lens, from: Some(_), .. } if lens.len() > depth);
    trips > MAX_TRIVIAL_TRIPS && !lowered.buffers.iter().any(|buffer| is_copied_whole(&buffer.kind))
}

/// The most iterations in a block, and how deep its loops nest.
fn measure(block: &[ir::Stmt]) -> (i128, usize) {
    let mut most = (0, 0);
    visit::each(block, &mut |stmt| {
        let (trips, body) = match stmt {
            ir::Stmt::For(counted) => (counted.trips(), &counted.body),
            ir::Stmt::Loop(body, ..) => (None, body),
            _ => return,
        };
        let inner = measure(body);
        most = (trips.unwrap_or(i128::MAX).saturating_mul(inner.0.max(1)).max(most.0), (inner.1 + 1).max(most.1));
    });
    most
}

/// Whether the host copies arrays that are inside the elements of another.
pub fn copies_rows(lowered: &Lowered) -> bool {
    lowered
        .buffers
        .iter()
        .any(|it| matches!(&it.kind, BufferKind::Column { lens, from: Some(_), .. } if lens.len() > 1))
}

/// Whether the first loop of a region is itself parallel.
pub fn starts_parallel(lowered: &Lowered, settings: &Settings) -> bool {
    let (mut region, mut order) = (lowered.region.clone(), Some(ir::Order::Parallel));
    visit::each_mut(&mut region.body, &mut |stmt| match stmt {
        ir::Stmt::For(counted) => counted.hints.order = order.take().or(counted.hints.order),
        ir::Stmt::Loop(_, hints, _) => hints.order = order.take().or(hints.order),
        _ => {}
    });
    cache::probe(&region, settings).is_ok()
}

/// The region with its incidental loops kept in order, if it has any.
pub fn essence(lowered: &Lowered) -> Option<ir::Region> {
    let is_incidental =
        |stmt: &ir::Stmt| matches!(stmt, ir::Stmt::For(counted) if lowered.incidental.contains(&counted.var));
    let mut region = visit::any(&lowered.region.body, &is_incidental).then(|| lowered.region.clone())?;
    visit::each_mut(&mut region.body, &mut |stmt| {
        if is_incidental(stmt)
            && let ir::Stmt::For(counted) = stmt
        {
            counted.hints.order = counted.hints.order.or(Some(ir::Order::Sequential));
        }
    });
    Some(region)
}
