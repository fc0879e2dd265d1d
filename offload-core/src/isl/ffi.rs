//! The C functions of isl, and the ownership rules that make them safe to call.
//!
//! isl reports every failure, a spent operation budget included, as a null result, and accepts null wherever it
//! takes an object. So a handle may be null, and the failure surfaces when a question is asked of it.

use std::ffi::{CStr, CString, c_char, c_int, c_ulong, c_void};

pub type Raw = *mut c_void;

#[link(name = "libisl.so.23", kind = "dylib", modifiers = "+verbatim")]
unsafe extern "C" {
    safe fn isl_ctx_alloc() -> Raw;
    fn isl_options_set_on_error(ctx: Raw, value: c_int) -> c_int;
    fn isl_ctx_set_max_operations(ctx: Raw, operations: c_ulong);
    fn isl_ctx_reset_operations(ctx: Raw);
    fn free(text: *mut c_char);
}

thread_local! {
    /// Never freed, so no handle can outlive it; and handles hold raw pointers, so they stay on this thread.
    static CONTEXT: Raw = {
        const CONTINUE_SILENTLY: c_int = 1;
        let ctx = isl_ctx_alloc();
        assert!(!ctx.is_null(), "isl has no memory");
        // SAFETY: the context is live.
        unsafe { isl_options_set_on_error(ctx, CONTINUE_SILENTLY) };
        ctx
    };
}

/// Starts a stage that may spend this many operations. A count, unlike a clock, keeps builds reproducible.
pub fn budget(operations: u32) {
    // SAFETY: the context is live.
    CONTEXT.with(|&ctx| unsafe {
        isl_ctx_set_max_operations(ctx, operations.into());
        isl_ctx_reset_operations(ctx);
    });
}

/// How a Rust value is passed to isl. An owned handle is `__isl_take`, and a borrowed one is `__isl_keep`.
pub trait Argument {
    type C;
    fn pass(self) -> Self::C;
}

/// How a result of isl's becomes a Rust value. A handle is `__isl_give`.
pub trait Outcome {
    type C;
    /// # Safety
    /// `result` comes from an isl function that is declared to return this type.
    unsafe fn receive(result: Self::C) -> Self;
}

pub struct Context;

impl Argument for Context {
    type C = Raw;
    fn pass(self) -> Raw {
        CONTEXT.with(|&ctx| ctx)
    }
}

impl Argument for &CString {
    type C = *const c_char;
    fn pass(self) -> *const c_char {
        self.as_ptr()
    }
}

impl Argument for i32 {
    type C = c_int;
    fn pass(self) -> c_int {
        self
    }
}

/// An `isl_size`, `isl_bool`, `isl_stat` or enum, all of which are negative on failure.
impl Outcome for Option<i32> {
    type C = c_int;
    unsafe fn receive(result: c_int) -> Self {
        (result >= 0).then_some(result)
    }
}

/// A string that isl keeps.
pub struct Kept(pub Option<String>);

impl Outcome for Kept {
    type C = *mut c_char;
    unsafe fn receive(result: *mut c_char) -> Kept {
        // SAFETY: isl returns null or a C string.
        Kept((!result.is_null()).then(|| unsafe { CStr::from_ptr(result) }.to_string_lossy().into_owned()))
    }
}

/// A string that the caller must free.
impl Outcome for Option<String> {
    type C = *mut c_char;
    unsafe fn receive(result: *mut c_char) -> Self {
        // SAFETY: the string is null or came from malloc, and is copied before it is freed.
        unsafe {
            let Kept(text) = Kept::receive(result);
            free(result);
            text
        }
    }
}

/// Declares isl functions as safe Rust functions. Each signature states isl's ownership annotations through
/// `Argument` and `Outcome`, and has been checked against isl 0.25's headers.
macro_rules! functions {
    ($($vis:vis fn $name:ident = $symbol:ident($($arg:ident: $ty:ty),*) -> $ret:ty;)*) => {$(
        #[allow(clippy::extra_unused_lifetimes)]
        $vis fn $name<'a>($($arg: $ty),*) -> $ret {
            use $crate::isl::ffi::{Argument, Outcome};
            #[allow(clashing_extern_declarations)]
            unsafe extern "C" {
                fn $symbol<'a>($($arg: <$ty as Argument>::C),*) -> <$ret as Outcome>::C;
            }
            // SAFETY: the signature is isl's, and each handle is live or null.
            unsafe { Outcome::receive($symbol($($arg.pass()),*)) }
        }
    )*};
}

/// Declares a reference-counted isl object.
macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident: $copy:ident, $free:ident;)*) => {$(
        $(#[$doc])*
        pub struct $name($crate::isl::ffi::Raw);

        const _: () = {
            use $crate::isl::ffi::{Argument, Outcome, Raw};
            unsafe extern "C" {
                fn $copy(object: Raw) -> Raw;
                fn $free(object: Raw) -> Raw;
            }

            impl Clone for $name {
                fn clone(&self) -> $name {
                    // SAFETY: the handle is live or null.
                    $name(unsafe { $copy(self.0) })
                }
            }

            impl Drop for $name {
                fn drop(&mut self) {
                    // SAFETY: this handle owns one reference, or is null.
                    unsafe { $free(self.0) };
                }
            }

            impl Argument for $name {
                type C = Raw;
                fn pass(self) -> Raw {
                    std::mem::ManuallyDrop::new(self).0
                }
            }

            impl Argument for &$name {
                type C = Raw;
                fn pass(self) -> Raw {
                    self.0
                }
            }

            impl Outcome for $name {
                type C = Raw;
                unsafe fn receive(result: Raw) -> $name {
                    $name(result)
                }
            }
        };
    )*};
}

pub(super) use {functions, handles};

/// isl's input syntax is generated by us, and never holds a NUL.
pub fn text(source: &str) -> CString {
    CString::new(source).unwrap_or_default()
}
