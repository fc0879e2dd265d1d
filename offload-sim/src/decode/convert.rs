//! Conversions and moves.

use super::float::Style;
use super::rounding::{Float, Real, Rounding};
use super::{Decoded, Decoder};
use crate::program::{Op, Reg, lanewise};
use crate::ptx::{Class, Type};

/// A result is extended to the whole register, which may be wider than the type.
pub fn convert(d: &mut Decoder) -> Decoded {
    if d.flag("f16") {
        return half(d);
    }
    let (to, from) = (d.ty()?, d.ty()?);
    if to.class != Class::Float && from.class != Class::Float {
        return if d.flag("sat") {
            d.map(move |[a]| to.saturate(from.value(a)))
        } else {
            d.map(move |[a]| to.extend(from.extend(a)))
        };
    }
    let style = Style::read(d);
    let output = move |value| match to {
        Type::F32 => style.output::<f32>(value),
        _ => style.output::<f64>(value),
    };
    if from.class != Class::Float {
        return d.map(move |[a]| output(Real::integer(from.value(a))));
    }
    let integral = d.choice(Rounding::TO_INTEGER);
    let input = move |raw| {
        let value = if from == Type::F32 { f32::input(raw, style.flush) } else { f64::read(raw) };
        integral.map_or(value, |mode| mode.to_integral(value))
    };
    if to.class == Class::Float {
        return d.map(move |[a]| output(Real::exactly(input(a))));
    }
    integral.ok_or("needs an integer rounding mode")?;
    // NaN becomes zero only when both types are narrower than 64 bits.
    let nan = if from.bits == 64 || to.bits == 64 { to.extend(1 << (to.bits - 1)) } else { 0 };
    d.map(move |[a]| match input(a) {
        value if value.is_nan() => nan,
        value => to.saturate(value as i128),
    })
}

/// `cvt.f32.f16` and `cvt.rn.f16.f32`. Only the second rounds, which tells them apart.
fn half(d: &mut Decoder) -> Decoded {
    const INFINITY: u64 = 0x7c00;
    // What the last bit of a half with that exponent field is worth.
    let unit = |exponent: u64| 2f64.powi(exponent.max(1) as i32 - 25);
    let (rounds, flush) = (d.flag("rn"), d.flag("ftz"));
    (d.ty()? == Type::F32).then_some(()).ok_or("converts `.f16` only to and from `.f32`")?;
    if rounds {
        return d.map(move |[a]| {
            let size = f32::input(a, flush).abs();
            let exponent = (size.to_bits() >> 52).saturating_sub(1023 - 15).max(1);
            let bits = ((exponent - 1) << 10).saturating_add((size / unit(exponent.min(31))).round_ties_even() as u64);
            if size.is_nan() { 0x7fff } else { bits.min(INFINITY) | (a >> 16 & 0x8000) }
        });
    }
    d.map(move |[a]| match (a >> 10 & 31, a & 0x3ff) {
        (31, 1..) => 0x7fff_ffff,
        (exponent, fraction) => {
            let size = if exponent == 31 {
                f64::INFINITY
            } else {
                (fraction + (exponent.min(1) << 10)) as f64 * unit(exponent)
            };
            (size as f32).write() | (a & 0x8000) << 16
        }
    })
}

pub fn move_(d: &mut Decoder) -> Decoded {
    let ty = d.ty()?;
    let outputs = d.members()?.iter().map(|member| d.destination_in(member)).collect::<Decoded<Vec<_>>>()?;
    let members = d.members()?;
    if let ([output], [input]) = (&outputs[..], members) {
        let sum = d.sum_in(input)?;
        return Ok(offset_by(*output, sum.base, sum.offset));
    }
    let inputs = members.iter().map(|member| d.source_in(member)).collect::<Decoded<Vec<_>>>()?;
    match (&outputs[..], &inputs[..]) {
        (&[whole], &[a, b]) => Ok(pack(ty, whole, [a, b])),
        (&[whole], &[a, b, c, e]) => Ok(pack(ty, whole, [a, b, c, e])),
        (&[a, b], &[whole]) => Ok(unpack(ty, whole, [a, b])),
        (&[a, b, c, e], &[whole]) => Ok(unpack(ty, whole, [a, b, c, e])),
        _ => Err("packs or unpacks two or four parts".into()),
    }
}

pub fn offset_by(output: Reg, input: Reg, offset: u64) -> Op {
    Op::Compute(lanewise([output], [input], move |[a]| [a.wrapping_add(offset)]))
}

fn pack<const N: usize>(ty: Type, whole: Reg, parts: [Reg; N]) -> Op {
    let part = Type { bits: ty.bits.div_ceil(N as u32), ..ty };
    Op::Compute(lanewise([whole], parts, move |parts| {
        [parts.iter().rfold(0, |high, &low| high << part.bits | part.truncate(low))]
    }))
}

fn unpack<const N: usize>(ty: Type, whole: Reg, parts: [Reg; N]) -> Op {
    let bits = ty.bits as usize / N;
    Op::Compute(lanewise(parts, [whole], move |[whole]| std::array::from_fn(|i| whole >> (i * bits))))
}
