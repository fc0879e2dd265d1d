//! Sequences within the elements of another, such as the rows of a `Vec<Vec<T>>`. A CPU's kernels find them through a
//! table. A GPU needs a flat copy in which each is padded to the longest, as do kernels that may have to start over.

use std::alloc::{Layout, alloc, handle_alloc_error};
use std::ptr::null_mut;

use crate::arg::Arg;
use crate::cpu::Aligned;

/// Where each row is.
pub struct Rows {
    /// For each, the distance in bytes from the table itself to its first element, and its length. The address is null if there
    /// is no such row. The table is empty if there was no memory for it.
    table: Vec<[usize; 2]>,
    count: usize,
    element: usize,
    /// The length of the longest.
    pub width: usize,
    flat: Option<Aligned>,
}

/// The address of each of so many elements.
pub fn elements(start: *mut u8, len: usize, size: usize) -> impl Iterator<Item = *mut u8> + Clone {
    (0..len).map(move |position| start.wrapping_add(position * size))
}

/// See [`Rows::table`].
fn table(rows: impl Iterator<Item = (*mut u8, usize)>, count: usize, element: usize) -> Vec<[usize; 2]> {
    // A lane that is idle reads the table in the place of an element.
    let (mut table, len) = (Vec::new(), count.saturating_add(element.div_ceil(16) + 1));
    if table.try_reserve_exact(len).is_ok() {
        let start = table.as_ptr() as usize;
        table.extend(rows.map(|(row, len)| [(row as usize).wrapping_sub(start), len]));
        table.resize(len, [0; 2]);
    }
    table
}

impl Rows {
    /// `follow` finds the row in each of `holders` that is not null. `element` is the size of the row's elements.
    /// Rows that `must_be_equal` are looked at only up to the first that is not.
    pub fn new(
        holders: impl Iterator<Item = *mut u8> + Clone,
        element: usize,
        must_be_equal: bool,
        follow: impl Fn(*mut u8) -> (*mut u8, usize),
    ) -> Rows {
        let all = holders.map(|holder| if holder.is_null() { (null_mut(), 0) } else { follow(holder) });
        let mut present = all.clone().filter(|row| !row.0.is_null());
        let unequal = present
            .next()
            .filter(|_| must_be_equal)
            .and_then(|first| Some(vec![first, present.find(|row| row.1 != first.1)?]));
        let count = unequal.as_ref().map_or_else(|| all.clone().count(), Vec::len);
        let table = match unequal {
            Some(two) => table(two.into_iter(), count, element),
            None => table(all, count, element),
        };
        let width = table.iter().map(|row| row[1]).max().unwrap_or(0);
        Rows { count: if table.is_empty() { 0 } else { count }, table, width, element, flat: None }
    }

    /// Whether there has been memory for the list of the rows.
    pub fn is_whole(&self) -> bool {
        !self.table.is_empty()
    }

    /// The first element and the length of each.
    fn each(&self) -> impl Iterator<Item = (*mut u8, usize)> + Clone {
        let start = self.table.as_ptr() as usize;
        self.table[..self.count].iter().map(move |row| (row[0].wrapping_add(start) as *mut u8, row[1]))
    }

    /// Whether all rows are equally long.
    pub fn are_equal(&self) -> bool {
        self.each().all(|row| row.1 == self.width || row.0.is_null())
    }

    /// Whether a row shares a byte with so many from an address.
    pub fn overlap(&self, other: (*mut u8, usize)) -> bool {
        self.each().any(|row| crate::room::overlap((row.0, row.1 * self.element), other))
    }

    /// The elements of the flat array.
    pub fn count(&self) -> usize {
        self.count.saturating_mul(self.width)
    }

    /// The address of the user's own element for each of those, or null for padding.
    pub fn elements(&self) -> impl Iterator<Item = *mut u8> + Clone {
        let padded = |(start, len): (*mut u8, usize)| {
            elements(start, len, self.element).chain(std::iter::repeat_n(null_mut(), self.width - len))
        };
        self.each().flat_map(padded)
    }

    /// Each row that has bytes: its address, that of its copy, and their size.
    fn pairs(&self) -> impl Iterator<Item = (*mut u8, *mut u8, usize)> {
        let copies = self.flat.iter().flat_map(|flat| elements(flat.start(), self.count, self.width * self.element));
        self.each().zip(copies).map(|(row, copy)| (row.0, copy, row.1 * self.element)).filter(|pair| pair.2 > 0)
    }

