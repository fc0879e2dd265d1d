//! The instructions for each operator, on one value or on all lanes.

use super::text::Writer;
use crate::ir::{BinOp, Expr, Operators, Ty, UnOp};
use crate::machine::{Device, Simd};

impl Writer<'_> {
    /// Computes an expression of atoms, and returns an atom.
    pub fn eval(&mut self, expr: &Expr) -> Expr {
        let operands: Vec<Expr> = expr.children().iter().map(|child| self.eval(child)).collect();
        let wide = operands.iter().any(|atom| self.is_wide(atom));
        let spread = |writer: &mut Self, atoms: &[Expr]| -> Vec<Expr> {
            atoms.iter().map(|atom| if wide { writer.spread(atom) } else { atom.clone() }).collect()
        };
        match expr {
            Expr::Const(..) | Expr::Var(_) => expr.clone(),
            Expr::Unary(op, _) => self.unary(*op, &operands[0]),
            Expr::Binary(op, _) => {
                let right = self.defined(*op, &operands[0], &operands[1]);
                let both = spread(self, &[operands[0].clone(), right]);
                self.binary(*op, &both[0], &both[1], operands[1].as_int().is_some())
            }
            Expr::Cast(ty, _) => self.cast(*ty, &operands[0]),
            Expr::Bitcast(ty, _) => self.convert("bitcast", *ty, &operands[0]),
            Expr::Select(_) => {
                let arms = spread(self, &operands[1..]);
                let [cond, yes, no] = [&operands[0], &arms[0], &arms[1]].map(|atom| self.typed(atom));
                // LLVM would make a branch of a choice that waits for a load. That suits only indices, which are `I64`s.
                let hint = if wide || expr.ty() == Ty::I64 { "" } else { ", !unpredictable !{}" };
                self.value(expr.ty(), wide, &format!("select {cond}, {yes}, {no}{hint}"))
            }
            Expr::Fma(_) => {
                let all = spread(self, &operands);
                self.intrinsic("fma", &all, false)
            }
            Expr::Load(_) => unreachable!("loads are done before their values are used"),
        }
    }

    /// An overloaded intrinsic whose result has its first operand's type. Some take a `false` that rules out poison.
    fn intrinsic(&mut self, name: &str, operands: &[Expr], no_poison: bool) -> Expr {
        let (ty, wide) = (operands[0].ty(), self.is_wide(&operands[0]));
        let all = operands.iter().chain(no_poison.then_some(&Expr::FALSE));
        let args: Vec<_> = all.map(|atom| self.argument(atom)).collect();
        let flags = if name == "sqrt" { self.float_flags } else { "" };
        let call = self.call(flags, &args[0].0, &format!("llvm.{name}.{}", self.suffix(ty, wide)), &args);
        self.value(ty, wide, &call)
    }

    fn unary(&mut self, op: UnOp, a: &Expr) -> Expr {
        let ty = a.ty();
        let name = match op {
            UnOp::Neg if ty.is_float() => return self.value(ty, self.is_wide(a), &format!("fneg {}", self.typed(a))),
            UnOp::Neg => return self.eval(&(Expr::int(ty, 0) - a)),
            UnOp::Not => return self.eval(&(a ^ -1)),
            UnOp::Abs if ty.is_float() => "fabs",
            UnOp::Abs if ty.is_signed() => "abs",
            UnOp::SwapBytes if ty.bits() > 8 => "bswap",
            UnOp::Abs | UnOp::SwapBytes => return a.clone(),
            UnOp::Sqrt => "sqrt",
            UnOp::Floor => "floor",
            UnOp::Ceil => "ceil",
            UnOp::Trunc => "trunc",
            UnOp::RoundTiesEven => "rint",
            UnOp::CountOnes => "ctpop",
            UnOp::LeadingZeros => "ctlz",
            UnOp::TrailingZeros => "cttz",
            UnOp::ReverseBits => "bitreverse",
            UnOp::FromHalf | UnOp::ToHalf => return self.half(op, a),
            UnOp::Exchange(mask) => return self.permute(a, |lane| lane ^ u32::from(mask)),
            UnOp::Condensed
            | UnOp::Threads
            | UnOp::Cached
            | UnOp::Pieces
            | UnOp::Address
            | UnOp::Ahead(_)
            | UnOp::Shifted(_)
            | UnOp::Field(..)
            | UnOp::Word
            | UnOp::SignedPair
            | UnOp::UnsignedPair => {
                unreachable!("these are no arithmetic")
            }
            UnOp::FirstLane => return self.extract(a, &Expr::index(0)),
        };
        self.intrinsic(name, std::slice::from_ref(a), matches!(name, "abs" | "ctlz" | "cttz"))
    }

    /// For an instruction of a GPU that takes no vector. Its result has the type of its operand.
    pub fn lane_by_lane(&mut self, a: &Expr, each: impl Fn(&mut Self, &Expr) -> Expr) -> Expr {
        let mut all = "poison".to_owned();
        for lane in 0..self.lanes {
            let one = self.extract(a, &Expr::index(lane.into()));
            let one = each(self, &one);
            let (vector, one) = (self.type_of(a.ty(), true), self.typed(&one));
            all = self.named(&format!("insertelement {vector} {all}, {one}, i32 {lane}"));
        }
        self.atom(a.ty(), true, all)
    }

    fn half(&mut self, op: UnOp, a: &Expr) -> Expr {
        if let Some(steps) = op.written_out(a).filter(|_| self.device == Device::Cpu(Simd::Baseline)) {
            return self.eval(&steps);
        }
        let wide = self.is_wide(a);
        if wide && self.device == Device::Gpu {
            return self.lane_by_lane(a, |this, one| this.half(op, one));
        }
        let half = if wide { format!("<{} x half>", self.lanes) } else { "half".to_owned() };
        let (from, to, there, back) = match op {
            UnOp::FromHalf => (a.clone().cast(Ty::U16), Ty::F32, "bitcast", "fpext"),
            _ => (a.clone().bitcast(Ty::F32), Ty::U16, "fptrunc", "bitcast"),
        };
        let from = self.eval(&from);
        let value = if self.device == Device::Gpu {
            // LLVM would move arithmetic between two conversions into half precision.
            let code =
                if to == Ty::F32 { r#""cvt.f32.f16 $0, $1;", "=f,h""# } else { r#""cvt.rn.f16.f32 $0, $1;", "=h,f""# };
            format!(
                "call {} asm {code}({}) memory(none) nounwind willreturn",
                self.type_of(to, false),
                self.typed(&from)
            )
        } else {
            let between = self.named(&format!("{there} {} to {half}", self.typed(&from)));
            format!("{back} {half} {between} to {}", self.type_of(to, wide))
        };
        let value = self.value(to, wide, &value);
        self.eval(&if to == Ty::F32 { value.bitcast(Ty::U32) } else { value.cast(Ty::U32) })
    }

    /// A right operand for which LLVM defines the operator.
    fn defined(&mut self, op: BinOp, a: &Expr, b: &Expr) -> Expr {
        let ty = a.ty();
        self.eval(&match op {
            BinOp::Shl | BinOp::Shr => b & i64::from(ty.bits() - 1),
            BinOp::Div | BinOp::Rem if ty.is_signed() => {
                let overflows = a.equals(Expr::int(ty, ty.range().0)) & b.equals(-1);
                Expr::select(b.equals(0) | overflows, Expr::int(ty, 1), b.clone())
            }
            BinOp::Div | BinOp::Rem if ty.is_int() => b.max(1),
            _ => b.clone(),
        })
    }

    fn binary(&mut self, op: BinOp, a: &Expr, b: &Expr, by_constant: bool) -> Expr {
        use BinOp::*;
        let (ty, wide) = (a.ty(), self.is_wide(a));
        let pick = |float, signed, unsigned| match ty {
            _ if ty.is_float() => float,
            _ if ty.is_signed() => signed,
            _ => unsigned,
        };
        // Arm's own instruction would give a NaN for a signalling one.
        let [min, max] = if self.is_arm() { ["minimumnum", "maximumnum"] } else { ["minnum", "maxnum"] };
        let mut call = |name| self.intrinsic(name, &[a.clone(), b.clone()], false);
        let name = match op {
            // No processor divides integers in lanes. An `f64` quotient is never rounded up to a whole number.
            Div | Rem if wide && ty.is_int() && ty.bits() <= 32 && !by_constant => {
                let exact = self.eval(&(a.clone().cast(Ty::F64)));
                let (divisor, flags) = (self.eval(&b.clone().cast(Ty::F64)), std::mem::take(&mut self.float_flags));
                let quotient = self.eval(&(exact / divisor));
                self.float_flags = flags;
                let quotient = self.convert(pick("", "fptosi", "fptoui"), ty, &quotient);
                return if op == Div { quotient } else { self.eval(&(a - quotient * b)) };
            }
            Min => return call(pick(min, "smin", "umin")),
            Max => return call(pick(max, "smax", "umax")),
            CopySign => return call("copysign"),
            RoughExp | RoughLn | RoughSin | RoughCos | RoughTanh => return self.rough(op, a, b),
            DotWords | DotSigned | DotMixed | DotUnsigned | DotHalves => {
                unreachable!("these are lowered with their sums")
            }
            SaturatingAdd => return call(pick("", "sadd.sat", "uadd.sat")),
            SaturatingSub => return call(pick("", "ssub.sat", "usub.sat")),
            AddOverflows | SubOverflows | MulOverflows if wide && self.is_arm() => {
                return self.lanes_overflow(op, a, b);
            }
            AddOverflows => return self.overflows(pick("", "sadd", "uadd"), a, b),
            SubOverflows => return self.overflows(pick("", "ssub", "usub"), a, b),
            MulOverflows => return self.overflows(pick("", "smul", "umul"), a, b),
            Add => pick("fadd", "add", "add"),
            Sub => pick("fsub", "sub", "sub"),
            Mul => pick("fmul", "mul", "mul"),
            Div => pick("fdiv", "sdiv", "udiv"),
            Rem => pick("", "srem", "urem"),
            And => "and",
            Or => "or",
            Xor => "xor",
            Shl => "shl",
            Shr => pick("", "ashr", "lshr"),
            Eq => pick("fcmp oeq", "icmp eq", "icmp eq"),
            Ne => pick("fcmp une", "icmp ne", "icmp ne"),
            Lt => pick("fcmp olt", "icmp slt", "icmp ult"),
            Le => pick("fcmp ole", "icmp sle", "icmp ule"),
            Gt => pick("fcmp ogt", "icmp sgt", "icmp ugt"),
            Ge => pick("fcmp oge", "icmp sge", "icmp uge"),
        };
        let result = if op.is_comparison() { Ty::Bool } else { ty };
        let flags = if result.is_float() { self.float_flags } else { "" };
        self.value(result, wide, &format!("{name} {flags} {}, {}", self.typed(a), self.text(b)))
    }

    fn overflows(&mut self, name: &str, a: &Expr, b: &Expr) -> Expr {
        let (ty, wide) = (a.ty(), self.is_wide(a));
        let pair = format!("{{{}, {}}}", self.type_of(ty, wide), self.type_of(Ty::Bool, wide));
        let name = format!("llvm.{name}.with.overflow.{}", self.suffix(ty, wide));
        let call = self.call("", &pair, &name, &[self.argument(a), self.argument(b)]);
        let both = self.named(&call);
        self.value(Ty::Bool, wide, &format!("extractvalue {pair} {both}, 1"))
    }

    /// LLVM's back end for Arm can take the sums of its own vector intrinsics for their flags.
    fn lanes_overflow(&mut self, op: BinOp, a: &Expr, b: &Expr) -> Expr {
        let (ty, vector) = (a.ty(), self.type_of(Ty::Bool, true));
        let flags = match (op, ty.is_signed()) {
            (BinOp::AddOverflows, false) => (a + b).below(a),
            (BinOp::SubOverflows, false) => a.below(b),
            (BinOp::AddOverflows, true) => (((a + b) ^ a) & ((a + b) ^ b)).below(0),
            (BinOp::SubOverflows, true) => (((a - b) ^ a) & (a ^ b)).below(0),
            (_, is_signed) if ty.bits() <= 32 => {
                let double = Ty::int(2 * ty.bits(), is_signed);
                let product = self.eval(&(a.clone().cast(double) * b.clone().cast(double)));
                product.clone().cast(ty).cast(double).op(BinOp::Ne, product)
            }
            _ => (0..self.lanes).fold(self.spread(&Expr::FALSE), |all, lane| {
                let [a, b] = [a, b].map(|it| self.extract(it, &Expr::index(lane.into())));
                let one = self.binary(op, &a, &b, false);
                self.value(
                    Ty::Bool,
                    true,
                    &format!("insertelement {vector} {}, {}, i32 {lane}", self.text(&all), self.typed(&one)),
                )
            }),
        };
        let flags = self.eval(&flags);
        self.spread(&flags)
    }

    pub fn convert(&mut self, instruction: &str, ty: Ty, a: &Expr) -> Expr {
        let wide = self.is_wide(a);
        self.value(ty, wide, &format!("{instruction} {} to {}", self.typed(a), self.type_of(ty, wide)))
    }

    fn cast(&mut self, ty: Ty, a: &Expr) -> Expr {
        let from = a.ty();
        let instruction = match (from.is_float(), ty.is_float()) {
            (true, false) => return self.saturate(ty, a),
            (true, true) if ty == Ty::F64 => "fpext",
            (true, true) => "fptrunc",
            (false, true) if from.is_signed() => "sitofp",
            (false, true) => "uitofp",
            _ if ty.bits() == from.bits() => return self.atom(ty, self.is_wide(a), self.text(a)),
            _ if ty.bits() < from.bits() => "trunc",
            _ if from.is_signed() => "sext",
            _ => "zext",
        };
        self.convert(instruction, ty, a)
    }

    fn is_arm(&self) -> bool {
        matches!(self.device, Device::Cpu(simd) if simd.is_arm())
    }

    /// Rust's cast of a float to an integer. Except on Arm, LLVM's own takes the lanes apart.
    fn saturate(&mut self, ty: Ty, a: &Expr) -> Expr {
        if self.is_arm() {
            let (wide, name) = (self.is_wide(a), if ty.is_signed() { "fptosi" } else { "fptoui" });
            let name = format!("llvm.{name}.sat.{}.{}", self.suffix(ty, wide), self.suffix(a.ty(), wide));
            let call = self.call("", &self.type_of(ty, wide), &name, &[self.argument(a)]);
            return self.value(ty, wide, &call);
        }
        let via = if ty.bits() < 32 { Ty::I32 } else { ty };
        let (least, most) = ty.range();
        let edge = |value: i128| Expr::float(a.ty(), value as f64);
        let within = self.convert(if via.is_signed() { "fptosi" } else { "fptoui" }, via, a);
        let low = Expr::select(a.at_most(edge(least)), Expr::int(via, least), Expr::int(via, 0));
        let value = Expr::select(a.above(edge(least)), within, low);
        self.eval(&Expr::select(a.at_least(edge(most + 1)), Expr::int(via, most), value).cast(ty))
    }
}
