//! Hands a module to the LLVM that rustc has loaded, which verifies, optimises and compiles it.

use crate::ffi::LLVMIntPredicate::{LLVMIntSGT, LLVMIntSLT, LLVMIntUGT, LLVMIntULT};
use crate::ffi::back_end::{Machine, with_module};
use crate::ffi::{LLVMOpcode, LLVMTypeKind, ModuleRef};

pub struct Job {
    pub text: String,
    pub triple: &'static str,
    pub processor: String,
    pub features: String,
    pub passes: &'static str,
}

pub struct Output {
    pub assembly: String,
    pub optimised: String,
}

/// An error carries the module.
pub fn compile(job: &Job) -> Result<Output, String> {
    run(job).map_err(|problem| format!("{problem}\n{}", job.text))
}

fn run(job: &Job) -> Result<Output, String> {
    let (is_x86, is_cpu) = (job.triple.starts_with("x86"), !job.triple.starts_with("nvptx"));
    // LLVM's vectoriser takes gathers and scatters to be cheap, and they are slower than the scalar loop. Our own must stay.
    let tuning = if is_x86 { "+prefer-no-gather,+prefer-no-scatter," } else { "" };
    let machine = Machine::new(job.triple, &job.processor, &job.features)?;
    let for_passes = Machine::new(job.triple, &job.processor, &format!("{tuning}{}", job.features))?;
    let layout = machine.data_layout();
    let source = format!("target datalayout = \"{layout}\"\ntarget triple = \"{}\"\n{}", job.triple, job.text);
    with_module(&source, |module| {
        for_passes.optimise(module, job.passes, is_cpu)?;
        if is_x86 {
            without_branches(module);
        }
        keep_divisions_in_place(module);
        let optimised = module.print();
        Ok(Output { assembly: machine.assembly(module)?, optimised })
    })
}

/// Keeps the back end from turning the lesser or greater of two integers into a branch, which it does where a loop waits
/// for the result. In a table of edit distances, half of those branches would be guessed wrong.
fn without_branches(module: ModuleRef) {
    let orders = [("smin", LLVMIntSLT), ("smax", LLVMIntSGT), ("umin", LLVMIntULT), ("umax", LLVMIntUGT)];
    for ((name, order), bits) in orders.into_iter().flat_map(|order| [16, 32].map(|bits| (order, bits))) {
        for call in module.function(&format!("llvm.{name}.i{bits}")).into_iter().flat_map(|it| it.users()) {
            let operands = call.arguments();
            call.replace_with(module.select_before(call, order, operands[0], operands[1]));
            call.erase();
        }
    }
}

/// Hides each quotient by a variable behind a `freeze`. The back end's strength reduction would otherwise compute it anew
/// wherever an address follows from it, even in the innermost loop, and it hoists no division.
fn keep_divisions_in_place(module: ModuleRef) {
    let blocks = module.functions().into_iter().flat_map(|function| function.blocks());
    for division in blocks.flat_map(|block| block.instructions()) {
        if matches!(division.opcode(), Some(LLVMOpcode::LLVMUDiv | LLVMOpcode::LLVMURem))
            && division.ty().kind() == LLVMTypeKind::LLVMIntegerTypeKind
            && !division.operands()[1].is_constant()
        {
            module.freeze(division);
        }
    }
}
