//! Arrays that a loop only appends to, at a counter that it moves on.

use crate::ir::poly::Poly;
use crate::ir::{ArrayId, Expr, For, Origin, Stmt, Ty, Var, visit, visit::Effects};
use std::collections::{HashMap, HashSet};

/// The most that a counter moves at once, other than by the iterations of a loop. More could make it wrap.
const MAX_STEP: i128 = 1 << 16;

/// Each loop, by its origin, with each array that it only appends to. The subscripts must still be as they were written.
pub type Appends = HashSet<(Origin, ArrayId)>;

pub fn find(body: &[Stmt]) -> Appends {
    let mut verdicts = HashMap::new();
    visit::each(body, &mut |stmt| {
        let Stmt::For(l) = stmt else { return };
        let effects = Effects::of(&l.body);
        for &array in &effects.stored {
            *verdicts.entry((l.origin, array)).or_insert(true) &= appends(l, array, &effects);
        }
    });
    verdicts.into_iter().filter(|it| it.1).map(|it| it.0).collect()
}

/// After `array[k] = ..`, `k` moves past that element, and it never falls.
fn appends(l: &For, array: ArrayId, effects: &Effects) -> bool {
    !effects.loaded.contains(&array)
        && effects.carried().filter(|var| var.ty.is_int() && var.ty.bits() == 64).any(|counter| {
            let (lead, lag) = (i128::MAX, i128::MIN);
            let mut cursor = Cursor { array, counter, own: l.var, effects, bases: Vec::new(), lead, lag };
            cursor.holds_in(&l.body, HashMap::new())
                && cursor.lag <= cursor.lead
                && cursor.bases.windows(2).all(|it| it[0] == it[1])
        })
}

/// Follows a counter through stretches of code. One that takes it from `a` to `b` stores within `a + lead..b + lag`, so
/// no two overlap if `lag <= lead`.
struct Cursor<'a> {
    array: ArrayId,
    counter: Var,
    own: Var,
    effects: &'a Effects,
    /// For each store, what its first subscript adds to the counter besides a constant.
    bases: Vec<Poly>,
    lead: i128,
    lag: i128,
}

/// In its polynomials the counter stands for the value that it starts with.
#[derive(Default)]
struct Stretch {
    values: HashMap<Var, Poly>,
    /// The iterations of its loops, none of which is negative.
    trips: Vec<Poly>,
    /// How far beyond that value each store ends.
    ends: Vec<Poly>,
}

impl Stretch {
    /// What is left without the multiples of the loops' iterations, if those are not negative.
    fn remainder(&self, mut poly: Poly) -> Option<Poly> {
        for trips in self.trips.iter().rev() {
            let Some((times, rest)) = poly.divide(trips) else { continue };
            (times.as_constant()? >= 0).then_some(())?;
            poly = rest;
        }
        Some(poly)
    }
}

