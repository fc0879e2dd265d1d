//! Copies between ordinary host memory and the device, through a ring of pinned memory.
//!
//! The bus reaches its full rate only from pinned memory, and pinning the user's own costs more than copying it. So
//! CPU threads fill or empty one part of the ring while the device works on the others.

use std::collections::VecDeque;
use std::ffi::c_void;

use super::driver::Handle;
use super::{Gpu, GpuError, sys};
use crate::{cpu, lock};

const PARTS: usize = 4;
const PART_BYTES: usize = 2 << 20;

/// Pieces start at multiples of this, so a transfer that is cut short has not split a scalar.
const ALIGNMENT: usize = 256;

/// Bytes that have a place on both sides. `host` is an address with exposed provenance.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Transfer {
    pub host: usize,
    pub device: u64,
    pub bytes: usize,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct DownloadError {
    pub cause: GpuError,
    /// Whether some of the host's bytes had been overwritten by then.
    pub torn: bool,
}

struct Part {
    pinned: usize,
    /// Recorded when the part is left, so it completes once the device is done with the part.
    left: Handle<sys::Event>,
}

#[derive(Default)]
pub(super) struct Staging {
    /// Allocated as they are first needed.
    parts: Vec<Part>,
    current: usize,
    used: usize,
}

/// A transfer that fits into one part, with its place there.
struct Piece {
    transfer: Transfer,
    part: usize,
    pinned: usize,
}

impl Part {
    fn new() -> Result<Part, GpuError> {
        let (mut pinned, mut left) = (std::ptr::null_mut::<c_void>(), Handle::null());
        // SAFETY: both pointers outlive the calls, and the event is destroyed only if nothing holds it.
        unsafe {
            sys::cuEventCreate(&mut left.0, sys::EVENT_DISABLE_TIMING)?;
            sys::cuMemHostAlloc(&mut pinned, PART_BYTES, 0).inspect_err(|_| _ = sys::cuEventDestroy_v2(left.0))?;
        }
        Ok(Part { pinned: pinned as usize, left })
    }

    fn wait(&self) -> Result<(), GpuError> {
        // SAFETY: the event is never destroyed.
        unsafe { sys::cuEventSynchronize(self.left.0) }
    }
}

impl Staging {
    /// Cuts as much from the front of `rest` as fits into the ring's next free place.
    fn place(&mut self, stream: *mut sys::Stream, rest: &mut Transfer) -> Result<Piece, GpuError> {
        if self.parts.is_empty() {
            self.parts.push(Part::new()?);
        } else if self.used == PART_BYTES {
            // SAFETY: the event and the stream are never destroyed.
            unsafe { sys::cuEventRecord(self.parts[self.current].left.0, stream) }?;
            let next = (self.current + 1) % PARTS;
            match self.parts.get(next) {
                Some(part) => part.wait()?,
                None => self.parts.push(Part::new()?),
            }
            (self.current, self.used) = (next, 0);
        }
        let bytes = rest.bytes.min(PART_BYTES - self.used);
        let pinned = self.parts[self.current].pinned + self.used;
        let piece = Piece { transfer: Transfer { bytes, ..*rest }, part: self.current, pinned };
        *rest = Transfer { host: rest.host + bytes, device: rest.device + bytes as u64, bytes: rest.bytes - bytes };
        self.used += bytes.next_multiple_of(ALIGNMENT);
        Ok(piece)
    }
}

/// Copies from the device that are on their way.
#[derive(Default)]
pub(super) struct Arrivals {
    queued: VecDeque<Piece>,
    /// Whether some of the host's bytes have been overwritten.
    torn: bool,
}

impl Arrivals {
    /// The piece must be in the ring, and its place on the host writable.
    unsafe fn deliver(&mut self, piece: Piece) {
        self.torn = true;
        // SAFETY: the caller vouches for both.
        unsafe { cpu::copy(piece.pinned, piece.transfer.host, piece.transfer.bytes) }
    }
}

