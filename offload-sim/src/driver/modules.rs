//! Modules, their kernels, and the checks on a launch.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::attributes::{DEFAULT_SHARED_BYTES, MAX_BLOCK, MAX_GRID, MAX_LOCAL_BYTES, MAX_PARAMETER_BYTES, MAX_THREADS};
use super::streams::Work;
use super::{Device, Driver, Stream};
use crate::decode::{self, Globals};
use crate::error::{Error, Result};
use crate::exec::{Launch, Shape, volume};
use crate::memory::Origin;
use crate::program::Program;
use crate::ptx::{self, Invalid, Operand, Space, Variable};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Module(pub(crate) u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Function(pub(crate) u64);

pub struct Loaded {
    pub device: Device,
    functions: HashMap<String, Function>,
    /// The address and size of each variable.
    variables: HashMap<String, (u64, usize)>,
}

pub struct Kernel {
    pub device: Device,
    program: Arc<Program>,
    max_dynamic_shared: usize,
}

impl Kernel {
    fn max_threads(&self) -> u32 {
        let declared = self.program.required_block.or(self.program.max_block);
        declared.map_or(u64::MAX, volume).min(MAX_THREADS.into()) as u32
    }

    fn check(&self, Shape { grid, block, dynamic_shared_bytes }: Shape) -> Result<(), String> {
        let within =
            |extents: [u32; 3], limits: [u32; 3]| extents.iter().zip(limits).all(|(n, limit)| (1..=limit).contains(n));
        let (threads, shared) = (self.max_threads(), self.max_dynamic_shared);
        if !within(grid, MAX_GRID) {
            Err(format!("the grid {grid:?} is empty or exceeds {MAX_GRID:?}"))
        } else if !within(block, MAX_BLOCK) || volume(block) > threads.into() {
            Err(format!("the block {block:?} is empty, exceeds {MAX_BLOCK:?} or has more than {threads} threads"))
        } else if let Some(required) = self.program.required_block.filter(|&required| required != block) {
            Err(format!("the block {block:?} is not the required {required:?}"))
        } else if dynamic_shared_bytes as usize > shared {
            Err(format!("{dynamic_shared_bytes} bytes of dynamic shared memory exceed the kernel's limit of {shared}"))
        } else {
            Ok(())
        }
    }
}

/// Why a module was not loaded, with what the compiler has to say about it.
pub(crate) struct Refusal {
    pub error: Error,
    pub log: String,
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self { error, log: String::new() }
    }
}

fn invalid(why: impl std::fmt::Display) -> Refusal {
    Refusal { error: Error::InvalidPtx.because(&why), log: why.to_string() }
}

impl Driver {
    pub fn load_module(&mut self, device: Device, text: &str) -> Result<Module> {
        self.compile(device, text).map_err(|refusal| refusal.error)
    }

    pub(crate) fn compile(&mut self, device: Device, text: &str) -> Result<Module, Refusal> {
        self.usable(device)?;
        let source = ptx::parse(text).map_err(invalid)?;
        let (newest, arch) = (self.config.newest_ptx(), self.config.arch);
        if source.version > newest {
            let log = format!("the module's .version is {:?}, and the newest that loads is {newest:?}", source.version);
            return Err(Refusal { error: Error::UnsupportedPtxVersion, log });
        } else if source.target > arch {
            return Err(invalid(format_args!("the module targets sm_{}, and the device is sm_{arch}", source.target)));
        }
        let mut loaded = Loaded { device, functions: HashMap::new(), variables: HashMap::new() };
        if let Err(error) = self.install(&source, &mut loaded) {
            self.discard(loaded);
            return Err(error);
        }
        let module = Module(self.next_id());
        self.modules.insert(module, loaded);
        self.totals.module_loads += 1;
        Ok(module)
    }

    fn install(&mut self, source: &ptx::Module, loaded: &mut Loaded) -> Result<(), Refusal> {
        let variables = || source.variables.iter().filter(|it| matches!(it.space, Space::Global | Space::Const));
        let mut globals = Globals::new();
        for variable in variables() {
            let size = variable.size.unwrap_or(0);
            let address = self.heap.allocate(Origin::Module(loaded.device.0), size).ok_or(Error::OutOfMemory)?;
            loaded.variables.insert(variable.name.into(), (address, size));
            globals.insert(variable.name, address);
        }
        for variable in variables() {
            let bytes = initial_bytes(variable, &globals).map_err(invalid)?;
            let (allocation, range) = self.heap.span(globals[variable.name], bytes.len()).ok_or(Error::InvalidPtx)?;
            allocation.region.overwrite(range).copy_from_slice(&bytes);
        }
        // A function that no kernel calls is decoded too, because the real compiler would refuse its mistakes.
        for (index, function) in source.functions.iter().enumerate() {
            let program = decode::link(source, &globals, index).map_err(invalid)?;
            if function.is_kernel {
                let kernel = new_kernel(loaded.device, program)?;
                let handle = Function(self.next_id());
                self.kernels.insert(handle, kernel);
                loaded.functions.insert(function.name.into(), handle);
            }
        }
        Ok(())
    }

    fn discard(&mut self, loaded: Loaded) {
        loaded.variables.into_values().for_each(|(address, _)| self.heap.free(address));
        loaded.functions.values().for_each(|function| drop(self.kernels.remove(function)));
    }

    /// Waits for the module's device first.
    pub fn unload_module(&mut self, module: Module) -> Result<()> {
        let loaded = self.modules.remove(&module).ok_or(Error::InvalidHandle)?;
        let outcome = self.synchronize(loaded.device);
        self.discard(loaded);
        outcome
    }

    fn loaded(&self, module: Module) -> Result<&Loaded> {
        self.modules.get(&module).ok_or(Error::InvalidHandle)
    }

