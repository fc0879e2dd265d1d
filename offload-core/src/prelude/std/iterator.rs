// `Iterator`. Loops run from the inside: an iterator calls the body for each item. One that is indexed can also give
// its length and any item, which is what keeps `zip`, `rev` and `step_by` counted loops.

pub trait IntoIterator {
    type Item;
    type IntoIter;
    fn into_iter(self) -> Self::IntoIter;
}

impl<I: Iterator> IntoIterator for I {
    type Item = <I as Iterator>::Item;
    type IntoIter = I;
    fn into_iter(self) -> I {
        self
    }
}

pub trait DoubleEndedIterator: Iterator {}
impl<I: Iterator> DoubleEndedIterator for I {}
pub trait ExactSizeIterator: Iterator {}
impl<I: Iterator> ExactSizeIterator for I {}

pub trait Iterator {
    type Item;

    /// A constant. If it is set, `size` and `at` work.
    #[doc(hidden)]
    fn is_indexed(&self) -> bool {
        false
    }

    /// A constant. If it is set, making an item may panic, so one that is skipped is made all the same.
    #[doc(hidden)]
    fn may_panic(&self) -> bool {
        false
    }

    /// A constant. If it is set, `size` has no meaning.
    #[doc(hidden)]
    fn is_endless(&self) -> bool {
        false
    }

    #[doc(hidden)]
    fn size(&self) -> usize {
        compile_error!("a kernel can only run this iterator from its start to its end")
    }

    #[doc(hidden)]
    fn at(&self, k: usize) -> Self::Item {
        compile_error!("a kernel can only run this iterator from its start to its end")
    }

    /// Keeps `len` items, from the one at `start` on.
    #[doc(hidden)]
    fn narrow(&mut self, start: usize, len: usize) {
        compile_error!("a kernel cannot take single items from this iterator")
    }

    /// `backwards` is a constant.
    #[doc(hidden)]
    fn run(self, backwards: bool, body: impl FnMut(Self::Item)) {
        run_plainly(self, backwards, body);
    }

    /// `for item in self { body(item) }`
    #[doc(hidden)]
    fn drive(self, body: impl FnMut(Self::Item)) {
        self.run(false, body);
    }

    fn next(&mut self) -> Option<Self::Item> {
        let len = Self::size(self);
        if len == 0 {
            return None;
        }
        let item = Self::at(self, 0);
        Self::narrow(self, 1, len - 1);
        Some(item)
    }

    fn next_back(&mut self) -> Option<Self::Item> {
        let len = Self::size(self);
        if len == 0 {
            return None;
        }
        let item = Self::at(self, len - 1);
        Self::narrow(self, 0, len - 1);
        Some(item)
    }

    fn nth(&mut self, n: usize) -> Option<Self::Item> {
        for _ in 0..n {
            Self::next(self)?;
        }
        Self::next(self)
    }

    fn len(&self) -> usize {
        Self::size(self)
    }

    fn by_ref(&mut self) -> &mut Self {
        self
    }

    fn map<B, F: FnMut(Self::Item) -> B>(self, change: F) -> Map<Self, F, B> {
        Map { inner: self, change, is_copy: false }
    }

    fn copied<T>(self) -> Map<Self, fn(&T) -> T, T>
    where
        Self: Iterator<Item = &T>,
    {
        Map { inner: self, change: |item| *item, is_copy: true }
    }

    fn cloned<T>(self) -> Map<Self, fn(&T) -> T, T>
    where
        Self: Iterator<Item = &T>,
    {
        Map { inner: self, change: T::clone, is_copy: true }
    }

    fn filter<P: FnMut(&Self::Item) -> bool>(
        self,
        test: P,
    ) -> FilterMap<Self, fn(Self::Item) -> Option<Self::Item>, Self::Item> {
        self.filter_map(move |item| if test(&item) { Some(item) } else { None })
    }

    fn filter_map<B, F: FnMut(Self::Item) -> Option<B>>(self, change: F) -> FilterMap<Self, F, B> {
        FilterMap { inner: self, change }
    }

    fn flatten(self) -> Flatten<Self> {
        Flatten { inner: self }
    }

