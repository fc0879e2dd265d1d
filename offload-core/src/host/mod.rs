//! The Rust that connects a function to its regions.
//!
//! The user's statements stay where they are. Each region's become the last resort of this:
//!
//! ```text
//! let (_, mut exported) = {
//!     let mut slots = [0; N];
//!     let offloaded = { /* attempt: read inputs, test conditions, `call.run`, assign updates, build the result */ };
//!     let trial = call.take_trial();
//!     let result = match offloaded { Some(result) => result, None => { /* the user's statements */ ((), exported) } };
//!     if let Some(trial) = trial { /* verify */ }
//!     result
//! };
//! ```
//!
//! They may hold a `break` or `continue` without a label, so no loop, labelled block or closure is put around them.

mod arithmetic;
mod attempt;
pub mod bindings;
pub mod borrows;
mod buffers;
mod derive;
mod glue;
mod inputs;
pub mod mentions;
pub mod native;
mod residency;
mod route;
mod shape;
pub mod swaps;
mod tokens;
mod verify;

use proc_macro2::TokenStream;
use syn::{Block, Expr, ExprReturn, Signature, Stmt};

pub use arithmetic::evaluate;
use bindings::{Binding, Declarations};
pub use derive::derive;
use glue::Glue;
pub use mentions::bare;
use residency::Residency;
pub use residency::generated;
pub(crate) use tokens::{code, ir_type, number, numbered, rt, spelled};

use crate::front::{Function, Instance, Plan, Selected};
use crate::source::Crate;

struct Host<'a> {
    /// The function's bare name.
    name: &'a str,
    crate_id: &'a str,
    instances: &'a [Instance],
    reassociate: bool,
    bindings: Declarations,
    residency: Residency,
    /// A `Call` cannot be kept across an `await`, so each region of an `async fn` has its own.
    call_per_region: bool,
}

