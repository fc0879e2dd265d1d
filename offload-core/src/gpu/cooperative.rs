//! Spreads inner loops over a crew of threads, which compute the same scalars.

use super::ahead::dealt_out;
use crate::access::flow::{can_abandon, contain};
use crate::access::independence::spreadable;
use crate::access::strides::Along;
use crate::ir::visit::Effects;
use crate::ir::{Block, Divergence, Expr, For, Operators, Order, Stmt, Storage, UnOp, Var, visit};
use crate::machine::gpu::{MAX_BLOCK, WARP};
use crate::model::polls::has_polls;
use crate::plan::Context;
use crate::transform::fence::with_barriers;
use crate::transform::reduction::{Partials, Unchecked, commit, exchange, privatise, unchecked};

/// The threads that work on one point.
#[derive(Clone)]
pub struct Crew {
    /// The thread's number in its block, whose size is a multiple of `WARP`.
    pub thread: Var,
    /// A power of two.
    pub size: Expr,
    pub layout: Layout,
    /// Whether it shares the outermost loops that it can, and not those that walk through neighbouring memory.
    pub takes_any: bool,
}

#[derive(Clone)]
pub enum Layout {
    /// A whole block. In a tile of that side, it splits into smaller crews for a loop around another.
    Block(Option<i64>),
    /// Neighbours within a warp.
    Team,
    /// One in each so many threads of a block, whose crews keep in step. With whether this one has a point.
    Column(Expr, Expr),
}

impl Crew {
    pub fn member(&self) -> Expr {
        match &self.layout {
            Layout::Block(_) => self.thread.into(),
            Layout::Team => self.thread & (&self.size - 1),
            Layout::Column(width, _) => self.thread >> log2(width),
        }
    }

    fn has_point(&self) -> Expr {
        if let Layout::Column(_, has_point) = &self.layout { has_point.clone() } else { Expr::TRUE }
    }
}

pub fn log2(power: &Expr) -> Expr {
    Expr::unary(UnOp::TrailingZeros, power.clone())
}

/// Whether `block` holds a loop that a block can share, and that walks through neighbouring memory. Threads
/// do not agree on the outcome of a poll, so they cannot run code that has one in step.
pub fn has_shared_loop(cx: &Context, block: &[Stmt]) -> bool {
    finds_loop(cx, block, false) && !has_polls(block)
}

/// Likewise for a crew that `takes_any`.
pub fn has_any_shared_loop(cx: &Context, block: &[Stmt]) -> bool {
    finds_loop(cx, block, true) && !has_polls(block)
}

fn finds_loop(cx: &Context, block: &[Stmt], takes_any: bool) -> bool {
    block.iter().any(|stmt| match stmt {
        Stmt::For(l) if can_share(cx, l) && (takes_any || Along::new(cx, &l.body, l.var).locality(&l.body) > 0.0) => {
            true
        }
        Stmt::Loop(body, ..) if visit::any(body, &Stmt::is_check) => false,
        _ => stmt.blocks().into_iter().any(|inner| finds_loop(cx, inner, takes_any)),
    })
}

/// How many loops deep the deepest code of `block` is that a block cannot share.
pub fn depth_alone(cx: &Context, block: &[Stmt]) -> usize {
    let of = |stmt: &Stmt| match stmt {
        Stmt::For(l) if is_shared(cx, l, false) => 0,
        _ => {
            let inner = stmt.blocks().into_iter().map(|inner| depth_alone(cx, inner)).max().unwrap_or(0);
            inner + usize::from(stmt.is_loop() && (inner > 0 || !has_shared_loop(cx, stmt.alone())))
        }
    };
    block.iter().map(of).max().unwrap_or(0)
}

/// Each GPU thread has its own copy of a local array, so a loop that fills one cannot be shared.
pub fn can_share(cx: &Context, l: &For) -> bool {
    let local = |array| cx.array(array).storage == Storage::Local;
    !Effects::of(&l.body).changed().any(local) && spreadable(cx.model, l).is_some()
}

/// Whether a crew shares `l` itself, and not the loops within it.
pub fn is_shared(cx: &Context, l: &For, takes_any: bool) -> bool {
    can_share(cx, l) && (takes_any || !has_shared_loop(cx, &l.body))
}

