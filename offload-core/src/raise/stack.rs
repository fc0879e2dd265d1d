//! Turns a function that calls itself into a loop over a stack.
//!
//! The code is cut into *segments*, which start at the entry, after each such call, and at the header of each loop around
//! one. An iteration runs one segment of one call. A value that another segment needs is kept in an array with an element
//! for each open call, and so is each variable in memory.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::flow::Flow;
use super::walk::scalars;
use crate::bitcode::{
    BasicBlock, Detail, Function, Instruction, Location, Opcode, Phi, SsaOperand, Symbol, Terminator, ValueType,
};

/// A block, and the number of an instruction in it.
type CodePoint = (usize, usize);

const WORD: ValueType = ValueType::Int(64);
/// The blocks of the new function that come before those of the segments.
const DISPATCH: usize = 1;
const DONE: usize = 2;

fn word(value: u64) -> SsaOperand {
    SsaOperand::Bits(WORD, value.into())
}

struct Stacker<'a> {
    old: &'a Function,
    flow: Flow,
    symbol: Symbol,
    new: Function,
    /// The start of each segment, in an order in which a value is stored before it is loaded.
    starts: Vec<CodePoint>,
    /// The parameters that a call changes.
    changed: Vec<usize>,
    /// The array and its element's size for each value that is kept, and for each variable.
    kept: BTreeMap<usize, (SsaOperand, u64)>,
    variables: BTreeMap<usize, (SsaOperand, u64)>,
    /// The variables that nothing writes to.
    unwritten: Vec<usize>,
    /// The segment to go on with when each call returns, and the place of the latest result.
    callers: (SsaOperand, u64),
    result: SsaOperand,
    /// The block that is being written, and what stands for the old values in this segment.
    block: usize,
    values: HashMap<usize, SsaOperand>,
    at: Option<Location>,
}

/// `None` unless the function calls itself directly.
pub fn as_loop(old: &Function, symbol: Symbol) -> Option<Function> {
    let new = Function { blocks: Vec::new(), shapes: old.shapes[..old.parameters].to_vec(), ..old.clone() };
    let (unwritten, starts, changed, kept, variables, block, values, at) = Default::default();
    let (flow, callers, result) = (Flow::of(old)?, (SsaOperand::Unknown, 8), SsaOperand::Unknown);
    let mut stacker = Stacker {
        old,
        flow,
        symbol,
        new,
        starts,
        changed,
        kept,
        variables,
        unwritten,
        callers,
        result,
        block,
        values,
        at,
    };
    stacker.cut()?;
    stacker.write();
    Some(stacker.new)
}

