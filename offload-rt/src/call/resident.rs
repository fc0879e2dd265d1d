//! The slices that a call keeps on the GPU between its regions.

use super::journal::Journal;
use crate::arg::{Arg, Root};
use crate::gpu::{DownloadError, Gpu, GpuError, Mirror};
use crate::spans::{EVERYTHING, Span, common};

pub(super) struct Entry {
    pub root: Root,
    extent: Span,
    pub mirror: Mirror,
}

impl Entry {
    pub fn overlaps(&self, arg: &Arg<'_>) -> bool {
        !common(&self.extent, &arg.extent()).is_empty()
    }

    pub fn fits(&self, bytes: usize) -> bool {
        self.extent.len() <= bytes
    }

    pub fn is(&self, arg: &Arg<'_>) -> bool {
        Some(self.root) == arg.root && self.extent == arg.extent()
    }
}

/// What becomes of an entry, from the least to the most drastic.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fate {
    Keep,
    /// The host is about to read it.
    Fetch,
    /// The host may change it.
    Release,
    /// Its memory is about to be freed.
    Discard,
}

/// A dirty entry overlaps no other.
#[derive(Default)]
pub(super) struct Residents {
    entries: Vec<Entry>,
    pub journal: Journal,
}

impl Residents {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn find(&mut self, arg: &Arg<'_>) -> Option<&mut Mirror> {
        self.entries.iter_mut().find(|entry| entry.is(arg)).map(|entry| &mut entry.mirror)
    }

    pub fn find_or_add(&mut self, gpu: &'static Gpu, root: Root, arg: &Arg<'_>) -> Result<&mut Mirror, GpuError> {
        let position = self.entries.iter().position(|entry| entry.is(arg)).unwrap_or(self.entries.len());
        if position == self.entries.len() {
            self.entries.push(Entry { root, extent: arg.extent(), mirror: Mirror::new(gpu, arg.address, arg.bytes)? });
        }
        Ok(&mut self.entries[position].mirror)
    }

    /// Gives each entry its fate. After an error every entry is still there, and the journal is as it was.
    ///
    /// # Safety
    ///
    /// The conditions of [`Arg::resident`] must have been kept for every entry.
    pub unsafe fn settle(&mut self, fate: impl Fn(&Entry) -> Fate) -> Result<(), DownloadError> {
        let changes = |entry: &Entry| fate(entry) > if entry.mirror.is_dirty() { Fate::Keep } else { Fate::Fetch };
        if !self.entries.iter().any(changes) {
            return Ok(());
        }
        let left_dirty = self.entries.iter().find(|entry| entry.mirror.is_dirty() && fate(entry) == Fate::Keep);
        let left_on = left_dirty.map(|entry| entry.mirror.gpu());
        if let Some(gpu) = left_on.filter(|_| self.journal.is_whole()) {
            // This is the last moment at which a kernel's failure can still be made good.
            gpu.synchronize().map_err(|cause| DownloadError { cause, torn: false })?;
        }
        let wanted = self.entries.iter_mut().filter(|entry| matches!(fate(entry), Fate::Fetch | Fate::Release));
        // SAFETY: the caller vouches that the arrays are alive and that plain code has kept away from them.
        unsafe { Mirror::download(wanted.map(|entry| &mut entry.mirror), &EVERYTHING) }?;
        self.entries.retain(|entry| fate(entry) < Fate::Release);
        match left_on {
            Some(_) => self.journal.break_off(),
            None => self.journal = Journal::default(),
        }
        Ok(())
    }
}