/// The function's new body.
pub fn rewrite(source: &Crate, function: &Function, plan: Plan) -> Block {
    let (name, call_per_region) = (bare(&function.sig.ident), function.sig.asyncness.is_some());
    let bindings = bindings::of(function.sig, function.body);
    let swaps = swaps::find(source, function.sig, function.body, &|name| !bindings.all(name).is_empty());
    let borrows = borrows::find(function.body, &bindings, &swaps);
    let crate_id = &source.compilation().identity();
    let residency =
        if call_per_region { Residency::default() } else { Residency::new(&bindings, &plan.regions, swaps, borrows) };
    let (instances, reassociate) = (function.instances, function.settings.reassociate);
    let host = Host { name: &name, crate_id, instances, reassociate, bindings, residency, call_per_region };

    let (count, mut numbers) = (plan.regions.len(), 0..);
    let mut body = plan
        .rewrite(&mut |region, plain| vec![generated(host.region(region, plain, numbers.next().unwrap_or_default()))]);
    host.residency.protect(&mut body);
    if !call_per_region {
        let (call, guards) = (new_call(&name), host.residency.guards(host.bindings.parameters()));
        body.stmts.insert(0, generated(code!(#call #guards)));
    }
    prepend(&mut body, code!(let mut streaks = [0u32; #count];));
    body
}

/// Has a function without regions log its calls all the same.
pub fn keep_plain(sig: &Signature, mut body: Block, reason: &str) -> Block {
    if sig.constness.is_none() {
        let call = new_call(&bare(&sig.ident));
        body.stmts.insert(0, generated(code!({ #call call.decline(#reason); };)));
    }
    body
}

/// Puts statements at the start of a body.
pub fn prepend(body: &mut Block, statements: TokenStream) {
    body.stmts.insert(0, generated(statements));
}

/// Replaces a final `return value;` by the value, so that there is still time to verify it. Says whether there was one.
fn take_return(statements: &mut Vec<Stmt>) -> bool {
    let Some(Stmt::Expr(Expr::Return(ExprReturn { expr, .. }), _)) = statements.last_mut() else { return false };
    let Some(value) = expr.take() else { return false };
    statements.pop();
    statements.push(Stmt::Expr(*value, None));
    true
}

pub fn new_call(name: &str) -> TokenStream {
    let rt = rt();
    code!(let call = #rt::Call::new(#name);)
}

impl Host<'_> {
    fn region(&self, region: &Selected, mut plain: Vec<Stmt>, number: usize) -> TokenStream {
        let returns = region.exported.is_empty() && take_return(&mut plain);
        let (rt, streak, plain) = (rt(), code!(streaks[#number]), &code!(#(#plain)*));
        let glues = Vec::from_iter(
            region.versions.iter().map(|it| Glue::new(it, returns, plain, !self.instances[it.instance].is_empty())),
        );
        let slots = glues.iter().map(Glue::slot_count).max();
        let statics = region.versions.iter().flat_map(|version| {
            version.lowered.statics.iter().map(|(root, path)| {
                let (name, path) = (&version.locals[root], tokens::spelled(path));
                code!(#[allow(unused)] let #name = &#path;)
            })
        });
        let suits = glues.iter().enumerate().map(|(position, glue)| {
            let instance = glue.version.instance;
            let (parameters, types): (Vec<_>, Vec<_>) = self.instances[instance].iter().cloned().unzip();
            let has_fallback = region.versions.get(position + 1).is_some_and(|next| next.instance == instance);
            let rows = has_fallback.then(|| glue.has_equal_rows()).into_iter();
            code!(true #(&& #rt::same_type::<#parameters, #types>())* #(&& #rows)*)
        });
        let positions = Vec::from_iter(0..glues.len());
        let has_transcendentals = glues.iter().any(|glue| glue.lowered.approximate);
        let attempts = glues.iter().map(|glue| glue.attempt(self));

        // A reference that the statements would move is lent to them, so that its array can be verified afterwards.
        let is_lent = |name| self.bindings.of(&bare(name)) == Binding::UniqueParameter;
        let first = &region.versions[0];
        let lent = first.moved.iter().filter_map(|local| first.locals.get(local)).filter(|name| is_lent(*name));
        let verifications = glues.iter().map(|glue| {
            glue.verify(region, self, &|local| {
                glue.version.moved.contains(&local) && !is_lent(&glue.version.locals[&local])
            })
        });

        let names = Vec::from_iter(region.exported.iter().map(|variable| &variable.name));
        let exports = (!names.is_empty()).then(|| code!(; ((), #(#names),*)));
        let syncs = self.residency.sync_for(plain.clone());
        let call = self.call_per_region.then(|| new_call(self.name));
        let value = code!({
            #call
            #(#statics)*
            let (mut slots, mut version) = ([0; #slots], 0);
            #[allow(unused, unreachable_code, irrefutable_let_patterns)]
            let offloaded = {
                use #rt::{Elements as _, Growing as _};
                if call.skips(#streak, #has_transcendentals) {
                    ::core::option::Option::None
                } #(else if #suits { version = #positions; #attempts })* else {
                    call.decline("no kernel was compiled for these type arguments");
                    ::core::option::Option::None
                }
            };
            #streak = if offloaded.is_none() { #streak.wrapping_add(1) } else { 0 };
            let trial = call.take_trial();
            let result = match offloaded {
                ::core::option::Option::Some(result) => result,
                ::core::option::Option::None => {
                    #syncs
                    #(let #lent = &mut *#lent;)*
                    #plain
                    #exports
                }
            };
            #[allow(unused, irrefutable_let_patterns)]
            if let ::core::option::Option::Some(mut trial) = trial {
                use #rt::Elements as _;
                #(if version == #positions { #verifications })else*
            }
            result
        });
        if returns { code!(return #value;) } else { self.bind(region, value) }
    }

    /// The statements that take a region's result.
    fn bind(&self, region: &Selected, value: TokenStream) -> TokenStream {
        if region.has_value {
            return value;
        }
        let variables = region.exported.iter().map(|variable| {
            let (name, mutable) = (&variable.name, variable.mutable.then(|| code!(mut)));
            code!(#mutable #name)
        });
        let pattern = if region.exported.is_empty() { code!(()) } else { code!((_, #(#variables),*)) };
        let guards = self.residency.guards(region.exported.iter().map(|variable| bare(&variable.name)));
        // rustc may rely on it that statements such as `return;` do not reach their end.
        let ends = region.versions.iter().flat_map(|version| &version.lowered.endings).any(|ending| ending.1.is_none());
        let never = (!ends).then(|| code!(::core::unreachable!();));
        // A variable that only later statements change is declared `mut` among the plain statements too.
        let lints = (!region.exported.is_empty()).then(|| code!(#[allow(unused_mut, unused_assignments)]));
        code!(#lints let #pattern = #value; #guards #never)
    }
}
