//! The meaning of each instruction.

use std::rc::Rc;

use super::object::{Home, Object};
use super::term::{Sign, Sign::*, Term, TermNode};
use super::tree::{Node, Nodes};
use super::walk::{Activation, State, scalars};
use super::{ObjectKey, Raiser, Result};
use crate::bitcode::{Detail, Frame, Instruction, IntPredicate, Opcode::*, SsaOperand, ValueType};
use crate::ir::{BinOp, Ty, UnOp};

/// The most instructions that are run for one region, trials included.
const MAX_STEPS: u64 = 3_000_000;
/// So many instructions are sure to be more than `MAX_STATEMENTS`.
const MAX_WRITTEN: u32 = 60_000;

const NO_HALVES: &str = "kernels only convert `f16` to and from `f32`";

impl Raiser<'_> {
    /// Says whether control gets past the instruction.
    pub(super) fn execute(
        &mut self,
        call: &mut Activation,
        it: &Instruction,
        state: &mut State,
        out: &mut Nodes,
    ) -> Result<bool> {
        (self.run.at, self.steps) = (it.at.or(self.run.at), self.steps + 1);
        self.run.written += u32::from(!self.run.is_trying);
        if self.steps > MAX_STEPS || self.run.written > MAX_WRITTEN {
            return Err(self.too_large());
        }
        if self.run.open.is_empty() && self.runs_destructor(it) {
            return Err(self.not_yet("this would run a destructor at another time than the plain code"));
        }
        let mut operands = Vec::with_capacity(it.operands.len());
        for operand in &it.operands {
            let parts = self.operand(call, operand)?;
            operands.push(Vec::from_iter(parts.into_iter().map(|part| self.sharpened(part, state))));
        }
        let values = match (it.opcode, &it.detail) {
            (_, Detail::Assembly(code)) => Some(self.assembly(code, &operands, &it.shape)?),
            (LLVMCall, _) if call.computes_with_halves(it) => return Err(self.unsupported(NO_HALVES)),
            (LLVMCall, _) => self.call_any(call, it, operands, state, out)?,
            (_, &Detail::Stack(size, align)) => {
                let first = operands.first().map(|it| it[0]);
                Some(vec![self.stack(ObjectKey::Instruction(call.context, it.id), [size, align], first, state, out)])
            }
            (_, Detail::Clear) => {
                let zero = self.terms.int(Ty::U8, 0);
                self.fill([operands[0][0], zero, operands[1][0]], state, out).map(|()| Some(Vec::new()))?
            }
            (_, Detail::Depth) => {
                self.deepen(operands[0][0], operands[1][0], out);
                Some(Vec::new())
            }
            // Before Rust 1.89, each allocation reads a byte that only the linker cares about.
            (LLVMLoad, Detail::Shared) if matches!(it.operands[0], SsaOperand::Symbol(symbol, _) if symbol.name().ends_with("__rust_no_alloc_shim_is_unstable")) => {
                Some(vec![self.terms.int(Ty::U8, 0)])
            }
            (LLVMLoad, Detail::Shared) if self.tested_feature().is_some() => Some(vec![self.feature_cache()]),
            (LLVMAtomicRMW | LLVMAtomicCmpXchg | LLVMFence, _) => return Err(self.shared_access()),
            (_, Detail::Shared) if !self.is_local(operands[operands.len() - 1][0]) => return Err(self.shared_access()),
            (LLVMLoad, _) if self.terms.is_undefined(operands[0][0]) => {
                let types =
                    scalars(&it.shape).into_iter().map(|part| self.type_of(part.1)).collect::<Result<Vec<_>>>()?;
                Some(types.into_iter().map(|ty| self.terms.undefined(ty)).collect())
            }
            (LLVMLoad, _) => self
                .before_load(operands[0][0], state, out)
                .and_then(|()| self.load_value(operands[0][0], &it.shape, state, out))?,
            (LLVMStore, _) => {
                for ((offset, shape), &value) in scalars(&call.shape_of(&it.operands[0])).into_iter().zip(&operands[0])
                {
                    let address = self.terms.plus(operands[1][0], offset.into());
                    self.store(address, bytes(shape), value, state, out)?;
                    self.after_store(address, value, state, out)?;
                }
                Some(Vec::new())
            }
            (LLVMAlloca, _) if it.name.starts_with(crate::bitcode::UNDEFINED) => {
                Some(vec![self.terms.undefined(Ty::U64)])
            }
            (LLVMAlloca, &Detail::Room(size, align)) => {
                let name = Some(super::variable_name(&it.name))
                    .filter(|name| !name.is_empty())
                    .unwrap_or("a temporary".to_owned());
                let object = self.object(ObjectKey::Instruction(call.context, it.id), |_, _| {
                    Object::new(Home::Stack, name, None, size, align)
                });
                if !self.run.callers.is_empty() {
                    self.give_birth(object, out);
                }
                Some(vec![self.base(object)])
            }
            _ => Some(self.compute(call, it, &operands, state, out)?),
        };
        let Some(values) = values else { return Ok(false) };
        if !self.run.is_trying {
            let is_computed =
                |&&it: &&Term| self.terms[it].node.operands().next().is_some() && !self.terms[it].has_base;
            out.extend(values.iter().filter(is_computed).map(|&it| Node::Value(it)));
            if self.run.callers.is_empty() {
                values.iter().for_each(|&value| _ = self.run.computed.entry(value).or_insert(it.at));
            }
        }
        call.values[it.id] = values;
        Ok(true)
    }

    /// Whether an instruction has an effect for a value that the candidate itself drops, other than freeing memory. In the
    /// function, that value may live on.
    fn runs_destructor(&self, it: &Instruction) -> bool {
        let frames = if matches!(it.opcode, LLVMStore | LLVMCall) { self.frames() } else { return false };
        let is_dropping = frames.get(2).is_some_and(|it| it.is_std() && it.function == "drop_in_place");
        let is_shared =
            |it: &Rc<Frame>| it.path.starts_with("core::cell") || !it.is_std() && !it.path.starts_with("offload_rt");
        is_dropping && frames[3..].iter().any(is_shared)
    }

    /// Resolves the choices in an operand that the branches so far have decided.
    fn sharpened(&mut self, term: Term, state: &State) -> Term {
        if !self.terms[term].has_choice {
            return term;
        }
        let term = state.facts.refine(&mut self.terms, term);
        let late = Vec::from_iter(self.run.open.iter().filter_map(|open| open.late_digits));
        let term = late
            .into_iter()
            .fold(term, |term, (digit, since)| state.facts.without_late_case(&mut self.terms, term, digit, since));
        let peeled = Vec::from_iter(self.run.open.iter().filter_map(|open| open.number.filter(|_| open.is_peeled)));
        peeled.into_iter().fold(term, |term, counter| state.facts.without_zero_case(&mut self.terms, term, counter))
    }

    /// Whether an address is in a variable of the region's own, which nobody else can watch.
    fn is_local(&mut self, address: Term) -> bool {
        let targets = self.terms.targets(address).unwrap_or_default();
        matches!(&targets[..], [only] if matches!(self.objects[only.object].home, Home::Stack))
    }

    fn shared_access(&self) -> super::Unsupported {
        match self
            .program
            .frames(self.run.at)
            .iter()
            .find(|frame| frame.path.starts_with("alloc::sync") || frame.path.starts_with("std::sync::lazy_lock"))
        {
            Some(frame) if frame.path.starts_with("alloc") => self.not_yet("this clones or drops an `Arc`"),
            Some(_) => {
                self.not_yet("this may be the first use of a `LazyLock`; take a reference to its value before the loop")
            }
            None => self.unsupported("kernels cannot use atomics, locks or volatile memory"),
        }
    }

    fn load_value(
        &mut self,
        address: Term,
        shape: &ValueType,
        state: &mut State,
        out: &mut Nodes,
    ) -> Result<Option<Vec<Term>>> {
        let mut values = Vec::new();
        for (offset, part) in scalars(shape) {
            let address = self.terms.plus(address, offset.into());
            let Some(value) = self.load(address, bytes(part), self.type_of(part)?, state, out)? else {
                return Ok(None);
            };
            values.push(if *part == ValueType::Pointer { self.terms.wild(value) } else { value });
        }
        Ok(Some(values))
    }

    fn compute(
        &mut self,
        call: &Activation,
        it: &Instruction,
        operands: &[Vec<Term>],
        state: &mut State,
        out: &mut Nodes,
    ) -> Result<Vec<Term>> {
        let position = |this: &Self, at: usize| {
            this.terms
                .constant(operands[at][0])
                .map(|it| it as usize)
                .ok_or_else(|| this.unsupported("this picks a lane of a vector at run time"))
        };
        match (it.opcode, &it.detail) {
            (LLVMFreeze, _) => Ok(operands[0]
                .iter()
                .map(|&it| if self.terms.is_undefined(it) { self.terms.int(self.terms[it].ty, 0) } else { it })
                .collect()),
            (LLVMGetElementPtr, Detail::Steps(constant, factors, is_in_bounds)) => {
                let mut address = operands[0][0];
                if *is_in_bounds && *constant != 0 && factors.is_empty() {
                    address = self.terms.without_dangling(address);
                }
                for (index, &factor) in operands[1..].iter().zip(factors) {
                    let index = self.terms.cast(Signed, index[0], Ty::U64);
                    let offset = self.terms.times(index, factor.into());
                    address = self.terms.add(address, offset);
                }
                Ok(vec![self.terms.plus(address, (*constant).into())])
            }
            (LLVMExtractValue | LLVMInsertValue, Detail::Indices(path)) => {
                let (mut shape, mut first) = (call.shape_of(&it.operands[0]), 0);
                for &index in path {
                    let ValueType::Many(parts) = shape else {
                        return Err(self.unsupported("kernels do not have a type that this uses"));
                    };
                    first += parts[..index as usize].iter().map(|part| scalars(&part.1).len()).sum::<usize>();
                    shape = parts[index as usize].1.clone();
                }
                let (mut whole, range) = (operands[0].clone(), first..first + scalars(&shape).len());
                Ok(match operands.get(1) {
                    Some(part) => {
                        whole.splice(range, part.iter().copied());
                        whole
                    }
                    None => whole[range].to_vec(),
                })
            }
            (LLVMExtractElement, _) => Ok(vec![operands[0][position(self, 1)? % operands[0].len()]]),
            (LLVMInsertElement, _) => {
                let mut lanes = operands[0].clone();
                lanes[position(self, 2)? % operands[0].len()] = operands[1][0];
                Ok(lanes)
            }
            (LLVMShuffleVector, Detail::Indices(mask)) => {
                let (all, open) = (operands.concat(), self.terms.undefined(self.terms[operands[0][0]].ty));
                Ok(mask.iter().map(|&lane| usize::try_from(lane).map_or(open, |lane| all[lane])).collect())
            }
            (LLVMBitCast, _) => {
                let (from, to) = (call.shape_of(&it.operands[0]), scalars(&it.shape));
                if let ([(_, ValueType::Int(1)), _, ..], &ValueType::Int(bits)) = (&scalars(&from)[..], &it.shape) {
                    return Ok(vec![self.terms.as_mask(&operands[0], super::walk::container(bits))]);
                } else if [&from, &it.shape]
                    .into_iter()
                    .flat_map(scalars)
                    .any(|part| matches!(part.1, ValueType::Int(bits) if bits % 8 != 0))
                {
                    return Err(self.unsupported("kernels do not have a vector operation that this uses"));
                }
                let pieces =
                    Vec::from_iter(scalars(&from).into_iter().map(|part| part.0).zip(operands[0].iter().copied()));
                to.into_iter()
                    .map(|(at, part)| Ok(self.assemble(&pieces, at, bytes(part), self.type_of(part)?)))
                    .collect()
            }
            _ => {
                let from = call.shape_of(it.operands.last().unwrap_or(&SsaOperand::Unknown));
                let (from, mut values) = (scalars(&from), Vec::new());
                for (lane, (_, to)) in scalars(&it.shape).into_iter().enumerate() {
                    let own = Vec::from_iter(operands.iter().map(|parts| parts[lane.min(parts.len() - 1)]));
                    values.push(self.scalar(call, it, &own, [from[lane.min(from.len() - 1)].1, to], state, out)?);
                }
                Ok(values)
            }
        }
    }

    /// An integer of a width that the IR lacks, with the bits beyond it clear.
    fn trimmed(&mut self, value: Term, shape: &ValueType) -> Term {
        let (&ValueType::Int(bits), ty) = (shape, self.terms[value].ty) else { return value };
        let mask = self.terms.bits(ty, u128::MAX >> (128 - bits));
        if bits < ty.bits() { self.terms.and(value, mask) } else { value }
    }

    /// The same with its sign in those bits.
    fn widened(&mut self, value: Term, shape: &ValueType, sign: Sign) -> Term {
        let (&ValueType::Int(bits), ty, Signed) = (shape, self.terms[value].ty, sign) else { return value };
        let spare = self.terms.int(ty, (ty.bits() - bits).into());
        let high = if bits < ty.bits() { self.terms.binary(BinOp::Shl, Unsigned, value, spare) } else { return value };
        self.terms.binary(BinOp::Shr, Signed, high, spare)
    }

    fn scalar(
        &mut self,
        call: &Activation,
        it: &Instruction,
        operands: &[Term],
        [from, to]: [&ValueType; 2],
        state: &mut State,
        out: &mut Nodes,
    ) -> Result<Term> {
        let (ty, a, b) = (self.type_of(to)?, operands[0], operands[operands.len() - 1]);
        let sign = if matches!(it.opcode, LLVMSDiv | LLVMSRem | LLVMAShr | LLVMSExt | LLVMSIToFP | LLVMFPToSI) {
            Signed
        } else {
            Unsigned
        };
        let op = match (it.opcode, &it.detail) {
            (LLVMSelect, _) => {
                let cond = state.facts.refine(&mut self.terms, a);
                return Ok(self.terms.select(cond, operands[1], b));
            }
            (LLVMFPExt, _) if *from == ValueType::Float(16) => {
                let single = self.terms.widened_half(a);
                return Ok(self.terms.cast(Unsigned, single, ty));
            }
            (LLVMFPTrunc, _) if [from, to] == [&ValueType::Float(32), &ValueType::Float(16)] => {
                return Ok(self.terms.as_half(a));
            }
            _ if [from, to].contains(&&ValueType::Float(16)) => return Err(self.unsupported(NO_HALVES)),
            (LLVMICmp, Detail::Int(predicate)) => return Ok(self.compare(*predicate, [a, b], from)),
            (LLVMFCmp, Detail::Real(predicate)) => return Ok(self.terms.related(a, b, *predicate as u32)),
            (LLVMFNeg, _) => return Ok(self.terms.unary(UnOp::Neg, a)),
            (LLVMFRem, _) => return self.call_math(call, it, &format!("rem_{}", ty.name()), &[a, b], state, out),
            (LLVMIntToPtr, _) => {
                let wide = self.terms.cast(Unsigned, a, ty);
                return Ok(self.terms.wild(wide));
            }
            (LLVMPtrToInt | LLVMPtrToAddr, _) => {
                let number = self.terms.tamed(a);
                return Ok(self.terms.cast(Unsigned, number, ty));
            }
            (
                LLVMTrunc | LLVMZExt | LLVMSExt | LLVMFPTrunc | LLVMFPExt | LLVMUIToFP | LLVMSIToFP | LLVMFPToUI
                | LLVMFPToSI,
                _,
            ) => {
                let a = self.widened(a, from, sign);
                let value = self.convert(call, it, (sign, a, ty), state, out)?;
                return Ok(self.trimmed(value, to));
            }
            (LLVMUDiv | LLVMSDiv | LLVMLShr | LLVMAShr, Detail::Exact)
                if ty == Ty::U64 && self.terms.signed(b).is_some_and(|by| (1..1 << 32).contains(&by)) =>
            {
                let by = self.terms.signed(b).unwrap_or(1);
                return Ok(self.terms.exact_quotient(
                    a,
                    if matches!(it.opcode, LLVMUDiv | LLVMSDiv) { by } else { 1 << (by % 64) },
                    sign,
                ));
            }
            // The back end fuses no addition with this.
            (LLVMFMul, _) if call.is_math && self.terms.constant(a).and(self.terms.constant(b)).is_none() => {
                let zero = self.terms.bits(ty, 1 << (ty.bits() - 1));
                return Ok(self.terms.intern(TermNode::Fma(a, b, zero), ty));
            }
            (LLVMAdd | LLVMFAdd, _) => BinOp::Add,
            (LLVMSub | LLVMFSub, _) => BinOp::Sub,
            (LLVMMul | LLVMFMul, _) => BinOp::Mul,
            (LLVMUDiv | LLVMSDiv | LLVMFDiv, _) => BinOp::Div,
            (LLVMURem | LLVMSRem, _) => BinOp::Rem,
            (LLVMShl, _) => BinOp::Shl,
            (LLVMLShr | LLVMAShr, _) => BinOp::Shr,
            (LLVMAnd, _) => BinOp::And,
            (LLVMOr, _) => BinOp::Or,
            (LLVMXor, _) => BinOp::Xor,
            _ => return Err(self.unsupported("kernels do not have an operation that this uses")),
        };
        let (a, b) = (self.widened(a, from, sign), if op == BinOp::Shr { b } else { self.widened(b, from, sign) });
        let value = self.terms.binary(op, sign, a, b);
        Ok(self.trimmed(value, to))
    }

    /// Rust's `as`.
    pub(super) fn convert(
        &mut self,
        call: &Activation,
        it: &Instruction,
        (sign, a, ty): (Sign, Term, Ty),
        state: &mut State,
        out: &mut Nodes,
    ) -> Result<Term> {
        let from = self.terms[a].ty;
        if from.is_float() == ty.is_float() || from.bits().max(ty.bits()) <= 64 {
            return Ok(self.terms.cast(sign, a, ty));
        }
        let [from, ty] = [from, ty].map(|ty| super::term::with_sign(ty, sign).name());
        self.call_math(call, it, &format!("{from}_to_{ty}"), &[a], state, out)
    }

    fn compare(&mut self, predicate: IntPredicate, [a, b]: [Term; 2], shape: &ValueType) -> Term {
        use IntPredicate::*;
        // rustc tests an unsigned sum for overflow by comparing it with its first operand.
        if predicate == LLVMIntULT
            && self.terms[a].ty.bits() == bits(shape)
            && self.terms[a].ty.is_int()
            && !self.terms[a].has_base
        {
            let addend = self.terms.sum(a).minus(&self.terms.sum(b));
            let other = match self.terms[a].node {
                TermNode::Binary(BinOp::Add, _, x, y) if x == b || y == b => Some(if x == b { y } else { x }),
                _ if self.terms.constant(a).is_some() => None,
                _ => (addend.addends.is_empty() && addend.constant > 0)
                    .then(|| self.terms.total(&addend, self.terms[a].ty)),
            };
            if let Some(other) = other {
                return self.terms.binary(BinOp::AddOverflows, Unsigned, b, other);
            }
        }
        let sign =
            if matches!(predicate, LLVMIntSLT | LLVMIntSLE | LLVMIntSGT | LLVMIntSGE) { Signed } else { Unsigned };
        let [a, b] = [a, b].map(|it| self.widened(it, shape, sign));
        let [a, b] = if sign == Signed && self.terms[a].ty == Ty::Bool { [b, a] } else { [a, b] };
        let [a, b] = if [a, b].iter().any(|&it| self.terms.constant(it).is_some()) {
            [a, b].map(|it| self.terms.tamed(it))
        } else {
            [a, b]
        };
        match predicate {
            LLVMIntEQ => self.terms.eq(a, b),
            LLVMIntNE => {
                let same = self.terms.eq(a, b);
                self.terms.not(same)
            }
            LLVMIntULT | LLVMIntSLT => self.terms.lt(sign, a, b),
            LLVMIntUGT | LLVMIntSGT => self.terms.lt(sign, b, a),
            LLVMIntULE | LLVMIntSLE => self.terms.le(sign, a, b),
            LLVMIntUGE | LLVMIntSGE => self.terms.le(sign, b, a),
        }
    }
}

fn bits(shape: &ValueType) -> u32 {
    if let ValueType::Int(bits) | ValueType::Float(bits) = shape { *bits } else { 64 }
}

pub fn bytes(shape: &ValueType) -> u64 {
    bits(shape).div_ceil(8).into()
}

impl Activation {
    fn computes_with_halves(&self, call: &Instruction) -> bool {
        let is_half = |shape: ValueType| scalars(&shape).iter().any(|part| *part.1 == ValueType::Float(16));
        call.operands.iter().any(|it| is_half(self.shape_of(it)))
    }

    fn shape_of(&self, operand: &SsaOperand) -> ValueType {
        match operand {
            SsaOperand::Value(id) => self.function.shapes[*id].clone(),
            SsaOperand::Bits(shape, _) | SsaOperand::Undefined(shape) | SsaOperand::Many(shape, _) => shape.clone(),
            SsaOperand::Symbol(..) => ValueType::Pointer,
            SsaOperand::Unknown => ValueType::Other,
        }
    }
}
