//! The harness of the tests: runs a test's body on the CPU kernels, on the simulator, and on a GPU if there is one.
//!
//! ```no_run
//! # fn saxpy(_: f32, _: &[f32], _: &mut [f32]) {}
//! offload_suite::matches_plain(|| {
//!     let mut y = vec![1.0; 1000];
//!     saxpy(2.0, &[3.0; 1000], &mut y);
//!     y
//! });
//! ```
//!
//! | To | Use |
//! |---|---|
//! | compare a result with the plain code's, everywhere | [`matches_plain`] |
//! | make one's own assertions, everywhere | [`launches_everywhere`], or [`everywhere`] if no kernel need run |
//! | set variables, inject a fault or read stderr | [`Process`] |
//! | build a crate as a user would | [`Project`] |
//! | see what the simulator counted | [`Totals`], [`launches`] |
//! | time an example or a benchmark | [`race`], [`Seconds`] |
//!
//! With `OFFLOAD_TEST_GPU_ONLY=1`, a body runs on the machine's GPU alone.

mod counts;
mod devices;
mod process;
mod project;
mod random;
mod timing;
pub mod with_rayon;

pub use counts::{Event, Totals, launches};
pub use devices::{everywhere, launches_everywhere, matches_plain, message_of, on_cpu, panic_message};
pub use process::Process;
pub use project::{Printed, Project};
pub use random::Random;
pub use timing::{Seconds, device_of, race};
