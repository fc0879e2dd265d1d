//! Turns `ok = ok && test` into `ok &= test`, and likewise for `||`, where the test has no effect and cannot fail.

use super::Model;
use crate::ir::visit::{self, Effects};
use crate::ir::{Block, Expr, For, Stmt, Ty, Var};
use crate::simplify::{propagate, prune};
use std::collections::BTreeSet;

impl Model {
    pub(super) fn without_short_circuits(&mut self, l: &For) -> Option<Block> {
        let flags: BTreeSet<_> = Effects::of(&l.body).carried().filter(|var| var.ty == Ty::Bool).collect();
        let mut body = l.body.clone();
        self.flatten(&mut body, &flags).then(|| vec![l.with_body(body).into()])
    }

    fn flatten(&mut self, block: &mut Block, flags: &BTreeSet<Var>) -> bool {
        let mut changed = false;
        for at in 0..block.len() {
            block[at].blocks_mut().into_iter().for_each(|inner| changed |= self.flatten(inner, flags));
            if let Stmt::Assign(flag, ..) = block[at]
                && flags.contains(&flag)
                && let Some((first, deciding)) = self.short_circuit(block, at, flag)
            {
                visit::substitute(&mut block[first..=at], &[(flag, !&deciding)].into());
                for value in block[at].exprs_mut() {
                    *value = if deciding == Expr::TRUE { flag | &*value } else { flag & &*value };
                }
                changed = true;
            }
        }
        changed
    }

    /// Where the computation of the assignment at that position starts, and the value that the flag keeps once it has it.
    fn short_circuit(&mut self, block: &[Stmt], at: usize, flag: Var) -> Option<(usize, Expr)> {
        let first = block[..at].iter().position(|stmt| Effects::of(stmt.alone()).read.contains(&flag))?;
        let (test, later) = (Effects::of(&block[first..at]), Effects::of(&block[at + 1..]).read);
        let has_effect = |stmt: &Stmt| !matches!(stmt, Stmt::Let(..) | Stmt::Assign(..) | Stmt::If(..));
        let is_private =
            !test.assigned.contains(&flag) && test.declared.union(&test.assigned).all(|it| !later.contains(it));
        (is_private && !visit::any(&block[first..at], &has_effect)).then_some(())?;
        let earlier = Effects::of(&block[..first]).assigned;
        let is_constant = |stmt: &&Stmt| matches!(stmt, Stmt::Let(var, Expr::Const(..)) if !earlier.contains(var));
        let statements: Block = block[..first].iter().filter(is_constant).chain(&block[first..=at]).cloned().collect();
        Effects::of(&statements).carried().all(|var| var == flag).then_some(())?;
        let decides = |value: &Expr| {
            let mut trial = statements.clone();
            visit::substitute(&mut trial, &[(flag, value.clone())].into());
            matches!(&prune(propagate(&mut self.region, trial), &[])[..], [Stmt::Assign(_, result, _)] if result == value)
        };
        Some((first, [Expr::FALSE, Expr::TRUE].into_iter().find(decides)?))
    }
}