/// Whether `stmt` stores, and leaves nothing behind that the whole crew needs, so that one thread does it.
fn is_for_one(cx: &Context, stmt: &Stmt, takes_any: bool) -> bool {
    let (alone, effects) = (stmt.alone(), Effects::of(stmt.alone()));
    let is_shared_loop = |it: &Stmt| matches!(it, Stmt::For(l) if is_shared(cx, l, takes_any));
    // Within a `Loop`, a failure leaves the loops around its own too.
    let may_leave = |it: &Stmt| matches!(it, Stmt::For(l) if l.hints.order == Some(Order::Sequential) && visit::any(&l.body, &Stmt::is_check));
    !visit::any(alone, &may_leave)
        && effects.changed().next().is_some()
        && effects.changed().all(|array| cx.array(array).storage != Storage::Local)
        && effects.carried().next().is_none()
        && visit::escape(alone).is_none()
        && !can_abandon(alone)
        && !visit::any(alone, &is_shared_loop)
}

fn is_dealt_out(cx: &Context, stmt: &Stmt, takes_any: bool) -> bool {
    matches!(stmt, Stmt::For(l) if is_shared(cx, l, takes_any)) || is_for_one(cx, stmt, takes_any)
}

/// Whether crews with different values of `var` meet the same barriers in `block`.
pub fn keeps_in_step(cx: &Context, block: &[Stmt], var: Var) -> bool {
    fn within(cx: &Context, block: &[Stmt], apart: &Divergence) -> bool {
        block.iter().all(|stmt| {
            let waits = finds_loop(cx, stmt.alone(), true) || Effects::of(stmt.alone()).changed().next().is_some();
            let is_regular = || !apart.affects(stmt) && stmt.blocks().into_iter().all(|inner| within(cx, inner, apart));
            let stops = can_abandon(stmt.alone()) || visit::escape(stmt.alone()).is_some();
            is_dealt_out(cx, stmt, true) || (!stops && (!waits || is_regular()))
        })
    }
    let is_plain = !visit::any(block, &Stmt::is_unbounded) && Effects::of(block).allocated.is_empty();
    is_plain && within(cx, block, &Divergence::of_lanes(block, var))
}

/// `block` for each thread of `crew`.
pub fn cooperative(cx: &mut Context, mut block: Block, crew: &Crew) -> Block {
    // A failed check must end a `Loop` for all threads, so they do not share the loops within it.
    visit::each_mut(&mut block, &mut |stmt| match stmt {
        Stmt::Loop(body, ..) if visit::any(body, &Stmt::is_check) => visit::each_mut(body, &mut |inner| {
            if let Stmt::For(l) = inner {
                l.hints.order = Some(Order::Sequential);
            }
        }),
        _ => {}
    });
    let block = with_scalar_runs(cx, block, crew.takes_any);
    let block = with_barriers(cx, &block, &|stmt| is_dealt_out(cx, stmt, crew.takes_any));
    let code = spread(cx, block, crew);
    if matches!(crew.layout, Layout::Team) { vec![Stmt::Teams(crew.size.clone(), code)] } else { code }
}

/// `block` in which statements that end in a store, and whose variables nothing else needs, are one statement.
fn with_scalar_runs(cx: &Context, mut block: Block, takes_any: bool) -> Block {
    let mut at = block.len();
    while let Some(last) = block[..at].iter().rposition(|stmt| !stmt.blocks().is_empty() || stmt.stores().is_some()) {
        at = last;
        if !is_dealt_out(cx, &block[last], takes_any) {
            block[last]
                .blocks_mut()
                .into_iter()
                .for_each(|inner| *inner = with_scalar_runs(cx, std::mem::take(inner), takes_any));
        } else if is_for_one(cx, &block[last], takes_any) {
            let later = visit::free(&block[last + 1..]);
            let joins = |stmt: &&Stmt| {
                matches!(stmt, Stmt::Let(var, _) if !later.contains(var)) || is_for_one(cx, stmt, takes_any)
            };
            at -= block[..last].iter().rev().take_while(joins).count();
            let run = Stmt::Unit(block.drain(at..=last).collect());
            block.insert(at, run);
        }
    }
    block
}

fn spread(cx: &mut Context, block: Block, crew: &Crew) -> Block {
    let mut out = Vec::new();
    for mut stmt in block {
        match &stmt {
            Stmt::For(l) if is_shared(cx, l, crew.takes_any) => {
                out.extend(in_smaller_crews(cx, l, crew).unwrap_or_else(|| on_threads(cx, l, crew)))
            }
            _ if is_for_one(cx, &stmt, crew.takes_any) => {
                out.push(Stmt::when(crew.member().equals(0) & crew.has_point(), vec![stmt]))
            }
            _ => {
                assert!(!stmt.is_poll(), "a crew polls in step");
                stmt.blocks_mut().into_iter().for_each(|inner| *inner = spread(cx, std::mem::take(inner), crew));
                out.push(stmt);
            }
        }
    }
    out
}

