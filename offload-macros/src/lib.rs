//! The entry points of offload's macros. Depend on `offload-rt`, which re-exports them.

use proc_macro::TokenStream;

/// Runs a function's loops on an NVIDIA GPU or on all CPU cores, with the results of the plain code.
///
/// ```text
/// #[offload]
/// fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
///     for (y, x) in y.iter_mut().zip(x) {
///         *y += a * x;
///     }
/// }
/// ```
///
/// If no loop can run in parallel, that is a compile error that says why. Statements that cannot be offloaded stay as
/// they are, between those that can.
///
/// | Option | Meaning |
/// |---|---|
/// | `reassociate` | Float sums and products may be reordered, and multiply-add fused. |
/// | `fast_math` | `reassociate`, and approximate division, roots and transcendentals, and flushed subnormals. |
/// | `best_effort` | What cannot be offloaded runs as plain Rust, with no error or warning. |
/// | `types(T = [f32, f64])` | The instances of a type parameter to compile. Other types run the plain code. |
/// | `arch = "sm_80"` | The oldest GPU to compile for. The default is `sm_75`. |
///
/// | On a loop | Meaning |
/// |---|---|
/// | `#[unroll]`, `#[unroll(N)]`, `#[nounroll]` | Unroll it fully, `N` times or not at all. |
/// | `#[parallel]` | A compile error unless this very loop is proved parallel. |
/// | `#[sequential]` | Keep it in order, and do not warn about it. |
#[proc_macro_attribute]
pub fn offload(options: TokenStream, item: TokenStream) -> TokenStream {
    offload_core::expand(options.into(), item.into()).into()
}

/// Lets `#[offload]` functions in other modules of the crate use a struct whose fields are private.
#[proc_macro_derive(Offload)]
pub fn derive_offload(item: TokenStream) -> TokenStream {
    offload_core::derive(item.into()).into()
}
