//! An array that stays on the GPU between calls.

#[cfg(feature = "cust")]
mod cust;
mod like_vec;
mod replicas;

use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut, Range};
use std::ptr::NonNull;

pub(crate) use replicas::Replicas;

use crate::arg::{Arg, Use};
use crate::gpu::{Effect, Gpu, GpuError};
use crate::spans::{EVERYTHING, Span};

/// A `Vec` that keeps its contents on the GPU between offloaded calls.
///
/// A slice is copied to the GPU and back on every call. A buffer is copied only when the other side touches it, and a
/// call on buffers returns without waiting for its kernels. Change `Vec<T>` to `Buffer<T>` in a parameter or a struct's
/// field; the code that uses it stays as it is. Where no GPU is used, it is a `Vec`.
///
/// ```
/// use offload_rt::Buffer;
///
/// let mut samples = Buffer::from(vec![1.0f32; 1024]);
/// samples[0] = 2.0;
/// assert_eq!(samples.iter().sum::<f32>(), 1025.0);
/// ```
///
/// Reading through `Deref` brings back whatever the GPU has changed. Writing through `DerefMut` also gives up the GPU's
/// copy, so the next call uploads again. [`slice`](Buffer::slice) and [`slice_mut`](Buffer::slice_mut) do the same for
/// a part, and [`len`](Buffer::len) copies nothing.
///
/// # Panics
///
/// If the GPU fails while it has the only copy, every access to the contents panics with the cause.
/// [`try_as_slice`](Buffer::try_as_slice) returns the cause instead. Old values are never passed off as current ones.
pub struct Buffer<T: Copy> {
    /// The parts of a `Vec`, since a download writes under a shared borrow. Bytes that are dirty in a replica may be
    /// uninitialised here.
    start: NonNull<T>,
    len: usize,
    capacity: usize,
    replicas: Replicas,
}

// SAFETY: a buffer owns its elements as a `Vec` does, and `Replicas` orders the downloads under a shared borrow.
unsafe impl<T: Copy + Send> Send for Buffer<T> {}
// SAFETY: as above.
unsafe impl<T: Copy + Sync> Sync for Buffer<T> {}

impl<T: Copy> Buffer<T> {
    /// An empty buffer, which allocates nothing.
    pub const fn new() -> Buffer<T> {
        Buffer { start: NonNull::dangling(), len: 0, capacity: 0, replicas: Replicas::new() }
    }

    /// The number of elements. Copies nothing.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements. Copies nothing.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The contents, or the reason why the GPU cannot hand them back.
    pub fn try_as_slice(&self) -> Result<&[T], GpuError> {
        self.replicas.try_fetch(&EVERYTHING).map(|()| &**self)
    }

    /// Like `&buffer[range]`, but only that range is brought back from the GPU.
    ///
    /// ```
    /// # let width = 4;
    /// let mut grid = offload_rt::Buffer::from(vec![1.0; 3 * width]);
    /// let halo = grid.slice(width..2 * width).to_vec();
    /// grid.slice_mut(0..width).copy_from_slice(&halo);
    /// ```
    ///
    /// # Panics
    ///
    /// If the range is out of bounds.
    #[track_caller]
    pub fn slice(&self, range: Range<usize>) -> &[T] {
        let span = self.span(&range);
        if self.replicas.is_host_stale() {
            self.replicas.fetch(&span);
        }
        // SAFETY: the range is in bounds and clean, and stays so while the buffer is borrowed.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr().add(range.start), range.len()) }
    }

    /// Like `&mut buffer[range]`, but the rest stays on the GPU, and the next call uploads only this range.
    ///
    /// # Panics
    ///
    /// If the range is out of bounds.
    #[track_caller]
    pub fn slice_mut(&mut self, range: Range<usize>) -> &mut [T] {
        let span = self.span(&range);
        // SAFETY: the borrow is exclusive, and the range is in bounds and then clean.
        unsafe {
            if !self.replicas.is_only_on_host() {
                self.replicas.lend_to_host(&Use { needed: span.clone(), written: span });
            }
            std::slice::from_raw_parts_mut(self.start.as_ptr().add(range.start), range.len())
        }
    }

    /// Like `buffer[start..start + values.len()].copy_from_slice(values)`, but nothing is brought back from the GPU,
    /// and the next call uploads only these values.
    ///
    /// # Panics
    ///
    /// If the range is out of bounds.
    #[track_caller]
    pub fn write(&mut self, start: usize, values: &[T]) {
        let span = self.span(&(start..start.saturating_add(values.len())));
        // SAFETY: the borrow is exclusive, and the range is in bounds.
        unsafe { self.start.as_ptr().add(start).copy_from_nonoverlapping(values.as_ptr(), values.len()) };
        if !self.replicas.is_only_on_host() {
            self.replicas.overwritten(&span);
        }
    }

