// rayon's iterators, as their sequential twins. The source order is one of the orders that rayon may take.

pub struct Parallel<I>(I);

pub trait IntoParallelIterator: IntoIterator {
    fn into_par_iter(self) -> Parallel<<Self as IntoIterator>::IntoIter> {
        Parallel(self.into_iter())
    }
}

impl<C: IntoIterator> IntoParallelIterator for C {}

impl<A: IntoIterator, B: IntoIterator> IntoIterator for (A, B) {
    type Item = (A::Item, B::Item);
    type IntoIter = Zip<A::IntoIter, B::IntoIter>;

    fn into_iter(self) -> Self::IntoIter {
        zip(self.0, self.1)
    }
}

impl<A: IntoIterator, B: IntoIterator, C: IntoIterator> IntoIterator for (A, B, C) {
    type Item = (A::Item, B::Item, C::Item);
    type IntoIter = Map<Zip<Zip<A::IntoIter, B::IntoIter>, C::IntoIter>, Flat<A::Item, B::Item, C::Item>, Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        zip(zip(self.0, self.1), self.2).map(|((a, b), c)| (a, b, c))
    }
}

type Flat<A, B, C> = fn(((A, B), C)) -> (A, B, C);

pub trait ParallelExtend<T> {
    fn par_extend<I: IntoIterator<Item = T>>(&mut self, items: I) {
        self.extend(items);
    }
}

impl<T> ParallelExtend<T> for Vec<T> {}

pub trait IntoParallelRefIterator<T> {
    fn par_iter(&self) -> Parallel<Iter<T>> {
        Parallel(self.iter())
    }
}

impl<T> IntoParallelRefIterator<T> for [T] {}

pub trait IntoParallelRefMutIterator<T> {
    fn par_iter_mut(&mut self) -> Parallel<IterMut<T>> {
        Parallel(self.iter_mut())
    }
}

impl<T> IntoParallelRefMutIterator<T> for [T] {}

pub trait ParallelSlice<T> {
    fn par_chunks(&self, width: usize) -> Parallel<Chunks<&[T]>> {
        Parallel(self.chunks(width))
    }

    fn par_chunks_exact(&self, width: usize) -> Parallel<Chunks<&[T]>> {
        Parallel(self.chunks_exact(width))
    }

    fn par_windows(&self, width: usize) -> Parallel<Chunks<&[T]>> {
        Parallel(self.windows(width))
    }
}

impl<T> ParallelSlice<T> for [T] {}

pub trait ParallelSliceMut<T> {
    fn par_chunks_mut(&mut self, width: usize) -> Parallel<Chunks<&mut [T]>> {
        Parallel(self.chunks_mut(width))
    }

    fn par_chunks_exact_mut(&mut self, width: usize) -> Parallel<Chunks<&mut [T]>> {
        Parallel(self.chunks_exact_mut(width))
    }
}

impl<T> ParallelSliceMut<T> for [T] {}

impl<I> IntoIterator for Parallel<I> {
    type Item = <I as Iterator>::Item;
    type IntoIter = I;

    fn into_iter(self) -> I {
        self.0
    }
}

impl<I: Iterator<Item = T>, T> Parallel<I> {
    pub fn with_min_len(self, _: usize) -> Self {
        self
    }

    pub fn with_max_len(self, _: usize) -> Self {
        self
    }

    pub fn map<F: Fn(T) -> B, B>(self, change: F) -> Parallel<Map<I, F, B>> {
        Parallel(self.0.map(change))
    }

    pub fn copied<U>(self) -> Parallel<Map<I, fn(&U) -> U, U>>
    where
        I: Iterator<Item = &U>,
    {
        Parallel(self.0.copied())
    }

    pub fn cloned<U>(self) -> Parallel<Map<I, fn(&U) -> U, U>>
    where
        I: Iterator<Item = &U>,
    {
        Parallel(self.0.cloned())
    }

    pub fn filter(self, test: impl Fn(&T) -> bool) -> Parallel<FilterMap<I, fn(T) -> Option<T>, T>> {
        Parallel(self.0.filter(test))
    }

    pub fn filter_map<F: Fn(T) -> Option<B>, B>(self, change: F) -> Parallel<FilterMap<I, F, B>> {
        Parallel(self.0.filter_map(change))
    }

    pub fn flat_map<F: Fn(T) -> U, U>(self, change: F) -> Parallel<Flatten<Map<I, F, U>>> {
        Parallel(self.0.flat_map(change))
    }

    pub fn flat_map_iter<F: Fn(T) -> U, U>(self, change: F) -> Parallel<Flatten<Map<I, F, U>>> {
        self.flat_map(change)
    }

