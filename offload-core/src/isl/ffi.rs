//! The C functions of isl, and the ownership rules that make them safe to call.
//!
//! isl reports a failure as a null result, and accepts null wherever it takes an object. So once the budget is spent,
//! a handle may be null, and that surfaces when a question is asked of it. Any other failure is a fault of ours, and
//! panics with isl's message, except in a function that is declared `fallible`.

use std::ffi::{CStr, CString, c_char, c_int, c_ulong, c_void};

pub type Raw = *mut c_void;

unsafe extern "C" {
    safe fn isl_ctx_alloc() -> Raw;
    fn isl_options_set_on_error(ctx: Raw, value: c_int) -> c_int;
    fn isl_ctx_set_max_operations(ctx: Raw, operations: c_ulong);
    fn isl_ctx_reset_operations(ctx: Raw);
    fn isl_ctx_last_error_msg(ctx: Raw) -> *mut c_char;
    fn isl_ctx_reset_error(ctx: Raw);
    fn isl_val_zero(ctx: Raw) -> Raw;
    fn isl_val_free(value: Raw) -> Raw;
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

/// Panics unless a spent budget explains why `function` has just failed. The last error cannot show that: isl goes on
/// after it, and may then complain of the nulls that it has made.
#[cold]
pub fn failed(function: &str) {
    // SAFETY: the context is live, its message is null or a C string, and the value is null or ours.
    let fault = CONTEXT.with(|&ctx| unsafe {
        let Kept(message) = Kept::receive(isl_ctx_last_error_msg(ctx));
        let probe = isl_val_zero(ctx);
        isl_val_free(probe);
        isl_ctx_reset_error(ctx);
        (!probe.is_null()).then_some(message)
    });
    if let Some(message) = fault {
        panic!("{function} failed: {}", message.as_deref().unwrap_or("isl gives no reason"));
    }
}

/// How a Rust value is passed to isl. An owned handle is `__isl_take`, and a borrowed one is `__isl_keep`.
pub trait Argument {
    type C;
    fn pass(self) -> Self::C;
    fn is_null(&self) -> bool {
        false
    }
}

/// How a result of isl's becomes a Rust value. A handle is `__isl_give`.
pub trait Returned {
    type C;
    /// # Safety
    /// `result` comes from an isl function that is declared to return this type.
    unsafe fn receive(result: Self::C) -> Self;
    fn is_failure(&self) -> bool;
}

pub struct Ctx;

impl Argument for Ctx {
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
impl Returned for Option<i32> {
    type C = c_int;
    unsafe fn receive(result: c_int) -> Self {
        (result >= 0).then_some(result)
    }
    fn is_failure(&self) -> bool {
        self.is_none()
    }
}

/// A string that isl keeps, or none for what has no name.
pub struct Kept(pub Option<String>);

impl Returned for Kept {
    type C = *mut c_char;
    unsafe fn receive(result: *mut c_char) -> Kept {
        // SAFETY: isl returns null or a C string.
        Kept((!result.is_null()).then(|| unsafe { CStr::from_ptr(result) }.to_string_lossy().into_owned()))
    }
    fn is_failure(&self) -> bool {
        false
    }
}

/// A string that the caller must free.
impl Returned for Option<String> {
    type C = *mut c_char;
    unsafe fn receive(result: *mut c_char) -> Self {
        // SAFETY: the string is null or came from malloc, and is copied before it is freed.
        unsafe {
            let Kept(text) = Kept::receive(result);
            free(result);
            text
        }
    }
    fn is_failure(&self) -> bool {
        self.is_none()
    }
}

/// Declares isl functions as safe Rust functions. Each signature states isl's ownership annotations through
/// `Argument` and `Returned`, and has been checked against isl 0.25's headers.
macro_rules! functions {
    ($($(#[$fallible:ident = $why:literal])? $vis:vis fn $name:ident = $symbol:ident($($arg:ident: $ty:ty),*) -> $ret:ty;)*) => {$(
        #[allow(clippy::extra_unused_lifetimes)]
        $vis fn $name<'a>($($arg: $ty),*) -> $ret {
            use $crate::isl::ffi::{Argument, Returned};
            #[allow(clashing_extern_declarations)]
            unsafe extern "C" {
                fn $symbol<'a>($($arg: <$ty as Argument>::C),*) -> <$ret as Returned>::C;
            }
            let may_fail = $(stringify!($fallible) == "fallible" ||)? $(Argument::is_null(&$arg))||*;
            // SAFETY: the signature is isl's, and each handle is live or null.
            let result: $ret = unsafe { Returned::receive($symbol($($arg.pass()),*)) };
            if result.is_failure() && !may_fail {
                $crate::isl::ffi::failed(stringify!($symbol));
            }
            result
        }
    )*};
}

/// Declares a reference-counted isl object.
macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident: $copy:ident, $free:ident;)*) => {$(
        $(#[$doc])*
        pub struct $name($crate::isl::ffi::Raw);

        const _: () = {
            use $crate::isl::ffi::{Argument, Returned, Raw};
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
                fn is_null(&self) -> bool {
                    self.0.is_null()
                }
            }

            impl Argument for &$name {
                type C = Raw;
                fn pass(self) -> Raw {
                    self.0
                }
                fn is_null(&self) -> bool {
                    self.0.is_null()
                }
            }

            impl Returned for $name {
                type C = Raw;
                unsafe fn receive(result: Raw) -> $name {
                    $name(result)
                }
                fn is_failure(&self) -> bool {
                    self.0.is_null()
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
