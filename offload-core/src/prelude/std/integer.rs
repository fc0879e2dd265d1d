// The methods of integers.

/// The types of the same width.
trait Twins {
    type Signed;
    type Unsigned;
}

impl Twins for i8 {
    type Signed = i8;
    type Unsigned = u8;
}

impl Twins for u8 {
    type Signed = i8;
    type Unsigned = u8;
}

impl Twins for i16 {
    type Signed = i16;
    type Unsigned = u16;
}

impl Twins for u16 {
    type Signed = i16;
    type Unsigned = u16;
}

impl Twins for i32 {
    type Signed = i32;
    type Unsigned = u32;
}

impl Twins for u32 {
    type Signed = i32;
    type Unsigned = u32;
}

impl Twins for i64 {
    type Signed = i64;
    type Unsigned = u64;
}

impl Twins for u64 {
    type Signed = i64;
    type Unsigned = u64;
}

impl Twins for i128 {
    type Signed = i128;
    type Unsigned = u128;
}

impl Twins for u128 {
    type Signed = i128;
    type Unsigned = u128;
}

impl Twins for isize {
    type Signed = isize;
    type Unsigned = usize;
}

impl Twins for usize {
    type Signed = isize;
    type Unsigned = usize;
}

/// Multiplies `product` by `square` to the power of `bits`, from the lowest bit up.
fn power<T>(mut square: T, mut bits: u32, mut product: T, times: impl Fn(T, T) -> T) -> T {
    if bits & 1 == 1 {
        product = times(product, square);
    }
    if is_constant(bits) {
        return if bits > 1 { power(times(square, square), bits >> 1, product, times) } else { product };
    }
    while bits > 1 {
        (square, bits) = (times(square, square), bits >> 1);
        if bits & 1 == 1 {
            product = times(product, square);
        }
    }
    product
}

impl<T: Integer> T {
    const SIGNED: bool = !(0 as T) < 0;
    pub const BITS: u32 = 8 * size_of::<T>() as u32;
    pub const MIN: T = if T::SIGNED { 1 << (T::BITS - 1) } else { 0 };
    pub const MAX: T = !T::MIN;

    pub fn min_value() -> T {
        T::MIN
    }

    pub fn max_value() -> T {
        T::MAX
    }

    pub fn wrapping_add(self, other: T) -> T;
    pub fn wrapping_sub(self, other: T) -> T;
    pub fn wrapping_mul(self, other: T) -> T;
    pub fn wrapping_neg(self) -> T;
    pub fn saturating_add(self, other: T) -> T;
    pub fn saturating_sub(self, other: T) -> T;
    pub fn swap_bytes(self) -> T;
    pub fn reverse_bits(self) -> T;

    /// Whether this is the one quotient that does not fit.
    fn div_overflows(self, other: T) -> bool {
        T::SIGNED & (self == T::MIN) & (other == !0)
    }

    pub fn wrapping_div(self, other: T) -> T {
        self / if self.div_overflows(other) { 1 } else { other }
    }

    pub fn wrapping_rem(self, other: T) -> T {
        self % if self.div_overflows(other) { 1 } else { other }
    }

    pub fn wrapping_shl(self, amount: u32) -> T {
        self << amount
    }

    pub fn wrapping_shr(self, amount: u32) -> T {
        self >> amount
    }

    pub fn wrapping_pow(self, exponent: u32) -> T {
        power(self, exponent, 1, T::wrapping_mul)
    }

    pub fn overflowing_add(self, other: T) -> (T, bool) {
        (self + other, add_overflows(self, other))
    }

    pub fn overflowing_sub(self, other: T) -> (T, bool) {
        (self - other, if T::SIGNED { sub_overflows(self, other) } else { self < other })
    }

    pub fn overflowing_mul(self, other: T) -> (T, bool) {
        (self * other, mul_overflows(self, other))
    }

    pub fn overflowing_neg(self) -> (T, bool) {
        T::overflowing_sub(0, self)
    }

    pub fn checked_add(self, other: T) -> Option<T> {
        unless_overflowed(self.overflowing_add(other))
    }

    pub fn checked_sub(self, other: T) -> Option<T> {
        unless_overflowed(self.overflowing_sub(other))
    }

    pub fn checked_mul(self, other: T) -> Option<T> {
        unless_overflowed(self.overflowing_mul(other))
    }

    pub fn checked_neg(self) -> Option<T> {
        T::checked_sub(0, self)
    }

    pub fn checked_div(self, other: T) -> Option<T> {
        if other != 0 && !self.div_overflows(other) { Some(self / other) } else { None }
    }

    pub fn checked_rem(self, other: T) -> Option<T> {
        if other != 0 && !self.div_overflows(other) { Some(self % other) } else { None }
    }

    pub fn checked_shl(self, amount: u32) -> Option<T> {
        (amount < T::BITS).then_some(self << amount)
    }

