//! Replaces assignments by new variables wherever no loop carries the value, and small `if`s by selects.

use crate::ir::{BinOp, Block, Expr, Origin, Region, Stmt, UnOp, Var, visit};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

/// The most operations that are worth doing on the side of a branch that is not taken.
const SPECULATION: usize = 40;

pub fn run(region: &mut Region) {
    let body = std::mem::take(&mut region.body);
    let mut versions = Versions { region, names: HashMap::new(), depth: HashMap::new() };
    let body = versions.block(body, 0);
    let Versions { region, names, .. } = versions;
    region.body = body;
    region.outputs.iter_mut().for_each(|var| *var = *names.get(var).unwrap_or(var));
}

/// Reads before each counted loop the integers that only other code assigns, which shows that its iterations share them.
pub fn freeze(region: &mut Region, block: &mut Block, mutable: &BTreeSet<Var>) {
    for mut stmt in std::mem::take(block) {
        if let Stmt::For(l) = &mut stmt {
            let effects = visit::Effects::of(&l.body);
            let shared =
                effects.free().filter(|it| it.ty.is_int() && mutable.contains(it) && !effects.assigned.contains(it));
            let names: HashMap<_, _> = shared.map(|var| (var, region.declare(block, var.into()))).collect();
            if !names.is_empty() {
                visit::rename(&mut l.body, &names);
            }
        }
        stmt.blocks_mut().into_iter().for_each(|inner| freeze(region, inner, mutable));
        block.push(stmt);
    }
}

struct Versions<'a> {
    region: &'a mut Region,
    /// The latest version of each variable.
    names: HashMap<Var, Var>,
    /// How many loops enclose each declaration.
    depth: HashMap<Var, usize>,
}

impl Versions<'_> {
    fn block(&mut self, block: Block, loops: usize) -> Block {
        let mut out = Vec::new();
        let mut own = HashSet::new();
        let mut pending: Block = block.into_iter().rev().collect();
        while let Some(mut stmt) = pending.pop() {
            if let Stmt::If(cond, yes, no) = &stmt
                && self.speculable(stmt.alone(), loops)
            {
                pending.extend(self.flatten(cond.clone(), yes.clone(), no.clone()).into_iter().rev());
                continue;
            }
            let name = |var: &Var| self.names.get(var).copied();
            for expr in stmt.exprs_mut() {
                *expr = expr.replace(&mut |e| if let Expr::Var(var) = e { name(var).map(Expr::Var) } else { None });
            }
            match &mut stmt {
                Stmt::Let(var, _) => {
                    own.insert(*var);
                    self.depth.insert(*var, loops);
                }
                Stmt::Assign(var, value, _) if own.contains(var) => {
                    let next = self.region.new_var(self.region.var_name(*var).to_owned(), var.ty);
                    self.names.insert(*var, next);
                    stmt = Stmt::Let(next, value.clone());
                }
                Stmt::Assign(var, ..) => *var = name(var).unwrap_or(*var),
                _ => {}
            }
            let loops = loops + usize::from(stmt.is_loop());
            stmt.blocks_mut().into_iter().for_each(|inner| *inner = self.block(std::mem::take(inner), loops));
            out.push(stmt);
        }
        out
    }

    /// Whether `branch` only computes variables of the current iteration, cheaply. A variable that a loop carries
    /// keeps its `if`, in which form reductions are recognised.
    fn speculable(&self, branch: &[Stmt], loops: usize) -> bool {
        let other = |stmt: &Stmt| !matches!(stmt, Stmt::Let(..) | Stmt::Assign(..) | Stmt::Check(_) | Stmt::If(..));
        if visit::any(branch, &other) {
            return false;
        }
        let mut cost = 0;
        for inner in branch.iter().flat_map(Stmt::blocks) {
            visit::each_expr(inner, &mut |e| {
                cost += match e {
                    Expr::Const(..) | Expr::Var(_) => 0,
                    Expr::Binary(BinOp::Div | BinOp::Rem, operands) if operands[1].as_int().is_none() => SPECULATION,
                    Expr::Load(_) | Expr::Unary(UnOp::Sqrt, _) => SPECULATION,
                    _ => 1,
                }
            });
        }
        let effects = visit::Effects::of(branch);
        let local = |var| self.depth.get(&var) == Some(&loops);
        cost < SPECULATION && effects.carried().next().is_some() && effects.carried().all(local)
    }

    fn flatten(&mut self, cond: Expr, yes: Block, no: Block) -> Block {
        let mut out = Vec::new();
        let cond = self.region.bind(&mut out, cond);
        let outer: Vec<Var> =
            [&yes, &no].iter().flat_map(|b| visit::Effects::of(b).carried().collect::<Vec<_>>()).collect();
        let mut results: BTreeMap<Var, Vec<Expr>> = outer.into_iter().map(|var| (var, Vec::new())).collect();
        for (mut branch, taken) in [(yes, cond.clone()), (no, !&cond)] {
            // Each branch works on copies, so that the other still sees the old values.
            let mut copies = HashMap::new();
            for (&var, values) in &mut results {
                let copy = self.region.declare(&mut out, var.into());
                copies.insert(var, copy);
                values.push(copy.into());
            }
            visit::rename(&mut branch, &copies);
            self.hoist(branch, &taken, &mut out);
        }
        for (var, values) in results {
            let value = Expr::select(cond.clone(), values[0].clone(), values[1].clone());
            out.push(Stmt::Assign(var, value, Origin::default()));
        }
        out
    }

    /// Appends `branch` so that it runs always, but checks only when `taken`.
    fn hoist(&mut self, branch: Block, taken: &Expr, out: &mut Block) {
        for stmt in branch {
            match stmt {
                Stmt::If(cond, yes, no) if visit::any(stmt.alone(), &|s| matches!(s, Stmt::Assign(..))) => {
                    let flat = self.flatten(cond, yes, no);
                    self.hoist(flat, taken, out);
                }
                Stmt::If(..) | Stmt::Check(_) => out.push(Stmt::If(taken.clone(), vec![stmt], Vec::new())),
                _ => out.push(stmt),
            }
        }
    }
}
