//! Sends a call's launches to the driver. A long run of them that comes up again and again becomes one CUDA graph,
//! which spares the driver its work for each launch.

use std::collections::HashMap;
use std::ffi::c_void;
use std::ptr::{null, null_mut};

use super::driver::Handle;
use super::sys::{self, KernelNode};
use super::{Gpu, GpuError};
use crate::lock;

/// The first launches of a call go out at once, so that a short call pays for none of this.
const AT_ONCE: usize = 8;
/// The launches of a batch. A time loop whose step has a divisor of this many gives the same batch each time.
const BATCH: usize = 120;
/// A batch runs this often before it is worth a graph.
const PATIENCE: u32 = 2;
const MOST_BATCHES: usize = 64;
/// `cuGraphInstantiateWithFlags` came with CUDA 11.4.
const OLDEST_DRIVER: u32 = 11_040;

/// The number of words in front of a launch's arguments.
const HEAD: usize = 8;

/// A launch as words: its kernel, its grid, its block, the number of its arguments, and those.
pub(super) type Words = [u64];

pub(super) struct Queue {
    gpu: &'static Gpu,
    /// How many launches the driver has taken.
    pub sent: usize,
    waiting: usize,
    words: Vec<u64>,
    parameters: Vec<*mut c_void>,
}

/// The batches that a GPU has run lately.
#[derive(Default)]
pub(super) struct Graphs(HashMap<Box<Words>, Batch>);

#[derive(Default)]
struct Batch {
    runs: u32,
    graph: Option<Graph>,
}

/// Dropped only while its context is current.
struct Graph(Handle<sys::GraphExec>);

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: nothing else has the handle, and the driver lets a graph that is running finish.
        let _ = unsafe { sys::cuGraphExecDestroy(self.0.0) };
    }
}

fn launches(mut words: &Words) -> impl Iterator<Item = &Words> {
    std::iter::from_fn(move || words.split_off(..HEAD + *words.get(HEAD - 1)? as usize))
}

pub(super) fn arguments(launch: &Words) -> &[u64] {
    &launch[HEAD..]
}

/// The launch as the driver wants it. The result points into both arguments.
pub(super) fn describe(launch: &Words, parameters: &mut Vec<*mut c_void>) -> KernelNode {
    parameters.clear();
    parameters.extend(arguments(launch).iter().map(|word| (word as *const u64).cast_mut().cast()));
    KernelNode {
        function: launch[0] as *mut sys::Function,
        grid: [1, 2, 3].map(|at| launch[at] as u32),
        block: [4, 5, 6].map(|at| launch[at] as u32),
        shared_bytes: 0,
        parameters: parameters.as_mut_ptr(),
        extra: null_mut(),
    }
}

impl Queue {
    pub fn new(gpu: &'static Gpu) -> Queue {
        Queue { gpu, sent: 0, waiting: 0, words: Vec::new(), parameters: Vec::new() }
    }

    /// # Safety
    ///
    /// The GPU's context must be current, and the launch must be sound until [`Queue::flush`] has returned.
    pub unsafe fn push(
        &mut self,
        kernel: *mut sys::Function,
        sides: [[u64; 3]; 2],
        args: &[u64],
    ) -> Result<(), GpuError> {
        self.words.reserve(HEAD + args.len());
        self.words.push(kernel as u64);
        self.words.extend(sides.as_flattened());
        self.words.push(args.len() as u64);
        self.words.extend(args);
        self.waiting += 1;
        // SAFETY: the caller vouches for it.
        if self.sent < AT_ONCE || self.waiting == BATCH { unsafe { self.flush() } } else { Ok(()) }
    }

    /// Sends the launches that wait.
    ///
    /// # Safety
    ///
    /// The GPU's context must be current.
    pub unsafe fn flush(&mut self) -> Result<(), GpuError> {
        // SAFETY: the caller vouches for the context, and that of `push` for the launches.
        unsafe {
            if self.waiting > AT_ONCE && self.gpu.specs.driver >= OLDEST_DRIVER && self.replay()? {
                self.sent += self.waiting;
            } else {
                for launch in launches(&self.words) {
                    if let Some(recorder) = &self.gpu.recorder {
                        recorder.launch(launch);
                    }
                    let it = describe(launch, &mut self.parameters);
                    sys::cuLaunchKernel(
                        it.function,
                        it.grid[0],
                        it.grid[1],
                        it.grid[2],
                        it.block[0],
                        it.block[1],
                        it.block[2],
                        it.shared_bytes,
                        self.gpu.stream.0,
                        it.parameters,
                        it.extra,
                    )?;
                    self.sent += 1;
                }
            }
        }
        self.words.clear();
        self.waiting = 0;
        Ok(())
    }

    /// Launches the batch as a graph, if it has earned one. Has the contract of [`Queue::flush`].
    unsafe fn replay(&mut self) -> Result<bool, GpuError> {
        // Two threads may not use one graph at a time.
        let Graphs(batches) = &mut *lock(&self.gpu.graphs);
        let Some(batch) = batches.get_mut(&self.words[..]) else {
            if batches.len() == MOST_BATCHES {
                batches.clear();
            }
            batches.insert(self.words[..].into(), Batch { runs: 1, graph: None });
            return Ok(false);
        };
        if batch.runs == PATIENCE {
            // SAFETY: the caller vouches for it. If memory is short, single launches still work.
            batch.graph = unsafe { self.build() }.ok();
        }
        batch.runs = batch.runs.saturating_add(1);
        let Some(Graph(graph)) = &batch.graph else { return Ok(false) };
        if let Some(recorder) = &self.gpu.recorder {
            launches(&self.words).for_each(|launch| recorder.launch(launch));
        }
        // SAFETY: the graph holds the very launches that wait.
        unsafe { sys::cuGraphLaunch(graph.0, self.gpu.stream.0) }.map(|()| true)
    }

    /// A graph in which each launch follows the one before. Has the contract of [`Queue::flush`].
    unsafe fn build(&mut self) -> Result<Graph, GpuError> {
        let (mut chain, mut graph, mut last) = (null_mut(), Handle::null(), None);
        // SAFETY: every pointer outlives its call, and the driver copies the arguments and the chain.
        unsafe {
            sys::cuGraphCreate(&mut chain, 0)?;
            let added = launches(&self.words).try_for_each(|launch| {
                let (mut node, it) = (null_mut(), describe(launch, &mut self.parameters));
                let before = last.as_ref().map_or(null(), std::ptr::from_ref);
                sys::cuGraphAddKernelNode(&mut node, chain, before, usize::from(last.is_some()), &it)?;
                last = Some(node);
                Ok(())
            });
            let built = added.and_then(|()| sys::cuGraphInstantiateWithFlags(&mut graph.0, chain, 0));
            let _ = sys::cuGraphDestroy(chain);
            built.map(|()| Graph(graph))
        }
    }
}
