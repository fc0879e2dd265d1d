//! Splits a loop at the one iteration that all its dependences involve, such as row `k` in step `k` of Floyd and
//! Warshall's algorithm. The loops before and after that iteration are parallel.

use super::Model;
use super::dependences::{Group, Statement};
use super::facts::{self, Domain};
use crate::ir::{Block, Expr, For, Operators, Stmt, Var, visit, visit::Effects};
use crate::isl::Relation;

impl Model {
    /// The iterator of an outer loop whose value is that iteration.
    pub(super) fn pivot(&self, l: &For, domain: &Domain) -> Option<Var> {
        let effects = Effects::of(&l.body);
        (self.facts.is_iter(l.var) && effects.carried().next().is_none()).then_some(())?;
        let outer: Vec<Var> = effects.free().filter(|&var| var != l.var && self.facts.is_iter(var)).collect();
        (!outer.is_empty()).then_some(())?;
        let statements = [Statement::of(l, domain)];
        let group = Group::of(&self.facts, &statements);
        let all = group.written().into_iter().map(|array| group.touches(array, false).conflicts());
        let conflicts = all.fold(Relation::nothing(), |all, more| all.or(&more)).within(&self.facts.context);
        outer.into_iter().find(|&var| {
            let p = facts::name(&[var]);
            let elsewhere = Relation::new(&format!("[{p}] -> {{ [a] -> [b] : a < b and a != {p} and b != {p} }}"));
            conflicts.and(&elsewhere).is_empty() == Some(true)
        })
    }

    pub(super) fn split_at(&mut self, l: &For, pivot: Var) -> Block {
        let before = For { end: (&l.end).min(pivot), ..l.clone() };
        let own = Stmt::when(
            pivot.at_least(&l.start) & pivot.below(&l.end),
            l.iteration(Expr::from(pivot) - &l.start, l.body.clone()),
        );
        let after = For { start: (&l.start).max(pivot + 1), ..l.clone() };
        let mut parts = vec![before.into(), own, after.into()];
        for part in parts.chunks_mut(1) {
            visit::freshen(&mut self.region, part);
        }
        parts
    }
}
