//! Cuts loop nests into the statements that the scheduler moves around.
//!
//! A leaf is self-contained. The values that it shares with others are computed again in each of them where that
//! gives the same result; otherwise everything from a variable's declaration to its last use stays in one leaf.

use crate::access::flow::can_abandon;
use crate::ir::visit::Effects;
use crate::ir::{Block, Expr, For, Order, Stmt, Unroll, Var, visit};
use crate::model::facts::{Domain, Precision};
use crate::model::{Model, facts};
use crate::simplify;
use crate::transform::distribute::stores_apart;
use std::collections::{BTreeSet, HashMap};

/// An inner loop of at most this many iterations, such as one over colour channels, is no axis of its own.
const FEW_TRIPS: i128 = 8;

#[derive(Clone)]
pub struct LeafStatement {
    /// The loops that were opened around it, with empty bodies.
    pub loops: Vec<For>,
    /// The position of each of those loops, and then of the leaf, in source order.
    pub place: Vec<usize>,
    pub domain: Domain,
    pub body: Block,
}

impl LeafStatement {
    pub fn iters(&self) -> Vec<Var> {
        self.loops.iter().map(|l| l.var).collect()
    }

    /// Whether the bodies are straight code that differs only in its names.
    pub fn does_the_same(&self, other: &LeafStatement) -> bool {
        let names = |leaf: &LeafStatement| {
            leaf.iters().into_iter().chain(leaf.body.iter().filter_map(Stmt::declares)).collect::<Vec<_>>()
        };
        let pairs: HashMap<Var, Var> = names(other).into_iter().zip(names(self)).collect();
        let mut body = other.body.clone();
        (self.loops.len(), self.body.len()) == (other.loops.len(), body.len())
            && pairs.iter().all(|(a, b)| a.ty == b.ty)
            && {
                visit::rename(&mut body, &pairs);
                self.body.iter().zip(&body).all(|pair| match pair {
                    (Stmt::Let(a, x), Stmt::Let(b, y)) => (a, x) == (b, y),
                    (Stmt::Store(a, x), Stmt::Store(b, y)) => (a, x) == (b, y),
                    _ => false,
                })
            }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Opening {
    /// Open only perfectly nested parallel loops, which gives one leaf.
    Perfect,
    Full,
    /// Like `Full`, and branches without loops that store are opened too, as for a diagonal.
    Branches,
    /// Like `Full`, but no branch is opened, and statements stay together only if they store to the same place.
    Sweeps,
}

/// The leaves of `loops`, which have affine bounds and carry no variable.
pub fn cut(model: &Model, loops: &[&For], around: &Domain, opening: Opening) -> Vec<LeafStatement> {
    let mutable = loops.iter().flat_map(|l| Effects::of(&l.body).assigned).collect();
    let mut cutter =
        Cutter { model, opening, mutable, leaves: Vec::new(), loops: Vec::new(), place: Vec::new(), count: 0 };
    for l in loops {
        cutter.open(l, around, &[]);
    }
    cutter.leaves.iter_mut().for_each(|leaf| leaf.body = simplify::prune(std::mem::take(&mut leaf.body), &[]));
    cutter.leaves
}

struct Cutter<'a> {
    model: &'a Model,
    opening: Opening,
    mutable: BTreeSet<Var>,
    leaves: Vec<LeafStatement>,
    loops: Vec<For>,
    place: Vec<usize>,
    count: usize,
}

impl Cutter<'_> {
    fn open(&mut self, l: &For, around: &Domain, prefix: &[Stmt]) {
        self.count += 1;
        self.place.push(self.count);
        self.loops.push(l.with_body(Vec::new()));
        self.block(&l.body, &around.and(&self.model.facts.loops[&l.var]), prefix, self.model.is_plainly_parallel(l));
        self.loops.pop();
        self.place.pop();
    }

