//! Cuts the long reductions of a nest into chunks when it has too few points to fill the device.
//!
//! The chunks depend on the sizes alone, so a float sum has the same bits whatever the number of threads.

use crate::access::nest::{Lineage, Nest};
use crate::access::strides::{Along, each_weighted};
use crate::gpu::crews::Columns;
use crate::ir::{Expr, Operators, Var};
use crate::machine::gpu::SECTOR;
use crate::machine::gpu::{MAX_BLOCK, MULTIPROCESSORS, RESIDENT_BLOCKS};
use crate::machine::{Device, Simd};
use crate::model::work;
use crate::plan::Context;
use crate::schedule::Step;
use crate::transform::partials::{Cut, InnerReduction};
use crate::transform::split::flatten;

/// The operations that make a CPU's chunk worth having.
const CPU_CHUNK: f64 = 65_536.0;
/// One thread combines results that are no mere folds.
const MOST_IN_ORDER: i64 = 256;

/// The steps for `nest`, if it may be better off in chunks.
pub fn with_long_reductions(cx: &mut Context, nest: &Nest) -> Option<Step> {
    let is_plain = matches!(nest.shape, Lineage::AsWritten | Lineage::Rearranged)
        && nest.axes.iter().all(|axis| axis.unroll.is_none() && !axis.open);
    (is_plain && cx.device != Device::Cpu(Simd::Baseline)).then_some(())?;
    let reduction = InnerReduction::of(cx.model, nest)?;
    let (l, last) = (&reduction.l, nest.axes.last()?);
    let is_input =
        |var: Var| cx.inputs.contains(&var) || cx.model.prologue.iter().any(|stmt| stmt.declares() == Some(var));
    let (points, trips) = (nest.points(), l.count());
    [&points, &trips, &nest.occupied]
        .iter()
        .all(|size| !size.loads() && !size.uses(&|var| !is_input(var)))
        .then_some(())?;

    // The loop walks along rows of its own, or the points go down their columns together.
    let [is_along, is_across] = [l.var, last.var].map(|var| Along::new(cx, &l.body, var).locality(&l.body) > 0.0);
    let mut operations = 1.0;
    each_weighted(&l.body, 1.0, &mut |stmt, weight| operations += weight * work::operations(stmt));
    let worthwhile = (CPU_CHUNK / operations).ceil() as i64;
    // Each gives the chunks that are wanted, their least length, and the fewest that repay a second kernel.
    let all = (&points).max(1);
    let (wanted, least, fewest) = match (cx.device, is_along) {
        (Device::Gpu, true) => (Expr::index(RESIDENT_BLOCKS) / &all, Expr::index(8 * MAX_BLOCK), 2),
        (Device::Gpu, false) => {
            // With one column, neighbouring threads would be in different rows.
            let has_columns = last.len().above(i64::from(nest.axes.len() > 1 && is_across));
            let is_few = if Columns::suit(cx, nest) {
                (&all).below(Columns::FEWEST) | last.len().below(SECTOR)
            } else {
                Expr::TRUE
            };
            (
                Expr::select(has_columns & is_few, Expr::index(4 * MULTIPROCESSORS * MAX_BLOCK) / &all, Expr::index(1)),
                Expr::index(32),
                8,
            )
        }
        (_, true) => (Expr::index(64) / &all, Expr::index(worthwhile), 4),
        (_, false) if is_across => {
            let is_one_row = (&all).equals(last.len()) & (&all).at_least(16) & (&all).at_most(8192);
            (Expr::select(is_one_row, Expr::index(32), Expr::index(1)), (Expr::index(worthwhile) / &all).max(64), 8)
        }
        _ => return None,
    };
    let count = wanted.min(&trips / least).min(if reduction.only_folds() { i64::MAX } else { MOST_IN_ORDER });
    let pays = &nest.occupied & (&count).at_least(fewest);
    (pays != Expr::FALSE).then_some(())?;

    cx.note(
        l.origin,
        "if the iterations around it are few, this loop is cut into chunks, whose results are combined in order",
    );
    let (mut host, chunk) = (Vec::new(), cx.counter());
    let room = Expr::select(pays.clone(), &count * &points, Expr::index(0));
    let [count, points] = [count, points].map(|size| cx.bind(&mut host, size));
    let size = cx.bind(&mut host, trips.div_ceil(&count));
    let cut = Cut { count, size, points, room, is_by_chunk: cx.device != Device::Gpu && !is_along };
    let [mut chunks, combined] = reduction.split(cx.model, nest, chunk, &cut);
    if cx.device == Device::Gpu && !is_along {
        chunks = flatten(cx, &chunks);
    }
    let steps = host.into_iter().map(Step::Host).chain([chunks, combined].map(Step::Nest));
    Some(Step::If(pays, steps.collect(), vec![Step::Nest(nest.clone())]))
}
