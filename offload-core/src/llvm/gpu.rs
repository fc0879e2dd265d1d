//! What only a GPU has: its coordinates, barriers and warp shuffles.

use super::lower::Lowering;
use crate::ir::Stmt;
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

    pub fn teams(&mut self, size: &Expr, body: &[Stmt]) {
        let size = self.atom(size).cast(Ty::U32);
        let first = self.coordinate(Id::Thread(0)).cast(Ty::U32) & (Expr::int(Ty::U32, 32) - &size);
        let mask = (Expr::int(Ty::U32, -1) >> (Expr::int(Ty::U32, 32) - &size)) << &first;
        let team = if size.as_int() == Some(32) { [-1, 0].map(|it| Expr::int(Ty::U32, it)) } else { [mask, first] };
        self.team = Some(team.map(|it| self.out.eval(&it)));
        self.block(body);
        self.team = None;
    }

    pub fn barrier(&mut self) {
        if let Some([mask, _]) = &self.team {
            let mask = self.out.argument(mask);
            let call = self.out.call("", "void", "llvm.nvvm.bar.warp.sync", &[mask]);
            return self.out.line(&call);
        }
        if self.has_copies {
            self.finish_copies();
        }
        let call = self.out.call("", "void", "llvm.nvvm.barrier0", &[]);
        self.out.line(&call);
    }

    /// `Exchange` or `FirstLane` of an atom, 32 bits at a time.
    pub fn shuffle_in_warp(&mut self, op: UnOp, own: &Expr) -> Expr {
        let number = |value: i128| Expr::int(Ty::U32, value);
        let [members, first] = self.team.clone().unwrap_or([-1, 0].map(number));
        let (mode, lane) = if let UnOp::Exchange(mask) = op { ("bfly", number(mask.into())) } else { ("idx", first) };
        let ty = own.ty();
        let bits = if ty.is_float() { own.clone().bitcast(Ty::int(ty.bits(), false)) } else { own.clone() };
        let whole = Ty::int(ty.bits().max(32), false);
        let mut other = Expr::int(whole, 0);
        for shift in (0..i64::from(whole.bits())).step_by(32) {
            let part = self.out.eval(&(bits.clone().cast(whole) >> shift).cast(Ty::U32));
            let args = [members.clone(), part, lane.clone(), number(31)].map(|atom| self.out.argument(&atom));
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
