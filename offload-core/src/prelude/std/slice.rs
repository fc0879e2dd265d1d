// Slices and arrays.

impl<T> [T] {
    pub fn len(&self) -> usize;

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn get<I: Subscript>(&self, index: I) -> Option<&<[T] as Index<I>>::Output> {
        if index.fits(self.len()) { Some(&self[index]) } else { None }
    }

    pub fn get_mut<I: Subscript>(&mut self, index: I) -> Option<&mut <[T] as Index<I>>::Output> {
        if index.fits(self.len()) { Some(&mut self[index]) } else { None }
    }

    pub fn get_unchecked<I>(&self, index: I) -> &<[T] as Index<I>>::Output {
        &self[index]
    }

    pub fn get_unchecked_mut<I>(&mut self, index: I) -> &mut <[T] as Index<I>>::Output {
        &mut self[index]
    }

    pub fn first(&self) -> Option<&T> {
        self.get(0)
    }

    pub fn first_mut(&mut self) -> Option<&mut T> {
        self.get_mut(0)
    }

    pub fn last(&self) -> Option<&T> {
        if let [.., last] = self { Some(last) } else { None }
    }

    pub fn last_mut(&mut self) -> Option<&mut T> {
        if let [.., last] = self { Some(last) } else { None }
    }

    pub fn split_first(&self) -> Option<(&T, &[T])> {
        if let [first, rest @ ..] = self { Some((first, rest)) } else { None }
    }

    pub fn split_first_mut(&mut self) -> Option<(&mut T, &mut [T])> {
        if let [first, rest @ ..] = self { Some((first, rest)) } else { None }
    }

    pub fn split_last(&self) -> Option<(&T, &[T])> {
        if let [rest @ .., last] = self { Some((last, rest)) } else { None }
    }

    pub fn split_last_mut(&mut self) -> Option<(&mut T, &mut [T])> {
        if let [rest @ .., last] = self { Some((last, rest)) } else { None }
    }

    pub fn split_at(&self, mid: usize) -> (&[T], &[T]) {
        halves(self, mid)
    }

    pub fn split_at_mut(&mut self, mid: usize) -> (&mut [T], &mut [T]) {
        halves(self, mid)
    }

    pub fn iter(&self) -> Iter<T> {
        Iter { rest: self }
    }

    pub fn iter_mut(&mut self) -> IterMut<T> {
        IterMut { rest: self }
    }

    pub fn chunks(&self, width: usize) -> Chunks<&[T]> {
        Chunks::ragged(self, width)
    }

    pub fn chunks_mut(&mut self, width: usize) -> Chunks<&mut [T]> {
        Chunks::ragged(self, width)
    }

    pub fn chunks_exact(&self, width: usize) -> Chunks<&[T]> {
        Chunks::exact(self, width)
    }

    pub fn chunks_exact_mut(&mut self, width: usize) -> Chunks<&mut [T]> {
        Chunks::exact(self, width)
    }

    pub fn rchunks(&self, width: usize) -> Map<Range<usize>, fn(usize) -> &[T], &[T]> {
        chunks_from_end(self, width)
    }

    pub fn rchunks_mut(&mut self, width: usize) -> Map<Range<usize>, fn(usize) -> &mut [T], &mut [T]> {
        chunks_from_end(self, width)
    }

    pub fn windows(&self, width: usize) -> Chunks<&[T]> {
        Chunks::overlapping(self, width)
    }

    pub fn contains(&self, wanted: &T) -> bool {
        self.iter().any(|item| item == wanted)
    }

    pub fn starts_with(&self, start: &[T]) -> bool {
        start.len() <= self.len() && self[..start.len()] == *start
    }

    pub fn ends_with(&self, end: &[T]) -> bool {
        end.len() <= self.len() && self[self.len() - end.len()..] == *end
    }

    pub fn first_chunk<const N: usize>(&self) -> Option<&[T; N]> {
        self.get(..N).map(same)
    }

    pub fn last_chunk<const N: usize>(&self) -> Option<&[T; N]> {
        (N <= self.len()).then(|| same(window(self, self.len() - N, N)))
    }

    pub fn is_sorted(&self) -> bool {
        self.windows(2).all(|pair| pair[0] <= pair[1])
    }

    pub fn binary_search(&self, wanted: &T) -> Result<usize, usize> {
        self.binary_search_by(|item| <T as Ord>::cmp(item, wanted))
    }

    pub fn binary_search_by_key<K>(&self, wanted: &K, key: impl FnMut(&T) -> K) -> Result<usize, usize> {
        self.binary_search_by(|item| <K as Ord>::cmp(&key(item), wanted))
    }

