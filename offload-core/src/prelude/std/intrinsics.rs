// What the front end provides itself.
//
// - A function without a body, outside a trait, is carried out by the evaluator.
// - Arithmetic wraps, unless the function has `#[rustc_inherit_overflow_checks]`.
// - `compile_error!` keeps a region plain if it is reached. A branch on a constant reaches only one arm.
// - A trait's `#[doc(hidden)]` members, and what is not `pub`, are out of the user's sight.

// The front end knows which types have these.
trait Primitive {}
trait Number {}
trait Integer {}
trait Signed {}
trait Unsigned {}
trait Float {}
/// The primitives that are `Ord`.
trait Ordinal {}

/// A counted loop.
fn count<T>(start: T, end: T, inclusive: bool, body: impl FnMut(T));
/// The length of `start..end`.
fn distance<T>(start: T, end: T) -> usize;
/// `end - start`, with the terms that they share cancelled.
fn difference(end: usize, start: usize) -> usize;

// The caller sees to it that these stay in bounds.
fn element<T>(slice: &[T], k: usize) -> &T;
fn element_mut<T>(slice: &[T], k: usize) -> &mut T;
fn window<T>(slice: &[T], start: usize, len: usize) -> &mut [T];
/// Panics as slicing does unless `start <= end <= len`.
fn check_range(start: usize, end: usize, len: usize);

pub fn array_from_fn<T, const N: usize, F: FnMut(usize) -> T>(element: F) -> [T; N];
/// A `Vec` whose elements the caller writes.
fn allocate<T>(len: usize) -> Vec<T>;
/// Keeps the first `len` elements, and adds the next `growth` ones, which the caller writes.
fn set_len<V>(vector: &mut V, len: usize, growth: usize);
fn boxed<T>(value: T) -> Box<T>;
/// The same value under another type.
fn same<T, U>(value: T) -> U;
/// `*place`, which is assigned before it is used again, so that an array in it need not be copied.
fn moved<T>(place: &mut T) -> T;
fn bitcast<T, U>(value: T) -> U;

/// Whether a call changes nothing, so that it may be left out or come at another time.
fn is_pure<F>(function: F) -> bool;
/// Whether the type is an integer, or a reference to one.
fn is_integer<T>() -> bool;
/// Whether the type is a few numbers, or a reference to such.
fn is_small<T>() -> bool;
/// Whether the slice lasts for one iteration of a loop, and so is likely to be short.
fn is_scratch<T>(slice: &[T]) -> bool;
/// Whether the value is known at build time.
fn is_constant<T>(value: T) -> bool;
/// Whether the number is known before the loops start.
fn is_fixed(value: usize) -> bool;
pub fn is_same_place<T>(a: &T, b: &T) -> bool;
pub fn size_of<T>() -> usize;

// What `#[derive]` would write.
fn derived_clone<T>(value: &T) -> T;
fn derived_default<T>() -> T;
fn derived_eq<T>(a: &T, b: &T) -> bool;
/// As `order_of` has it.
fn derived_order<T>(a: &T, b: &T) -> i8;

fn ones<T>(value: T) -> T;
fn zeros_above<T>(value: T) -> T;
fn zeros_below<T>(value: T) -> T;
fn add_overflows<T>(a: T, b: T) -> bool;
fn sub_overflows<T>(a: T, b: T) -> bool;
fn mul_overflows<T>(a: T, b: T) -> bool;
