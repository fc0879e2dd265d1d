//! The memory that the host allocates, resizes and frees in the place of a region's code.

use std::alloc::{self, Layout};
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::arg::Arg;
use crate::spans::EVERYTHING;

/// The most bytes that are set aside for one `Vec`. Its bound may be far beyond what the plain code would use.
const MOST: u64 = 1 << 40;
/// The elements of a short list, and the bytes beyond those that all rows of one `Vec` of lists may have.
const FIRST_GUESS: usize = 64;
const SPARE_BYTES: usize = 24 << 20;
/// The unused bytes that any `Vec` may keep, and the most that are copied to be rid of more.
const SLACK: usize = 1 << 10;
const MOST_COPIED: usize = 8 << 20;

/// Whether there may be room for so many elements of that size.
#[inline]
pub fn is_possible(len: usize, size: usize) -> bool {
    len.saturating_mul(size) as u64 <= MOST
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

/// Gives back the room of a `Vec` that has far more than the plain code would have left it, down to `least` elements.
///
/// # Safety
///
/// `fields` must be the pointer, the length and the capacity of a `Vec` whose elements have that size and alignment.
pub unsafe fn trim(fields: [*mut u8; 3], least: usize, size: usize, align: usize) {
    let (start, [len, capacity]) = (fields[0].cast::<*mut u8>(), [1, 2].map(|at| fields[at].cast::<usize>()));
    // SAFETY: the caller vouches for the `Vec`, and its elements fit the new room.
    unsafe {
        let (kept, old) = (least.max(*len), *capacity * size);
        if old <= (kept * size).saturating_mul(3).saturating_add(SLACK) {
            return;
        }
        // An allocator reuses the pages of a block that is freed whole, and hands back those of one that shrinks.
        *start = match (1..=MOST_COPIED).contains(&(kept * size)).then(|| Room::new(kept * size, align)).flatten() {
            Some(copy) => {
                copy.start.copy_from_nonoverlapping(*start, *len * size);
                shrink(*start, old, 0, align);
                copy.finish(kept * size)
            }
            None => shrink(*start, old, kept * size, align),
        };
        *capacity = kept;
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
    /// Before any call.
    #[allow(clippy::new_without_default)]
    pub const fn new() -> Guess {
        Guess(AtomicUsize::new(FIRST_GUESS))
    }

    /// The guess as it stands.
    pub fn get(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }

    /// The `room` of each of so many `rows`, or less, so that one long row does not make them all large. `None` if that has
    /// proved too little.
    pub fn for_each_row(&self, room: usize, rows: usize, element: usize) -> Option<usize> {
        let (known, spare) = (room.saturating_sub(self.get()), SPARE_BYTES / rows.max(1) / element.max(1));
        let most = known.saturating_add(FIRST_GUESS + spare);
        (self.get() / 8 < most).then_some(room.min(most))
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
