//! The calls of LLVM's C interface that reading a module takes. All of them are in LLVM 20.
//!
//! A module that is loaded from bitcode is never freed, and no handle outlives one that is lent. Passes delete only
//! instructions, blocks and unused functions, and no handle to one of those is kept across a pass. Each method says
//! what kind of value it is for.

use std::ffi::{CStr, CString, c_char};
use std::ptr::null_mut;

use llvm_sys::{
    LLVMAttributeFunctionIndex, LLVMLinkage, bit_reader::*, comdat::*, core::*, debuginfo::*, error::*, linker::*,
    prelude::*, target::*, transforms::pass_builder::*,
};
pub use llvm_sys::{LLVMIntPredicate, LLVMOpcode, LLVMRealPredicate, LLVMTypeKind};

#[derive(Clone, Copy)]
pub struct ModuleRef(LLVMModuleRef);

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct ValueRef(LLVMValueRef);

#[derive(Clone, Copy)]
pub struct TypeRef(LLVMTypeRef);

/// A node of the debug information.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Meta(LLVMMetadataRef);

/// Calls LLVM.
macro_rules! llvm {
    ($call:expr) => {
        // SAFETY: the handles are live and of the right kind, as the module's comment says.
        unsafe { $call }
    };
}

pub mod back_end;

fn text(start: *const c_char, len: usize) -> String {
    if len == 0 {
        return String::new();
    }
    String::from_utf8_lossy(llvm!(std::slice::from_raw_parts(start.cast(), len))).into_owned()
}

fn message(start: *mut c_char) -> String {
    let copy = llvm!(CStr::from_ptr(start)).to_string_lossy().into_owned();
    llvm!(LLVMDisposeMessage(start));
    copy
}

fn some(value: LLVMValueRef) -> Option<ValueRef> {
    (!value.is_null()).then_some(ValueRef(value))
}

fn meta(node: LLVMMetadataRef) -> Option<Meta> {
    (!node.is_null()).then_some(Meta(node))
}

fn outcome(error: LLVMErrorRef) -> Result<(), String> {
    if error.is_null() {
        return Ok(());
    }
    Err(llvm!(CStr::from_ptr(LLVMGetErrorMessage(error))).to_string_lossy().into_owned())
}

pub fn major_version() -> u32 {
    let mut major = 0;
    llvm!(LLVMGetVersion(&mut major, null_mut(), null_mut()));
    major
}

impl ModuleRef {
    /// The bitcode must be this LLVM's own, since a mistake in it ends the process.
    pub fn load(bitcode: &[u8]) -> Result<ModuleRef, String> {
        ModuleRef::load_into(llvm!(LLVMContextCreate()), bitcode)
    }

    fn load_into(context: LLVMContextRef, bitcode: &[u8]) -> Result<ModuleRef, String> {
        let (start, mut module) = (bitcode.as_ptr().cast(), null_mut());
        let buffer = llvm!(LLVMCreateMemoryBufferWithMemoryRange(start, bitcode.len(), c"".as_ptr(), 0));
        let failed = llvm!(LLVMParseBitcodeInContext2(context, buffer, &mut module));
        llvm!(LLVMDisposeMemoryBuffer(buffer));
        if failed == 0 { Ok(ModuleRef(module)) } else { Err("LLVM cannot read the bitcode".to_owned()) }
    }

    /// Unless it `is_whole`, only what this module refers to is taken.
    pub fn link(self, bitcode: &[u8], is_whole: bool) -> Result<(), String> {
        let other = ModuleRef::load_into(self.context(), bitcode)?;
        for symbol in
            other.functions().into_iter().chain(other.globals()).filter(|it| !is_whole && !it.is_declaration())
        {
            if llvm!(LLVMGetLinkage(symbol.0)) == LLVMLinkage::LLVMExternalLinkage {
                llvm!(LLVMSetLinkage(symbol.0, LLVMLinkage::LLVMLinkOnceODRLinkage));
            }
        }
        // The float functions are compiled for the host. They are only read, and their types are alike on all targets.
        llvm!(LLVMSetTarget(other.0, LLVMGetTarget(self.0)));
        llvm!(LLVMSetDataLayout(other.0, LLVMGetDataLayoutStr(self.0)));
        if llvm!(LLVMLinkModules2(self.0, other.0)) == 0 { Ok(()) } else { Err("LLVM cannot link".to_owned()) }
    }

