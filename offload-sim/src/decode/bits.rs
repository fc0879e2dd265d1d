//! Logic, shifts and bit fields.

use super::{Decoded, Decoder};
use crate::program::{Op, lanewise};
use crate::ptx::Type;

pub fn operation(d: &mut Decoder) -> Decoded {
    let ty = d.ty()?;
    let width = u64::from(ty.bits);
    match d.name {
        "and" => d.map(|[a, b]| a & b),
        "or" => d.map(|[a, b]| a | b),
        "xor" => d.map(|[a, b]| a ^ b),
        "not" => d.map(|[a]| !a),
        "cnot" => d.map(move |[a]| (ty.truncate(a) == 0).into()),
        "shl" => d.map(|[a, n]| a.unbounded_shl(n as u32)),
        "shr" if ty.is_signed() => d.map(move |[a, n]| (ty.extend(a) as i64).unbounded_shr(n as u32) as u64),
        "shr" => d.map(move |[a, n]| ty.truncate(a).unbounded_shr(n as u32)),
        "clz" => d.map(move |[a]| (ty.truncate(a).leading_zeros() + ty.bits - 64).into()),
        "popc" => d.map(move |[a]| ty.truncate(a).count_ones().into()),
        "brev" => d.map(move |[a]| a.reverse_bits() >> (64 - width)),
        "bfind" => {
            let as_shift = d.flag("shiftamt");
            d.map(move |[a]| match (if ty.value(a) < 0 { !ty.extend(a) } else { ty.extend(a) }).checked_ilog2() {
                Some(position) if as_shift => (ty.bits - 1 - position).into(),
                position => position.unwrap_or(u32::MAX).into(),
            })
        }
        "bfe" => d.map(move |[a, start, length]| {
            // Bits past the operand's end repeat its sign, as extending it first makes them do.
            let shifted = ty.value(a).unbounded_shr(start as u32 & 0xff) as u64;
            low_field(ty, shifted, length & 0xff)
        }),
        "bfi" => d.map(|[field, base, start, length]| {
            let start = start as u32 & 0xff;
            let mask = ones(length & 0xff).unbounded_shl(start);
            base & !mask | field.unbounded_shl(start) & mask
        }),
        "szext" => {
            let amount = amount(d)?;
            d.map(move |[a, length]| low_field(ty, a, amount(length)))
        }
        "bmsk" => {
            let amount = amount(d)?;
            d.map(move |[start, length]| ones(amount(length)) << amount(start))
        }
        "shf" => {
            let (left, amount) = (d.required(&["l", "r"])? == "l", amount(d)?);
            d.map(move |[low, high, n]| join(low, high) >> if left { 32 - amount(n) } else { amount(n) })
        }
        "lop3" => {
            let (result, inputs, table) = (d.destination()?, d.sources()?, d.immediate()?);
            Ok(Op::Compute(lanewise([result], inputs, move |inputs| [look_up(table, inputs)])))
        }
        _ => permute(d),
    }
}

fn join(low: u64, high: u64) -> u64 {
    high << 32 | Type::U32.truncate(low)
}

fn ones(count: u64) -> u64 {
    !u64::MAX.unbounded_shl(count as u32)
}

/// The low `length` bits, extended as `ty` is.
fn low_field(ty: Type, raw: u64, length: u64) -> u64 {
    if length == 0 { 0 } else { Type { bits: length.min(64) as u32, ..ty }.extend(raw) }
}

/// How the instruction brings a count of bits into `0..=32`.
fn amount(d: &mut Decoder) -> Decoded<impl Fn(u64) -> u64 + use<>> {
    let clamp = d.required(&["clamp", "wrap"])? == "clamp";
    Ok(move |n| if clamp { Type::U32.truncate(n).min(32) } else { n & 31 })
}

fn look_up(table: u64, [a, b, c]: [u64; 3]) -> u64 {
    let literal = |value: u64, wanted: u64| if wanted == 0 { !value } else { value };
    (0..8)
        .filter(|row| table >> row & 1 == 1)
        .fold(0, |result, row| result | literal(a, row & 4) & literal(b, row & 2) & literal(c, row & 1))
}

fn permute(d: &mut Decoder) -> Decoded {
    // A mode is four ready-made selectors, of which the low two bits of the third operand choose one.
    let mode = d.choice(&[
        ("f4e", [0x3210, 0x4321, 0x5432, 0x6543]),
        ("b4e", [0x5670, 0x6701, 0x7012, 0x0123]),
        ("rc8", [0x0000, 0x1111, 0x2222, 0x3333]),
        ("ecl", [0x3210, 0x3211, 0x3222, 0x3333]),
        ("ecr", [0x0000, 0x1110, 0x2210, 0x3210]),
        ("rc16", [0x1010, 0x3232, 0x1010, 0x3232]),
    ]);
    d.map(move |[a, b, c]| {
        let selectors = mode.map_or(c, |mode| mode[c as usize & 3]);
        let bytes = join(a, b).to_le_bytes();
        let pick = |place: usize| {
            let selector = selectors >> (4 * place);
            let byte = bytes[selector as usize & 7];
            if selector & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }
        };
        u32::from_le_bytes(std::array::from_fn(pick)).into()
    })
}