/// A crew for each iteration of a tile's loop, if those have loops to share. Neighbouring threads get neighbouring memory.
fn in_smaller_crews(cx: &mut Context, l: &For, block: &Crew) -> Option<Block> {
    let Layout::Block(Some(side)) = block.layout else { return None };
    let is_plain = !l.open && Effects::of(&l.body).carried().next().is_none();
    (is_plain && has_any_shared_loop(cx, &l.body)).then_some(())?;
    let (counter, size) = (cx.counter(), Expr::index((MAX_BLOCK / side).min(WARP)));
    let is_across = Along::new(cx, &l.body, l.var).locality(&l.body) > 0.0 && !has_shared_loop(cx, &l.body);
    if is_across && side <= WARP && keeps_in_step(cx, &l.body, l.var) {
        let (own, mut code) = (counter + (block.thread & (side - 1)), Vec::new());
        let layout = Layout::Column(Expr::index(side), (&own).below(l.count()));
        let place = cx.bind(&mut code, own.min(l.count() - 1));
        let crew = Crew { size: Expr::index(MAX_BLOCK / side), layout, ..block.clone() };
        code.extend(cooperative(cx, l.iteration(place, l.body.clone()), &crew));
        return Some(vec![Stmt::rolled(counter, [Expr::index(0), l.count()], side, code)]);
    }
    let crew = Crew { size: size.clone(), layout: Layout::Team, ..block.clone() };
    let code = cooperative(cx, l.iteration(counter.into(), l.body.clone()), &crew);
    Some(vec![Stmt::rolled(counter, [block.thread >> log2(&size), l.count()], Expr::index(MAX_BLOCK) / size, code)])
}

fn on_threads(cx: &mut Context, l: &For, crew: &Crew) -> Block {
    let carries = spreadable(cx.model, l).unwrap_or_default();
    let Unchecked { before: mut out, body, carries, after } = unchecked(cx.model, l, &carries);
    let counter = cx.counter();
    let mut own = l.iteration(counter.into(), body);
    let parts = privatise(cx.model, &mut own, &carries, counter);
    out.extend(parts.iter().flat_map(Partials::declare));
    let end = cx.bind(&mut out, Expr::select(crew.has_point(), l.count(), Expr::index(0)));
    let all = For { hints: l.hints, open: l.open, ..For::new(counter, Expr::index(0), end, own, l.origin) };
    out.extend(dealt_out(cx, &all, crew));
    if parts.is_empty() {
        return out;
    }
    let width = if let Layout::Column(width, _) = &crew.layout { width.clone() } else { Expr::index(1) };
    for mask in (0..WARP.ilog2()).rev().map(|bit| 1 << bit) {
        let is_within = match crew.layout {
            Layout::Team => (&crew.size).above(i64::from(mask)),
            _ => (&width).at_most(i64::from(mask)),
        };
        out.extend((is_within != Expr::FALSE).then(|| Stmt::when(is_within, exchange(cx, &parts, mask))));
    }
    if !matches!(crew.layout, Layout::Team) {
        out.extend(across_warps(cx, &parts, crew, &width));
    }
    if !matches!(crew.layout, Layout::Column(..)) {
        return [out, commit(cx, &parts), after].concat();
    }
    out.extend(parts.iter().flat_map(|part| part.apply(&Vec::from_iter(part.own.iter().map(|&var| var.into())))));
    [out, contain(after)].concat()
}

/// Each warp leaves its results for `width` points in shared memory, and then each thread combines those of its own.
fn across_warps(cx: &mut Context, parts: &[Partials], crew: &Crew, width: &Expr) -> Block {
    let (warp, lane) = (crew.thread >> i64::from(WARP.ilog2()), crew.thread & (WARP - 1));
    let (warps, column, other) =
        ((&crew.size * width) >> i64::from(WARP.ilog2()), crew.thread & (width - 1), cx.counter());
    let (mut out, mut save, mut first, mut merge) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for part in parts {
        let mut others = Vec::new();
        for &var in &part.own {
            let lens = [MAX_BLOCK / WARP, width.as_int().map_or(WARP, |it| it as i64)];
            let tile = cx.temporary(var.ty, Storage::Tile, lens.map(Expr::index));
            out.push(Stmt::Alloc(tile));
            save.push(cx.store(tile, [warp.clone(), column.clone()], var.into()));
            first.push(Stmt::set(var, cx.load(tile, [Expr::index(0), column.clone()])));
            let value = cx.load(tile, [other.into(), column.clone()]);
            others.push(cx.bind(&mut merge, value));
        }
        merge.extend(part.merge(&others));
    }
    let rest = For::new(other, Expr::index(1), warps.clone(), merge, Default::default());
    let across = [vec![Stmt::when(lane.below(width), save), Stmt::Barrier], first, vec![rest.into(), Stmt::Barrier]];
    out.push(Stmt::when(warps.above(1), across.concat()));
    out
}
