//! The runtime: transfers, buffers, the choice of device, driver faults and threads.

#![allow(clippy::needless_range_loop)]

mod auto;
mod buffers;
mod by_hand;
mod compiled;
#[cfg(feature = "cust")]
mod cust;
mod driver;
mod faults;
mod graphs;
mod interop;
mod memory;
mod profile;
mod recorder;
mod settings;
mod threads;
mod transcendentals;
mod transfers;
mod waits;
