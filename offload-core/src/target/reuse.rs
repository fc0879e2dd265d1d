//! Finds the loads of a nest that several points share, or that run against the grain, so that a tile can hold them.
//!
//! Only subscripts are looked at, so a min-plus product or a distance matrix is treated like a matrix product.

use super::Target;
use crate::ir::{Access, Block, Expr, For, Operators, Stmt, Storage, Ty, Unroll, Var, visit, visit::Effects};
use crate::model::poly::Poly;
use crate::schedule::Nest;
use crate::schedule::leaves::can_abandon;
use crate::schedule::promote::surely_run;
use crate::schedule::strides::{Along, Stride};
use std::collections::{BTreeSet, HashMap};

/// The longest run of a loop's iterations that a tile holds for the sake of a hint.
const MAX_UNROLL: u32 = 32;

/// A nest's body as `before; for l { .. }; after`, where all points of a tile run the same iterations of `l`.
pub struct Split {
    pub before: Block,
    pub l: For,
    pub after: Block,
    /// The variables that `before` declares and that the rest uses.
    pub kept: Vec<Var>,
    /// The loads of `l` whose subscripts are the axes, `l`'s variable and values from outside.
    pub loads: Vec<Access>,
}

/// A split whose loop has loads that do not depend on axis `x`, and others that do not depend on axis `y`.
pub struct Contraction {
    pub split: Split,
    pub y: usize,
    pub x: usize,
}

pub fn uses(access: &Access, var: Var) -> bool {
    access.index.iter().any(|e| e.uses(&|v| v == var))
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

    pub fn operations(&self) -> f64 {
        let mut count = 0.0;
        visit::each(&self.l.body, &mut |stmt| count += crate::model::work::operations(stmt));
        count
    }

    /// The loop's body for a point that counts only if `inside`, with the loads in `tiles` replaced.
    pub fn step(&self, tiles: &[(&Access, Expr)], inside: Expr) -> Block {
        let mut body = self.l.body.clone();
        let mut direct = false;
        visit::each_access(&body, &mut |access, _| direct |= tiles.iter().all(|(staged, _)| *staged != access));
        replace_loads(&mut body, tiles);
        // Arithmetic on the zeros that pad a tile does no harm.
        let harmless = !direct && !visit::any(&body, &|stmt| stmt.is_check() || stmt.is_loop());
        if harmless { body } else { vec![Stmt::when(inside, vec![Stmt::Unit(body)])] }
    }
}

pub fn replace_loads(block: &mut Block, tiles: &[(&Access, Expr)]) {
    visit::replace(block, &mut |e| {
        let Expr::Load(access) = e else { return None };
        tiles.iter().find(|(staged, _)| *staged == access).map(|(_, value)| value.clone())
    });
}

