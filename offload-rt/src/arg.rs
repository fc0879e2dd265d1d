//! The arrays that a region works on, as the expansion hands them over.

use crate::abi::Footprint;
use crate::buffer::Replicas;
use crate::rows::Rows;
use crate::spans::Span;

/// Numbers a variable of the offloaded function through which arrays are reached, such as `x` or `self`.
/// Variables that may reach the same memory should share a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Root(pub u32);

/// One buffer of a region: the bytes of a slice or of a `Buffer`.
pub struct Arg<'a> {
    /// Its provenance is exposed, since native code and later downloads know it as a number only.
    pub(crate) address: usize,
    pub(crate) bytes: usize,
    pub(crate) writable: bool,
    /// `None` when the host must be up to date as soon as the region ends.
    pub(crate) root: Option<Root>,
    /// `None` for a slice.
    pub(crate) buffer: Option<&'a Replicas>,
    /// If what is written may have bytes of someone else's in between, the size of a piece that is one owner's. Otherwise 0.
    pub(crate) gaps: usize,
    /// The rows of which the bytes are a copy. With no address, there is no copy.
    pub(crate) rows: Option<&'a Rows>,
}

/// What a region does with one argument, in offsets that lie within it.
#[derive(Clone, Debug)]
pub(crate) struct Use {
    pub needed: Span,
    pub written: Span,
}

impl Use {
    /// One span around both.
    pub fn touched(&self) -> Span {
        match (self.needed.is_empty(), self.written.is_empty()) {
            (true, _) => self.written.clone(),
            (_, true) => self.needed.clone(),
            _ => self.needed.start.min(self.written.start)..self.needed.end.max(self.written.end),
        }
    }
}

impl Arg<'_> {
    /// Bytes that only the host has.
    #[inline(always)]
    pub fn new(start: *mut u8, bytes: usize, writable: bool) -> Arg<'static> {
        Arg { address: start as usize, bytes, writable, root: None, buffer: None, gaps: 0, rows: None }
    }

    /// The same bytes as those of a `Buffer`, given the address of its `replicas`, or null if there is no buffer.
    ///
    /// # Safety
    ///
    /// The buffer must stay borrowed for as long as the argument is used, exclusively if that is writable.
    #[inline(always)]
    pub unsafe fn of_buffer(self, replicas: *mut u8) -> Self {
        // SAFETY: the caller vouches for it.
        Arg { buffer: unsafe { std::mem::transmute::<*mut u8, Option<&Replicas>>(replicas) }, ..self }
    }

    pub(crate) fn is_on_host_only(&self) -> bool {
        self.rows.is_some() && self.address == 0
    }

    /// The addresses of its bytes.
    pub(crate) fn extent(&self) -> Span {
        self.address..self.address + self.bytes
    }

    pub(crate) fn clip(&self, footprint: &Footprint) -> Use {
        let clip = |[start, end]: [u64; 2]| {
            let end = end.min(self.bytes as u64);
            start.min(end) as usize..end as usize
        };
        Use { needed: clip(footprint.needed), written: if self.writable { clip(footprint.written) } else { 0..0 } }
    }

    /// Lets the array stay on the GPU after the region, with the host's copy out of date.
    ///
    /// Until the expansion calls [`sync`](crate::call::Call::sync) for `root`, drops the root's
    /// [`Local`](crate::call::Local) or drops the call, the memory must stay allocated and in place, and nothing but
    /// regions may read or write it. Asking for its length is fine.
    ///
    /// A `Buffer` tracks its own contents, and ignores this.
    #[inline(always)]
    pub fn resident(mut self, root: impl Into<Option<Root>>) -> Self {
        self.root = root.into();
        self
    }
}
