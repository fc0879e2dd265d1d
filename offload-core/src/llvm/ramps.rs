//! Evaluates expressions on SIMD lanes, and keeps track of the integers that grow by a fixed step from lane to lane.
//!
//! Such a value gives a contiguous address. One that is clamped or wraps around does so too away from the edges,
//! which a test of the first and the last lane tells.

use super::lower::Lowering;
use crate::ir::{BinOp, Expr, Operators, Ty, UnOp};
use crate::machine::Device;

/// A longer step could wrap all the way around between the first lane and the last.
const MAX_STEP: i128 = 64;

/// Where the shared `Bool` `holds` is true, the lanes are `first + lane * step`, wrapped. All three are atoms.
#[derive(Clone)]
pub struct Ramp {
    pub first: Expr,
    pub step: Expr,
    pub holds: Expr,
}

#[derive(Clone)]
pub struct Lowered {
    /// An expression of atoms. It is an atom, unless a ramp always holds and may make it needless.
    pub all: Expr,
    pub ramp: Option<Ramp>,
    /// The one or two products of atoms that this is the rounded sum of, if another sum may use the exact ones instead.
    pub products: Vec<[Expr; 2]>,
}

impl From<Expr> for Lowered {
    fn from(all: Expr) -> Lowered {
        Lowered { all, ramp: None, products: Vec::new() }
    }
}

impl Ramp {
    fn flat(first: Expr, holds: Expr) -> Ramp {
        Ramp { step: Expr::Const(first.ty(), 0), first, holds }
    }

    fn is_flat(&self) -> bool {
        self.step.as_int() == Some(0)
    }

    /// The step, read as a signed number.
    pub fn slope(&self) -> Option<i128> {
        self.step.ty().is_int().then(|| self.step.clone().cast(Ty::int(self.step.ty().bits(), true)).as_int())?
    }

    fn and(self, holds: Expr) -> Ramp {
        Ramp { holds: self.holds & holds, ..self }
    }
}

/// `expr` with other operands.
fn with_operands(expr: &Expr, mut operands: impl Iterator<Item = Expr>) -> Expr {
    let mut outermost = true;
    expr.replace(&mut |_| if std::mem::take(&mut outermost) { None } else { operands.next() })
}