    fn context(self) -> LLVMContextRef {
        llvm!(LLVMGetModuleContext(self.0))
    }

    pub fn functions(self) -> Vec<ValueRef> {
        let first = some(llvm!(LLVMGetFirstFunction(self.0)));
        std::iter::successors(first, |function| some(llvm!(LLVMGetNextFunction(function.0)))).collect()
    }

    pub fn globals(self) -> Vec<ValueRef> {
        let first = some(llvm!(LLVMGetFirstGlobal(self.0)));
        std::iter::successors(first, |global| some(llvm!(LLVMGetNextGlobal(global.0)))).collect()
    }

    pub fn function(self, name: &str) -> Option<ValueRef> {
        some(llvm!(LLVMGetNamedFunctionWithLength(self.0, name.as_ptr().cast(), name.len())))
    }

    /// Runs a pipeline on one function, or on all.
    pub fn run(self, passes: &str, function: Option<ValueRef>) -> Result<(), String> {
        let (passes, options) = (CString::new(passes).unwrap_or_default(), llvm!(LLVMCreatePassBuilderOptions()));
        let error = match function {
            Some(function) => llvm!(LLVMRunPassesOnFunction(function.0, passes.as_ptr(), null_mut(), options)),
            None => llvm!(LLVMRunPasses(self.0, passes.as_ptr(), null_mut(), options)),
        };
        llvm!(LLVMDisposePassBuilderOptions(options));
        outcome(error)
    }

    /// The distance between the elements of an array of this type.
    pub fn size_of(self, ty: TypeRef) -> u64 {
        llvm!(LLVMABISizeOfType(LLVMGetModuleDataLayout(self.0), ty.0))
    }

    /// The offset and the type of a struct's field or an array's element.
    pub fn part_of(self, ty: TypeRef, position: u32) -> (u64, TypeRef) {
        if ty.kind() == LLVMTypeKind::LLVMStructTypeKind {
            let offset = llvm!(LLVMOffsetOfElement(LLVMGetModuleDataLayout(self.0), ty.0, position));
            return (offset, TypeRef(llvm!(LLVMStructGetTypeAtIndex(ty.0, position))));
        }
        let element = TypeRef(llvm!(LLVMGetElementType(ty.0)));
        (self.size_of(element) * u64::from(position), element)
    }

    /// Gives a function an attribute.
    pub fn mark(self, function: ValueRef, attribute: &str, value: u64) {
        let attribute = llvm!(LLVMCreateEnumAttribute(self.context(), attribute_kind(attribute), value));
        llvm!(LLVMAddAttributeAtIndex(function.0, LLVMAttributeFunctionIndex, attribute));
    }

    /// The function of that name, which is declared with the type of another if it is new.
    pub fn declare_like(self, name: &str, other: ValueRef) -> ValueRef {
        let add = || {
            ValueRef(llvm!(LLVMAddFunction(
                self.0,
                CString::new(name).unwrap_or_default().as_ptr(),
                LLVMGlobalGetValueType(other.0)
            )))
        };
        self.function(name).unwrap_or_else(add)
    }

    /// What `build` adds before an instruction gets its place in the source.
    fn build_before<T>(self, place: ValueRef, build: impl FnOnce(LLVMBuilderRef) -> T) -> T {
        let builder = llvm!(LLVMCreateBuilderInContext(self.context()));
        llvm!(LLVMPositionBuilderBefore(builder, place.0));
        llvm!(LLVMSetCurrentDebugLocation2(builder, LLVMInstructionGetDebugLoc(place.0)));
        let built = build(builder);
        llvm!(LLVMDisposeBuilder(builder));
        built
    }

    /// Fills an `alloca`, after a call, from a new one of that name.
    pub fn copy_from_new(self, call: ValueRef, variable: ValueRef, name: &str) {
        let (builder, ty) = (llvm!(LLVMCreateBuilderInContext(self.context())), variable.allocated_type());
        let (name, align) = (CString::new(name).unwrap_or_default(), variable.alignment() as u32);
        llvm!({
            LLVMPositionBuilderBefore(builder, variable.0);
            let source = LLVMBuildAlloca(builder, ty.0, name.as_ptr());
            LLVMSetAlignment(source, align);
            LLVMPositionBuilderBefore(builder, LLVMGetNextInstruction(call.0));
            let size = LLVMConstInt(LLVMInt64TypeInContext(self.context()), self.size_of(ty), 0);
            LLVMBuildMemCpy(builder, variable.0, align, source, align, size);
            LLVMDisposeBuilder(builder);
        });
    }

