//! What names mean, and the registers and memory that stand behind them.

use std::collections::HashMap;
use std::ops::Range;

use super::Decoded;
use crate::program::address::{DYNAMIC_SHARED, shared_base};
use crate::program::{Pc, Program, Reg, Special, WARP_SIZE};
use crate::ptx::{Module, Space, Type, Variable};

/// The address of each `.global` and `.const` variable of a module.
pub type Globals<'a> = HashMap<&'a str, u64>;

#[derive(Clone)]
pub enum Symbol<'a> {
    Register(Reg, Type),
    /// A variable at a fixed address in its space.
    Fixed(u64),
    /// A variable in the routine's frame.
    InFrame(Range<usize>),
    Label(Pc),
    BranchTargets(&'a [&'a str]),
}

#[derive(Default)]
pub struct Scope<'a> {
    pub names: HashMap<&'a str, Symbol<'a>>,
    /// Declarations such as `%r<9>`, whose members get a register at their first use.
    pub families: HashMap<&'a str, (u32, Type)>,
}

/// What belongs to the routine that is being decoded.
#[derive(Default)]
pub struct Locals {
    pub is_kernel: bool,
    pub frame_size: usize,
    /// The frame register comes first.
    pub registers: Vec<Reg>,
}

pub struct Symbols<'a> {
    pub module: &'a Module<'a>,
    pub program: Program,
    /// From the outermost, which is the module's, to the innermost.
    pub scopes: Vec<Scope<'a>>,
    pub locals: Locals,
    /// The function behind each routine, as an index into the module.
    pub functions: Vec<usize>,
    constants: HashMap<u64, Reg>,
}

impl<'a> Symbols<'a> {
    /// Where results that nobody wants go.
    pub const SINK: Reg = Reg(0);
    pub const CARRY: Reg = Reg(1);

    pub fn new(module: &'a Module<'a>, globals: &Globals<'a>, root: usize) -> Self {
        let names = globals.iter().map(|(&name, &address)| (name, Symbol::Fixed(address))).collect();
        Self {
            module,
            program: Program { register_count: 2, ..Program::default() },
            scopes: vec![Scope { names, ..Scope::default() }],
            locals: Locals::default(),
            functions: vec![root],
            constants: HashMap::new(),
        }
    }

    fn new_register(&mut self) -> Reg {
        self.program.register_count += 1;
        Reg(self.program.register_count as u32 - 1)
    }

    pub fn local_register(&mut self) -> Reg {
        let reg = self.new_register();
        self.locals.registers.push(reg);
        reg
    }

    pub fn frame(&self) -> Reg {
        self.locals.registers[0]
    }

    pub fn constant(&mut self, value: u64) -> Reg {
        if !self.constants.contains_key(&value) {
            let reg = self.new_register();
            self.program.constants.push((reg, value));
            self.constants.insert(value, reg);
        }
        self.constants[&value]
    }

    /// Gives a variable a place in the frame.
    pub fn frame_slot(&mut self, variable: &Variable) -> Range<usize> {
        let slot = place_after(self.locals.frame_size, variable);
        self.locals.frame_size = slot.end;
        slot
    }

    pub fn shared_variable(&mut self, variable: &Variable) -> Symbol<'a> {
        self.program.shared.extend(variable.size);
        Symbol::Fixed(shared_base(variable.size.map_or(DYNAMIC_SHARED, |_| self.program.shared.len())))
    }

    /// The routine for a function, which the linker decodes in its turn.
    pub fn routine(&mut self, name: &str) -> Decoded<usize> {
        let function = self.module.functions.iter().position(|f| f.name == name && !f.is_kernel);
        let function = function.ok_or_else(|| format!("`{name}` is not a function defined in this module"))?;
        if !self.functions.contains(&function) {
            self.functions.push(function);
        }
        Ok(self.functions.iter().take_while(|&&other| other != function).count())
    }

    pub fn lookup(&mut self, name: &'a str) -> Decoded<Symbol<'a>> {
        let family = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let member = name[family.len()..].parse().unwrap_or(u32::MAX);
        for depth in (0..self.scopes.len()).rev() {
            let scope = &self.scopes[depth];
            if let Some(symbol) = scope.names.get(name) {
                return Ok(symbol.clone());
            }
            if let Some(&(_, ty)) = scope.families.get(family).filter(|(count, _)| member < *count) {
                let symbol = Symbol::Register(self.local_register(), ty);
                self.scopes[depth].names.insert(name, symbol.clone());
                return Ok(symbol);
            }
        }
        // A kernel pays only for the special registers and the module's shared variables that it uses.
        let symbol = if let Some(special) = special(name) {
            let reg = self.new_register();
            self.program.specials.push((reg, special));
            Symbol::Register(reg, Type::U32)
        } else {
            let variable = self.module.variables.iter().find(|v| v.name == name && v.space == Space::Shared);
            self.shared_variable(variable.ok_or_else(|| format!("`{name}` is not declared"))?)
        };
        self.scopes[0].names.insert(name, symbol.clone());
        Ok(symbol)
    }
}

/// The first aligned place for a variable at or after `start`.
pub fn place_after(start: usize, variable: &Variable) -> Range<usize> {
    let start = start.next_multiple_of(variable.align);
    start..start + variable.size.unwrap_or(0)
}

fn special(name: &str) -> Option<Special> {
    if let Some((vector, axis)) = name.split_once('.') {
        let axis = ["x", "y", "z"].iter().position(|&known| known == axis)?;
        return match vector {
            "%tid" => Some(Special::Thread(axis)),
            "%ntid" => Some(Special::BlockSize(axis)),
            "%ctaid" => Some(Special::Block(axis)),
            "%nctaid" => Some(Special::GridSize(axis)),
            _ => None,
        };
    }
    Some(match name {
        "%warpid" => Special::Warp,
        "%dynamic_smem_size" => Special::DynamicSharedSize,
        "%laneid" => Special::Lane(|lane| lane as u64),
        "%lanemask_eq" => Special::Lane(|lane| 1 << lane),
        "%lanemask_lt" => Special::Lane(|lane| (1 << lane) - 1),
        "%lanemask_le" => Special::Lane(|lane| (2 << lane) - 1),
        "%lanemask_ge" => Special::Lane(|lane| u64::MAX << lane),
        "%lanemask_gt" => Special::Lane(|lane| u64::MAX << (lane + 1)),
        "WARP_SZ" => Special::Lane(|_| WARP_SIZE as u64),
        _ => return None,
    })
}