    fn flat_map<U, F: FnMut(Self::Item) -> U>(self, change: F) -> Flatten<Map<Self, F, U>> {
        self.map(change).flatten()
    }

    fn map_while<B, F: FnMut(Self::Item) -> Option<B>>(self, change: F) -> MapWhile<Self, F, B> {
        MapWhile { inner: self, change }
    }

    fn take_while<P: FnMut(&Self::Item) -> bool>(
        self,
        test: P,
    ) -> MapWhile<Self, fn(Self::Item) -> Option<Self::Item>, Self::Item> {
        self.map_while(move |item| if test(&item) { Some(item) } else { None })
    }

    fn skip_while<P: FnMut(&Self::Item) -> bool>(
        self,
        test: P,
    ) -> FilterMap<Self, fn(Self::Item) -> Option<Self::Item>, Self::Item> {
        let mut started = false;
        self.filter(move |item| {
            started = started || !test(item);
            started
        })
    }

    fn scan<S, B, F: FnMut(&mut S, Self::Item) -> Option<B>>(
        self,
        mut state: S,
        step: F,
    ) -> MapWhile<Self, fn(Self::Item) -> Option<B>, B> {
        self.map_while(move |item| step(&mut state, item))
    }

    fn enumerate(self) -> Enumerate<Self> {
        Enumerate { inner: self, first: 0 }
    }

    fn zip<U: IntoIterator>(self, other: U) -> Zip<Self, U::IntoIter> {
        Zip { a: self, b: other.into_iter() }
    }

    fn chain<U: IntoIterator<Item = Self::Item>>(self, other: U) -> Chain<Self, U::IntoIter> {
        Chain { a: self, b: other.into_iter() }
    }

    fn rev(self) -> Rev<Self> {
        Rev { inner: self }
    }

    fn skip(self, skipped: usize) -> Stride<Self> {
        Stride { inner: self, skipped, step: 1 }
    }

    fn step_by(self, step: usize) -> Stride<Self> {
        assert!(step != 0);
        Stride { inner: self, skipped: 0, step }
    }

    fn take(self, left: usize) -> Take<Self> {
        Take { inner: self, left }
    }

    fn peekable(self) -> Peekable<Self, Self::Item> {
        Peekable { inner: self, ahead: None }
    }

    fn inspect<F: FnMut(&Self::Item)>(
        self,
        look: F,
    ) -> FilterMap<Self, fn(Self::Item) -> Option<Self::Item>, Self::Item> {
        self.filter(move |item| {
            look(item);
            true
        })
    }

    fn cycle(self) -> Cycle<Self> {
        Cycle { inner: self }
    }

    fn for_each<F: FnMut(Self::Item)>(self, body: F) {
        self.drive(body);
    }

    fn fold<B, F: FnMut(B, Self::Item) -> B>(self, mut total: B, step: F) -> B {
        self.drive(|item| total = step(moved(&mut total), item));
        total
    }

    /// The first item, updated with each of the others.
    #[doc(hidden)]
    fn accumulate(self, update: impl FnMut(&mut Self::Item, Self::Item)) -> Option<Self::Item> {
        if !self.is_indexed() {
            let mut total: Option<Self::Item> = None;
            self.drive(|item| match &mut total {
                Some(total) => update(total, item),
                None => total = Some(item),
            });
            return total;
        }
        if self.size() == 0 {
            return None;
        }
        let mut total = self.at(0);
        count(1, self.size(), false, |k| update(&mut total, self.at(k)));
        Some(total)
    }

    fn reduce<F: FnMut(Self::Item, Self::Item) -> Self::Item>(self, step: F) -> Option<Self::Item> {
        self.accumulate(|total, item| *total = step(*total, item))
    }

    fn sum<S: Sum<Self::Item>>(self) -> S {
        <S as Sum<Self::Item>>::sum(self)
    }

    fn product<P: Product<Self::Item>>(self) -> P {
        <P as Product<Self::Item>>::product(self)
    }

    fn count(self) -> usize {
        self.fold(0, |total, _| total + 1)
    }

    fn last(self) -> Option<Self::Item> {
        self.fold(None, |_, item| Some(item))
    }

