//! Loops in which an iteration uses something of the one before it, in a form that hides their parallelism.

use super::Model;
use crate::ir::poly::Poly;
use crate::ir::visit::{self, Effects};
use crate::ir::{Access, Block, CheckKind, Expr, For, Operators, Stmt, Var};
use crate::simplify::prune;
use std::collections::HashMap;

impl Model {
    /// `l` with each variable such as `previous = a[i]` worked out again by the next iteration.
    pub(super) fn recomputing(&mut self, l: &For) -> Option<Block> {
        let (effects, mut out, mut body) = (Effects::of(&l.body), Vec::new(), l.body.clone());
        for var in effects.carried().filter(|var| effects.read.contains(var)) {
            let Some((at, mut again)) = computation(&l.body, var, &effects) else { continue };
            let (first, current) = (self.region.declare(&mut out, var.into()), self.region.new_var("", var.ty));
            let mut names = visit::fresh_names(&mut self.region, &again);
            names.insert(var, current);
            visit::rename(&mut again, &names);
            visit::substitute(&mut again, &[(l.var, l.var - 1)].into());
            let before = body.len() - (l.body.len() - at);
            visit::substitute(&mut body[..=before], &[(var, current.into())].into());
            body.splice(0..0, [Stmt::Let(current, first.into()), Stmt::when((&l.start).below(l.var), again)]);
        }
        (!out.is_empty()).then(|| [out, vec![l.with_body(body).into()]].concat())
    }

    /// `l` with a variable for the element that the previous iteration has stored, which makes `a[i] += a[i - 1]` a scan.
    pub(super) fn forwarding(&mut self, l: &For) -> Option<Block> {
        let (at, stored) = l.body.iter().enumerate().rev().find_map(|(at, stmt)| Some((at, stmt.stores()?)))?;
        let mut stores = 0;
        visit::each_access(&l.body, &mut |access, writes| {
            stores += usize::from(writes && access.array == stored.array)
        });
        let element = |iteration: Expr| {
            let values = HashMap::from([(l.var, iteration)]);
            Access { index: stored.index.iter().map(|it| it.substitute(&values)).collect(), ..*stored }
        };
        let subscripts = |access: &Access| access.index.iter().map(Poly::of).collect::<Option<Vec<_>>>();
        let previous = subscripts(&element(l.var - 1))?;
        let is_regular = previous.iter().flat_map(Poly::vars).all(|var| var == l.var || self.facts.is_param(var));
        let is_previous = |e: &Expr| matches!(e, Expr::Load(it) if it.array == stored.array && subscripts(it).as_ref() == Some(&previous));
        // It is read before the loop, so the first iteration must be sure to read it.
        let mut certain = l.body[..at].iter().take_while(|stmt| is_straight(stmt)).flat_map(Stmt::exprs);
        (stores == 1 && is_regular && certain.any(|e| e.any(&is_previous))).then_some(())?;

        let (mut out, mut body) = (Vec::new(), l.body.clone());
        let var = self.region.declare(&mut out, Expr::Load(element(&l.start - 1)));
        visit::replace(&mut body[..=at], &mut |e| is_previous(e).then(|| var.into()));
        let value = body[at].exprs().pop()?.clone();
        body.splice(at..=at, [Stmt::Assign(var, value, stored.origin), Stmt::Store(stored.clone(), var.into())]);
        out.push(l.with_body(body).into());
        Some(vec![Stmt::when((&l.start).below(&l.end), out)])
    }
}

/// Whether the loads after this statement are as safe without it.
fn is_straight(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::Let(..)) || matches!(stmt, Stmt::Check(check) if check.kind == CheckKind::Overflow)
}

/// The position of the one assignment to `var`, and the statements that make it, if they need nothing that changes.
fn computation(body: &[Stmt], var: Var, effects: &Effects) -> Option<(usize, Block)> {
    let assigns = |stmt: &Stmt| matches!(stmt, Stmt::Assign(it, ..) if *it == var);
    let at = body.iter().position(|stmt| visit::any(stmt.alone(), &assigns))?;
    (assigns(&body[at]) && !visit::any(&body[at + 1..], &assigns)).then_some(())?;
    let is_let = |stmt: &&Stmt| matches!(stmt, Stmt::Let(..));
    let needed = prune(body[..at].iter().filter(is_let).chain([&body[at]]).cloned().collect(), &[]);
    let own = Effects::of(&needed);
    let loads = |stmt: &Stmt| {
        (assigns(stmt) || stmt.declares().is_some_and(|it| own.declared.contains(&it)))
            && stmt.exprs().iter().any(|it| it.loads())
    };
    let is_safe = body[..body[..=at].iter().rposition(loads).unwrap_or(0)].iter().all(is_straight);
    (is_safe && own.read.is_disjoint(&effects.assigned) && own.loaded.is_disjoint(&effects.stored))
        .then_some((at, needed))
}
