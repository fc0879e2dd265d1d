//! Tells a forked child from its parent. The child has neither the parent's threads nor its CUDA state, and a lock
//! that another thread held at the fork stays held, so it must keep away from both.

use std::sync::atomic::{AtomicUsize, Ordering};

static DEPTH: AtomicUsize = AtomicUsize::new(0);

/// How many forks lie between this process and the one that first called [`watch`].
#[inline(always)]
pub(crate) fn depth() -> usize {
    DEPTH.load(Ordering::Relaxed)
}

pub(crate) fn watch() {
    #[cfg(unix)]
    {
        type Handler = Option<extern "C" fn()>;
        unsafe extern "C" {
            fn pthread_atfork(prepare: Handler, parent: Handler, child: Handler) -> std::ffi::c_int;
        }
        extern "C" fn in_child() {
            DEPTH.fetch_add(1, Ordering::Relaxed);
        }
        static REGISTER: std::sync::Once = std::sync::Once::new();
        // SAFETY: the handler only changes an atomic, which is allowed between `fork` and `exec`.
        REGISTER.call_once(|| _ = unsafe { pthread_atfork(None, None, Some(in_child)) });
    }
}
