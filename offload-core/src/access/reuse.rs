//! Finds the loads of a nest that several points share, or that run against the grain, so that a tile can hold them.
//!
//! Only subscripts are looked at, so a min-plus product or a distance matrix is treated like a matrix product.

use super::flow::{can_abandon, surely_run};
use super::nest::Nest;
use super::strides::{Along, Stride};
use crate::ir::visit::Effects;
use crate::ir::{Access, Block, Expr, For, Operators, Ranges, Region, Stmt, Storage, Ty, Unroll, Var, visit};
use crate::model::poly::Poly;
use crate::model::work;
use std::collections::{BTreeSet, HashMap};

/// The longest run of a loop's iterations that a tile holds for the sake of a hint.
const MAX_UNROLL: u32 = 32;
/// The most operands of a contraction, which is enough for a 3 x 3 filter, and the most nodes that one has.
const MAX_OPERANDS: usize = 20;
const MAX_NODES: usize = 200;

/// A nest's body as `before; for l { .. }; after`, where the points of a tile can run `l` in step.
pub struct Split {
    pub before: Block,
    pub l: For,
    pub after: Block,
    /// The variables that `before` declares and that the rest uses.
    pub kept: Vec<Var>,
    /// Loads of `l`, or arithmetic on them, that depend on the axes, `l`'s variable and values from outside alone.
    pub operands: Vec<Expr>,
    /// Whether the start and the end of `l` differ between the points of a tile.
    pub ragged: [bool; 2],
}

/// A split whose loop has operands that do not depend on axis `x`, and others that do not depend on axis `y`.
pub struct Contraction {
    pub split: Split,
    pub y: usize,
    pub x: usize,
}

pub fn uses(operand: &Expr, var: Var) -> bool {
    operand.uses(&|v| v == var)
}

fn loads(expr: &Expr) -> Vec<&Access> {
    let mut all = Vec::new();
    expr.visit(&mut |e| all.extend(if let Expr::Load(access) = e { Some(access) } else { None }));
    all
}

impl Split {
    /// `before`, with the kept variables assigned instead of declared.
    pub fn assigning(&self) -> Block {
        let assign = |stmt: &Stmt| match stmt {
            Stmt::Let(var, value) if self.kept.contains(var) => Stmt::set(*var, value.clone()),
            _ => stmt.clone(),
        };
        self.before.iter().map(assign).collect()
    }

    pub fn zeroed(&self) -> Block {
        self.kept.iter().map(|&var| Stmt::Let(var, Expr::Const(var.ty, 0))).collect()
    }

    /// The 32-bit registers that a point keeps during the loop.
    pub fn registers(&self) -> u32 {
        let effects = Effects::of(&self.l.body);
        effects.free().filter(|var| self.kept.contains(var)).map(|var| var.ty.bits().div_ceil(32)).sum::<u32>().max(1)
    }

    /// The operations of one iteration, once the operands are at hand.
    pub fn operations(&self) -> f64 {
        let mut body = self.l.body.clone();
        replace_operands(&mut body, &self.operands.iter().map(|e| (e, self.l.var.into())).collect::<Vec<_>>());
        self.operands.len() as f64 + work::size(&body)
    }

    /// The iterations that some point of a box runs, and those that all do.
    pub fn iterations(&self, points: Ranges) -> [[Expr; 2]; 2] {
        let bounds = [&self.l.start, &self.l.end].map(|e| e.interval(points).expect("a split's bounds are monotone"));
        let [[earliest, latest], [soonest, last]] = bounds;
        [[earliest, last], [latest, soonest]]
    }

    /// Whether a point of a box may read `operand`, in terms of the operand's own variables. `None` if all do.
    pub fn needs(&self, nest: &Nest, operand: &Expr, points: Ranges) -> Option<Expr> {
        let others: Vec<_> = points.iter().filter(|range| !uses(operand, range.0)).cloned().collect();
        let reads = self.runs(true).into_iter().fold(nest.within_box(), |all, test| all & test);
        (reads != Expr::TRUE).then(|| reads.may_hold(&others))
    }

