//! Binding: the iterations of parallel loops become the tasks or the threads of a kernel.

pub mod grid;
pub mod tasks;
