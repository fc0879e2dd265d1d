//! Errors and warnings, as the tokens that make a stable rustc print them.

use std::sync::atomic::{AtomicBool, Ordering};

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::Ident;

use crate::environment;
use crate::front::{Diagnostic, Plan};
use crate::options::Options;

/// All that there is to say about one function.
#[derive(Default)]
pub struct Diagnostics {
    /// Items for beside the function. Inside it, they would keep rustc from checking its borrows.
    pub errors: TokenStream,
    /// Items for inside the function.
    pub warnings: TokenStream,
}

impl Diagnostics {
    pub fn syntax_errors(&mut self, errors: Vec<syn::Error>) {
        self.errors.extend(errors.into_iter().map(syn::Error::into_compile_error));
    }

    /// A macro cannot attach a note, so each is an error of its own, which lets it point at its tokens.
    pub fn error(&mut self, error: &Diagnostic) {
        self.errors.extend(error.at.error(&error.message));
        self.errors.extend(error.notes.iter().map(|(at, note)| at.error(&format!("note: {note}"))));
    }

    /// An error, unless plain Rust is acceptable.
    pub fn refuse(&mut self, error: &Diagnostic, options: &Options) {
        if !options.best_effort {
            self.error(error);
        }
    }

    pub fn plan(&mut self, plan: &Plan, options: &Options) {
        plan.errors.iter().for_each(|error| self.error(error));
        plan.faults.iter().for_each(|fault| self.fault(fault, options));
        plan.warnings.iter().filter(|_| !options.best_effort).for_each(|warning| self.warn(warning));
    }

    /// A failure of the compiler's own. After its first line, the message has the IR that shows it.
    pub fn fault(&mut self, fault: &Diagnostic, options: &Options) {
        if environment::is_strict() {
            self.error(&Diagnostic::new(fault.at, format!("internal error in offload: {}", fault.message)));
        } else if !options.best_effort {
            let cause = fault.message.lines().next().unwrap_or_default();
            let message = format!(
                "this stays plain Rust because of a bug in offload: {cause}\nOFFLOAD_STRICT=1 shows the details"
            );
            self.warn(&Diagnostic::new(fault.at, message));
        }
    }

    /// For an obstacle that every function of the crate meets.
    pub fn warn_once_per_crate(&mut self, at: Span, obstacle: &str, options: &Options) {
        static WARNED: AtomicBool = AtomicBool::new(false);
        if !options.best_effort && !WARNED.swap(true, Ordering::Relaxed) {
            let message = format!("the `#[offload]` functions of this crate run as plain Rust: {obstacle}");
            self.warn(&Diagnostic::new(at, message));
        }
    }

    /// Stays a warning under `#![deny(warnings)]`, since the program is right and only slower than was hoped.
    pub fn warn(&mut self, warning: &Diagnostic) {
        let notes = warning.notes.iter().map(|(at, note)| match line_of(at.first) {
            Some(line) => format!("\nline {line}: {note}"),
            None => format!("\n{note}"),
        });
        let text = warning.message.clone() + &notes.collect::<String>();
        let name = Ident::new("NOT_OFFLOADED", warning.at.first);
        let usage = quote_spanned!(warning.at.first=> #name);
        self.warnings.extend(quote! {
            #[warn(warnings, deprecated)]
            const _: () = {
                #[deprecated(note = #text)]
                const #name: () = ();
                #usage
            };
        });
    }
}

/// The compiler's own span, which knows its place in a file.
pub fn native(span: Span) -> Option<proc_macro::Span> {
    proc_macro::is_available().then(|| span.unwrap())
}

fn line_of(span: Span) -> Option<usize> {
    native(span).map(|span| span.line())
}
