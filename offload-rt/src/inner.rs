//! What `#[offload]` expands to in the inner run of rustc, whose code is only read and never run.

use crate::job::instance;

unsafe extern "C" {
    fn offload_announce(function: u64, candidate: u32, instance: *const (), entry: *const ());
    safe fn offload_is_root() -> bool;
    fn offload_iteration(function: u64, number: u32, unroll: u32, order: u32, name: *const u8, len: usize);
}

/// Whether to call [`root`] in place of a candidate's statements. rustc cannot tell, so it compiles both.
#[inline(always)]
pub fn is_root() -> bool {
    offload_is_root()
}

/// Has rustc compile a candidate for the instance of the function whose key has the type `K`.
#[inline(never)]
pub fn root<const FUNCTION: u64, const CANDIDATE: u32, K, F: FnOnce() -> R, R>(_: &K, candidate: F) -> R {
    std::mem::forget(candidate);
    // SAFETY: this code is never run.
    unsafe { offload_announce(FUNCTION, CANDIDATE, identity::<K> as *const (), entry::<F, R> as *const ()) };
    std::process::abort()
}

fn identity<K>() -> u64 {
    instance::<K>(None)
}

unsafe fn entry<F: FnOnce() -> R, R>(candidate: *mut F, result: *mut R) {
    // SAFETY: this code is never run.
    unsafe { result.write(candidate.read()()) }
}

/// Starts the body of each loop that is written in an annotated function.
#[inline(always)]
pub fn iteration(function: u64, number: u32, unroll: u32, order: u32, name: &'static str) {
    // SAFETY: this code is never run.
    unsafe { offload_iteration(function, number, unroll, order, name.as_ptr(), name.len()) }
}
