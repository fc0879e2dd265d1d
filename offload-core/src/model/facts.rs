//! What is known of the variables that subscripts, bounds and conditions are made of, and their form in isl.

use super::ceilings::Ceilings;
use crate::ir::poly::{Monomial, Poly};
use crate::ir::{ArrayId, BinOp, Expr, Operators, Ty, UnOp, Var};
use crate::isl::{Formula, Formulas, Op, PwAff, Set};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// A guard keeps every size, and so every loop bound, within this. Generated loop code then cannot overflow.
pub const SMALL: i128 = 1 << 56;
const TYPICAL_SIZE: f64 = 4096.0;

#[derive(Clone)]
pub enum Kind {
    /// The same throughout the region.
    Param,
    /// The variable of a loop whose bounds are affine.
    Iter,
    /// The variable of a loop whose end is not affine, but has an affine limit.
    Counter,
    /// A function of parameters and iterators that takes a minimum, a quotient or the like.
    Piece(PwAff),
}

#[derive(Clone)]
pub struct Atom {
    pub kind: Kind,
    pub range: (i128, i128),
    /// An `F64` function of the parameters that bounds the absolute value.
    pub magnitude: Expr,
    /// That bound for everyday sizes.
    pub typical: f64,
}

/// How closely a set describes when some code runs. The set always holds at least those cases.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precision {
    Exact,
    /// The data decides as well.
    Data,
    /// Arithmetic on the iterators that is not affine decides as well, and may be there to protect a subscript.
    Tangled,
}

/// The values of parameters and iterators for which some code runs.
#[derive(Clone)]
pub struct Domain {
    pub set: Set,
    pub precision: Precision,
}

impl Domain {
    pub fn everything() -> Domain {
        Domain { set: Set::everything(), precision: Precision::Exact }
    }

    pub fn and(&self, other: &Domain) -> Domain {
        Domain { set: self.set.and(&other.set), precision: self.precision.max(other.precision) }
    }

    pub fn at_best(&self, precision: Precision) -> Domain {
        Domain { set: self.set.clone(), precision: self.precision.max(precision) }
    }
}

pub struct Facts {
    atoms: HashMap<Var, Atom>,
    /// What holds of the parameters once the guards have passed.
    pub context: Set,
    /// For the variable of each `For`, when an iteration runs.
    pub loops: HashMap<Var, Domain>,
    /// For a variable that is the condition of an `If`, when each branch runs.
    pub branches: HashMap<Var, [Domain; 2]>,
    pub ceilings: Ceilings,
    /// For each array, the sizes by which its subscripts multiply iterators.
    pub row_lens: HashMap<ArrayId, BTreeSet<Poly>>,
    pub formulas: Formulas,
}

pub fn name(monomial: &[Var]) -> String {
    monomial.iter().map(|var| format!("v{}{}", var.id, var.ty.name())).collect::<Vec<_>>().join("_")
}

/// The inverse of `name`.
pub fn monomial(name: &str) -> Option<Monomial> {
    let var = |part: &str| {
        let part = part.strip_prefix('v')?;
        let (id, ty) = part.split_at(part.find(|c: char| !c.is_ascii_digit())?);
        Some(Var { id: id.parse().ok()?, ty: Ty::ALL.into_iter().find(|t| t.name() == ty)? })
    };
    name.split('_').map(var).collect()
}

impl Facts {
    pub fn new() -> Facts {
        Facts {
            atoms: HashMap::new(),
            context: Set::everything(),
            loops: HashMap::new(),
            branches: HashMap::new(),
            ceilings: Ceilings::default(),
            row_lens: HashMap::new(),
            formulas: Formulas::default(),
        }
    }

    pub fn define(&mut self, var: Var, atom: Atom) {
        self.atoms.insert(var, atom);
    }

    pub fn define_param(&mut self, var: Var, range: (i128, i128)) {
        let magnitude = Expr::unary(UnOp::Abs, Expr::from(var).cast(Ty::F64));
        self.define(var, Atom { kind: Kind::Param, range, magnitude, typical: TYPICAL_SIZE.min(range.1 as f64) });
        let name = name(&[var]);
        let bounds = format!("{} <= {name} <= {}", range.0, range.1);
        self.context = self.context.and(&Set::new(&[name], &bounds));
    }

    pub fn atom(&self, var: Var) -> Option<&Atom> {
        self.atoms.get(&var)
    }

    /// Whether the data alone decides the `If` with this condition.
    pub fn is_by_data(&self, cond: Var) -> bool {
        let is_open =
            |side: &Domain| side.precision == Precision::Data && Set::everything().is_surely_within(&side.set);
        self.branches.get(&cond).is_some_and(|both| both.iter().all(is_open))
    }

