//! Drops the filling of an array, as by `vec![0.0; m * n]`, if the next loops that touch it overwrite all of that.

use crate::ir::poly::Poly;
use crate::ir::visit::Effects;
use crate::ir::{Access, ArrayId, Block, Expr, For, Stmt, Ty, Var, visit};
use std::collections::{BTreeSet, HashMap};

/// The most nodes of a subscript or a length.
const MAX_NODES: usize = 64;

pub fn drop_overwritten(body: &mut Block) {
    let mut sizes = Sizes { mutable: Effects::of(body).assigned, values: HashMap::new() };
    visit::each(body, &mut |stmt| {
        if let Stmt::Let(var, value) = stmt
            && let Some(value) = Some(value.substitute(&sizes.values)).filter(|value| value.nodes() <= MAX_NODES)
            && !sizes.mutable.contains(var)
            && sizes.poly(&value).is_some()
        {
            sizes.values.insert(*var, value);
        }
    });

    for at in (0..body.len()).rev() {
        let is_overwritten = |(array, len): (ArrayId, Poly)| {
            let next = body[at + 1..].iter().position(|stmt| Effects::of(stmt.alone()).arrays().any(|it| it == array));
            let code = &body[at + 1..at + 1 + next.map_or(0, |next| next + 1)];
            let is_plain =
                !Effects::of(code).loaded.contains(&array) && code.iter().all(|it| visit::escape(it.alone()).is_none());
            is_plain && code.last().is_some_and(|nest| sizes.covers(nest, array, &len, &mut Vec::new()))
        };
        if sizes.filled(&body[at]).is_some_and(is_overwritten) {
            body.remove(at);
        }
    }
}

struct Sizes {
    mutable: BTreeSet<Var>,
    values: HashMap<Var, Expr>,
}

impl Sizes {
    fn poly(&self, e: &Expr) -> Option<Poly> {
        let e = e.substitute(&self.values);
        (e.ty().bits() == 64 && !e.uses(&|var| self.mutable.contains(&var))).then(|| Poly::of(&e))?
    }

    fn trips(&self, l: &For) -> Option<Poly> {
        let is_plain =
            l.var.ty == Ty::U64 && l.start.as_int() == Some(0) && !l.inclusive && visit::escape(&l.body).is_none();
        self.poly(&l.end).filter(|_| is_plain)
    }

    /// The array whose first so many elements `stmt` may set to a constant.
    fn filled(&self, stmt: &Stmt) -> Option<(ArrayId, Poly)> {
        match (stmt, stmt.one_armed()) {
            (_, Some((_, body))) => self.filled(body.first().filter(|_| body.len() == 1)?),
            (Stmt::For(l), _) => match &l.body[..] {
                [Stmt::Store(to, Expr::Const(..))] if to.index == [l.var.into()] => Some((to.array, self.trips(l)?)),
                _ => None,
            },
            _ => None,
        }
    }

    /// Whether `stmt` stores each of the first `len` elements, within `loops` of those lengths.
    fn covers(&self, stmt: &Stmt, array: ArrayId, len: &Poly, loops: &mut Vec<(Var, Poly)>) -> bool {
        match stmt {
            Stmt::Store(to, _) if to.array == array => self.extent(to, loops).as_ref() == Some(len),
            Stmt::For(l) => self.trips(l).is_some_and(|trips| {
                loops.push((l.var, trips));
                let covers = l.body.iter().any(|inner| self.covers(inner, array, len, loops));
                loops.pop();
                covers
            }),
            _ => false,
        }
    }

    /// How many elements the loops go through, if their variables are the digits of the subscript.
    fn extent(&self, to: &Access, loops: &[(Var, Poly)]) -> Option<Poly> {
        let (mut rest, mut loops, mut len) = (self.poly(to.index.first()?)?, loops.to_vec(), Poly::from(1));
        while !loops.is_empty() {
            let (var, trips) = loops.swap_remove(loops.iter().position(|it| rest.slope(it.0).as_ref() == Some(&len))?);
            (rest, len) = (rest.minus(&len.times(&var.into())?), len.times(&trips)?);
        }
        rest.is_zero().then_some(len)
    }
}
