use std::iter::Sum;
use std::ops::{Add, Deref, DerefMut, Index, IndexMut, Mul, MulAssign, Neg};

use offload_rt::offload;
use offload_suite::matches_plain;

use crate::{LEN, filled, floats, ints};

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
struct Complex<T> {
    re: T,
    im: T,
}

impl<T: Add<Output = T>> Add for Complex<T> {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

impl Mul<Complex<f32>> for f32 {
    type Output = Complex<f32>;
    fn mul(self, z: Complex<f32>) -> Self::Output {
        Complex { re: self * z.re, im: self * z.im }
    }
}

impl<'a> Mul<&'a Complex<f32>> for &'a Complex<f32> {
    type Output = Complex<f32>;
    fn mul(self, z: &Complex<f32>) -> Complex<f32> {
        Complex { re: self.re * z.re - self.im * z.im, im: self.re * z.im + self.im * z.re }
    }
}

impl<T: MulAssign + Copy> MulAssign<T> for Complex<T> {
    fn mul_assign(&mut self, factor: T) {
        self.re *= factor;
        self.im *= factor;
    }
}

impl<T: Neg<Output = T>> Neg for Complex<T> {
    type Output = Self;
    fn neg(self) -> Self {
        Complex { re: -self.re, im: -self.im }
    }
}

impl<T: Default> From<T> for Complex<T> {
    fn from(re: T) -> Self {
        Complex { re, im: T::default() }
    }
}

impl Sum for Complex<f32> {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::default(), Add::add)
    }
}

#[test]
fn operators_and_conversions() {
    #[offload]
    fn run(xs: &[f32], out: &mut [Complex<f32>]) {
        #[parallel]
        for (i, o) in out.iter_mut().enumerate() {
            let mut z = Complex { im: 1.5, ..xs[i].into() };
            z *= 0.5;
            let total: Complex<f32> = xs[..i % 4].iter().map(|&x| Complex::from(x)).sum();
            *o = if z < total || z == total { 2.0 * -z } else { &z * &z + total };
        }
    }
    matches_plain(|| filled(LEN, |out| run(&floats(LEN), out)));
}

#[test]
fn traits_and_generics() {
    trait Curve {
        const ORDER: u32;
        type Value: Into<i64>;
        fn at(&self, x: i32) -> Self::Value;
        fn twice(&self, x: i32) -> i64 {
            self.at(x).into() * 2 + i64::from(Self::ORDER)
        }
    }
    struct Line(i32);
    struct Power<const N: u32>;
    impl Curve for Line {
        const ORDER: u32 = 1;
        type Value = i32;
        fn at(&self, x: i32) -> i32 {
            self.0 * x
        }
    }
    impl<const N: u32> Curve for Power<N> {
        const ORDER: u32 = N;
        type Value = i64;
        fn at(&self, x: i32) -> i64 {
            (x as i64).pow(N)
        }
        fn twice(&self, x: i32) -> i64 {
            -self.at(x)
        }
    }
    fn both<A, B: Curve>(a: &A, b: B, x: i32) -> i64
    where
        A: Curve,
    {
        a.twice(x) + <B as Curve>::twice(&b, x) + B::ORDER as i64
    }
    #[offload]
    fn run(line: &Line, xs: &[i32], out: &mut [i64]) {
        #[parallel]
        for i in 0..xs.len() {
            out[i] = both(line, Power::<3>, xs[i]);
        }
    }
    matches_plain(|| filled(LEN, |out| run(&Line(7), &ints(LEN), out)));
}

#[test]
fn index_and_deref() {
    struct Row(Vec<i32>);
    impl Deref for Row {
        type Target = Vec<i32>;
        fn deref(&self) -> &Vec<i32> {
            &self.0
        }
    }
    impl DerefMut for Row {
        fn deref_mut(&mut self) -> &mut Vec<i32> {
            &mut self.0
        }
    }
    struct Table<'a> {
        width: usize,
        cells: &'a mut [i32],
    }
    impl Index<usize> for Table<'_> {
        type Output = [i32];
        fn index(&self, y: usize) -> &[i32] {
            &self.cells[y * self.width..][..self.width]
        }
    }
    impl IndexMut<usize> for Table<'_> {
        fn index_mut(&mut self, y: usize) -> &mut [i32] {
            &mut self.cells[y * self.width..(y + 1) * self.width]
        }
    }
    #[offload]
    fn run(table: &mut Table, row: &mut Row) {
        #[parallel]
        for y in 0..row.len() {
            for x in 0..table.width {
                table[y][x] += row[y] * x as i32;
            }
            row[y] = table[y][1];
        }
    }
    matches_plain(|| {
        let (mut cells, mut row) = (ints(5 * LEN), Row(ints(LEN)));
        run(&mut Table { width: 5, cells: &mut cells }, &mut row);
        (cells, row.0)
    });
}

