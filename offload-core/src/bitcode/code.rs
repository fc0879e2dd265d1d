//! Functions and constants as plain data, which is all that the raiser sees of LLVM.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::{Bitcode, Location};
pub use crate::ffi::{LLVMIntPredicate as IntPredicate, LLVMOpcode as Opcode, LLVMRealPredicate as RealPredicate};
use crate::ffi::{LLVMTypeKind, TypeRef, ValueRef};

/// A function or a global variable.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Symbol(pub(super) ValueRef);

/// The type of a value.
#[derive(Clone, PartialEq, Debug)]
pub enum ValueType {
    Int(u32),
    Float(u32),
    Pointer,
    /// A struct, an array or a vector: each part with its offset in memory. Nothing has no parts.
    Many(Vec<(u64, ValueType)>),
    Other,
}

#[derive(Clone, Debug)]
pub enum SsaOperand {
    /// A parameter, or the result of an instruction. Parameters are numbered first.
    Value(usize),
    Bits(ValueType, u128),
    Undefined(ValueType),
    /// An address, so many bytes on.
    Symbol(Symbol, i64),
    Many(ValueType, Vec<SsaOperand>),
    Unknown,
}

#[derive(Clone)]
pub enum Detail {
    None,
    Int(IntPredicate),
    Real(RealPredicate),
    /// A division or a shift that leaves no remainder.
    Exact,
    /// An atomic or volatile access.
    Shared,
    /// A call of assembly, with its text.
    Assembly(String),
    /// What an address is moved by: a constant, and a factor for each operand after the first. With the flag, it
    /// stays within an allocation.
    Steps(i64, Vec<i64>, bool),
    /// The size and the alignment of an `alloca`.
    Room(u64, u64),
    /// Not LLVM's: an `alloca` for each open call of a function. It is as long as its operand, if it has one.
    Stack(u64, u64),
    /// Not LLVM's: such an array must have an element at this position.
    Depth,
    /// Not LLVM's: zeroes so many bytes at an address.
    Clear,
    /// The way into a struct, or the lanes of a shuffle.
    Indices(Vec<i32>),
}

#[derive(Clone)]
pub struct Instruction {
    pub id: usize,
    pub opcode: Opcode,
    pub shape: ValueType,
    /// A call's function is the last.
    pub operands: Vec<SsaOperand>,
    pub detail: Detail,
    pub at: Option<Location>,
    /// Of an `alloca`, which is usually that of the user's variable.
    pub name: String,
}

#[derive(Clone)]
pub struct Phi {
    pub id: usize,
    pub shape: ValueType,
    pub name: String,
    /// By the block that control comes from.
    pub incoming: Vec<(usize, SsaOperand)>,
}

#[derive(Clone)]
pub enum Terminator {
    Jump(usize),
    /// The block for each value, and that for all others. A branch on a `bool` has the one case 1.
    Switch(SsaOperand, Vec<(u128, usize)>, usize),
    Return(Option<SsaOperand>),
    Unreachable,
    Other,
}

#[derive(Clone)]
pub struct BasicBlock {
    pub phis: Vec<Phi>,
    pub instructions: Vec<Instruction>,
    pub exit: Terminator,
    pub at: Option<Location>,
}

#[derive(Clone)]
pub struct Function {
    /// The first is the entry.
    pub blocks: Vec<BasicBlock>,
    /// The type of each value.
    pub shapes: Vec<ValueType>,
    pub parameters: usize,
    pub result: ValueType,
}

/// What a constant holds. Bytes that are undefined are zero.
#[derive(Default)]
pub struct Contents {
    pub bytes: Vec<u8>,
    /// The addresses among them, by offset.
    pub addresses: BTreeMap<u64, (Symbol, i64)>,
    pub align: u64,
}

impl Terminator {
    pub fn targets(&self) -> Vec<usize> {
        match self {
            Terminator::Jump(to) => vec![*to],
            Terminator::Switch(_, cases, other) => cases.iter().map(|case| case.1).chain([*other]).collect(),
            _ => Vec::new(),
        }
    }
}

