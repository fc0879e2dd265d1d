//! The runtime: transfers, buffers, the choice of device, driver faults and threads.

mod auto;
mod buffers;
mod by_hand;
#[cfg(feature = "cust")]
mod cust;
mod faults;
mod interop;
mod settings;
mod threads;
mod transfers;