#[test]
fn constants_and_statics() {
    type Word = u32;
    const BITS: usize = 8;
    const fn table() -> [Word; 1 << BITS] {
        let (mut table, mut n) = ([0; 1 << BITS], 0);
        while n < table.len() {
            let (mut crc, mut k) = (n as Word, 0);
            while k < BITS {
                crc = if crc & 1 == 1 { 0xEDB8_8320 ^ (crc >> 1) } else { crc >> 1 };
                k += 1;
            }
            table[n] = crc;
            n += 1;
        }
        table
    }
    static CRC: [Word; 256] = table();
    const LETTERS: &[u8] = b"ACGT";
    const STEPS: &[(i32, u8)] = &[(-1, 2), (5, 3)];
    #[offload]
    fn run(xs: &[i32], out: &mut [Word]) {
        #[parallel]
        for i in 0..xs.len() {
            out[i] = CRC[xs[i] as u8 as usize] ^ LETTERS[i % LETTERS.len()] as Word;
            for &(step, shift) in STEPS {
                out[i] ^= ((xs[i] + step) << shift) as Word;
            }
        }
    }
    matches_plain(|| filled(LEN, |out| run(&ints(LEN), out)));
}

#[test]
fn closures_and_function_values() {
    fn twice(f: impl Fn(i32) -> i32, x: i32) -> i32 {
        f(f(x))
    }
    fn adder(amount: i32) -> impl Fn(i32) -> i32 {
        move |x| x + amount
    }
    fn each<F: FnMut(usize)>(count: usize, mut body: F) {
        (0..count).for_each(&mut body);
    }
    fn through(f: &dyn Fn(i32) -> i32, g: fn(i32) -> i32, x: i32) -> i32 {
        g(f(x))
    }
    #[offload]
    fn run(xs: &[i32], scale: i32, out: &mut [i32]) {
        let scaled = |i: usize| xs[i] * scale;
        #[parallel]
        for i in 0..xs.len() {
            let mut total = twice(adder(scaled(i)), 1);
            each(i % 3, |k| total += xs[k]);
            out[i] = through(&|x| x - scale, i32::abs, total);
        }
    }
    matches_plain(|| filled(LEN, |out| run(&ints(LEN), 3, out)));
}

#[test]
fn a_function_that_is_chosen_at_run_time() {
    #[offload]
    fn run(mode: u8, xs: &mut [i32]) {
        let change: fn(i32) -> i32 = match mode {
            0 => i32::abs,
            1 => |x| x * x,
            _ => i32::signum,
        };
        #[parallel]
        for x in xs {
            *x = change(*x);
        }
    }
    matches_plain(|| {
        [0, 1, 2].map(|mode| {
            filled(LEN, |xs| {
                xs.copy_from_slice(&ints(LEN));
                run(mode, xs)
            })
        })
    });
}

#[test]
fn macros() {
    macro_rules! largest {
        ($only:expr) => { $only };
        ($first:expr, $($rest:expr),+) => {{
            let x = $first;
            x.max(largest!($($rest),+))
        }};
    }
    macro_rules! each {
        ($i:ident in $len:expr => $body:block) => {
            for $i in 0..$len $body
        };
    }
    #[offload]
    fn run(xs: &[i32], out: &mut [i32]) {
        each!(i in xs.len() => {
            let x = xs[i];
            out[i] = largest!(0i32, -x - 9, x * 2) + matches!(x, 1..=9 | -3) as i32 + cfg!(windows) as i32;
        });
    }
    matches_plain(|| filled(LEN, |out| run(&ints(LEN), out)));
}

#[test]
fn recursion() {
    fn halves(xs: &[i32], depth: u32) -> i32 {
        if depth == 0 {
            return xs.iter().sum();
        }
        let (left, right) = xs.split_at(xs.len() / 2);
        halves(left, depth - 1) - halves(right, depth - 1)
    }
    fn gcd(a: u32, b: u32) -> u32 {
        if b == 0 { a } else { gcd(b, a % b) }
    }
    #[offload]
    fn run(xs: &[i32], out: &mut [i32]) {
        #[parallel]
        for i in 0..xs.len() {
            out[i] = halves(&xs[i..], 2) + gcd(i as u32 * 13, 360) as i32;
        }
    }
    matches_plain(|| filled(LEN, |out| run(&ints(LEN), out)));
}

#[test]
fn recursion_on_a_stack() {
    struct Node {
        value: i32,
        children: std::ops::Range<usize>,
    }
    fn fibonacci(n: i32) -> i32 {
        if n < 2 { n } else { fibonacci(n - 1) + fibonacci(n - 2) }
    }
    fn deepest(tree: &[Node], at: usize, visits: &mut i32) -> Option<(i32, u8)> {
        *visits += 1;
        let mut best = (tree[at].value.checked_rem(at as i32 % 13)?, 0);
        for child in tree[at].children.clone() {
            best = best.max(below(tree, child, visits).unwrap_or_default());
        }
        Some(best)
    }
    fn below(tree: &[Node], at: usize, visits: &mut i32) -> Option<(i32, u8)> {
        deepest(tree, at, visits).map(|(value, depth)| (value, depth + 1))
    }
    #[offload]
    fn run(tree: &[Node], out: &mut [(i32, Option<(i32, u8)>)]) {
        #[parallel]
        for i in 0..tree.len() {
            let mut visits = fibonacci(tree[i].value % 9);
            let found = deepest(tree, i, &mut visits);
            out[i] = (visits, found);
        }
    }
    let node = |(at, value)| Node { value, children: 2 * at + 1..LEN.min(2 * at + 3) };
    let tree: Vec<_> = ints(LEN).into_iter().enumerate().map(node).collect();
    matches_plain(|| filled(LEN, |out| run(&tree, out)));
}