impl Lowering<'_> {
    pub fn value(&mut self, expr: &Expr) -> Lowered {
        match expr {
            Expr::Const(..) => return expr.clone().into(),
            Expr::Var(var) => return self.variable(*var),
            Expr::Load(access) if Some(access.array) == self.target.record && self.kernels.is_none() => {
                return self.read_record(access).into();
            }
            Expr::Load(access) => return self.load(access).into(),
            Expr::Unary(op @ (UnOp::Exchange(_) | UnOp::FirstLane), a) if self.on_gpu() => {
                let own = self.atom(a);
                return self.shuffle_in_warp(*op, &own).into();
            }
            Expr::Unary(op @ (UnOp::Threads | UnOp::Cached | UnOp::Pieces), a) => return self.ask(*op, a).into(),
            Expr::Unary(UnOp::Ahead(places), load) => return self.load_ahead(load, *places).into(),
            Expr::Unary(UnOp::Shifted(places), load) => return self.load_shifted(load, *places).into(),
            Expr::Unary(UnOp::Field(place, count), load) => return self.load_field(load, *place, *count).into(),
            Expr::Unary(UnOp::Condensed, terms) => return self.condensed(terms).into(),
            Expr::Unary(UnOp::Address, load) => return self.address(load).into(),
            Expr::Unary(op @ (UnOp::Word | UnOp::SignedPair | UnOp::UnsignedPair), load) => {
                return self.word(*op, load).into();
            }
            _ => {}
        }
        if let Some(total) = self.dot(expr) {
            return total.into();
        }
        let operands: Vec<Lowered> = expr.children().iter().map(|child| self.value(child)).collect();
        if let Some(relaxed) = self.relaxed(expr, &operands) {
            return relaxed;
        }
        let all = with_operands(expr, operands.iter().map(|operand| operand.all.clone()));
        if let Some(converted) = self.float_as_index(expr, &operands[0].all) {
            return converted.into();
        }
        if let Some(divided) = self.near_remainder(&all).or_else(|| self.narrow_division(&all)) {
            return divided.into();
        }
        let ramps: Option<Vec<Ramp>> = operands.iter().map(|operand| self.ramp_of(operand)).collect();
        let Some(ramps) = ramps.filter(|_| self.out.is_wide(&all)) else { return self.out.eval(&all).into() };
        if let Some(converted) = self.counter_as_float(&all, expr, &ramps[0]) {
            return converted.into();
        }
        match self.follow(expr, &ramps) {
            Some(ramp) => self.on_ramp(ramp, Some(all)),
            None => self.out.eval(&all).into(),
        }
    }

    /// Float arithmetic as the options allow it. Left to LLVM, a loop's bulk and its tail might round differently,
    /// and a result would then depend on the number of threads.
    fn relaxed(&mut self, expr: &Expr, operands: &[Lowered]) -> Option<Lowered> {
        let (Expr::Binary(op, _), [a, b], true) = (expr, operands, expr.ty().is_float() && self.kernels.is_none())
        else {
            return None;
        };
        let settings = self.target.settings;
        let negate = |e: &Expr| if *op == BinOp::Sub { Expr::unary(UnOp::Neg, e.clone()) } else { e.clone() };
        let fused = |sum: Expr, [x, y]: [Expr; 2]| Expr::Fma(Box::new([x, y, sum]));
        let signed = Vec::from_iter(b.products.iter().map(|[x, y]| [negate(x), y.clone()]));
        let mut products = Vec::new();
        let all = match (op, &a.products[..], &signed[..]) {
            (BinOp::Mul, ..) if self.target.fuses() => {
                let [x, y] = [&a.all, &b.all].map(|factor| self.out.eval(factor));
                products.push([x.clone(), y.clone()]);
                x * y
            }
            (BinOp::Add | BinOp::Sub, [first], [second]) => {
                products.extend([first, second].map(|factors| factors.clone().map(|factor| self.out.eval(&factor))));
                fused(a.all.clone(), second.clone())
            }
            (BinOp::Add | BinOp::Sub, _, [_, ..]) => signed.into_iter().fold(a.all.clone(), fused),
            (BinOp::Add | BinOp::Sub, [_, ..], _) => a.products.iter().cloned().fold(negate(&b.all), fused),
            (BinOp::Div, ..)
                if settings.fast_math && b.all.as_float().is_some_and(|by| (1e-30..1e30).contains(&by.abs())) =>
            {
                &a.all * (Expr::float(expr.ty(), 1.0) / &b.all)
            }
            _ => return None,
        };
        Some(Lowered { all: self.out.eval(&all), ramp: None, products })
    }

    /// The value that has `ramp`, and that is `all` in any case.
    pub fn on_ramp(&mut self, ramp: Ramp, all: Option<Expr>) -> Lowered {
        let [first, step, holds] = [ramp.first, ramp.step, ramp.holds].map(|e| self.out.eval(&e));
        let ramp = Ramp { first, step, holds };
        let all = match all {
            Some(all) if ramp.holds != Expr::TRUE => self.out.eval(&all),
            _ if ramp.is_flat() => return ramp.first.into(),
            _ => &ramp.first + self.out.iota(ramp.first.ty()) * &ramp.step,
        };
        Lowered { all, ramp: Some(ramp), products: Vec::new() }
    }

    pub fn ramp_of(&self, value: &Lowered) -> Option<Ramp> {
        let shared = !self.out.is_wide(&value.all) && !value.all.ty().is_float();
        value.ramp.clone().or_else(|| shared.then(|| Ramp::flat(value.all.clone(), Expr::TRUE)))
    }

    /// The least and the greatest lane, and whether they are: no lane has wrapped.
    fn ends(&self, ramp: &Ramp) -> Option<([Expr; 2], Expr)> {
        let slope = ramp.slope().filter(|slope| slope.abs() <= MAX_STEP && ramp.first.ty().bits() >= 16)?;
        let last = &ramp.first + &ramp.step * i64::from(self.out.lanes - 1);
        let ends = if slope < 0 { [last, ramp.first.clone()] } else { [ramp.first.clone(), last] };
        let in_order = (&ends[0]).at_most(&ends[1]);
        Some((ends, in_order))
    }

    fn follow(&self, expr: &Expr, operands: &[Ramp]) -> Option<Ramp> {
        let holds = operands.iter().fold(Expr::TRUE, |all, ramp| all & &ramp.holds);
        let first = with_operands(expr, operands.iter().map(|ramp| ramp.first.clone()));
        let step = match (expr, operands) {
            _ if expr.ty().is_float() => return None,
            _ if operands.iter().all(Ramp::is_flat) => return Some(Ramp::flat(first, holds)),
            (Expr::Binary(op @ (BinOp::Add | BinOp::Sub), _), [a, b]) => (&a.step).op(*op, &b.step),
            (Expr::Binary(op @ (BinOp::Mul | BinOp::Shl), _), [a, b]) if b.is_flat() => (&a.step).op(*op, &b.first),
            (Expr::Binary(BinOp::Mul, _), [a, b]) if a.is_flat() => &a.first * &b.step,
            (Expr::Unary(UnOp::Neg, _), [a]) => Expr::unary(UnOp::Neg, a.step.clone()),
            (Expr::Cast(ty, _), [a]) if ty.bits() <= a.first.ty().bits() => a.step.clone().cast(*ty),
            (Expr::Cast(ty, _), [a]) => {
                let step = Expr::int(*ty, a.slope()?);
                return Some(Ramp { first, step, holds: holds & self.ends(a)?.1 });
            }
            (Expr::Binary(op, _), [a, b]) if op.is_comparison() => {
                let (sloped, flat) = if a.is_flat() { (b, a) } else { b.is_flat().then_some((a, b))? };
                let ([least, most], in_order) = self.ends(sloped)?;
                // All lanes are on one side of the other value. Equality counts as the side that the operator does.
                let with_lower =
                    matches!((op, a.is_flat()), (BinOp::Le | BinOp::Gt, false) | (BinOp::Ge | BinOp::Lt, true));
                let strict = matches!(op, BinOp::Eq | BinOp::Ne);
                let below = most.op(if with_lower { BinOp::Le } else { BinOp::Lt }, &flat.first);
                let above = least.op(if with_lower || strict { BinOp::Gt } else { BinOp::Ge }, &flat.first);
                return Some(Ramp::flat(first, holds & in_order & (below | above)));
            }
            (Expr::Binary(op @ (BinOp::Min | BinOp::Max), _), [a, b]) => {
                let (sloped, flat) = if a.is_flat() { (b, a) } else { b.is_flat().then_some((a, b))? };
                let ([least, most], in_order) = self.ends(sloped)?;
                let free = if *op == BinOp::Min { most.at_most(&flat.first) } else { least.at_least(&flat.first) };
                return Some(sloped.clone().and(&flat.holds & in_order & free));
            }
            (Expr::Select(_), [_, yes, no]) if yes.step == no.step => yes.step.clone(),
            (Expr::Select(_), [cond, yes, no]) => {
                let (sloped, taken) = if yes.is_flat() { (no, !&cond.first) } else { (yes, cond.first.clone()) };
                return Some(sloped.clone().and(&cond.holds & taken));
            }
            _ => return None,
        };
        Some(Ramp { first, step, holds })
    }

    /// Converts floats to 64-bit integers through 32 bits while all lanes are small.
    fn float_as_index(&mut self, expr: &Expr, from: &Expr) -> Option<Expr> {
        let Expr::Cast(ty @ (Ty::I64 | Ty::U64), _) = *expr else { return None };
        (from.ty().is_float()
            && self.out.is_wide(from)
            && matches!(self.target.device, Device::Cpu(simd) if !simd.converts_longs()))
        .then_some(())?;
        let small = self.all_lanes(&!Expr::unary(UnOp::Abs, from.clone()).at_least(1 << 30));
        let narrow = if ty == Ty::I64 { from.clone().cast(Ty::I32) } else { from.clone().cast(Ty::I32).max(0) };
        self.branch(&small, Some(true), |this, small| {
            Some(this.out.eval(&if small { &narrow } else { from }.clone().cast(ty)))
        })
    }

    /// Subtracts in the place of dividing while all lanes are below twice a shared divisor, as a periodic index is.
    fn near_remainder(&mut self, all: &Expr) -> Option<Expr> {
        let (Expr::Binary(BinOp::Rem, sides), ty) = (all, all.ty()) else { return None };
        let is_shared = !self.out.is_wide(&sides[1]) && sides[1].as_int().is_none();
        (ty.is_int() && self.out.is_wide(all) && is_shared).then_some(())?;
        let [a, b] = sides.each_ref().map(|side| self.out.eval(side));
        let near = self.out.eval(&Expr::select((&a).below(&b), a.clone(), &a - &b));
        let small = self.all_lanes(&((&near).at_least(0) & (&near).below(&b))) & (&b).above(0);
        self.branch(&small, None, |this, small| {
            let far = a.clone().op(BinOp::Rem, &b);
            Some(if small { near.clone() } else { this.narrow_division(&far).unwrap_or_else(|| this.out.eval(&far)) })
        })
    }

    /// Divides 64-bit integers through 32 bits while all lanes are small. Otherwise each lane is divided on its own.
    fn narrow_division(&mut self, all: &Expr) -> Option<Expr> {
        let (Expr::Binary(op @ (BinOp::Div | BinOp::Rem), sides), ty @ (Ty::I64 | Ty::U64)) = (all, all.ty()) else {
            return None;
        };
        (self.out.is_wide(all) && sides[1].as_int().is_none_or(|by| by.count_ones() > 1)).then_some(())?;
        let [a, b] = sides.each_ref().map(|side| self.out.eval(side));
        let raised = |side: &Expr| (side + if ty.is_signed() { 1 << 30 } else { 0 }).cast(Ty::U64);
        let small = self.all_lanes(&(raised(&a) | raised(&b)).at_most(i64::from(i32::MAX)));
        self.branch(&small, Some(true), |this, small| {
            let [a, b] = [&a, &b].map(|side| side.clone().cast(if small { Ty::I32 } else { ty }));
            Some(this.out.eval(&a.op(*op, b).cast(ty)))
        })
    }

    /// Converts a 64-bit counter through 32 bits while it is small, since few processors convert such lanes.
    fn counter_as_float(&mut self, all: &Expr, expr: &Expr, ramp: &Ramp) -> Option<Expr> {
        (matches!(expr, Expr::Cast(ty, a) if ty.is_float() && a.ty().bits() == 64)).then_some(())?;
        let ([least, most], in_order) = self.ends(ramp)?;
        let small = &ramp.holds & in_order & least.at_least(0) & most.at_most(i64::from(i32::MAX));
        self.branch(&small, Some(true), |this, small| {
            let narrow = ramp.first.clone().cast(Ty::I32) + this.out.iota(Ty::I32) * ramp.step.clone().cast(Ty::I32);
            Some(this.out.eval(&if small { narrow.cast(expr.ty()) } else { all.clone() }))
        })
    }
}
