//! The temporary memory of CPU kernels.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::sync::Mutex;

use crate::lock;

const ALIGNMENT: usize = 64;

/// A thread gives back scratch memory that is larger than this, where it would otherwise keep it for the next launch.
const MOST_SCRATCH_KEPT: usize = 16 << 20;

/// Heap memory that starts on a cache line.
pub(crate) struct Aligned {
    start: *mut u8,
    layout: Layout,
}

impl Aligned {
    /// Aborts if there is no memory, as a `Vec` does.
    pub fn new(bytes: usize, zeroed: bool) -> Aligned {
        let layout = || Layout::array::<u8>(bytes.min(isize::MAX as usize)).expect("the size was clamped");
        Aligned::try_new(bytes, zeroed).unwrap_or_else(|| alloc::handle_alloc_error(layout()))
    }

    pub fn try_new(bytes: usize, zeroed: bool) -> Option<Aligned> {
        let layout = Layout::from_size_align(bytes.max(1), ALIGNMENT).ok()?;
        // SAFETY: the size is not zero.
        let start = unsafe { if zeroed { alloc::alloc_zeroed(layout) } else { alloc::alloc(layout) } };
        if start.is_null() { None } else { Some(Aligned { start, layout }) }
    }

    pub fn start(&self) -> *mut u8 {
        self.start
    }
}

// SAFETY: it owns its memory, as a `Box` does.
unsafe impl Send for Aligned {}

impl Drop for Aligned {
    fn drop(&mut self) {
        // SAFETY: allocated in `try_new`, with this layout.
        unsafe { alloc::dealloc(self.start, self.layout) }
    }
}

thread_local! {
    static SCRATCH: Cell<Option<Aligned>> = const { Cell::new(None) };
}

/// Memory that is set aside before a region's first kernel, since it is too late for the plain code after that.
pub(super) type Spare = Mutex<Option<Aligned>>;

/// Lends `body` at least `bytes` of uninitialised memory. Threads that cannot get their own take turns with `spare`.
#[inline(always)]
pub(super) fn with_scratch(bytes: usize, spare: &Spare, body: impl FnOnce(*mut u8)) {
    if bytes == 0 {
        return body(ALIGNMENT as *mut u8);
    }
    let is_enough = |memory: &Aligned| memory.layout.size() >= bytes;
    let kept = SCRATCH.try_with(Cell::take).ok().flatten().filter(is_enough);
    let Some(scratch) = kept.or_else(|| Aligned::try_new(bytes, false)) else {
        let mut spare = lock(spare);
        let memory = spare.take().filter(is_enough).unwrap_or_else(|| Aligned::new(bytes, false));
        return body(spare.insert(memory).start);
    };
    body(scratch.start);
    if bytes <= MOST_SCRATCH_KEPT {
        let _ = SCRATCH.try_with(|kept| kept.set(Some(scratch)));
    }
}
