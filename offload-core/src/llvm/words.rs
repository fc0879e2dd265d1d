//! Loads of several narrow integers as one word, and the sums of their products.

use super::lower::Lowering;
use super::text::vector_type;
use crate::ir::{BinOp, Expr, Ty, UnOp};
use crate::machine::{Device, Simd};

impl Lowering<'_> {
    /// The value of `UnOp::Word`, `SignedPair` or `UnsignedPair`.
    pub fn word(&mut self, op: UnOp, load: &Expr) -> Expr {
        let Expr::Load(access) = load else { unreachable!("only elements make a word") };
        if op == UnOp::Word {
            return self.load_as(access, Ty::I32);
        }
        let pair = self.load_as(access, Ty::U16);
        let wide = self.out.is_wide(&pair);
        let [bytes, words] = [Ty::U8, Ty::U16].map(|ty| vector_type(2 * if wide { self.out.lanes } else { 1 }, ty));
        let narrow = self.out.named(&format!("bitcast {} to {bytes}", self.out.typed(&pair)));
        let widen = if op == UnOp::SignedPair { "sext" } else { "zext" };
        let both = self.out.named(&format!("{widen} {bytes} {narrow} to {words}"));
        self.out.value(Ty::I32, wide, &format!("bitcast {words} {both} to {}", self.out.type_of(Ty::I32, wide)))
    }

    /// `sum` and the products of two words, if `expr` is that.
    pub fn dot(&mut self, expr: &Expr) -> Option<Expr> {
        let (sum, product) = match expr {
            Expr::Binary(BinOp::Add, sides) => (sides[0].clone(), &sides[1]),
            _ => (Expr::Const(expr.ty(), 0), expr),
        };
        let product = if let Expr::Cast(Ty::U32, product) = product { product } else { product };
        let Expr::Binary(op, words) = product else { return None };
        op.is_dot().then_some(())?;
        let all = [&sum.bitcast(Ty::I32), &words[0], &words[1]].map(|e| self.atom(e));
        let total = match self.target.device {
            Device::Gpu => {
                let signs = match op {
                    BinOp::DotSigned => "s32.s32",
                    BinOp::DotMixed => "u32.s32",
                    _ => "u32.u32",
                };
                let (code, all) =
                    (format!("dp4a.{signs} $0, $2, $3, $1;"), all.map(|it| self.out.typed(&it)).join(", "));
                let call = format!("call i32 asm \"{code}\", \"=r,r,r,r\"({all}) memory(none) nounwind willreturn");
                self.out.value(Ty::I32, false, &call)
            }
            Device::Cpu(simd) => self.in_registers(all, simd, *op),
        };
        Some(self.out.eval(&total.bitcast(expr.ty())))
    }

    /// The same on a CPU, a register at a time.
    fn in_registers(&mut self, all: [Expr; 3], simd: Simd, op: BinOp) -> Expr {
        let most = if simd.is_arm() { 4 } else { simd.bits() / 32 };
        let (wide, lanes) = (all.iter().any(|it| self.out.is_wide(it)), self.out.lanes);
        let (whole, len) = (vector_type(lanes, Ty::I32), lanes.clamp(4, most));
        let all = all.map(|it| self.out.spread(&it)).map(|it| self.out.text(&it));
        let (sums, words) = (vector_type(len, Ty::I32), vector_type(2 * len, Ty::I16));
        let parts = Vec::from_iter((0..lanes).step_by(len as usize).map(|first| {
            let [sum, a, b] = all.each_ref().map(|it| self.out.mix(&whole, [it, it], len, |at| first + at % lanes));
            if op == BinOp::DotWords {
                let factors =
                    [a, b].map(|it| (words.clone(), self.out.named(&format!("bitcast {sums} {it} to {words}"))));
                return self.add_products(&sum, len, &factors);
            }
            let (floats, halves) = (vector_type(len, Ty::F32), format!("<{} x bfloat>", 2 * len));
            let on_neon = |name| (format!("aarch64.neon.{name}.v4i32.v16i8"), sums.clone(), vector_type(16, Ty::I8));
            let (name, result, factor) = match (op, simd.is_arm()) {
                (BinOp::DotHalves, true) => ("aarch64.neon.bfdot.v4f32.v8bf16".to_owned(), floats, halves),
                (BinOp::DotHalves, false) => (format!("x86.avx512bf16.dpbf16ps.{}", 32 * len), floats, halves),
                (BinOp::DotSigned, true) => on_neon("sdot"),
                (BinOp::DotUnsigned, true) => on_neon("udot"),
                (_, true) => on_neon("usdot"),
                (_, false) => (format!("x86.avx512.vpdpbusd.{}", 32 * len), sums.clone(), sums.clone()),
            };
            let all = [(&result, sum), (&factor, a), (&factor, b)]
                .map(|(ty, it)| (ty.clone(), self.out.named(&format!("bitcast {sums} {it} to {ty}"))));
            let call = self.out.call("", &result, &format!("llvm.{name}"), &all);
            let total = self.out.named(&call);
            self.out.named(&format!("bitcast {result} {total} to {sums}"))
        }));
        let joined = self.joined(parts, len, Ty::I32);
        let total = self.out.shuffle(Ty::I32, &vector_type(lanes.max(len), Ty::I32), &joined, |at| at);
        if wide { total } else { self.out.extract(&total, &Expr::index(0)) }
    }

    /// The name of `sum`, a register of `len` `I32`s, with the products of each two `I16`s of `factors` added.
    pub fn add_products(&mut self, sum: &str, len: u32, factors: &[(String, String); 2]) -> String {
        let name = match len {
            4 => "llvm.x86.sse2.pmadd.wd",
            8 => "llvm.x86.avx2.pmadd.wd",
            _ => "llvm.x86.avx512.pmaddw.d.512",
        };
        let sums = vector_type(len, Ty::I32);
        let call = self.out.call("", &sums, name, factors);
        let products = self.out.named(&call);
        self.out.named(&format!("add {sums} {sum}, {products}"))
    }
}
