//! Hands a module to the LLVM that rustc has loaded, which verifies, optimises and compiles it.

use inkwell::IntPredicate::{SGT, SLT, UGT, ULT};
use inkwell::OptimizationLevel;
use inkwell::context::Context;
use inkwell::llvm_sys::core::LLVMBuildFreeze;
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::module::Module;
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{CodeModel, FileType, InitializationConfig, RelocMode, Target, TargetTriple};
use inkwell::values::{AsValueRef, BasicValue, InstructionOpcode, IntValue};
use std::sync::Once;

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
    static TARGETS: Once = Once::new();
    TARGETS.call_once(|| {
        let parts = InitializationConfig { asm_parser: false, disassembler: false, ..InitializationConfig::default() };
        Target::initialize_x86(&parts);
        Target::initialize_aarch64(&parts);
        Target::initialize_nvptx(&parts);
    });
    let explain = |problem: &dyn std::fmt::Display| format!("{problem}\n{}", job.text);
    let triple = TargetTriple::create(job.triple);
    let target = Target::from_triple(&triple).map_err(|problem| explain(&problem))?;
    let with = |features: &str| {
        let (level, reloc, size) = (OptimizationLevel::Default, RelocMode::PIC, CodeModel::Default);
        let machine = target.create_target_machine(&triple, &job.processor, features, level, reloc, size);
        machine.ok_or_else(|| explain(&"LLVM has no such processor"))
    };
    let (is_x86, is_cpu) = (job.triple.starts_with("x86"), !job.triple.starts_with("nvptx"));
    // LLVM's vectoriser takes gathers and scatters to be cheap, and they are slower than the scalar loop. Our own must stay.
    let tuning = if is_x86 { "+prefer-no-gather,+prefer-no-scatter," } else { "" };
    let (machine, for_passes) = (with(&job.features)?, with(&format!("{tuning}{}", job.features))?);

    let context = Context::create();
    let layout = machine.get_target_data().get_data_layout();
    let layout = layout.as_str().to_string_lossy();
    let source = format!("target datalayout = \"{layout}\"\ntarget triple = \"{}\"\n{}\0", job.triple, job.text);
    let source = MemoryBuffer::create_from_memory_range_copy(source.as_bytes(), "offload");
    let module = parse(&context, source).map_err(|problem| explain(&problem))?;
    // The back end would abort the process on a broken module.
    module.verify().map_err(|problem| explain(&problem.to_string_lossy()))?;

    let options = PassBuilderOptions::create();
    options.set_loop_slp_vectorization(is_cpu);
    options.set_loop_interleaving(false);
    module.run_passes(job.passes, &for_passes, options).map_err(|problem| explain(&problem))?;
    if is_x86 {
        without_branches(&context, &module);
    }
    keep_divisions_in_place(&context, &module);
    let optimised = module.print_to_string().to_string();
    let code = machine.write_to_memory_buffer(&module, FileType::Assembly).map_err(|problem| explain(&problem))?;
    Ok(Output { assembly: String::from_utf8_lossy(code.as_slice()).trim_end_matches('\0').to_owned(), optimised })
}

/// Keeps the back end from turning the lesser or greater of two integers into a branch, which it does where a loop waits
/// for the result. In a table of edit distances, half of those branches would be guessed wrong.
fn without_branches(context: &Context, module: &Module) {
    let (builder, kind) = (context.create_builder(), context.get_kind_id("unpredictable"));
    let orders = [("smin", SLT), ("smax", SGT), ("umin", ULT), ("umax", UGT)];
    for ((name, order), bits) in orders.into_iter().flat_map(|order| [16, 32].map(|bits| (order, bits))) {
        let Some(function) = module.get_function(&format!("llvm.{name}.i{bits}")) else { continue };
        while let Some(call) = function.as_global_value().as_pointer_value().get_first_use() {
            let call = call.get_user().into_int_value();
            let place = call.as_instruction().expect("a call is an instruction");
            let [a, b] = [0, 1]
                .map(|at| place.get_operand(at).and_then(|o| o.value()).expect("it has two operands").into_int_value());
            builder.position_before(&place);
            let first = builder.build_int_compare(order, a, b, "").expect("the builder has a place");
            let chosen = builder.build_select(first, a, b, "").expect("the builder has a place").into_int_value();
            _ = chosen.as_instruction().map(|select| select.set_metadata(context.metadata_node(&[]), kind));
            call.replace_all_uses_with(chosen);
            place.erase_from_basic_block();
        }
    }
}

/// Hides each quotient by a variable behind a `freeze`. The back end's strength reduction would otherwise compute it anew
/// wherever an address follows from it, even in the innermost loop, and it hoists no division.
fn keep_divisions_in_place(context: &Context, module: &Module) {
    let builder = context.create_builder();
    let blocks = module.get_functions().flat_map(|function| function.get_basic_blocks());
    for division in blocks.flat_map(|block| block.get_instructions()) {
        let operand = |at| division.get_operand(at).and_then(|it| it.value());
        let is_division = matches!(division.get_opcode(), InstructionOpcode::UDiv | InstructionOpcode::URem);
        if !is_division || !operand(1).is_some_and(|by| by.is_int_value() && !by.into_int_value().is_const()) {
            continue;
        }
        let quotient = IntValue::try_from(division).expect("it has the type of its operands");
        builder.position_before(&division.get_next_instruction().expect("a division ends no block"));
        // SAFETY: the builder and the integer are live, and `freeze` keeps the type.
        let frozen =
            unsafe { IntValue::new(LLVMBuildFreeze(builder.as_mut_ptr(), quotient.as_value_ref(), c"".as_ptr())) };
        quotient.replace_all_uses_with(frozen);
        frozen.as_instruction().expect("a freeze is an instruction").set_operand(0, quotient);
    }
}

#[cfg(not(llvm_before_22))]
fn parse<'a>(context: &'a Context, source: MemoryBuffer) -> Result<Module<'a>, String> {
    context.create_module_from_ir(source).map_err(|problem| problem.to_string())
}

/// inkwell calls a function that is new in LLVM 22. The macro would not load if it even mentioned that one.
#[cfg(llvm_before_22)]
#[allow(deprecated)]
fn parse<'a>(context: &'a Context, source: MemoryBuffer) -> Result<Module<'a>, String> {
    use inkwell::llvm_sys::{core::LLVMDisposeMessage, ir_reader::LLVMParseIRInContext};
    let (source, mut module, mut message) =
        (std::mem::ManuallyDrop::new(source), std::ptr::null_mut(), std::ptr::null_mut());
    // SAFETY: LLVM takes the buffer, and hands over either a module in this context or a C string.
    unsafe {
        if LLVMParseIRInContext(context.raw(), source.as_mut_ptr(), &mut module, &mut message) == 0 {
            return Ok(Module::new(module));
        }
        let problem = std::ffi::CStr::from_ptr(message).to_string_lossy().into_owned();
        LLVMDisposeMessage(message);
        Err(problem)
    }
}
