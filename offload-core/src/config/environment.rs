//! What the build asks of the macro, apart from the source.

use std::path::PathBuf;

use proc_macro2::TokenStream;
use quote::quote;

use crate::config::compilation::Compilation;

/// The folder for `OFFLOAD_DUMP`.
pub fn dump_folder() -> Option<PathBuf> {
    std::env::var_os("OFFLOAD_DUMP").filter(|folder| !folder.is_empty()).map(PathBuf::from)
}

/// Whether `OFFLOAD_STRICT` has the IR verified, and makes the compiler's own failures errors.
pub fn is_strict() -> bool {
    std::env::var_os("OFFLOAD_STRICT").is_some_and(|value| !value.is_empty() && value != "0")
}

/// The folder for `OFFLOAD_TRACE`.
pub fn trace_folder() -> Option<PathBuf> {
    std::env::var_os("OFFLOAD_TRACE").filter(|folder| !folder.is_empty()).map(PathBuf::from)
}

/// An item that has cargo rebuild the crate when one of these variables changes.
pub fn dependencies() -> TokenStream {
    quote! {
        const _: [::core::option::Option<&::core::primitive::str>; 2] =
            [::core::option_env!("OFFLOAD_DUMP"), ::core::option_env!("OFFLOAD_STRICT")];
    }
}

/// Why this build can have no kernels, with the remedy. The build script has examined the host.
pub fn obstacle(compilation: &Compilation) -> Option<String> {
    if let Some(missing) = option_env!("OFFLOAD_MISSING") {
        return Some(missing.to_owned());
    }
    let target = compilation.target.as_ref().filter(|_| compilation.processor().is_none())?;
    Some(format!("kernels are made for Linux on x86-64 and aarch64 only, and the target is `{target}`"))
}