/// A ring always serves the same `stream`, whose context must be current. The device's bytes must lie in blocks.
impl Staging {
    /// Queues a copy to the device. The host's bytes have been read by the time it returns.
    ///
    /// # Safety
    ///
    /// The host's bytes must be readable.
    pub unsafe fn send(&mut self, stream: *mut sys::Stream, mut rest: Transfer) -> Result<(), GpuError> {
        while rest.bytes > 0 {
            let Piece { transfer: Transfer { host, device, bytes }, pinned, .. } = self.place(stream, &mut rest)?;
            // SAFETY: the device is done with this place in the ring; the caller vouches for the other two.
            unsafe {
                cpu::copy(host, pinned, bytes);
                sys::cuMemcpyHtoDAsync_v2(device, pinned as *const c_void, bytes, stream)?;
            }
        }
        Ok(())
    }

    /// Queues a copy from the device.
    ///
    /// # Safety
    ///
    /// The host's bytes must be writable and otherwise unused, until [`Staging::receive`] has returned.
    pub unsafe fn request(
        &mut self,
        stream: *mut sys::Stream,
        mut rest: Transfer,
        all: &mut Arrivals,
    ) -> Result<(), GpuError> {
        while rest.bytes > 0 {
            let piece = self.place(stream, &mut rest)?;
            // If the ring has come round, `place` has waited for the oldest pieces, which must now make room.
            let came_round = all.queued.back().is_some_and(|last| last.part != piece.part);
            while came_round && all.queued.front().is_some_and(|oldest| oldest.part == piece.part) {
                let oldest = all.queued.pop_front().expect("it is there");
                // SAFETY: it has arrived, and the caller vouches for its place.
                unsafe { all.deliver(oldest) };
            }
            let Transfer { device, bytes, .. } = piece.transfer;
            // SAFETY: nothing else uses this place in the ring; the caller vouches for the device's bytes.
            unsafe { sys::cuMemcpyDtoHAsync_v2(piece.pinned as *mut c_void, device, bytes, stream) }?;
            all.queued.push_back(piece);
        }
        Ok(())
    }

    /// Waits for what has been requested, and hands it to the host. Has the contract of [`Staging::request`].
    pub unsafe fn receive(&mut self, stream: *mut sys::Stream, all: &mut Arrivals) -> Result<(), GpuError> {
        let mut arrived = None;
        while let Some(piece) = all.queued.pop_front() {
            // SAFETY: the stream is never destroyed, and the piece has arrived once the wait is over.
            unsafe {
                if arrived.replace(piece.part) != Some(piece.part) {
                    if piece.part == self.current {
                        sys::cuStreamSynchronize(stream)
                    } else {
                        self.parts[piece.part].wait()
                    }?;
                }
                all.deliver(piece);
            }
        }
        Ok(())
    }
}

impl Gpu {
    /// Has the contract of [`Staging::send`].
    pub(super) unsafe fn upload(&self, transfer: Transfer) -> Result<(), GpuError> {
        // SAFETY: the caller vouches for it.
        self.with_context(|| unsafe { lock(&self.staging).send(self.stream.0, transfer) })
    }

    /// Waits for the work so far, and copies from the device. If a kernel failed, the host is left as it was. Has the
    /// contract of [`Staging::request`].
    pub(super) unsafe fn download(&self, transfers: &[Transfer]) -> Result<(), DownloadError> {
        let mut all = Arrivals::default();
        // SAFETY: the caller vouches for it.
        let result = self.with_context(|| unsafe {
            let mut staging = lock(&self.staging);
            transfers.iter().try_for_each(|&transfer| staging.request(self.stream.0, transfer, &mut all))?;
            staging.receive(self.stream.0, &mut all)
        });
        result.map_err(|cause| DownloadError { cause, torn: all.torn })
    }
}
