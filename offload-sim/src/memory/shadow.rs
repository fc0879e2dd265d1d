//! Finds data races by remembering who last touched each piece of memory.
//!
//! A page of history exists only once it is touched, has a table only for each kind of access that it has seen, and
//! has cells as wide as its narrowest access. So reading each float of an array once costs one stamp a float.

use std::iter;
use std::ops::Range;

use super::Batch;
use super::clock::{Observer, Stamp};

const PAGE_BYTES: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    Read,
    Write,
    /// `ld.global.nc`, which conflicts with every write of its launch, whatever orders them.
    NonCoherentRead,
    /// A volatile or atomic load.
    StrongRead,
    /// A volatile or atomic store.
    StrongWrite,
    /// An atomic read-modify-write.
    Update,
}

impl Intent {
    pub fn reads(self) -> bool {
        !matches!(self, Self::Write | Self::StrongWrite)
    }

    pub fn writes(self) -> bool {
        !matches!(self, Self::Read | Self::NonCoherentRead | Self::StrongRead)
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::NonCoherentRead => "non-coherent read",
            Self::StrongRead => "atomic read",
            Self::StrongWrite => "atomic write",
            Self::Update => "atomic update",
        }
    }
}

/// A lane, and the earlier access with which it races.
pub struct Conflict {
    pub lane: usize,
    pub earlier: (Intent, Stamp),
}

/// A stamp for each cell of a page. It takes no room until the first is set.
#[derive(Clone, Default)]
struct Table(Vec<Stamp>);

impl Table {
    /// Fails if the cell has a stamp at all.
    #[inline(always)]
    fn check_unused(&self, cell: usize, earlier: Intent) -> Result<(), (Intent, Stamp)> {
        self.0.get(cell).filter(|&&stamp| stamp != Stamp::default()).map_or(Ok(()), |&stamp| Err((earlier, stamp)))
    }

    /// The cell's stamp, unless the observer is ordered after it.
    #[inline(always)]
    fn concurrent(&self, cell: usize, observer: &Observer) -> Option<Stamp> {
        self.0.get(cell).copied().filter(|&stamp| !observer.follows(stamp))
    }

    #[inline(always)]
    fn set(&mut self, cell: usize, shift: u32, stamp: Stamp) {
        match self.0.get_mut(cell) {
            Some(entry) => *entry = stamp,
            None => self.create(cell, shift, stamp),
        }
    }

    #[cold]
    fn create(&mut self, cell: usize, shift: u32, stamp: Stamp) {
        self.0 = vec![Stamp::default(); PAGE_BYTES >> shift];
        self.0[cell] = stamp;
    }

    fn split_cells(&mut self, parts: usize) {
        self.0 = self.0.iter().flat_map(|&stamp| iter::repeat_n(stamp, parts)).collect();
    }
}

/// For each cell, two accesses that stand for any number which do not race with one another.
#[derive(Clone, Default)]
struct Witnesses {
    first: Table,
    second: Table,
}

impl Witnesses {
    #[inline(always)]
    fn add(&mut self, cell: usize, shift: u32, observer: &Observer) {
        match self.first.concurrent(cell, observer) {
            None => self.first.set(cell, shift, observer.me),
            // A witness from another warp is the better one, because it outlasts a warp barrier.
            Some(first) if first.warp() == observer.me.warp() && self.second.concurrent(cell, observer).is_some() => {}
            Some(_) => self.second.set(cell, shift, observer.me),
        }
    }

    #[inline(always)]
    fn check(&self, cell: usize, earlier: Intent, observer: &Observer) -> Result<(), (Intent, Stamp)> {
        match (self.first.concurrent(cell, observer), self.second.concurrent(cell, observer)) {
            (Some(stamp), _) | (_, Some(stamp)) => Err((earlier, stamp)),
            (None, None) => Ok(()),
        }
    }
}

#[derive(Clone, Default)]
struct Page {
    /// The log2 of the bytes in a cell.
    shift: u32,
    writes: Table,
    reads: Witnesses,
    non_coherent_reads: Table,
    strong_reads: Witnesses,
    strong_writes: Witnesses,
}

#[derive(Default)]
pub struct Shadow {
    pages: Vec<Option<Box<Page>>>,
}

