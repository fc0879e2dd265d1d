//! Polynomials with integer coefficients over variables.

use crate::ir::{BinOp, Expr, Ty, UnOp, Var};
use std::collections::BTreeMap;

/// A product of variables, sorted. The empty product is 1.
pub type Monomial = Vec<Var>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Poly(BTreeMap<Monomial, i128>);

/// Products beyond these are hash functions, not subscripts. The limits also keep coefficients far from overflow.
const MAX_TERMS: usize = 48;
const MAX_DEGREE: usize = 6;
const MAX_COEFFICIENT: i128 = 1 << 48;

impl From<Var> for Poly {
    fn from(var: Var) -> Poly {
        Poly::term(vec![var], 1)
    }
}

impl From<i128> for Poly {
    fn from(value: i128) -> Poly {
        Poly::term(Vec::new(), value)
    }
}

impl FromIterator<(Monomial, i128)> for Poly {
    fn from_iter<I: IntoIterator<Item = (Monomial, i128)>>(terms: I) -> Poly {
        let mut sum: BTreeMap<Monomial, i128> = BTreeMap::new();
        for (mut monomial, coefficient) in terms {
            monomial.sort_unstable();
            *sum.entry(monomial).or_default() += coefficient;
        }
        sum.retain(|_, coefficient| *coefficient != 0);
        Poly(sum)
    }
}

impl Poly {
    pub fn term(monomial: Monomial, coefficient: i128) -> Poly {
        [(monomial, coefficient)].into_iter().collect()
    }

    /// Reads back what `expr` wrote, also after its variables were replaced by other such expressions.
    pub fn of(expr: &Expr) -> Option<Poly> {
        match expr {
            Expr::Const(ty, bits) if ty.bits() == 64 && ty.is_int() => Some(i128::from(*bits as i64).into()),
            Expr::Var(var) if var.ty.is_int() => Some((*var).into()),
            Expr::Cast(Ty::I64 | Ty::U64, a) if a.ty().bits() == 64 || matches!(**a, Expr::Var(_)) => Poly::of(a),
            Expr::Unary(UnOp::Neg, a) => Some(Poly::of(a)?.scaled(-1)),
            Expr::Binary(BinOp::Add, e) => Some(Poly::of(&e[0])?.plus(&Poly::of(&e[1])?)),
            Expr::Binary(BinOp::Sub, e) => Some(Poly::of(&e[0])?.minus(&Poly::of(&e[1])?)),
            Expr::Binary(BinOp::Mul, e) => Poly::of(&e[0])?.times(&Poly::of(&e[1])?),
            _ => None,
        }
    }

    /// The value modulo the size of `ty`.
    pub fn expr(&self, ty: Ty) -> Expr {
        let product = |monomial: &Monomial| monomial.iter().fold(Expr::int(ty, 1), |p, &v| p * Expr::from(v).cast(ty));
        self.0.iter().rev().fold(Expr::int(ty, 0), |sum, (monomial, &c)| sum + product(monomial) * Expr::int(ty, c))
    }

    pub fn terms(&self) -> impl Iterator<Item = (&Monomial, i128)> {
        self.0.iter().map(|(monomial, &coefficient)| (monomial, coefficient))
    }

    pub fn vars(&self) -> impl Iterator<Item = Var> {
        self.0.keys().flatten().copied()
    }

    pub fn coefficient(&self, monomial: &[Var]) -> i128 {
        self.0.get(monomial).copied().unwrap_or(0)
    }

    pub fn as_constant(&self) -> Option<i128> {
        self.vars().next().is_none().then(|| self.coefficient(&[]))
    }

    pub fn is_zero(&self) -> bool {
        self.0.is_empty()
    }

    pub fn is_tame(&self) -> bool {
        self.0.len() <= MAX_TERMS && self.terms().all(|(m, c)| m.len() <= MAX_DEGREE && c.abs() <= MAX_COEFFICIENT)
    }

    pub fn filter(&self, keep: &dyn Fn(&Monomial, i128) -> bool) -> Poly {
        self.terms().filter(|&(m, c)| keep(m, c)).map(|(m, c)| (m.clone(), c)).collect()
    }

    pub fn plus(&self, other: &Poly) -> Poly {
        self.terms().chain(other.terms()).map(|(m, c)| (m.clone(), c)).collect()
    }

    pub fn minus(&self, other: &Poly) -> Poly {
        self.plus(&other.scaled(-1))
    }

    pub fn scaled(&self, factor: i128) -> Poly {
        self.terms().map(|(m, c)| (m.clone(), c * factor)).collect()
    }

    pub fn times(&self, other: &Poly) -> Option<Poly> {
        (self.is_tame() && other.is_tame()).then_some(())?;
        let products = self.terms().flat_map(|(a, x)| other.terms().map(move |(b, y)| ([&a[..], b].concat(), x * y)));
        Some(products.collect::<Poly>()).filter(Poly::is_tame)
    }

    /// The term of the highest degree.
    pub fn leading(&self) -> Option<(&Monomial, i128)> {
        self.terms().max_by_key(|(monomial, _)| monomial.len())
    }

    /// The quotient of the terms that `monomial * coefficient` divides.
    pub fn multiples_of(&self, monomial: &[Var], coefficient: i128) -> Poly {
        let divide = |(m, c): (&Monomial, i128)| {
            let mut rest = m.clone();
            for var in monomial {
                rest.remove(rest.iter().position(|v| v == var)?);
            }
            (c % coefficient == 0).then_some((rest, c / coefficient))
        };
        self.terms().filter_map(divide).collect()
    }

    /// Quotient and remainder.
    pub fn divide(&self, divisor: &Poly) -> Option<(Poly, Poly)> {
        let (monomial, coefficient) = divisor.leading()?;
        let quotient = self.multiples_of(monomial, coefficient);
        let remainder = self.minus(&quotient.times(divisor)?);
        Some((quotient, remainder))
    }

    /// The change in value when `var` grows by 1, if that does not depend on `var`.
    pub fn slope(&self, var: Var) -> Option<Poly> {
        Some(self.multiples_of(&[var], 1)).filter(|slope| slope.vars().all(|v| v != var))
    }
}
