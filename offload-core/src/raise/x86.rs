//! The intrinsics of SSE and AVX that are not plain instructions to LLVM, lane by lane and with the processor's bits.
//! Those whose results differ between processors, such as `rsqrtps`, are left out.

use super::term::{Sign, Sign::*, Term, Terms};
use crate::ir::{BinOp, BinOp::*, Expr, Ty, UnOp};

/// For each predicate of `cmpps`, the outcomes for which it holds, as `Terms::related` takes them.
const PREDICATES: [u32; 16] = [1, 4, 5, 8, 14, 11, 10, 7, 9, 12, 13, 0, 6, 3, 2, 15];

impl Terms {
    pub fn widened_half(&mut self, half: Term) -> Term {
        let bits = self.cast(Unsigned, half, Ty::U32);
        let single = self.unary(UnOp::FromHalf, bits);
        self.bitcast(single, Ty::F32)
    }

    pub fn as_half(&mut self, single: Term) -> Term {
        let bits = self.bitcast(single, Ty::U32);
        let half = self.unary(UnOp::ToHalf, bits);
        self.cast(Unsigned, half, Ty::U16)
    }

    /// One bit for each flag.
    pub fn as_mask(&mut self, flags: &[Term], ty: Ty) -> Term {
        flags.iter().zip(0..).fold(self.int(ty, 0), |mask, (&flag, at)| {
            let (bit, at) = (self.cast(Unsigned, flag, ty), self.int(ty, at));
            let bit = self.binary(Shl, Unsigned, bit, at);
            self.or(mask, bit)
        })
    }

    /// `llvm.x86.<name>`, whose result has so many lanes of that type.
    pub fn x86(&mut self, name: &str, arguments: &[Vec<Term>], (lanes, ty): (usize, Ty)) -> Option<Vec<Term>> {
        let mut words = name.split('.').filter(|it| !["128", "256"].contains(it));
        let set = words.next()?;
        let (a, b) = (arguments.first()?, arguments.get(1).map_or(&[][..], |it| it));
        let (mode, own) = (arguments.last().and_then(|it| self.constant(it[0])), self[a[0]].ty);
        if set == "vcvtps2ph" {
            // To nearest, or as the rounding mode says, which Rust leaves at that.
            matches!(mode? & 7, 0 | 4..).then_some(())?;
            return Some(
                (0..lanes).map(|at| a.get(at).map(|&it| self.as_half(it)).unwrap_or_else(|| self.int(ty, 0))).collect(),
            );
        }
        ["sse", "sse2", "sse3", "ssse3", "sse41", "avx", "avx2"].contains(&set).then_some(())?;
        let words = Vec::from_iter(words);
        // The wide forms do the same to each half.
        let width = (16 / ty.bytes()) as usize;
        let lane = |at: usize| {
            let (start, within) = (at / width * width, at % width);
            Some(match words[..] {
                [_, "ss" | "sd"] if at > 0 => a[at],
                [op @ ("min" | "max"), _] => {
                    let is_first =
                        if op == "min" { self.lt(Unsigned, a[at], b[at]) } else { self.lt(Unsigned, b[at], a[at]) };
                    self.select(is_first, a[at], b[at])
                }
                ["cmp", _] => {
                    let holds = self.related(a[at], b[at], PREDICATES[mode? as usize % 16]);
                    let mask = self.cast(Signed, holds, Ty::int(ty.bits(), false));
                    self.bitcast(mask, ty)
                }
                ["round", "ps" | "pd"] => {
                    let ways = [UnOp::RoundTiesEven, UnOp::Floor, UnOp::Ceil, UnOp::Trunc];
                    self.unary(ways[if mode? & 4 == 0 { mode? as usize & 3 } else { 0 }], a[at])
                }
                ["cvtps2dq" | "cvtpd2dq" | "cvttps2dq" | "cvttpd2dq" | "cvtpd2ps"] if at >= a.len() => self.bits(ty, 0),
                ["cvtpd2ps"] | ["cvt", "pd2", "ps"] => self.cast(Unsigned, a[at], ty),
                ["cvtps2dq" | "cvtpd2dq" | "cvtss2si" | "cvtsd2si"] | ["cvt", "ps2dq" | "pd2dq"] => {
                    self.as_integer(a[at], UnOp::RoundTiesEven)?
                }
                ["cvttps2dq" | "cvttpd2dq" | "cvttss2si" | "cvttsd2si"] | ["cvtt", "ps2dq" | "pd2dq"] => {
                    self.as_integer(a[at], UnOp::Trunc)?
                }
                [op @ ("hadd" | "hsub"), _] | [op @ ("phadd" | "phsub"), "w" | "d"] => {
                    let pair = &[a, b][2 * within / width][start + 2 * within % width..];
                    self.binary(if op.ends_with("add") { Add } else { Sub }, Unsigned, pair[0], pair[1])
                }
                ["dpps"] | ["dp", "ps"] if mode? >> within & 1 == 0 => self.bits(ty, 0),
                ["dpps"] | ["dp", "ps"] => {
                    let mode = mode?;
                    let [p, q, r, s] = [0, 1, 2, 3].map(|it| {
                        if mode >> (4 + it) & 1 == 1 {
                            self.mul(a[start + it], b[start + it])
                        } else {
                            self.bits(ty, 0)
                        }
                    });
                    let (low, high) = (self.add(p, q), self.add(r, s));
                    self.add(low, high)
                }
                [op @ ("pslli" | "psrli" | "psrai"), _] => self.shifted(op, a[at], b[0]),
                [op @ ("psllv" | "psrlv" | "psrav"), _] => self.shifted(op, a[at], b[at]),
                [op @ ("psll" | "psrl" | "psra"), _] => {
                    let low = Vec::from_iter((0..8).step_by(own.bytes() as usize).zip(b.iter().copied()));
                    let by = self.pack(&low, Ty::U64);
                    self.shifted(op, a[at], by)
                }
                ["pmadd", "wd"] => {
                    let [first, second] =
                        [2 * at, 2 * at + 1].map(|it| self.wide_product([(Signed, a[it]), (Signed, b[it])]));
                    self.add(first, second)
                }
                ["pmadd", "ub", "sw"] => {
                    let [first, second] =
                        [2 * at, 2 * at + 1].map(|it| self.wide_product([(Unsigned, a[it]), (Signed, b[it])]));
                    let sum = self.add(first, second);
                    self.narrowed(sum, Ty::I16)
                }
                ["pmulh" | "pmulhu", "w"] | ["pmul", "hr", "sw"] => {
                    let (sign, rounds) = (if words[0] == "pmulhu" { Unsigned } else { Signed }, words[0] == "pmul");
                    let product = self.wide_product([(sign, a[at]), (sign, b[at])]);
                    let product = self.plus(product, if rounds { 1 << 14 } else { 0 });
                    self.extract(product, if rounds { 15 } else { 16 }, ty)
                }
                ["pavg", _] => {
                    let [x, y] = [a[at], b[at]].map(|it| self.cast(Unsigned, it, Ty::U32));
                    let sum = self.add(x, y);
                    let sum = self.plus(sum, 1);
                    self.extract(sum, 1, ty)
                }
                ["psad", "bw"] => (8 * at..8 * at + 8).fold(Term::ZERO, |sum, it| {
                    let [most, least] = [Max, Min].map(|op| self.binary(op, Unsigned, a[it], b[it]));
                    let distance = self.sub(most, least);
                    let distance = self.cast(Unsigned, distance, ty);
                    self.add(sum, distance)
                }),
                [op @ ("packsswb" | "packssdw" | "packuswb" | "packusdw")] => {
                    let value = [a, b][2 * within / width][start / 2 + within % (width / 2)];
                    self.narrowed(value, Ty::int(ty.bits(), op.starts_with("packss")))
                }
                ["psign", _] => {
                    let zero = self.int(ty, 0);
                    let (is_negative, is_zero, negated) =
                        (self.lt(Signed, b[at], zero), self.is(b[at], 0), self.sub(zero, a[at]));
                    let other = self.select(is_zero, zero, a[at]);
                    self.select(is_negative, negated, other)
                }
                ["pshuf", "b"] => {
                    let (zero, picked) = (self.int(ty, 0), self.picked(&a[start..start + width], b[at]));
                    let is_cleared = self.lt(Signed, b[at], zero);
                    self.select(is_cleared, zero, picked)
                }
                ["permd" | "permps"] => self.picked(a, b[at]),
                _ => return None,
            })
        };
        (0..lanes).map(lane).collect()
    }

