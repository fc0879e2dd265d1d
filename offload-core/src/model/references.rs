//! The array accesses of a block, each with the iterations in which it happens.

use super::facts::{Domain, Facts, Precision};
use crate::ir::{Access, Expr, Stmt, visit};

pub struct Reference<'a> {
    pub access: &'a Access,
    pub writes: bool,
    /// Its position in `References::domains`.
    pub domain: usize,
}

#[derive(Default)]
pub struct References<'a> {
    pub domains: Vec<Domain>,
    pub list: Vec<Reference<'a>>,
}

impl<'a> References<'a> {
    /// Adds the accesses of `block` that `wanted` accepts.
    pub fn collect(&mut self, facts: &Facts, block: &'a [Stmt], around: &Domain, wanted: &dyn Fn(&Access) -> bool) {
        let mut domain = self.enter(around.clone());
        for stmt in block {
            visit::own_accesses(stmt, &mut |access, writes| {
                let same = |r: &Reference| r.domain == domain && r.writes == writes && r.access == access;
                if wanted(access) && !self.list.iter().any(same) {
                    self.list.push(Reference { access, writes, domain });
                }
            });
            for (position, inner) in stmt.blocks().into_iter().enumerate() {
                let mut needed = false;
                visit::each_access(inner, &mut |access, _| needed |= wanted(access));
                if needed {
                    let within = self.domains[domain].and(&facts.within(stmt, position));
                    self.collect(facts, inner, &within, wanted);
                }
            }
            if let Some(rest) = facts.after(stmt) {
                domain = self.enter(self.domains[domain].and(&rest));
            }
        }
    }

    fn enter(&mut self, domain: Domain) -> usize {
        self.domains.push(domain);
        self.domains.len() - 1
    }
}

impl Facts {
    /// When the block at `position` of `stmt` runs.
    pub fn within(&self, stmt: &Stmt, position: usize) -> Domain {
        let known = match stmt {
            Stmt::For(l) => self.loops.get(&l.var),
            Stmt::If(Expr::Var(cond), ..) => self.branches.get(cond).map(|branches| &branches[position]),
            _ => None,
        };
        known.cloned().unwrap_or_else(|| Domain::everything().at_best(Precision::Data))
    }
}
