//! The memory around a raw pointer. No type says how far it goes, so the region is asked what it may touch.
//!
//! What lies between those elements may be another thread's, and what a condition protects may not be there at all.

use crate::abi::Footprint;
use crate::arg::Arg;
use crate::cpu::Aligned;
use crate::spans::Span;

/// How many bytes a window has on each side of its pointer while it is measured.
const FAR: usize = 1 << (usize::BITS / 2 + 4);
const PAGE: usize = 4096;

/// A sequence that takes in a pointer.
pub struct Window {
    pointer: *mut u8,
    size: usize,
    align: usize,
    /// The elements before the pointer, and all.
    pub skip: usize,
    /// See `skip`.
    pub len: usize,
    /// The addresses from the first to the last byte that the region may touch.
    touched: Span,
    has_gaps: bool,
    shadow: Option<Shadow>,
}

impl Window {
    /// One that is wide enough to measure. `size` and `align` are those of an element.
    #[inline]
    pub fn new(pointer: *mut u8, size: usize, align: usize) -> Window {
        let skip = FAR / size;
        Window { pointer, size, align, skip, len: 2 * skip, touched: 0..0, has_gaps: false, shadow: None }
    }

    /// Narrows it to a footprint in it, and says whether all of that can be read.
    pub fn fit(&mut self, footprint: &Footprint) -> bool {
        let (pointer, middle) = (self.pointer as usize, self.skip * self.size);
        let span = |[start, end]: [u64; 2]| start as usize..end as usize;
        let used = crate::arg::Use { needed: span(footprint.needed), written: span(footprint.written) }.touched();
        if used.is_empty() {
            (self.skip, self.len) = (0, 0);
            return true;
        }
        let is_cut_off = used.start < self.size || used.end > 2 * middle - self.size;
        if is_cut_off
            || !pointer.is_multiple_of(self.align)
            || pointer.saturating_add(used.start) < middle + PAGE
            || pointer > usize::MAX / 2
        {
            return false;
        }
        self.skip = middle.saturating_sub(used.start).div_ceil(self.size);
        self.len = (used.end + self.skip * self.size - middle).div_ceil(self.size);
        let addresses = |it: Span| pointer + it.start - middle..pointer + it.end - middle;
        self.touched = addresses(used);
        self.has_gaps = footprint.written[0] < footprint.written[1] && footprint.solid != footprint.written;
        let (start, end, certain) =
            (self.start() as usize, self.start() as usize + self.len * self.size, span(footprint.certain));
        if certain.is_empty() {
            return is_readable(start..end);
        }
        let certain = addresses(certain);
        is_readable(start..certain.start / PAGE * PAGE) && is_readable(certain.end.next_multiple_of(PAGE)..end)
    }

    /// The address of its first element.
    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.pointer.wrapping_sub(self.skip * self.size)
    }

    /// The first byte that the region may touch, and how many there are from there.
    #[inline]
    pub fn touched(&self) -> (*mut u8, usize) {
        (self.touched.start as *mut u8, self.touched.len())
    }

    /// Has the kernels work on a copy, until [`merge`](Window::merge). Says whether there was memory for it.
    ///
    /// # Safety
    ///
    /// It must have been fitted.
    pub unsafe fn copy(&mut self) -> bool {
        // SAFETY: all of it can be read.
        self.shadow = unsafe { Shadow::of(&self.arg(true), self.align) };
        self.shadow.is_some()
    }

    /// Stores what the kernels have changed in the copy.
    ///
    /// # Safety
    ///
    /// The user's statements must have been about to make those stores.
    pub unsafe fn merge(&self) {
        // SAFETY: the caller vouches for it.
        self.shadow.iter().for_each(|shadow| unsafe { shadow.merge() });
    }

    /// For the kernels.
    #[inline]
    pub fn arg(&self, writable: bool) -> Arg<'static> {
        let arg = Arg::new(self.start(), self.len * self.size, writable);
        match &self.shadow {
            Some(shadow) => shadow.in_place_of(&arg),
            None => Arg { gaps: if self.has_gaps { self.align } else { 0 }, ..arg },
        }
    }
}

/// A copy of an argument, of which only what changes is stored back.
pub(crate) struct Shadow {
    address: usize,
    bytes: usize,
    unit: usize,
    before: Aligned,
    after: Aligned,
}

impl Shadow {
    /// It is compared in pieces of `unit` bytes. `None` if there is no memory.
    ///
    /// # Safety
    ///
    /// The argument must be readable, and current on the host.
    pub unsafe fn of(arg: &Arg<'_>, unit: usize) -> Option<Shadow> {
        let (before, after) = (Aligned::try_new(arg.bytes, false)?, Aligned::try_new(arg.bytes, false)?);
        // SAFETY: each has that many bytes.
        unsafe {
            crate::cpu::copy(arg.address, before.start() as usize, arg.bytes);
            crate::cpu::copy(before.start() as usize, after.start() as usize, arg.bytes);
        }
        Some(Shadow { address: arg.address, bytes: arg.bytes, unit, before, after })
    }

    pub fn in_place_of<'a>(&self, arg: &Arg<'a>) -> Arg<'a> {
        Arg { address: self.after.start() as usize, gaps: 0, ..*arg }
    }

    /// # Safety
    ///
    /// Whatever has changed in the copy must be writable in the original.
    pub unsafe fn merge(&self) {
        // SAFETY: the caller vouches for it, and the original is aligned to the unit.
        unsafe {
            match self.unit {
                1 => self.merge_as::<u8>(),
                2 => self.merge_as::<u16>(),
                4 => self.merge_as::<u32>(),
                _ => self.merge_as::<u64>(),
            }
        }
    }

    unsafe fn merge_as<T: Copy + PartialEq>(&self) {
        let (before, after) = (self.before.start().cast::<T>(), self.after.start().cast::<T>());
        for at in 0..self.bytes / size_of::<T>() {
            // SAFETY: see `merge`.
            unsafe {
                if *before.add(at) != *after.add(at) {
                    *(self.address as *mut T).add(at) = *after.add(at);
                }
            }
        }
    }
}

/// Has the system read a byte of each page, which fails where a load would end the process.
#[cfg(target_os = "linux")]
fn is_readable(addresses: Span) -> bool {
    use std::io::Read;
    use std::os::fd::AsRawFd;
    const BATCH: usize = 1024;
    let pages = addresses.start / PAGE..addresses.end.div_ceil(PAGE);
    addresses.is_empty()
        || std::io::pipe().is_ok_and(|(mut reader, writer)| {
            pages.clone().step_by(BATCH).all(|first| {
                let byte_of = |page| libc::iovec { iov_base: (page * PAGE) as *mut _, iov_len: 1 };
                let from = Vec::from_iter((first..pages.end).take(BATCH).map(byte_of));
                // SAFETY: the system only reads, and checks each address. An empty pipe has room for a batch.
                let sent = unsafe { libc::writev(writer.as_raw_fd(), from.as_ptr(), from.len() as _) };
                sent == from.len() as isize && reader.read_exact(&mut [0; BATCH][..from.len()]).is_ok()
            })
        })
}

/// No other system has kernels.
#[cfg(not(target_os = "linux"))]
fn is_readable(_: Span) -> bool {
    false
}