    fn min(self) -> Option<Self::Item> {
        if is_integer::<Self::Item>() { extreme(self, false) } else { self.min_by(<Self::Item as Ord>::cmp) }
    }

    fn max(self) -> Option<Self::Item> {
        if is_integer::<Self::Item>() { extreme(self, true) } else { self.max_by(<Self::Item as Ord>::cmp) }
    }

    fn min_by<F: FnMut(&Self::Item, &Self::Item) -> Ordering>(self, compare: F) -> Option<Self::Item> {
        self.accumulate(|best, item| {
            if compare(best, &item).is_gt() {
                *best = item;
            }
        })
    }

    fn max_by<F: FnMut(&Self::Item, &Self::Item) -> Ordering>(self, compare: F) -> Option<Self::Item> {
        self.accumulate(|best, item| {
            if compare(best, &item).is_le() {
                *best = item;
            }
        })
    }

    fn min_by_key<B, F: FnMut(&Self::Item) -> B>(self, key: F) -> Option<Self::Item> {
        Some(self.map(|item| (key(&item), item)).min_by(|a, b| <B as Ord>::cmp(&a.0, &b.0))?.1)
    }

    fn max_by_key<B, F: FnMut(&Self::Item) -> B>(self, key: F) -> Option<Self::Item> {
        Some(self.map(|item| (key(&item), item)).max_by(|a, b| <B as Ord>::cmp(&a.0, &b.0))?.1)
    }

    fn collect<B: FromIterator<Self::Item>>(self) -> B {
        <B as FromIterator<Self::Item>>::from_iter(self)
    }

    fn unzip<A, B, P: FromPairs<A>, Q: FromPairs<B>>(self) -> (P, Q)
    where
        Self: Iterator<Item = (A, B)>,
    {
        let (mut first, mut second) = (P::new(), Q::new());
        self.drive(|(a, b)| {
            first.push(a);
            second.push(b);
        });
        (first, second)
    }

    fn partition<B: FromIterator<Self::Item>, F: FnMut(&Self::Item) -> bool>(self, test: F) -> (B, B) {
        let (mut yes, mut no) = (B::new(), B::new());
        self.drive(|item| if test(&item) { yes.extend(once(item)) } else { no.extend(once(item)) });
        (yes, no)
    }

    fn find_map<B, F: FnMut(Self::Item) -> Option<B>>(self, search: F) -> Option<B> {
        for item in self {
            if let Some(found) = search(item) {
                return Some(found);
            }
        }
        None
    }

    fn find<P: FnMut(&Self::Item) -> bool>(self, test: P) -> Option<Self::Item> {
        for item in self {
            if test(&item) {
                return Some(item);
            }
        }
        None
    }

    fn position<P: FnMut(Self::Item) -> bool>(self, test: P) -> Option<usize> {
        Some(self.enumerate().find(|pair| test(pair.1))?.0)
    }

    fn rposition<P: FnMut(Self::Item) -> bool>(self, test: P) -> Option<usize> {
        Some(self.enumerate().rev().find(|pair| test(pair.1))?.0)
    }

    fn rfind<P: FnMut(&Self::Item) -> bool>(self, test: P) -> Option<Self::Item> {
        self.rev().find(test)
    }

    fn rfold<B, F: FnMut(B, Self::Item) -> B>(self, total: B, step: F) -> B {
        self.rev().fold(total, step)
    }

    fn try_fold<B, F: FnMut(B, Self::Item) -> R, R: Fallible<B>>(self, mut total: B, step: F) -> R {
        for item in self {
            total = step(total, item)?;
        }
        R::success(total)
    }

    fn try_for_each<F: FnMut(Self::Item) -> R, R: Fallible<()>>(self, body: F) -> R {
        self.try_fold((), |(), item| body(item))
    }

    fn eq<U: IntoIterator>(self, other: U) -> bool {
        let mut other = other.into_iter();
        self.all(|item| other.next().is_some_and(|twin| item == twin)) && other.next().is_none()
    }

    fn any<F: FnMut(Self::Item) -> bool>(self, test: F) -> bool {
        for item in self {
            if test(item) {
                return true;
            }
        }
        false
    }

