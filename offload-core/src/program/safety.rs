//! Finds sizes for which none of the checks that are left in the kernels can fail, such as a table that has an entry for
//! every byte. The host then need not wait for a GPU to learn the outcome.
//!
//! Each integer gets bounds that are `F64` functions of the inputs. Those beyond `EXACT` are the rounded ends of a type.

use crate::ir::visit::Effects;
use crate::ir::{BinOp, Block, Expr, Operators, Region, Stmt, Ty, UnOp, Var, visit};
use crate::model::Model;
use crate::plan::choice::number;
use crate::simplify::{mirrored, prune};
use std::collections::{BTreeSet, HashMap};

const EXACT: f64 = (1u64 << 52) as f64;
/// The most operations that are looked at.
const FUEL: u32 = 2000;

type Bounds = [Expr; 2];

/// The condition on the inputs. Appends what it needs to `out`, which follows the prologue.
pub fn cannot_fail(model: &mut Model, out: &mut Block) -> Expr {
    let known = Effects::of(&model.prologue).declared.into_iter().chain(model.region.inputs.clone()).collect();
    let body = model.region.body.clone();
    let mutable = Effects::of(&body).assigned;
    let mut values = HashMap::new();
    visit::each(&body, &mut |stmt| match stmt {
        Stmt::Let(var, value) if !mutable.contains(var) => _ = values.insert(*var, value),
        _ => {}
    });
    let mut prover =
        Prover { region: &mut model.region, known, mutable, values, facts: Vec::new(), code: Vec::new(), fuel: FUEL };
    let Some(all) = prover.block(&body).filter(|all| *all != Expr::FALSE) else { return Expr::FALSE };
    let all = prover.region.declare(&mut prover.code, all);
    out.extend(prune(prover.code, &[all]));
    all.into()
}

struct Prover<'a> {
    region: &'a mut Region,
    known: BTreeSet<Var>,
    mutable: BTreeSet<Var>,
    values: HashMap<Var, &'a Expr>,
    /// The comparisons that hold here.
    facts: Vec<(Expr, BinOp, Expr)>,
    code: Block,
    fuel: u32,
}

fn whole(ty: Ty) -> Bounds {
    let (least, most) = ty.range();
    [least, most].map(|end| number(end as f64))
}

