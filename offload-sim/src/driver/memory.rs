//! Allocation, copies and fills.

use std::ops::Range;

use super::streams::Work;
use super::{Device, Driver, Stream};
use crate::error::{Error, Result};
use crate::memory::{Origin, Region};

/// Work on memory. Its addresses were valid when it was queued.
pub enum Transfer {
    Upload {
        to: u64,
        bytes: Vec<u8>,
    },
    /// Either side may be pinned host memory, which is read or written only when the copy runs.
    Copy {
        to: u64,
        from: u64,
        size: usize,
    },
    Fill {
        to: u64,
        pattern: Vec<u8>,
        size: usize,
    },
    Free(u64),
}

impl Driver {
    pub fn free_bytes(&self, device: Device) -> u64 {
        self.config.memory.saturating_sub(self.heap.bytes_on(device.0))
    }

    pub fn allocate(&mut self, device: Device, size: usize) -> Result<u64> {
        self.usable(device)?;
        if size == 0 {
            return Err(Error::InvalidValue);
        }
        self.attempts.allocations += 1;
        if !self.doomed.is_empty() && size as u64 > self.free_bytes(device) {
            self.synchronize(device)?;
        }
        if self.config.failures.alloc.hits(self.attempts.allocations) || size as u64 > self.free_bytes(device) {
            return Err(Error::OutOfMemory);
        }
        let address = self.heap.allocate(Origin::Device(device.0), size).ok_or(Error::OutOfMemory)?;
        self.totals.allocations += 1;
        Ok(address)
    }

    pub fn allocate_async(&mut self, stream: Stream, size: usize) -> Result<u64> {
        self.has_pools()?;
        let device = self.device_of(stream)?;
        self.allocate(device, size)
    }

    /// The origin of the live allocation that starts at `address`.
    fn origin(&mut self, address: u64) -> Option<Origin> {
        let allocation = self.heap.near(address).filter(|allocation| allocation.handle() == address)?;
        (!self.doomed.contains(&address)).then_some(allocation.origin)
    }

    fn owner(&mut self, address: u64) -> Result<Device> {
        match self.origin(address) {
            Some(Origin::Device(ordinal)) => Ok(Device(ordinal)),
            _ => Err(Error::InvalidValue.because(format_args!("{address:#x} is not a live device allocation"))),
        }
    }

    /// The device whose memory holds the byte at `address`.
    pub fn device_holding(&mut self, address: u64) -> Result<Device> {
        let ordinal = self.heap.span(address, 1).and_then(|(allocation, _)| allocation.origin.device());
        ordinal.map(Device).ok_or(Error::InvalidValue)
    }

    /// Waits for the allocation's device first.
    pub fn free(&mut self, address: u64) -> Result<()> {
        let device = self.owner(address)?;
        self.synchronize(device)?;
        self.heap.free(address);
        self.totals.frees += 1;
        Ok(())
    }

    pub fn free_async(&mut self, stream: Stream, address: u64) -> Result<()> {
        self.has_pools()?;
        self.owner(address)?;
        self.submit(stream, Work::Transfer(Transfer::Free(address)))?;
        self.doomed.push(address);
        self.totals.frees += 1;
        Ok(())
    }

    /// Returns a host address, which kernels and copies accept too.
    pub fn allocate_pinned(&mut self, size: usize) -> Result<u64> {
        self.attempts.host_allocations += 1;
        if self.config.failures.host_alloc.hits(self.attempts.host_allocations) || size as u64 > self.config.memory {
            return Err(Error::OutOfMemory);
        }
        self.totals.host_allocations += 1;
        Ok(self.heap.allocate_pinned(size.max(1)))
    }

    /// Waits for every device first.
    pub fn free_pinned(&mut self, address: u64) -> Result<()> {
        if self.origin(address) != Some(Origin::Pinned) {
            return Err(Error::InvalidValue);
        }
        (0..self.config.devices).for_each(|ordinal| self.drain(Device(ordinal)));
        self.heap.free(address);
        self.totals.host_frees += 1;
        Ok(())
    }

    pub fn is_pinned(&mut self, address: u64) -> bool {
        self.heap.near(address).is_some_and(|allocation| allocation.origin == Origin::Pinned)
    }

