//! Adds up neighbouring lanes of narrow terms before they are widened, with the instructions that x86 has for that.

use super::lower::Lowering;
use super::text::vector_type;
use crate::ir::{BinOp, Expr, Ty, UnOp};
use crate::machine::Device;

impl Lowering<'_> {
    /// The value of `UnOp::Condensed`. The lanes that it does not need are zero, and LLVM drops their additions.
    pub fn condensed(&mut self, terms: &Expr) -> Expr {
        let (ty, lanes) = (terms.ty(), self.out.lanes);
        match (terms, self.target.device) {
            // NEON widens as it multiplies and adds.
            (_, Device::Cpu(simd)) if simd.is_arm() => self.atom(terms),
            (Expr::Cast(_, flags), _) if flags.ty() == Ty::Bool => {
                let flags = self.atom(flags);
                let count = Expr::unary(UnOp::CountOnes, self.lane_bits(&flags)).cast(ty);
                let (count, vector) = (self.out.eval(&count), vector_type(lanes, ty));
                self.out.value(
                    ty,
                    true,
                    &format!("insertelement {vector} zeroinitializer, {}, i32 0", self.out.typed(&count)),
                )
            }
            (Expr::Binary(BinOp::Mul, factors), Device::Cpu(simd)) if lanes >= 8 => {
                let words = (simd.bits() / 16).min(lanes);

                let factors = factors.each_ref().map(|factor| {
                    let atom = self.atom(&factor.clone().cast(Ty::I16));
                    let wide = self.out.spread(&atom);
                    self.out.argument(&wide)
                });
                let (pairs, mut sum) = (vector_type(words / 2, Ty::I32), "zeroinitializer".to_owned());
                for first in (0..lanes).step_by(words as usize) {
                    let part = |(whole, all): &(String, String)| {
                        (vector_type(words, Ty::I16), self.out.mix(whole, [all, "poison"], words, |at| first + at))
                    };
                    let parts = factors.each_ref().map(part);
                    sum = self.add_products(&sum, words / 2, &parts);
                }
                let padded = self.out.mix(&pairs, [&sum, "zeroinitializer"], lanes, |at| at.min(words / 2));
                self.out.atom(ty, true, padded)
            }
            _ => self.atom(terms),
        }
    }
}
