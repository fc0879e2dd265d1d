// The iterators that do not wrap another.

#[derive(Clone, PartialEq)]
pub struct Range<T> {
    pub start: T,
    pub end: T,
}

#[derive(Clone, PartialEq)]
pub struct RangeInclusive<T> {
    start: T,
    end: T,
    exhausted: bool,
}

#[derive(Clone)]
pub struct RangeFrom<T> {
    pub start: T,
}

#[derive(Clone, Copy)]
pub struct RangeTo<T> {
    pub end: T,
}

#[derive(Clone, Copy)]
pub struct RangeToInclusive<T> {
    pub end: T,
}

#[derive(Clone, Copy)]
pub struct RangeFull;

impl<T> Range<T> {
    pub fn contains(&self, value: &T) -> bool {
        self.start <= *value && *value < self.end
    }

    pub fn is_empty(&self) -> bool {
        !(self.start < self.end)
    }
}

impl<T> RangeInclusive<T> {
    pub fn new(start: T, end: T) -> RangeInclusive<T> {
        start..=end
    }

    pub fn start(&self) -> &T {
        &self.start
    }

    pub fn end(&self) -> &T {
        &self.end
    }

    pub fn contains(&self, value: &T) -> bool {
        !self.exhausted && self.start <= *value && *value <= self.end
    }

    pub fn is_empty(&self) -> bool {
        self.exhausted || !(self.start <= self.end)
    }
}

impl<T> RangeFrom<T> {
    pub fn contains(&self, value: &T) -> bool {
        self.start <= *value
    }
}

impl<T> RangeTo<T> {
    pub fn contains(&self, value: &T) -> bool {
        *value < self.end
    }
}

impl<T: Integer> Iterator for Range<T> {
    type Item = T;

    fn is_indexed(&self) -> bool {
        true
    }

    fn size(&self) -> usize {
        distance(self.start, self.end)
    }

    fn at(&self, k: usize) -> T {
        self.start + k as T
    }

    fn narrow(&mut self, start: usize, len: usize) {
        *self = Self::at(self, start)..Self::at(self, start + len);
    }

    fn next(&mut self) -> Option<T> {
        if self.start < self.end { Some(replace(&mut self.start, self.start + 1)) } else { None }
    }

    fn run(self, backwards: bool, body: impl FnMut(T)) {
        if backwards {
            count(0, self.size(), false, |k| body(self.end - 1 - k as T))
        } else {
            count(self.start, self.end, false, body)
        }
    }
}

impl<T: Integer> Iterator for RangeInclusive<T> {
    type Item = T;

    fn is_indexed(&self) -> bool {
        true
    }

    /// Only a range of all 64-bit numbers has a length that does not fit.
    fn size(&self) -> usize {
        let last = self.end as usize - self.start as usize;
        let len = if T::BITS < 64 { last + 1 } else { lesser(last, usize::MAX - 1) + 1 };
        if self.exhausted | (self.start > self.end) { 0 } else { len }
    }

    fn at(&self, k: usize) -> T {
        self.start + k as T
    }

    fn narrow(&mut self, start: usize, len: usize) {
        *self =
            RangeInclusive { start: Self::at(self, start), end: Self::at(self, start + len - 1), exhausted: len == 0 };
    }

    fn run(self, backwards: bool, body: impl FnMut(T)) {
        if backwards {
            count(0, self.size(), false, |k| body(self.end - k as T))
        } else if !self.exhausted {
            count(self.start, self.end, true, body)
        }
    }
}

impl<T: Integer> Iterator for RangeFrom<T> {
    type Item = T;

    fn is_indexed(&self) -> bool {
        true
    }

    fn is_endless(&self) -> bool {
        true
    }

    fn size(&self) -> usize {
        usize::MAX
    }

    /// std works out the next number before it gives one. A type of 32 bits or more is taken to last.
    #[rustc_inherit_overflow_checks]
    fn at(&self, k: usize) -> T {
        if T::BITS < 32 {
            let _ = self.start + lesser(k, T::MAX as usize) as T + 1;
        }
        self.start + k as T
    }

    /// A counted loop can run in parallel.
    fn find<P: FnMut(&T) -> bool>(self, test: P) -> Option<T> {
        if T::BITS == 64 {
            return Some((self.start..T::MAX).find(test).expect("attempt to add with overflow"));
        }
        self.find_map(|item| test(&item).then_some(item))
    }

    fn narrow(&mut self, start: usize, _: usize) {
        self.start += start as T;
    }