    fn all<F: FnMut(Self::Item) -> bool>(self, test: F) -> bool {
        !self.any(|item| !test(item))
    }
}

/// Runs an iterator that has no better way of its own.
fn run_plainly<I, F>(mut items: I, backwards: bool, body: F) {
    if items.is_indexed() && !items.is_endless() {
        let len = items.size();
        return count(0, len, false, |k| body(items.at(if backwards { len - 1 - k } else { k })));
    }
    while let Some(item) = if backwards { I::next_back(&mut items) } else { I::next(&mut items) } {
        body(item);
    }
}

/// An integer, or a reference to one.
trait Whole {
    type Value;
    #[doc(hidden)]
    fn whole(value: Self::Value) -> Self;
}

impl<T: Integer> Whole for T {
    type Value = T;
    fn whole(value: T) -> T {
        value
    }
}

impl<T: Whole> Whole for &T {
    type Value = <T as Whole>::Value;
    fn whole(value: Self::Value) -> &T {
        &T::whole(value)
    }
}

impl<T: Whole> Whole for &mut T {
    type Value = <T as Whole>::Value;
    fn whole(_: Self::Value) -> &mut T {
        compile_error!("a kernel cannot pick the least or greatest of `&mut` integers")
    }
}

/// The least or the greatest of integers, which needs no first item to start from.
fn extreme<I: Iterator<Item = T>, T>(items: I, greatest: bool) -> Option<T> {
    let (mut best, mut any) = (if greatest { <T as Whole>::Value::MIN } else { <T as Whole>::Value::MAX }, false);
    items.drive(|item| (best, any) = (if greatest { greater(best, item + 0) } else { lesser(best, item + 0) }, true));
    (if items.is_indexed() { items.size() > 0 } else { any }).then_some(T::whole(best))
}

/// What `?` works on.
trait Fallible<T> {
    #[doc(hidden)]
    fn success(value: T) -> Self;
}

impl<T> Fallible<T> for Option<T> {
    fn success(value: T) -> Self {
        Some(value)
    }
}

impl<T, E> Fallible<T> for Result<T, E> {
    fn success(value: T) -> Self {
        Ok(value)
    }
}

/// What `unzip` can fill.
trait FromPairs<A> {}
impl<A> FromPairs<A> for Vec<A> {}

impl<I: Iterator> Iterator for &mut I {
    type Item = <I as Iterator>::Item;

    fn next(&mut self) -> Option<Self::Item> {
        I::next(*self)
    }

    fn next_back(&mut self) -> Option<Self::Item> {
        I::next_back(*self)
    }

    /// Each iteration leaves the rest in the iterator, whatever the one before has left there.
    fn run(self, backwards: bool, body: impl FnMut(Self::Item)) {
        if backwards || !I::is_indexed(self) || I::is_endless(self) {
            return run_plainly(self, backwards, body);
        }
        let all: I = *self;
        count(0, all.size(), false, |k| {
            let mut rest = all;
            rest.narrow(k + 1, all.size() - 1 - k);
            *self = rest;
            body(all.at(k));
        });
    }
}

pub trait Sum<A = Self> {
    fn sum<I: Iterator<Item = A>>(items: I) -> Self;
}

pub trait Product<A = Self> {
    fn product<I: Iterator<Item = A>>(items: I) -> Self;
}

impl<T: Number> Sum<T> for T {
    /// The sum of no floats is negative zero.
    #[rustc_inherit_overflow_checks]
    fn sum<I>(items: I) -> T {
        items.fold(-0.0f64 as T, |total, item| total + item)
    }
}

impl<T: Number> Sum<&T> for T {
    fn sum<I>(items: I) -> T {
        <T as Sum<T>>::sum(items)
    }
}

impl<T: Number> Product<T> for T {
    #[rustc_inherit_overflow_checks]
    fn product<I>(items: I) -> T {
        items.fold(1u8 as T, |total, item| total * item)
    }
}

impl<T: Number> Product<&T> for T {
    fn product<I>(items: I) -> T {
        <T as Product<T>>::product(items)
    }
}
