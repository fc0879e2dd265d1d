//! Graphs.

use std::ffi::c_void;

use super::launch::node;
use super::{Handle, Out, stream};
use crate::driver::Graph;
use crate::error::Error;
use crate::exec::Shape;

/// `CUDA_KERNEL_NODE_PARAMS_v1`
#[repr(C)]
struct NodeParameters {
    function: Handle,
    grid: [u32; 3],
    block: [u32; 3],
    dynamic_shared_bytes: u32,
    pointers: *const *const u8,
    extra: *const *const c_void,
}

export! { driver;
    fn cuGraphCreate(graph: Out<Handle>, _flags: u32) {
        graph.set(driver.create_graph().0 as Handle)
    }

    fn cuGraphAddKernelNode(added: Out<Handle>, graph: Handle, after: *const u64, count: usize, of: Option<&NodeParameters>) {
        let &NodeParameters { function, grid, block, dynamic_shared_bytes, pointers, extra } = of.ok_or(Error::InvalidValue)?;
        // SAFETY: the caller passes the kernel's parameters as `cuda.h` describes.
        let node = unsafe { node(driver, function, Shape { grid, block, dynamic_shared_bytes }, pointers, extra) }?;
        // SAFETY: the caller passes that many nodes.
        let after = if after.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(after, count) } };
        added.set(driver.add_node(Graph(graph as u64), after, node)? as Handle)
    }

    fn cuGraphInstantiateWithFlags(executable: Out<Handle>, graph: Handle, _flags: u64) {
        executable.set(driver.instantiate(Graph(graph as u64))?.0 as Handle)
    }

    fn cuGraphDestroy(graph: Handle) {
        driver.destroy_graph(Graph(graph as u64), false)
    }

    fn cuGraphExecDestroy(executable: Handle) {
        driver.destroy_graph(Graph(executable as u64), true)
    }

    fn cuGraphLaunch(executable: Handle, on: Handle) {
        let stream = stream(driver, on)?;
        driver.launch_graph(stream, Graph(executable as u64))
    }
}
