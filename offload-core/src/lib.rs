//! The offload compiler: Rust loops to PTX and native kernels. [`expand`] is the whole pipeline.

#![cfg_attr(not(back_end), allow(dead_code))]

extern crate proc_macro;

mod annotated;
mod cache;
pub mod compile;
mod diagnostics;
mod dump;
mod environment;
mod fragments;
pub mod front;
mod host;
pub mod ir;
mod limits;
mod options;
pub mod prelude;
mod report;
pub mod simplify;
pub mod source;

// The build script sets `back_end` where LLVM and isl can be used.
#[cfg(back_end)]
mod bitcode;
#[cfg(back_end)]
mod explain;
#[cfg(back_end)]
mod glue;
#[cfg(back_end)]
mod hints;
#[cfg(back_end)]
mod inner;
#[cfg(back_end)]
mod isl;
#[cfg(back_end)]
mod llvm;
#[cfg(back_end)]
mod model;
#[cfg(back_end)]
mod outline;
#[cfg(back_end)]
mod raise;
#[cfg(back_end)]
mod schedule;
#[cfg(back_end)]
mod select;
#[cfg(back_end)]
mod spots;
#[cfg(back_end)]
mod target;
#[cfg(back_end)]
mod worth;

use std::panic::{AssertUnwindSafe, catch_unwind};

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{Block, ItemFn};

use annotated::Annotated;
use diagnostics::Diagnostics;
use front::{Diagnostic, Function};
use options::Options;
use source::Crate;

/// `#[offload(options)]` on `item`. Whatever goes wrong, the function is still there, so that no other error follows.
pub fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    let annotated = match Annotated::split(item) {
        Ok(annotated) => annotated,
        Err(item_and_error) => return item_and_error,
    };
    let (options, malformed) = Options::parse(options, &annotated.sig);
    let mut diagnostics = Diagnostics::new(options.best_effort);
    diagnostics.syntax_errors(malformed);
    let Some(mut function) = annotated.parse(&mut diagnostics) else { return annotated.unchanged(diagnostics.items) };

    fragments::parenthesise(&mut function.block);
    let mut plain = function.block.clone();
    diagnostics.syntax_errors(front::hints::strip(&mut plain));
    #[cfg(back_end)]
    if let Some(folder) = inner::folder().filter(|_| function.sig.constness.is_none()) {
        let attributes = inner::attributes(&mut function);
        *function.block = inner::expand(&function, &folder);
        return quote!(#attributes #function);
    }
    let offloaded = catch_unwind(AssertUnwindSafe(|| offload(&function, &options, &mut diagnostics)));
    *function.block = match offloaded {
        Ok(Ok(body)) => body,
        Ok(Err(Plain::Checked)) => *plain,
        Ok(Err(Plain::Because(reason))) => host::keep_plain(&function.sig, *plain, reason),
        Err(panic) => {
            let message = panic.downcast_ref::<String>().map(|it| &**it).or(panic.downcast_ref::<&str>().copied());
            diagnostics.fault(&Diagnostic::new(function.sig.ident.span(), message.unwrap_or("a panic")));
            host::keep_plain(&function.sig, *plain, "the compiler failed")
        }
    };
    let (messages, dependencies) = (diagnostics.items, environment::dependencies());
    host::prepend(&mut function.block, quote!(#messages #dependencies));
    quote!(#function)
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
    let source = Crate::current().ok_or(Plain::Checked)?;
    let compilation = source.compilation();
    if let Some(obstacle) = environment::obstacle(compilation) {
        diagnostics.warn_once_per_crate(item.sig.ident.span(), &obstacle);
        return Err(Plain::Because("this build has no kernels"));
    }
    if let Some(keyword) = item.sig.constness {
        diagnostics.refuse(&Diagnostic::new(keyword.span, "a `const fn` cannot launch kernels; remove `const`"));
        return Err(Plain::Because("the function is `const`"));
    }

    #[cfg(back_end)]
    if environment::uses_rustc() {
        return through_rustc(item, options, compilation, diagnostics);
    }

    // Source to IR to code, region by region.
    let dump = environment::dump_folder();
    let function = Function {
        sig: &item.sig,
        body: &item.block,
        instances: &options.instances(),
        settings: &options.settings(&host::bare(&item.sig.ident)),
        best_effort: options.best_effort,
        generate: compilation.emits_code || dump.is_some(),
    };
    let plan = front::plan(&source, &function);
    diagnostics.plan(&plan);

    if let Some(folder) = dump
        && let Err(error) = dump::write(&folder, compilation.crate_name.as_deref().unwrap_or("main"), &function, &plan)
    {
        let message = format!("cannot write to `{}`, which OFFLOAD_DUMP names: {error}", folder.display());
        diagnostics.error(&Diagnostic::new(Span::call_site(), message));
    }
    if !compilation.emits_code {
        return Err(Plain::Checked);
    } else if plan.regions.is_empty() {
        return Err(Plain::Because("no loop could be offloaded"));
    }

    // The Rust around that code.
    Ok(host::rewrite(&source, &function, plan))
}

#[cfg(back_end)]
fn through_rustc(
    item: &ItemFn,
    options: &Options,
    compilation: &source::Compilation,
    diagnostics: &mut Diagnostics,
) -> Result<Block, Plain> {
    let name = item.sig.ident.span();
    if !compilation.emits_code || compilation.root.is_none() {
        return Err(Plain::Checked);
    }
    let inner = inner::outcome(compilation).map_err(|cause| {
        let message = format!("this stays plain Rust, because rustc could not compile the crate for offload: {cause}");
        diagnostics.defer_warning(&Diagnostic::new(name, message));
        Plain::Because("this build has no kernels")
    })?;
    let (key, loops) = (inner::key(item), outline::loops::Loops::of(&item.block, None));
    let function = select::Function {
        key,
        name: name.into(),
        outline: &outline::Outline::of(item, &loops),
        source: &spots::Source::of(item, key, &loops),
        settings: &options.settings(&host::bare(&item.sig.ident)),
        best_effort: options.best_effort,
    };
    let plan = select::plan(&inner, &function);
    diagnostics.selection(&plan);
    if let Some(folder) = environment::dump_folder() {
        let (report, compiled) =
            (report::of_selection(item, &function, &plan), plan.regions.values().flatten().map(|it| &it.compiled));
        let crate_name = compilation.crate_name.as_deref().unwrap_or("main");
        if let Err(error) = dump::write_files(&folder, crate_name, &item.sig.ident, report, &Vec::from_iter(compiled)) {
            let message = format!("cannot write to `{}`, which OFFLOAD_DUMP names: {error}", folder.display());
            diagnostics.error(&Diagnostic::new(Span::call_site(), message));
        }
    }
    Ok(glue::rewrite(item, &function, &plan, &compilation.identity(), "no loop could be offloaded"))
}

/// `#[derive(Offload)]` on `item`.
pub fn derive(item: TokenStream) -> TokenStream {
    host::derive(item).unwrap_or_else(syn::Error::into_compile_error)
}