    /// Like std's, it finds the last of several matches.
    pub fn binary_search_by(&self, compare: impl FnMut(&T) -> Ordering) -> Result<usize, usize> {
        let end = self.partition_point(|item| compare(item).is_le());
        if end > 0 && compare(&self[end - 1]).is_eq() { Ok(end - 1) } else { Err(end) }
    }

    pub fn partition_point(&self, is_before: impl FnMut(&T) -> bool) -> usize {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let mid = low + (high - low) / 2;
            (low, high) = if is_before(&self[mid]) { (mid + 1, high) } else { (low, mid) };
        }
        low
    }

    pub fn swap(&mut self, a: usize, b: usize) {
        swap(&mut self[a], &mut self[b]);
    }

    pub fn reverse(&mut self) {
        let len = self.len();
        count(0, len / 2, false, |k| swap(element_mut(self, k), element_mut(self, len - 1 - k)));
    }

    pub fn rotate_left(&mut self, mid: usize) {
        assert!(mid <= self.len());
        self[..mid].reverse();
        self[mid..].reverse();
        self.reverse();
    }

    pub fn rotate_right(&mut self, k: usize) {
        assert!(k <= self.len());
        self.rotate_left(self.len() - k);
    }

    pub fn copy_within<R: Span<usize>>(&mut self, source: R, to: usize) {
        let ((from, _), len) = (source.limits(self.len()), self[source].len());
        assert!(to <= self.len() - len, "dest is out of bounds");
        count(0, len, false, |k| {
            let k = if to <= from { k } else { len - 1 - k };
            *element_mut(self, to + k) = *element(self, from + k);
        });
    }

    pub fn fill(&mut self, value: T) {
        count(0, self.len(), false, |k| *element_mut(self, k) = T::clone(&value));
    }

    pub fn fill_with(&mut self, value: impl FnMut() -> T) {
        count(0, self.len(), false, |k| *element_mut(self, k) = value());
    }

    pub fn copy_from_slice(&mut self, source: &[T]) {
        let (from, to) = (source.len(), self.len());
        assert!(
            from == to,
            "copy_from_slice: source slice length ({from}) does not match destination slice length ({to})"
        );
        self.clone_from_slice(source);
    }

    pub fn clone_from_slice(&mut self, source: &[T]) {
        assert!(source.len() == self.len(), "destination and source slices have different lengths");
        count(0, self.len(), false, |k| *element_mut(self, k) = T::clone(element(source, k)));
    }

    pub fn swap_with_slice(&mut self, other: &mut [T]) {
        assert!(other.len() == self.len(), "destination and source slices have different lengths");
        count(0, self.len(), false, |k| swap(element_mut(self, k), element_mut(other, k)));
    }

    pub fn repeat(&self, times: usize) -> Vec<T> {
        (0..times).flat_map(|_| self.iter().copied()).collect()
    }

    pub fn to_vec(&self) -> Vec<T> {
        let mut copy = allocate::<T>(self.len());
        copy.clone_from_slice(self);
        copy
    }
}

fn chunks_from_end<T, S>(slice: &[T], width: usize) -> Map<Range<usize>, fn(usize) -> S, S> {
    assert!(width != 0, "chunk size must be non-zero");
    let chunk = move |k: usize| -> S {
        let end = slice.len() - k * width;
        same(window(slice, end - lesser(width, end), lesser(width, end)))
    };
    Map { inner: 0..steps(slice.len(), width), change: chunk, is_copy: true }
}

fn halves<S>(slice: S, mid: usize) -> (S, S) {
    assert!(mid <= slice.len(), "mid > len");
    (window(slice, 0, mid), window(slice, mid, slice.len() - mid))
}

impl<T, const N: usize> [T; N] {
    pub fn as_slice(&self) -> &[T] {
        self
    }

    pub fn as_mut_slice(&mut self) -> &mut [T] {
        self
    }

    pub fn map<F: FnMut(T) -> U, U>(self, change: F) -> [U; N] {
        array_from_fn(|k| change(*element(&self, k)))
    }
}

impl<T, const N: usize> Clone for [T; N] {
    fn clone(&self) -> [T; N] {
        array_from_fn(|k| T::clone(element(self, k)))
    }
}

impl<T> ToOwned for [T] {
    type Owned = Vec<T>;

    fn to_owned(&self) -> Vec<T> {
        self.to_vec()
    }
}

impl<T, const N: usize> TryFrom<&[T]> for [T; N] {
    type Error = DoesNotFit;

    fn try_from(slice: &[T]) -> Result<[T; N], DoesNotFit> {
        if slice.len() == N { Ok(array_from_fn(|k| *element(slice, k))) } else { Err(DoesNotFit) }
    }
}

