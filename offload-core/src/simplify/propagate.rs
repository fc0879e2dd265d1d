//! Propagates constants and copies, and drops the branches and checks that this decides.

use crate::ir::{Access, Block, Expr, Region, Stmt, Storage, Var, visit::Effects};
use std::collections::{BTreeSet, HashMap};

/// Takes the region's body, and returns the new one.
pub fn run(region: &mut Region) -> Block {
    let body = std::mem::take(&mut region.body);
    let mutable = Effects::of(&body).assigned;
    Propagation { region, mutable, values: HashMap::new(), copies: Vec::new() }.block(body)
}

struct Propagation<'a> {
    region: &'a Region,
    mutable: BTreeSet<Var>,
    values: HashMap<Var, Expr>,
    /// The entries of `values` that are copies of a mutable variable, and hold until that is assigned.
    copies: Vec<(Var, Var)>,
}

impl Propagation<'_> {
    fn block(&mut self, block: Block) -> Block {
        let mut out = Vec::new();
        for mut stmt in block {
            stmt.exprs_mut().into_iter().for_each(|e| *e = self.expr(e));
            match stmt {
                Stmt::If(Expr::TRUE, taken, _) | Stmt::If(Expr::FALSE, _, taken) => {
                    out.extend(self.block(taken));
                    continue;
                }
                Stmt::Check(ref check) if check.cond == Expr::TRUE => continue,
                Stmt::Assign(var, Expr::Var(same), _) if var == same => continue,
                Stmt::Assign(var, ..) => self.forget(&|source| source == var),
                Stmt::Let(var, ref value @ (Expr::Const(..) | Expr::Var(_))) if !self.mutable.contains(&var) => {
                    self.values.insert(var, value.clone());
                    if let Expr::Var(source) = value
                        && self.mutable.contains(source)
                    {
                        self.copies.push((var, *source));
                    }
                }
                Stmt::For(_) | Stmt::Loop(..) if !self.copies.is_empty() => {
                    let assigned = Effects::of(stmt.alone()).assigned;
                    self.forget(&|source| assigned.contains(&source));
                }
                _ => {}
            }
            stmt.blocks_mut().into_iter().for_each(|inner| *inner = self.block(std::mem::take(inner)));
            out.push(stmt);
        }
        out
    }

    fn forget(&mut self, changed: &dyn Fn(Var) -> bool) {
        self.copies.retain(|&(copy, source)| !changed(source) || self.values.remove(&copy).is_none());
    }

    fn expr(&self, expr: &Expr) -> Expr {
        expr.replace(&mut |e| match e {
            Expr::Var(var) => self.values.get(var).cloned(),
            Expr::Load(access) => {
                let access = Access { index: access.index.iter().map(|e| self.expr(e)).collect(), ..*access };
                Some(self.table_entry(&access).unwrap_or(Expr::Load(access)))
            }
            _ => None,
        })
    }

    fn table_entry(&self, access: &Access) -> Option<Expr> {
        let array = self.region.array(access.array);
        let Storage::Table(entries) = &array.storage else { return None };
        let mut bytes = array.offset.as_int()?;
        for (subscript, dim) in access.index.iter().zip(&array.dims) {
            bytes = bytes.checked_add(subscript.as_int()?.checked_mul(dim.stride.as_int()?)?)?;
        }
        Some(Expr::Const(access.ty, *entries.get(usize::try_from(bytes / i128::from(access.ty.bytes())).ok()?)?))
    }
}