    pub fn function(&self, module: Module, name: &str) -> Result<Function> {
        self.loaded(module)?.functions.get(name).copied().ok_or(Error::NotFound)
    }

    /// The address and size of a `.global` or `.const` variable.
    pub fn global(&self, module: Module, name: &str) -> Result<(u64, usize)> {
        self.loaded(module)?.variables.get(name).copied().ok_or(Error::NotFound)
    }

    fn kernel(&self, function: Function) -> Result<&Kernel> {
        self.kernels.get(&function).ok_or(Error::InvalidHandle)
    }

    /// Where each parameter lies in the bytes that [`Self::launch`] takes.
    pub fn parameters(&self, function: Function) -> Result<&[Range<usize>]> {
        Ok(&self.kernel(function)?.program.parameters)
    }

    /// The value of a `CUfunction_attribute`.
    pub fn function_attribute(&self, function: Function, attribute: u32) -> Result<u32> {
        let kernel = self.kernel(function)?;
        Ok(match attribute {
            0 => kernel.max_threads(),
            1 => kernel.program.static_shared_bytes() as u32,
            3 => kernel.program.routines[0].frame_size as u32,
            4 => 32, // registers, which only a real compiler can count
            5 | 6 => self.config.arch,
            8 => kernel.max_dynamic_shared as u32,
            2 | 7 | 9 => 0, // constant bytes, cache mode, shared carve-out
            _ => return Err(Error::InvalidValue),
        })
    }

    pub fn set_function_attribute(&mut self, function: Function, attribute: u32, value: i32) -> Result<()> {
        let limit = self.opt_in_shared_bytes();
        let kernel = self.kernels.get_mut(&function).ok_or(Error::InvalidHandle)?;
        match (attribute, value) {
            (8, 0..) if value as usize + kernel.program.static_shared_bytes() <= limit => {
                kernel.max_dynamic_shared = value as usize;
                Ok(())
            }
            // The carve-out is only a hint.
            (9, -1..=100) => Ok(()),
            _ => Err(Error::InvalidValue),
        }
    }

    /// How many blocks of a kernel a multiprocessor holds at once.
    pub fn occupancy(&self, function: Function, threads: u32, dynamic_shared_bytes: usize) -> Result<u32> {
        let shared = self.kernel(function)?.program.static_shared_bytes().saturating_add(dynamic_shared_bytes);
        (1..=MAX_THREADS).contains(&threads).then(|| self.resident_blocks(threads, shared)).ok_or(Error::InvalidValue)
    }

    pub fn launch(&mut self, stream: Stream, function: Function, shape: Shape, parameters: Vec<u8>) -> Result<()> {
        let device = self.device_of(stream)?;
        let kernel = self.kernel(function)?;
        let program = Arc::clone(&kernel.program);
        let refuse = |error: Error, why: &str| error.because(format_args!("cannot launch {}: {why}", program.name));
        if kernel.device != device {
            return Err(refuse(Error::InvalidHandle, "it was loaded in another context"));
        } else if parameters.len() < program.parameter_bytes() {
            return Err(refuse(Error::InvalidValue, "parameters are missing"));
        }
        kernel.check(shape).map_err(|why| refuse(Error::InvalidValue, &why))?;

        self.attempts.launches += 1;
        let (failures, attempt) = (&self.config.failures, self.attempts.launches);
        let work = if failures.launch.hits(attempt) {
            return Err(Error::LaunchOutOfResources);
        } else if failures.sticky.hits(attempt) {
            Work::Fail(Error::LaunchFailed)
        } else {
            Work::Launch(Launch { program, shape, parameters, device: device.0 })
        };
        self.submit(stream, work)?;
        self.totals.launches += 1;
        Ok(())
    }
}

fn new_kernel(device: Device, program: Program) -> Result<Kernel, Refusal> {
    let over = |what: &str, limit: usize| invalid(format_args!("{} has over {limit} bytes of {what}", program.name));
    if program.parameter_bytes() > MAX_PARAMETER_BYTES {
        return Err(over("parameters", MAX_PARAMETER_BYTES));
    } else if program.routines.iter().any(|routine| routine.frame_size > MAX_LOCAL_BYTES) {
        return Err(over("local memory", MAX_LOCAL_BYTES));
    }
    let left = DEFAULT_SHARED_BYTES.checked_sub(program.static_shared_bytes());
    let max_dynamic_shared = left.ok_or_else(|| over("static shared memory", DEFAULT_SHARED_BYTES))?;
    Ok(Kernel { device, program: Arc::new(program), max_dynamic_shared })
}

/// What an initialiser leaves out is zero.
fn initial_bytes(variable: &Variable, globals: &Globals) -> Result<Vec<u8>, Invalid> {
    fn evaluate(operand: &Operand, element: ptx::Type, globals: &Globals) -> Option<u64> {
        match *operand {
            Operand::Bits(bits) => Some(bits),
            Operand::Double(value) => Some(element.literal(value)),
            Operand::Name(name, offset) => Some(globals.get(name)?.wrapping_add_signed(offset)),
            Operand::Masked(mask, ref inner) => {
                (evaluate(inner, element, globals)? & mask).checked_shr(mask.trailing_zeros())
            }
            _ => None,
        }
    }
    let mut bytes = Vec::new();
    for operand in &variable.initialiser {
        let unknown = || Invalid { line: variable.line, message: format!("cannot evaluate {operand:?}") };
        let value = evaluate(operand, variable.element, globals).ok_or_else(unknown)?;
        bytes.extend(&value.to_le_bytes()[..variable.element.bytes()]);
    }
    bytes.resize(variable.size.unwrap_or(0), 0);
    Ok(bytes)
}