impl<T, const N: usize> TryFrom<&[T]> for &[T; N] {
    type Error = DoesNotFit;

    fn try_from(slice: &[T]) -> Result<&[T; N], DoesNotFit> {
        if slice.len() == N { Ok(same(window(slice, 0, N))) } else { Err(DoesNotFit) }
    }
}

impl<T, const N: usize> TryFrom<&mut [T]> for &mut [T; N] {
    type Error = DoesNotFit;

    fn try_from(slice: &mut [T]) -> Result<&mut [T; N], DoesNotFit> {
        if slice.len() == N { Ok(same(window(slice, 0, N))) } else { Err(DoesNotFit) }
    }
}

/// What can be seen as a slice.
trait Sequence<T> {}
impl<T> Sequence<T> for [T] {}
impl<T, const N: usize> Sequence<T> for [T; N] {}
impl<T> Sequence<T> for Vec<T> {}
impl<T> Sequence<T> for Buffer<T> {}

impl<T, A: Sequence<T>, B: Sequence<T>> PartialEq<B> for A {
    fn eq(&self, other: &B) -> bool {
        self.len() == other.len() && self.iter().zip(other.iter()).all(|(a, b)| a == b)
    }
}

impl<T, S: Sequence<T>> AsRef<[T]> for S {
    fn as_ref(&self) -> &[T] {
        self
    }
}

impl<T, S: Sequence<T>> AsMut<[T]> for S {
    fn as_mut(&mut self) -> &mut [T] {
        self
    }
}

impl<T> Index<usize> for [T] {
    type Output = T;

    fn index(&self, index: usize) -> &T {
        &self[index]
    }
}

impl<T, R: Span<usize>> Index<R> for [T] {
    type Output = [T];

    fn index(&self, range: R) -> &[T] {
        let (start, end) = range.limits(self.len());
        check_range(start, end, self.len());
        same(window(self, start, difference(end, start)))
    }
}

trait Subscript {
    #[doc(hidden)]
    fn fits(&self, len: usize) -> bool;
}

impl Subscript for usize {
    fn fits(&self, len: usize) -> bool {
        *self < len
    }
}

impl<R: Span<usize>> Subscript for R {
    fn fits(&self, len: usize) -> bool {
        let (start, end) = self.limits(len);
        (start <= end) & (end <= len)
    }
}

/// A range that selects a part of a slice.
trait Span<T> {
    /// The start and the end, in a slice of that length.
    #[doc(hidden)]
    fn limits(&self, len: usize) -> (usize, usize);
}

fn after(last: usize) -> usize {
    assert!(last < usize::MAX, "attempted to index slice up to maximum usize");
    last + 1
}

impl Span<usize> for Range<usize> {
    fn limits(&self, _: usize) -> (usize, usize) {
        (self.start, self.end)
    }
}

impl Span<usize> for RangeInclusive<usize> {
    fn limits(&self, _: usize) -> (usize, usize) {
        (self.start, after(self.end))
    }
}

impl Span<usize> for RangeFrom<usize> {
    fn limits(&self, len: usize) -> (usize, usize) {
        (self.start, len)
    }
}

impl Span<usize> for RangeTo<usize> {
    fn limits(&self, _: usize) -> (usize, usize) {
        (0, self.end)
    }
}

impl Span<usize> for RangeToInclusive<usize> {
    fn limits(&self, _: usize) -> (usize, usize) {
        (0, after(self.end))
    }
}

impl Span<usize> for RangeFull {
    fn limits(&self, len: usize) -> (usize, usize) {
        (0, len)
    }
}

impl<T, S: Sequence<T>> [S] {
    pub fn concat(&self) -> Vec<T> {
        self.iter().flatten().cloned().collect()
    }
}

impl<T, const N: usize> [[T; N]] {
    pub fn as_flattened(&self) -> &[T] {
        if !is_constant(self.len()) {
            compile_error!("a kernel can only flatten an array; flatten the slice in a `let` before the loop");
        }
        let flat: Vec<T> = (0..self.len() * N).map(|k| *element(element(self, k / N), k % N)).collect();
        flat.as_slice()
    }
}

impl<T, const N: usize> PartialOrd<[T; N]> for [T; N] {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.iter()
            .zip(other)
            .map(|(a, b)| <T as PartialOrd<T>>::partial_cmp(a, b))
            .find(|order| !order.is_some_and(Ordering::is_eq))
            .unwrap_or(Some(Ordering::Equal))
    }
}

impl<T: Ord, const N: usize> Ord for [T; N] {
    fn cmp(&self, other: &Self) -> Ordering {
        <Self as PartialOrd<Self>>::partial_cmp(self, other).unwrap()
    }
}