    /// The tests of whether a point has the current iteration, which it always has except at an `edge`.
    fn runs(&self, edge: bool) -> Vec<Expr> {
        let tests = [self.l.var.at_least(&self.l.start), self.l.var.below(&self.l.end)];
        tests.into_iter().zip(self.ragged).filter(|test| edge && test.1).map(|test| test.0).collect()
    }

    /// The loop's body for a point that counts only if `inside`, with the operands in `tiles` replaced. At an `edge`,
    /// the point may not have this iteration.
    pub fn step(&self, tiles: &[(&Expr, Expr)], inside: Expr, edge: bool) -> Block {
        let mut body = self.l.body.clone();
        replace_operands(&mut body, &tiles.iter().map(|(e, _)| (*e, Expr::Const(e.ty(), 0))).collect::<Vec<_>>());
        // Arithmetic on the zeros that pad a tile does no harm.
        let direct = !Effects::of(&body).loaded.is_empty();
        let harmless = !direct && !visit::any(&self.l.body, &|stmt| stmt.is_check() || stmt.is_loop());
        let runs = self.runs(edge).into_iter().fold(if harmless { Expr::TRUE } else { inside }, |all, test| all & test);
        body.clone_from(&self.l.body);
        replace_operands(&mut body, tiles);
        if runs == Expr::TRUE && harmless { body } else { vec![Stmt::when(runs, vec![Stmt::Unit(body)])] }
    }
}

pub fn replace_operands(block: &mut Block, tiles: &[(&Expr, Expr)]) {
    visit::replace(block, &mut |e| tiles.iter().find(|(staged, _)| *staged == e).map(|(_, value)| value.clone()));
}

/// Writes out the variables of `body` whose values `wanted` accepts. The body stores nothing.
fn inline(body: &mut Block, wanted: &dyn Fn(&Expr) -> bool) {
    let (mutable, mut values) = (Effects::of(body).assigned, HashMap::new());
    body.retain_mut(|stmt| {
        visit::substitute(std::slice::from_mut(stmt), &values);
        let Stmt::Let(var, value) = stmt else { return true };
        let goes = !mutable.contains(var) && value.nodes() <= MAX_NODES && wanted(value);
        values.extend(goes.then(|| (*var, value.clone())));
        !goes
    });
}

pub fn is_regular(l: &For) -> bool {
    l.var.ty == Ty::I64 && !l.inclusive && l.step.as_int() == Some(1)
}

/// The loads that `block` always does, and that may be done ahead of it for a whole tile of `nest`. No array of
/// theirs is one that `earlier` code stores to.
pub fn stageable(region: &Region, nest: &Nest, block: &[Stmt], earlier: &[Stmt], also: &[Var]) -> Vec<Expr> {
    let (effects, stored) = (Effects::of(&nest.body), Effects::of(earlier).stored);
    let declared = effects.declared.iter().copied().chain(Effects::of(block).declared);
    let inner: BTreeSet<Var> = declared.filter(|var| !also.contains(var)).collect();
    let mut found = Vec::new();
    for stmt in surely_run(block) {
        visit::own_accesses(stmt, &mut |access, writes| {
            let regular = access.index.iter().all(|e| !e.loads() && !e.uses(&|var| inner.contains(&var)));
            let shared =
                region.array(access.array).storage != Storage::Local || !effects.allocated.contains(&access.array);
            let load = Expr::Load(access.clone());
            if !writes && regular && shared && !stored.contains(&access.array) && !found.contains(&load) {
                found.push(load);
            }
        });
    }
    found
}