    pub fn is_param(&self, var: Var) -> bool {
        matches!(self.atom(var), Some(Atom { kind: Kind::Param, .. }))
    }

    pub fn is_iter(&self, var: Var) -> bool {
        matches!(self.atom(var), Some(Atom { kind: Kind::Iter, .. }))
    }

    /// Whether nothing is known of the variable, as of a loaded value.
    pub fn is_opaque(&self, var: Var) -> bool {
        self.atom(var).is_none()
    }

    /// Whether this name of isl's stands for parameters alone.
    pub fn names_params(&self, name: &str) -> bool {
        monomial(name).is_some_and(|vars| vars.iter().all(|&var| self.is_param(var)))
    }

    fn range(&self, var: Var) -> (i128, i128) {
        self.atom(var).map_or(var.ty.range(), |atom| atom.range)
    }

    pub fn is_small(&self, var: Var) -> bool {
        let (least, most) = self.range(var);
        !self.is_opaque(var) && (!self.is_param(var) || (least >= -SMALL && most <= SMALL))
    }

    pub fn interval(&self, poly: &Poly) -> (i128, i128) {
        poly.terms().fold((0, 0), |sum, (monomial, coefficient)| {
            let term = monomial.iter().fold((coefficient, coefficient), |(a, b), &var| {
                let (c, d) = self.range(var);
                let corners = [a.saturating_mul(c), a.saturating_mul(d), b.saturating_mul(c), b.saturating_mul(d)];
                (corners.into_iter().fold(i128::MAX, i128::min), corners.into_iter().fold(i128::MIN, i128::max))
            });
            // A bound that has saturated stays so: it stands for infinity.
            let add = |a: i128, b: i128, infinity| {
                if a == infinity || b == infinity { infinity } else { a.saturating_add(b) }
            };
            (add(sum.0, term.0, i128::MIN), add(sum.1, term.1, i128::MAX))
        })
    }

    /// A bound on the absolute value of a polynomial without opaque variables, at run time and for everyday sizes.
    pub fn magnitude(&self, poly: &Poly) -> (Expr, f64) {
        let terms = poly.terms().map(|(monomial, coefficient)| {
            let start = coefficient.abs() as f64;
            let atoms = monomial.iter().filter_map(|&var| self.atom(var));
            // However many sizes are multiplied, they count the elements of an everyday array.
            let (bound, typical) =
                atoms.fold((Expr::float(Ty::F64, start), 1.0), |(e, t), atom| (e * &atom.magnitude, t * atom.typical));
            (bound, start * f64::min(typical, TYPICAL_SIZE * TYPICAL_SIZE))
        });
        terms.reduce(|a, b| (a.0 + b.0, a.1 + b.1)).unwrap_or((Expr::float(Ty::F64, 0.0), 0.0))
    }

    /// Splits `sum(product of parameters * affine function)` into those functions. Terms without an iterator go to
    /// the empty product.
    pub fn levels(&self, poly: &Poly) -> Option<BTreeMap<Monomial, Poly>> {
        let mut levels: BTreeMap<Monomial, Poly> = BTreeMap::new();
        for (monomial, coefficient) in poly.terms() {
            let (params, varying): (Monomial, Monomial) = monomial.iter().partition(|&&var| self.is_param(var));
            let (level, term) = match varying[..] {
                [] => (Vec::new(), params),
                [var] if !self.is_opaque(var) => (params, varying),
                _ => return None,
            };
            let sum = levels.entry(level).or_default();
            *sum = sum.plus(&Poly::term(term, coefficient));
        }
        Some(levels)
    }

    /// The polynomial as a function for isl, in which a product of parameters is one more parameter.
    pub fn affine(&self, poly: &Poly) -> Option<PwAff> {
        self.affine_in(poly, None)
    }

    /// Like `affine`, but `also` may occur although it is opaque.
    pub fn affine_in(&self, poly: &Poly, also: Option<Var>) -> Option<PwAff> {
        let (mut names, mut text, mut pieces) = (Vec::new(), poly.coefficient(&[]).to_string(), Vec::new());
        for (monomial, coefficient) in poly.terms().filter(|(monomial, _)| !monomial.is_empty()) {
            match (&monomial[..], self.atom(monomial[0]).map(|atom| &atom.kind)) {
                ([_], Some(Kind::Piece(f))) => pieces.push(f.times(coefficient)),
                ([_], Some(Kind::Iter | Kind::Counter)) => names.push((name(monomial), coefficient)),
                ([var], _) if also == Some(*var) => names.push((name(monomial), coefficient)),
                _ if monomial.iter().all(|&var| self.is_param(var)) => names.push((name(monomial), coefficient)),
                _ => return None,
            }
        }
        for (name, coefficient) in &names {
            text += &format!(" {} {}*{name}", if *coefficient < 0 { '-' } else { '+' }, coefficient.abs());
        }
        let names: Vec<String> = names.into_iter().map(|(name, _)| name).collect();
        Some(pieces.iter().fold(PwAff::new(&names, &text), |sum, piece| sum.plus(piece)))
    }

