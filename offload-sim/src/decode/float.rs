//! Floating-point arithmetic. An approximate instruction gives the host's result, which is within its error bound.

use super::rounding::{Float, Real, Rounding};
use super::{Decoded, Decoder};
use crate::ptx::Type;

/// The modifiers that shape a result.
#[derive(Clone, Copy, PartialEq)]
pub struct Style {
    pub rounding: Rounding,
    pub flush: bool,
    saturate: bool,
}

impl Style {
    pub const PLAIN: Self = Self { rounding: Rounding::Nearest, flush: false, saturate: false };
    pub const FLUSHING: Self = Self { flush: true, ..Self::PLAIN };

    pub fn read(d: &mut Decoder) -> Self {
        let rounding = d.choice(Rounding::TO_FLOAT).unwrap_or(Rounding::Nearest);
        Self { rounding, flush: d.flag("ftz"), saturate: d.flag("sat") }
    }

    pub fn output<F: Float>(self, value: Real) -> u64 {
        let raw = value.round::<F>(self.rounding).write();
        let value = F::input(raw, self.flush);
        match value {
            _ if self.saturate => F::nearest(if value > 0.0 { value.min(1.0) } else { 0.0 }).write(),
            0.0 => raw & F::SIGN,
            _ => raw,
        }
    }

    pub fn add<F: Float>(self, a: u64, b: u64) -> u64 {
        self.output::<F>(Real::fma(F::input(a, self.flush), 1.0, F::input(b, self.flush), self.rounding))
    }
}

pub fn arithmetic(d: &mut Decoder) -> Decoded {
    if d.ty()? == Type::F32 { typed::<f32>(d) } else { typed::<f64>(d) }
}

fn typed<F: Float>(d: &mut Decoder) -> Decoded {
    let style = Style::read(d);
    let plain = style == Style::PLAIN;
    match d.name {
        "add" if plain => d.map(|[a, b]| (F::read(a) + F::read(b)).write()),
        "sub" if plain => d.map(|[a, b]| (F::read(a) - F::read(b)).write()),
        "mul" if plain => d.map(|[a, b]| (F::read(a) * F::read(b)).write()),
        "fma" | "mad" if plain => d.map(|[a, b, c]| F::read(a).fma(F::read(b), F::read(c)).write()),
        "neg" if plain => d.map(|[a]| a ^ F::SIGN),
        "abs" if plain => d.map(|[a]| a & !F::SIGN),
        "copysign" => d.map(|[sign, magnitude]| sign & F::SIGN | magnitude & !F::SIGN),
        "add" => d.map(move |[a, b]| style.add::<F>(a, b)),
        "sub" => d.map(move |[a, b]| style.add::<F>(a, b ^ F::SIGN)),
        "mul" => styled::<F, 2>(d, style, |[a, b]| Real::product(a, b)),
        "fma" | "mad" => styled::<F, 3>(d, style, move |[a, b, c]| Real::fma(a, b, c, style.rounding)),
        "min" | "max" => {
            let (is_max, keeps_nan) = (d.name == "max", d.flag("NaN"));
            d.map(move |[a, b]| {
                F::nearest(extremum(F::input(a, style.flush), F::input(b, style.flush), is_max, keeps_nan)).write()
            })
        }
        "div" => match d.one_of(&["approx", "full"]) {
            // The fast form multiplies by a reciprocal, which is zero for a huge divisor.
            Some("approx") => styled::<F, 2>(d, style, |[a, b]| {
                Real::exactly(if b.abs() > 1.0 / F::MIN_NORMAL { a * 0f64.copysign(b) } else { a / b })
            }),
            _ if plain => d.map(|[a, b]| (F::read(a) / F::read(b)).write()),
            _ => styled::<F, 2>(d, style, |[a, b]| Real::quotient(a, b)),
        },
        _ => unary::<F>(d, style),
    }
}

fn unary<F: Float>(d: &mut Decoder, style: Style) -> Decoded {
    let f: fn(f64) -> Real = match (d.name, d.flag("approx")) {
        ("neg", false) => |a| Real::exactly(-a),
        ("abs", false) => |a| Real::exactly(a.abs()),
        ("sqrt", _) => Real::sqrt,
        ("rcp", _) => |a| Real::quotient(1.0, a),
        ("rsqrt", true) => |a| Real::exactly(a.sqrt().recip()),
        ("ex2", true) => |a| Real::exactly(a.exp2()),
        ("lg2", true) => |a| Real::exactly(a.log2()),
        ("sin", true) => |a| Real::exactly(a.sin()),
        ("cos", true) => |a| Real::exactly(a.cos()),
        ("tanh", true) => |a| Real::exactly(a.tanh()),
        _ => return Err("unknown instruction".into()),
    };
    styled::<F, 1>(d, style, move |[a]| f(a))
}

fn styled<F: Float, const N: usize>(
    d: &mut Decoder,
    style: Style,
    f: impl Fn([f64; N]) -> Real + Send + Sync + 'static,
) -> Decoded {
    d.map(move |raw: [u64; N]| style.output::<F>(f(raw.map(|raw| F::input(raw, style.flush)))))
}

/// Negative zero counts as less than zero.
#[inline]
fn extremum(a: f64, b: f64, is_max: bool, keeps_nan: bool) -> f64 {
    let picks_a = match (a.is_nan(), b.is_nan()) {
        (false, false) => a.total_cmp(&b).is_gt() == is_max,
        (a_is_nan, _) => a_is_nan == keeps_nan,
    };
    if picks_a { a } else { b }
}