    /// Puts a call of a function of that name, which does nothing, before a call.
    pub fn note_before(self, call: ValueRef, name: &str) {
        let declare = || {
            let ty = llvm!(LLVMFunctionType(LLVMVoidTypeInContext(self.context()), std::ptr::null_mut(), 0, 0));
            ValueRef(llvm!(LLVMAddFunction(self.0, CString::new(name).unwrap_or_default().as_ptr(), ty)))
        };
        self.call_before(call, self.function(name).unwrap_or_else(declare), &[]);
    }

    /// Puts a call of another function before a call. The arguments must suit it.
    pub fn call_before(self, call: ValueRef, function: ValueRef, arguments: &[ValueRef]) {
        let mut arguments = arguments.to_vec();
        let (start, count) = (arguments.as_mut_ptr().cast(), arguments.len() as u32);
        let ty = llvm!(LLVMGlobalGetValueType(function.0));
        let new = self
            .build_before(call, |builder| llvm!(LLVMBuildCall2(builder, ty, function.0, start, count, c"".as_ptr())));
        llvm!(LLVMSetInstructionCallConv(new, LLVMGetFunctionCallConv(function.0)));
    }

    /// The operands of a node. A constant among them is no node.
    fn operands(self, node: Meta) -> Vec<LLVMValueRef> {
        let value = llvm!(LLVMMetadataAsValue(self.context(), node.0));
        let mut operands = vec![null_mut(); llvm!(LLVMGetMDNodeNumOperands(value)) as usize];
        llvm!(LLVMGetMDNodeOperands(value, operands.as_mut_ptr()));
        operands
    }

    pub fn child(self, node: Meta, position: usize) -> Option<Meta> {
        let operand = some(*self.operands(node).get(position)?)?;
        meta(llvm!(LLVMValueAsMetadata(operand.0))).filter(|_| !operand.is_constant())
    }

    /// The nodes in a list.
    pub fn children(self, list: Option<Meta>) -> Vec<Meta> {
        let operands = list.map_or(Vec::new(), |list| self.operands(list));
        operands.into_iter().filter_map(some).map(|operand| Meta(llvm!(LLVMValueAsMetadata(operand.0)))).collect()
    }

    pub fn child_number(self, node: Meta, position: usize) -> Option<u128> {
        some(*self.operands(node).get(position)?)?.as_bits()
    }

    pub fn child_text(self, node: Meta, position: usize) -> String {
        let Some(operand) = self.operands(node).get(position).copied().and_then(some) else { return String::new() };
        let mut len = 0;
        text(llvm!(LLVMGetMDString(operand.0, &mut len)), len as usize)
    }
}

fn attribute_kind(name: &str) -> u32 {
    llvm!(LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()))
}

impl TypeRef {
    pub fn kind(self) -> LLVMTypeKind {
        llvm!(LLVMGetTypeKind(self.0))
    }

    /// Of an integer.
    pub fn bits(self) -> u32 {
        llvm!(LLVMGetIntTypeWidth(self.0))
    }

    /// The parts of a struct, an array or a vector.
    pub fn count(self) -> u32 {
        match self.kind() {
            LLVMTypeKind::LLVMStructTypeKind => llvm!(LLVMCountStructElementTypes(self.0)),
            LLVMTypeKind::LLVMArrayTypeKind => llvm!(LLVMGetArrayLength2(self.0)) as u32,
            LLVMTypeKind::LLVMVectorTypeKind => llvm!(LLVMGetVectorSize(self.0)),
            _ => 0,
        }
    }

    /// Of an integer.
    pub fn constant(self, value: u64) -> ValueRef {
        ValueRef(llvm!(LLVMConstInt(self.0, value, 0)))
    }

    pub fn zero(self) -> ValueRef {
        ValueRef(llvm!(LLVMConstNull(self.0)))
    }

    pub fn poison(self) -> ValueRef {
        ValueRef(llvm!(LLVMGetPoison(self.0)))
    }
}

/// Of any value.
impl ValueRef {
    pub fn name(self) -> String {
        let mut len = 0;
        text(llvm!(LLVMGetValueName2(self.0, &mut len)), len)
    }

    pub fn print(self) -> String {
        message(llvm!(LLVMPrintValueToString(self.0)))
    }

    pub fn ty(self) -> TypeRef {
        TypeRef(llvm!(LLVMTypeOf(self.0)))
    }

