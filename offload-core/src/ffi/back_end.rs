//! The calls that turn a module's text into assembly.

use std::ffi::{CString, c_char};
use std::ptr::null_mut;
use std::sync::Once;

use llvm_sys::analysis::{LLVMVerifierFailureAction, LLVMVerifyModule};
use llvm_sys::{core::*, prelude::*, target::*, target_machine::*, transforms::pass_builder::*};

use super::{LLVMIntPredicate, ModuleRef, ValueRef, message, outcome, text};

fn c_string(text: &str) -> CString {
    CString::new(text).expect("our own names hold no NUL")
}

/// The result of a call that returns whether it has failed, and may leave a message.
fn attempt(call: impl FnOnce(*mut *mut c_char) -> LLVMBool) -> Result<(), String> {
    let mut problem = null_mut();
    let failed = call(&mut problem) != 0;
    let problem = if problem.is_null() { String::new() } else { message(problem) };
    if failed { Err(problem) } else { Ok(()) }
}

pub struct Machine(LLVMTargetMachineRef);

impl Machine {
    pub fn new(triple: &str, processor: &str, features: &str) -> Result<Machine, String> {
        static TARGETS: Once = Once::new();
        TARGETS.call_once(|| {
            let parts = [
                [LLVMInitializeX86TargetInfo, LLVMInitializeAArch64TargetInfo, LLVMInitializeNVPTXTargetInfo],
                [LLVMInitializeX86Target, LLVMInitializeAArch64Target, LLVMInitializeNVPTXTarget],
                [LLVMInitializeX86TargetMC, LLVMInitializeAArch64TargetMC, LLVMInitializeNVPTXTargetMC],
                [LLVMInitializeX86AsmPrinter, LLVMInitializeAArch64AsmPrinter, LLVMInitializeNVPTXAsmPrinter],
            ];
            parts.into_iter().flatten().for_each(|initialise| llvm!(initialise()));
        });
        let ([triple, processor, features], mut target) = ([triple, processor, features].map(c_string), null_mut());
        attempt(|problem| llvm!(LLVMGetTargetFromTriple(triple.as_ptr(), &mut target, problem)))?;
        let machine = llvm!(LLVMCreateTargetMachine(
            target,
            triple.as_ptr(),
            processor.as_ptr(),
            features.as_ptr(),
            LLVMCodeGenOptLevel::LLVMCodeGenLevelDefault,
            LLVMRelocMode::LLVMRelocPIC,
            LLVMCodeModel::LLVMCodeModelDefault,
        ));
        if machine.is_null() { Err("LLVM has no such processor".to_owned()) } else { Ok(Machine(machine)) }
    }

    pub fn data_layout(&self) -> String {
        let layout = llvm!(LLVMCreateTargetDataLayout(self.0));
        let printed = message(llvm!(LLVMCopyStringRepOfTargetData(layout)));
        llvm!(LLVMDisposeTargetData(layout));
        printed
    }

    pub fn optimise(&self, module: ModuleRef, passes: &str, packs_scalars: bool) -> Result<(), String> {
        let (passes, options) = (c_string(passes), llvm!(LLVMCreatePassBuilderOptions()));
        llvm!(LLVMPassBuilderOptionsSetSLPVectorization(options, packs_scalars.into()));
        llvm!(LLVMPassBuilderOptionsSetLoopInterleaving(options, 0));
        let error = llvm!(LLVMRunPasses(module.0, passes.as_ptr(), self.0, options));
        llvm!(LLVMDisposePassBuilderOptions(options));
        outcome(error)
    }

    pub fn assembly(&self, module: ModuleRef) -> Result<String, String> {
        let (kind, mut buffer) = (LLVMCodeGenFileType::LLVMAssemblyFile, null_mut());
        attempt(|problem| llvm!(LLVMTargetMachineEmitToMemoryBuffer(self.0, module.0, kind, problem, &mut buffer)))?;
        let assembly = text(llvm!(LLVMGetBufferStart(buffer)), llvm!(LLVMGetBufferSize(buffer)));
        llvm!(LLVMDisposeMemoryBuffer(buffer));
        Ok(assembly)
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        llvm!(LLVMDisposeTargetMachine(self.0));
    }
}

/// Lends `work` the module of this text, and frees it afterwards. It is verified, since the back end would abort the
/// process on a broken one.
pub fn with_module<T>(source: &str, work: impl FnOnce(ModuleRef) -> Result<T, String>) -> Result<T, String> {
    let (context, mut module) = (llvm!(LLVMContextCreate()), null_mut());
    let buffer =
        llvm!(LLVMCreateMemoryBufferWithMemoryRangeCopy(source.as_ptr().cast(), source.len(), c"offload".as_ptr()));
    let verdict = LLVMVerifierFailureAction::LLVMReturnStatusAction;
    // It takes the buffer. Its successor is new in LLVM 22.
    #[allow(deprecated)]
    let parse = llvm_sys::ir_reader::LLVMParseIRInContext;
    let result = attempt(|problem| llvm!(parse(context, buffer, &mut module, problem)))
        .and_then(|()| attempt(|problem| llvm!(LLVMVerifyModule(module, verdict, problem))))
        .and_then(|()| work(ModuleRef(module)));
    // The context owns the module.
    llvm!(LLVMContextDispose(context));
    result
}

impl ModuleRef {
    pub fn print(self) -> String {
        message(llvm!(LLVMPrintModuleToString(self.0)))
    }

    /// Puts a `select` that is marked as unpredictable before an instruction. It gives `a` where `a order b`, else `b`.
    pub fn select_before(self, place: ValueRef, order: LLVMIntPredicate, a: ValueRef, b: ValueRef) -> ValueRef {
        let (context, mark) = (self.context(), "unpredictable");
        self.build_before(place, |builder| {
            llvm!({
                let is_first = LLVMBuildICmp(builder, order, a.0, b.0, c"".as_ptr());
                let chosen = LLVMBuildSelect(builder, is_first, a.0, b.0, c"".as_ptr());
                // Constants are folded.
                if !LLVMIsAInstruction(chosen).is_null() {
                    let kind = LLVMGetMDKindIDInContext(context, mark.as_ptr().cast(), mark.len() as u32);
                    LLVMSetMetadata(
                        chosen,
                        kind,
                        LLVMMetadataAsValue(context, LLVMMDNodeInContext2(context, null_mut(), 0)),
                    );
                }
                ValueRef(chosen)
            })
        })
    }

    /// Has all users of an instruction's result take it through a `freeze`.
    pub fn freeze(self, result: ValueRef) {
        let next = ValueRef(llvm!(LLVMGetNextInstruction(result.0)));
        let frozen =
            self.build_before(next, |builder| ValueRef(llvm!(LLVMBuildFreeze(builder, result.0, c"".as_ptr()))));
        result.replace_with(frozen);
        frozen.set_operands(&[result]);
    }
}
