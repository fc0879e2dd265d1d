//! The float functions of std that are not an instruction on every device, named like `exp_f32`.
//!
//! The build script compiles this code to bitcode, from which it is inlined into kernels. Both arms of an `if` are cheap,
//! so that it becomes a select, unless the branch is rarely taken. `docs/math.md` has the error bounds.
//!
//! The results depend on each operation being rounded as it is written: none may be reordered or fused.
//!
//! Each polynomial is a minimax fit to the expression in its comment, weighted to give the relative error of the
//! whole function, over the range that the reduction leaves. The fit is Lawson's iteration at 600 Chebyshev nodes,
//! with values from mpmath at 200 bits. Coefficients were rounded from the lowest up, and the rest refitted each time.

// A constant's head is its rounded value, which is only half of what is meant.
#![allow(clippy::approx_constant)]

mod arc;
mod exact;
mod exp;
mod hyperbolic;
mod log;
mod power;
pub mod support;
mod trig;
mod wide;

pub use {arc::*, exact::*, exp::*, hyperbolic::*, log::*, power::*, trig::*};
