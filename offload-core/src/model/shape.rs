//! Recovers rows and columns from flattened subscripts such as `i * n + j`, which are not affine as they stand.
//!
//! The subscripts of an array are split as `sum(stride * level)`. Two of them are then equal exactly when all their
//! levels are, provided that no level can make up for a step of a level with a larger stride. That is the guard.

use super::facts::Facts;
use crate::ir::poly::Poly;
use crate::ir::{ArrayId, Expr, Operators, Ty, UnOp};
use crate::isl::{PwAff, Set};
use std::collections::BTreeMap;

pub struct Shape {
    /// For each subscript, its levels from the outermost.
    pub levels: Vec<Vec<PwAff>>,
    pub guard: Expr,
}

/// `subscripts` come with the iterations in which they are used.
pub fn recover(facts: &Facts, array: ArrayId, subscripts: &[(Poly, &Set)]) -> Option<Shape> {
    // A loop along a border does not show the length of a row, but other loops over the array do.
    let elsewhere = || facts.row_lens.get(&array)?.first().map(|len| vec![len.clone(), 1.into()]);
    let strides = strides(facts, subscripts)
        .or_else(|| elsewhere().filter(|_| subscripts.iter().all(|it| facts.levels(&it.0).is_some())))?;
    // How many steps of each level make one step of the level before it, where the strides tell.
    let ratios: Vec<Option<PwAff>> = strides
        .windows(2)
        .map(|pair| pair[0].divide(&pair[1]).filter(|(_, rest)| rest.is_zero()).and_then(|(q, _)| facts.affine(&q)))
        .collect();

    let (mut levels, mut proved) = (Vec::new(), true);
    for (subscript, domain) in subscripts {
        let (parts, flat) = split(facts, subscript, &strides)?;
        let (parts, in_rows) = balance(facts, parts, &ratios, domain);
        // A subscript that runs through the whole array cannot keep to one row, so the guard would always fail.
        (in_rows || !flat).then_some(())?;
        proved &= in_rows;
        levels.push(parts);
    }
    let guard = if proved { Expr::TRUE } else { guard(facts, subscripts, &levels, &strides, &ratios)? };
    Some(Shape { levels, guard })
}

/// The polynomials in parameters by which iterators are multiplied, largest first, and 1.
fn strides(facts: &Facts, subscripts: &[(Poly, &Set)]) -> Option<Vec<Poly>> {
    let gcd = |mut a: i128, mut b: i128| {
        while b != 0 {
            (a, b) = (b, a % b);
        }
        a.abs()
    };
    let mut multiples: BTreeMap<Poly, i128> = BTreeMap::new();
    for (subscript, _) in subscripts {
        facts.levels(subscript)?;
        for var in subscript.vars().filter(|&var| !facts.is_param(var)) {
            let slope = subscript.slope(var)?;
            if slope.as_constant().is_none() {
                let content = slope.terms().fold(0, |all, (_, c)| gcd(all, c)) * slope.leading()?.1.signum();
                let common = multiples.entry(slope.multiples_of(&[], content)).or_default();
                *common = gcd(*common, content);
            }
        }
    }
    let mut strides: Vec<Poly> = multiples.into_iter().map(|(stride, factor)| stride.scaled(factor)).collect();
    let lead =
        |stride: &Poly| stride.leading().map(|(monomial, _)| (std::cmp::Reverse(monomial.len()), monomial.clone()));
    strides.sort_by_key(|stride| (lead(stride), stride.terms().count()));
    // The diagonal's `n + 1` is a step in each of the rows and columns that `n` gives.
    strides.dedup_by_key(|stride| lead(stride));
    // Two lengths that no subscript combines, such as `n` and `n as i32`, are two views of the rows. No guard could part them.
    let has = |subscript: &Poly, stride: &Poly| {
        subscript
            .vars()
            .any(|var| !facts.is_param(var) && subscript.slope(var).is_some_and(|it| lead(&it) == lead(stride)))
    };
    let are_views = |pair: &[Poly]| {
        lead(&pair[0]).map(|it| it.0) == lead(&pair[1]).map(|it| it.0)
            && !subscripts.iter().any(|(subscript, _)| pair.iter().all(|stride| has(subscript, stride)))
    };
    (!strides.windows(2).any(are_views)).then_some(())?;
    strides.push(1.into());
    (strides.len() > 1).then_some(strides)
}