    /// What does not fit an `i32` becomes its least value.
    fn as_integer(&mut self, value: Term, rounding: UnOp) -> Option<Term> {
        let (whole, limit) = (self.unary(rounding, value), self.folded(Expr::float(self[value].ty, 2f64.powi(31)))?);
        let (fits, integer, least) =
            (self.lt(Unsigned, whole, limit), self.cast(Signed, whole, Ty::U32), self.bits(Ty::U32, 1 << 31));
        Some(self.select(fits, integer, least))
    }

    /// A shift by the width or more leaves zeros, or the sign.
    pub fn shifted(&mut self, name: &str, value: Term, by: Term) -> Term {
        let (ty, last) = (self[value].ty, self.int(self[by].ty, i128::from(self[value].ty.bits()) - 1));
        let (is_far, by) = (self.lt(Unsigned, last, by), self.binary(Min, Unsigned, by, last));
        let (by, zero, keeps_sign) = (self.cast(Unsigned, by, ty), self.int(ty, 0), name.starts_with("psra"));
        let shifted = self.binary(
            if name.starts_with("psll") { Shl } else { Shr },
            if keeps_sign { Signed } else { Unsigned },
            value,
            by,
        );
        if keeps_sign { shifted } else { self.select(is_far, zero, shifted) }
    }

    fn wide_product(&mut self, factors: [(Sign, Term); 2]) -> Term {
        let [a, b] = factors.map(|(sign, it)| self.cast(sign, it, Ty::U32));
        self.mul(a, b)
    }

    /// The nearest value of a narrower type to one with a sign.
    pub fn narrowed(&mut self, value: Term, ty: Ty) -> Term {
        let bounded =
            [(Max, ty.range().0), (Min, ty.range().1)].into_iter().fold(value, |value, (op, end): (BinOp, i128)| {
                let end = self.int(self[value].ty, end);
                self.binary(op, Signed, value, end)
            });
        self.cast(Unsigned, bounded, super::term::unsigned(ty))
    }

    /// The lane that the low bits of a number name.
    pub fn picked(&mut self, lanes: &[Term], number: Term) -> Term {
        let mask = self.int(self[number].ty, lanes.len() as i128 - 1);
        let number = self.and(number, mask);
        lanes.iter().zip(0..).fold(lanes[0], |other, (&lane, at)| {
            let is_this = self.is(number, at);
            self.select(is_this, lane, other)
        })
    }
}
