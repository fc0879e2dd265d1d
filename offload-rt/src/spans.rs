//! Sets of byte offsets.

use std::ops::Range;

pub(crate) type Span = Range<usize>;

/// Every offset there is.
pub(crate) const EVERYTHING: Span = 0..usize::MAX;

/// What `a` and `b` have in common, which may be empty.
pub(crate) fn common(a: &Span, b: &Span) -> Span {
    a.start.max(b.start)..a.end.min(b.end)
}

/// Sorted spans, none of them empty and no two of them touching.
#[derive(Clone, Debug, Default)]
pub(crate) struct Spans(Vec<Span>);

impl Spans {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn covers(&self, span: &Span) -> bool {
        span.is_empty() || self.0.iter().any(|own| own.start <= span.start && span.end <= own.end)
    }

    pub fn insert(&mut self, span: &Span) {
        if self.covers(span) {
            return;
        }
        let first = self.0.partition_point(|own| own.end < span.start);
        let end = self.0.partition_point(|own| own.start <= span.end);
        let merged = self.0[first..end].iter().fold(span.clone(), |a, b| a.start.min(b.start)..a.end.max(b.end));
        self.0.splice(first..end, [merged]);
    }

    pub fn remove(&mut self, span: &Span) {
        if self.within(span).next().is_some() {
            self.0 = self.within(&(0..span.start)).chain(self.within(&(span.end..usize::MAX))).collect();
        }
    }

    /// The parts of `span` that are in the set.
    pub fn within<'a>(&'a self, span: &'a Span) -> impl Iterator<Item = Span> + 'a {
        self.0.iter().map(|own| common(own, span)).filter(|part| !part.is_empty())
    }

    /// The parts of `span` that are not in the set.
    pub fn gaps<'a>(&'a self, span: &'a Span) -> impl Iterator<Item = Span> + 'a {
        let starts = [0].into_iter().chain(self.0.iter().map(|own| own.end));
        let ends = self.0.iter().map(|own| own.start).chain([usize::MAX]);
        starts.zip(ends).map(|(start, end)| common(&(start..end), span)).filter(|gap| !gap.is_empty())
    }

    /// How many offsets of `span` are in the set.
    pub fn count(&self, span: &Span) -> usize {
        self.within(span).map(|part| part.len()).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bits(spans: impl IntoIterator<Item = Span>) -> u32 {
        spans.into_iter().flatten().map(|offset| 1 << offset).sum()
    }

    #[test]
    fn agrees_with_a_bit_set() {
        let (mut spans, mut model, mut seed) = (Spans::default(), 0u32, 1u64);
        let mut random = || {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1);
            (seed >> 59) as usize
        };
        for _ in 0..20_000 {
            let (span, probe) = (random()..random(), random()..random());
            if random() % 2 == 0 {
                spans.insert(&span);
                model |= bits([span]);
            } else {
                spans.remove(&span);
                model &= !bits([span]);
            }
            let probed = bits([probe.clone()]);
            assert_eq!(bits(spans.within(&probe)), model & probed);
            assert_eq!(bits(spans.gaps(&probe)), !model & probed);
            assert_eq!(spans.covers(&probe), !model & probed == 0);
            assert_eq!(spans.is_empty(), model == 0);
        }
    }
}
