//! A region's statements as a closure, whose memory shows the kernels where the user's variables are.

use std::any::TypeId;
use std::convert::Infallible;
use std::mem::MaybeUninit;

use crate::call::{Call, Trial};

/// Tells the instances of a generic function apart, given a closure that it defines. Both runs of rustc agree on it.
#[inline(always)]
pub fn instance<K>(_: Option<&K>) -> u64 {
    // SAFETY: a `TypeId` is a hash of 16 bytes.
    unsafe { std::mem::transmute::<TypeId, [u64; 2]>(typeid::of::<K>())[0] }
}

/// Compares the plain code's results with a trial's, given the closure and the result.
type Verify = unsafe fn(&mut Trial, *mut u8, *mut u8);

/// The statements, before either they or the kernels have run.
pub struct Job<F, R> {
    statements: F,
    result: MaybeUninit<R>,
}

impl<F: FnOnce() -> R, R> Job<F, R> {
    /// Runs nothing yet.
    #[inline(always)]
    pub fn new(statements: F) -> Job<F, R> {
        Job { statements, result: MaybeUninit::uninit() }
    }

    /// The closure's memory.
    #[inline(always)]
    pub fn closure(&mut self) -> *mut u8 {
        &raw mut self.statements as *mut u8
    }

    /// Where the result goes.
    #[inline(always)]
    pub fn result(&mut self) -> *mut u8 {
        &raw mut self.result as *mut u8
    }

    /// # Safety
    ///
    /// The kernels must have done all that the closure would: used up what it owns, and written the result.
    #[inline(always)]
    pub unsafe fn done(self, call: &Call) -> R {
        call.finish_lap();
        std::mem::forget(self.statements);
        // SAFETY: the caller vouches for it.
        unsafe { self.result.assume_init() }
    }

    /// Runs the statements.
    ///
    /// # Safety
    ///
    /// `verify` must have been made for this closure.
    #[inline(always)]
    pub unsafe fn run(self, call: &Call, verify: Verify) -> R {
        let trial = call.take_trial();
        // SAFETY: the copy is never dropped, and only the pointers in it are read.
        let mut before = unsafe { (&raw const self.statements as *const MaybeUninit<F>).read() };
        let mut result = (self.statements)();
        call.finish_lap();
        if let Some(mut trial) = trial {
            // SAFETY: what the closure has borrowed is still there, and `verify` leaves alone what it has freed.
            unsafe { verify(&mut trial, &raw mut before as *mut u8, &raw mut result as *mut u8) };
        }
        result
    }
}

/// A `T` so many bytes into memory. Reaching it through a field takes no call, even in a dev build.
#[repr(C, packed)]
pub struct At<const OFFSET: usize, T = ()> {
    before: [MaybeUninit<u8>; OFFSET],
    /// The value itself.
    pub there: T,
}

/// Some number, which is the one in memory if those bytes are initialised.
///
/// # Safety
///
/// The bytes must be readable, and `T` an integer.
#[inline(always)]
pub unsafe fn any_bits<T: Copy>(from: *mut u8) -> T {
    #[repr(C, packed)]
    struct Unaligned<T>(T);
    // SAFETY: a volatile load gives whatever the memory holds.
    unsafe { (from as *const Unaligned<T>).read_volatile().0 }
}

/// How statements that can jump elsewhere have ended: in this way, or in one of the others.
pub enum Flow<T, Others> {
    /// With this value.
    This(T),
    /// In a later way.
    Other(Others),
}

/// The last way in which statements can end. No `return` in a macro gives this type, so none goes unnoticed.
#[repr(transparent)]
pub struct Last<T>(pub T);

/// Stands for `?`, whose traits cannot be named.
pub trait Fallible {
    /// What `?` gives.
    type Value;
    /// What it returns.
    type Failure;

    /// One or the other.
    fn split(self) -> Flow<Self::Value, Self::Failure>;
}

/// The result of a function in which `?` has failed.
pub trait FromFailure<F> {
    /// As `?` converts it.
    fn from_failure(failure: F) -> Self;
}

impl<T> Fallible for Option<T> {
    type Value = T;
    type Failure = Option<Infallible>;

    #[inline]
    fn split(self) -> Flow<T, Self::Failure> {
        self.map_or(Flow::Other(None), Flow::This)
    }
}

impl<T, E> Fallible for Result<T, E> {
    type Value = T;
    type Failure = Result<Infallible, E>;

    #[inline]
    fn split(self) -> Flow<T, Self::Failure> {
        self.map_or_else(|error| Flow::Other(Err(error)), Flow::This)
    }
}

impl<T> FromFailure<Option<Infallible>> for Option<T> {
    #[inline]
    fn from_failure(_: Option<Infallible>) -> Self {
        None
    }
}

impl<T, E, F: From<E>> FromFailure<Result<Infallible, E>> for Result<T, F> {
    #[inline]
    #[track_caller]
    fn from_failure(Err(error): Result<Infallible, E>) -> Self {
        Err(error.into())
    }
}

/// Whether a variable that is a sequence or a reference to one is the sequence.
#[inline(always)]
pub fn owns<T>(_: &T) -> bool {
    std::mem::needs_drop::<T>()
}

/// Whether a function is `std::mem::swap`.
#[inline(always)]
pub fn is_swap<F>(_: &F) -> bool {
    matches!(std::any::type_name::<F>().as_bytes().first_chunk(), Some(b"core::mem::swap<"))
}