impl Symbol {
    /// As Rust writes it, with no hashes.
    pub fn name(self) -> String {
        format!("{:#}", rustc_demangle::demangle(&self.0.name()))
    }

    /// Its name for the linker and as Rust writes it, if only another crate could have its contents.
    pub fn as_missing(self) -> Option<[String; 2]> {
        let names = [self.0.name(), self.name()];
        Some(names).filter(|[own, name]| self.0.is_declaration() && own != name)
    }

    pub fn has_body(self) -> bool {
        self.0.is_function() && !self.0.is_declaration()
    }

    pub fn returns_in_memory(self) -> bool {
        self.0.is_function() && self.0.returns_in_memory()
    }

    pub fn is_loop_marker(self) -> bool {
        super::is_loop_marker(&self.0.name())
    }

    pub fn diverges(self) -> bool {
        self.0.is_function() && self.0.has("noreturn")
    }

    /// LLVM's text, for those who work on the compiler.
    pub fn print(self) -> String {
        self.0.print()
    }
}

/// The most parts of a value.
const MAX_PARTS: u32 = 64;

struct CodeReader<'a> {
    program: &'a Bitcode,
    numbers: HashMap<ValueRef, usize>,
}

impl Bitcode {
    pub(super) fn read(&self, function: ValueRef) -> Function {
        let blocks = Vec::from_iter(function.blocks().into_iter().map(|block| (block, block.instructions())));
        let values = function.parameters().into_iter().chain(blocks.iter().flat_map(|block| block.1.iter().copied()));
        let values = Vec::from_iter(values);
        let shapes = values.iter().map(|value| self.shape(value.ty())).collect();
        let mut numbers: HashMap<ValueRef, usize> = values.into_iter().zip(0..).collect();
        numbers.extend(blocks.iter().map(|block| block.0).zip(0..));
        let reader = CodeReader { program: self, numbers };
        let returns = blocks.iter().filter_map(|block| block.1.last()).find(|it| it.opcode() == Some(Opcode::LLVMRet));
        let result =
            returns.and_then(|it| it.operands().pop()).map_or(ValueType::Many(Vec::new()), |it| self.shape(it.ty()));
        Function {
            blocks: blocks.iter().map(|block| reader.block(&block.1)).collect(),
            shapes,
            parameters: function.parameters().len(),
            result,
        }
    }

    fn shape(&self, ty: TypeRef) -> ValueType {
        use LLVMTypeKind::*;
        match ty.kind() {
            LLVMIntegerTypeKind if ty.bits() <= 128 => ValueType::Int(ty.bits()),
            LLVMHalfTypeKind => ValueType::Float(16),
            LLVMFloatTypeKind => ValueType::Float(32),
            LLVMDoubleTypeKind => ValueType::Float(64),
            LLVMPointerTypeKind => ValueType::Pointer,
            LLVMVoidTypeKind | LLVMStructTypeKind | LLVMArrayTypeKind | LLVMVectorTypeKind
                if ty.count() <= MAX_PARTS =>
            {
                let parts = (0..ty.count()).map(|position| self.module.part_of(ty, position));
                ValueType::Many(parts.map(|(offset, part)| (offset, self.shape(part))).collect())
            }
            _ => ValueType::Other,
        }
    }

    /// `None` unless it is a variable that nothing can change and that this crate defines.
    pub fn contents(&self, symbol: Symbol) -> Option<Rc<Contents>> {
        let read = || {
            let value = symbol.0.is_variable().then(|| symbol.0.constant_contents())??;
            let bytes = vec![0; self.module.size_of(value.ty()) as usize];
            let mut contents = Contents { bytes, addresses: BTreeMap::new(), align: symbol.0.alignment() };
            self.fill(&mut contents, 0, value).map(|()| Rc::new(contents))
        };
        self.contents.borrow_mut().entry(symbol).or_insert_with(read).clone()
    }

