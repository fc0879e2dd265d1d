//! Gives a search for the best item a variable for its key: `if a[i] > a[best] { best = i }` becomes
//! `if a[i] > key { key = a[i]; best = i }`. The same goes for `max_by` and its kin, whatever they compare.

use std::collections::HashMap;

use crate::ir::visit::{self, Effects};
use crate::ir::{BinOp, Block, Check, Expr, For, Hints, Operators, Order, Region, Stmt, Ty, UnOp, Var};
use crate::simplify;

/// The most nodes of an expression that is looked into.
const MAX_SIZE: usize = 400;

/// Rewrites the loop if it is such a search, and gives the statements that must come before it.
pub fn carry_key(region: &mut Region, counted: &mut For) -> Option<Block> {
    counted.body = visit::flat_map(std::mem::take(&mut counted.body), &mut |stmt, out| {
        let Stmt::If(cond, yes, no) = stmt else { return out.push(stmt) };
        if let Some(check) = unordered_check(&cond, &yes, &no) {
            out.extend([Stmt::Check(check), Stmt::when(cond, yes)]);
        } else if let Some(check) = unordered_check(&!&cond, &no, &yes) {
            out.extend([Stmt::Check(check), Stmt::when(!&cond, no)]);
        } else {
            out.push(if yes.is_empty() { Stmt::when(!&cond, no) } else { Stmt::If(cond, yes, no) });
        }
    });
    rewrite(region, counted, None)
}

/// For a search in which a NaN replaces the best item, and so depends on the order: appends a loop that presumes there
/// is none, and the original one for when there is. Says whether the loop is such a search.
pub fn presume_numbers(region: &mut Region, counted: &For, out: &mut Block) -> bool {
    let effects = Effects::of(&counted.body);
    let (mut trial, has_nan) = (counted.clone(), region.new_var("", Ty::Bool));
    let is_repeatable =
        effects.stored.is_empty() && effects.allocated.is_empty() && visit::escape(&counted.body).is_none();
    let Some(first) = is_repeatable.then(|| rewrite(region, &mut trial, Some(has_nan))).flatten() else { return false };
    let mut again: Block =
        effects.carried().map(|var| Stmt::set(var, region.declare(out, var.into()).into())).collect();
    again.push(For { hints: Hints { order: Some(Order::Sequential), ..counted.hints }, ..counted.clone() }.into());
    super::rename_all(region, &mut again);
    out.extend([Stmt::Let(has_nan, Expr::FALSE)].into_iter().chain(first));
    out.extend([trial.into(), Stmt::when(has_nan.into(), again)]);
    true
}

/// With `has_nan`, only a search that needs to presume its keys to be numbers, and that variable is set if one is not.
fn rewrite(region: &mut Region, counted: &mut For, has_nan: Option<Var>) -> Option<Block> {
    let is_update = |stmt: &Stmt| matches!(stmt, Stmt::If(_, yes, no) if no.is_empty() && yes.iter().all(is_scalar));
    let positions: Vec<_> = (0..counted.body.len()).filter(|&at| is_update(&counted.body[at])).collect();
    positions
        .into_iter()
        .find_map(|at| Search::new(&counted.body, counted.var, at)?.rewrite(region, counted, at, has_nan))
}

/// `partial_cmp(..).unwrap()` checks for a NaN only where the first comparison fails. This is the same check, made first.
fn unordered_check(cond: &Expr, yes: &[Stmt], no: &[Stmt]) -> Option<Check> {
    let (Expr::Binary(BinOp::Le, sides), [Stmt::Check(check)]) = (cond, no) else { return None };
    let [a, b] = &**sides;
    (a.ty().is_float() && check.cond == b.op(BinOp::Le, a) && yes.iter().all(is_scalar))
        .then(|| Check { cond: is_a_number(a) & is_a_number(b), ..check.clone() })
}

fn is_scalar(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::Let(..) | Stmt::Assign(..))
}

struct Search {
    effects: Effects,
    counter: Var,
    /// The body's variables, in terms of what an iteration starts with.
    values: HashMap<Var, Expr>,
    /// What each variable that describes the best item is for the current item.
    current: HashMap<Var, Expr>,
}

