//! The code that offers one version of a region to the runtime, and takes its results.

use proc_macro2::TokenStream;
use quote::quote_spanned;

use super::buffers::Buffers;
use super::glue::Glue;
use super::route::{Reached, Visit};
use super::shape::Columns;
use super::tokens::{code, from_slot, rt, switch};
use super::{Host, native};
use crate::front::boundary::{Condition, MessageArg, Shape, Site};
use crate::front::{Jump, Message, Prim, TargetId};

/// A block that leaves `'prepare`, so that the plain statements run.
pub fn decline(reason: &str) -> TokenStream {
    code!({ call.decline(#reason); break 'prepare ::core::option::Option::None })
}

impl Glue<'_> {
    /// A block whose value is the [result](Glue::end), or `None` if the plain statements must run.
    pub fn attempt(&self, host: &Host) -> TokenStream {
        let (rt, slots) = (rt(), self.native_slots());
        let compiled = self.version.compiled.as_ref().expect("code was generated");
        let native = native::region(compiled, self.lowered.approximate, host.crate_id);
        let (hints, syncs, inputs) =
            (self.type_hints(), host.residency.sync_inputs(self.version, self.plain), self.read_inputs());
        let tests = |of_types| {
            let conditions =
                self.lowered.conditions.iter().filter(move |it| matches!(it, Condition::Is(..)) == of_types);
            conditions.map(|condition| {
                let (test, reason) = self.test(condition);
                let otherwise = decline(reason);
                code!(if !#test #otherwise)
            })
        };
        let (type_tests, other_tests) = (tests(true), tests(false));

        let Buffers { copied, allocations, columns, fillings, args, trimmings } = self.buffers(&host.residency);
        let worth_it = (!copied.is_empty()).then(|| {
            code! {
                let copied = 0usize #(.saturating_add(#copied))*;
                if !unsafe { call.repays(&REGION, #slots, copied) } {
                    break 'prepare ::core::option::Option::None;
                }
            }
        });
        let starting_over = self.starts_over().map(|test| {
            code!(let outcome = match outcome {
                #rt::Outcome::Ran if #test => {
                    call.decline("a loop has met an error that only the plain code can make");
                    #rt::Outcome::Plain
                }
                outcome => outcome,
            };)
        });
        let (updates, ending, panic) = (self.updates(), self.ending(), self.panic());
        code!({
            #native
            #hints
            let prepared = 'prepare: {
                #(#type_tests)*
                #syncs
                #inputs
                #(#other_tests)*
                #worth_it
                #(#allocations)*
                ::core::option::Option::Some((#(#columns,)*))
            };
            if let ::core::option::Option::Some((#(mut #columns,)*)) = prepared {
                #(#fillings)*
                let args = [#(#args),*];
                let outcome = unsafe { call.run(&REGION, #slots, &args) };
                #starting_over
                #(#trimmings)*
                match outcome {
                    #rt::Outcome::Plain => ::core::option::Option::None,
                    #rt::Outcome::Ran => {
                        #updates
                        ::core::option::Option::Some(#ending)
                    }
                    #rt::Outcome::Panic { site, args } => #panic,
                }
            } else {
                ::core::option::Option::None
            }
        })
    }

    fn updates(&self) -> TokenStream {
        let update = |(route, shape): &(_, Shape)| {
            let assignments = self.walk(route, Visit::Write, &|reached| {
                let (place, value) = (&reached.place, self.build(shape, reached, Columns::Own));
                // Through a reference, so that rustc does not warn about a last value that nobody reads.
                code!(*(&mut #place) = #value)
            });
            code!(#assignments;)
        };
        self.lowered.updates.iter().map(update).collect()
    }

    /// The number of the ending that the kernels took.
    pub fn ending_taken(&self) -> TokenStream {
        self.source(Prim::Usize, &self.lowered.ending, &Reached::new(code!(), ""), Columns::Own)
    }

    /// A test of whether the kernels have left the work to the plain statements, if they can.
    pub fn starts_over(&self) -> Option<TokenStream> {
        let endings = self.lowered.endings.iter().filter(|ending| ending.1 == Some(TargetId::PLAIN));
        let (numbers, taken) = (Vec::from_iter(endings.map(|ending| ending.0)), self.ending_taken());
        (!numbers.is_empty()).then(|| code!((#(#taken == #numbers)||*)))
    }

    fn ending(&self) -> TokenStream {
        let build = |shape: &Shape| self.build(shape, &Reached::new(code!(), ""), Columns::Own);
        let arm = |number, target: &Option<TargetId>, shape: &Shape| {
            let target = match (self.end, target) {
                (Some((end, result)), _) if end == number => return build(result),
                (_, Some(TargetId::PLAIN)) => return code!(::core::unreachable!()),
                (_, target) => target.as_ref().expect("every other ending is a jump"),
            };
            let value = (!matches!(shape, Shape::Tuple(parts) if parts.is_empty())).then(|| build(shape));
            match &self.version.jumps[target] {
                Jump::Return => code!(return #value),
                Jump::Break(label) => code!(break #label #value),
                Jump::Continue(label) => code!(continue #label),
            }
        };
        let arms = self.lowered.endings.iter().map(|(number, target, shape)| (*number, arm(*number, target, shape)));
        switch(self.ending_taken(), arms.collect())
    }

    /// Only the checks that are left in the region can fail.
    fn panic(&self) -> TokenStream {
        let mut live = std::collections::BTreeSet::new();
        crate::ir::visit::each(&self.lowered.region.body, &mut |stmt| {
            if let crate::ir::Stmt::Check(check) = stmt {
                live.insert(check.site.0 as usize);
            }
        });
        switch(code!(site), live.into_iter().map(|site| (site, panic(&self.lowered.sites[site]))).collect())
    }
}

/// The call has the span of the user's expression, which becomes the panic's location.
fn panic(site: &Site) -> TokenStream {
    let mut positions = 0usize..;
    let args = site.args.iter().map(|arg| match arg {
        MessageArg::Scalar(prim) => {
            let position = positions.next();
            from_slot(*prim, code!(args[#position] as ::core::primitive::u128))
        }
        MessageArg::Text(text) => code!(#text),
    });
    let (function, args) = match &site.message {
        Message::Literal(text) => ("panic_literal", code!(#text)),
        Message::Format(format) => ("panic_formatted", code!(::core::format_args!(#format #(, #args)*))),
        Message::SliceRange => ("panic_slice_range", code!(#(#args),*)),
    };
    let function = syn::Ident::new(function, site.at.first);
    quote_spanned!(site.at.first=> ::offload_rt::expansion::#function(#args))
}