    pub fn enumerate(self) -> Parallel<Enumerate<I>> {
        Parallel(self.0.enumerate())
    }

    pub fn zip<U: IntoIterator>(self, other: U) -> Parallel<Zip<I, U::IntoIter>> {
        Parallel(self.0.zip(other))
    }

    pub fn zip_eq<U: IntoIterator>(self, other: U) -> Parallel<Zip<I, U::IntoIter>> {
        let other = other.into_iter();
        assert_eq!(self.0.size(), other.size(), "iterators must have the same length");
        self.zip(other)
    }

    pub fn chain<U: IntoIterator<Item = T>>(self, other: U) -> Parallel<Chain<I, U::IntoIter>> {
        Parallel(self.0.chain(other))
    }

    pub fn flatten(self) -> Parallel<Flatten<I>> {
        Parallel(self.0.flatten())
    }

    pub fn rev(self) -> Parallel<Rev<I>> {
        Parallel(self.0.rev())
    }

    pub fn skip(self, skipped: usize) -> Parallel<Stride<I>> {
        Parallel(self.0.skip(skipped))
    }

    pub fn step_by(self, step: usize) -> Parallel<Stride<I>> {
        Parallel(self.0.step_by(step))
    }

    pub fn take(self, len: usize) -> Parallel<Take<I>> {
        Parallel(self.0.take(len))
    }

    pub fn for_each(self, body: impl Fn(T)) {
        self.0.drive(body);
    }

    /// rayon may make a new state for any item, and here each has one.
    pub fn for_each_init<S>(self, state: impl Fn() -> S, body: impl Fn(&mut S, T)) {
        self.for_each(|item| body(&mut state(), item));
    }

    pub fn map_init<S, B>(self, state: impl Fn() -> S, change: impl Fn(&mut S, T) -> B) -> Parallel<Map<I, fn(T) -> B, B>> {
        self.map(move |item| change(&mut state(), item))
    }

    pub fn try_for_each<R: Fallible<()>>(self, body: impl Fn(T) -> R) -> R {
        self.0.try_for_each(body)
    }

    /// All items are in one part.
    pub fn fold<B>(self, identity: impl Fn() -> B, step: impl Fn(B, T) -> B) -> Parallel<AtMostOne<B>> {
        Parallel(once(self.0.fold(identity(), step)))
    }

    pub fn reduce(self, identity: impl Fn() -> T, step: impl Fn(T, T) -> T) -> T {
        self.0.fold(identity(), step)
    }

    pub fn reduce_with(self, step: impl Fn(T, T) -> T) -> Option<T> {
        self.0.reduce(step)
    }

    pub fn sum<S: Sum<T>>(self) -> S {
        self.0.sum()
    }

    pub fn product<P: Product<T>>(self) -> P {
        self.0.product()
    }

    pub fn count(self) -> usize {
        self.0.count()
    }

    pub fn min(self) -> Option<T> {
        self.0.min()
    }

    pub fn max(self) -> Option<T> {
        self.0.max()
    }

    pub fn min_by(self, compare: impl Fn(&T, &T) -> Ordering) -> Option<T> {
        self.0.min_by(compare)
    }

    pub fn max_by(self, compare: impl Fn(&T, &T) -> Ordering) -> Option<T> {
        self.0.max_by(compare)
    }

    pub fn min_by_key<K>(self, key: impl Fn(&T) -> K) -> Option<T> {
        self.0.min_by_key(key)
    }

    pub fn max_by_key<K>(self, key: impl Fn(&T) -> K) -> Option<T> {
        self.0.max_by_key(key)
    }

    pub fn any(self, test: impl Fn(T) -> bool) -> bool {
        self.0.any(test)
    }

    pub fn all(self, test: impl Fn(T) -> bool) -> bool {
        self.0.all(test)
    }

    pub fn find_first(self, test: impl Fn(&T) -> bool) -> Option<T> {
        self.0.find(test)
    }

    pub fn find_any(self, test: impl Fn(&T) -> bool) -> Option<T> {
        self.0.find(test)
    }

    pub fn position_first(self, test: impl Fn(T) -> bool) -> Option<usize> {
        self.0.position(test)
    }

    pub fn unzip<A, B, P: FromPairs<A>, Q: FromPairs<B>>(self) -> (P, Q)
    where
        I: Iterator<Item = (A, B)>,
    {
        self.0.unzip()
    }

    pub fn collect_into_vec(self, target: &mut Vec<T>) {
        target.clear();
        target.extend(self.0);
    }

    pub fn collect<B: FromIterator<T>>(self) -> B {
        self.0.collect()
    }
}
