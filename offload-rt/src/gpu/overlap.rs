//! Moves the slices of a region that runs in pieces, on a stream for each direction, while its kernels run.

use std::sync::MutexGuard;

use super::driver::Handle;
use super::staging::{Arrivals, Staging, Transfer};
use super::{Gpu, GpuError, sys};
use crate::lock;
use crate::spans::Span;
use crate::traffic::transferring;

/// What is yet to be moved of one buffer.
#[derive(Clone, Default)]
pub(crate) struct Flow {
    /// An address with exposed provenance.
    pub host: usize,
    pub device: u64,
    pub up: Span,
    /// Only results that can be computed again leave early, since a later piece may still fail.
    pub down: Span,
}

impl Flow {
    /// Takes the part of `span` below `end`.
    fn take(span: &mut Span, [host, device]: [u64; 2], end: u64) -> Transfer {
        let (start, end) = (span.start, (end.min(span.end as u64) as usize).max(span.start));
        span.start = end;
        Transfer { host: host as usize + start, device: device + start as u64, bytes: end - start }
    }
}

struct Siding {
    stream: Handle<sys::Stream>,
    staging: Staging,
}

/// For uploads and for downloads, with the event by which one stream waits for another.
pub(super) struct Sidings([Siding; 2], Handle<sys::Event>);

pub(super) struct Overlap<'a> {
    gpu: &'static Gpu,
    sidings: MutexGuard<'static, Option<Sidings>>,
    flows: &'a mut [Flow],
    arrivals: Arrivals,
    /// Whether the next launches have been announced.
    pub is_announced: bool,
}

impl Sidings {
    fn new() -> Result<Sidings, GpuError> {
        let mut sidings =
            Sidings([(); 2].map(|()| Siding { stream: Handle::null(), staging: Staging::default() }), Handle::null());
        // SAFETY: the pointers outlive the calls.
        unsafe {
            sidings.0.iter_mut().try_for_each(|siding| sys::cuStreamCreate(&mut siding.stream.0, 0))?;
            sys::cuEventCreate(&mut sidings.1.0, sys::EVENT_DISABLE_TIMING)?;
        }
        Ok(sidings)
    }

    fn order(&self, first: *mut sys::Stream, then: *mut sys::Stream) -> Result<(), GpuError> {
        // SAFETY: none of the three is ever destroyed, and a wait keeps to the record that was the last when it was queued.
        unsafe { sys::cuEventRecord(self.1.0, first).and_then(|()| sys::cuStreamWaitEvent(then, self.1.0, 0)) }
    }
}

/// The GPU's context must be current throughout.
impl<'a> Overlap<'a> {
    /// # Safety
    ///
    /// Until it is dropped, the host's bytes must be readable, and unused and writable where they come down.
    pub unsafe fn new(gpu: &'static Gpu, flows: &'a mut [Flow]) -> Result<Overlap<'a>, GpuError> {
        let mut guard = lock(&gpu.sidings);
        let sidings = match &mut *guard {
            Some(sidings) => sidings,
            empty => empty.insert(Sidings::new()?),
        };
        // Earlier kernels may still be using the memory.
        sidings.order(gpu.stream.0, sidings.0[0].stream.0)?;
        Ok(Overlap { gpu, sidings: guard, flows, arrivals: Arrivals::default(), is_announced: false })
    }

    /// See [`Host::ready`](crate::abi::Host::ready). All launches so far must have gone to the driver.
    pub fn ready(&mut self, buffer: usize, touched: u64, written: u64) -> Result<(), GpuError> {
        let (sidings, flow) = (self.sidings.as_mut().expect("they have been made"), &mut self.flows[buffer]);
        let (places, [up, down]) = ([flow.host as u64, flow.device], sidings.0.each_ref().map(|it| it.stream.0));
        let [sent, fetched] =
            [(&mut flow.up, touched), (&mut flow.down, written)].map(|(span, end)| Flow::take(span, places, end));
        if fetched.bytes > 0 {
            sidings.order(self.gpu.stream.0, down)?;
            // SAFETY: the caller of `new` vouches for it.
            transferring("to host", || unsafe { sidings.0[1].staging.request(down, fetched, &mut self.arrivals) })?;
        }
        if sent.bytes > 0 {
            // SAFETY: likewise.
            transferring("to device", || unsafe { sidings.0[0].staging.send(up, sent) })?;
            sidings.order(up, self.gpu.stream.0)?;
        }
        Ok(())
    }

    pub fn send_the_rest(&mut self) -> Result<(), GpuError> {
        (0..self.flows.len()).try_for_each(|buffer| self.ready(buffer, u64::MAX, 0))
    }

    /// Afterwards each flow has only results left that are still on the GPU.
    pub fn finish(&mut self) -> Result<(), GpuError> {
        self.send_the_rest()?;
        let Siding { stream, staging } = &mut self.sidings.as_mut().expect("they have been made").0[1];
        // SAFETY: the caller of `new` vouches for it.
        transferring("to host", || unsafe { staging.receive(stream.0, &mut self.arrivals) })
    }

    /// After an error, so that no copy outlives the memory that it uses.
    pub fn abandon(&self) {
        for siding in self.sidings.iter().flat_map(|it| &it.0) {
            // SAFETY: the stream is never destroyed.
            _ = unsafe { sys::cuStreamSynchronize(siding.stream.0) };
        }
    }
}
