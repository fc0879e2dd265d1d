//! Whether a region that is possible is also wise.

use crate::compile::cache;
use crate::config::Settings;
use crate::ir::{Array, Order, Region, Stmt, Storage, visit};
use crate::raise::Raised;
use crate::raise::boundary::PlaceKind;
use crate::simplify::drop_overwritten;

/// The most iterations of a region inside a plain loop that are not worth a call.
const MAX_TRIVIAL_TRIPS: i128 = 32;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Loops {
    None,
    /// Only those that fill or copy memory, as in `vec![..]` and `clone`.
    Copies,
    Written,
}

fn is_incidental(raised: &Raised, stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::For(counted) if raised.incidental.contains(&counted.var))
}

fn loops_in(raised: &Raised, block: &[Stmt]) -> Loops {
    match visit::any(block, &|stmt| stmt.is_loop() && !is_incidental(raised, stmt)) {
        true => Loops::Written,
        false if visit::any(block, &Stmt::is_loop) => Loops::Copies,
        false => Loops::None,
    }
}

pub fn loops(raised: &Raised) -> Loops {
    loops_in(raised, &raised.region.body)
}

/// The statements that no loop is around, with a loop as one.
fn outermost(block: &[Stmt]) -> Vec<&Stmt> {
    block
        .iter()
        .flat_map(|stmt| {
            if stmt.is_loop() || stmt.blocks().is_empty() {
                vec![stmt]
            } else {
                stmt.blocks().into_iter().flat_map(|it| outermost(it)).collect()
            }
        })
        .collect()
}

/// How many loops of the user's no other loop is around.
pub fn nests(raised: &Raised) -> usize {
    outermost(&raised.region.body).into_iter().filter(|stmt| loops_in(raised, stmt.alone()) == Loops::Written).count()
}

/// Whether all its loops are within one of a library's whose iterations cannot be counted.
pub fn goes_row_by_row(raised: &Raised) -> bool {
    let is_theirs = |stmt: &&Stmt| matches!(stmt, Stmt::Loop(_, _, at) if raised.spots[at.0 as usize].frames.iter().any(|it| it.is_from_registry()));
    nests(raised) > 0
        && outermost(&raised.region.body)
            .iter()
            .filter(|it| loops_in(raised, it.alone()) == Loops::Written)
            .all(is_theirs)
}

/// Whether it touches the user's arrays before its first loop or after its last, or fills an array that it hands over.
/// On a GPU each of those is a launch, and a large zeroed array costs the plain code nothing. A fill that is overwritten is left out.
pub fn has_loose_ends(raised: &Raised) -> bool {
    let mut body = raised.region.body.clone();
    drop_overwritten(&mut body);
    let all = outermost(&body);
    let is_nest = |stmt: &&Stmt| loops_in(raised, stmt.alone()) == Loops::Written;
    let ends = all.iter().take_while(|it| !is_nest(it)).chain(all.iter().rev().take_while(|it| !is_nest(it)));
    let buffer = |array| {
        if let Storage::Buffer(buffer) = raised.region.array(array).storage {
            Some(&raised.places[&raised.buffers[buffer.0 as usize]])
        } else {
            None
        }
    };
    ends.map(|stmt| (stmt.is_loop(), visit::Effects::of(stmt.alone()))).any(|(is_loop, effects)| match is_loop {
        true => effects
            .stored
            .iter()
            .filter_map(|&it| buffer(it))
            .any(|place| matches!(place.kind, PlaceKind::Heap | PlaceKind::Result)),
        false => effects.arrays().any(|it| buffer(it).is_some()),
    })
}

/// Whether a region that a plain loop calls does more than the call costs: it neither has a handful of iterations, nor
/// copies rows with fewer loops than it takes to go through them.
pub fn pays_per_call(raised: &Raised) -> bool {
    let (trips, depth) = measure(&raised.region.body);
    trips > MAX_TRIVIAL_TRIPS && (depth > 1 || !copies_rows(raised))
}

/// The most iterations in a block, and how deep its loops nest.
fn measure(block: &[Stmt]) -> (i128, usize) {
    let mut most = (0, 0);
    for stmt in outermost(block) {
        let (trips, body) = match stmt {
            Stmt::For(counted) => (counted.trips(), &counted.body),
            Stmt::Loop(body, ..) => (None, body),
            _ => continue,
        };
        let inner = measure(body);
        most = (trips.unwrap_or(i128::MAX).saturating_mul(inner.0.max(1)).max(most.0), (inner.1 + 1).max(most.1));
    }
    most
}

/// Whether the host copies arrays that are inside the elements of another.
pub fn copies_rows(raised: &Raised) -> bool {
    raised.buffers.iter().any(|place| raised.places[place].rows.is_some())
}

/// Whether the first loop of a region is itself parallel.
pub fn starts_parallel(raised: &Raised, settings: &Settings) -> bool {
    let (mut region, mut order) = (raised.region.clone(), Some(Order::Parallel));
    visit::each_mut(&mut region.body, &mut |stmt| match stmt {
        Stmt::For(counted) => counted.hints.order = order.take().or(counted.hints.order),
        Stmt::Loop(_, hints, _) => hints.order = order.take().or(hints.order),
        _ => {}
    });
    cache::probe(&region, settings).is_ok()
}

/// The region with its incidental loops kept in order.
pub fn essence(raised: &Raised) -> Region {
    let mut region = raised.region.clone();
    visit::each_mut(&mut region.body, &mut |stmt| {
        if is_incidental(raised, stmt)
            && let Stmt::For(counted) = stmt
        {
            counted.hints.order = counted.hints.order.or(Some(Order::Sequential));
        }
    });
    region
}

/// Whether all its arrays are of a small size that is known at build time.
pub fn is_tiny(raised: &Raised) -> bool {
    let is_small = |array: &Array| array.count().as_int().is_some_and(|count| count <= MAX_TRIVIAL_TRIPS);
    !raised.region.arrays.is_empty() && raised.region.arrays.iter().all(is_small)
}
