//! Brings together the stores of a few neighbouring elements, such as a pixel's colours or a vector's coordinates. SIMD
//! lanes then interleave them in registers, where each lane would otherwise store each element by itself.

use crate::access::nest::Nest;
use crate::access::strides::{Along, leading_record, places};
use crate::ir::visit::Effects;
use crate::ir::{Access, Block, Expr, For, Region, Stmt, visit};
use crate::machine::{MAX_RECORD, Simd};
use crate::model::work;
use crate::transform::jam::written_out;

/// The most operations of a loop's body that are written out for each element.
const MAX_SIZE: f64 = 100.0;

/// Whether `l` is a short loop that stores one element after the other.
fn fills_record(l: &For) -> bool {
    let is_next = |access: &Access| {
        let index = access.index.iter().map(|e| e.substitute(&[(l.var, l.var + 1)].into())).collect();
        places(access, &Access { index, ..access.clone() }) == Some(1)
    };
    let is_long = |stmt: &Stmt| stmt.is_loop() && !matches!(stmt, Stmt::For(l) if l.trips().is_some_and(|n| n <= 16));
    l.is_regular()
        && l.hints == Default::default()
        && l.trips().is_some_and(|trips| (2..=MAX_RECORD).contains(&trips))
        && l.body.iter().filter_map(Stmt::stores).any(is_next)
        && !visit::any(&l.body, &|stmt| stmt.may_stop() || is_long(stmt) || matches!(stmt, Stmt::Alloc(_)))
        && work::size(&l.body) <= MAX_SIZE
}

/// The positions of the stores of the record whose first store begins `block`, in the order of their elements.
fn record(block: &[Stmt]) -> Option<Vec<usize>> {
    let Stmt::Store(first, _) = block.first()? else { return None };
    let mut found = vec![(0, 0)];
    for (at, stmt) in block.iter().enumerate().skip(1) {
        // The stores so far will come after this statement.
        let is_other = |place: &i128| found.iter().all(|(taken, _)| taken != place);
        let assigned = Effects::of(stmt.alone()).assigned;
        let mut commutes = !visit::any(stmt.alone(), &Stmt::may_stop)
            && !first.index.iter().any(|e| e.uses(&|var| assigned.contains(&var)));
        visit::each_access(stmt.alone(), &mut |access, _| {
            commutes &= access.array != first.array || places(first, access).as_ref().is_some_and(is_other)
        });
        if !commutes {
            break;
        }
        if let Stmt::Store(access, _) = stmt {
            found.extend(places(first, access).filter(|place| place.abs() < MAX_RECORD).map(|place| (place, at)));
        }
    }
    found.sort_unstable();
    let is_whole = found.len() > 1 && found.windows(2).all(|pair| pair[0].0 + 1 == pair[1].0);
    is_whole.then(|| found.into_iter().map(|(_, at)| at).collect())
}

/// The stores of `block` itself that lanes do from whole registers.
pub fn shuffled<'b>(block: &'b [Stmt], along: &Along, simd: Simd) -> Vec<&'b Access> {
    let is_dense = |stores: &Vec<(&Access, &Expr)>| {
        let (step, size) = (along.bytes(stores[0].0), i128::from(stores[0].0.ty.bytes()));
        simd.record_steps(stores.len() as u32).any(|apart| step == Some(i128::from(apart) * size))
    };
    let records = (0..block.len()).filter_map(|at| leading_record(&block[at..])).filter(is_dense);
    records.flatten().map(|(access, _)| access).collect()
}

/// `nest` with its records, and without a last axis that runs through one.
pub fn nest_with_records(region: &mut Region, nest: &Nest) -> Nest {
    let mut nest = nest.clone();
    if let [_, .., last] = &nest.axes[..]
        && (nest.inside == Expr::TRUE && last.tight == last.bounds && last.unroll.is_none())
    {
        let [start, end] = last.bounds.clone();
        let l = For::new(last.var, start, end, nest.body.clone(), nest.origin);
        if fills_record(&l) {
            nest.body = vec![l.into()];
            nest.axes.pop();
        }
    }
    Nest { body: with_records(region, nest.body), ..nest }
}

/// `block` with the stores of each record next to each other and in order.
pub fn with_records(region: &mut Region, block: Block) -> Block {
    let mut out = Vec::new();
    for mut stmt in block {
        stmt.blocks_mut().into_iter().for_each(|inner| *inner = with_records(region, std::mem::take(inner)));
        match &stmt {
            Stmt::For(l) if fills_record(l) => out.extend(written_out(region, l)),
            _ => out.push(stmt),
        }
    }
    let mut at = 0;
    while at < out.len() {
        let positions = record(&out[at..]).unwrap_or_default();
        let stores = Vec::from_iter(positions.iter().map(|position| {
            let Stmt::Store(access, value) = out[at + position].clone() else { unreachable!("it is a store") };
            let kept = region.new_var("", value.ty());
            out[at + position] = Stmt::Let(kept, value);
            Stmt::Store(access, kept.into())
        }));
        let end = at + positions.iter().max().unwrap_or(&0) + 1;
        // Other records may begin among the statements that the stores pass. If there are none, skip the stores too.
        let passes = !stores.is_empty() && end - at > stores.len();
        out.splice(end..end, stores);
        at = if passes { at + 1 } else { end + positions.len() };
    }
    out
}