    pub fn is_assembly(self) -> bool {
        !llvm!(LLVMIsAInlineAsm(self.0)).is_null()
    }

    pub fn is_constant(self) -> bool {
        llvm!(LLVMIsConstant(self.0)) != 0
    }

    pub fn is_undefined(self) -> bool {
        llvm!(LLVMIsUndef(self.0)) != 0
    }

    pub fn is_zero(self) -> bool {
        llvm!(LLVMIsNull(self.0)) != 0
    }

    pub fn is_function(self) -> bool {
        !llvm!(LLVMIsAFunction(self.0)).is_null()
    }

    pub fn is_variable(self) -> bool {
        !llvm!(LLVMIsAGlobalVariable(self.0)).is_null()
    }

    /// The bits of a constant integer or float.
    pub fn as_bits(self) -> Option<u128> {
        if !llvm!(LLVMIsAConstantFP(self.0)).is_null() {
            let bits = match self.ty().kind() {
                LLVMTypeKind::LLVMHalfTypeKind => 16,
                LLVMTypeKind::LLVMFloatTypeKind => 32,
                LLVMTypeKind::LLVMDoubleTypeKind => 64,
                _ => return None,
            };
            let integer = llvm!(LLVMIntTypeInContext(LLVMGetTypeContext(self.ty().0), bits));
            return ValueRef(llvm!(LLVMConstBitCast(self.0, integer))).as_bits();
        }
        some(llvm!(LLVMIsAConstantInt(self.0))).filter(|_| self.ty().kind() == LLVMTypeKind::LLVMIntegerTypeKind)?;
        match self.ty().bits() {
            ..=64 => Some(llvm!(LLVMConstIntGetZExtValue(self.0)).into()),
            // The interface has no call for a wider one.
            bits @ ..=128 => {
                Some(self.print().rsplit(' ').next()?.parse::<i128>().ok()? as u128 & u128::MAX >> (128 - bits))
            }
            _ => None,
        }
    }

    /// The contents of a constant array of bytes.
    pub fn as_bytes(self) -> Option<Vec<u8>> {
        some(llvm!(LLVMIsAConstantDataArray(self.0))).filter(|_| llvm!(LLVMIsConstantString(self.0)) != 0)?;
        let mut len = 0;
        let start = llvm!(LLVMGetAsString(self.0, &mut len));
        Some(llvm!(std::slice::from_raw_parts(start.cast(), len)).to_vec())
    }

    /// Of an instruction or a constant expression.
    pub fn opcode(self) -> Option<LLVMOpcode> {
        if !llvm!(LLVMIsAInstruction(self.0)).is_null() {
            return Some(llvm!(LLVMGetInstructionOpcode(self.0)));
        }
        some(llvm!(LLVMIsAConstantExpr(self.0))).map(|_| llvm!(LLVMGetConstOpcode(self.0)))
    }

    pub fn users(self) -> Vec<ValueRef> {
        let live = |place: LLVMUseRef| (!place.is_null()).then_some(place);
        let places = std::iter::successors(live(llvm!(LLVMGetFirstUse(self.0))), |&it| live(llvm!(LLVMGetNextUse(it))));
        places.map(|place| ValueRef(llvm!(LLVMGetUser(place)))).collect()
    }

    pub fn replace_with(self, other: ValueRef) {
        llvm!(LLVMReplaceAllUsesWith(self.0, other.0));
    }

    /// Of a constant struct, array or vector.
    pub fn element(self, position: u32) -> Option<ValueRef> {
        some(llvm!(LLVMGetAggregateElement(self.0, position)))
    }
}

/// Of a function or a global variable.
impl ValueRef {
    pub fn is_declaration(self) -> bool {
        llvm!(LLVMIsDeclaration(self.0)) != 0
    }

    /// Says whether it stays in the module when nothing uses it.
    pub fn keep(self, stays: bool) {
        let linkage = if stays { LLVMLinkage::LLVMExternalLinkage } else { LLVMLinkage::LLVMInternalLinkage };
        llvm!(LLVMSetLinkage(self.0, linkage));
        llvm!(LLVMSetComdat(self.0, null_mut()));
    }

    pub fn has(self, attribute: &str) -> bool {
        !llvm!(LLVMGetEnumAttributeAtIndex(self.0, LLVMAttributeFunctionIndex, attribute_kind(attribute))).is_null()
    }

