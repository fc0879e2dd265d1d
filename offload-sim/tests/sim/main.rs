//! The simulator's tests. Each has a driver of its own, or a process of its own.

mod c_interface;
mod control;
mod counts;
mod driver;
mod faults;
mod instructions;
mod machine;
mod matrix;
mod races;