#[test]
fn a_full_stack_grows() {
    fn triangle(n: u32) -> u32 {
        if n == 0 { 0 } else { triangle(n - 1) + n }
    }
    #[offload]
    fn run(xs: &mut [u32]) {
        xs.iter_mut().for_each(|x| *x = triangle(*x));
    }
    matches_plain(|| {
        let mut xs = [3, 2000];
        run(&mut xs);
        xs
    });
}

#[test]
fn loops_in_a_helper() {
    fn scale(row: &mut [f32], by: f32) {
        row.iter_mut().for_each(|value| *value *= by);
    }
    #[offload]
    fn run(a: &mut [f32], b: &mut [f32]) {
        scale(a, 2.0);
        scale(&mut b[1..], 0.3);
    }
    matches_plain(|| {
        let (mut a, mut b) = (floats(LEN), floats(9));
        run(&mut a, &mut b);
        (a, b)
    });
}

#[test]
fn listed_types_and_const_parameters() {
    #[offload(types(T = [f32, i32]))]
    fn run<T: Copy + Mul<Output = T> + Sum, const N: usize>(rows: &[[T; N]], weights: &[T; N]) -> Vec<T> {
        rows.iter().map(|row| (0..N).map(|k| row[k] * weights[k]).sum()).collect()
    }
    matches_plain(|| (run(&[[1.5f32, 2.0, 0.1]; LEN], &[0.3, 7.0, 2.0]), run(&[[4, -5]; LEN], &[2, 3])));
}

#[test]
fn num_traits() {
    use num_traits::{Float, NumCast, ToPrimitive};
    #[offload(types(T = [f32, f64]))]
    fn run<T: Float>(xs: &[T], out: &mut [i32]) {
        #[parallel]
        for (i, (o, x)) in out.iter_mut().zip(xs).enumerate() {
            let scaled = x.abs().sqrt().max(T::one()) * T::from(i).unwrap() + T::epsilon() - T::zero();
            *o = scaled.to_u8().map_or(-1, <i32 as From<u8>>::from)
                + <i8 as NumCast>::from(i * 2).and_then(|it| it.to_i32()).unwrap_or(0);
        }
    }
    let wide: Vec<f64> = floats(LEN).into_iter().map(Into::into).collect();
    matches_plain(|| (filled(LEN, |out| run(&floats(LEN), out)), filled(LEN, |out| run(&wide, out))));
}

/// A test that a loop with this value for each `x` is offloaded.
macro_rules! offloaded {
    ($($name:ident: |$x:ident| $value:expr;)*) => {$(
        #[test]
        fn $name() {
            #[offload]
            fn run(xs: &[i32], out: &mut [i32]) {
                for (o, &$x) in out.iter_mut().zip(xs) {
                    *o = $value;
                }
            }
            matches_plain(|| filled(LEN, |out| run(&ints(LEN), out)));
        }
    )*};
}

struct Doubler<'a>(&'a mut i32);

impl Drop for Doubler<'_> {
    fn drop(&mut self) {
        *self.0 *= 2;
    }
}

trait Shape {
    fn area(&self) -> i32;
}

impl Shape for i32 {
    fn area(&self) -> i32 {
        self * self
    }
}

offloaded! {
    destructors: |x| { let mut own = x; *Doubler(&mut own).0 += 1; own };
    a_trait_object_that_the_loop_makes: |x| (&x as &dyn Shape).area();
    a_raw_pointer_that_the_loop_makes: |x| unsafe { *(&x as *const i32) };
    a_reference_that_moves_to_another_array: |x| {
        let (a, b) = (vec![x; 50], vec![1; 60]);
        let mut current = &a;
        (0..x).for_each(|k| if k % 3 == 0 { current = &b });
        current[3]
    };
}

#[test]
fn functions_and_types_that_the_caller_chooses() {
    #[offload]
    fn run<T: Copy>(xs: &[T], change: impl Fn(T) -> T, out: &mut [T]) {
        for i in 0..xs.len() {
            out[i] = change(xs[i]);
        }
    }
    let step = ints(1)[0];
    matches_plain(|| filled(LEN, |out| run(&ints(LEN), |x| x + step, out)));
    matches_plain(|| filled(LEN, |out| run(&ints(LEN), |x| x * step, out)));
    matches_plain(|| filled(LEN, |out| run(&floats(LEN), f32::abs, out)));
}
