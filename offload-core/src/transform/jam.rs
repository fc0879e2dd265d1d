//! Unroll-and-jam: independent iterations are written out side by side, and share the loops within them.

use crate::access::flow::can_abandon;
use crate::ir::visit::Effects;
use crate::ir::{Block, Divergence, Expr, For, Region, Stmt, Var, visit};
use std::collections::HashMap;

/// `body` for each `var` in `0..count`. What does not depend on `var` is there once, as are the loops and branches that
/// all iterations take alike. `body` declares no array.
pub fn unroll_and_jam(region: &mut Region, var: Var, count: i64, body: Block) -> Block {
    let apart = Divergence::of_lanes(&body, var);
    let own = Vec::from_iter(Effects::of(&body).declared.intersection(&apart.vars).copied());
    let names = |_| own.iter().map(|&var| (var, region.new_var(region.var_name(var).to_owned(), var.ty))).collect();
    Jam { var, names: (0..count).map(names).collect(), apart }.block(body)
}

/// The iterations of a loop of constant length, one after the other.
pub fn written_out(region: &mut Region, l: &For) -> Block {
    let copy = |round| {
        let mut copy = l.iteration(Expr::index(round as i64), l.body.clone());
        visit::freshen(region, &mut copy);
        copy
    };
    (0..l.trips().unwrap_or(0)).flat_map(copy).collect()
}

struct Jam {
    var: Var,
    apart: Divergence,
    /// The variables of each iteration.
    names: Vec<HashMap<Var, Var>>,
}

impl Jam {
    fn differs(&self, stmt: &Stmt) -> bool {
        let own = if let Stmt::Assign(var, ..) = stmt { Some(*var) } else { stmt.declares() };
        self.apart.affects(stmt) || own.is_some_and(|var| self.apart.vars.contains(&var))
    }

    fn block(&self, block: Block) -> Block {
        let (mut out, mut run) = (Vec::new(), Vec::new());
        for mut stmt in block {
            let is_shared =
                matches!(stmt, Stmt::For(_) | Stmt::If(..)) && !self.differs(&stmt) && !can_abandon(stmt.alone());
            if !is_shared && visit::any(stmt.alone(), &|inner| self.differs(inner)) {
                run.push(stmt);
                continue;
            }
            out.extend(self.copies(std::mem::take(&mut run)));
            stmt.blocks_mut().into_iter().for_each(|inner| *inner = self.block(std::mem::take(inner)));
            out.push(stmt);
        }
        [out, self.copies(run)].concat()
    }

    fn copies(&self, run: Block) -> Block {
        let copy = |(names, at)| {
            let mut copy = run.clone();
            visit::substitute(&mut copy, &[(self.var, Expr::index(at))].into());
            visit::rename(&mut copy, names);
            copy
        };
        self.names.iter().zip(0..).flat_map(copy).collect()
    }
}