    /// Makes the flat array, and says whether there was memory for it.
    ///
    /// # Safety
    ///
    /// The rows must still be there.
    pub unsafe fn gather(&mut self) -> bool {
        self.flat = Aligned::try_new(self.count().saturating_mul(self.element), !self.are_equal());
        // SAFETY: each copy has room for the longest row.
        self.pairs().for_each(|(row, copy, bytes)| unsafe { copy.copy_from_nonoverlapping(row, bytes) });
        self.flat.is_some()
    }

    /// Copies the flat array back.
    ///
    /// # Safety
    ///
    /// The rows must still be there, and may be written.
    pub unsafe fn scatter(&self) {
        // SAFETY: the caller vouches for the rows.
        self.pairs().for_each(|(row, copy, bytes)| unsafe { row.copy_from_nonoverlapping(copy, bytes) });
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.count
    }

    /// Whether a flat copy would be mostly padding, and large.
    pub fn is_sparse(&self) -> bool {
        let used: usize = self.each().map(|row| row.1).sum();
        self.count().saturating_sub(2 * used).saturating_mul(self.element) > 1 << 20
    }

    /// Whether some are missing, although a kernel that takes them to be equally long may read any.
    pub fn has_holes(&self) -> bool {
        self.each().any(|row| row.0.is_null())
    }

    /// The address of the table for CPU kernels. If there is a flat array at `copy`, they get one of its rows, which is kept
    /// in `others`. `None` if there is no memory for that.
    pub(crate) fn table(&self, copy: usize, others: &mut Vec<Vec<[usize; 2]>>) -> Option<usize> {
        if copy != 0 {
            let rows = elements(copy as *mut u8, self.count, self.width * self.element);
            others.push(Some(table(rows.map(|row| (row, 0)), self.count, self.element)).filter(|it| !it.is_empty())?);
        }
        Some(others.last().filter(|_| copy != 0).unwrap_or(&self.table).as_ptr() as usize)
    }

    /// The flat array, once it is made.
    pub fn start(&self) -> *mut u8 {
        self.flat.as_ref().map_or(null_mut(), Aligned::start)
    }

    /// The rows for a region.
    pub fn arg(&self, writable: bool) -> Arg<'_> {
        let bytes = if self.flat.is_some() { self.count() * self.element } else { 0 };
        Arg { rows: Some(self), ..Arg::new(self.start(), bytes, writable) }
    }
}

/// A `Vec` or a `Box` in each element of a sequence that a region has made.
pub struct Held {
    /// The offset of its pointer, which the region has left as a number.
    pub pointer: usize,
    /// The offset of its length, if it is a sequence.
    pub len: Option<usize>,
    /// The offset of its capacity, if it is a `Vec`.
    pub capacity: Option<usize>,
    /// The size of its own elements.
    pub size: usize,
    /// Their alignment.
    pub align: usize,
}

impl Held {
    /// Moves each row to memory of its own. A source is a flat array, the bytes from one row to the next, and whether
    /// the capacity means nothing.
    ///
    /// # Safety
    ///
    /// The holders and the sources must be as the region has left them.
    pub unsafe fn separate(&self, holders: impl Iterator<Item = *mut u8>, sources: &[(*mut u8, usize, bool)]) {
        for holder in holders {
            let field = |offset: usize| holder.wrapping_add(offset).cast::<usize>();
            // SAFETY: the fields are in the holder, and its row has at least that length.
            unsafe {
                let (number, len) = (*field(self.pointer), self.len.map_or(1, |len| *field(len)));
                let (flat, stride, has_grown) = sources[number % sources.len()];
                let capacity = self.capacity.filter(|_| !has_grown).map_or(len, |capacity| *field(capacity));
                let layout = Layout::from_size_align_unchecked(capacity * self.size, self.align);
                let mut row = std::ptr::without_provenance_mut(self.align);
                if layout.size() > 0 {
                    row = Some(alloc(layout)).filter(|it| !it.is_null()).unwrap_or_else(|| handle_alloc_error(layout));
                    row.copy_from_nonoverlapping(flat.add(number / sources.len() * stride), len * self.size);
                }
                *field(self.pointer).cast() = row;
                self.capacity.filter(|_| has_grown).into_iter().for_each(|offset| *field(offset) = capacity);
            }
        }
    }
}