impl Search {
    /// The statement at that position is the update.
    fn new(body: &[Stmt], counter: Var, at: usize) -> Option<Search> {
        let (before, update) = (&body[..at], body[at].blocks()[0]);
        let (effects, best) = (Effects::of(body), Effects::of(update).assigned);
        let is_assigned_elsewhere = |stmt: &Stmt| matches!(stmt, Stmt::Assign(var, ..) if best.contains(var));
        let is_own =
            !visit::any(before, &is_assigned_elsewhere) && !visit::any(&body[at + 1..], &is_assigned_elsewhere);
        (is_own && best.is_disjoint(&effects.declared) && visit::escape(before).is_none()).then_some(())?;
        let mut search = Search { effects, counter, values: HashMap::new(), current: HashMap::new() };
        for stmt in before.iter().chain(update) {
            match stmt {
                Stmt::Let(var, value) if !search.effects.assigned.contains(var) => {
                    let changes = |part: &Expr| match part {
                        Expr::Var(var) => {
                            search.effects.assigned.contains(var)
                                && (!best.contains(var) || search.current.contains_key(var))
                        }
                        Expr::Load(access) => search.effects.stored.contains(&access.array),
                        _ => false,
                    };
                    let (expanded, mut size) = (search.expand(value), 0);
                    expanded.visit(&mut |_| size += 1);
                    if size < MAX_SIZE && !value.any(&changes) {
                        search.values.insert(*var, expanded);
                    }
                }
                Stmt::Assign(var, value, _) if best.contains(var) => {
                    search.current.insert(*var, search.expand(value)).is_none().then_some(())?;
                }
                _ => {}
            }
        }
        Some(search)
    }

    fn expand(&self, expr: &Expr) -> Expr {
        expr.substitute(&self.values)
    }

    fn is_about_best(&self, expr: &Expr) -> bool {
        expr.uses(&|var| self.current.contains_key(&var))
    }

    /// The same about the current item, for an expression of nothing but the best item and what the loop leaves alone.
    fn twin(&self, expr: &Expr) -> Option<Expr> {
        let varies = |part: &Expr| match part {
            Expr::Var(var) if self.current.contains_key(var) => false,
            Expr::Var(var) => {
                *var == self.counter || self.effects.declared.contains(var) || self.effects.assigned.contains(var)
            }
            Expr::Load(access) => {
                self.effects.stored.contains(&access.array) || self.effects.allocated.contains(&access.array)
            }
            _ => false,
        };
        (!expr.any(&varies)).then(|| expr.substitute(&self.current)).filter(|twin| !self.is_about_best(twin))
    }

