//! What differs between runs of a block that start with different values in some variables.

use super::{ArrayId, Expr, Label, Stmt, UnOp, Var, visit};
use std::collections::{BTreeSet, HashMap, HashSet};

#[derive(Default)]
pub struct Divergence {
    pub vars: BTreeSet<Var>,
    /// The scopes that some runs leave earlier than others.
    pub labels: HashSet<Label>,
    arrays: BTreeSet<ArrayId>,
    /// Whether each run has memory of its own, so that a store makes its array differ.
    apart: bool,
    /// How many diverging constructs enclose each declaration.
    var_depth: HashMap<Var, usize>,
    label_depth: HashMap<Label, usize>,
}

impl Divergence {
    /// For runs side by side, which share all memory but the arrays that `block` declares.
    pub fn of_lanes(block: &[Stmt], seed: Var) -> Divergence {
        let arrays = visit::Effects::of(block).allocated;
        Divergence { vars: [seed].into(), arrays, ..Divergence::default() }.settle(block)
    }

    /// What the values of `seeds` can influence.
    pub fn of_values(block: &[Stmt], seeds: impl IntoIterator<Item = Var>) -> Divergence {
        Divergence { vars: seeds.into_iter().collect(), apart: true, ..Divergence::default() }.settle(block)
    }

    pub fn varies(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Var(var) => self.vars.contains(var),
            Expr::Load(access) if self.arrays.contains(&access.array) => true,
            Expr::Unary(UnOp::FirstLane, _) => false,
            Expr::Unary(UnOp::Condensed, _) => true,
            _ => expr.children().iter().any(|child| self.varies(child)),
        }
    }

    /// Whether an expression of `stmt` itself varies.
    pub fn affects(&self, stmt: &Stmt) -> bool {
        stmt.exprs().into_iter().any(|e| self.varies(e))
    }

    fn settle(mut self, block: &[Stmt]) -> Divergence {
        let size = |d: &Divergence| d.vars.len() + d.labels.len() + d.arrays.len();
        loop {
            let before = size(&self);
            self.pass(block, 0);
            if before == size(&self) {
                return self;
            }
        }
    }

    fn pass(&mut self, block: &[Stmt], depth: usize) {
        for stmt in block {
            let varies = self.affects(stmt);
            let mut inner = depth + usize::from(varies);
            match stmt {
                Stmt::Assign(var, ..) if varies || depth > *self.var_depth.get(var).unwrap_or(&0) => {
                    self.vars.insert(*var);
                }
                Stmt::Store(access, _) if self.apart && inner > 0 => drop(self.arrays.insert(access.array)),
                Stmt::Scope(label, _) => {
                    inner += usize::from(self.labels.contains(label));
                    self.label_depth.insert(*label, inner);
                }
                Stmt::Break(label, _) if depth > *self.label_depth.get(label).unwrap_or(&0) => {
                    self.labels.insert(*label);
                }
                _ => {}
            }
            if let Some(var) = stmt.declares() {
                self.var_depth.insert(var, depth);
                let differs = match stmt {
                    // Runs that are still in a counted loop agree on its variable, if they started alike.
                    Stmt::For(l) => self.varies(&l.start) || self.varies(&l.step),
                    _ => varies,
                };
                if differs {
                    self.vars.insert(var);
                }
            }
            for block in stmt.blocks() {
                self.pass(block, inner);
            }
        }
    }
}