impl<'a> Stacker<'a> {
    fn instructions(&self, block: usize) -> &'a [Instruction] {
        self.old.blocks.get(block).map_or(&[], |it| &it.instructions)
    }

    fn is_call(&self, it: &Instruction) -> bool {
        it.opcode == Opcode::LLVMCall
            && matches!(it.operands.last(), Some(SsaOperand::Symbol(callee, 0)) if *callee == self.symbol)
    }

    fn cut(&mut self) -> Option<()> {
        let has_call = |block: &usize| self.instructions(*block).iter().any(|it| self.is_call(it));
        let (mut starts, mut changed) = (vec![(0, 0)], BTreeSet::new());
        for block in self.flow.order() {
            starts.extend(self.flow.blocks[block].body.iter().any(has_call).then_some((block, 0)));
            for (position, call) in self.instructions(block).iter().enumerate().filter(|it| self.is_call(it.1)) {
                starts.push((block, position + 1));
                changed.extend(
                    (0..self.old.parameters)
                        .filter(|&at| !matches!(call.operands[at], SsaOperand::Value(id) if id == at)),
                );
            }
        }
        (self.starts, self.changed) = (starts, Vec::from_iter(changed));
        (self.starts.len() > 1).then_some(())
    }

    /// The instructions from a point up to the next call, and that call.
    fn stretch(&self, (block, first): CodePoint) -> (&'a [Instruction], Option<&'a Instruction>) {
        let rest = &self.instructions(block)[first..];
        let len = rest.iter().take_while(|it| !self.is_call(it)).count();
        (&rest[..len], rest.get(len))
    }

    /// The points that a segment gets to, its start first.
    fn extent(&self, start: CodePoint) -> Vec<CodePoint> {
        let (mut all, mut next) = (vec![start], 0);
        while let Some(&point) = all.get(next) {
            next += 1;
            for to in self.flow.exits[point.0].targets().into_iter().filter(|_| self.stretch(point).1.is_none()) {
                if !all.contains(&(to, 0)) && !self.starts.contains(&(to, 0)) {
                    all.push((to, 0));
                }
            }
        }
        all
    }

    /// What a segment defines, and what else it uses.
    fn exchange(&self, start: CodePoint) -> (BTreeSet<usize>, BTreeSet<usize>) {
        let (mut defined, mut used) = (BTreeSet::new(), Vec::new());
        for point in self.extent(start) {
            let (straight, call) = self.stretch(point);
            defined.extend(self.flow.phis[point.0].iter().filter(|_| point != start).map(|phi| phi.id));
            defined.extend(straight.iter().map(|it| it.id));
            used.extend(straight.iter().chain(call).flat_map(|it| &it.operands));
            if call.is_none() {
                let phis = self.flow.exits[point.0].targets().into_iter().flat_map(|to| &self.flow.phis[to]);
                used.extend(phis.flat_map(|phi| &phi.incoming).filter(|it| it.0 == point.0).map(|it| &it.1));
                used.extend(if let Terminator::Switch(value, ..) = &self.flow.exits[point.0] {
                    Some(value)
                } else {
                    None
                });
            }
        }
        defined.extend(start.1.checked_sub(1).map(|call| self.instructions(start.0)[call].id));
        let ids = used.into_iter().filter_map(|it| if let SsaOperand::Value(id) = it { Some(*id) } else { None });
        let is_fixed = |id: &usize| *id < self.old.parameters && !self.changed.contains(id);
        let needed = ids.filter(|id| !defined.contains(id) && !is_fixed(id)).collect();
        (defined, needed)
    }

    fn shape(&self, id: usize) -> ValueType {
        self.old.shapes.get(id).unwrap_or(&self.old.result).clone()
    }

    fn value(&mut self, shape: ValueType) -> usize {
        self.new.shapes.push(shape);
        self.new.shapes.len() - 1
    }

    fn add_block(&mut self) -> usize {
        self.new.blocks.push(BasicBlock {
            phis: Vec::new(),
            instructions: Vec::new(),
            exit: Terminator::Unreachable,
            at: self.at,
        });
        self.new.blocks.len() - 1
    }

    fn emit(&mut self, opcode: Opcode, shape: ValueType, operands: Vec<SsaOperand>, detail: Detail) -> SsaOperand {
        let (id, at) = (self.value(shape.clone()), self.at);
        self.new.blocks[self.block].instructions.push(Instruction {
            id,
            opcode,
            shape,
            operands,
            detail,
            at,
            name: String::new(),
        });
        SsaOperand::Value(id)
    }

    fn element(&mut self, (array, size): (SsaOperand, u64), depth: &SsaOperand) -> SsaOperand {
        self.emit(
            Opcode::LLVMGetElementPtr,
            ValueType::Pointer,
            vec![array, depth.clone()],
            Detail::Steps(0, vec![size as i64], false),
        )
    }

    fn load(&mut self, address: SsaOperand, shape: ValueType) -> SsaOperand {
        self.emit(Opcode::LLVMLoad, shape, vec![address], Detail::None)
    }

    fn store(&mut self, address: SsaOperand, value: SsaOperand) {
        self.emit(Opcode::LLVMStore, ValueType::Many(Vec::new()), vec![value, address], Detail::None);
    }

    fn keep(&mut self, id: usize, value: SsaOperand, depth: &SsaOperand) {
        if let Some(array) = self.kept.get(&id).cloned() {
            let address = self.element(array, depth);
            self.store(address, value);
        }
    }

    fn operand(&self, old: &SsaOperand) -> SsaOperand {
        if let SsaOperand::Value(id) = old { self.values.get(id).unwrap_or(old) } else { old }.clone()
    }

    fn dispatch(&mut self, segment: SsaOperand, depth: SsaOperand) {
        self.new.blocks[self.block].exit = Terminator::Jump(DISPATCH);
        let phis = self.new.blocks[DISPATCH].phis.iter_mut();
        phis.zip([segment, depth]).for_each(|(phi, value)| phi.incoming.push((self.block, value)));
    }

    /// Opens a call at that depth, after which the segment `caller` goes on.
    fn push(&mut self, depth: SsaOperand, arguments: &[SsaOperand], caller: usize) {
        self.emit(
            Opcode::LLVMFence,
            ValueType::Many(Vec::new()),
            vec![self.callers.0.clone(), depth.clone()],
            Detail::Depth,
        );
        for array in self.variables.clone().into_values() {
            let (size, address) = (array.1, self.element(array, &depth));
            self.emit(Opcode::LLVMFence, ValueType::Many(Vec::new()), vec![address, word(size)], Detail::Clear);
        }
        let address = self.element(self.callers.clone(), &depth);
        self.store(address, word(caller as u64));
        self.changed.clone().into_iter().for_each(|id| self.keep(id, self.operand(&arguments[id]), &depth));
        self.dispatch(word(0), depth);
    }

    fn write(&mut self) {
        self.at = self.old.blocks.iter().find_map(|block| block.at);
        (0..=DONE).for_each(|_| _ = self.add_block());
        let size = |shape: &ValueType| {
            let end = |(at, part): (u64, &ValueType)| at + super::instruction::bytes(part);
            scalars(shape).into_iter().map(end).max().unwrap_or(0).next_power_of_two()
        };
        let bytes = size(&self.old.result);
        self.result = self.emit(Opcode::LLVMAlloca, ValueType::Pointer, Vec::new(), Detail::Room(bytes, bytes.min(8)));
        self.callers.0 = self.emit(Opcode::LLVMAlloca, ValueType::Pointer, Vec::new(), Detail::Stack(8, 8));
        let array = |this: &mut Self, size: u64, align: u64| {
            (
                this.emit(
                    Opcode::LLVMAlloca,
                    ValueType::Pointer,
                    vec![this.callers.0.clone()],
                    Detail::Stack(size, align),
                ),
                size,
            )
        };
        for it in self.old.blocks.iter().flat_map(|block| &block.instructions) {
            if it.name.starts_with(crate::bitcode::UNDEFINED) {
                self.unwritten.push(it.id);
            } else if let Detail::Room(size, align) = it.detail {
                let array = array(self, size.max(1).next_multiple_of(align), align);
                self.variables.insert(it.id, array);
            }
        }
        for id in BTreeSet::from_iter(self.starts.iter().flat_map(|&start| self.exchange(start).1)) {
            if !self.variables.contains_key(&id) && !self.unwritten.contains(&id) {
                let bytes = size(&self.shape(id));
                let array = array(self, bytes, bytes.min(8));
                self.kept.insert(id, array);
            }
        }
        let [segment, depth] = [(); 2].map(|()| self.value(WORD));
        self.new.blocks[DISPATCH].phis =
            [segment, depth].map(|id| Phi { id, shape: WORD, name: String::new(), incoming: Vec::new() }).into();
        self.push(word(0), &Vec::from_iter((0..self.old.parameters).map(SsaOperand::Value)), self.starts.len());
        self.block = DONE;
        self.new.blocks[DONE].exit = Terminator::Return(Some(self.load(self.result.clone(), self.old.result.clone())));
        let cases =
            (0..self.starts.len()).map(|number| (number as u128, self.segment(number, &SsaOperand::Value(depth))));
        let cases = cases.collect();
        self.new.blocks[DISPATCH].exit = Terminator::Switch(SsaOperand::Value(segment), cases, DONE);
    }

    /// Gives its first block.
    fn segment(&mut self, number: usize, depth: &SsaOperand) -> usize {
        let start = self.starts[number];
        let blocks = Vec::from_iter(self.extent(start).into_iter().map(|point| (point, self.add_block())));
        let (defined, needed) = self.exchange(start);
        self.values = defined.into_iter().map(|id| (id, SsaOperand::Value(self.value(self.shape(id))))).collect();
        self.block = blocks[0].1;
        self.values.extend(self.unwritten.iter().map(|&id| (id, SsaOperand::Undefined(ValueType::Pointer))));
        for (id, array) in self.variables.clone() {
            let address = self.element(array, depth);
            self.values.insert(id, address);
        }
        for (id, array) in self.kept.clone().into_iter().filter(|it| needed.contains(&it.0)) {
            let address = self.element(array, depth);
            let value = self.load(address, self.shape(id));
            self.values.insert(id, value);
        }
        if let Some(call) = start.1.checked_sub(1).map(|call| &self.instructions(start.0)[call]) {
            let value = self.load(self.result.clone(), call.shape.clone());
            self.values.insert(call.id, value.clone());
            self.keep(call.id, value, depth);
        }
        for &(point, block) in &blocks {
            self.block = block;
            self.copy(point, point != start, &blocks, depth);
        }
        blocks[0].1
    }

    fn copy(&mut self, point: CodePoint, has_phis: bool, blocks: &[(CodePoint, usize)], depth: &SsaOperand) {
        let id = |this: &Self, old: usize| if let SsaOperand::Value(id) = this.values[&old] { id } else { old };
        for phi in self.flow.phis[point.0].clone().into_iter().filter(|_| has_phis) {
            let from = |(from, value): &(usize, SsaOperand)| {
                let block = blocks.iter().find(|it| it.0.0 == *from && self.stretch(it.0).1.is_none())?.1;
                Some((block, self.operand(value)))
            };
            let copy =
                Phi { id: id(self, phi.id), incoming: phi.incoming.iter().filter_map(from).collect(), ..phi.clone() };
            self.new.blocks[self.block].phis.push(copy);
            self.keep(phi.id, self.values[&phi.id].clone(), depth);
        }
        let (straight, call) = self.stretch(point);
        for it in straight.iter().filter(|it| !matches!(it.detail, Detail::Room(..))) {
            let copy = Instruction {
                id: id(self, it.id),
                operands: it.operands.iter().map(|it| self.operand(it)).collect(),
                ..it.clone()
            };
            self.new.blocks[self.block].instructions.push(copy);
            self.keep(it.id, self.values[&it.id].clone(), depth);
        }
        if let Some(call) = call {
            let deeper = self.emit(Opcode::LLVMAdd, WORD, vec![depth.clone(), word(1)], Detail::None);
            let after = self.starts.iter().position(|it| *it == (point.0, point.1 + straight.len() + 1));
            return self.push(deeper, &call.operands, after.expect("a segment starts after each call"));
        } else if point.0 == self.flow.end() {
            self.store(self.result.clone(), self.values[&self.old.shapes.len()].clone());
            let address = self.element(self.callers.clone(), depth);
            let outer = self.emit(Opcode::LLVMSub, WORD, vec![depth.clone(), word(1)], Detail::None);
            let caller = self.load(address, WORD);
            return self.dispatch(caller, outer);
        }
        let (own, mut exit) = (self.block, self.flow.exits[point.0].clone());
        let targets = match &mut exit {
            Terminator::Jump(to) => vec![to],
            Terminator::Switch(value, cases, other) => {
                *value = self.operand(value);
                cases.iter_mut().map(|case| &mut case.1).chain([other]).collect()
            }
            _ => Vec::new(),
        };
        for to in targets {
            *to = match self.starts.iter().position(|it| *it == (*to, 0)) {
                Some(segment) => self.cross(point.0, segment, depth),
                None => blocks.iter().find(|it| it.0 == (*to, 0)).expect("the segment gets there").1,
            };
        }
        self.new.blocks[own].exit = exit;
    }

    /// A block that goes on from the old block `from` with a segment that starts at a loop's header.
    fn cross(&mut self, from: usize, segment: usize, depth: &SsaOperand) -> usize {
        self.block = self.add_block();
        for phi in self.flow.phis[self.starts[segment].0].clone() {
            let (_, value) = phi.incoming.iter().find(|it| it.0 == from).expect("a phi has a value for each jump");
            self.keep(phi.id, self.operand(value), depth);
        }
        self.dispatch(word(segment as u64), depth.clone());
        self.block
    }
}