    /// Whether a function writes its result where its first argument points.
    pub fn returns_in_memory(self) -> bool {
        !llvm!(LLVMGetEnumAttributeAtIndex(self.0, 1, attribute_kind("sret"))).is_null()
    }

    /// Of a `getelementptr`.
    pub fn is_in_bounds(self) -> bool {
        llvm!(LLVMIsInBounds(self.0)) != 0
    }

    pub fn unmark(self, attribute: &str) {
        llvm!(LLVMRemoveEnumAttributeAtIndex(self.0, LLVMAttributeFunctionIndex, attribute_kind(attribute)));
    }

    pub fn parameters(self) -> Vec<ValueRef> {
        (0..llvm!(LLVMCountParams(self.0))).map(|position| ValueRef(llvm!(LLVMGetParam(self.0, position)))).collect()
    }

    pub fn blocks(self) -> Vec<ValueRef> {
        let live = |block: LLVMBasicBlockRef| (!block.is_null()).then_some(block);
        let first = live(llvm!(LLVMGetFirstBasicBlock(self.0)));
        let blocks = std::iter::successors(first, |&block| live(llvm!(LLVMGetNextBasicBlock(block))));
        blocks.map(|block| ValueRef(llvm!(LLVMBasicBlockAsValue(block)))).collect()
    }

    pub fn subprogram(self) -> Option<Meta> {
        meta(llvm!(LLVMGetSubprogram(self.0)))
    }

    /// Keeps LLVM from replacing a load from a constant by its value.
    pub fn hide_contents(self) {
        llvm!(LLVMSetExternallyInitialized(self.0, 1));
    }

    /// What a variable holds, if nothing can change it.
    pub fn constant_contents(self) -> Option<ValueRef> {
        some(llvm!(LLVMGetInitializer(self.0))).filter(|_| llvm!(LLVMIsGlobalConstant(self.0)) != 0)
    }

    /// Also of an `alloca`.
    pub fn alignment(self) -> u64 {
        llvm!(LLVMGetAlignment(self.0)).max(1).into()
    }
}

/// Of a block, or of the instruction that the method names.
impl ValueRef {
    pub fn instructions(self) -> Vec<ValueRef> {
        let first = some(llvm!(LLVMGetFirstInstruction(LLVMValueAsBasicBlock(self.0))));
        std::iter::successors(first, |instruction| some(llvm!(LLVMGetNextInstruction(instruction.0)))).collect()
    }

    pub fn operands(self) -> Vec<ValueRef> {
        (0..llvm!(LLVMGetNumOperands(self.0)) as u32).map(|at| ValueRef(llvm!(LLVMGetOperand(self.0, at)))).collect()
    }

    /// They must suit the instruction.
    pub fn set_operands(self, operands: &[ValueRef]) {
        operands.iter().zip(0..).for_each(|(operand, at)| llvm!(LLVMSetOperand(self.0, at, operand.0)));
    }

    pub fn location(self) -> Option<Meta> {
        meta(llvm!(LLVMInstructionGetDebugLoc(self.0)))
    }

    pub fn parent_function(self) -> ValueRef {
        ValueRef(llvm!(LLVMGetBasicBlockParent(LLVMGetInstructionParent(self.0))))
    }

    pub fn is_call(self) -> bool {
        !llvm!(LLVMIsACallInst(self.0)).is_null() || !llvm!(LLVMIsAInvokeInst(self.0)).is_null()
    }

    pub fn callee(self) -> ValueRef {
        ValueRef(llvm!(LLVMGetCalledValue(self.0)))
    }

    pub fn set_callee(self, callee: ValueRef) {
        llvm!(LLVMSetOperand(self.0, LLVMGetNumOperands(self.0) as u32 - 1, callee.0));
    }

    pub fn arguments(self) -> Vec<ValueRef> {
        (0..llvm!(LLVMGetNumArgOperands(self.0))).map(|at| ValueRef(llvm!(LLVMGetOperand(self.0, at)))).collect()
    }

    /// Lets a call be inlined, whatever its function's attribute in the source.
    pub fn allow_inlining(self) {
        llvm!(LLVMRemoveCallSiteEnumAttribute(self.0, LLVMAttributeFunctionIndex, attribute_kind("noinline")));
    }

    /// Nothing may use it.
    pub fn erase(self) {
        llvm!(LLVMInstructionEraseFromParent(self.0));
    }

