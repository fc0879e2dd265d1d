//! What only a GPU has: its coordinates, barriers and warp shuffles.

use super::lower::Lowering;
use crate::ir::{BinOp, Expr, Id, Operators, Ty, UnOp};

impl Lowering<'_> {
    pub fn coordinate(&mut self, id: Id) -> Expr {
        let (name, axis) = match id {
            Id::Thread(axis) => ("tid", axis),
            Id::Block(axis) => ("ctaid", axis),
            Id::BlockSize(axis) => ("ntid", axis),
            Id::GridSize(axis) => ("nctaid", axis),
            Id::CanCopy => {
                let flag = self.can_copy();
                return self.out.eval(&flag.cast(Ty::I64));
            }
            Id::FirstTask | Id::EndTask => unreachable!("a GPU has no tasks"),
        };
        let call = self.out.call("", "i32", &format!("llvm.nvvm.read.ptx.sreg.{name}.{}", ["x", "y", "z"][axis]), &[]);
        let number = self.out.value(Ty::U32, false, &call);
        self.out.eval(&number.cast(Ty::I64))
    }

    pub fn barrier(&mut self) {
        if self.has_copies {
            self.finish_copies();
        }
        let call = self.out.call("", "void", "llvm.nvvm.barrier0", &[]);
        self.out.line(&call);
    }

    /// `Exchange` or `FirstLane` of an atom, 32 bits at a time.
    pub fn shuffle_in_warp(&mut self, op: UnOp, own: &Expr) -> Expr {
        let (mode, lane) = if let UnOp::Exchange(mask) = op { ("bfly", mask) } else { ("idx", 0) };
        let ty = own.ty();
        let bits = if ty.is_float() { own.clone().bitcast(Ty::int(ty.bits(), false)) } else { own.clone() };
        let whole = Ty::int(ty.bits().max(32), false);
        let mut other = Expr::int(whole, 0);
        for shift in (0..i64::from(whole.bits())).step_by(32) {
            let part = self.out.eval(&(bits.clone().cast(whole) >> shift).cast(Ty::U32));
            let number = |value: i128| Expr::int(Ty::U32, value);
            let args = [number(-1), part, number(lane.into()), number(31)].map(|atom| self.out.argument(&atom));
            let call = self.out.call("", "i32", &format!("llvm.nvvm.shfl.sync.{mode}.i32"), &args);
            other = other | self.out.value(Ty::U32, false, &call).cast(whole) << shift;
        }
        self.out.eval(&match ty {
            Ty::Bool => other.op(BinOp::Ne, 0),
            _ if ty.is_float() => other.bitcast(ty),
            _ => other.cast(ty),
        })
    }
}
