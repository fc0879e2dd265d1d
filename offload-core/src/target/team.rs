//! Spreads an inner loop over a team: the SIMD lanes of one CPU thread, or the threads of one GPU block.

use super::Target;
use super::private::{Part, Unchecked};
use super::simd::Choice;
use crate::ir::{Block, Expr, For, Operators, Order, Stmt, Storage, Ty, UnOp, Unroll, Var, visit, visit::Effects};
use crate::model::carried::{self, Carry};
use crate::model::polls::has_polls;
use crate::model::poly::Poly;
use crate::schedule::strides::Along;

pub const WARP: i64 = 32;
/// A loop that is known to be shorter than this is left to one member.
pub const FEW_TRIPS: i128 = 16;
/// Fewer iterations than this are done sooner one by one than combined from lanes.
const FEW_MASKED: i64 = 8;

/// A GPU block, whose size is a multiple of `WARP`.
#[derive(Clone, Copy)]
pub struct Team {
    pub thread: Var,
    pub size: Var,
}

/// Whether all accesses to each array that `l` changes are written alike, and move on with every iteration.
fn keeps_to_own_elements(l: &For) -> bool {
    let effects = Effects::of(&l.body);
    let changes = |var| effects.declared.contains(&var) || effects.assigned.contains(&var);
    let moves =
        |e: &Expr| Poly::of(e).and_then(|poly| poly.slope(l.var)?.as_constant()).is_some_and(|slope| slope != 0);
    effects.changed().all(|array| {
        let mut touches = Vec::new();
        visit::each_access(&l.body, &mut |access, _| touches.extend((access.array == array).then_some(access)));
        let own = touches[0].index.iter().any(|e| moves(e) && !e.uses(&changes));
        own && touches.iter().all(|access| *access == touches[0])
    })
}