/// One loop for all iterations of perfectly nested ones, such as those over a filter's channels, rows and columns.
/// Also gives its length for when no loop is empty.
fn merged(region: &mut Region, l: &For, uniform: &dyn Fn(&Expr) -> bool) -> Option<(For, Expr)> {
    let (Stmt::For(inner), values) = l.body.split_last()? else { return None };
    let fixed = |l: &For| is_regular(l) && !l.open && l.hints.unroll.is_none() && uniform(&l.start) && uniform(&l.end);
    let movable = |stmt: &Stmt| matches!(stmt, Stmt::Let(_, value) if value.ty().is_int() && !value.loads());
    let mutable = Effects::of(&l.body).assigned;
    let constant = values.iter().all(movable) && Effects::of(values).free().all(|var| !mutable.contains(&var));
    (fixed(l) && fixed(inner) && constant && Effects::of(values).declared.is_disjoint(&mutable)).then_some(())?;
    let (inner, len) = merged(region, inner, uniform).unwrap_or_else(|| ((**inner).clone(), &inner.end - &inner.start));
    let both = region.counter();
    let mut body = [values, &inner.body].concat();

    // A subscript that runs on from one inner loop into the next needs no division.
    let through = HashMap::from([(l.var, l.start.clone()), (inner.var, &inner.start + both)]);
    let runs_on = |poly: Poly| Some(poly.slope(l.var)? == poly.slope(inner.var)?.times(&Poly::of(&len)?)?);
    visit::map_accesses(&mut body, &mut |access| {
        for subscript in access.index.iter_mut().filter(|e| Poly::of(e).and_then(runs_on) == Some(true)) {
            *subscript = subscript.substitute(&through);
        }
    });
    let outer = (Expr::from(both).cast(Ty::U64) / len.clone().cast(Ty::U64)).cast(Ty::I64);
    let own = [Stmt::Let(l.var, &l.start + &outer), Stmt::Let(inner.var, &inner.start + both - outer * &len)];
    let end = l.count() * inner.count();
    Some((For::new(both, Expr::index(0), end, [&own, &body[..]].concat(), l.origin), (&l.end - &l.start) * len))
}

/// Splits the body at a loop whose bounds depend on nothing in the body, and at most monotonely on `tiled`.
pub fn split(region: &mut Region, nest: &Nest, tiled: &[Var]) -> Option<Split> {
    split_where(region, nest, tiled, true)
}

/// Like `split`, whatever the operands. With `merge`, nested loops become one.
pub fn split_where(region: &mut Region, nest: &Nest, tiled: &[Var], merge: bool) -> Option<Split> {
    let declared = Effects::of(&nest.body).declared;
    let outside = |e: &Expr| !e.loads() && !e.uses(&|var| declared.contains(&var));
    let varies = |e: &Expr| e.uses(&|var| tiled.contains(&var));
    let any_box: Vec<_> = tiled.iter().map(|&var| (var, [0, 1].map(Expr::index))).collect();
    nest.body.iter().enumerate().find_map(|(at, stmt)| {
        let (Stmt::For(l), before) = (stmt, &nest.body[..at]) else { return None };
        let mut l = merge
            .then(|| merged(region, l, &|e| outside(e) && !varies(e)))
            .flatten()
            .map_or_else(|| (**l).clone(), |merged| merged.0);
        let effects = Effects::of(&l.body);
        let bounded = [&l.start, &l.end].iter().all(|e| outside(e) && e.interval(&any_box).is_some());
        // A tile cannot stop at a failure.
        let endless = (l.open || nest.axes[0].open) && visit::any(&nest.body, &Stmt::is_check);
        let long = l.trips().is_none_or(|trips| trips >= 8 || !merge)
            && l.unroll_factor().is_none_or(|factor| factor <= MAX_UNROLL);
        let simple =
            effects.stored.is_empty() && visit::escape(&l.body).is_none() && l.hints.unroll != Some(Unroll::Full);
        let self_contained = !can_abandon(before) && !before.iter().any(|s| matches!(s, Stmt::Alloc(_)));
        (is_regular(&l) && !endless && bounded && long && simple && self_contained).then_some(())?;

        let free = |var: Var| var == l.var || !(declared.contains(&var) || effects.declared.contains(&var));
        inline(&mut l.body, &|e| e.ty().is_int() && !e.loads() && !e.uses(&|var| !free(var)));
        let later: Vec<Var> = Effects::of(&nest.body[at..]).free().collect();
        let kept = before.iter().filter_map(Stmt::declares).filter(|var| later.contains(var)).collect();
        // A tile of a ragged loop holds elements that no point reads, and that another thread may be writing.
        let ragged = [varies(&l.start), varies(&l.end)];
        let earlier = if ragged.contains(&true) { &nest.body } else { before };
        let operands = stageable(region, nest, &l.body, earlier, &[l.var]);
        let split = Split { before: before.to_vec(), after: nest.body[at + 1..].to_vec(), kept, operands, ragged, l };
        (!merge || split.operands.iter().any(|operand| uses(operand, split.l.var))).then_some(split)
    })
}