    /// Copies the contents to [this thread's GPU](Gpu::current) now. [`Device::Auto`](crate::Device::Auto) would
    /// otherwise wait until enough calls have shown that the copy pays.
    pub fn prefetch(&self) -> Result<(), GpuError> {
        self.device_ptr().map(drop)
    }

    /// The `CUdeviceptr` of the contents on [this thread's GPU](Gpu::current), for other CUDA code to read.
    ///
    /// The work must be queued on [`Gpu::stream`] or on CUDA's default stream before the buffer is next changed or
    /// dropped. An empty buffer's address is zero.
    pub fn device_ptr(&self) -> Result<u64, GpuError> {
        let arg = self.arg(false);
        // SAFETY: the argument is this buffer's.
        unsafe { self.replicas.lend_to_gpu(Gpu::current()?, &arg, &(0..arg.bytes)) }
    }

    /// Like [`device_ptr`](Buffer::device_ptr), for other CUDA code to write. The work must be queued before the buffer
    /// is next used in any way, and must leave valid values of `T`.
    pub fn device_ptr_mut(&mut self) -> Result<u64, GpuError> {
        let arg = self.arg(true);
        // SAFETY: the argument is this buffer's, and the borrow is exclusive.
        unsafe {
            let address = self.replicas.lend_to_gpu(Gpu::current()?, &arg, &(0..arg.bytes))?;
            self.replicas.apply(&(0..arg.bytes), Effect::Written);
            Ok(address)
        }
    }

    #[track_caller]
    fn span(&self, range: &Range<usize>) -> Span {
        let (Range { start, end }, len) = (range, self.len);
        assert!(start <= end && *end <= len, "range {range:?} is out of bounds for a Buffer of length {len}");
        start * size_of::<T>()..end * size_of::<T>()
    }

    /// For the tests of the runtime, which write regions by hand.
    #[doc(hidden)]
    pub fn arg(&self, writable: bool) -> Arg<'_> {
        let (address, bytes) = (self.start.as_ptr() as usize, self.len * const { size_of::<T>() });
        Arg { address, bytes, writable, root: None, buffer: Some(&self.replicas), gaps: 0, rows: None }
    }

    /// Makes the host's copy the only one.
    #[inline(always)]
    #[track_caller]
    fn claim(&mut self) {
        #[cold]
        #[track_caller]
        fn slow(replicas: &mut Replicas) {
            replicas.fetch(&EVERYTHING);
            replicas.take();
        }
        if !self.replicas.is_only_on_host() {
            slow(&mut self.replicas);
        }
    }
}

impl<T: Copy> From<Vec<T>> for Buffer<T> {
    #[inline]
    fn from(vec: Vec<T>) -> Buffer<T> {
        let mut vec = ManuallyDrop::new(vec);
        // SAFETY: a `Vec`'s pointer is never null.
        let start = unsafe { NonNull::new_unchecked(vec.as_mut_ptr()) };
        Buffer { start, len: vec.len(), capacity: vec.capacity(), replicas: Replicas::new() }
    }
}

impl<T: Copy> From<Buffer<T>> for Vec<T> {
    #[inline]
    #[track_caller]
    fn from(mut buffer: Buffer<T>) -> Vec<T> {
        buffer.claim();
        // SAFETY: these are the parts of a `Vec`, now all current. With no capacity left, the buffer frees nothing.
        unsafe { Vec::from_raw_parts(buffer.start.as_ptr(), buffer.len, std::mem::take(&mut buffer.capacity)) }
    }
}

impl<T: Copy> Drop for Buffer<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: these are the parts of a `Vec`, or there is no capacity. Queued work never reads the host's memory.
        drop(unsafe { Vec::from_raw_parts(self.start.as_ptr(), 0, self.capacity) });
    }
}

impl<T: Copy> Deref for Buffer<T> {
    type Target = [T];

    #[inline(always)]
    #[track_caller]
    fn deref(&self) -> &[T] {
        if self.replicas.is_host_stale() {
            self.replicas.fetch(&EVERYTHING);
        }
        // SAFETY: every byte is clean, and stays so while the buffer is borrowed.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl<T: Copy> DerefMut for Buffer<T> {
    #[inline(always)]
    #[track_caller]
    fn deref_mut(&mut self) -> &mut [T] {
        self.claim();
        // SAFETY: the host's copy is the only one, and the borrow is exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }
}
