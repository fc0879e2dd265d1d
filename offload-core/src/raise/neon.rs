//! The intrinsics of NEON that are not plain instructions to LLVM, lane by lane and with the processor's bits. The estimates,
//! such as `frsqrte`, are left out.

use super::relation::UNORDERED;
use super::term::{Sign::*, Term, Terms};
use crate::ir::{BinOp::*, Ty, UnOp};

impl Terms {
    /// `llvm.aarch64.neon.<name>`, whose result has so many lanes of that type.
    pub fn neon(&mut self, name: &str, arguments: &[Vec<Term>], (lanes, ty): (usize, Ty)) -> Option<Vec<Term>> {
        let (name, a, b) = (name.split('.').next()?, arguments.first()?, arguments.get(1).map_or(&[][..], |it| it));
        let sign = if name.starts_with('u') { Unsigned } else { Signed };
        if let Some(op) = name.strip_suffix('v') {
            let mut all = a.clone();
            while all.len() > 1 {
                all = self.in_pairs(op, &all)?;
            }
            return Some(vec![if ty.is_float() { all[0] } else { self.cast(sign, all[0], ty) }]);
        } else if let Some(op) = name.strip_suffix('p') {
            return self.in_pairs(op, &arguments.concat()).filter(|all| all.len() == lanes);
        }
        let lane = |at: usize| {
            Some(match name {
                "abs" => self.unary(UnOp::Abs, a[at]),
                "frintn" => self.unary(UnOp::RoundTiesEven, a[at]),
                "fcvtns" => {
                    let whole = self.unary(UnOp::RoundTiesEven, a[at]);
                    self.cast(Signed, whole, ty)
                }
                "smull" | "umull" => {
                    let [x, y] = [a[at], b[at]].map(|it| self.cast(sign, it, ty));
                    self.mul(x, y)
                }
                "sqxtn" | "sqxtun" => self.narrowed(a[at], Ty::int(ty.bits(), name == "sqxtn")),
                "sqrdmulh" => {
                    let [x, y] = [a[at], b[at]].map(|it| self.cast(Signed, it, Ty::int(2 * ty.bits(), false)));
                    let (product, by) = (self.mul(x, y), self.int(self[x].ty, (ty.bits() - 1).into()));
                    let rounded = self.plus(product, 1 << (ty.bits() - 2));
                    let high = self.binary(Shr, Signed, rounded, by);
                    self.narrowed(high, Ty::int(ty.bits(), true))
                }
                // The low byte is the amount, and a negative one shifts to the right.
                "sshl" | "ushl" => {
                    let (by, zero) = (self.cast(Unsigned, b[at], Ty::U8), self.int(Ty::U8, 0));
                    let (is_right, back) = (self.lt(Signed, by, zero), self.sub(zero, by));
                    let right = self.shifted(if name == "sshl" { "psra" } else { "psrl" }, a[at], back);
                    let left = self.shifted("psll", a[at], by);
                    self.select(is_right, right, left)
                }
                "tbl1" => {
                    let [len, zero] = [16, 0].map(|it| self.int(ty, it));
                    let (is_there, picked) = (self.lt(Unsigned, b[at], len), self.picked(a, b[at]));
                    self.select(is_there, picked, zero)
                }
                _ => self.of_two(name, a[at], *b.get(at)?)?,
            })
        };
        (0..lanes).map(lane).collect()
    }

    fn in_pairs(&mut self, name: &str, all: &[Term]) -> Option<Vec<Term>> {
        all.chunks_exact(2).map(|pair| self.of_two(name, pair[0], pair[1])).collect()
    }

    fn of_two(&mut self, name: &str, a: Term, b: Term) -> Option<Term> {
        let sign = if name.starts_with('u') { Unsigned } else { Signed };
        Some(match name {
            "add" | "fadd" | "sadd" | "uadd" => self.add(a, b),
            "smin" | "umin" => self.binary(Min, sign, a, b),
            "smax" | "umax" => self.binary(Max, sign, a, b),
            "sqadd" | "uqadd" => self.binary(SaturatingAdd, sign, a, b),
            "sqsub" | "uqsub" => self.binary(SaturatingSub, sign, a, b),
            "fmin" | "fmax" => self.extreme(name == "fmin", a, b),
            "fminnm" | "fmaxnm" => {
                let a = self.unless_quiet_nan(a, b);
                let b = self.unless_quiet_nan(b, a);
                self.extreme(name == "fminnm", a, b)
            }
            _ => return None,
        })
    }

    /// A NaN wins, and the negative zero is the lesser.
    fn extreme(&mut self, is_least: bool, a: Term, b: Term) -> Term {
        let ty = self[a].ty;
        let [x, y] = [a, b].map(|it| self.bitcast(it, Ty::int(ty.bits(), false)));
        let bits = self.binary(if is_least { Or } else { And }, Unsigned, x, y);
        let (tie, nan, other) =
            (self.bitcast(bits, ty), self.add(a, b), self.binary(if is_least { Min } else { Max }, Unsigned, a, b));
        let (is_tie, is_nan) = (self.binary(Eq, Unsigned, a, b), self.related(a, b, UNORDERED));
        let ordered = self.select(is_tie, tie, other);
        self.select(is_nan, nan, ordered)
    }

    fn unless_quiet_nan(&mut self, value: Term, other: Term) -> Term {
        let ty = Ty::int(self[value].ty.bits(), false);
        let (bits, mask) =
            (self.bitcast(value, ty), self.bits(ty, if ty == Ty::U32 { 0x7fc << 20 } else { 0x7ff8 << 48 }));
        let kept = self.and(bits, mask);
        let is_quiet = self.binary(Eq, Unsigned, kept, mask);
        self.select(is_quiet, other, value)
    }
}