impl Target<'_> {
    /// What `l` carries, if its iterations can be dealt out in any order.
    pub(super) fn spreadable(&self, l: &For) -> Option<Vec<Carry>> {
        self.spreadable_if(l, &|var| self.model.may_reorder(var))
    }

    pub(super) fn spreadable_if(&self, l: &For, may_reorder: &dyn Fn(Var) -> bool) -> Option<Vec<Carry>> {
        let independent = l.independent || keeps_to_own_elements(l);
        let regular = l.step.as_int() == Some(1)
            && l.hints.order != Some(Order::Sequential)
            && l.hints.unroll != Some(Unroll::Full);
        (independent
            && regular
            && l.trips().is_none_or(|trips| trips >= FEW_TRIPS)
            && visit::escape(&l.body).is_none())
        .then_some(())?;
        let carries = carried::classify(l, may_reorder).ok()?;
        carries.iter().all(|carry| !matches!(carry, Carry::Fold(fold) if fold.observed)).then_some(carries)
    }

    /// Whether `block` holds a loop that a team can share, and that walks through neighbouring memory. Threads
    /// do not agree on the outcome of a poll, so they cannot run code that has one in step.
    pub(super) fn has_team_loop(&self, block: &[Stmt]) -> bool {
        self.finds_team_loop(block) && !has_polls(block)
    }

    fn finds_team_loop(&self, block: &[Stmt]) -> bool {
        block.iter().any(|stmt| match stmt {
            Stmt::For(l)
                if self.suits_team(l) && Along::new(&self.model.region, &l.body, l.var).locality(&l.body) > 0.0 =>
            {
                true
            }
            Stmt::Loop(body, ..) if visit::any(body, &Stmt::is_check) => false,
            _ => stmt.blocks().into_iter().any(|inner| self.finds_team_loop(inner)),
        })
    }

    /// How many loops deep the deepest code of `block` is that a team cannot share.
    pub(super) fn depth_alone(&self, block: &[Stmt]) -> usize {
        let of = |stmt: &Stmt| match stmt {
            Stmt::For(l) if self.suits_team(l) && !self.has_team_loop(&l.body) => 0,
            _ => {
                let inner = stmt.blocks().into_iter().map(|inner| self.depth_alone(inner)).max().unwrap_or(0);
                inner + usize::from(stmt.is_loop() && (inner > 0 || !self.has_team_loop(stmt.alone())))
            }
        };
        block.iter().map(of).max().unwrap_or(0)
    }

    /// Each GPU thread has its own copy of a local array, so a loop that fills one cannot be shared.
    pub(super) fn suits_team(&self, l: &For) -> bool {
        let local = |array| self.model.region.array(array).storage == Storage::Local;
        (self.device != super::Device::Gpu || !Effects::of(&l.body).changed().any(local))
            && self.spreadable(l).is_some()
    }

    /// Leaves the combination of all `lanes` copies of `parts` in each lane.
    pub(super) fn butterfly(&mut self, parts: &[Part], lanes: u32) -> Block {
        let mut out = Vec::new();
        for mask in (0..lanes.ilog2()).rev().map(|bit| 1 << bit) {
            for part in parts {
                let exchange = |&var: &Var| Expr::unary(UnOp::Exchange(mask), var.into());
                let other: Vec<Expr> = part.own.iter().map(|var| self.bind(&mut out, exchange(var))).collect();
                out.extend(part.merge(&other));
            }
        }
        out
    }

    fn commit(&mut self, parts: &[Part]) -> Block {
        let mut out = Vec::new();
        for part in parts {
            let first = |&var: &Var| Expr::unary(UnOp::FirstLane, var.into());
            let copy: Vec<Expr> = part.own.iter().map(|var| self.bind(&mut out, first(var))).collect();
            out.extend(part.apply(&copy));
        }
        out
    }

    /// `l` on SIMD lanes, for a loop that carries something. The last few iterations are masked, or follow one by one.
    pub(super) fn on_lanes(&mut self, l: &For, carries: &[Carry], choice: Choice) -> Block {
        let lanes = if l.hints.unroll.is_some() { choice.narrow } else { choice.wide };
        let Unchecked { before: mut out, body, carries, after } = self.unchecked(l, carries);
        let (lane, base, counter, rest) = (self.counter(), self.counter(), self.counter(), self.counter());
        let count = self.bind(&mut out, l.count());
        let whole = self.bind(&mut out, &count & -i64::from(lanes));

        let mut own = l.iteration(counter.into(), body.clone());
        visit::freshen(self.region(), &mut own);
        let parts = self.privatise(&mut own, &carries, counter);
        let unroll = Some(Unroll::By(l.unroll_factor().unwrap_or(1)));
        let mut together: Block = parts.iter().flat_map(Part::declare).collect();
        let bulk = self.beside(counter, own.clone(), lanes > choice.narrow);
        let round = [vec![Stmt::Let(counter, base + lane)], bulk].concat();
        together.push(
            Stmt::repeat(base, Expr::index(0), whole.clone(), Expr::index(lanes.into()), unroll, round).opened(l.open),
        );
        if choice.maskable {
            let wanted = Expr::from(lane).cast(Ty::I32).below((&count - &whole).cast(Ty::I32));
            let last = vec![Stmt::Let(counter, &whole + lane), Stmt::when(wanted, vec![Stmt::Unit(own)])];
            together.push(Stmt::when((&whole).below(&count), last));
        }
        together.extend([self.butterfly(&parts, lanes), self.commit(&parts)].concat());

        let enough = (&count).at_least(if choice.maskable { FEW_MASKED } else { lanes.into() });
        let done = Expr::select(enough.clone(), if choice.maskable { count.clone() } else { whole }, Expr::index(0));
        out.push(Stmt::when(enough, vec![Stmt::Lanes(lane, lanes, together)]));
        out.push(Stmt::repeat(rest, done, count, Expr::index(1), Some(Unroll::By(1)), l.iteration(rest.into(), body)));
        [out, after].concat()
    }

    /// `block` for all threads of a team, which compute the same scalars and share its loops.
    pub(super) fn as_team(&mut self, block: Block, team: Team) -> Block {
        let mut out = Vec::new();
        for mut stmt in block {
            let region = &self.model.region;
            let shared_stores =
                Effects::of(stmt.alone()).changed().any(|array| region.array(array).storage != Storage::Local);
            let fence = shared_stores.then_some(Stmt::Barrier);
            match &stmt {
                Stmt::For(l) if self.suits_team(l) && !self.has_team_loop(&l.body) => {
                    let spread = self.on_threads(l, team);
                    out.extend(fence.iter().cloned().chain(spread).chain(fence.clone()));
                }
                Stmt::Store(..) | Stmt::Update(..) if shared_stores => {
                    out.extend([Stmt::Barrier, Stmt::when(team.thread.equals(0), vec![stmt]), Stmt::Barrier]);
                }
                Stmt::Loop(body, ..) if visit::any(body, &Stmt::is_check) => out.push(self.alone_in_team(stmt, team)),
                _ => {
                    assert!(!stmt.is_poll(), "a team polls in step");
                    stmt.blocks_mut().into_iter().for_each(|inner| *inner = self.as_team(std::mem::take(inner), team));
                    out.push(stmt);
                }
            }
        }
        out.dedup_by(|a, b| matches!((a, b), (Stmt::Barrier, Stmt::Barrier)));
        out
    }

    /// A statement that all threads run in step without sharing its loops, since a failed check must end it for all.
    fn alone_in_team(&mut self, mut stmt: Stmt, team: Team) -> Stmt {
        visit::each_mut(std::slice::from_mut(&mut stmt), &mut |inner| {
            if let Stmt::For(l) = inner {
                l.hints.order = Some(Order::Sequential);
            }
        });
        stmt.blocks_mut().into_iter().for_each(|inner| *inner = self.as_team(std::mem::take(inner), team));
        stmt
    }

    fn on_threads(&mut self, l: &For, team: Team) -> Block {
        let carries = self.spreadable(l).unwrap_or_default();
        let Unchecked { before: mut out, body, carries, after } = self.unchecked(l, &carries);
        let counter = self.counter();
        let mut own = l.iteration(counter.into(), body);
        let parts = self.privatise(&mut own, &carries, counter);
        out.extend(parts.iter().flat_map(Part::declare));
        out.push(
            Stmt::repeat(counter, team.thread.into(), l.count(), team.size.into(), l.hints.unroll, own).opened(l.open),
        );
        if parts.is_empty() {
            return out;
        }

        // Each warp leaves its result in shared memory, and then each warp combines them all.
        out.extend(self.butterfly(&parts, WARP as u32));
        let (warp, lane) = (team.thread >> i64::from(WARP.ilog2()), team.thread & (WARP - 1));
        let (mut save, mut restore, mut reset) = (Vec::new(), Vec::new(), Vec::new());
        for (&var, initial) in parts.iter().flat_map(|part| part.own.iter().zip(&part.initial)) {
            let tile = self.array(var.ty, Storage::Tile, [Expr::index(WARP)]);
            out.push(Stmt::Alloc(tile));
            save.push(self.store(tile, [warp.clone()], var.into()));
            restore.push(Stmt::set(var, self.load(tile, [lane.clone()])));
            reset.push(Stmt::set(var, initial.clone()));
        }
        let mut across = vec![Stmt::when((&lane).equals(0), save), Stmt::Barrier];
        across.extend([Stmt::If((lane * WARP).below(team.size), restore, reset), Stmt::Barrier]);
        across.extend(self.butterfly(&parts, WARP as u32));
        out.push(Stmt::when(team.size.above(WARP), across));
        [out, self.commit(&parts), after].concat()
    }
}