    /// `prefix` holds the earlier statements that every leaf repeats. With `merge`, neighbouring leaves become one.
    fn block(&mut self, block: &[Stmt], domain: &Domain, prefix: &[Stmt], merge: bool) {
        let apart = matches!(self.opening, Opening::Full | Opening::Branches).then(|| stores_apart(block)).flatten();
        let block = apart.as_deref().unwrap_or(block);
        let effects: Vec<Effects> = block.iter().map(|stmt| Effects::of(stmt.alone())).collect();
        let repeatable = self.repeatable(block, &effects);
        let is_value = |at: usize| repeatable[at] && matches!(block[at], Stmt::Let(..));
        let work: Vec<usize> = (0..block.len()).filter(|&at| !is_value(at)).collect();
        let whole = self.opening == Opening::Perfect && !matches!(work[..], [only] if self.opens(&block[only]));

        let (mut prefix, mut at, mut growing) = (prefix.to_vec(), 0, false);
        while at < block.len() {
            let end = if whole { block.len() } else { group_end(block, &effects, &repeatable, at) };
            match &block[at..end] {
                [stmt] if is_value(at) && !whole => {
                    if let Some(leaf) = self.leaves.last_mut().filter(|_| growing) {
                        leaf.body.push(stmt.clone());
                    }
                }
                [stmt] if !whole && self.opens(stmt) => {
                    growing = false;
                    match stmt {
                        Stmt::For(l) => self.open(l, domain, &prefix),
                        _ => {
                            for (position, branch) in
                                stmt.blocks().into_iter().enumerate().filter(|(_, b)| !b.is_empty())
                            {
                                self.block(
                                    branch,
                                    &domain.and(&self.model.facts.within(stmt, position)),
                                    &prefix,
                                    merge,
                                );
                            }
                        }
                    }
                }
                group => match self
                    .leaves
                    .last_mut()
                    .filter(|leaf| growing && (self.opening != Opening::Sweeps || store_alike(&leaf.body, group)))
                {
                    Some(leaf) => leaf.body.extend_from_slice(group),
                    None => {
                        self.count += 1;
                        let (place, body) = ([&self.place[..], &[self.count]].concat(), [&prefix, group].concat());
                        self.leaves.push(LeafStatement {
                            loops: self.loops.clone(),
                            place,
                            domain: domain.clone(),
                            body,
                        });
                        growing = merge;
                    }
                },
            }
            prefix.extend((at..end).filter(|&at| repeatable[at]).map(|at| block[at].clone()));
            at = end;
        }
    }

    /// For each statement, whether it does the same when it runs again anywhere later in the block.
    fn repeatable(&self, block: &[Stmt], effects: &[Effects]) -> Vec<bool> {
        let allocated: BTreeSet<_> = effects.iter().flat_map(|e| &e.allocated).collect();
        let mut pinned = self.mutable.clone();
        let flags = block.iter().enumerate().map(|(at, stmt)| {
            let own = &effects[at];
            let pure = !visit::any(stmt.alone(), &|s| !matches!(s, Stmt::Let(..) | Stmt::Check(_) | Stmt::If(..)));
            let stale =
                |array| allocated.contains(array) || effects[at..].iter().any(|later| later.stored.contains(array));
            let repeatable = pure
                && own.read.is_disjoint(&pinned)
                && own.declared.is_disjoint(&pinned)
                && !own.loaded.iter().any(stale);
            if !repeatable {
                pinned.extend(stmt.declares());
            }
            repeatable
        });
        flags.collect()
    }

    fn opens(&self, stmt: &Stmt) -> bool {
        let facts = &self.model.facts;
        match stmt {
            Stmt::For(l) if facts.is_iter(l.var) && l.trips().is_none_or(|trips| trips > FEW_TRIPS) => {
                match self.opening {
                    Opening::Perfect => self.model.is_plainly_parallel(l),
                    _ if l.open => self.model.is_plainly_parallel(l) && l.hints.unroll != Some(Unroll::Full),
                    _ => l.hints.unroll != Some(Unroll::Full) && l.hints.order != Some(Order::Sequential),
                }
            }
            Stmt::If(Expr::Var(cond), yes, no)
                if visit::any(stmt.alone(), &|s| {
                    matches!(s, Stmt::For(_)) || (self.opening == Opening::Branches && s.stores().is_some())
                }) =>
            {
                let small =
                    |name: &String| facts::monomial(name).is_some_and(|vars| vars.iter().all(|&v| facts.is_small(v)));
                let exact = |d: &Domain| d.precision == Precision::Exact && d.set.names().iter().all(small);
                let is_wanted = match self.opening {
                    Opening::Perfect => yes.is_empty() || no.is_empty(),
                    Opening::Full | Opening::Branches => true,
                    Opening::Sweeps => false,
                };
                is_wanted && facts.branches.get(cond).is_some_and(|both| both.iter().all(exact))
            }
            _ => false,
        }
    }
}

/// The end of the shortest run of statements from `start` on which no later one depends through a variable.
fn group_end(block: &[Stmt], effects: &[Effects], repeatable: &[bool], start: usize) -> usize {
    let (mut at, mut end) = (start, start + 1);
    while at < end {
        let last_use = |uses: &dyn Fn(&Effects) -> bool| effects.iter().rposition(uses).map_or(0, |last| last + 1);
        end = end.max(match &block[at] {
            _ if repeatable[at] => 0,
            Stmt::Let(var, _) => last_use(&|e| e.read.contains(var) || e.assigned.contains(var)),
            Stmt::Alloc(array) => last_use(&|e| e.arrays().any(|used| used == *array)),
            // What follows a check relies on it.
            stmt if can_abandon(stmt.alone()) => block.len(),
            _ => 0,
        });
        at += 1;
    }
    end
}

fn store_alike(a: &[Stmt], b: &[Stmt]) -> bool {
    let [a, b] = [a, b].map(|block| block.iter().find_map(Stmt::stores));
    a.zip(b).is_none_or(|(a, b)| a.index == b.index)
}
