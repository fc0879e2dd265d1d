//! A run of bytes, each initialised or not.

use std::ops::Range;

use super::Batch;
use super::clock::Observer;
use super::shadow::{Conflict, Intent, Shadow};

/// What the host reads from a byte that nothing wrote. Zero would too often be the right answer.
const POISON: u8 = 0xcd;
const WORD_BITS: usize = u64::BITS as usize;

#[derive(Default)]
pub struct Region {
    bytes: Vec<u8>,
    /// One bit for each byte.
    initialised: Vec<u64>,
    shadow: Shadow,
}

impl Region {
    /// The host's zero pages make a large region cost nothing until it is used.
    pub fn uninitialised(size: usize) -> Self {
        Self { bytes: vec![0; size], initialised: vec![0; size.div_ceil(WORD_BITS)], shadow: Shadow::default() }
    }

    pub fn holding(bytes: Vec<u8>) -> Self {
        Self { initialised: vec![u64::MAX; bytes.len().div_ceil(WORD_BITS)], bytes, shadow: Shadow::default() }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn host_address(&mut self) -> u64 {
        self.bytes.as_mut_ptr().expose_provenance() as u64
    }

    /// Any new bytes are uninitialised.
    pub fn resize(&mut self, size: usize) {
        let old = self.len();
        self.bytes.resize(size, 0);
        self.initialised.resize(size.div_ceil(WORD_BITS), 0);
        self.forget(old..size);
    }

    pub fn forget(&mut self, range: Range<usize>) {
        words(range).for_each(|(word, mask)| self.initialised[word] &= !mask);
    }

    pub fn forget_accesses(&mut self) {
        self.shadow = Shadow::default();
    }

    /// Bytes that the caller will fill.
    pub fn overwrite(&mut self, range: Range<usize>) -> &mut [u8] {
        words(range.clone()).for_each(|(word, mask)| self.initialised[word] |= mask);
        &mut self.bytes[range]
    }

    pub fn read_into(&self, start: usize, out: &mut [u8]) {
        let range = start..start + out.len();
        out.copy_from_slice(&self.bytes[range.clone()]);
        self.holes(range).for_each(|hole| out[hole - start] = POISON);
    }

    /// A value of which some bytes are initialised, with poison for the others.
    #[cold]
    pub fn with_gaps(&self, offset: usize, size: usize) -> Option<u128> {
        let mut bytes = [0; 16];
        self.read_into(offset, &mut bytes[..size]);
        (self.holes(offset..offset + size).count() < size).then_some(u128::from_le_bytes(bytes))
    }

    /// A copy of some bytes that keeps which of them are initialised.
    pub fn extract(&self, range: Range<usize>) -> Self {
        let mut copy = Self::holding(self.bytes[range.clone()].to_vec());
        self.holes(range.clone()).for_each(|hole| copy.forget(hole - range.start..hole - range.start + 1));
        copy
    }

    pub fn insert(&mut self, start: usize, source: &Self) {
        self.overwrite(start..start + source.len()).copy_from_slice(&source.bytes);
        source.holes(0..source.len()).for_each(|hole| self.forget(start + hole..start + hole + 1));
    }

    /// The offsets of the uninitialised bytes.
    fn holes(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        let missing = words(range).map(|(word, mask)| (word, mask & !self.initialised[word]));
        missing.filter(|&(_, bits)| bits != 0).flat_map(|(word, bits)| {
            (0..WORD_BITS).filter(move |bit| bits >> bit & 1 == 1).map(move |bit| word * WORD_BITS + bit)
        })
    }

    /// Checks a warp's accesses for races, and notes them.
    #[inline]
    pub fn record<const SIZE: usize>(&mut self, batch: Batch, intent: Intent, warp: &Observer) -> Result<(), Conflict> {
        self.shadow.record::<SIZE>(batch, intent, warp)
    }

    /// Whether a value that is aligned to its size is all initialised.
    #[inline(always)]
    pub fn is_initialised<const SIZE: usize>(&self, offset: usize) -> bool {
        !self.initialised[offset / WORD_BITS] & value_mask::<SIZE>(offset) == 0
    }

    #[inline(always)]
    pub fn get<const SIZE: usize>(&self, offset: usize) -> u128 {
        let mut wide = [0; 16];
        wide[..SIZE].copy_from_slice(&self.bytes[offset..][..SIZE]);
        u128::from_le_bytes(wide)
    }

    /// Stores a value that is aligned to its size.
    #[inline(always)]
    pub fn set<const SIZE: usize>(&mut self, offset: usize, value: u128) {
        self.initialised[offset / WORD_BITS] |= value_mask::<SIZE>(offset);
        self.bytes[offset..][..SIZE].copy_from_slice(&value.to_le_bytes()[..SIZE]);
    }
}

#[inline(always)]
fn value_mask<const SIZE: usize>(offset: usize) -> u64 {
    ((1 << SIZE) - 1) << (offset % WORD_BITS)
}

/// The words of a bit set that a range of bits covers, each with the mask of those bits.
fn words(Range { start, end }: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    (start / WORD_BITS..end.div_ceil(WORD_BITS)).map(move |word| {
        let from = |bit: usize| u64::MAX.unbounded_shl(bit.saturating_sub(word * WORD_BITS).min(WORD_BITS) as u32);
        (word, from(start) & !from(end))
    })
}
