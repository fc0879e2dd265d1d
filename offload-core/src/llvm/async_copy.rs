//! `cp.async`, which GPUs have from sm_80 on. Its lines are comments in the PTX for older ones, so that one run of
//! LLVM gives the modules for both. The driver's compiler drops the way that a module does not take.

use super::lower::Lowering;
use crate::ir::Operators;
use crate::ir::{Access, Expr, Ty};

const FIRST_ARCH: u32 = 80;
const MARK: &str = "//sm_80:";

/// The modules to ship for what LLVM wrote for `arch`, each with the oldest GPU that runs it.
pub fn modules(arch: u32, ptx: &str) -> Vec<(u32, String)> {
    if !ptx.contains(MARK) || arch >= FIRST_ARCH {
        return vec![(arch, ptx.replace(MARK, ""))];
    }
    let newer = ptx.lines().map(|line| match line.split_once(' ') {
        Some((".version", _)) => ".version 7.0\n".to_owned(),
        Some((".target", _)) => format!(".target sm_{FIRST_ARCH}\n"),
        _ => line.replace(MARK, "") + "\n",
    });
    vec![(arch, ptx.to_owned()), (FIRST_ARCH, newer.collect())]
}

impl Lowering<'_> {
    /// A `U32` that is 1 if the GPU has `cp.async`, and 0 if not.
    pub fn can_copy(&mut self) -> Expr {
        let text = format!("mov.u32 $0, 0;\\0A\\09{MARK}mov.u32 $0, 1;");
        self.out.value(Ty::U32, false, &format!("call i32 asm \"{text}\", \"=r\"() memory(none) nounwind willreturn"))
    }

    pub fn start_copy(&mut self, to: &Access, from: &Expr) {
        let Expr::Load(element) = from else { unreachable!("only an element is copied") };
        let can_copy = self.can_copy().above(0);
        self.branch(&can_copy, None, |this, can_copy| {
            if can_copy {
                let operands = [to, element].map(|access| this.pointer_to(access)).join(", ");
                let text = format!("{MARK}cp.async.ca.shared.global [$0], [$1], {};", to.ty.bytes());
                this.out.line(&format!("call void asm sideeffect \"{text}\", \"l,l,~{{memory}}\"({operands})"));
            } else {
                this.store(to, from);
            }
            None
        });
    }

    pub fn finish_copies(&mut self) {
        self.out.line(&format!("call void asm sideeffect \"{MARK}cp.async.wait_all;\", \"~{{memory}}\"()"));
    }
}
