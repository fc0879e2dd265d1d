//! Embeds a region's machine code and PTX in the user's crate.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use proc_macro2::TokenStream;

use super::exits::has_buffers;
use crate::compile::Compiled;
use crate::config::Processor;
use crate::llvm::UNIQUE;
use crate::raise::Raised;
use crate::syntax::tokens::{code, rt};

/// Declares a static `Region` of that name. `crate_id` tells this crate from any other that may be linked with it.
pub fn declare(
    name: &syn::Ident,
    compiled: &Compiled,
    raised: &Raised,
    gives_up: &[u32],
    crate_id: &str,
    processor: Processor,
) -> TokenStream {
    let rt = rt();
    let asm = with_own_labels(&compiled.code.asm, crate_id);
    let modules = compiled.code.ptx.iter().map(|(arch, ptx)| code!((#arch, #ptx)));
    let (has_transcendentals, is_slow) = (raised.is_approximate, compiled.has_chains || has_buffers(raised));
    let (kernels, syntax) = (&compiled.code.kernels, (processor == Processor::X86).then(|| code!(att_syntax)));
    code! {
        static #name: #rt::Region = {
            #[unsafe(naked)]
            unsafe extern "C" fn offload_region(
                _: #rt::Mode,
                _: *mut ::core::primitive::u128,
                _: *mut ::core::ffi::c_void,
            ) -> ::core::primitive::u32 {
                ::core::arch::naked_asm!(#asm, options(raw, #syntax))
            }
            #rt::Region::new(offload_region, &[#(#modules),*], &[#(#kernels),*])
                .with_transcendentals(#has_transcendentals)
                .with_slow_statements(#is_slow)
                .giving_up_at(&[#(#gives_up),*])
        };
    }
}

/// The assembler sees all regions of a crate together, and under LTO those of all crates. The labels depend on nothing
/// that an edit to another function changes, unless that has the very same code.
fn with_own_labels(asm: &str, crate_id: &str) -> String {
    thread_local!(static TWINS: RefCell<HashMap<u64, u32>> = RefCell::default());
    let mut hasher = DefaultHasher::new();
    (asm, crate_id).hash(&mut hasher);
    let hash = hasher.finish();
    let twin = TWINS.with_borrow_mut(|twins| *twins.entry(hash).and_modify(|count| *count += 1).or_default());
    twin.hash(&mut hasher);
    asm.replace(UNIQUE, &format!("{:016x}", hasher.finish()))
}
