//! The entry point of offload's macro. Depend on `offload-rt`, which re-exports it.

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
/// | `types(T = [f32, f64])` | Instances to compile for other crates, besides those that this one uses. |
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

/// The module `abi` of the runtime, which cannot depend on the compiler.
#[doc(hidden)]
#[proc_macro]
pub fn abi(_: TokenStream) -> TokenStream {
    format!("#[doc(hidden)] pub mod abi {{ {} }}", offload_core::ABI).parse().expect("the compiler is built from it")
}
