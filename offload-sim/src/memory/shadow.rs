//! Finds data races by remembering who last touched each piece of memory.
//!
//! A page of history exists only once it is touched, has a table only for each kind of access that it has seen, and
//! has cells as wide as its narrowest access. So an array of floats that is only written costs one stamp a float.

use std::iter;

use super::clock::{Observer, Stamp};

const PAGE_BYTES: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    Read,
    Write,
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
        !matches!(self, Self::Read | Self::StrongRead)
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::StrongRead => "atomic read",
            Self::StrongWrite => "atomic write",
            Self::Update => "atomic update",
        }
    }
}

/// The earlier access with which one races.
pub type Conflict = (Intent, Stamp);

/// Stands for any number of accesses that do not race with one another. No thread is ordered after both unless it is
/// ordered after all of them.
#[derive(Clone, Copy, Default)]
struct Witnesses([Stamp; 2]);

impl Witnesses {
    #[inline]
    fn add(&mut self, observer: &Observer) {
        let [first, second] = &mut self.0;
        if observer.follows(*first) {
            *first = observer.me;
        } else if first.warp() != observer.me.warp() || observer.follows(*second) {
            // A witness from another warp is the better one, because it outlasts a warp barrier.
            *second = observer.me;
        }
    }
}

/// Each table is empty or has one entry for each cell.
#[derive(Clone, Default)]
struct Page {
    /// The log2 of the bytes in a cell.
    shift: u32,
    writes: Vec<Stamp>,
    reads: Vec<Witnesses>,
    strong_reads: Vec<Witnesses>,
    strong_writes: Vec<Witnesses>,
}

#[derive(Default)]
pub struct Shadow {
    pages: Vec<Option<Box<Page>>>,
}

impl Shadow {
    /// Notes an access whose size is a power of two and divides its offset.
    #[inline(always)]
    pub fn record(&mut self, offset: usize, size: usize, intent: Intent, observer: &Observer) -> Result<(), Conflict> {
        let page = match self.pages.get_mut(offset / PAGE_BYTES) {
            Some(Some(page)) if page.shift <= size.ilog2() => page,
            _ => self.prepare(offset / PAGE_BYTES, size.ilog2()),
        };
        let first = (offset % PAGE_BYTES) >> page.shift;
        for cell in first..first + (size >> page.shift) {
            page.record(cell, intent, observer)?;
        }
        Ok(())
    }

    /// Creates a page, or splits its cells, so that they are `1 << shift` bytes wide.
    #[cold]
    fn prepare(&mut self, index: usize, shift: u32) -> &mut Box<Page> {
        fn split<T: Copy>(table: &mut Vec<T>, parts: usize) {
            *table = table.iter().flat_map(|&cell| iter::repeat_n(cell, parts)).collect();
        }
        if self.pages.len() <= index {
            self.pages.resize(index + 1, None);
        }
        let page = self.pages[index].get_or_insert_with(|| Box::new(Page { shift, ..Page::default() }));
        let parts = 1 << (page.shift - shift);
        page.shift = shift;
        split(&mut page.writes, parts);
        for table in [&mut page.reads, &mut page.strong_reads, &mut page.strong_writes] {
            split(table, parts);
        }
        page
    }
}

impl Page {
    #[inline(always)]
    fn record(&mut self, cell: usize, intent: Intent, observer: &Observer) -> Result<(), Conflict> {
        let after =
            |earlier: Intent, stamp: Stamp| if observer.follows(stamp) { Ok(()) } else { Err((earlier, stamp)) };
        let after_all = |earlier: Intent, table: &[Witnesses]| match table.get(cell) {
            Some(&Witnesses([first, second])) => after(earlier, first).and(after(earlier, second)),
            None => Ok(()),
        };
        if let Some(&stamp) = self.writes.get(cell) {
            after(Intent::Write, stamp)?;
        }
        if intent.writes() {
            after_all(Intent::Read, &self.reads)?;
        }
        if matches!(intent, Intent::Read | Intent::Write) {
            after_all(Intent::StrongWrite, &self.strong_writes)?;
        }
        match intent {
            Intent::Write => {
                after_all(Intent::StrongRead, &self.strong_reads)?;
                *entry(&mut self.writes, cell, self.shift) = observer.me;
            }
            Intent::Read => entry(&mut self.reads, cell, self.shift).add(observer),
            Intent::StrongRead => entry(&mut self.strong_reads, cell, self.shift).add(observer),
            Intent::StrongWrite | Intent::Update => entry(&mut self.strong_writes, cell, self.shift).add(observer),
        }
        Ok(())
    }
}

#[inline(always)]
fn entry<T: Clone + Default>(table: &mut Vec<T>, cell: usize, shift: u32) -> &mut T {
    if table.is_empty() {
        *table = vec![T::default(); PAGE_BYTES >> shift];
    }
    &mut table[cell]
}
