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

macro_rules! comparisons {
    ($($name:ident $unit:ty),*) => {$(
        /// `memcmp`, for so many units.
        ///
        /// # Safety
        ///
        /// Both must be that long.
        pub unsafe fn $name(a: *const $unit, b: *const $unit, len: usize) -> i32 {
            for at in 0..len {
                // SAFETY: the caller vouches for it.
                let (a, b) = unsafe { (a.add(at).read_unaligned(), b.add(at).read_unaligned()) };
                if a != b {
                    return if a.to_be() < b.to_be() { -1 } else { 1 };
                }
            }
            0
        }
    )*};
}

comparisons!(compare_u8 u8, compare_u16 u16, compare_u32 u32, compare_u64 u64);

/// `memchr`, with `len` for none.
///
/// # Safety
///
/// There must be so many bytes.
pub unsafe fn position_u8(byte: u8, bytes: *const u8, len: usize) -> usize {
    for at in 0..len {
        // SAFETY: the caller vouches for it.
        if unsafe { *bytes.add(at) } == byte {
            return at;
        }
    }
    len
}