impl Cursor<'_> {
    fn value(&self, stretch: &Stretch, expr: &Expr) -> Option<Poly> {
        let of = |var: &Var| match stretch.values.get(var) {
            Some(value) => Some(value.clone()),
            None => (*var == self.counter || !self.effects.assigned.contains(var)).then(|| (*var).into()),
        };
        Poly::of(expr).filter(|_| expr.ty().bits() == 64)?.terms().try_fold(
            Poly::default(),
            |sum, (monomial, factor)| {
                Some(sum.plus(&monomial.iter().try_fold(Poly::from(factor), |product, var| product.times(&of(var)?))?))
            },
        )
    }

    fn learn(&self, stretch: &mut Stretch, stmt: &Stmt) {
        if let Stmt::Let(var, value) = stmt
            && !self.effects.assigned.contains(var)
        {
            let value = self.value(stretch, value);
            stretch.values.extend(value.map(|value| (*var, value)));
        }
    }

    fn holds_in(&mut self, block: &[Stmt], values: HashMap<Var, Poly>) -> bool {
        let mut stretch = Stretch { values, ..Stretch::default() };
        self.follow(block, &mut stretch) && self.end(&mut stretch)
    }

    fn follow(&mut self, block: &[Stmt], stretch: &mut Stretch) -> bool {
        for stmt in block {
            let effects = Effects::of(stmt.alone());
            let (moves, stores) = (effects.assigned.contains(&self.counter), effects.stored.contains(&self.array));
            let leaves = visit::escape(stmt.alone()).is_some();
            let holds = match stmt {
                Stmt::Assign(_, value, _) if moves => self.advance(stretch, value).is_some(),
                Stmt::Store(access, _) if stores => self.store(stretch, &access.index[0], None).is_some(),
                Stmt::For(inner) if stores && !moves && !leaves => self.run(stretch, inner).is_some(),
                // A store that may be left out stays within the same bounds.
                Stmt::If(..) if stores && !moves && !leaves => {
                    stmt.blocks().into_iter().all(|inner| self.follow(inner, stretch))
                }
                _ if moves || stores || leaves => {
                    let has_moved = stretch.values.contains_key(&self.counter);
                    let holds = self.end(stretch);
                    let mut before = stretch.values.clone();
                    stretch.values.retain(|_, value| !value.vars().any(|var| var == self.counter));
                    if has_moved || stmt.is_loop() {
                        before.clone_from(&stretch.values);
                    } else if !moves {
                        stretch.values.clone_from(&before);
                    }
                    holds && stmt.blocks().into_iter().all(|inner| self.holds_in(inner, before.clone()))
                }
                _ => {
                    self.learn(stretch, stmt);
                    true
                }
            };
            if !holds {
                return false;
            }
        }
        true
    }

    fn advance(&self, stretch: &mut Stretch, value: &Expr) -> Option<()> {
        let (next, now) = (self.value(stretch, value)?, self.value(stretch, &self.counter.into())?);
        (0..MAX_STEP).contains(&stretch.remainder(next.minus(&now))?.as_constant()?).then_some(())?;
        stretch.values.insert(self.counter, next);
        Some(())
    }

    /// `around` is the variable of the loop that it is in, and that loop's iterations.
    fn store(&mut self, stretch: &mut Stretch, subscript: &Expr, around: Option<(Var, &Poly)>) -> Option<()> {
        let mut first = self.value(stretch, subscript)?.minus(&self.counter.into());
        let mut span = Poly::from(1);
        if let Some((var, trips)) = around {
            let step = first.slope(var)?.as_constant().filter(|step| (0..MAX_STEP).contains(step))?;
            (first, span) = (first.minus(&Poly::term(vec![var], step)), trips.scaled(step).plus(&(1 - step).into()));
        }
        let rest = stretch.remainder(first.clone())?;
        let (position, base) = (rest.coefficient(&[]), rest.filter(&|monomial, _| !monomial.is_empty()));
        let varies =
            |var| self.effects.declared.contains(&var) || self.effects.assigned.contains(&var) || var == self.own;
        (!base.vars().any(varies)).then_some(())?;
        stretch.ends.push(first.minus(&base).plus(&span));
        self.lead = self.lead.min(position);
        self.bases.push(base);
        Some(())
    }

    /// A loop that stores a run of elements, past which the counter moves afterwards.
    fn run(&mut self, stretch: &mut Stretch, inner: &For) -> Option<()> {
        (!inner.inclusive && inner.var.ty == Ty::U64 && inner.start.as_int() == Some(0)).then_some(())?;
        let trips = self.value(stretch, &inner.end)?;
        stretch.trips.extend(trips.as_constant().is_none().then(|| trips.clone()));
        for stmt in &inner.body {
            match stmt {
                Stmt::Store(access, _) if access.array == self.array => {
                    self.store(stretch, &access.index[0], Some((inner.var, &trips)))?
                }
                _ if Effects::of(stmt.alone()).stored.contains(&self.array) => return None,
                _ => self.learn(stretch, stmt),
            }
        }
        Some(())
    }

    fn end(&mut self, stretch: &mut Stretch) -> bool {
        let moved = stretch.values.remove(&self.counter).map_or(Poly::default(), |now| now.minus(&self.counter.into()));
        std::mem::take(&mut stretch.ends).into_iter().all(|end| {
            let spare = stretch.remainder(moved.minus(&end)).and_then(|it| it.as_constant());
            spare.inspect(|spare| self.lag = self.lag.max(-spare)).is_some()
        })
    }
}