    fn span(&mut self, address: u64, size: usize) -> Result<(&mut Region, Range<usize>)> {
        let outside =
            || Error::InvalidValue.because(format_args!("no live allocation holds {size} bytes at {address:#x}"));
        let (allocation, range) = self.heap.span(address, size).ok_or_else(outside)?;
        Ok((&mut allocation.region, range))
    }

    /// Queues work on `size` bytes at each of `addresses`.
    fn submit_transfer(&mut self, stream: Stream, addresses: &[u64], size: usize, transfer: Transfer) -> Result<()> {
        self.device_of(stream)?;
        if size == 0 {
            return Ok(());
        }
        addresses.iter().try_for_each(|&address| self.span(address, size).map(drop))?;
        self.submit(stream, Work::Transfer(transfer))
    }

    /// Copies from pageable memory, which is read before the call returns.
    pub fn upload(&mut self, stream: Stream, to: u64, bytes: &[u8]) -> Result<()> {
        self.submit_transfer(stream, &[to], bytes.len(), Transfer::Upload { to, bytes: bytes.to_vec() })?;
        self.totals.bytes_to_device += bytes.len() as u64;
        Ok(())
    }

    /// Copies to pageable memory, which waits for the stream.
    pub fn download(&mut self, stream: Stream, from: u64, out: &mut [u8]) -> Result<()> {
        self.synchronize_stream(stream)?;
        if !out.is_empty() {
            let (region, range) = self.span(from, out.len())?;
            region.read_into(range.start, out);
        }
        self.totals.bytes_to_host += out.len() as u64;
        Ok(())
    }

    /// Copies within or between device memory and pinned memory.
    pub fn copy(&mut self, stream: Stream, to: u64, from: u64, size: usize) -> Result<()> {
        self.submit_transfer(stream, &[to, from], size, Transfer::Copy { to, from, size })?;
        match (self.is_pinned(from), self.is_pinned(to)) {
            (true, false) => self.totals.bytes_to_device += size as u64,
            (false, true) => self.totals.bytes_to_host += size as u64,
            (false, false) => self.totals.bytes_on_device += size as u64,
            (true, true) => {}
        }
        Ok(())
    }

    /// Writes `count` copies of `pattern`, to whose length the address must be aligned.
    pub fn fill(&mut self, stream: Stream, to: u64, pattern: &[u8], count: usize) -> Result<()> {
        let size = pattern.len().checked_mul(count).filter(|_| to.is_multiple_of(pattern.len() as u64));
        let size = size.ok_or(Error::InvalidValue)?;
        self.submit_transfer(stream, &[to], size, Transfer::Fill { to, pattern: pattern.to_vec(), size })
    }

    /// Fails if the memory was freed while the work waited.
    pub(super) fn run_transfer(&mut self, transfer: Transfer) -> Result<()> {
        match transfer {
            Transfer::Upload { to, bytes } => {
                let (region, range) = self.span(to, bytes.len())?;
                region.overwrite(range).copy_from_slice(&bytes);
            }
            Transfer::Copy { to, from, size } => {
                let to_host = self.is_pinned(to);
                let copied = self.span(from, size).map(|(region, range)| region.extract(range))?;
                let (region, range) = self.span(to, size)?;
                if to_host { copied.read_into(0, region.overwrite(range)) } else { region.insert(range.start, &copied) }
            }
            Transfer::Fill { to, pattern, size } => {
                let (region, range) = self.span(to, size)?;
                region.overwrite(range).iter_mut().zip(pattern.iter().cycle()).for_each(|(byte, &value)| *byte = value);
            }
            Transfer::Free(address) => {
                self.doomed.retain(|&doomed| doomed != address);
                self.heap.free(address);
            }
        }
        Ok(())
    }

    /// An attribute of the device's default pool. It is remembered and changes nothing, since no memory is reused.
    pub fn pool_attribute(&mut self, device: Device, attribute: u32) -> Result<&mut u64> {
        self.has_pools()?;
        // The first three are switches for reuse, which are on by default.
        let default = u64::from(attribute <= 3);
        match attribute {
            1..=8 => Ok(self.pool_attributes.entry((device, attribute)).or_insert(default)),
            _ => Err(Error::InvalidValue),
        }
    }
}
