//! `OFFLOAD_FAULT_DIR`: remembers what a GPU was last asked to do, and writes it out when something goes wrong.
//!
//! A launch is kept as the words that were queued, and put into text only for a fault, so that a timed run can afford it.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fs, io};

use super::queue::{Words, arguments, describe};
use super::{Gpu, GpuError};
use crate::lock;
use crate::report::print_line;

/// A kernel's fault surfaces at a later call, when the host may have queued a thousand more launches.
const MOST_EVENTS: usize = 4096;
/// A program that goes on failing must not fill the disk.
const MOST_FAULTS: usize = 32;

pub(crate) struct Recorder {
    folder: PathBuf,
    history: Mutex<History>,
}

/// One attempt to load a region's PTX.
pub(super) struct Module {
    pub ptx: &'static str,
    pub names: &'static [&'static str],
    /// The handle for each name. Empty if the driver refused the module.
    pub kernels: Vec<u64>,
    pub log: String,
}

enum Event {
    /// Of the module with that number.
    Load(usize),
    Memory {
        purpose: &'static str,
        address: u64,
        bytes: usize,
    },
    Launch(Box<Words>),
}

#[derive(Default)]
struct History {
    modules: Vec<Module>,
    events: VecDeque<Event>,
    /// The faults that have been written, each with the module that it was put down to.
    written: BTreeSet<(String, Option<usize>)>,
}

impl Recorder {
    pub(super) fn from_environment() -> Option<Recorder> {
        let folder = std::env::var_os("OFFLOAD_FAULT_DIR").filter(|folder| !folder.is_empty())?;
        Some(Recorder { folder: folder.into(), history: Mutex::default() })
    }

    pub(super) fn load(&self, module: Module) {
        let mut history = lock(&self.history);
        // Under `gpu`, each call tries a refused module again.
        history.modules.pop_if(|last| last.kernels.is_empty() && last.ptx == module.ptx);
        let number = history.modules.len();
        history.modules.push(module);
        history.add(Event::Load(number));
    }

    /// Device memory that the next launches may be given.
    pub fn memory(&self, purpose: &'static str, address: u64, bytes: usize) {
        lock(&self.history).add(Event::Memory { purpose, address, bytes });
    }

    pub(super) fn launch(&self, launch: &Words) {
        lock(&self.history).add(Event::Launch(launch.into()));
    }

    pub(super) fn failure(&self, gpu: &Gpu, error: GpuError) {
        if error.may_be_a_bug() {
            self.fault(gpu, &error.to_string(), None);
        }
    }

    /// Writes a folder for a fault, unless it has one. `suspect` is the PTX that is known to be behind it.
    pub(super) fn fault(&self, gpu: &Gpu, what: &str, suspect: Option<&str>) {
        let mut history = lock(&self.history);
        let module = match suspect {
            Some(ptx) => history.modules.iter().rposition(|module| module.ptx == ptx),
            None => history.events.iter().rev().find_map(|event| history.module_of(event)),
        };
        if history.written.len() == MOST_FAULTS || !history.written.insert((what.to_owned(), module)) {
            return;
        }
        let written = new_folder(&self.folder).and_then(|own| history.write(&own, gpu, what, module).map(|()| own));
        match written {
            Ok(own) => print_line(&format_args!("offload: the fault is recorded in {}", own.display())),
            Err(error) => print_line(&format_args!(
                "offload: warning: cannot write to {}, which OFFLOAD_FAULT_DIR names: {error}",
                self.folder.display()
            )),
        }
    }
}

/// Many processes, such as the ranks of a job, may share the parent.
fn new_folder(parent: &Path) -> io::Result<PathBuf> {
    fs::create_dir_all(parent)?;
    let mut number = 1;
    loop {
        let folder = parent.join(format!("fault-{}-{number}", std::process::id()));
        match fs::create_dir(&folder) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
            made => return made.map(|()| folder),
        }
    }
}

impl History {
    fn add(&mut self, event: Event) {
        if self.events.len() == MOST_EVENTS {
            self.events.pop_front();
        }
        self.events.push_back(event);
    }

    /// The number of the module that a launch is from, and the name of its kernel.
    fn kernel_of(&self, launch: &Words) -> Option<(usize, &'static str)> {
        let handle = describe(launch, &mut Vec::new()).function as u64;
        self.modules.iter().enumerate().find_map(|(number, module)| {
            module.kernels.iter().position(|&kernel| kernel == handle).map(|at| (number, module.names[at]))
        })
    }

    fn module_of(&self, event: &Event) -> Option<usize> {
        match event {
            Event::Load(number) => Some(*number),
            Event::Launch(launch) => self.kernel_of(launch).map(|(number, _)| number),
            Event::Memory { .. } => None,
        }
    }

    /// A module's files without their extension. Kernels of different regions can have the same name.
    fn stem(&self, number: usize) -> String {
        format!("{number}-{}", self.modules[number].names.first().unwrap_or(&"empty"))
    }

    fn line(&self, event: &Event) -> String {
        match event {
            Event::Load(number) => format!("load {}.ptx\n", self.stem(*number)),
            Event::Memory { purpose, address, bytes } => format!("{purpose} {address:#x} bytes={bytes}\n"),
            Event::Launch(launch) => {
                let (stem, name) =
                    self.kernel_of(launch).map(|(number, name)| (self.stem(number), name)).unwrap_or_default();
                let it = describe(launch, &mut Vec::new());
                let args = Vec::from_iter(arguments(launch).iter().map(|word| format!("{word:#x}"))).join(", ");
                format!("launch {stem}.ptx {name} grid={:?} block={:?} args=[{args}]\n", it.grid, it.block)
            }
        }
    }

    fn write(&self, folder: &Path, gpu: &Gpu, what: &str, suspect: Option<usize>) -> io::Result<()> {
        let command = Vec::from_iter(std::env::args_os());
        let (ordinal, name, sm, driver) = (gpu.ordinal(), gpu.name(), gpu.specs.sm, gpu.specs.driver);
        let module = suspect.map_or("none".to_owned(), |number| self.stem(number) + ".ptx");
        let summary = format!(
            "{what}\nmodule: {module}\ngpu: {ordinal}, {name}, sm_{sm}\ndriver: {driver}\ncommand: {command:?}\n"
        );
        fs::write(folder.join("fault.txt"), summary)?;
        fs::write(folder.join("launches.txt"), String::from_iter(self.events.iter().map(|event| self.line(event))))?;
        let recent = self.events.iter().filter_map(|event| self.module_of(event));
        for number in BTreeSet::from_iter(recent.chain(suspect)) {
            let (module, stem) = (&self.modules[number], self.stem(number));
            fs::write(folder.join(format!("{stem}.ptx")), module.ptx.trim_end_matches('\0'))?;
            fs::write(folder.join(format!("{stem}.log")), &module.log)?;
        }
        Ok(())
    }
}
