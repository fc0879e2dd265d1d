//! A device copy of an array, and which side has the current value of each byte.

use super::overlap::Flow;
use super::pool::Block;
use super::staging::{DownloadError, Transfer};
use super::{Gpu, GpuError};
use crate::arg::Use;
use crate::settings::Context;
use crate::spans::{Span, Spans};
use crate::traffic::{count_transfer, transferring};

/// Spans are offsets into the array.
pub(crate) struct Mirror {
    block: Block,
    /// The array's address on the host, with exposed provenance.
    host: usize,
    /// Where the device is current.
    valid: Spans,
    /// Where only the device is current. Part of `valid`.
    dirty: Spans,
    /// Set when a region broke off while it was overwriting dirty bytes, which nobody has any longer.
    spoiled: Option<GpuError>,
}

/// What a region did to the bytes that it was to write.
#[derive(Clone, Copy)]
pub(crate) enum Effect {
    /// All have their new values, on the device.
    Written,
    /// A check failed. Bytes that were valid hold old or new values, but the others may hold anything.
    Abandoned,
    /// The device failed, and the region must count as not having run.
    Spoiled(GpuError),
}

impl Mirror {
    /// A mirror that holds nothing yet.
    pub fn new(gpu: &'static Gpu, host: usize, bytes: usize) -> Result<Mirror, GpuError> {
        Ok(Mirror::of(Block::new(gpu, bytes)?, host))
    }

    pub fn of(block: Block, host: usize) -> Mirror {
        Mirror { block, host, valid: Spans::default(), dirty: Spans::default(), spoiled: None }
    }

    #[cfg(feature = "cust")]
    pub fn into_block(self) -> Block {
        self.block
    }

    pub fn gpu(&self) -> &'static Gpu {
        self.block.gpu
    }

    pub fn address(&self) -> u64 {
        self.block.address()
    }

    pub fn is_dirty(&self) -> bool {
        !self.dirty.is_empty()
    }

    /// The bytes that a region would have to upload here, and those that it would newly leave to be downloaded.
    pub fn traffic_on_gpu(&self, used: &Use) -> [usize; 2] {
        [used.needed.len() - self.valid.count(&used.needed), used.written.len() - self.dirty.count(&used.written)]
    }

    /// The bytes that would have to be downloaded for a region to run elsewhere.
    pub fn traffic_elsewhere(&self, used: &Use) -> usize {
        self.dirty.count(&used.touched())
    }

    fn transfer(&self, span: Span) -> Transfer {
        Transfer { host: self.host + span.start, device: self.address() + span.start as u64, bytes: span.len() }
    }

    /// Makes the device current in `span`.
    ///
    /// # Safety
    ///
    /// The array must be alive and readable, `span` must lie in it, and no other mirror may be dirty there.
    pub unsafe fn upload(&mut self, span: &Span) -> Result<(), GpuError> {
        if !self.is_dirty() {
            self.spoiled = None;
        }
        self.spoiled.map_or(Ok(()), Err)?;
        if !self.valid.covers(span) {
            for gap in self.valid.gaps(span) {
                // SAFETY: the caller vouches for the host's side, and the block is as large as the array.
                transferring("to device", || unsafe { self.gpu().upload(self.transfer(gap.clone())) })?;
                count_transfer(gap.len(), 0);
            }
            self.valid.insert(span);
        }
        Ok(())
    }

    /// What a region moves of a mirror that holds nothing yet, if that is left to its pieces.
    pub fn flow(&self, used: &Use) -> Option<Flow> {
        let down = if used.needed.is_empty() { used.written.clone() } else { 0..0 };
        self.valid.is_empty().then(|| Flow { host: self.host, device: self.address(), up: used.needed.clone(), down })
    }

    /// Notes that the region has succeeded, and has moved all but what is `left`.
    pub fn has_flowed(&mut self, used: &Use, left: &Flow) {
        self.valid.insert(&used.needed);
        self.apply(&used.written, Effect::Written);
        if used.needed.is_empty() {
            let fetched = used.written.start..left.down.start;
            self.dirty.remove(&fetched);
            count_transfer(0, fetched.len());
        }
        count_transfer(used.needed.len(), 0);
    }

    /// Makes the host current in `span` of each mirror, with one wait for all of them. They must be on one GPU.
    ///
    /// # Safety
    ///
    /// The arrays must be alive, and nothing else may be using their dirty bytes.
    pub unsafe fn download<'a>(
        mirrors: impl IntoIterator<Item = &'a mut Mirror>,
        span: &Span,
    ) -> Result<(), DownloadError> {
        let stale: Vec<_> = mirrors.into_iter().filter(|mirror| mirror.dirty.count(span) > 0).collect();
        let Some(gpu) = stale.first().map(|mirror| mirror.gpu()) else { return Ok(()) };
        if let Some(cause) = stale.iter().find_map(|mirror| mirror.spoiled) {
            return Err(DownloadError { cause, torn: false });
        }
        let transfers: Vec<_> =
            stale.iter().flat_map(|mirror| mirror.dirty.within(span).map(|part| mirror.transfer(part))).collect();
        if Context::current().is_observed() {
            // The copy would wait for the kernels too, and their time would count as its own.
            gpu.synchronize().map_err(|cause| DownloadError { cause, torn: false })?;
        }
        // SAFETY: only a writable array has dirty bytes, and the caller vouches for the rest.
        transferring("to host", || unsafe { gpu.download(&transfers) })?;
        count_transfer(0, transfers.iter().map(|transfer| transfer.bytes).sum());
        stale.into_iter().for_each(|mirror| mirror.dirty.remove(span));
        Ok(())
    }

    pub fn apply(&mut self, written: &Span, effect: Effect) {
        if let Effect::Written = effect {
            self.valid.insert(written);
            return self.dirty.insert(written);
        }
        self.dirty.gaps(written).for_each(|gap| self.valid.remove(&gap));
        if let Effect::Spoiled(cause) = effect
            && self.dirty.count(written) > 0
        {
            self.spoiled = Some(cause);
        }
    }

    /// Notes that the host has newer values in `span`.
    pub fn overwritten(&mut self, span: &Span) {
        self.dirty.remove(span);
        self.valid.remove(span);
    }
}