    pub fn checked_shr(self, amount: u32) -> Option<T> {
        (amount < T::BITS).then_some(self >> amount)
    }

    pub fn checked_pow(self, exponent: u32) -> Option<T> {
        power(Some(self), exponent, Some(1), |a, b| a?.checked_mul(b?))
    }

    pub fn saturating_mul(self, other: T) -> T {
        self.checked_mul(other).unwrap_or(if (self < 0) == (other < 0) { T::MAX } else { T::MIN })
    }

    pub fn saturating_pow(self, exponent: u32) -> T {
        self.checked_pow(exponent).unwrap_or(if self < 0 && exponent % 2 == 1 { T::MIN } else { T::MAX })
    }

    #[rustc_inherit_overflow_checks]
    pub fn pow(self, exponent: u32) -> T {
        power(self, exponent, 1, |a, b| a * b)
    }

    pub fn rem_euclid(self, other: T) -> T {
        let rest = self % other;
        if T::SIGNED && rest < 0 { rest + other.wrapping_abs() } else { rest }
    }

    pub fn div_euclid(self, other: T) -> T {
        let quotient = self / other;
        if T::SIGNED && self % other < 0 { quotient - other.signum() } else { quotient }
    }

    pub fn abs_diff(self, other: T) -> <T as Twins>::Unsigned {
        (greater(self, other) - lesser(self, other)) as _
    }

    /// Rounds towards zero.
    pub fn midpoint(self, other: T) -> T {
        let floor = (self & other) + ((self ^ other) >> 1);
        floor + (floor < 0) as T * ((self ^ other) & 1)
    }

    pub fn count_ones(self) -> u32 {
        ones(self) as u32
    }

    pub fn count_zeros(self) -> u32 {
        ones(!self) as u32
    }

    pub fn leading_zeros(self) -> u32 {
        zeros_above(self) as u32
    }

    pub fn leading_ones(self) -> u32 {
        zeros_above(!self) as u32
    }

    pub fn trailing_zeros(self) -> u32 {
        zeros_below(self) as u32
    }

    pub fn trailing_ones(self) -> u32 {
        zeros_below(!self) as u32
    }

    pub fn rotate_left(self, amount: u32) -> T {
        let bits = self as <T as Twins>::Unsigned;
        (bits << amount | bits >> amount.wrapping_neg()) as T
    }

    pub fn rotate_right(self, amount: u32) -> T {
        self.rotate_left(amount.wrapping_neg())
    }

    pub fn ilog2(self) -> u32 {
        assert!(self > 0, "argument of integer logarithm must be positive");
        T::BITS - 1 - self.leading_zeros()
    }

    pub fn checked_ilog2(self) -> Option<u32> {
        (self > 0).then(|| self.ilog2())
    }

    pub fn ilog(self, base: T) -> u32 {
        assert!(base >= 2, "base of integer logarithm must be at least 2");
        assert!(self > 0, "argument of integer logarithm must be positive");
        let (mut rest, mut digits) = (self, 0);
        while rest >= base {
            (rest, digits) = (rest / base, digits + 1);
        }
        digits
    }

    pub fn ilog10(self) -> u32 {
        self.ilog(10)
    }

    pub fn checked_ilog10(self) -> Option<u32> {
        (self > 0).then(|| self.ilog10())
    }

    pub fn isqrt(self) -> T {
        assert!(self >= 0, "argument of integer square root cannot be negative");
        let (square, mut root) = (self as <T as Twins>::Unsigned, 0);
        for bit in (0..T::BITS / 2).rev() {
            let trial: <T as Twins>::Unsigned = root | 1 << bit;
            root = if trial * trial <= square { trial } else { root };
        }
        root as T
    }

    pub fn to_le(self) -> T {
        self
    }

    pub fn to_be(self) -> T {
        self.swap_bytes()
    }

    pub fn from_le(value: T) -> T {
        value
    }

    pub fn from_be(value: T) -> T {
        value.swap_bytes()
    }

    pub fn to_le_bytes(self) -> [u8; size_of::<T>()] {
        array_from_fn(|k| (self >> (8 * k)) as u8)
    }

    pub fn to_be_bytes(self) -> [u8; size_of::<T>()] {
        self.swap_bytes().to_le_bytes()
    }

    pub fn to_ne_bytes(self) -> [u8; size_of::<T>()] {
        self.to_le_bytes()
    }

    pub fn from_le_bytes(bytes: [u8; size_of::<T>()]) -> T {
        joined(&bytes)
    }

    pub fn from_be_bytes(bytes: [u8; size_of::<T>()]) -> T {
        T::from_le_bytes(bytes).swap_bytes()
    }

    pub fn from_ne_bytes(bytes: [u8; size_of::<T>()]) -> T {
        T::from_le_bytes(bytes)
    }
}

