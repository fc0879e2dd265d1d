//! Memory that knows which of its bytes are initialised and which threads touched them.

mod clock;
mod heap;
mod region;
mod shadow;

pub use clock::Clock;
pub use heap::{Allocation, Heap, Origin};
pub use region::{Region, Violation};
pub use shadow::Intent;
