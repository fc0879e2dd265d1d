//! Lays out a kernel and everything that it calls as one program.

use std::ops::Range;

use super::operands::Decoder;
use super::symbols::{Globals, Locals, Scope, Symbol, Symbols, place_after};
use crate::effort::Expansion;
use crate::program::{Control, Instruction, Op, Pc, Program, Routine, order};
use crate::ptx::{self, Function, Invalid, Module, Space, Statement, Variable};
use crate::stats::InstructionKind;

/// Decodes the module's function number `root`.
pub fn link<'a>(module: &'a Module<'a>, globals: &Globals<'a>, root: usize) -> Result<Program, Invalid> {
    let mut symbols = Symbols::new(module, globals, root);
    while let Some(&function) = symbols.functions.get(symbols.program.routines.len()) {
        routine(&mut symbols, &module.functions[function])?;
    }
    let Function { name, max_block, required_block, .. } = module.functions[root];
    let mut program = Program { name: name.into(), max_block, required_block, ..symbols.program };
    order::assign_ranks(&mut program);
    Ok(program)
}

fn routine<'a>(symbols: &mut Symbols<'a>, function: &'a Function<'a>) -> Result<(), Invalid> {
    symbols.locals = Locals { is_kernel: function.is_kernel, ..Locals::default() };
    let frame = symbols.local_register();
    let mut scope = Scope::default();
    let mut place = |variable: &Variable<'a>| -> Range<usize> {
        let (slot, symbol);
        if function.is_kernel {
            slot = place_after(symbols.program.parameter_bytes(), variable);
            symbols.program.parameters.push(slot.clone());
            symbol = Symbol::Fixed(slot.start as u64);
        } else {
            slot = symbols.frame_slot(variable);
            symbol = Symbol::InFrame(slot.clone());
        }
        scope.names.insert(variable.name, symbol);
        slot
    };
    let parameters = function.parameters.iter().map(&mut place).collect();
    let results = function.results.iter().map(&mut place).collect();

    let entry = symbols.program.code.len();
    block(symbols, scope, &function.body)?;
    let (op, line) = (Op::Control(Control::Return), function.last_line);
    symbols.program.code.push(Instruction {
        op,
        guard: None,
        rank: 0,
        line,
        kind: InstructionKind::Branch,
        expansion: Expansion::default(),
    });
    relax_first_guesses(&mut symbols.program.code[entry..]);

    let Locals { frame_size, registers, .. } = std::mem::take(&mut symbols.locals);
    symbols.program.routines.push(Routine { entry, frame, frame_size, registers, parameters, results });
    Ok(())
}

fn block<'a>(symbols: &mut Symbols<'a>, mut scope: Scope<'a>, statements: &'a [Statement<'a>]) -> Result<(), Invalid> {
    declare(symbols, &mut scope, statements)?;
    symbols.scopes.push(scope);
    for statement in statements {
        match statement {
            Statement::Scope(inner) => block(symbols, Scope::default(), inner)?,
            Statement::Instruction(source) => {
                let ptx::Instruction { line, opcode, .. } = *source;
                let decoded = decode(symbols, source);
                let decoded = decoded.map_err(|why| Invalid { line, message: format!("`{opcode}`: {why}") })?;
                symbols.program.code.push(decoded);
            }
            _ => {}
        }
    }
    symbols.scopes.pop();
    Ok(())
}

/// Enters a block's names before any of it is decoded, since a branch may come before its label.
fn declare<'a>(symbols: &mut Symbols<'a>, scope: &mut Scope<'a>, statements: &'a [Statement]) -> Result<(), Invalid> {
    let mut pc = symbols.program.code.len();
    for statement in statements {
        pc += length(statement);
        let (name, symbol) = match *statement {
            Statement::Registers { name, count: Some(count), ty } => {
                scope.families.insert(name, (count, ty));
                continue;
            }
            Statement::Registers { name, count: None, ty } => (name, Symbol::Register(symbols.local_register(), ty)),
            Statement::Variable(ref variable) => match variable.space {
                Space::Local | Space::Param => (variable.name, Symbol::InFrame(symbols.frame_slot(variable))),
                Space::Shared => (variable.name, symbols.shared_variable(variable)),
                Space::Global | Space::Const => {
                    let message = format!("`{}` must be declared outside the function", variable.name);
                    return Err(Invalid { line: variable.line, message });
                }
            },
            Statement::Label(name) => (name, Symbol::Label(pc)),
            Statement::BranchTargets(name, ref labels) => (name, Symbol::BranchTargets(labels)),
            Statement::Scope(_) | Statement::Instruction(_) => continue,
        };
        scope.names.insert(name, symbol);
    }
    Ok(())
}

/// Each instruction of the text becomes exactly one of the program.
fn length(statement: &Statement) -> Pc {
    match statement {
        Statement::Instruction(_) => 1,
        Statement::Scope(inner) => inner.iter().map(length).sum(),
        _ => 0,
    }
}

fn decode<'a>(symbols: &mut Symbols<'a>, source: &'a ptx::Instruction<'a>) -> super::Decoded<Instruction> {
    let mut decoder = Decoder::new(symbols, source);
    let guard = source.guard.as_ref().map(|guard| decoder.predicate_in(guard)).transpose()?;
    let (op, kind) = super::instruction(&mut decoder)?;
    let mut expansion = Expansion::of(source.opcode, kind);
    [expansion.reads, expansion.writes] = decoder.finish()?;
    Ok(Instruction { op, guard, rank: 0, line: source.line, kind, expansion })
}

/// LLVM expands an atomic operation that PTX lacks into a plain load and a compare-and-swap loop on the same address.
/// The loop checks what the load saw, so the load does not race.
fn relax_first_guesses(code: &mut [Instruction]) {
    let swapped: Vec<_> = code
        .iter()
        .filter_map(|instruction| match &instruction.op {
            Op::Atomic(access, atomic) if atomic.is_compare_and_swap => Some(access.address),
            _ => None,
        })
        .collect();
    for instruction in code {
        if let Op::Load(access, _) = &mut instruction.op {
            access.strong |= swapped.contains(&access.address);
        }
    }
}
