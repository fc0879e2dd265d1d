//! The temporary memory of CPU kernels.

use std::alloc::{self, Layout};
use std::cell::Cell;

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
        let largest = isize::MAX as usize - ALIGNMENT;
        let layout = Layout::from_size_align(bytes.clamp(1, largest), ALIGNMENT).expect("the size was clamped");
        // SAFETY: the size is not zero.
        let start = unsafe { if zeroed { alloc::alloc_zeroed(layout) } else { alloc::alloc(layout) } };
        if start.is_null() || bytes > largest {
            alloc::handle_alloc_error(layout);
        }
        Aligned { start, layout }
    }

    pub fn start(&self) -> *mut u8 {
        self.start
    }
}

impl Drop for Aligned {
    fn drop(&mut self) {
        // SAFETY: allocated in `new`, with this layout.
        unsafe { alloc::dealloc(self.start, self.layout) }
    }
}

thread_local! {
    static SCRATCH: Cell<Option<Aligned>> = const { Cell::new(None) };
}

/// Lends `body` at least `bytes` of uninitialised memory.
#[inline(always)]
pub(super) fn with_scratch(bytes: usize, body: impl FnOnce(*mut u8)) {
    if bytes == 0 {
        return body(ALIGNMENT as *mut u8);
    }
    let scratch = match SCRATCH.try_with(Cell::take) {
        Ok(Some(kept)) if kept.layout.size() >= bytes => kept,
        _ => Aligned::new(bytes, false),
    };
    body(scratch.start);
    if bytes <= MOST_SCRATCH_KEPT {
        let _ = SCRATCH.try_with(|kept| kept.set(Some(scratch)));
    }
}
