//! The Rust that connects a function to its regions.
//!
//! The user's statements stay where they are, beside a copy of them as a closure:
//!
//! ```text
//! if no kernel is for this instance || call.skips(..) {
//!     /* the user's statements */
//! } else {
//!     let mut job = Job::new(|| { /* the same */ });
//!     if attempt(&call, job.closure(), job.result()) { job.done(..) } else { job.run(..) }
//! }
//! ```
//!
//! The inner run has compiled that very closure, so `attempt` knows where in it each variable is.

mod arithmetic;
mod attempt;
mod bindings;
mod borrows;
mod exits;
mod mentions;
mod native;
mod places;
mod residency;
mod swaps;
mod verify;

use proc_macro2::TokenStream;
use syn::{Block, ItemFn};

use attempt::Attempt;
use residency::Residency;

use crate::outline::{self, Parts};
use crate::select::{Selection, Subject, Version};
use crate::syntax::tokens::{bare, code, declined, generated, new_call, numbered, prepend, rt};

struct Glue<'a> {
    function: &'a Subject<'a>,
    name: &'a syn::Ident,
    crate_id: &'a str,
    residency: Residency,
    /// A `Call` cannot be kept across an `await`, so each region of an `async fn` has its own.
    call_per_region: bool,
}

/// The function's new body.
pub fn rewrite(item: &ItemFn, function: &Subject, plan: &Selection, crate_id: &str) -> Block {
    let (name, call_per_region, rt) = (&item.sig.ident, item.sig.asyncness.is_some(), rt());
    let residency = if call_per_region { Residency::default() } else { Residency::new(item, plan) };
    let glue = Glue { function, name, crate_id, residency, call_per_region };
    let (mut body, _) = outline::rewrite(item, function.source.loops, &mut |number, parts| {
        let position = plan.regions.keys().position(|it| *it == number)?;
        Some(glue.region(number, position, &plan.regions[&number], &parts()))
    });
    glue.residency.protect(&mut body);
    let (call, count, guards) = (new_call(name), plan.regions.len(), glue.residency.parameter_guards());
    let start = match (count, call_per_region) {
        (0, _) => declined(&item.sig, "no loop could be offloaded"),
        (_, true) => {
            code!(let (instance, mut streaks) = (#rt::instance(::core::option::Option::Some(&offload_key)), [0u32; #count]);)
        }
        _ => {
            code!(let (instance, mut streaks) = (#rt::instance(::core::option::Option::Some(&offload_key)), [0u32; #count]); #call #guards)
        }
    };
    body.stmts.insert(0, generated(start));
    prepend(&mut body, code!(#[allow(unused_variables)] let offload_key = || ();));
    body
}

impl Glue<'_> {
    fn region(&self, number: usize, position: usize, versions: &[Version], parts: &Parts) -> TokenStream {
        let (rt, streak, around) = (rt(), code!(streaks[#position]), self.function.outline.candidates[number].at.first);
        let (mut statics, mut attempts, mut verifications) = (Vec::new(), Vec::new(), Vec::new());
        for (position, version) in versions.iter().enumerate() {
            let (raised, region) = (&*version.raised, numbered("REGION", position));
            let span = |panic: &crate::raise::boundary::Panic| {
                self.function.source.panic_span(panic, &raised.spots[panic.origin.0 as usize]).unwrap_or(around)
            };
            let attempt =
                Attempt { version, raised, region: region.clone(), roots: self.residency.roots(version), span: &span };
            let (instance, body, name) = (version.root.instance, attempt.body(), numbered("offload_attempt", position));
            let (native, verification) = (
                native::declare(
                    &region,
                    &version.compiled,
                    raised,
                    &version.gives_up(),
                    self.crate_id,
                    self.function.settings.processor,
                ),
                attempt.verification(&bare(self.name), self.function.settings.reassociate),
            );
            statics.push(code! {
                #native
                #[inline(always)]
                pub unsafe fn #name(call: &#rt::Call, closure: *mut u8, result: *mut u8, owns: u64) -> bool {
                    unsafe { #body }
                }
            });
            let (syncs, owns) =
                (self.residency.sync_inputs(version, &parts.original), self.residency.ownership(version));
            attempts.push(code!(instance == #instance && { #syncs unsafe { offload_region::#name(&call, job.closure(), job.result(), #owns) } }));
            verifications.push(code!(if trial.is_of(&#region) #verification));
        }
        let mut instances = Vec::from_iter(versions.iter().map(|version| version.root.instance));
        instances.dedup();
        let has_transcendentals = versions.iter().any(|version| version.raised.is_approximate);
        let (Parts { closure, original, .. }, syncs) = (parts, self.residency.sync_for(parts.original.clone()));
        let call = self.call_per_region.then(|| new_call(self.name));
        let outcome = parts.resume(code!({
            #[allow(warnings, clippy::all)]
            let mut job = #rt::Job::new(#closure);
            if #((#attempts))||* {
                #streak = 0;
                unsafe { job.done(&call) }
            } else {
                #streak = #streak.wrapping_add(1);
                #syncs
                unsafe { job.run(&call, offload_region::verify) }
            }
        }));
        code! {
            #[allow(warnings, clippy::all)]
            mod offload_region {
                #(#statics)*
                #[inline(always)]
                pub unsafe fn verify(trial: &mut #rt::Trial, closure: *mut u8, result: *mut u8) {
                    unsafe { #(#verifications)* }
                }
            }
            #call
            if (false #(|| instance == #instances)* || { call.decline("no kernel was compiled for this instance of the function"); false })
                && !call.skips(#streak, #has_transcendentals)
            {
                #outcome
            } else {
                #streak = #streak.wrapping_add(1);
                #syncs
                #original
            }
        }
    }
}