    fn fill(&self, contents: &mut Contents, offset: u64, value: ValueRef) -> Option<()> {
        let (start, ty) = (offset as usize, value.ty());
        if let Some(bytes) = value.as_bytes() {
            contents.bytes[start..][..bytes.len()].copy_from_slice(&bytes);
        } else if ty.count() > 0 && !value.is_undefined() && !value.is_zero() {
            for position in 0..ty.count() {
                self.fill(contents, offset + self.module.part_of(ty, position).0, value.element(position)?)?;
            }
        } else if !value.is_undefined() && !value.is_zero() {
            match self.constant(value) {
                SsaOperand::Bits(_, bits) => {
                    let len = self.module.size_of(ty) as usize;
                    contents.bytes[start..][..len].copy_from_slice(&bits.to_le_bytes()[..len]);
                }
                SsaOperand::Symbol(symbol, by) => _ = contents.addresses.insert(offset, (symbol, by)),
                _ => return None,
            }
        }
        Some(())
    }

    fn constant(&self, value: ValueRef) -> SsaOperand {
        let shape = self.shape(value.ty());
        match (&shape, value.opcode()) {
            (ValueType::Other, _) => SsaOperand::Unknown,
            (ValueType::Many(parts), None) => {
                let part = |position| value.element(position).map_or(SsaOperand::Unknown, |part| self.constant(part));
                SsaOperand::Many(shape.clone(), (0..parts.len() as u32).map(part).collect())
            }
            _ if value.is_undefined() => SsaOperand::Undefined(shape),
            _ if value.is_function() || value.is_variable() => SsaOperand::Symbol(Symbol(value), 0),
            (ValueType::Pointer, None) if value.is_zero() => SsaOperand::Bits(shape, 0),
            (_, None) => value.as_bits().map_or(SsaOperand::Unknown, |bits| SsaOperand::Bits(shape, bits)),
            (ValueType::Pointer | ValueType::Int(64), Some(Opcode::LLVMIntToPtr | Opcode::LLVMPtrToInt)) => {
                match self.constant(value.operands()[0]) {
                    SsaOperand::Bits(_, bits) => SsaOperand::Bits(shape, bits),
                    other => other,
                }
            }
            (_, Some(Opcode::LLVMGetElementPtr)) => match (self.constant(value.operands()[0]), self.steps(value)) {
                (SsaOperand::Symbol(symbol, from), (by, rest)) if rest.is_empty() => {
                    SsaOperand::Symbol(symbol, from + by)
                }
                (SsaOperand::Bits(_, from), (by, rest)) if rest.is_empty() => {
                    SsaOperand::Bits(shape, (from as u64).wrapping_add_signed(by).into())
                }
                _ => SsaOperand::Unknown,
            },
            _ => SsaOperand::Unknown,
        }
    }

    /// The constant part of a `getelementptr`, and each other index with its factor.
    fn steps(&self, address: ValueRef) -> (i64, Vec<(ValueRef, i64)>) {
        let (mut ty, mut constant, mut steps) = (address.indexed_type(), 0i64, Vec::new());
        for (position, &index) in address.operands()[1..].iter().enumerate() {
            let known = index
                .as_bits()
                .map(|bits| ((bits << (128 - index.ty().bits())) as i128 >> (128 - index.ty().bits())) as i64);
            if position > 0 && ty.kind() == LLVMTypeKind::LLVMStructTypeKind {
                let offset;
                (offset, ty) = self.module.part_of(ty, known.unwrap_or_default() as u32);
                constant += offset as i64;
                continue;
            }
            ty = if position > 0 { self.module.part_of(ty, 0).1 } else { ty };
            let size = self.module.size_of(ty) as i64;
            match known {
                Some(index) => constant = constant.wrapping_add(index.wrapping_mul(size)),
                None => steps.push((index, size)),
            }
        }
        (constant, steps)
    }
}

