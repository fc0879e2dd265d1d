//! The functions that `fast_math` leaves to a GPU's special function unit.

use std::f64::consts::{LN_2, LOG2_E, TAU};

use super::text::Writer;
use crate::ir::{BinOp, Expr, Operators, Ty, UnOp};
use crate::machine::Device;

fn single(value: f64) -> Expr {
    Expr::float(Ty::F32, value)
}

fn fma(a: &Expr, b: Expr, c: Expr) -> Expr {
    Expr::Fma(Box::new([a.clone(), b, c]))
}

impl Writer<'_> {
    /// One of the `Rough` operators. Only a GPU's kernels have flags for their floats.
    pub fn rough(&mut self, op: BinOp, x: &Expr, exact: &Expr) -> Expr {
        if self.device != Device::Gpu || self.float_flags.is_empty() {
            return exact.clone();
        }
        let value = match op {
            BinOp::RoughExp => self.special("ex2", x * single(LOG2_E)),
            BinOp::RoughLn => self.special("lg2", x.clone()) * single(LN_2),
            BinOp::RoughTanh => {
                let power = self.special("ex2", x * single(2.0 * LOG2_E));
                let far = fma(&self.special("rcp", power + 1), single(-2.0), single(1.0));
                // Near zero that would cancel.
                let square = self.eval(&(x * x));
                let near = x * fma(&square, fma(&square, single(2.0 / 15.0), single(-1.0 / 3.0)), single(1.0));
                Expr::select(square.below(single(0.01)), near, far)
            }
            _ => {
                // The unit is accurate for one turn only.
                let turns = self.eval(&Expr::unary(UnOp::RoundTiesEven, x * single(1.0 / TAU)));
                let head = f64::from(TAU as f32);
                let angle = fma(&turns, single(head - TAU), fma(&turns, single(-head), x.clone()));
                self.special(if op == BinOp::RoughSin { "sin" } else { "cos" }, angle)
            }
        };
        self.eval(&value)
    }

    fn special(&mut self, name: &str, x: Expr) -> Expr {
        let (x, code) = (self.eval(&x), format!(r#""{name}.approx.ftz.f32 $0, $1;", "=f,f""#));
        let one = |this: &mut Self, x: &Expr| {
            this.value(
                Ty::F32,
                false,
                &format!("call float asm {code}({}) memory(none) nounwind willreturn", this.typed(x)),
            )
        };
        if self.is_wide(&x) { self.lane_by_lane(&x, one) } else { one(self, &x) }
    }
}
