//! How the address of an access moves when one variable grows by 1.

use crate::ir::poly::Poly;
use crate::ir::visit::Effects;
use crate::ir::{Access, BinOp, Divergence, Expr, Region, Stmt, Storage, Ty, Var, visit};
use crate::machine::{MAX_RECORD, cpu::LINE_BYTES};
use std::collections::{BTreeSet, HashMap};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stride {
    Zero,
    /// To the next or the previous element.
    Unit,
    /// Within a cache line or so, as between the fields of neighbouring structs.
    Short,
    Long,
    /// By no fixed amount.
    Unknown,
}

const SHORT_BYTES: i128 = 32;
/// How many times a loop is taken to run when its bounds are not constants.
const TYPICAL_TRIPS: f64 = 32.0;

/// The strides of the accesses in a block, along one variable.
pub struct Along<'a> {
    region: &'a Region,
    pub divergence: Divergence,
    /// The variables that move by a fixed amount, at least away from the edges where they are clamped or wrap.
    slopes: HashMap<Var, i128>,
}

impl<'a> Along<'a> {
    pub fn new(region: &'a Region, block: &[Stmt], var: Var) -> Along<'a> {
        let (divergence, mutable) = (Divergence::of_lanes(block, var), visit::Effects::of(block).assigned);
        let mut along = Along { region, divergence, slopes: [(var, 1)].into() };
        visit::each(block, &mut |stmt| {
            if let Stmt::Let(own, value) = stmt
                && along.divergence.vars.contains(own)
                && !mutable.contains(own)
            {
                along.slopes.extend(along.slope(value).map(|slope| (*own, slope)));
            }
        });
        along
    }

    /// How far a value moves. A comparison of such values does not move, but for one place.
    pub fn slope(&self, expr: &Expr) -> Option<i128> {
        if !self.divergence.varies(expr) {
            return Some(0);
        }
        (!expr.ty().is_float()).then_some(())?;
        let parts: Vec<i128> = expr.children().iter().map(|part| self.slope(part)).collect::<Option<_>>()?;
        match (expr, &parts[..]) {
            (Expr::Var(var), _) => self.slopes.get(var).copied(),
            (Expr::Load(_), _) => None,
            _ if expr.ty() == Ty::Bool || parts.iter().all(|&slope| slope == 0) => Some(0),
            (Expr::Cast(..), &[a]) => Some(a),
            (Expr::Binary(BinOp::Add, _), &[a, b]) => a.checked_add(b),
            (Expr::Binary(BinOp::Sub, _), &[a, b]) => a.checked_sub(b),
            (Expr::Binary(BinOp::Mul, e), &[a, b]) => a.checked_add(b)?.checked_mul(e[1].as_int().or(e[0].as_int())?),
            (Expr::Binary(BinOp::Min | BinOp::Max, _), &[a, b]) | (Expr::Select(_), &[_, a, b]) => {
                (a.abs() == b.abs() || a == 0 || b == 0).then_some(if a == -b {
                    a.abs()
                } else if a == 0 {
                    b
                } else {
                    a
                })
            }
            _ => None,
        }
    }

    /// The same of a subscript, which may move by a multiple of some size.
    fn subscript_slope(&self, subscript: &Expr) -> Option<Poly> {
        let poly = Poly::of(subscript)?;
        let moving: BTreeSet<Var> = poly.vars().filter(|var| self.divergence.vars.contains(var)).collect();
        moving.iter().try_fold(Poly::default(), |sum, &var| {
            let factor = poly.slope(var).filter(|factor| factor.vars().all(|other| !moving.contains(&other)))?;
            Some(sum.plus(&factor.times(&(*self.slopes.get(&var)?).into())?))
        })
    }

    pub fn stride(&self, access: &Access) -> Stride {
        let array = self.region.array(access.array);
        let mut result = Stride::Zero;
        for (at, (subscript, dim)) in access.index.iter().zip(&array.dims).enumerate() {
            if !self.divergence.varies(subscript) {
                continue;
            }
            let Some(slope) = self.subscript_slope(subscript) else { return Stride::Unknown };
            let own = match (slope.as_constant().map(i128::abs), dim.stride.as_int()) {
                (Some(steps), Some(bytes)) if steps * bytes == array.ty.bytes().into() => Stride::Unit,
                (Some(steps), Some(bytes)) if steps * bytes <= SHORT_BYTES => Stride::Short,
                (Some(1), None) if at + 1 == array.dims.len() => Stride::Short,
                _ => Stride::Long,
            };
            result = if result == Stride::Zero { own } else { Stride::Long };
        }
        result
    }

    /// How far the element moves, if that is a constant.
    pub fn bytes(&self, access: &Access) -> Option<i128> {
        access.index.iter().zip(&self.region.array(access.array).dims).try_fold(0i128, |sum, (subscript, dim)| {
            let steps = self.slope(subscript)?;
            sum.checked_add(if steps == 0 { 0 } else { steps.checked_mul(dim.stride.as_int()?)? })
        })
    }

    /// Whether the element moves by a cache line at most, as from one large record to the next.
    pub fn is_in_next_line(&self, access: &Access) -> bool {
        self.bytes(access).is_some_and(|bytes| bytes.abs() <= LINE_BYTES.into())
    }

    /// How well neighbouring values of the variable share cache lines: above zero is good.
    pub fn locality(&self, block: &[Stmt]) -> f64 {
        let mut score = 0.0;
        each_weighted(block, 1.0, &mut |stmt, weight| {
            visit::own_accesses(stmt, &mut |access, writes| {
                let own = match self.stride(access) {
                    _ if self.region.array(access.array).storage == Storage::Local => 0.0,
                    Stride::Unit => 1.0,
                    Stride::Short => 0.5,
                    Stride::Long if self.is_in_next_line(access) => 0.25,
                    Stride::Long => -1.0,
                    Stride::Zero | Stride::Unknown => 0.0,
                };
                score += own * weight * if writes { 1.5 } else { 1.0 };
            });
        });
        score
    }
}

/// How many places `other` lies after `access` in the same row.
pub fn places(access: &Access, other: &Access) -> Option<i128> {
    let ((last, row), (other_last, other_row)) = (access.index.split_last()?, other.index.split_last()?);
    (access.array == other.array && row == other_row).then_some(())?;
    Poly::of(other_last)?.minus(&Poly::of(last)?).as_constant()
}

/// The stores that begin `block` and put variables into one element after the other, if there are several.
pub fn leading_record(block: &[Stmt]) -> Option<Vec<(&Access, &Expr)>> {
    let first = block.first()?.stores()?;
    let stores = Vec::from_iter(block.iter().zip(0..MAX_RECORD).map_while(|(stmt, place)| match stmt {
        Stmt::Store(access, value @ Expr::Var(_)) if places(first, access) == Some(place) => Some((access, value)),
        _ => None,
    }));
    (stores.len() > 1).then_some(stores)
}

/// Calls `f` on every statement, with about how often it runs.
pub fn each_weighted(block: &[Stmt], weight: f64, f: &mut dyn FnMut(&Stmt, f64)) {
    for stmt in block {
        f(stmt, weight);
        let times = match stmt {
            Stmt::For(l) => l.trips().map_or(TYPICAL_TRIPS, |trips| trips as f64),
            Stmt::Loop(..) => TYPICAL_TRIPS,
            _ => 1.0,
        };
        stmt.blocks().into_iter().for_each(|inner| each_weighted(inner, weight * times, f));
    }
}

/// Whether `code` does the same when some variables move by these amounts together, as a filter's point and tap do.
pub fn is_unmoved(code: &[Stmt], moves: [(Var, i128); 2]) -> bool {
    // How far a value moves, modulo the size of its type.
    fn drift(e: &Expr, known: &HashMap<Var, Poly>) -> Option<Poly> {
        let parts: Vec<Poly> = e.children().iter().map(|part| drift(part, known)).collect::<Option<_>>()?;
        match (e, &parts[..]) {
            (Expr::Var(var), _) => Some(known.get(var).cloned().unwrap_or_default()),
            _ if parts.iter().all(Poly::is_zero) => Some(Poly::default()),
            (Expr::Binary(BinOp::Add, _), [a, b]) => Some(a.plus(b)),
            (Expr::Binary(BinOp::Sub, _), [a, b]) => Some(a.minus(b)),
            (Expr::Binary(BinOp::Mul, sides), [a, b]) if b.is_zero() => a.times(&Poly::of(&sides[1])?),
            (Expr::Binary(BinOp::Mul, sides), [a, b]) if a.is_zero() => b.times(&Poly::of(&sides[0])?),
            (Expr::Cast(ty, of), [a]) if ty.is_int() && ty.bits() <= of.ty().bits() => Some(a.clone()),
            _ => None,
        }
    }
    let mutable = Effects::of(code).assigned;
    let (mut known, mut is_still) = (HashMap::from(moves.map(|(var, by)| (var, Poly::from(by)))), true);
    visit::each(code, &mut |stmt| match (stmt, stmt.exprs().first().map(|e| drift(e, &known))) {
        (Stmt::Let(var, _), Some(Some(by))) if !mutable.contains(var) && !std::ptr::eq(stmt, &code[code.len() - 1]) => {
            _ = known.insert(*var, by)
        }
        (_, by) => is_still &= by.is_none_or(|by| by.is_some_and(|by| by.is_zero())),
    });
    is_still
}

/// How many bytes the element lies after its array's first.
pub fn bytes_into(region: &Region, access: &Access) -> Option<Poly> {
    let dims = &region.array(access.array).dims;
    let mut parts = access.index.iter().zip(dims).map(|(at, dim)| Poly::of(at)?.times(&Poly::of(&dim.stride)?));
    parts.try_fold(Poly::default(), |sum, part| Some(sum.plus(&part?)))
}

/// Accesses are compared by their text, so `(j - k) + k` must become `j`.
pub fn in_normal_form(access: &mut Access) {
    for subscript in &mut access.index {
        *subscript = Poly::of(subscript).map_or(subscript.clone(), |it| it.expr(Ty::I64).cast(Ty::U64));
    }
}