impl CodeReader<'_> {
    fn operand(&self, value: ValueRef) -> SsaOperand {
        match self.numbers.get(&value) {
            Some(&number) => SsaOperand::Value(number),
            None if value.is_constant() => self.program.constant(value),
            None => SsaOperand::Unknown,
        }
    }

    fn block(&self, all: &[ValueRef]) -> BasicBlock {
        let (&last, rest) = all.split_last().expect("a block ends in a jump");
        let (phis, others) = rest.split_at(rest.partition_point(|it| it.opcode() == Some(Opcode::LLVMPHI)));
        let phi = |&phi: &ValueRef| Phi {
            id: self.numbers[&phi],
            shape: self.program.shape(phi.ty()),
            name: phi.name(),
            incoming: phi.incoming().into_iter().map(|(from, it)| (self.numbers[&from], self.operand(it))).collect(),
        };
        let is_hint = |it: &ValueRef| it.is_call() && it.callee().name().starts_with("llvm.experimental.noalias");
        BasicBlock {
            phis: phis.iter().map(phi).collect(),
            instructions: others.iter().filter(|it| !is_hint(it)).map(|&it| self.instruction(it)).collect(),
            exit: self.exit(last),
            at: last.location().map(Location),
        }
    }

    fn exit(&self, last: ValueRef) -> Terminator {
        let to = Vec::from_iter(last.successors().iter().map(|block| self.numbers[block]));
        let first = last.operands().first().map(|&it| self.operand(it));
        match (last.opcode(), &to[..], first) {
            (Some(Opcode::LLVMRet), _, value) => Terminator::Return(value),
            (Some(Opcode::LLVMUnreachable), ..) => Terminator::Unreachable,
            (Some(Opcode::LLVMBr), &[only], _) => Terminator::Jump(only),
            (Some(Opcode::LLVMBr), &[yes, no], Some(cond)) => Terminator::Switch(cond, vec![(1, yes)], no),
            (Some(Opcode::LLVMSwitch), [other, cases @ ..], Some(value)) => {
                let case = |(&to, at)| (last.case(at).as_bits().unwrap_or_default(), to);
                Terminator::Switch(value, cases.iter().zip(1..).map(case).collect(), *other)
            }
            _ => Terminator::Other,
        }
    }

    fn instruction(&self, it: ValueRef) -> Instruction {
        use Opcode::*;
        let (opcode, mut operands, mut name) = (it.opcode().expect("an instruction"), it.operands(), String::new());
        let detail = match opcode {
            LLVMICmp => Detail::Int(it.int_predicate()),
            LLVMFCmp => Detail::Real(it.real_predicate()),
            LLVMUDiv | LLVMSDiv | LLVMLShr | LLVMAShr if it.is_exact() => Detail::Exact,
            LLVMLoad | LLVMStore if !it.is_plain_access() => Detail::Shared,
            LLVMExtractValue | LLVMInsertValue => {
                Detail::Indices(it.indices().into_iter().map(|it| it as i32).collect())
            }
            LLVMShuffleVector => Detail::Indices(it.mask()),
            LLVMAlloca => {
                name = it.name();
                Detail::Room(self.program.module.size_of(it.allocated_type()), it.alignment())
            }
            LLVMGetElementPtr => {
                let (constant, steps) = self.program.steps(it);
                operands.splice(1.., steps.iter().map(|step| step.0));
                Detail::Steps(constant, steps.iter().map(|step| step.1).collect(), it.is_in_bounds())
            }
            LLVMCall if it.callee().is_assembly() => {
                operands = it.arguments();
                Detail::Assembly(it.callee().print().split('"').nth(1).unwrap_or_default().to_owned())
            }
            LLVMCall => {
                operands = [it.arguments(), vec![it.callee()]].concat();
                Detail::None
            }
            _ => Detail::None,
        };
        Instruction {
            id: self.numbers[&it],
            opcode,
            shape: self.program.shape(it.ty()),
            operands: operands.into_iter().map(|operand| self.operand(operand)).collect(),
            detail,
            at: it.location().map(Location),
            name,
        }
    }
}
