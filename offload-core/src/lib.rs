//! The offload compiler: Rust loops to PTX and native kernels. [`expand`] is the whole pipeline.

#![cfg_attr(not(back_end), allow(dead_code))]

extern crate proc_macro;

pub mod abi;
pub mod config;
mod idioms;
pub mod ir;
pub mod math;
pub mod simplify;
mod syntax;

// The build script sets `back_end` where LLVM and isl can be used.
#[cfg(back_end)]
mod access;
#[cfg(back_end)]
mod bitcode;
#[cfg(back_end)]
mod compile;
#[cfg(back_end)]
mod cpu;
#[cfg(back_end)]
mod ffi;
#[cfg(back_end)]
mod glue;
#[cfg(back_end)]
mod gpu;
#[cfg(back_end)]
mod inner;
#[cfg(back_end)]
mod isl;
#[cfg(back_end)]
mod llvm;
#[cfg(back_end)]
mod machine;
#[cfg(back_end)]
mod model;
#[cfg(back_end)]
mod outline;
#[cfg(back_end)]
mod plan;
#[cfg(back_end)]
mod program;
#[cfg(back_end)]
mod raise;
#[cfg(back_end)]
mod report;
#[cfg(back_end)]
mod schedule;
#[cfg(back_end)]
mod select;
#[cfg(back_end)]
mod transform;

use std::panic::{AssertUnwindSafe, catch_unwind};

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Block, ItemFn};

use config::compilation::Compilation;
use config::environment;
use syntax::annotated::Annotated;
use syntax::diagnostics::{self, Diagnostic, Diagnostics};
use syntax::options::Options;
use syntax::{attributes, fragments, instances, runtime, tokens};

/// The source of [`abi`].
pub const ABI: &str = include_str!("abi.rs");

/// `#[offload(options)]` on `item`. Whatever goes wrong, the function is still there, so that no other error follows.
pub fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    runtime::with_its_path(expand_function(options, item))
}

fn expand_function(options: TokenStream, item: TokenStream) -> TokenStream {
    let annotated = match Annotated::split(item) {
        Ok(annotated) => annotated,
        Err(item_and_error) => return item_and_error,
    };
    let (options, malformed) = Options::parse(options);
    let mut diagnostics = Diagnostics::new(options.best_effort);
    diagnostics.syntax_errors(malformed);
    let Some(mut function) = annotated.parse(&mut diagnostics) else { return annotated.unchanged(diagnostics.items) };
    let instances = options.instances();
    let unknown = instances::check(&function, &instances[0]);
    // Without its instances the function would only get a second message.
    diagnostics.best_effort |= !unknown.is_empty();
    diagnostics.syntax_errors(unknown);
    fragments::parenthesise(&mut function.block);
    let mut plain = function.block.clone();
    diagnostics.syntax_errors(attributes::strip(&mut plain));

    if is_copy(&function) {
        *function.block = *plain;
        return quote!(#function);
    }
    #[cfg(back_end)]
    if let Some(folder) = inner::folder() {
        return inner::expand(function, &instances, &folder);
    }

    let offloaded = catch_unwind(AssertUnwindSafe(|| offload(&function, &options, &mut diagnostics)));
    *function.block = match offloaded {
        Ok(Ok(body)) => body,
        Ok(Err(Plain::Checked)) => *plain,
        Ok(Err(Plain::Because(reason))) => tokens::keep_plain(&function.sig, *plain, reason),
        Err(panic) => {
            diagnostics.fault(&Diagnostic::new(function.sig.ident.span(), diagnostics::panic_message(&*panic)));
            tokens::keep_plain(&function.sig, *plain, "the compiler failed")
        }
    };
    let (messages, dependencies) = (diagnostics.items, environment::dependencies());
    tokens::prepend(&mut function.block, quote!(#messages #dependencies));
    quote!(#function)
}

/// Whether another macro has copied the user's attribute to a function of its own making, as `#[wasm_bindgen]` does.
fn is_copy(function: &ItemFn) -> bool {
    let text = |span| diagnostics::native(span).and_then(|it| it.source_text());
    let (keyword, attribute) = (text(function.sig.fn_token.span), text(proc_macro2::Span::call_site()));
    keyword.as_ref().is_some_and(|it| it.starts_with('#')) && attribute.is_some() && attribute != keyword
}

/// Why a function keeps its own body.
enum Plain {
    /// No program is being built. An editor, rustc and clippy then say what they would say without the attribute.
    Checked,
    /// The reason is for the log.
    Because(&'static str),
}

/// The function's new body.
fn offload(item: &ItemFn, options: &Options, diagnostics: &mut Diagnostics) -> Result<Block, Plain> {
    if let Some(keyword) = item.sig.constness {
        diagnostics.refuse(&Diagnostic::new(keyword.span, "a `const fn` cannot launch kernels; remove `const`"));
        return Err(Plain::Checked);
    }
    let compilation = Compilation::current().filter(|it| it.emits_code && it.root.is_some()).ok_or(Plain::Checked)?;
    #[cfg(back_end)]
    if inner::wants_plain_code() {
        return Err(Plain::Checked);
    }
    if let Some(obstacle) = environment::obstacle(&compilation) {
        diagnostics.warn_once_per_crate(item.sig.ident.span(), &obstacle);
        return Err(Plain::Because("this build has no kernels"));
    }
    #[cfg(back_end)]
    return compile_function(item, options, &compilation, diagnostics);
    #[cfg(not(back_end))]
    unreachable!("without a back end there is an obstacle, whatever `{:?}` is", options.arch)
}

#[cfg(back_end)]
fn compile_function(
    item: &ItemFn,
    options: &Options,
    compilation: &Compilation,
    diagnostics: &mut Diagnostics,
) -> Result<Block, Plain> {
    // rustc compiles the candidates of the whole crate.
    let name = item.sig.ident.span();
    let inner = inner::outcome(compilation).map_err(|cause| {
        let message = format!("this stays plain Rust, because rustc could not compile the crate for offload: {cause}");
        diagnostics.defer_warning(&Diagnostic::new(name, message));
        Plain::Because("this build has no kernels")
    })?;

    // Candidates to IR to code, region by region.
    let (key, loops) = (inner::key(item), outline::loops::SourceLoops::of(&item.block, None));
    let bare_name = &tokens::bare(&item.sig.ident);
    let function = select::Subject {
        key,
        name: name.into(),
        bare_name,
        outline: &outline::Outline::of(item, &loops),
        source: &select::spots::Source::of(item, key, &loops),
        settings: &options.settings(bare_name, compilation),
        best_effort: options.best_effort,
        tracks_caller: item.attrs.iter().any(|attr| attr.path().is_ident("track_caller")),
    };
    let plan = select::plan(&inner, &function);
    plan.errors.iter().for_each(|error| diagnostics.error(error));
    plan.faults.iter().for_each(|fault| diagnostics.fault(fault));
    plan.warnings.iter().for_each(|warning| diagnostics.warn(warning));
    if let Some(folder) = environment::dump_folder()
        && let Err(error) =
            report::dump::write(&folder, compilation.crate_name.as_deref().unwrap_or("main"), item, &function, &plan)
    {
        let message = format!("cannot write to `{}`, which OFFLOAD_DUMP names: {error}", folder.display());
        diagnostics.error(&Diagnostic::new(proc_macro2::Span::call_site(), message));
    }

    // The Rust around that code.
    Ok(glue::rewrite(item, &function, &plan, &compilation.identity()))
}
