//! The memory that the host allocates, resizes and frees in the place of a region's code.

use std::alloc::{self, Layout};
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::arg::Arg;
use crate::spans::EVERYTHING;

/// The most bytes that are set aside for one `Vec`. Its bound may be far beyond what the plain code would use.
const MOST: usize = 1 << 40;

/// Whether there may be room for so many elements of that size.
#[inline]
pub fn is_possible(len: usize, size: usize) -> bool {
    len.saturating_mul(size) <= MOST
}

/// As the allocator would for the region's code: no bytes are no allocation.
///
/// # Safety
///
/// `start` must be an allocation of `old` bytes with that alignment, and `new` no more than that.
pub unsafe fn shrink(start: *mut u8, old: usize, new: usize, align: usize) -> *mut u8 {
    // SAFETY: the caller vouches for the allocation.
    unsafe {
        let layout = Layout::from_size_align_unchecked(old, align);
        if old > 0 && new == 0 {
            alloc::dealloc(start, layout);
        }
        match new {
            0 => std::ptr::without_provenance_mut(align),
            _ if new == old => start,
            _ => Some(alloc::realloc(start, layout, new))
                .filter(|it| !it.is_null())
                .unwrap_or_else(|| alloc::handle_alloc_error(layout)),
        }
    }
}

/// Gives a `Vec` of the user's room for `len` elements, and says whether there was memory.
///
/// # Safety
///
/// `start` and `capacity` must be those of a `Vec` whose elements have that size and alignment.
pub unsafe fn reserve(start: *mut u8, capacity: *mut u8, len: usize, size: usize, align: usize) -> bool {
    let (start, capacity) = (start.cast::<*mut u8>(), capacity.cast::<usize>());
    // SAFETY: the caller vouches for the `Vec`, and the sizes are below `MOST`.
    unsafe {
        let (old, layout) = (*capacity, |len: usize| Layout::from_size_align_unchecked(len * size, align));
        if len <= old {
            return true;
        }
        let len = Some(len.max(old.saturating_mul(2))).filter(|&len| is_possible(len, size)).unwrap_or(len);
        let new = if old == 0 { alloc::alloc(layout(len)) } else { alloc::realloc(*start, layout(old), len * size) };
        if !new.is_null() {
            (*start, *capacity) = (new, len);
        }
        !new.is_null()
    }
}

/// Memory for a `Vec` or a `Box` that a region makes and hands to the user.
pub struct Room {
    /// The first byte.
    pub start: *mut u8,
    layout: Layout,
}

impl Room {
    /// `None` if there is no such memory. `bytes` is not 0.
    pub fn new(bytes: usize, align: usize) -> Option<Room> {
        let layout = Layout::from_size_align(bytes.max(1), align).ok()?;
        // SAFETY: the size is not zero.
        let start = unsafe { alloc::alloc(layout) };
        (!start.is_null()).then(|| Room { start, layout })
    }

    /// Hands over the first `bytes`.
    pub fn finish(self, bytes: usize) -> *mut u8 {
        let room = std::mem::ManuallyDrop::new(self);
        // SAFETY: it was allocated with this layout.
        unsafe { shrink(room.start, room.layout.size(), bytes.min(room.layout.size()), room.layout.align()) }
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout.
        unsafe { alloc::dealloc(self.start, self.layout) }
    }
}

/// The elements that a `Vec` gets beyond what is known of its length. A region keeps it from call to call.
pub struct Guess(AtomicUsize);

impl Guess {
    /// Enough for a short list.
    #[allow(clippy::new_without_default)]
    pub const fn new() -> Guess {
        Guess(AtomicUsize::new(64))
    }

    /// The guess as it stands.
    pub fn get(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }

    /// After that many elements were too few.
    pub fn raise(&self, room: usize) {
        self.0.fetch_max(room.saturating_mul(8), Ordering::Relaxed);
    }
}

/// A copy of what a region overwrites, if it may have to start over.
pub struct Backup<'a> {
    arg: Arg<'a>,
    bytes: Vec<std::mem::MaybeUninit<u8>>,
}

impl<'a> Backup<'a> {
    /// Keeps the first `len` bytes. `None` if there is no memory for that.
    ///
    /// # Safety
    ///
    /// The argument must be writable and have so many bytes, and no call may keep it on a GPU.
    pub unsafe fn of(arg: &Arg<'a>, len: usize) -> Option<Backup<'a>> {
        arg.buffer.inspect(|buffer| buffer.fetch(&EVERYTHING));
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(len).ok()?;
        if len > 0 {
            // SAFETY: the caller vouches for the bytes, which are now current.
            bytes.extend_from_slice(unsafe { std::slice::from_raw_parts(arg.address as *const _, len) });
        }
        Some(Backup { arg: Arg { ..*arg }, bytes })
    }

    /// # Safety
    ///
    /// The argument must still be there.
    pub unsafe fn restore(self) {
        // SAFETY: the caller vouches for the argument.
        unsafe {
            (self.arg.address as *mut std::mem::MaybeUninit<u8>)
                .copy_from_nonoverlapping(self.bytes.as_ptr(), self.bytes.len())
        };
        self.arg.buffer.inspect(|buffer| buffer.overwritten(&(0..self.bytes.len())));
    }
}

/// Whether two ranges of addresses share a byte.
#[inline]
pub fn overlap(a: (*mut u8, usize), b: (*mut u8, usize)) -> bool {
    a.1 > 0 && b.1 > 0 && a.0.addr() < b.0.addr() + b.1 && b.0.addr() < a.0.addr() + a.1
}
