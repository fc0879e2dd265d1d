//! Code that speaks to the processor: tests of its features, and single instructions of inline assembly.

use std::rc::Rc;

use super::outside::Input;
use super::term::{Sign::Unsigned, Term, TermNode};
use super::walk::scalars;
use super::{Raiser, Result};
use crate::bitcode::{Frame, ValueType, is_feature_module};
use crate::ir::{BinOp, Ty, UnOp};

/// Those of x86-64-v3 and of Arm's Neoverse cores, which a processor is taken to have. Without one, the plain code runs.
const USUAL_FEATURES: [&str; 16] = [
    "sse", "sse2", "sse3", "ssse3", "sse4.1", "sse4.2", "popcnt", "avx", "avx2", "fma", "f16c", "bmi1", "bmi2",
    "lzcnt", "neon", "fp16",
];

pub const NO_ASSEMBLY: &str = "kernels cannot run assembly, which `black_box` is too";

impl Raiser<'_> {
    /// `is_x86_feature_detected!` and its like.
    pub(super) fn has_feature(&mut self, name: &str) -> Term {
        let name = name.replace("sse4_", "sse4.");
        let usual = USUAL_FEATURES.into_iter().find(|it| *it == name);
        let has = self.input(Input::Feature(usual.unwrap_or_else(|| name.leak())), Ty::Bool, 1);
        self.run.assumptions.extend(usual.map(|_| has));
        if usual.is_some() { Term::TRUE } else { has }
    }

    /// The feature that the instruction at hand tests for, if rustc has inlined that test.
    pub(super) fn tested_feature(&self) -> Option<String> {
        let frames = self.program.frames(self.run.at);
        let is_test = |it: &&Rc<Frame>| is_feature_module(&it.path);
        frames.iter().find(is_test).map(|it| it.function.to_string())
    }

    /// The word that such a test reads. Its top bit says that it has been filled in, and one other is looked at.
    pub(super) fn feature_cache(&mut self) -> Term {
        let has = self.has_feature(&self.tested_feature().unwrap_or_default());
        let [all, none] = [u64::MAX, 1 << 63].map(|it| self.terms.size(it));
        self.terms.select(has, all, none)
    }

    /// The instructions that the crates `libm` and `half` write. Only a result's first lane has a meaning.
    pub(super) fn assembly(&mut self, code: &str, operands: &[Vec<Term>], shape: &ValueType) -> Result<Vec<Term>> {
        let (code, terms) = (code.replace(['$', '{', '}', ','], ""), &mut self.terms);
        let ([single, double], firsts) =
            (["s", "d"].map(|size| code.replace(&format!(":{size}"), "")), operands.iter().map(|it| it[0]));
        let whole = if code.contains(":d") { double } else { single };
        let in_halves = [("fadd", BinOp::Add), ("fsub", BinOp::Sub), ("fmul", BinOp::Mul), ("fdiv", BinOp::Div)];
        let in_halves = in_halves.into_iter().find(|it| code == format!("{} 0:h 1:h 2:h", it.0));
        let firsts = Vec::from_iter(firsts);
        let is_float = firsts.iter().all(|&it| terms[it].ty.is_float());
        let value = match (&*code, &*whole, &firsts[..], in_halves) {
            ("sqrtss 0:x 0:x" | "sqrtsd 0:x 0:x", _, &[a], _) | (_, "fsqrt 0 0", &[a], _) if is_float => {
                terms.unary(UnOp::Sqrt, a)
            }
            (_, "frintn 0 0", &[a], _) if is_float => terms.unary(UnOp::RoundTiesEven, a),
            (_, "fmadd 0 0 2 3", &[a, b, c], _) if is_float => terms.intern(TermNode::Fma(a, b, c), terms[a].ty),
            ("fcvt 0:s 1:h", _, &[a], _) => terms.widened_half(a),
            ("fcvt 0:d 1:h", _, &[a], _) => {
                let single = terms.widened_half(a);
                terms.cast(Unsigned, single, Ty::F64)
            }
            ("fcvt 0:h 1:s", _, &[a], _) if terms[a].ty == Ty::F32 => terms.as_half(a),
            // An `f32` has the digits to round these twice.
            (_, _, &[a, b], Some((_, op))) => {
                let [a, b] = [a, b].map(|it| terms.widened_half(it));
                let exact = terms.binary(op, Unsigned, a, b);
                terms.as_half(exact)
            }
            _ => return Err(self.unsupported(NO_ASSEMBLY)),
        };
        let (lanes, ty) = (scalars(shape), self.terms[value].ty);
        match lanes.first().map(|lane| self.type_of(lane.1)).transpose()? == Some(ty) {
            true => Ok([value].into_iter().chain(lanes[1..].iter().map(|_| self.terms.bits(ty, 0))).collect()),
            false => Err(self.unsupported(NO_ASSEMBLY)),
        }
    }
}
