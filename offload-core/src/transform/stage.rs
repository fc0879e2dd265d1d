//! Staging: a value that many iterations share, or that lies against the grain, is computed ahead of them into an array.

use crate::access::strides::{Along, Stride};
use crate::ir::{Access, Block, Expr, Operators, Region, Stmt, Var, visit};
use std::collections::{BTreeSet, HashMap};

/// A pure function of some loop variables. It may load, test and convert.
#[derive(Clone, Debug)]
pub struct Operand {
    /// Ends by declaring `var`.
    code: Block,
    /// Stands for the value in the code that uses it.
    pub var: Var,
    /// The variables that it is a function of.
    pub arguments: BTreeSet<Var>,
    /// The variable and the length of a loop within each iteration, if the value is one of that loop's.
    pub run: Option<(Var, i64)>,
}

/// Values for an operand's arguments.
pub type Point = HashMap<Var, Expr>;

impl Operand {
    /// The value that `value` has after `code`.
    pub fn new(region: &mut Region, mut code: Block, value: Expr) -> Operand {
        let value = match (code.last(), &value) {
            (Some(Stmt::Let(last, _)), Expr::Var(var)) if last == var => {
                code.pop().expect("it is there").exprs()[0].clone()
            }
            _ => value,
        };
        let var = region.declare(&mut code, value);
        Operand { arguments: visit::free(&code), code, var, run: None }
    }

    pub fn code(&self) -> &Block {
        &self.code
    }

    pub fn uses(&self, var: Var) -> bool {
        self.arguments.contains(&var)
    }

    pub fn bytes(&self) -> i64 {
        self.var.ty.bytes() as i64
    }

    /// How many values it has in each iteration.
    pub fn len(&self) -> i64 {
        self.run.map_or(1, |run| run.1)
    }

    /// The variable of its run, or else `var`.
    pub fn innermost(&self, var: Var) -> Var {
        self.run.map_or(var, |run| run.0)
    }

    /// The element, if that is all there is to it.
    pub fn element(&self) -> Option<&Access> {
        if let [Stmt::Let(_, Expr::Load(access))] = &self.code[..] { Some(access) } else { None }
    }

    /// Whether its loads move less along `a` than along `b`.
    pub fn runs_along(&self, region: &Region, a: Var, b: Var) -> bool {
        let rank = |var| {
            let (along, mut worst) = (Along::new(region, &self.code, var), None);
            visit::each_access(&self.code, &mut |access, _| {
                worst = worst.max(match along.stride(access) {
                    Stride::Zero => None,
                    Stride::Unit => Some(0),
                    Stride::Short => Some(1),
                    Stride::Unknown => Some(2),
                    Stride::Long => Some(3),
                })
            });
            worst.unwrap_or(4)
        };
        rank(a) < rank(b)
    }

    /// Hands the value at `point` to `take`, if `wanted` holds. The guards vouch only for what the user's loops read, so
    /// where the value is only perhaps `needed`, the subscripts are tested too.
    pub fn fetch(
        &self,
        region: &mut Region,
        point: &Point,
        wanted: Expr,
        needed: Option<&Expr>,
        take: impl FnOnce(Expr) -> Stmt,
    ) -> Block {
        let mut code = self.code.clone();
        visit::freshen(region, &mut code);
        visit::substitute(&mut code, point);
        let mut wanted = needed.iter().fold(wanted, |all, needed| all & needed.substitute(point));
        let Some(Stmt::Let(_, mut value)) = code.pop() else { unreachable!("an operand ends with its value") };
        match &value {
            _ if needed.is_none() => {}
            Expr::Load(access) if code.is_empty() => wanted = wanted & in_bounds(region, access),
            _ => {
                value = region.bind(&mut code, value);
                code = guard_loads(code, &|access| in_bounds(region, access));
            }
        }
        code.push(take(value));
        if wanted == Expr::TRUE { code } else { vec![Stmt::when(wanted, code)] }
    }

    /// Stores the value at `point` in the element `to`, or zero where `fetch` would give none.
    pub fn copy(&self, region: &mut Region, point: &Point, wanted: Expr, needed: Option<&Expr>, to: Access) -> Block {
        let mut code = Vec::new();
        let value = region.declare(&mut code, Expr::Const(self.var.ty, 0));
        code.extend(self.fetch(region, point, wanted, needed, |from| Stmt::set(value, from)));
        code.push(Stmt::Store(to, value.into()));
        code
    }
}

pub fn in_bounds(region: &Region, access: &Access) -> Expr {
    access
        .index
        .iter()
        .zip(&region.array(access.array).dims)
        .fold(Expr::TRUE, |all, (at, dim)| all & at.below(&dim.len))
}

/// `code` in which a statement loads only if `may_load` holds of its elements. Otherwise its variable is zero, or unchanged.
pub fn guard_loads(code: Block, may_load: &dyn Fn(&Access) -> Expr) -> Block {
    visit::flat_map(code, &mut |stmt, out| {
        let mut test = Expr::TRUE;
        visit::own_accesses(&stmt, &mut |access, _| test = &test & may_load(access));
        match stmt {
            _ if test == Expr::TRUE => out.push(stmt),
            Stmt::Let(var, value) => {
                out.extend([Stmt::Let(var, Expr::Const(var.ty, 0)), Stmt::when(test, vec![Stmt::set(var, value)])])
            }
            _ => out.push(Stmt::when(test, vec![stmt])),
        }
    })
}
