//! Integer arithmetic.

use super::symbols::Symbols;
use super::{Decoded, Decoder};
use crate::program::{Op, lanewise};
use crate::ptx::{Class, Type};

pub fn arithmetic(d: &mut Decoder) -> Decoded {
    if let Some(class) = d.choice(&[("s16x2", Class::Signed), ("u16x2", Class::Unsigned)]) {
        return packed(d, Type { class, bits: 16 });
    }
    let ty = d.ty()?;
    let carries_out = d.flag("cc");
    if carries_out || matches!(d.name, "addc" | "subc" | "madc") {
        return with_carry(d, ty, carries_out);
    }
    let saturates = matches!(d.name, "add" | "sub") && d.flag("sat");
    match d.name {
        "add" if saturates => d.map(move |[a, b]| ty.saturate(ty.value(a) + ty.value(b))),
        "sub" if saturates => d.map(move |[a, b]| ty.saturate(ty.value(a) - ty.value(b))),
        "add" => d.map(|[a, b]| a.wrapping_add(b)),
        "sub" => d.map(|[a, b]| a.wrapping_sub(b)),
        "neg" => d.map(|[a]| a.wrapping_neg()),
        "abs" => d.map(move |[a]| ty.value(a).unsigned_abs() as u64),
        "sad" => d.map(move |[a, b, c]| c.wrapping_add(ty.value(a).abs_diff(ty.value(b)) as u64)),
        "min" | "max" => {
            let pick = extremum(d, ty);
            d.map(move |[a, b]| pick(a, b))
        }
        "div" => divide(d, ty, i64::wrapping_div, u64::wrapping_div),
        "rem" => divide(d, ty, i64::wrapping_rem, u64::wrapping_rem),
        "mul24" | "mad24" => {
            let (narrow, shift) = (Type { bits: 24, ..ty }, if d.required(&["lo", "hi"])? == "hi" { 16 } else { 0 });
            product(d, move |a, b| narrow.extend(a).wrapping_mul(narrow.extend(b)) >> shift)
        }
        _ => match d.required(&["lo", "hi", "wide"])? {
            "lo" => product(d, u64::wrapping_mul),
            "hi" => product(d, move |a, b| high_product(ty, a, b)),
            _ => product(d, move |a, b| ty.extend(a).wrapping_mul(ty.extend(b))),
        },
    }
}

/// The sum of the products of four bytes. Each operand's type says whether its bytes have a sign.
pub fn dot(d: &mut Decoder) -> Decoded {
    let bytes = [d.ty()?, d.ty()?].map(|ty| Type { bits: 8, ..ty });
    d.map(move |[a, b, c]| {
        let product = |shift| bytes[0].extend(a >> shift).wrapping_mul(bytes[1].extend(b >> shift));
        [0, 8, 16, 24].map(product).into_iter().fold(c, u64::wrapping_add)
    })
}

fn high_product(ty: Type, a: u64, b: u64) -> u64 {
    (ty.value(a).wrapping_mul(ty.value(b)) >> ty.bits) as u64
}

fn product(d: &mut Decoder, multiply: impl Fn(u64, u64) -> u64 + Send + Sync + 'static) -> Decoded {
    if d.name.starts_with("mad") {
        d.map(move |[a, b, c]| multiply(a, b).wrapping_add(c))
    } else {
        d.map(move |[a, b]| multiply(a, b))
    }
}

/// Division by zero gives an unspecified value and no trap.
fn divide(
    d: &mut Decoder,
    ty: Type,
    signed: impl Fn(i64, i64) -> i64 + Send + Sync + 'static,
    unsigned: impl Fn(u64, u64) -> u64 + Send + Sync + 'static,
) -> Decoded {
    d.map(move |[a, b]| match (ty.extend(a), ty.extend(b)) {
        (_, 0) => u64::MAX,
        (a, b) if ty.is_signed() => signed(a as i64, b as i64) as u64,
        (a, b) => unsigned(a, b),
    })
}

#[inline]
pub fn min_or_max(ty: Type, is_max: bool, a: u64, b: u64) -> u64 {
    if (ty.sort_key(a) > ty.sort_key(b)) == is_max { a } else { b }
}

fn extremum(d: &mut Decoder, ty: Type) -> impl Fn(u64, u64) -> u64 + use<> {
    let (is_max, relu) = (d.name == "max", d.flag("relu"));
    move |a, b| {
        let picked = min_or_max(ty, is_max, a, b);
        if relu { min_or_max(ty, true, picked, 0) } else { picked }
    }
}

fn packed(d: &mut Decoder, half: Type) -> Decoded {
    fn halves(d: &mut Decoder, f: impl Fn(u64, u64) -> u64 + Send + Sync + 'static) -> Decoded {
        d.map(move |[a, b]| f(a, b) & 0xffff | f(a >> 16, b >> 16) << 16)
    }
    d.require_target(90)?;
    match d.name {
        "add" => halves(d, u64::wrapping_add),
        "min" | "max" => {
            let pick = extremum(d, half);
            halves(d, pick)
        }
        _ => Err("has no packed form".into()),
    }
}

/// After a subtraction the flag holds the borrow.
fn with_carry(d: &mut Decoder, ty: Type, carries_out: bool) -> Decoded {
    let outputs = [d.destination()?, if carries_out { Symbols::CARRY } else { Symbols::SINK }];
    let carry = if d.name.ends_with('c') { Symbols::CARRY } else { d.symbols.constant(0) };
    let sign = if d.name.starts_with("sub") { -1 } else { 1 };
    let sum = move |a: u64, b: u64, carry: u64| {
        let total = i128::from(ty.truncate(a)) + sign * (i128::from(ty.truncate(b)) + i128::from(carry & 1));
        [total as u64, (total >> ty.bits) as u64]
    };
    let [a, b] = d.sources()?;
    Ok(Op::Compute(match d.name {
        "add" | "addc" | "sub" | "subc" => lanewise(outputs, [a, b, carry], move |[a, b, carry]| sum(a, b, carry)),
        "mad" | "madc" => {
            let high = d.required(&["lo", "hi"])? == "hi";
            lanewise(outputs, [a, b, d.source()?, carry], move |[a, b, c, carry]| {
                sum(if high { high_product(ty, a, b) } else { a.wrapping_mul(b) }, c, carry)
            })
        }
        _ => return Err("has no carry".into()),
    }))
}
