//! Where a region's scalars are on the host, and how they get the user's types.

use proc_macro2::TokenStream;

use super::arithmetic::evaluate;
use super::tokens::{code, number, prim_type, rt};
use crate::front::boundary::{Condition, Lowered, Shape};
use crate::front::{Jump, Prim, Version};
use crate::ir::{Check, Expr, Var};

/// Writes the host code of one version of a region.
///
/// Its scalars are in the array `slots`: the inputs that only the host needs, then what the native code expects.
pub struct Glue<'a> {
    pub version: &'a Version,
    pub lowered: &'a Lowered,
    /// The user's statements.
    pub plain: &'a TokenStream,
    /// The ending that the last statement leads to, and the result there: the value of the statements, or else that and
    /// the variables that they declare.
    pub end: Option<(usize, &'a Shape)>,
    /// The variable of each slot before the outputs.
    inputs: Vec<Var>,
    /// Whether rustc knows each scalar by the type that was inferred, and so checks the inference. Generic code and
    /// guessed types are checked when they run.
    pub concrete: bool,
}

impl<'a> Glue<'a> {
    /// If `returns`, the value of a final `return` counts as that of the statements.
    pub fn new(version: &'a Version, returns: bool, plain: &'a TokenStream, generic: bool) -> Glue<'a> {
        let lowered = &version.lowered;
        let native = &lowered.region.inputs;
        let host_only = lowered.inputs.iter().map(|(var, _)| *var).filter(|var| !native.contains(var));
        let end = lowered.endings.iter().find_map(|(number, target, shape)| match (target, shape) {
            (None, Shape::Tuple(parts)) if parts.len() == 1 => Some((*number, &parts[0])),
            (None, _) => Some((*number, shape)),
            (Some(target), _) => (returns && matches!(version.jumps[target], Jump::Return)).then_some((*number, shape)),
        });
        let guessed = lowered.conditions.iter().any(|condition| matches!(condition, Condition::Is(..)));
        Glue {
            version,
            lowered,
            plain,
            end,
            inputs: host_only.chain(native.clone()).collect(),
            concrete: !generic && !guessed,
        }
    }

    pub fn slot_count(&self) -> usize {
        self.inputs.len() + self.lowered.region.outputs.len() + Check::MAX_ARGS
    }

    /// The `&mut [u128]` for the runtime.
    pub fn native_slots(&self) -> TokenStream {
        let (start, end) = (number(self.inputs.len() - self.lowered.region.inputs.len()), number(self.slot_count()));
        code!(&mut slots[#start..#end])
    }

    pub fn input_slot(&self, var: Var) -> TokenStream {
        let position = number(self.inputs.iter().position(|input| *input == var).expect("only inputs reach the host"));
        code!(slots[#position])
    }

    pub fn output_slot(&self, output: usize) -> TokenStream {
        let position = number(self.inputs.len() + output);
        code!(slots[#position])
    }

    /// An expression of inputs.
    pub fn evaluate(&self, expr: &Expr) -> TokenStream {
        evaluate(expr, &|var| self.input_slot(var))
    }

    /// An expression of inputs, as a `usize`.
    pub fn length(&self, expr: &Expr) -> TokenStream {
        let value = self.evaluate(expr);
        code!((#value as ::core::primitive::usize))
    }

    /// The user's scalar as a place of that type.
    pub fn specialised(&self, prim: Prim, place: &TokenStream) -> TokenStream {
        let (rt, ty) = (rt(), prim_type(prim));
        if self.concrete { place.clone() } else { code!((*#rt::specialise::<#ty, _>(&#place))) }
    }

    /// A value with the type that the user's code knows it by.
    pub fn generalised(&self, value: TokenStream) -> TokenStream {
        let rt = rt();
        if self.concrete { value } else { code!(#rt::generalise(#value)) }
    }
}
