//! The driver, as safe Rust. Each device has one context, its primary one, so a [`Device`] also names a context.

mod attributes;
mod graphs;
mod memory;
mod modules;
mod streams;

use std::collections::HashMap;
use std::fs::OpenOptions;
use std::io::Write;

pub use graphs::{Graph, Node};
pub use modules::{Function, Module};
pub use streams::{Event, Stream};

use crate::config::Config;
use crate::error::{Error, Fault, Result};
use crate::memory::Heap;
use crate::rng::Rng;
use crate::stats::{LaunchCounts, ProcessCounts};

/// The ordinal of a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Device(pub u32);

#[derive(Default)]
struct Context {
    retains: u32,
    /// The sticky error.
    lost: Option<Error>,
    fault: Option<Fault>,
}

/// How many calls of each kind that can be made to fail there have been.
#[derive(Default)]
struct Attempts {
    allocations: u64,
    host_allocations: u64,
    launches: u64,
}

/// A whole simulated machine. The methods mirror the C functions, with the current context as an argument.
pub struct Driver {
    config: Config,
    rng: Rng,
    heap: Heap,
    contexts: Vec<Context>,
    modules: HashMap<Module, modules::Loaded>,
    kernels: HashMap<Function, modules::Kernel>,
    graphs: HashMap<Graph, graphs::Chain>,
    queues: HashMap<Stream, streams::Queue>,
    events: HashMap<Event, Option<streams::Mark>>,
    /// Allocations whose stream-ordered free has not run yet.
    doomed: Vec<u64>,
    pool_attributes: HashMap<(Device, u32), u64>,
    last_id: u64,
    attempts: Attempts,
    totals: ProcessCounts,
    last_launch: Option<LaunchCounts>,
    /// By each kernel's name, how many of its next launches a sampling leaves out.
    unsampled: HashMap<String, u64>,
}

impl Driver {
    pub fn new(config: Config) -> Self {
        Self {
            rng: Rng::new(config.seed),
            heap: Heap::default(),
            contexts: (0..config.devices).map(|_| Context::default()).collect(),
            modules: HashMap::new(),
            kernels: HashMap::new(),
            graphs: HashMap::new(),
            queues: HashMap::new(),
            events: HashMap::new(),
            doomed: Vec::new(),
            pool_attributes: HashMap::new(),
            // The C interface gives the smallest handles special meanings.
            last_id: 0x1000,
            attempts: Attempts::default(),
            totals: ProcessCounts::default(),
            last_launch: None,
            unsampled: HashMap::new(),
            config,
        }
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn totals(&self) -> ProcessCounts {
        self.totals
    }

    /// The counts of the last launch that ran to its end, if the configuration asks for counts.
    pub fn last_launch(&self) -> Option<&LaunchCounts> {
        self.last_launch.as_ref()
    }

    /// The fault that cost a device its context.
    pub fn fault(&self, device: Device) -> Option<&Fault> {
        self.contexts.get(device.0 as usize)?.fault.as_ref()
    }

    pub fn device(&self, ordinal: i32) -> Result<Device> {
        u32::try_from(ordinal)
            .ok()
            .filter(|&ordinal| ordinal < self.config.devices)
            .map(Device)
            .ok_or(Error::InvalidDevice)
    }

    fn context(&mut self, device: Device) -> Result<&mut Context> {
        self.contexts.get_mut(device.0 as usize).ok_or(Error::InvalidDevice)
    }

    pub fn retain_context(&mut self, device: Device) -> Result<()> {
        self.context(device)?.retains += 1;
        Ok(())
    }

    /// The last release destroys everything in the context.
    pub fn release_context(&mut self, device: Device) -> Result<()> {
        let context = self.context(device)?;
        context.retains = context.retains.checked_sub(1).ok_or(Error::InvalidContext)?;
        if context.retains == 0 { self.reset_context(device) } else { Ok(()) }
    }

    /// Destroys everything in the context. A sticky error stays, as it does until a real process ends.
    pub fn reset_context(&mut self, device: Device) -> Result<()> {
        self.context(device)?;
        self.drain(device);
        self.heap.free_device(device.0);
        self.modules.retain(|_, module| module.device != device);
        self.kernels.retain(|_, kernel| kernel.device != device);
        self.queues.retain(|_, queue| queue.device != device);
        Ok(())
    }

    pub fn is_active(&mut self, device: Device) -> Result<bool> {
        Ok(self.context(device)?.retains > 0)
    }

    /// Fails unless the context exists and has met no sticky error.
    pub fn usable(&mut self, device: Device) -> Result<()> {
        match self.context(device)? {
            Context { retains: 0, .. } => Err(Error::ContextIsDestroyed),
            Context { lost, .. } => lost.map_or(Ok(()), Err),
        }
    }

    /// A number that is larger than all before it, for a handle or a place in the order of submission.
    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    /// Appends the process's counts so far to the stats file.
    pub fn write_totals(&self) {
        self.write_stats(|| self.totals.json());
    }

    fn write_stats(&self, line: impl FnOnce() -> String) {
        let Some(path) = &self.config.stats else { return };
        // One appending write for each line keeps the lines of several processes whole.
        let file = OpenOptions::new().create(true).append(true).open(path);
        if let Err(error) = file.and_then(|mut file| file.write_all((line() + "\n").as_bytes())) {
            eprintln!("offload-sim: cannot write {}: {error}", path.display());
        }
    }
}