    #[rustc_inherit_overflow_checks]
    fn next(&mut self) -> Option<T> {
        Some(replace(&mut self.start, self.start + 1))
    }
}

#[derive(Clone)]
pub struct Iter<T> {
    rest: &[T],
}

pub struct IterMut<T> {
    rest: &mut [T],
}

impl<T> Iter<T> {
    pub fn as_slice(&self) -> &[T] {
        self.rest
    }
}

impl<T> Iterator for Iter<T> {
    type Item = &T;

    fn is_indexed(&self) -> bool {
        true
    }

    fn size(&self) -> usize {
        self.rest.len()
    }

    fn at(&self, k: usize) -> &T {
        element(self.rest, k)
    }

    fn narrow(&mut self, start: usize, len: usize) {
        self.rest = window(self.rest, start, len);
    }
}

impl<T> Iterator for IterMut<T> {
    type Item = &mut T;

    fn is_indexed(&self) -> bool {
        true
    }

    fn size(&self) -> usize {
        self.rest.len()
    }

    fn at(&self, k: usize) -> &mut T {
        element_mut(self.rest, k)
    }

    fn narrow(&mut self, start: usize, len: usize) {
        self.rest = window(self.rest, start, len);
    }
}

/// `len` parts of a slice, each `stride` after the one before.
#[derive(Clone)]
pub struct Chunks<S> {
    slice: S,
    width: usize,
    stride: usize,
    len: usize,
    /// The last one may be shorter.
    ragged: bool,
    remainder: S,
}

pub type SliceChunks<T> = Chunks<&[T]>;

impl<S> Chunks<S> {
    fn ragged(slice: S, width: usize) -> Chunks<S> {
        let exact = Chunks::exact(slice, width);
        Chunks { len: steps(slice.len(), width), ragged: true, ..exact }
    }

    fn exact(slice: S, width: usize) -> Chunks<S> {
        assert!(width != 0, "chunk size must be non-zero");
        let len = slice.len() / width;
        let remainder = window(slice, len * width, slice.len() % width);
        Chunks { slice, width, stride: width, len, ragged: false, remainder }
    }

    fn overlapping(slice: S, width: usize) -> Chunks<S> {
        assert!(width != 0, "window size must be non-zero");
        let len = distance(width - 1, slice.len());
        Chunks { slice, width, stride: 1, len, ragged: false, remainder: slice }
    }

    pub fn remainder(&self) -> S {
        self.remainder
    }

    pub fn into_remainder(self) -> S {
        self.remainder
    }
}

/// The length of a slice over `step`, rounded up, in the form that the analysis reads best.
fn steps(len: usize, step: usize) -> usize {
    if is_constant(step) && step <= 1 << 16 { (len + (step - 1)) / step } else { len.div_ceil(step) }
}

impl<S> Iterator for Chunks<S> {
    type Item = S;

    fn is_indexed(&self) -> bool {
        true
    }

    fn size(&self) -> usize {
        self.len
    }

    fn at(&self, k: usize) -> S {
        let start = k * self.stride;
        window(self.slice, start, if self.ragged { lesser(self.width, self.slice.len() - start) } else { self.width })
    }

    fn narrow(&mut self, start: usize, len: usize) {
        let start = lesser(start * self.stride, self.slice.len());
        self.slice = window(self.slice, start, self.slice.len() - start);
        self.len = len;
    }
}

/// The elements of an array or a `Vec`, by value.
#[derive(Clone)]
pub struct Owned<S, T> {
    elements: S,
    range: Range<usize>,
}

pub type VecIntoIter<T> = Owned<Vec<T>, T>;

impl<S, T> Iterator for Owned<S, T> {
    type Item = T;

    fn is_indexed(&self) -> bool {
        true
    }

    fn size(&self) -> usize {
        self.range.size()
    }

    fn at(&self, k: usize) -> T {
        *element(&self.elements, self.range.at(k))
    }

    fn narrow(&mut self, start: usize, len: usize) {
        self.range.narrow(start, len);
    }
}

impl<T, const N: usize> IntoIterator for [T; N] {
    type Item = T;
    type IntoIter = Owned<Self, T>;

    fn into_iter(self) -> Owned<Self, T> {
        Owned { range: 0..N, elements: self }
    }
}

impl<T> IntoIterator for Vec<T> {
    type Item = T;
    type IntoIter = Owned<Self, T>;

    fn into_iter(self) -> Owned<Self, T> {
        Owned { range: 0..self.len(), elements: self }
    }
}

impl<T> IntoIterator for Buffer<T> {
    type Item = T;
    type IntoIter = Owned<Self, T>;

