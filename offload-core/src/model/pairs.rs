//! Loops in which iteration `i` works on the elements `i` and `i ^ mask`, and the iteration of that partner does nothing,
//! as in sorting networks, butterflies and the gates of a quantum simulator.

use crate::ir::poly::Poly;
use crate::ir::visit::{self, Effects};
use crate::ir::{ArrayId, BinOp, Expr, For, Operators, Stmt, Ty, UnOp, Var};
use crate::simplify::{comparison, mirrored};
use std::collections::{BTreeSet, HashMap};

/// The most nodes of a subscript or a condition that is looked into.
const MAX_SIZE: usize = 24;

/// Whether no two iterations touch the same element of `array`, for that reason.
pub fn are_apart(l: &For, array: ArrayId) -> bool {
    let (effects, own) = (Effects::of(&l.body), Expr::from(l.var).cast(Ty::U64));
    let (mut values, mut masks) = (HashMap::new(), Vec::new());
    let varies = |var| var == l.var || effects.declared.contains(&var) || effects.assigned.contains(&var);
    visit::each(&l.body, &mut |stmt| {
        if let Stmt::Let(var, value) = stmt
            && !effects.assigned.contains(var)
            && !value.loads()
            && !value.uses(&|var| effects.assigned.contains(&var))
        {
            let (value, mut size) = (value.substitute(&values), 0);
            value.visit(&mut |part| {
                size += 1;
                if let Expr::Binary(BinOp::Xor | BinOp::Or | BinOp::And | BinOp::Add, sides) = part
                    && sides.contains(&own)
                {
                    masks.extend(sides.iter().find(|side| !side.uses(&varies) && !masks.contains(*side)).cloned());
                }
            });
            values.extend((size <= MAX_SIZE).then_some((*var, value)));
        }
    });
    let tests = [Test::Below(true), Test::Below(false), Test::Clear];
    masks.iter().flat_map(|mask| tests.map(|test| (mask, test))).any(|(mask, test)| {
        let mut pairing = Pairing { array, own: &own, mask, test, values: &values, flags: BTreeSet::new() };
        l.var.ty.bits() == 64 && pairing.holds_in(&l.body, false)
    })
}

/// A condition that holds for at most one of two partners.
#[derive(Clone, Copy, PartialEq)]
enum Test {
    /// `i < i ^ mask`, or the other way round.
    Below(bool),
    /// `i & mask == 0`, which makes `i | mask` and `i + mask` the partner too.
    Clear,
}

struct Pairing<'a> {
    array: ArrayId,
    own: &'a Expr,
    mask: &'a Expr,
    test: Test,
    values: &'a HashMap<Var, Expr>,
    /// The variables that are only set where the test has passed.
    flags: BTreeSet<Var>,
}

impl Pairing<'_> {
    /// Whether the block touches the array only at the two partners, and only once the test has `passed`.
    fn holds_in(&mut self, block: &[Stmt], passed: bool) -> bool {
        block.iter().all(|stmt| {
            let mut is_own = true;
            visit::own_accesses(stmt, &mut |access, _| {
                is_own &= access.array != self.array || passed && self.is_partner(&access.index[0]);
            });
            match stmt {
                Stmt::Let(var, value) if *value == Expr::FALSE || self.implies(value) => _ = self.flags.insert(*var),
                Stmt::Assign(var, ..) if !passed => _ = self.flags.remove(var),
                Stmt::If(cond, yes, no) => {
                    let sides = [(yes, self.implies(cond)), (no, self.implies(&!cond))];
                    return is_own && sides.into_iter().all(|(side, implied)| self.holds_in(side, passed || implied));
                }
                _ if stmt.is_loop() && !passed => self.flags.clear(),
                _ => {}
            }
            is_own && stmt.blocks().into_iter().all(|inner| self.holds_in(inner, passed))
        })
    }

    fn combines(&self, expr: &Expr, op: BinOp) -> bool {
        *expr == self.own.op(op, self.mask) || *expr == self.mask.op(op, self.own)
    }

    fn is_partner(&self, subscript: &Expr) -> bool {
        let subscript = subscript.substitute(self.values);
        let is_sum = || Poly::of(&subscript).is_some_and(|it| Some(it) == Poly::of(&(self.own + self.mask)));
        subscript == *self.own
            || self.combines(&subscript, BinOp::Xor)
            || self.test == Test::Clear && (self.combines(&subscript, BinOp::Or) || is_sum())
    }

    /// Whether the test has passed if `cond` holds.
    fn implies(&self, cond: &Expr) -> bool {
        match cond.substitute(self.values) {
            Expr::Var(var) => self.flags.contains(&var),
            Expr::Binary(BinOp::And, sides) => sides.iter().any(|side| self.implies(side)),
            Expr::Unary(UnOp::Not, inner) if matches!(*inner, Expr::Binary(BinOp::Or, _)) => {
                inner.children().iter().any(|side| self.implies(&!side))
            }
            cond => comparison(cond)
                .is_some_and(|(op, [a, b])| self.is_test(op, &a, &b) || self.is_test(mirrored(op), &b, &a)),
        }
    }

    fn is_test(&self, op: BinOp, a: &Expr, b: &Expr) -> bool {
        match (self.test, op) {
            (Test::Below(true), BinOp::Lt | BinOp::Le) | (Test::Below(false), BinOp::Gt | BinOp::Ge) => {
                a == self.own && self.combines(b, BinOp::Xor)
            }
            (Test::Clear, BinOp::Eq) => self.combines(a, BinOp::And) && b.as_int() == Some(0),
            _ => false,
        }
    }
}