/// The levels, and whether only the innermost one varies.
fn split(facts: &Facts, subscript: &Poly, strides: &[Poly]) -> Option<(Vec<PwAff>, bool)> {
    let (mut rest, mut parts, mut varying) = (subscript.clone(), Vec::new(), Vec::new());
    for stride in strides {
        let (level, remainder) = rest.divide(stride)?;
        varying.push(level.vars().any(|var| !facts.is_param(var)));
        parts.push(facts.affine(&level)?);
        rest = remainder;
    }
    Some((parts, varying.iter().position(|&varies| varies) == Some(strides.len() - 1)))
}

/// Reads `(i + 1) * n - 1 - j` as `i * n + (n - 1 - j)`. Also says whether each level provably stays in its row.
fn balance(facts: &Facts, mut parts: Vec<PwAff>, ratios: &[Option<PwAff>], domain: &Set) -> (Vec<PwAff>, bool) {
    let (zero, mut in_rows) = (PwAff::constant(0), true);
    for (outer, ratio) in ratios.iter().enumerate().rev() {
        let Some(ratio) = ratio else {
            in_rows = false;
            continue;
        };
        let level = parts[outer + 1].clone();
        let shifted = |rows: i128| level.plus(&ratio.times(rows));
        let stays = |f: &PwAff| facts.never(&domain.and(&f.below(&zero).or(&ratio.at_most(f))));
        let borrowed = [0, 1, -1].into_iter().find(|&rows| stays(&shifted(rows)));
        in_rows &= borrowed.is_some();
        let rows = borrowed.unwrap_or_else(|| facts.never(&domain.and(&zero.at_most(&level))).into());
        parts[outer + 1] = shifted(rows);
        parts[outer] = parts[outer].plus(&PwAff::constant(-rows));
    }
    (parts, in_rows)
}

fn guard(
    facts: &Facts,
    subscripts: &[(Poly, &Set)],
    levels: &[Vec<PwAff>],
    strides: &[Poly],
    ratios: &[Option<PwAff>],
) -> Option<Expr> {
    let value = PwAff::variable("level");
    let outside = |name: &str| facts.names_params(name);
    let widths: Vec<PwAff> = (0..strides.len())
        .map(|at| {
            let uses = subscripts.iter().zip(levels).map(|((_, domain), parts)| domain.and(&value.equals(&parts[at])));
            let uses = uses.map(|set| set.project(&|name| name == "level" || outside(name)));
            let [least, most] = uses.fold(Set::nothing(), |all, set| all.or(&set)).range_of(&value, &outside);
            most.plus(&least.times(-1))
        })
        .collect();

    let zero = PwAff::constant(0);
    for (pair, ratio) in widths.windows(2).zip(ratios) {
        let Some(ratio) = ratio else { continue };
        let both_vary = zero.below(&pair[0]).and(&zero.below(&pair[1])).and(&zero.below(ratio));
        if !facts.never(&both_vary) && facts.never(&both_vary.and(&pair[1].below(ratio))) {
            return None;
        }
    }

    let occupied = facts.test(&widths[0].domain())?;
    let steps = strides.iter().zip(&widths).map(|(stride, width)| {
        let width = facts.value(width)?;
        Some([Expr::unary(UnOp::Abs, stride.expr(Ty::I64)), width])
    });
    Some(!occupied | distinct(&steps.collect::<Option<Vec<_>>>()?))
}

/// Whether `sum(stride * x)` differs for all choices of `x` in `0..=width`, given each `[stride, width]`.
pub fn distinct(steps: &[[Expr; 2]]) -> Expr {
    let apart = steps.iter().enumerate().map(|(at, [stride, width])| {
        let others = steps.iter().enumerate().filter(|(other, _)| *other != at);
        let reach = others.fold(Expr::index(0), |sum, (_, [smaller, its_width])| {
            sum + Expr::select(smaller.at_most(stride), smaller * its_width, Expr::index(0))
        });
        width.equals(0) | reach.below(stride)
    });
    apart.fold(Expr::TRUE, |all, one| all & one)
}
