//! What LLVM leaves to a library, other than the float functions of std.

macro_rules! powers {
    ($($name:ident $float:ty),*) => {$(
        /// Multiplies in the order of compiler-rt, which plain Rust calls.
        pub fn $name(mut base: $float, exponent: i32) -> $float {
            let (mut rest, mut product) = (exponent.unsigned_abs(), 1.0);
            while rest > 0 {
                product = if rest & 1 == 1 { product * base } else { product };
                (rest, base) = (rest / 2, base * base);
            }
            if exponent < 0 { 1.0 / product } else { product }
        }
    )*};
}

powers!(powi_f32 f32, powi_f64 f64);

/// `memcmp`
///
/// # Safety
///
/// Both must have `len` bytes.
pub unsafe fn compare_bytes(a: *const u8, b: *const u8, len: usize) -> i32 {
    for at in 0..len {
        // SAFETY: the caller vouches for it.
        let (a, b) = unsafe { (*a.add(at), *b.add(at)) };
        if a != b {
            return i32::from(a) - i32::from(b);
        }
    }
    0
}