    pub fn successors(self) -> Vec<ValueRef> {
        let successor = |at| ValueRef(llvm!(LLVMBasicBlockAsValue(LLVMGetSuccessor(self.0, at))));
        (0..llvm!(LLVMGetNumSuccessors(self.0))).map(successor).collect()
    }

    /// The value that leads to that successor of a `switch`, from 1 on.
    pub fn case(self, successor: u32) -> ValueRef {
        #[cfg(llvm_before_22)]
        return ValueRef(llvm!(LLVMGetOperand(self.0, 2 * successor)));
        #[cfg(not(llvm_before_22))]
        return ValueRef(llvm!(LLVMGetSwitchCaseValue(self.0, successor)));
    }

    /// The blocks and values of a `phi`.
    pub fn incoming(self) -> Vec<(ValueRef, ValueRef)> {
        let block = |at| ValueRef(llvm!(LLVMBasicBlockAsValue(LLVMGetIncomingBlock(self.0, at))));
        (0..llvm!(LLVMCountIncoming(self.0)))
            .map(|at| (block(at), ValueRef(llvm!(LLVMGetIncomingValue(self.0, at)))))
            .collect()
    }

    pub fn int_predicate(self) -> LLVMIntPredicate {
        llvm!(LLVMGetICmpPredicate(self.0))
    }

    pub fn real_predicate(self) -> LLVMRealPredicate {
        llvm!(LLVMGetFCmpPredicate(self.0))
    }

    /// Of a division or a right shift.
    pub fn is_exact(self) -> bool {
        llvm!(LLVMGetExact(self.0)) != 0
    }

    /// Of a load or a store.
    pub fn is_plain_access(self) -> bool {
        let ordering = llvm!(LLVMGetOrdering(self.0));
        llvm!(LLVMGetVolatile(self.0)) == 0 && ordering == llvm_sys::LLVMAtomicOrdering::LLVMAtomicOrderingNotAtomic
    }

    pub fn allocated_type(self) -> TypeRef {
        TypeRef(llvm!(LLVMGetAllocatedType(self.0)))
    }

    /// Of a `getelementptr`, which may be a constant.
    pub fn indexed_type(self) -> TypeRef {
        TypeRef(llvm!(LLVMGetGEPSourceElementType(self.0)))
    }

    /// Of an `extractvalue` or an `insertvalue`.
    pub fn indices(self) -> Vec<u32> {
        llvm!(std::slice::from_raw_parts(LLVMGetIndices(self.0), LLVMGetNumIndices(self.0) as usize)).to_vec()
    }

    /// Of a `shufflevector`. A lane that is left open is negative.
    pub fn mask(self) -> Vec<i32> {
        (0..llvm!(LLVMGetNumMaskElements(self.0))).map(|at| llvm!(LLVMGetMaskValue(self.0, at))).collect()
    }
}

impl Meta {
    /// The DWARF tag of any node but a location or a list.
    pub fn tag(self) -> u16 {
        llvm!(LLVMGetDINodeTag(self.0))
    }

    /// The size, the alignment and the offset of a type or a member, in bytes.
    pub fn measures(self) -> [u64; 3] {
        llvm!([
            LLVMDITypeGetSizeInBits(self.0),
            LLVMDITypeGetAlignInBits(self.0).into(),
            LLVMDITypeGetOffsetInBits(self.0)
        ])
        .map(|bits| bits / 8)
    }

    /// The line and the column of a location.
    pub fn position(self) -> (u32, u32) {
        llvm!((LLVMDILocationGetLine(self.0), LLVMDILocationGetColumn(self.0)))
    }

    /// Of a location.
    pub fn scope(self) -> Meta {
        Meta(llvm!(LLVMDILocationGetScope(self.0)))
    }

    /// Of a location.
    pub fn inlined_at(self) -> Option<Meta> {
        meta(llvm!(LLVMDILocationGetInlinedAt(self.0)))
    }

    /// Of a scope.
    pub fn file(self) -> String {
        let Some(file) = meta(llvm!(LLVMDIScopeGetFile(self.0))) else { return String::new() };
        let mut len = 0;
        text(llvm!(LLVMDIFileGetFilename(file.0, &mut len)), len as usize)
    }

    /// What its file is relative to.
    pub fn directory(self) -> String {
        let Some(file) = meta(llvm!(LLVMDIScopeGetFile(self.0))) else { return String::new() };
        let mut len = 0;
        text(llvm!(LLVMDIFileGetDirectory(file.0, &mut len)), len as usize)
    }
}
