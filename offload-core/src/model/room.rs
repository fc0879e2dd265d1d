//! Keeps the size of each temporary array from wrapping around.
//!
//! A temporary's length may be only a bound, far beyond what the plain code ever uses, so the plain code can succeed
//! where there is no such memory.

use super::Model;
use crate::ir::{Array, Expr, Operators, Storage, Ty};

/// A copy for each of a GPU's threads still leaves the total far within an `I64`.
const MAX_BYTES: f64 = (1u64 << 40) as f64;

impl Model {
    /// Guards that no local array is larger than `MAX_BYTES`.
    pub(super) fn limit_room(&mut self) {
        for array in self.region.arrays.iter_mut().filter(|array| array.storage == Storage::Local) {
            let lens = array.dims.iter().map(|dim| (&dim.len).max(1).cast(Ty::F64));
            let bytes = lens.fold(Expr::float(Ty::F64, array.ty.bytes() as f64), |bytes, len| bytes * len);
            let fits = bytes.at_most(Expr::float(Ty::F64, MAX_BYTES));
            // No kernel will ever run, but they are still generated, and LLVM aborts at a type of that size.
            if fits == Expr::FALSE {
                let lens = vec![Expr::int(Ty::U64, 1); array.dims.len()];
                *array = Array::dense(&array.name, array.ty, Storage::Local, lens);
            }
            self.guards.add(fits);
        }
    }
}
