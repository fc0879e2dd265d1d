//! Errors and warnings, as the tokens that make a stable rustc print them.

use std::sync::atomic::{AtomicBool, Ordering};

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::Ident;

use crate::config::environment;
use crate::syntax::extent::Extent;

#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub at: Extent,
    pub message: String,
    pub notes: Vec<(Extent, String)>,
}

impl Diagnostic {
    pub fn new(at: impl Into<Extent>, message: impl Into<String>) -> Diagnostic {
        Diagnostic { at: at.into(), message: message.into(), notes: Vec::new() }
    }
}

/// All that there is to say about one function.
pub struct Diagnostics {
    pub best_effort: bool,

    /// For inside the function. Each message is in a constant of its own, where it does not keep rustc from resolving
    /// the function's names or checking its borrows.
    pub items: TokenStream,
}

impl Diagnostics {
    pub fn new(best_effort: bool) -> Diagnostics {
        Diagnostics { best_effort, items: TokenStream::new() }
    }

    pub fn syntax_errors(&mut self, errors: Vec<syn::Error>) {
        let errors = errors.into_iter().map(syn::Error::into_compile_error);
        self.items.extend(quote!(#(const _: () = { #errors };)*));
    }

    /// A macro cannot attach a note, so each is an error of its own, which lets it point at its tokens.
    pub fn error(&mut self, error: &Diagnostic) {
        let notes = error.notes.iter().map(|(at, note)| at.error(&format!("note: {note}")));
        let errors = [error.at.error(&error.message)].into_iter().chain(notes);
        self.items.extend(quote!(#(const _: () = { #errors };)*));
    }

    /// An error, unless plain Rust is acceptable.
    pub fn refuse(&mut self, error: &Diagnostic) {
        if !self.best_effort {
            self.error(error);
        }
    }

    /// A failure of the compiler's own. After its first line, the message has the IR that shows it.
    pub fn fault(&mut self, fault: &Diagnostic) {
        if environment::is_strict() {
            self.error(&Diagnostic::new(fault.at, format!("internal error in offload: {}", fault.message)));
        } else {
            let cause = fault.message.lines().next().unwrap_or_default();
            let message = format!("this stays plain Rust because of a bug in offload: {cause}");
            self.warn(&Diagnostic::new(fault.at, message + "\nOFFLOAD_STRICT=1 shows the details"));
        }
    }

    /// For an obstacle that every function of the crate meets.
    pub fn warn_once_per_crate(&mut self, at: Span, obstacle: &str) {
        static WARNED: AtomicBool = AtomicBool::new(false);
        if !self.best_effort && !WARNED.swap(true, Ordering::Relaxed) {
            let message = format!("the `#[offload]` functions of this crate run as plain Rust: {obstacle}");
            self.warn(&Diagnostic::new(at, message));
        }
    }

    /// Stays a warning under `#![deny(warnings)]`, since the program is right and only slower than was hoped.
    pub fn warn(&mut self, warning: &Diagnostic) {
        if self.best_effort {
            return;
        }
        let (text, name) = (with_notes(warning), Ident::new("NOT_OFFLOADED", warning.at.first));
        self.items.extend(quote! {
            #[warn(warnings, deprecated)]
            const _: () = {
                #[deprecated(note = #text)]
                const #name: () = ();
                #name
            };
        });
    }

    /// A warning that is left out if rustc finds an error: it runs this lint only on a crate that has none.
    pub fn defer_warning(&mut self, diagnostic: &Diagnostic) {
        let (text, name) = (with_notes(diagnostic), Ident::new("not_offloaded", diagnostic.at.first));
        let call = quote_spanned!(diagnostic.at.first=> #name());
        self.items.extend(quote! {
            #[warn(warnings, unused_must_use)]
            const _: () = {
                #[must_use = #text]
                const fn #name() {}
                #call;
            };
        });
    }
}

fn with_notes(diagnostic: &Diagnostic) -> String {
    let notes = diagnostic.notes.iter().map(|(at, note)| match native(at.first) {
        Some(span) => format!("\nline {}: {note}", span.line()),
        None => format!("\n{note}"),
    });
    diagnostic.message.clone() + &notes.collect::<String>()
}

/// The compiler's own span, which knows its place in a file.
pub fn native(span: Span) -> Option<proc_macro::Span> {
    proc_macro::is_available().then(|| span.unwrap())
}

/// The line and the column at which a token starts.
pub fn position(span: Span) -> (usize, usize) {
    native(span).map_or((0, 0), |span| (span.line(), span.column()))
}

/// What a panic that was caught has said.
pub fn panic_message(payload: &dyn std::any::Any) -> &str {
    payload.downcast_ref::<String>().map(|it| &**it).or(payload.downcast_ref::<&str>().copied()).unwrap_or("a panic")
}