pub fn contraction(region: &mut Region, nest: &Nest) -> Option<Contraction> {
    let x = nest.axes.len() - 1;
    let long = |at: usize| nest.axes[at].len().as_int().is_none_or(|len| len >= 8);
    (nest.axes.iter().all(|axis| axis.unroll.is_none()) && long(x)).then_some(())?;
    (0..x).rev().filter(|&y| long(y)).find_map(|y| {
        let (down, across) = (nest.axes[y].var, nest.axes[x].var);
        let mut split = split(region, nest, &[down, across])?;
        let mut inner = Effects::of(&nest.body).declared;
        inner.extend(Effects::of(&split.l.body).declared);
        inner.remove(&split.l.var);

        // Arithmetic on one side's loads, as in `alpha * a[i][k]`, is done once, on the way into the tile.
        let stageable = std::mem::take(&mut split.operands);
        let one_sided = |e: &Expr| {
            let unstaged = e.any(&|part| matches!(part, Expr::Load(_)) && !stageable.contains(part));
            !(unstaged || e.uses(&|var| inner.contains(&var)) || (uses(e, down) && uses(e, across)))
        };
        inline(&mut split.l.body, &one_sided);
        visit::each(&split.l.body, &mut |stmt| {
            let mut pending = stmt.exprs();
            while let Some(e) = pending.pop() {
                if !(e.loads() && one_sided(e) && e.ty() != Ty::Bool && e.ty().bits() <= 64) {
                    pending.extend(e.children());
                } else if uses(e, split.l.var) && !split.operands.contains(e) {
                    split.operands.push(e.clone());
                }
            }
        });
        let both = [down, across].iter().all(|&var| split.operands.iter().any(|operand| uses(operand, var)));
        (both && split.operands.len() <= MAX_OPERANDS && split.registers() <= 8).then_some(Contraction { split, y, x })
    })
}

/// Whether `operand` moves less along `a` than along `b`.
pub fn runs_along(region: &Region, operand: &Expr, a: Var, b: Var) -> bool {
    let rank = |var| {
        let along = Along::new(region, &[], var);
        let ranks = loads(operand).into_iter().filter_map(|access| match along.stride(access) {
            Stride::Zero => None,
            Stride::Unit => Some(0),
            Stride::Short => Some(1),
            Stride::Long | Stride::Unknown => Some(2),
        });
        ranks.max().unwrap_or(3)
    };
    rank(a) < rank(b)
}

/// Hands the value of `operand` at `point` to `take`, if `wanted` holds. The guards vouch only for what the nest
/// itself reads, so where it is only perhaps `needed`, its subscripts are tested too.
pub fn fetch(
    region: &Region,
    operand: &Expr,
    point: &HashMap<Var, Expr>,
    wanted: Expr,
    needed: Option<&Expr>,
    take: impl FnOnce(Expr) -> Stmt,
) -> Stmt {
    let operand = operand.substitute(point);
    let mut exists = needed.iter().fold(wanted, |all, needed| all & needed.substitute(point));
    for access in loads(&operand).into_iter().filter(|_| needed.is_some()) {
        let dims = access.index.iter().zip(&region.array(access.array).dims);
        exists = dims.fold(exists, |all, (e, dim)| all & e.below(&dim.len));
    }
    Stmt::when(exists, vec![take(operand)])
}