    fn rewrite(&self, region: &mut Region, counted: &mut For, at: usize, has_nan: Option<Var>) -> Option<Block> {
        // What is checked of every item need only be checked of the best one before the first iteration.
        let checks =
            counted.body[..at].iter().filter_map(|stmt| if let Stmt::Check(check) = stmt { Some(check) } else { None });
        let in_range = counted.var.op(if counted.inclusive { BinOp::Le } else { BinOp::Lt }, &counted.end);
        let facts: Vec<_> = checks.flat_map(|check| terms(&self.expand(&check.cond))).chain([in_range]).collect();
        let (mut body, mut first) = (counted.body.clone(), Vec::new());
        for stmt in &mut body[..at] {
            let Stmt::Check(check) = stmt else { continue };
            let (about_best, others): (Vec<_>, Vec<_>) =
                terms(&self.expand(&check.cond)).into_iter().partition(|it| self.is_about_best(it));
            if !about_best.is_empty() {
                about_best.iter().all(|term| self.twin(term).is_some_and(|twin| facts.contains(&twin))).then_some(())?;
                let args = check.args.iter().map(|arg| Some(self.expand(arg)).filter(|arg| self.twin(arg).is_some()));
                first.push(Stmt::Check(Check { cond: all(about_best), args: args.collect::<Option<_>>()?, ..*check }));
                check.cond = all(others);
            }
        }

        let Stmt::If(cond, update, _) = &mut body[at] else { return None };
        let (about_best, others): (Vec<_>, Vec<_>) =
            essential(&self.expand(cond)).into_iter().partition(|it| self.is_about_best(it));
        let [test] = &about_best[..] else { return None };
        let (op, sides, is_exact) = comparison(test, &facts)?;
        (is_exact == has_nan.is_none()).then_some(())?;
        let side = usize::from(!self.is_about_best(&sides[0]));
        (self.twin(&sides[side])? == sides[1 - side]).then_some(())?;
        let mut before = Vec::new();
        let mut compared = sides.clone();
        compared[1 - side] = region.bind(&mut before, sides[1 - side].clone());
        let key = match sides[side] {
            Expr::Var(_)
                if first.is_empty()
                    && matches!(test, Expr::Binary(..))
                    && terms(&self.expand(cond)).len() == others.len() + 1 =>
            {
                return None;
            }
            Expr::Var(key) => key,
            ref derived => {
                let key = region.new_var("", derived.ty());
                first.push(Stmt::set(key, derived.clone()));
                update.push(Stmt::set(key, compared[1 - side].clone()));
                key
            }
        };
        for stmt in update {
            if let Stmt::Assign(var, value, _) = stmt
                && *var == key
            {
                *value = compared[1 - side].clone();
            }
        }
        if let Some(has_nan) = has_nan {
            first.push(Stmt::set(has_nan, !is_a_number(&key.into())));
            before.push(Stmt::set(has_nan, has_nan | !is_a_number(&compared[1 - side])));
        }
        compared[side] = key.into();
        let [a, b] = compared;
        *cond = all(others) & a.op(op, b);
        body.splice(at..at, before);
        body.retain(|stmt| !matches!(stmt, Stmt::Check(check) if check.cond == Expr::TRUE));
        counted.body = body;
        let runs = (&counted.start).op(if counted.inclusive { BinOp::Le } else { BinOp::Lt }, &counted.end);
        let declaration = (!self.current.contains_key(&key)).then_some(Stmt::Let(key, Expr::Const(key.ty, 0)));
        Some(declaration.into_iter().chain([Stmt::when(runs, first)]).collect())
    }
}

fn all(terms: Vec<Expr>) -> Expr {
    terms.into_iter().fold(Expr::TRUE, |all, term| all & term)
}

/// Conditions that all hold just when this one does.
fn terms(cond: &Expr) -> Vec<Expr> {
    match cond {
        Expr::Binary(BinOp::And, sides) => sides.iter().flat_map(terms).collect(),
        Expr::Unary(UnOp::Not, inner) => match &**inner {
            Expr::Binary(BinOp::Or, sides) => sides.iter().flat_map(|side| terms(&!side)).collect(),
            Expr::Binary(BinOp::And, _) => vec![!all(essential(inner))],
            _ => vec![cond.clone()],
        },
        _ => vec![cond.clone()],
    }
}

fn is_a_number(value: &Expr) -> Expr {
    !Expr::Binary(BinOp::Ne, Box::new([value.clone(), value.clone()]))
}

/// The [`terms`] without those that a strict comparison among them implies.
fn essential(cond: &Expr) -> Vec<Expr> {
    let mut terms = terms(cond);
    for term in terms.clone() {
        if let Expr::Binary(op @ (BinOp::Lt | BinOp::Gt), sides) = term {
            let opposite = Expr::Binary(if op == BinOp::Lt { BinOp::Gt } else { BinOp::Lt }, sides.clone());
            let implied = [!opposite, is_a_number(&sides[0]), is_a_number(&sides[1])];
            terms.retain(|term| !implied.contains(term));
        }
    }
    terms
}

/// A test as an ordering of two values, and whether that is the same for certain. A NaN would make it differ.
fn comparison(test: &Expr, facts: &[Expr]) -> Option<(BinOp, [Expr; 2], bool)> {
    let (op, sides) = simplify::comparison(test.clone()).filter(|(op, _)| !matches!(op, BinOp::Eq | BinOp::Ne))?;
    let is_ordered = sides.iter().all(|side| !side.ty().is_float() || facts.contains(&is_a_number(side)));
    Some((op, sides, is_ordered || matches!(test, Expr::Binary(..))))
}