fn unless_overflowed<T>((value, overflowed): (T, bool)) -> Option<T> {
    if overflowed { None } else { Some(value) }
}

/// The number with these bytes, the lowest first.
fn joined<T>(bytes: &[u8]) -> T {
    match bytes {
        [] => 0,
        [lowest, rest @ ..] => *lowest as T | joined::<T>(rest) << 8,
    }
}

impl<T: Signed> T {
    pub fn wrapping_abs(self) -> T;

    /// The negation is there for its check.
    #[rustc_inherit_overflow_checks]
    pub fn abs(self) -> T {
        let _ = -self;
        self.wrapping_abs()
    }

    pub fn checked_abs(self) -> Option<T> {
        (self != T::MIN).then_some(self.wrapping_abs())
    }

    pub fn saturating_abs(self) -> T {
        self.checked_abs().unwrap_or(T::MAX)
    }

    pub fn saturating_neg(self) -> T {
        T::saturating_sub(0, self)
    }

    pub fn unsigned_abs(self) -> <T as Twins>::Unsigned {
        self.wrapping_abs() as _
    }

    pub fn cast_unsigned(self) -> <T as Twins>::Unsigned {
        self as _
    }

    pub fn signum(self) -> T {
        (self > 0) as T - (self < 0) as T
    }

    pub fn is_positive(self) -> bool {
        self > 0
    }

    pub fn is_negative(self) -> bool {
        self < 0
    }
}

impl<T: Unsigned> T {
    pub fn div_ceil(self, other: T) -> T {
        self / other + (self % other != 0) as T
    }

    pub fn is_multiple_of(self, other: T) -> bool {
        if other == 0 { self == 0 } else { self % other == 0 }
    }

    #[rustc_inherit_overflow_checks]
    pub fn next_multiple_of(self, other: T) -> T {
        let rest = self % other;
        self + if rest == 0 { 0 } else { other.wrapping_sub(rest) }
    }

    pub fn is_power_of_two(self) -> bool {
        ones(self) == 1
    }

    #[rustc_inherit_overflow_checks]
    pub fn next_power_of_two(self) -> T {
        let below = if self <= 1 { 0 } else { T::MAX.wrapping_shr(self.wrapping_sub(1).leading_zeros()) };
        below + 1
    }

    pub fn cast_signed(self) -> <T as Twins>::Signed {
        self as _
    }

    pub fn wrapping_add_signed(self, other: <T as Twins>::Signed) -> T {
        self + other as T
    }

    pub fn checked_add_signed(self, other: <T as Twins>::Signed) -> Option<T> {
        (add_overflows(self, other as T) == (other < 0)).then_some(self + other as T)
    }

    pub fn saturating_add_signed(self, other: <T as Twins>::Signed) -> T {
        self.checked_add_signed(other).unwrap_or(if other < 0 { 0 } else { T::MAX })
    }
}

trait Character {}
impl Character for u8 {}
impl Character for char {}

impl<T: Character> T {
    fn is_between(&self, first: u8, last: u8) -> bool {
        (*self >= first as T) & (*self <= last as T)
    }

    pub fn is_ascii(&self) -> bool {
        self.is_between(0, 127)
    }

    pub fn is_ascii_digit(&self) -> bool {
        self.is_between(b'0', b'9')
    }

    pub fn is_ascii_lowercase(&self) -> bool {
        self.is_between(b'a', b'z')
    }

    pub fn is_ascii_uppercase(&self) -> bool {
        self.is_between(b'A', b'Z')
    }

    pub fn is_ascii_alphabetic(&self) -> bool {
        self.is_ascii_lowercase() | self.is_ascii_uppercase()
    }

    pub fn is_ascii_alphanumeric(&self) -> bool {
        self.is_ascii_alphabetic() | self.is_ascii_digit()
    }

    pub fn is_ascii_hexdigit(&self) -> bool {
        self.is_ascii_digit() | self.is_between(b'a', b'f') | self.is_between(b'A', b'F')
    }

    pub fn is_ascii_graphic(&self) -> bool {
        self.is_between(b'!', b'~')
    }

    pub fn is_ascii_punctuation(&self) -> bool {
        self.is_ascii_graphic() & !self.is_ascii_alphanumeric()
    }

    pub fn eq_ignore_ascii_case(&self, other: &T) -> bool {
        self.to_ascii_lowercase() == other.to_ascii_lowercase()
    }

    pub fn is_ascii_whitespace(&self) -> bool {
        matches!(*self as u32, 9 | 10 | 12 | 13 | 32)
    }

    pub fn to_ascii_lowercase(&self) -> T {
        if self.is_ascii_uppercase() { (*self as u8 + 32) as T } else { *self }
    }

    pub fn to_ascii_uppercase(&self) -> T {
        if self.is_ascii_lowercase() { (*self as u8 - 32) as T } else { *self }
    }
}