    fn into_iter(self) -> Owned<Self, T> {
        Owned { range: 0..self.len(), elements: self }
    }
}

impl<T> IntoIterator for Box<[T]> {
    type Item = T;
    type IntoIter = Owned<Self, T>;

    fn into_iter(self) -> Owned<Self, T> {
        Owned { range: 0..self.len(), elements: self }
    }
}

impl<T, S: Sequence<T>> IntoIterator for &S {
    type Item = &T;
    type IntoIter = Iter<T>;

    fn into_iter(self) -> Iter<T> {
        self.iter()
    }
}

impl<T, S: Sequence<T>> IntoIterator for &mut S {
    type Item = &mut T;
    type IntoIter = IterMut<T>;

    fn into_iter(self) -> IterMut<T> {
        self.iter_mut()
    }
}

impl<T> IntoIterator for &Box<[T]> {
    type Item = &T;
    type IntoIter = Iter<T>;

    fn into_iter(self) -> Iter<T> {
        self.iter()
    }
}

impl<T> IntoIterator for &mut Box<[T]> {
    type Item = &mut T;
    type IntoIter = IterMut<T>;

    fn into_iter(self) -> IterMut<T> {
        self.iter_mut()
    }
}

#[derive(Clone)]
pub struct AtMostOne<T>(Option<T>);

impl<T> Iterator for AtMostOne<T> {
    type Item = T;

    /// Only if it is known to have its item, as `once` does.
    fn is_indexed(&self) -> bool {
        is_constant(self.0.is_some()) && self.0.is_some() && is_small::<T>()
    }

    fn size(&self) -> usize {
        self.0.is_some() as usize
    }

    fn at(&self, _: usize) -> T {
        self.0.unwrap()
    }

    fn narrow(&mut self, _: usize, len: usize) {
        self.0 = self.0.filter(|_| len > 0);
    }

    fn next(&mut self) -> Option<T> {
        replace(&mut self.0, None)
    }

    fn run(self, _: bool, body: impl FnMut(T)) {
        if let Some(item) = self.0 {
            body(item);
        }
    }
}

impl<T> IntoIterator for Option<T> {
    type Item = T;
    type IntoIter = AtMostOne<T>;

    fn into_iter(self) -> AtMostOne<T> {
        AtMostOne(self)
    }
}

impl<T> IntoIterator for &Option<T> {
    type Item = &T;
    type IntoIter = AtMostOne<&T>;

    fn into_iter(self) -> AtMostOne<&T> {
        AtMostOne(Option::as_ref(self))
    }
}

impl<T> IntoIterator for &mut Option<T> {
    type Item = &mut T;
    type IntoIter = AtMostOne<&mut T>;

    fn into_iter(self) -> AtMostOne<&mut T> {
        AtMostOne(Option::as_mut(self))
    }
}

impl<T, E> IntoIterator for Result<T, E> {
    type Item = T;
    type IntoIter = AtMostOne<T>;

    fn into_iter(self) -> AtMostOne<T> {
        AtMostOne(self.ok())
    }
}

pub fn once<T>(item: T) -> AtMostOne<T> {
    AtMostOne(Some(item))
}

pub fn empty<T>() -> AtMostOne<T> {
    AtMostOne(None)
}

pub fn repeat_with<A, F: FnMut() -> A>(make: F) -> Map<RangeFrom<usize>, fn(usize) -> A, A> {
    if is_pure(make) { (0..).map(|_| make()) } else { (0..).map(|_| (&mut make)()) }
}

pub fn repeat<T>(item: T) -> Map<RangeFrom<usize>, fn(usize) -> T, T> {
    (0..).map(move |_| T::clone(&item))
}

pub fn repeat_n<T>(item: T, len: usize) -> Map<Range<usize>, fn(usize) -> T, T> {
    (0..len).map(move |_| T::clone(&item))
}

pub fn zip<A: IntoIterator, B: IntoIterator>(a: A, b: B) -> Zip<A::IntoIter, B::IntoIter> {
    a.into_iter().zip(b)
}

pub struct Generated<F, T>(F);

pub fn iter_from_fn<T, F: FnMut() -> Option<T>>(make: F) -> Generated<F, T> {
    Generated(make)
}

pub fn successors<T, F: FnMut(&T) -> Option<T>>(mut ahead: Option<T>, step: F) -> Generated<fn() -> Option<T>, T> {
    Generated(move || {
        let item = ahead?;
        ahead = step(&item);
        Some(item)
    })
}

impl<F, T> Iterator for Generated<F, T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        (self.0)()
    }
}
