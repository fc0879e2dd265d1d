//! The device copies of one buffer.

use std::cell::Cell;
use std::panic::RefUnwindSafe;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::arg::{Arg, Use};
use crate::gpu::{Effect, Gpu, GpuError, Mirror};
use crate::spans::{EVERYTHING, Span};
use crate::{lock, traffic};

/// At most one mirror per GPU, and at most one of them dirty.
///
/// Under a shared borrow of the buffer, mirrors are only added and filled, and dirty bytes only become clean. So an
/// address that one thread has been lent stays good whatever other threads do, and a download never touches a byte
/// that somebody holds a reference to. The lock is never held together with another buffer's.
pub(crate) struct Replicas {
    mirrors: Mutex<Vec<Mirror>>,
    /// What the mirrors were when the lock was last released.
    any: AtomicBool,
    dirty: AtomicBool,
    /// Whether a GPU has written since the host last did. Not an atomic, so that the optimiser can lift the test out of
    /// a loop over a buffer that stays on the host.
    written: Cell<bool>,
}

// SAFETY: `written` is set only under an exclusive borrow of the buffer.
unsafe impl Sync for Replicas {}

impl RefUnwindSafe for Replicas {}

impl Replicas {
    #[inline]
    pub const fn new() -> Replicas {
        let (any, dirty) = (AtomicBool::new(false), AtomicBool::new(false));
        Replicas { mirrors: Mutex::new(Vec::new()), any, dirty, written: Cell::new(false) }
    }

    #[inline(always)]
    pub fn is_on_gpu(&self) -> bool {
        self.any.load(Ordering::Relaxed)
    }

    #[inline(always)]
    pub fn is_only_on_host(&mut self) -> bool {
        !*self.any.get_mut()
    }

    #[inline(always)]
    pub fn is_host_stale(&self) -> bool {
        self.written.get() && self.dirty.load(Ordering::Acquire)
    }

    pub fn inspect<R>(&self, look: impl FnOnce(&[Mirror]) -> R) -> R {
        look(&lock(&self.mirrors))
    }

    fn edit<R>(&self, change: impl FnOnce(&mut Vec<Mirror>) -> R) -> R {
        let mut mirrors = lock(&self.mirrors);
        let result = traffic::of_buffer(|| change(&mut mirrors));
        self.any.store(!mirrors.is_empty(), Ordering::Relaxed);
        self.dirty.store(mirrors.iter().any(Mirror::is_dirty), Ordering::Release);
        result
    }

    /// Makes the host current in `span`.
    #[cold]
    pub fn try_fetch(&self, span: &Span) -> Result<(), GpuError> {
        // SAFETY: a buffer drops its mirrors before it frees or moves its memory, and lends out only clean bytes.
        self.edit(|mirrors| unsafe { Mirror::download(mirrors, span) }).map_err(|error| error.cause)
    }

    #[cold]
    #[track_caller]
    pub fn fetch(&self, span: &Span) {
        if let Err(cause) = self.try_fetch(span) {
            panic!("offload: the contents of a Buffer were only on the GPU, and are lost: {cause}");
        }
    }

    /// Takes the mirrors away, with whatever only they hold.
    pub fn take(&mut self) -> Vec<Mirror> {
        self.written.set(false);
        self.edit(std::mem::take)
    }

    /// Starts over with a mirror that alone has the buffer's `bytes`.
    #[cfg(feature = "cust")]
    pub fn adopt(&mut self, mirror: Mirror, bytes: usize) {
        self.edit(|mirrors| *mirrors = vec![mirror]);
        // SAFETY: the borrow is exclusive.
        unsafe { self.apply(&(0..bytes), Effect::Written) };
    }

    /// Readies the host's copy for a use there.
    ///
    /// # Safety
    ///
    /// If anything is written, the buffer must be borrowed exclusively.
    #[track_caller]
    pub unsafe fn lend_to_host(&self, used: &Use) {
        self.fetch(&used.touched());
        self.overwritten(&used.written);
    }

    /// Notes that the host alone is current in `span`.
    ///
    /// The buffer must be borrowed exclusively, unless the span is empty.
    pub fn overwritten(&self, span: &Span) {
        self.edit(|mirrors| mirrors.iter_mut().for_each(|mirror| mirror.overwritten(span)));
    }

    /// Makes `needed` current on `gpu`, and answers the buffer's address there. A writable buffer leaves other GPUs.
    ///
    /// # Safety
    ///
    /// `arg` must be this buffer's, and `needed` must lie in it.
    pub unsafe fn lend_to_gpu(&self, gpu: &'static Gpu, arg: &Arg<'_>, needed: &Span) -> Result<u64, GpuError> {
        let is_here = |mirror: &Mirror| std::ptr::eq(mirror.gpu(), gpu);
        self.edit(|mirrors| {
            if !mirrors.iter().all(is_here) {
                // SAFETY: as in `try_fetch`.
                unsafe { Mirror::download(mirrors.iter_mut().filter(|mirror| !is_here(mirror)), &EVERYTHING) }
                    .map_err(|error| error.cause)?;
                mirrors.retain(|mirror| is_here(mirror) || !arg.writable);
            }
            let position = mirrors.iter().position(is_here).unwrap_or(mirrors.len());
            if position == mirrors.len() {
                mirrors.push(Mirror::new(gpu, arg.address, arg.bytes)?);
            }
            // SAFETY: the argument borrows the buffer, and the other mirrors are clean.
            unsafe { mirrors[position].upload(needed) }?;
            Ok(mirrors[position].address())
        })
    }

    /// Notes what has been done to the one mirror that a writable buffer has.
    ///
    /// # Safety
    ///
    /// The buffer must have been borrowed exclusively since it was lent to the GPU.
    pub unsafe fn apply(&self, written: &Span, effect: Effect) {
        self.written.set(true);
        self.edit(|mirrors| mirrors.iter_mut().for_each(|mirror| mirror.apply(written, effect)));
    }
}
