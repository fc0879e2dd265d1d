//! Between the user's values and the scalars and flat arrays that a region works on.

use std::alloc::{Layout, alloc_zeroed};
use std::mem::{ManuallyDrop, transmute_copy};

use crate::Buffer;

/// A primitive type, which travels in a slot as its bits.
///
/// # Safety
///
/// Zero must be a valid value.
pub unsafe trait Scalar: Copy + std::fmt::Debug + 'static {
    /// The relative difference that `OFFLOAD_VERIFY` allows an approximate float. Zero for other types.
    const TOLERANCE: f64 = 0.0;

    /// With the bits beyond the type's width clear.
    fn to_slot(self) -> u128;

    /// Ignores the bits beyond the type's width.
    fn from_slot(bits: u128) -> Self;

    /// Its value, unless it is not a number.
    fn as_number(self) -> Option<f64> {
        None
    }
}

macro_rules! scalars {
    ($($ty:ty $([$tolerance:literal])?: |$value:ident| $unsigned:expr, |$bits:ident| $from:expr;)*) => {$(
        // SAFETY: it is a number.
        unsafe impl Scalar for $ty {
            $(const TOLERANCE: f64 = $tolerance;)?

            #[inline(always)]
            fn to_slot(self) -> u128 {
                let $value = self;
                $unsigned as u128
            }

            #[inline(always)]
            fn from_slot($bits: u128) -> $ty {
                $from
            }

            fn as_number(self) -> Option<f64> {
                Some(self as f64)
            }
        }
    )*};
    ($($signed:ty, $unsigned:ty;)*) => {
        scalars! { $(
            $signed: |value| value as $unsigned, |bits| bits as $signed;
            $unsigned: |value| value, |bits| bits as $unsigned;
        )* }
    };
}

scalars! { i8, u8; i16, u16; i32, u32; i64, u64; i128, u128; isize, usize; }
scalars! {
    f32 [1e-3]: |value| value.to_bits(), |bits| f32::from_bits(bits as u32);
    f64 [1e-9]: |value| value.to_bits(), |bits| f64::from_bits(bits as u64);
}

// SAFETY: zero is `false`.
unsafe impl Scalar for bool {
    #[inline(always)]
    fn to_slot(self) -> u128 {
        self as u128
    }

    #[inline(always)]
    fn from_slot(bits: u128) -> bool {
        bits & 1 == 1
    }
}

// SAFETY: zero is `'\0'`.
unsafe impl Scalar for char {
    #[inline(always)]
    fn to_slot(self) -> u128 {
        self as u128
    }

    #[inline(always)]
    fn from_slot(bits: u128) -> char {
        char::from_u32(bits as u32).unwrap_or_default()
    }
}

/// Whether two types are the same but for their lifetimes. An optimised build folds this to a constant.
#[inline(always)]
pub fn same_type<A: ?Sized, B: ?Sized>() -> bool {
    typeid::of::<A>() == typeid::of::<B>()
}

/// Whether the argument's type is `Option<&S>`.
#[inline(always)]
pub fn holds<S, T: ?Sized>(_: Option<&T>) -> bool {
    same_type::<S, T>()
}

/// Has rustc infer that a place has the type of what the closure would make.
#[inline(always)]
pub fn infer<T>(_: &T, _: impl FnOnce() -> T) {}

const MISTYPED: &str = "offload: a value does not have the type that its kernel was compiled for";

/// Gives a value the type that generic code knows it by.
#[inline(always)]
pub fn generalise<S: 'static, T>(value: S) -> T {
    assert!(same_type::<S, T>(), "{MISTYPED}");
    // SAFETY: the types are the same, since `S` has no lifetime to differ in.
    unsafe { transmute_copy(&ManuallyDrop::new(value)) }
}

/// The reverse of [`generalise`].
#[inline(always)]
pub fn specialise<S: Scalar, T>(value: &T) -> &S {
    assert!(same_type::<S, T>(), "{MISTYPED}");
    // SAFETY: the types are the same.
    unsafe { &*(value as *const T as *const S) }
}

/// The bytes from the start of `whole` to `part`.
#[inline(always)]
pub fn offset_in<W: ?Sized, S>(whole: &W, part: &S) -> usize {
    (part as *const S as usize).wrapping_sub(whole as *const W as *const u8 as usize)
}

/// The elements of an array with these lengths, or `usize::MAX`, for which there is never memory.
#[inline(always)]
pub fn element_count<const N: usize>(lens: [u64; N]) -> usize {
    lens.into_iter().fold(1, |count, len| count.saturating_mul(len as usize))
}

/// Zeros, unless there is no memory for them. A length is only an upper bound, so the plain code may still succeed.
pub fn column<S: Scalar>(len: usize) -> Option<Vec<S>> {
    if len == 0 {
        return Some(Vec::new());
    }
    // SAFETY: the size is not zero, the layout is a `Vec`'s, and zero is a valid `S`.
    unsafe {
        let start = alloc_zeroed(Layout::array::<S>(len).ok()?) as *mut S;
        (!start.is_null()).then(|| Vec::from_raw_parts(start, len, len))
    }
}

/// Takes the first `len` elements of a column as a `Vec` of the user's.
pub fn take_column<S>(column: &mut Vec<S>, len: usize) -> Vec<S> {
    column.truncate(len);
    column.shrink_to(len.saturating_mul(2));
    std::mem::take(column)
}

/// A `Vec` of `element(0)`, `element(1)` and so on.
pub fn vec_from_fn<T>(len: usize, element: impl FnMut(usize) -> T) -> Vec<T> {
    (0..len).map(element).collect()
}

/// What a region can push to. Like [`Elements`](crate::arg::Elements), it is meant for method syntax.
pub trait Growing<T> {
    /// Lends out the contents.
    fn offload_vec<R>(&mut self, change: impl FnOnce(&mut Vec<T>) -> R) -> R;

    /// Whether there is memory for `room` elements in all.
    fn offload_reserve(&mut self, room: usize) -> bool {
        self.offload_vec(|vec| room.checked_sub(vec.len()).is_some_and(|more| vec.try_reserve(more).is_ok()))
    }

    /// Lengthens it to `room`, and answers how long it was.
    fn offload_grow(&mut self, room: usize, filler: impl FnMut() -> T) -> usize {
        self.offload_vec(|vec| {
            let len = vec.len();
            vec.resize_with(room, filler);
            len
        })
    }
}

impl<T> Growing<T> for Vec<T> {
    fn offload_vec<R>(&mut self, change: impl FnOnce(&mut Vec<T>) -> R) -> R {
        change(self)
    }
}

impl<T: Copy> Growing<T> for Buffer<T> {
    fn offload_vec<R>(&mut self, change: impl FnOnce(&mut Vec<T>) -> R) -> R {
        self.with_vec(change)
    }
}