impl Target<'_> {
    /// The loads that `block` always does, and that may be done ahead of it for a whole tile of `nest`.
    pub(super) fn stageable(&self, nest: &Nest, block: &[Stmt], also: Option<Var>) -> Vec<Access> {
        let effects = Effects::of(&nest.body);
        let rectangular = nest.within_box() == Expr::TRUE;
        let inner: BTreeSet<Var> = effects.declared.iter().copied().filter(|&var| Some(var) != also).collect();
        let changed_here = Effects::of(block).stored;
        let mut loads = Vec::new();
        for stmt in surely_run(block) {
            visit::own_accesses(stmt, &mut |access, writes| {
                let regular =
                    access.index.iter().all(|e| Poly::of(e).is_some() && !e.uses(&|var| inner.contains(&var)));
                // Outside the nest's own points, another thread may be writing the element.
                let stable =
                    !changed_here.contains(&access.array) && (rectangular || !effects.stored.contains(&access.array));
                let shared = self.model.region.array(access.array).storage != Storage::Local
                    || !effects.allocated.contains(&access.array);
                if !writes && regular && stable && shared && !loads.contains(access) {
                    loads.push(access.clone());
                }
            });
        }
        loads
    }

    /// Splits the body at a loop whose bounds depend on none of `tiled`.
    pub(super) fn split(&self, nest: &Nest, tiled: &[Var]) -> Option<Split> {
        let declared = Effects::of(&nest.body).declared;
        let uniform = |e: &Expr| !e.loads() && !e.uses(&|var| declared.contains(&var) || tiled.contains(&var));
        nest.body.iter().enumerate().find_map(|(at, stmt)| {
            let (Stmt::For(l), before) = (stmt, &nest.body[..at]) else { return None };
            let effects = Effects::of(&l.body);
            let regular = l.var.ty == Ty::I64
                && !l.inclusive
                && l.step.as_int() == Some(1)
                && uniform(&l.start)
                && uniform(&l.end);
            let long =
                l.trips().is_none_or(|trips| trips >= 8) && l.unroll_factor().is_none_or(|factor| factor <= MAX_UNROLL);
            let simple =
                effects.stored.is_empty() && visit::escape(&l.body).is_none() && l.hints.unroll != Some(Unroll::Full);
            let self_contained = !can_abandon(before) && !before.iter().any(|s| matches!(s, Stmt::Alloc(_)));
            (regular && long && simple && self_contained).then_some(())?;

            let later: Vec<Var> = Effects::of(&nest.body[at..]).free().collect();
            let kept = before.iter().filter_map(Stmt::declares).filter(|var| later.contains(var)).collect();
            let mut loads = self.stageable(nest, &l.body, Some(l.var));
            loads.retain(|access| uses(access, l.var));
            let split =
                Split { before: before.to_vec(), l: (**l).clone(), after: nest.body[at + 1..].to_vec(), kept, loads };
            (!split.loads.is_empty()).then_some(split)
        })
    }

    pub(super) fn contraction(&self, nest: &Nest) -> Option<Contraction> {
        let x = nest.axes.len() - 1;
        let long = |at: usize| nest.axes[at].len().as_int().is_none_or(|len| len >= 8);
        (nest.axes.iter().all(|axis| axis.unroll.is_none()) && long(x)).then_some(())?;
        (0..x).rev().filter(|&y| long(y)).find_map(|y| {
            let (down, across) = (nest.axes[y].var, nest.axes[x].var);
            let mut split = self.split(nest, &[down, across])?;
            split.loads.retain(|access| uses(access, down) != uses(access, across));
            let both = [down, across].iter().all(|&var| split.loads.iter().any(|access| uses(access, var)));
            (both && split.loads.len() <= 8 && split.registers() <= 8).then_some(Contraction { split, y, x })
        })
    }

    /// Whether `access` moves less along `a` than along `b`.
    pub(super) fn runs_along(&self, access: &Access, a: Var, b: Var) -> bool {
        let rank = |var| match Along::new(&self.model.region, &[], var).stride(access) {
            Stride::Unit => 0,
            Stride::Short => 1,
            Stride::Long | Stride::Unknown => 2,
            Stride::Zero => 3,
        };
        rank(a) < rank(b)
    }

    /// Sets `target` to the element that `access` names at `point`, if `wanted` holds.
    pub(super) fn fetch(
        &self,
        nest: &Nest,
        access: &Access,
        point: &HashMap<Var, Expr>,
        wanted: Expr,
        target: Var,
    ) -> Stmt {
        let access = Access { index: access.index.iter().map(|e| e.substitute(point)).collect(), ..*access };
        let dims = access.index.iter().zip(&self.model.region.array(access.array).dims);
        // The guards vouch only for the nest's own points.
        let exists =
            dims.filter(|_| nest.within_box() != Expr::TRUE).fold(wanted, |all, (e, dim)| all & e.below(&dim.len));
        Stmt::when(exists, vec![Stmt::set(target, Expr::Load(access))])
    }
}