    /// Whether `set` is proved to hold no case that can arise.
    pub fn never(&self, set: &Set) -> bool {
        set.and(&self.context).is_surely_empty()
    }

    /// The parameters for which `set` holds some case.
    pub fn params_of(&self, set: &Set) -> Set {
        set.project(&|name| self.names_params(name))
    }

    /// The value of an expression of isl's as an `I64`, or as a `Bool`. A parameter that is no size, such as a limit of
    /// `usize::MAX`, takes wider arithmetic on the way.
    pub fn compute(&self, term: &Formula) -> Option<Expr> {
        let narrow = translate(term, Ty::I64, &HashMap::new());
        if narrow.as_ref().is_some_and(|e| !e.uses(&|var| self.is_param(var) && !self.is_small(var))) {
            return narrow;
        }
        let wide = translate(term, Ty::I128, &HashMap::new())?;
        Some(if wide.ty() == Ty::Bool { wide } else { wide.cast(Ty::I64) })
    }

    /// Computes `f` at run time.
    pub fn value(&self, f: &PwAff) -> Option<Expr> {
        self.compute(&self.formulas.value(f, &self.context)?)
    }

    /// Tests at run time whether the variables are in `set`.
    pub fn test(&self, set: &Set) -> Option<Expr> {
        let term = self.formulas.condition(set, &self.context)?;
        Some(truth(translate(&term, Ty::I128, &HashMap::new())?))
    }
}

/// An expression of isl's that is used as a condition.
pub fn truth(expr: Expr) -> Expr {
    if expr.ty() == Ty::Bool { expr } else { expr.op(BinOp::Ne, 0) }
}

/// An expression of isl's, computed in the signed type `ty`. `locals` are the names that isl made up.
pub fn translate(term: &Formula, ty: Ty, locals: &HashMap<String, Var>) -> Option<Expr> {
    let (op, args) = match term {
        Formula::Int(value) => return (ty.range().0..=ty.range().1).contains(value).then(|| Expr::int(ty, *value)),
        Formula::Name(name) => {
            let vars = locals.get(name).map(|&var| vec![var]).or_else(|| monomial(name))?;
            return Some(Poly::term(vars, 1).expr(ty));
        }
        Formula::Op(op, args) => (op, args.iter().map(|arg| translate(arg, ty, locals)).collect::<Option<Vec<_>>>()?),
    };
    let op = match (op, &args[..]) {
        (Op::Neg, [a]) => return Some(Expr::unary(UnOp::Neg, a.clone())),
        (Op::Select, [cond, a, b]) => return Some(Expr::select(truth(cond.clone()), a.clone(), b.clone())),
        (Op::FloorDiv, [a, b]) => return Some(floor_div(a.clone(), b.as_int()?)),
        (Op::And, [a, b]) => return Some(truth(a.clone()) & truth(b.clone())),
        (Op::Or, [a, b]) => return Some(truth(a.clone()) | truth(b.clone())),
        (Op::Max, _) => BinOp::Max,
        (Op::Min, _) => BinOp::Min,
        (Op::Add, _) => BinOp::Add,
        (Op::Sub, _) => BinOp::Sub,
        (Op::Mul, _) => BinOp::Mul,
        (Op::Div, _) => BinOp::Div,
        (Op::Rem, _) => BinOp::Rem,
        (Op::Eq, _) => BinOp::Eq,
        (Op::Le, _) => BinOp::Le,
        (Op::Lt, _) => BinOp::Lt,
        (Op::Ge, _) => BinOp::Ge,
        (Op::Gt, _) => BinOp::Gt,
        _ => return None,
    };
    args.into_iter().reduce(|a, b| Expr::binary(op, a, b))
}

/// The quotient of a signed value by a positive constant, rounded down.
pub fn floor_div(value: Expr, divisor: i128) -> Expr {
    let ty = value.ty();
    if divisor.count_ones() == 1 {
        return value >> i64::from(divisor.trailing_zeros());
    }
    let bias = Expr::select((&value).below(0), Expr::int(ty, divisor - 1), Expr::int(ty, 0));
    (value - bias) / Expr::int(ty, divisor)
}
