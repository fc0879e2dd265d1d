//! Comparisons and selection.

use super::rounding::Float;
use super::symbols::Symbols;
use super::{Decoded, Decoder};
use crate::program::{Op, lanewise};
use crate::ptx::{Class, Type};

// A relation is the set of outcomes for which it holds.
const LESS: u64 = 1;
const EQUAL: u64 = 2;
const GREATER: u64 = 4;
const UNORDERED: u64 = 8;

fn relation(name: &str) -> Option<u64> {
    Some(match name {
        "eq" => EQUAL,
        "ne" => LESS | GREATER,
        "lt" | "lo" => LESS,
        "le" | "ls" => LESS | EQUAL,
        "gt" | "hi" => GREATER,
        "ge" | "hs" => GREATER | EQUAL,
        "num" => LESS | EQUAL | GREATER,
        "nan" => UNORDERED,
        "equ" | "neu" | "ltu" | "leu" | "gtu" | "geu" => relation(&name[..2])? | UNORDERED,
        _ => return None,
    })
}

#[inline]
fn holds<T: PartialOrd>(relation: u64, a: T, b: T) -> bool {
    let (less, equal, greater) = (a < b, a == b, a > b);
    let wants = |outcome| relation & outcome != 0;
    less & wants(LESS) | equal & wants(EQUAL) | greater & wants(GREATER) | !(less | equal | greater) & wants(UNORDERED)
}

pub fn comparison(d: &mut Decoder) -> Decoded {
    let relation = d.modifier(relation).ok_or("needs a comparison")?;
    let truth = if d.name == "set" && d.ty()? == Type::F32 { 1f32.write() } else { u64::MAX };
    let (ty, flush) = (d.ty()?, d.flag("ftz"));
    match (ty.class, ty.bits) {
        (Class::Float, 32) => emit(d, truth, move |a, b| holds(relation, f32::input(a, flush), f32::input(b, flush))),
        (Class::Float, _) => emit(d, truth, move |a, b| holds(relation, f64::read(a), f64::read(b))),
        _ => emit(d, truth, move |a, b| holds(relation, ty.sort_key(a), ty.sort_key(b))),
    }
}

/// Writes `truth` or zero. A second destination gets the opposite, and both may be combined with a predicate.
fn emit(d: &mut Decoder, truth: u64, test: impl Fn(u64, u64) -> bool + Send + Sync + 'static) -> Decoded {
    let (outputs, [a, b]) = (d.destination_pair()?, d.sources()?);
    let encode = move |value: bool| truth * u64::from(value);
    let combine =
        d.choice::<fn(bool, bool) -> bool>(&[("and", |p, q| p & q), ("or", |p, q| p | q), ("xor", |p, q| p ^ q)]);
    Ok(Op::Compute(match combine {
        None if outputs[1] == Symbols::SINK => lanewise([outputs[0]], [a, b], move |[a, b]| [encode(test(a, b))]),
        None => lanewise(outputs, [a, b], move |[a, b]| [test(a, b), !test(a, b)].map(encode)),
        Some(combine) => {
            let other = d.predicate()?;
            lanewise(outputs, [a, b, other.reg], move |[a, b, c]| {
                [test(a, b), !test(a, b)].map(|value| encode(combine(value, (c & 1 == 1) != other.negated)))
            })
        }
    }))
}

pub fn select(d: &mut Decoder) -> Decoded {
    d.ty()?;
    d.map(|[a, b, condition]| if condition & 1 == 1 { a } else { b })
}

pub fn classify(d: &mut Decoder) -> Decoded {
    let test = d.choice::<fn(f64, bool) -> bool>(&[
        ("finite", |value, _| value.is_finite()),
        ("infinite", |value, _| value.is_infinite()),
        ("number", |value, _| !value.is_nan()),
        ("notanumber", |value, _| value.is_nan()),
        // PTX counts zero as normal.
        ("normal", |value, subnormal| value.is_finite() && !subnormal),
        ("subnormal", |_, subnormal| subnormal),
    ]);
    let test = test.ok_or("needs a class")?;
    if d.ty()? == Type::F32 {
        d.map(move |[a]| test(f32::read(a).widen(), f32::read(a).is_subnormal()).into())
    } else {
        d.map(move |[a]| test(f64::read(a), f64::read(a).is_subnormal()).into())
    }
}
