//! What the fuzzer's generated programs link: it runs one of them with and without its attributes, and compares.

mod stopwatch;

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};

use offload_rt::{Settings, Simd, record};
pub use offload_suite::Random;
pub use stopwatch::{Job, NO_SLOWER, race};

/// What a program prints if a parallel kernel ran at any of its sizes.
pub const LAUNCHED: &str = "launched";

/// The signature of every program: `n`, `m`, `k`, the row length `w`, a scalar, and the arrays `a`, `b`, `c`, `u` and
/// `picks`.
pub type Function<T, U> =
    fn(usize, usize, usize, usize, T, &mut [T], &mut [T], &[T], &mut [U], &[usize]) -> ([T; 3], U, [usize; 2]);

/// How a program's results are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Bits,
    /// `min` and `max` leave the sign of a zero open.
    Values,
    /// Sums may be reordered. The inputs are whole numbers, so that changes nothing while the results stay small.
    WholeNumbers,
}

pub trait Number: Copy + Debug + PartialEq {
    fn random(random: &mut Random, rule: Rule) -> Self;

    fn as_float(self) -> f64;
}

macro_rules! numbers {
    ($($type:ty),* => |$random:ident, $rule:pat_param| $value:expr) => {$(
        impl Number for $type {
            fn random($random: &mut Random, $rule: Rule) -> Self {
                ($value) as Self
            }

            fn as_float(self) -> f64 {
                self as f64
            }
        }
    )*};
}

numbers!(u8, i8, u16, i16, u32, i32, u64, i64 => |random, _| match random.below(40) {
    0 => random.bits(),
    _ => random.below(12) as u64,
});
numbers!(f32, f64 => |random, rule| match (rule, random.below(4000)) {
    (Rule::WholeNumbers, _) | (_, 4..400) => random.below(7) as f64 - 3.0,
    (_, special @ 0..4) => [f64::NAN, f64::INFINITY, -0.0, 1e-41][special],
    _ => 4.0 * random.unit() - 2.0,
});

/// Everything that a call can change.
struct Outcome<T, U> {
    of_t: [(&'static str, Vec<T>); 3],
    of_u: [(&'static str, Vec<U>); 2],
    positions: [usize; 2],
}

/// Panics at the first difference. `depth` is how deeply the program's loops nest, which sets the sizes.
pub fn compare<T: Number, U: Number>(offloaded: Function<T, U>, plain: Function<T, U>, depth: usize, rule: Rule) {
    let large: usize = [5003, 150, 40, 17][depth - 1];
    let shapes =
        [[0; 3], [1; 3], [2, 3, 0], [5, 4, 3], [16; 3], [large, 3, 2], [2, large, 7], [large, large - 3, large / 2]];
    let mut has_launched = false;
    for (case, [n, m, k]) in shapes.into_iter().enumerate() {
        let roomy = n.max(m).max(k).max(4) + 4;
        // With the tight row length, subscripts can spill into the next row. With the short arrays, they can panic.
        let w = if case == 4 { m } else { roomy };
        let len = if case == 3 { 11 } else { roomy.pow(depth.min(3) as u32).max(3 * roomy).max(256) };
        let call = |function: Function<T, U>| {
            let mut random = Random(case as u64);
            let [mut a, mut b, c] =
                [(); 3].map(|()| (0..len).map(|_| T::random(&mut random, rule)).collect::<Vec<_>>());
            let mut u: Vec<U> = (0..len).map(|_| U::random(&mut random, rule)).collect();
            let picks: Vec<usize> = (0..len).map(|_| random.below(len.min(200))).collect();
            let s = T::random(&mut random, rule);
            let (scalars, count, positions) = quietly(|| function(n, m, k, w, s, &mut a, &mut b, &c, &mut u, &picks))?;
            let of_t = [("a", a), ("b", b), ("[total, last, best]", scalars.to_vec())];
            Ok(Outcome { of_t, of_u: [("u", u), ("count", vec![count])], positions })
        };

        let simd = Simd::all().nth((case + depth) % 4).unwrap_or_else(Simd::best);
        let (got, reports) = record(|| Settings::current().simd(simd).scope(|| call(offloaded)));
        has_launched |= reports.iter().any(|report| report.parallel_kernels > 0);
        if let Some(difference) = difference(got, call(plain), rule) {
            panic!("with n = {n}, m = {m}, k = {k}, w = {w}, {len} elements and {simd:?}: {difference}");
        }
    }
    if has_launched {
        println!("{LAUNCHED}");
    }
}

/// The result of `body`, or the message of its panic, which is not printed.
fn quietly<R>(body: impl FnOnce() -> R) -> Result<R, String> {
    let hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(|_| ()));
    let result = catch_unwind(AssertUnwindSafe(body));
    std::panic::set_hook(hook);
    result.map_err(offload_suite::message_of)
}

type Run<T, U> = Result<Outcome<T, U>, String>;

fn difference<T: Number, U: Number>(got: Run<T, U>, want: Run<T, U>, rule: Rule) -> Option<String> {
    let (got, want) = match (got, want) {
        (Ok(got), Ok(want)) => (got, want),
        // Where two checks fail, either may be the one reported. A fault of the device is never right.
        (Err(got), Err(_)) if !got.starts_with("offload:") => return None,
        (got, want) => {
            return Some(format!("it panics with {:?}, and the plain code with {:?}", got.err(), want.err()));
        }
    };
    let mut values = want.of_t.iter().flat_map(|(_, values)| values);
    if rule == Rule::WholeNumbers && !values.all(|value| value.as_float().abs() < 1e12) {
        return None;
    }
    let positions = (got.positions != want.positions)
        .then(|| format!("[at, cursor] is {:?}, not {:?}", got.positions, want.positions));
    first_difference(&got.of_t, &want.of_t, rule)
        .or_else(|| first_difference(&got.of_u, &want.of_u, rule))
        .or(positions)
}

fn first_difference<T: Number>(got: &[(&str, Vec<T>)], want: &[(&str, Vec<T>)], rule: Rule) -> Option<String> {
    let agree = |a: T, b: T| {
        let (x, y) = (a.as_float(), b.as_float());
        (x.is_nan() && y.is_nan()) || (a == b && (rule != Rule::Bits || x.to_bits() == y.to_bits()))
    };
    got.iter().zip(want).find_map(|((name, got), (_, want))| {
        let at = got.iter().zip(want).position(|(&a, &b)| !agree(a, b))?;
        Some(format!("{name}[{at}] is {:?}, not {:?}", got[at], want[at]))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const IDLE: Function<f32, u8> = |_, _, _, _, s, _, _, _, _, _| ([s; 3], 0, [0; 2]);

    #[test]
    fn equal_programs_agree() {
        compare(IDLE, IDLE, 1, Rule::Bits);
    }

    #[test]
    #[should_panic(expected = "b[7] is")]
    fn one_wrong_bit_is_found() {
        let flip: Function<f32, u8> = |_, _, _, _, s, _, b, _, _, _| {
            b[7] = f32::from_bits(b[7].to_bits() ^ 1);
            ([s; 3], 0, [0; 2])
        };
        compare(flip, IDLE, 1, Rule::Bits);
    }

    #[test]
    #[should_panic(expected = "it panics with Some")]
    fn a_panic_on_one_side_is_found() {
        compare(|_, _, _, _, _, _, _, _, _, _| panic!("only here"), IDLE, 1, Rule::Bits);
    }
}
