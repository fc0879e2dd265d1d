//! How the variables of a loop move from one iteration to the next, and when that ends a `while` loop.

use crate::ir::{BinOp, Block, Expr, Label, Operators, Origin, Stmt, Ty, UnOp, Var, visit, visit::Effects};

/// The top-level statements of a loop's body, read as expressions of the values that an iteration starts with.
pub struct Progression<'a> {
    body: &'a [Stmt],
    pub effects: Effects,
}

impl<'a> Progression<'a> {
    pub fn new(body: &'a [Stmt]) -> Progression<'a> {
        Progression { body, effects: Effects::of(body) }
    }

    /// `expr` without the variables that the first `upto` statements compute cheaply.
    fn expand(&self, expr: &Expr, upto: usize, fuel: &mut u32) -> Expr {
        expr.replace(&mut |e| {
            let Expr::Var(var) = e else { return None };
            let at = self.body[..upto].iter().position(|s| matches!(s, Stmt::Let(v, _) if v == var))?;
            *fuel = fuel.checked_sub(1).filter(|_| !self.effects.assigned.contains(var))?;
            Some(self.expand(self.body[at].exprs()[0], at, fuel))
        })
    }

    fn invariant(&self, expr: &Expr, counter: Option<Var>) -> bool {
        let changes =
            |v| self.effects.declared.contains(&v) || self.effects.assigned.contains(&v) || Some(v) == counter;
        !expr.loads() && !expr.uses(&changes)
    }

    /// The operation that each iteration applies to `var`, and its other operand, if those are always the same.
    fn update(&self, var: Var, counter: Option<Var>) -> Option<(BinOp, Expr)> {
        let assigns = |s: &Stmt| matches!(s, Stmt::Assign(v, ..) if *v == var);
        let at = self.body.iter().position(assigns).filter(|_| var.ty.is_int())?;
        if visit::any(&self.body[..at], &assigns) || visit::any(&self.body[at + 1..], &assigns) {
            return None;
        }
        let Expr::Binary(op, operands) = self.expand(self.body[at].exprs()[0], at, &mut 32) else { return None };
        let operand = match *operands {
            [Expr::Var(v), operand] if v == var => operand,
            [operand, Expr::Var(v)] if v == var && op == BinOp::Add => operand,
            _ => return None,
        };
        self.invariant(&operand, counter).then_some((op, operand))
    }

    /// What each iteration adds to `var`, if that is always the same.
    pub fn increment(&self, var: Var, counter: Option<Var>) -> Option<Expr> {
        match self.update(var, counter)? {
            (BinOp::Add, step) => Some(step),
            (BinOp::Sub, step) => Some(Expr::unary(UnOp::Neg, step)),
            _ => None,
        }
    }
}

/// A loop that goes on while `tested` compares with `end` in some way, and changes `var` alike in each iteration.
pub struct Progress {
    pub var: Var,
    /// `var`, or its sum with something that the loop leaves alone.
    pub tested: Expr,
    comparison: BinOp,
    pub end: Expr,
    update: (BinOp, Expr),
    pub exit: Label,
    /// Without the test, which came after `head` statements.
    pub body: Block,
    pub head: usize,
}

impl Progress {
    pub fn of(body: &[Stmt]) -> Option<Progress> {
        let head = body.iter().position(|s| !matches!(s, Stmt::Let(..) | Stmt::Check(_) | Stmt::Alloc(_)))?;
        let (cond, exit, stay) = match &body[head] {
            Stmt::If(cond, yes, no) => match (&yes[..], &no[..]) {
                ([Stmt::Break(exit, _)], _) => (!cond, *exit, no),
                (_, [Stmt::Break(exit, _)]) => (cond.clone(), *exit, yes),
                _ => return None,
            },
            _ => return None,
        };
        let body = [&body[..head], stay, &body[head + 1..]].concat();
        let iteration = Progression::new(&body);
        let (comparison, [a, b]) = comparison(iteration.expand(&cond, head, &mut 32))?;
        let (comparison, tested, end) =
            if iteration.invariant(&b, None) { (comparison, a, b) } else { (mirrored(comparison), b, a) };
        let var = match &tested {
            Expr::Var(var) => *var,
            Expr::Binary(BinOp::Add | BinOp::Sub, sides) => match &**sides {
                [Expr::Var(var), offset] if iteration.invariant(offset, None) => *var,
                _ => return None,
            },
            _ => return None,
        };
        (iteration.invariant(&end, None) && iteration.effects.carried().any(|it| it == var)).then_some(())?;
        Some(Progress { update: iteration.update(var, None)?, var, tested, comparison, end, exit, body, head })
    }

    /// The most iterations of a loop that divides its variable until little or nothing is left, as one over digits does.
    pub fn halvings(&self) -> Option<u32> {
        let shrinks = match (self.update.0, self.update.1.as_int()?) {
            (BinOp::Div, divisor) => divisor > 1,
            (BinOp::Shr, bits) => (1..self.var.ty.bits().into()).contains(&bits),
            _ => false,
        };
        let stops_at_zero = match (self.comparison, self.end.as_int()?) {
            (BinOp::Gt, 0..) | (BinOp::Ge, 1..) => true,
            (BinOp::Ne, 0) => self.update.0 == BinOp::Div || !self.var.ty.is_signed(),
            _ => false,
        };
        (shrinks && stops_at_zero && self.tested == self.var.into()).then_some(self.var.ty.bits())
    }