impl Prover<'_> {
    fn is_known(&self, e: &Expr) -> bool {
        !e.loads() && !e.uses(&|var| !self.known.contains(&var))
    }

    fn block(&mut self, block: &[Stmt]) -> Option<Expr> {
        let mut all = Expr::TRUE;
        for stmt in block.iter().filter(|stmt| visit::any(stmt.alone(), &|it| it.is_check() && !it.is_poll())) {
            for (at, inner) in stmt.blocks().into_iter().enumerate() {
                let outer = self.facts.len();
                match stmt {
                    Stmt::If(cond, ..) => self.assume(cond, at == 0),
                    Stmt::For(l) => {
                        self.assume(&l.var.at_least(&l.start), true);
                        self.assume(&l.var.op(if l.inclusive { BinOp::Le } else { BinOp::Lt }, &l.end), true);
                    }
                    _ => {}
                }
                all = all & self.block(inner)?;
                self.facts.truncate(outer);
            }
            if let Stmt::Check(check) = stmt {
                all = all & self.always(&check.cond, true)?;
            }
        }
        Some(all)
    }

    fn assume(&mut self, cond: &Expr, holds: bool) {
        use BinOp::*;
        let is_steady = !cond.loads() && !cond.uses(&|var| self.mutable.contains(&var));
        match cond {
            Expr::Var(var) => self.values.get(var).copied().into_iter().for_each(|value| self.assume(value, holds)),
            Expr::Unary(UnOp::Not, inner) => self.assume(inner, !holds),
            Expr::Binary(op @ (And | Or), sides) if holds == (*op == And) => {
                sides.iter().for_each(|it| self.assume(it, holds))
            }
            Expr::Binary(op @ (Lt | Le | Gt | Ge), sides) if is_steady && sides[0].ty().is_int() => {
                self.facts.push((sides[0].clone(), if holds { *op } else { opposite(*op) }, sides[1].clone()));
            }
            _ => {}
        }
    }

    /// When a condition has that value throughout. `None` if the sizes cannot tell.
    fn always(&mut self, cond: &Expr, holds: bool) -> Option<Expr> {
        use BinOp::*;
        Some(match cond {
            _ if self.is_known(cond) => {
                if holds {
                    cond.clone()
                } else {
                    !cond
                }
            }
            Expr::Var(var) => self.always(self.values.get(var)?, holds)?,
            Expr::Unary(UnOp::Not, inner) => self.always(inner, !holds)?,
            Expr::Binary(op @ (And | Or), sides) => match sides.each_ref().map(|side| self.always(side, holds)) {
                [a, b] if holds == (*op == And) => a? & b?,
                both => both.into_iter().flatten().reduce(|a, b| a | b)?,
            },
            Expr::Binary(op @ (Lt | Le | Gt | Ge), sides) if sides[0].ty().is_int() => {
                let op = if holds { *op } else { opposite(*op) };
                let (low, op) = if matches!(op, Lt | Le) { (0, op) } else { (1, mirrored(op)) };
                let ([_, most], [least, _]) = (self.bounds(&sides[low])?, self.bounds(&sides[1 - low])?);
                Expr::unary(UnOp::Abs, most.clone()).below(number(EXACT)) & most.op(op, least)
            }
            Expr::Binary(op @ (Eq | Ne), sides) if holds == (*op == Ne) && sides[0].ty().is_int() => {
                self.always(&((&sides[0]).below(&sides[1]) | (&sides[0]).above(&sides[1])), true)?
            }
            Expr::Binary(op, sides) if !holds => {
                let both = [self.bounds(&sides[0])?, self.bounds(&sides[1])?];
                arithmetic(op.overflow_of()?, sides[0].ty(), both).1
            }
            _ => return None,
        })
    }

    fn bounds(&mut self, e: &Expr) -> Option<Bounds> {
        self.fuel = self.fuel.checked_sub(1).filter(|_| e.ty().bits() <= 64 && !e.ty().is_float())?;
        let [mut least, mut most] = self.by_operands(e)?;
        // A fact rests only on those before it.
        for at in 0..self.facts.len() {
            let (a, op, b) = self.facts[at].clone();
            let Some((op, other)) = (a == *e).then_some((op, &b)).or((b == *e).then_some((mirrored(op), &a))) else {
                continue;
            };
            let later = self.facts.split_off(at);
            let limits = self.bounds(other);
            self.facts.extend(later);
            let ([low, high], gap) = (limits?, i64::from(matches!(op, BinOp::Lt | BinOp::Gt)));
            if matches!(op, BinOp::Lt | BinOp::Le) { most = most.min(high - gap) } else { least = least.max(low + gap) }
        }
        Some([least, most].map(|end| self.region.bind(&mut self.code, end)))
    }

    fn by_operands(&mut self, e: &Expr) -> Option<Bounds> {
        use BinOp::*;
        let (ty, unknown) = (e.ty(), whole(e.ty()));
        let only_if = |holds: Expr, bounds: Bounds| {
            [0, 1].map(|end| Expr::select(holds.clone(), bounds[end].clone(), unknown[end].clone()))
        };
        Some(match e {
            _ if ty == Ty::Bool => unknown,
            _ if self.is_known(e) => {
                let bounds = [(); 2].map(|()| e.clone().cast(Ty::F64));
                only_if(fits(&bounds, ty), bounds)
            }
            Expr::Var(var) if self.values.contains_key(var) => self.bounds(self.values[var])?,
            Expr::Cast(_, of) if !of.ty().is_float() && of.ty().bits() <= 64 => {
                let bounds = self.bounds(of)?;
                only_if(fits(&bounds, ty), bounds)
            }
            Expr::Select(parts) => {
                let [yes, no] = [1, 2].map(|arm| {
                    let outer = self.facts.len();
                    self.assume(&parts[0], arm == 1);
                    let bounds = self.bounds(&parts[arm]);
                    self.facts.truncate(outer);
                    bounds
                });
                let ([a, b], [c, d]) = (yes?, no?);
                [a.min(c), b.max(d)]
            }
            Expr::Binary(op @ (Add | Sub | Mul | Min | Max | And | Rem | Div | Shr), sides) => {
                let both @ [[a, b], [c, d]] = &[self.bounds(&sides[0])?, self.bounds(&sides[1])?];
                let (zero, is_natural) = (number(0.0), a.at_least(0));
                match (op, sides[1].as_int()) {
                    (Min | Max, _) => [a.op(*op, c), b.op(*op, d)],
                    (And, _) => only_if(c.at_least(0), [zero, Expr::select(is_natural, b.min(d), d.clone())]),
                    (Rem, _) => only_if(c.above(0), [a.min(0).max(number(1.0) - d), b.max(0).min(d - 1)]),
                    (Shr, Some(by @ 0..64)) if by < ty.bits().into() => {
                        let [least, most] =
                            [a, b].map(|end| Expr::unary(UnOp::Floor, end / number((by as f64).exp2())));
                        [least, most.min(number((ty.range().1 >> by) as f64))]
                    }
                    (Div, _) => only_if(
                        is_natural & c.above(0) & b.below(number(EXACT)),
                        [zero, Expr::unary(UnOp::Floor, b / c)],
                    ),
                    (Shr, _) => only_if(is_natural, [zero, b.clone()]),
                    _ => {
                        let (bounds, holds) = arithmetic(*op, ty, both.clone());
                        only_if(holds, bounds)
                    }
                }
            }
            _ => unknown,
        })
    }
}

fn opposite(op: BinOp) -> BinOp {
    let pairs = [(BinOp::Lt, BinOp::Ge), (BinOp::Le, BinOp::Gt)];
    pairs.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]).find(|pair| pair.0 == op).map_or(op, |pair| pair.1)
}

fn fits([least, most]: &Bounds, ty: Ty) -> Expr {
    let [low, high] = whole(ty);
    least.at_least(low.max(number(-EXACT))) & most.at_most(high.min(number(EXACT)))
}

/// The bounds of a sum, a difference or a product, and when it does not wrap.
fn arithmetic(op: BinOp, ty: Ty, [first, second]: [Bounds; 2]) -> (Bounds, Expr) {
    let corners = Vec::from_iter(first.iter().flat_map(|a| second.iter().map(move |b| a.op(op, b))));
    let bounds =
        [BinOp::Min, BinOp::Max].map(|end| corners[1..].iter().fold(corners[0].clone(), |all, one| all.op(end, one)));
    let holds = fits(&first, ty) & fits(&second, ty) & fits(&bounds, ty);
    (bounds, holds)
}
