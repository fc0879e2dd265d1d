//! What the evaluator makes of each function.

use super::Program;
use crate::front::types::Mutability;
use crate::ir::{BinOp, UnOp};
use crate::source::{ItemId, ItemKind, Syntax};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Users,
    Library,
    /// Its loops only fill or copy memory.
    Copies,
    /// std's takes the iterator by `&mut` and leaves the rest in it. The library's uses it up.
    Advances,
    Intrinsic(Intrinsic),
}

/// A function of the library that has no body. `prelude/std/intrinsics.rs` describes those that std does not have.
#[derive(Clone, Copy, PartialEq)]
pub enum Intrinsic {
    Count,
    Len,
    Element(Mutability),
    Window,
    CheckRange,
    FromFn,
    Allocate,
    Resize,
    Swap,
    Same,
    Moved,
    Boxed,
    IsPure,
    IsInteger,
    IsScratch,
    IsConstant,
    IsFixed,
    IsSmall,
    IsSamePlace,
    SizeOf,
    Derived(Derived),
    Unary(UnOp),
    Binary(BinOp),
    Fma,
    Bitcast,
    Distance,
    Difference,
    /// The function of `prelude::math` with the same name and the type of the first argument.
    Math,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Derived {
    Clone,
    Default,
    Eq,
    Order,
}

fn intrinsic(name: &str) -> Intrinsic {
    use Intrinsic::{Binary, Unary};
    match name {
        "count" => Intrinsic::Count,
        "len" => Intrinsic::Len,
        "element" => Intrinsic::Element(Mutability::Shared),
        "element_mut" => Intrinsic::Element(Mutability::Unique),
        "window" => Intrinsic::Window,
        "check_range" => Intrinsic::CheckRange,
        "array_from_fn" => Intrinsic::FromFn,
        "allocate" => Intrinsic::Allocate,
        "set_len" => Intrinsic::Resize,
        "swap" => Intrinsic::Swap,
        "same" => Intrinsic::Same,
        "moved" => Intrinsic::Moved,
        "boxed" => Intrinsic::Boxed,
        "is_pure" => Intrinsic::IsPure,
        "is_integer" => Intrinsic::IsInteger,
        "is_scratch" => Intrinsic::IsScratch,
        "is_constant" => Intrinsic::IsConstant,
        "is_fixed" => Intrinsic::IsFixed,
        "is_same_place" => Intrinsic::IsSamePlace,
        "is_small" => Intrinsic::IsSmall,
        "size_of" => Intrinsic::SizeOf,
        "derived_clone" => Intrinsic::Derived(Derived::Clone),
        "derived_default" => Intrinsic::Derived(Derived::Default),
        "derived_eq" => Intrinsic::Derived(Derived::Eq),
        "derived_order" => Intrinsic::Derived(Derived::Order),
        "mul_add" => Intrinsic::Fma,
        "bitcast" => Intrinsic::Bitcast,
        "distance" => Intrinsic::Distance,
        "difference" => Intrinsic::Difference,
        "wrapping_neg" => Unary(UnOp::Neg),
        "abs" | "wrapping_abs" => Unary(UnOp::Abs),
        "sqrt" => Unary(UnOp::Sqrt),
        "floor" => Unary(UnOp::Floor),
        "ceil" => Unary(UnOp::Ceil),
        "trunc" => Unary(UnOp::Trunc),
        "round_ties_even" => Unary(UnOp::RoundTiesEven),
        "ones" => Unary(UnOp::CountOnes),
        "zeros_above" => Unary(UnOp::LeadingZeros),
        "zeros_below" => Unary(UnOp::TrailingZeros),
        "swap_bytes" => Unary(UnOp::SwapBytes),
        "reverse_bits" => Unary(UnOp::ReverseBits),
        "wrapping_add" => Binary(BinOp::Add),
        "wrapping_sub" => Binary(BinOp::Sub),
        "wrapping_mul" => Binary(BinOp::Mul),
        "min" => Binary(BinOp::Min),
        "max" => Binary(BinOp::Max),
        "copysign" => Binary(BinOp::CopySign),
        "saturating_add" => Binary(BinOp::SaturatingAdd),
        "saturating_sub" => Binary(BinOp::SaturatingSub),
        "add_overflows" => Binary(BinOp::AddOverflows),
        "sub_overflows" => Binary(BinOp::SubOverflows),
        "mul_overflows" => Binary(BinOp::MulOverflows),
        _ => Intrinsic::Math,
    }
}

impl Program<'_> {
    pub fn role(&self, item: ItemId) -> Role {
        let Some(name) = self.library_name(item) else { return Role::Users };
        let in_trait = self.source.owner(item).is_some_and(|owner| self.source.kind(owner) == ItemKind::Trait);
        match name.as_str() {
            "any" | "all" | "find" | "find_map" | "position" | "rfind" | "rposition" | "try_fold" | "try_for_each"
                if in_trait =>
            {
                Role::Advances
            }
            "repeated" | "to_vec" | "fill" | "clone_from_slice" | "extend_from_slice" | "resize" => Role::Copies,
            _ if in_trait => Role::Library,
            _ => match self.declaration(item).as_ref().map(|it| &it.syntax) {
                Ok(Syntax::Fn { body: None, .. }) => Role::Intrinsic(intrinsic(&name)),
                _ => Role::Library,
            },
        }
    }
}