    /// How the loop counts, if it takes equal steps towards its end.
    pub fn steps(&self) -> Option<Steps<'_>> {
        let (op, step) = match (self.update.clone(), self.update.1.as_int()) {
            ((BinOp::Add, step), Some(..0)) => (BinOp::Sub, Expr::unary(UnOp::Neg, step)),
            (update, _) => update,
        };
        let (overflows, is_strict) = match (op, self.comparison) {
            (BinOp::Add, BinOp::Lt | BinOp::Le) => (BinOp::AddOverflows, self.comparison == BinOp::Lt),
            (BinOp::Sub, BinOp::Gt | BinOp::Ge) => (BinOp::SubOverflows, self.comparison == BinOp::Gt),
            (BinOp::Add | BinOp::Sub, BinOp::Ne) if step.as_int() == Some(1) => (BinOp::AddOverflows, true),
            _ => return None,
        };
        let no_wrap = (&step).at_least(1) & !(&self.end).op(overflows, &step - i64::from(is_strict));
        (self.var.ty.bits() <= 64).then_some(Steps {
            progress: self,
            rises: op == BinOp::Add,
            step,
            is_strict,
            no_wrap,
        })
    }
}

/// Whether a loop with this body surely ends, since one of its exits tests a counter, as `while k < n && ..` does.
pub fn is_counted(body: &[Stmt]) -> bool {
    let (mut straight, mut tests) = (Vec::new(), Vec::new());
    straighten(body, &mut straight, &mut tests);
    let iteration = Progression::new(&straight);
    let mut pending = Vec::from_iter(tests.iter().map(|(at, stay)| iteration.expand(stay, *at, &mut 32)));
    while let Some(stay) = pending.pop() {
        match (&stay, !&stay) {
            (Expr::Binary(BinOp::And, sides), _) => pending.extend(sides.iter().cloned()),
            (_, Expr::Binary(BinOp::Or, sides)) => pending.extend(sides.map(|side| !side)),
            (_, leave) => {
                let test = Stmt::when(leave, vec![Stmt::Break(Label(0), Origin::default())]);
                let ends =
                    |it: Progress| it.halvings().is_some() || it.steps().is_some_and(|it| it.no_wrap == Expr::TRUE);
                if Progress::of(&[&[test], &straight[..]].concat()).is_some_and(ends) {
                    return true;
                }
            }
        }
    }
    false
}

/// Appends the statements that an iteration runs if it does not leave, and the position and condition of each test
/// that it then passes.
fn straighten(block: &[Stmt], straight: &mut Block, tests: &mut Vec<(usize, Expr)>) {
    let leaves = |arm: &Block| matches!(arm.last(), Some(Stmt::Break(..)));
    for stmt in block {
        match stmt {
            Stmt::If(cond, yes, no) if leaves(yes) || leaves(no) => {
                let (stay, rest) = if leaves(yes) { (!cond, no) } else { (cond.clone(), yes) };
                tests.push((straight.len(), stay));
                straighten(rest, straight, tests);
            }
            _ => straight.push(stmt.clone()),
        }
    }
}

pub struct Steps<'a> {
    progress: &'a Progress,
    pub rises: bool,
    step: Expr,
    is_strict: bool,
    /// Unless this holds, the last step may wrap around instead of passing the end.
    pub no_wrap: Expr,
}

impl Steps<'_> {
    /// Whether the loop is `for var in var..end`.
    pub fn is_range(&self) -> bool {
        let Progress { var, ref tested, comparison, .. } = *self.progress;
        comparison == BinOp::Lt && *tested == var.into() && self.step.as_int() == Some(1)
    }

    /// Whether a start nearer to the end gives no more iterations, also one beyond it.
    pub fn is_ordered(&self) -> bool {
        self.progress.comparison != BinOp::Ne
    }

    /// The number of iterations as a `U64`, given the value that is tested first.
    pub fn count(&self, first: Expr) -> Expr {
        let Progress { var, comparison, ref end, .. } = *self.progress;
        let wide = |value: Expr| value.cast(Ty::int(var.ty.bits(), false)).cast(Ty::U64);
        let gap = wide(if self.rises { end - &first } else { &first - end });
        if comparison == BinOp::Ne {
            return gap;
        }
        let count = match (self.step.as_int(), self.is_strict) {
            (Some(1), true) => gap,
            _ => (gap - i64::from(self.is_strict)) / wide(self.step.clone()) + 1,
        };
        Expr::select(first.op(comparison, end), count, Expr::int(Ty::U64, 0))
    }
}

/// A comparison without any `!` around it. The two are the same unless a side is NaN.
pub fn comparison(cond: Expr) -> Option<(BinOp, [Expr; 2])> {
    use BinOp::*;
    match cond {
        Expr::Binary(op, sides) if op.is_comparison() => Some((op, *sides)),
        Expr::Unary(UnOp::Not, inner) => {
            let (op, sides) = comparison(*inner)?;
            let opposites = [(Lt, Ge), (Le, Gt), (Gt, Le), (Ge, Lt), (Eq, Ne), (Ne, Eq)];
            Some((opposites.into_iter().find(|pair| pair.0 == op)?.1, sides))
        }
        _ => None,
    }
}

/// The comparison with its operands exchanged.
pub fn mirrored(op: BinOp) -> BinOp {
    use BinOp::*;
    [(Lt, Gt), (Le, Ge), (Gt, Lt), (Ge, Le)].into_iter().find(|pair| pair.0 == op).map_or(op, |pair| pair.1)
}