impl Shadow {
    /// Notes the access of each lane. `SIZE` divides every offset.
    pub fn record<const SIZE: usize>(&mut self, batch: Batch, intent: Intent, warp: &Observer) -> Result<(), Conflict> {
        // Plain reads and writes are nearly all accesses, so each gets a loop with the other cases compiled out.
        match intent {
            Intent::Read => self.record_each::<SIZE>(batch, Intent::Read, warp),
            Intent::NonCoherentRead => self.record_each::<SIZE>(batch, Intent::NonCoherentRead, warp),
            Intent::Write => self.record_each::<SIZE>(batch, Intent::Write, warp),
            _ => self.record_each::<SIZE>(batch, intent, warp),
        }
    }

    #[inline(always)]
    fn record_each<const SIZE: usize>(
        &mut self,
        batch: Batch,
        intent: Intent,
        warp: &Observer,
    ) -> Result<(), Conflict> {
        // Two lanes that share an address are witnesses enough for the rest, unless a warp barrier sets them apart.
        let skips_repeats = intent != Intent::Write && !warp.has_met_others();
        let (mut rest, mut last_two) = (batch.lanes, [usize::MAX; 2]);
        while !rest.is_empty() {
            let index = batch.offset(rest.first()) / PAGE_BYTES;
            let page = match self.pages.get_mut(index) {
                Some(Some(page)) if page.shift <= SIZE.ilog2() => page,
                _ => self.prepare(index, SIZE.ilog2()),
            };
            let shift = page.shift;
            while !rest.is_empty() {
                let (lane, offset) = (rest.first(), batch.offset(rest.first()));
                if offset / PAGE_BYTES != index {
                    break;
                }
                rest = rest.without_first();
                if skips_repeats && last_two[0] == offset && last_two[1] == offset {
                    continue;
                }
                last_two = [last_two[1], offset];
                let (first, observer) = ((offset % PAGE_BYTES) >> shift, warp.in_lane(lane));
                page.record(first, intent, &observer).map_err(|earlier| Conflict { lane, earlier })?;
                if shift < SIZE.ilog2() {
                    let others = first + 1..first + (SIZE >> shift);
                    page.record_all(others, intent, warp.in_lane(lane))
                        .map_err(|earlier| Conflict { lane, earlier })?;
                }
            }
        }
        Ok(())
    }

    /// Creates a page, or splits its cells, so that they are `1 << shift` bytes wide.
    #[cold]
    fn prepare(&mut self, index: usize, shift: u32) -> &mut Box<Page> {
        if self.pages.len() <= index {
            self.pages.resize(index + 1, None);
        }
        let page = self.pages[index].get_or_insert_with(|| Box::new(Page { shift, ..Page::default() }));
        let parts = 1 << (page.shift - shift);
        page.shift = shift;
        page.writes.split_cells(parts);
        page.non_coherent_reads.split_cells(parts);
        for witnesses in [&mut page.reads, &mut page.strong_reads, &mut page.strong_writes] {
            witnesses.first.split_cells(parts);
            witnesses.second.split_cells(parts);
        }
        page
    }
}

impl Page {
    #[inline(never)]
    fn record_all(
        &mut self,
        mut cells: Range<usize>,
        intent: Intent,
        observer: Observer,
    ) -> Result<(), (Intent, Stamp)> {
        cells.try_for_each(|cell| self.record(cell, intent, &observer))
    }

    #[inline(always)]
    fn record(&mut self, cell: usize, intent: Intent, observer: &Observer) -> Result<(), (Intent, Stamp)> {
        if let Some(stamp) = self.writes.concurrent(cell, observer) {
            return Err((Intent::Write, stamp));
        }
        if intent.writes() {
            self.non_coherent_reads.check_unused(cell, Intent::NonCoherentRead)?;
            self.reads.check(cell, Intent::Read, observer)?;
        }
        if matches!(intent, Intent::Read | Intent::Write) {
            self.strong_writes.check(cell, Intent::StrongWrite, observer)?;
        }
        match intent {
            Intent::Write => {
                self.strong_reads.check(cell, Intent::StrongRead, observer)?;
                self.writes.set(cell, self.shift, observer.me);
            }
            Intent::Read => self.reads.add(cell, self.shift, observer),
            Intent::NonCoherentRead => {
                self.writes.check_unused(cell, Intent::Write)?;
                self.strong_writes.first.check_unused(cell, Intent::StrongWrite)?;
                self.non_coherent_reads.set(cell, self.shift, observer.me);
            }
            Intent::StrongRead => self.strong_reads.add(cell, self.shift, observer),
            Intent::StrongWrite | Intent::Update => self.strong_writes.add(cell, self.shift, observer),
        }
        Ok(())
    }
}
