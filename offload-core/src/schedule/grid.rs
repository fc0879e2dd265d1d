//! The coordinates of elements in a grid, whose rows may be folded into one subscript.

use crate::ir::poly::Poly;
use crate::ir::{Access, Expr, Ty};
use crate::isl::PwAff;
use crate::model::facts::{Domain, Facts};
use crate::model::guards::{Guards, Resort, Scene};
use std::collections::BTreeSet;

/// A constant step that is shorter than this is within a row.
const SHORTEST_ROW: i128 = 16;

#[derive(Clone, PartialEq)]
pub struct GridLayout {
    /// For each subscript, the steps of the coordinates that make it up, from the longest down to 1.
    strides: Vec<Vec<Poly>>,
}

impl GridLayout {
    /// From all accesses to one array.
    pub fn of(facts: &Facts, accesses: &[&Access]) -> Option<GridLayout> {
        let strides = (0..accesses[0].index.len()).map(|dim| {
            let mut all = BTreeSet::from([Poly::from(1)]);
            for subscript in accesses.iter().filter_map(|access| Poly::of(&access.index[dim])) {
                for var in subscript.vars().filter(|&var| !facts.is_param(var) && !facts.is_opaque(var)) {
                    let slope = subscript.slope(var).filter(|slope| slope.vars().all(|var| facts.is_param(var)))?;
                    let slope = slope.scaled(slope.leading()?.1.signum());
                    all.extend(slope.as_constant().is_none_or(|step| step >= SHORTEST_ROW).then_some(slope));
                }
            }
            let mut all = Vec::from_iter(all);
            all.sort_by_key(|stride| std::cmp::Reverse(stride.leading().map(|(monomial, by)| (monomial.len(), by))));
            // A diagonal's `n + 1` is a step in both the rows and the columns that `n` gives.
            let is_diagonal = |it: &Poly| it.as_constant().is_none() && all.contains(&it.minus(&1.into()));
            Some(Vec::from_iter(all.iter().filter(|it| !is_diagonal(it)).cloned()))
        });
        Some(GridLayout { strides: strides.collect::<Option<_>>()? })
    }

    /// `None` for a coordinate that the data decides. `guards` make sure that each of the others stays within its row.
    pub fn coordinates(
        &self,
        facts: &Facts,
        guards: &mut Guards,
        access: &Access,
        domain: &Domain,
    ) -> Option<Vec<Option<Poly>>> {
        let mut all = Vec::new();
        for (subscript, strides) in access.index.iter().zip(&self.strides) {
            let whole = Poly::of(subscript).filter(|poly| poly.vars().all(|var| !facts.is_opaque(var)));
            match whole {
                Some(whole) => all.extend(split(facts, guards, whole, strides, domain)?.into_iter().map(Some)),
                None => all.extend(strides.iter().map(|_| None)),
            }
        }
        Some(all)
    }

    /// The reverse.
    pub fn subscripts(&self, coordinates: &[Expr]) -> Vec<Expr> {
        let mut rest = coordinates.iter();
        let join = |strides: &Vec<Poly>| {
            strides.iter().zip(&mut rest).fold(Expr::index(0), |sum, (by, at)| sum + at * by.expr(Ty::I64))
        };
        self.strides.iter().map(join).collect()
    }
}

fn split(facts: &Facts, guards: &mut Guards, mut rest: Poly, strides: &[Poly], domain: &Domain) -> Option<Vec<Poly>> {
    let mut levels = Vec::new();
    for stride in strides {
        let whole = stride.as_constant().map_or(0, |len| rest.coefficient(&[]).div_euclid(len) * len);
        let (level, remainder) = match stride.as_constant() {
            Some(len) => {
                let level = rest.filter(&|monomial, _| !monomial.is_empty()).plus(&whole.into()).multiples_of(&[], len);
                (level.clone(), rest.minus(&level.scaled(len)))
            }
            None => rest.divide(stride)?,
        };
        levels.push(level);
        rest = remainder;
    }
    // `(y + 1) * n - 1` is the end of row `y`.
    for at in (1..levels.len()).rev() {
        let len = strides[at - 1].divide(&strides[at]).filter(|(_, rest)| rest.is_zero())?.0;
        let (f, end) = (facts.affine(&levels[at])?, facts.affine(&len)?);
        let outside = |rows: i128| {
            let f = f.plus(&end.times(rows));
            f.below(&PwAff::constant(0)).or(&end.at_most(&f))
        };
        let scene = Scene::new(domain.clone());
        let mut tries =
            [Resort::GiveUp, Resort::Guard].into_iter().flat_map(|resort| [0, 1, -1].map(|rows| (rows, resort)));
        let (rows, _) = tries.find(|&(rows, resort)| guards.exclude(facts, &scene, &outside(rows), resort))?;
        levels[at] = levels[at].plus(&len.scaled(rows));
        levels[at - 1] = levels[at - 1].minus(&rows.into());
    }
    Some(levels)
}
