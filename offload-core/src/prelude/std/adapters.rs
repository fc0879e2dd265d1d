// The iterators that wrap others.

#[derive(Clone)]
pub struct Map<I, F, B> {
    inner: I,
    change: F,
    is_copy: bool,
}

impl<I, F, B> Iterator for Map<I, F, B> {
    type Item = B;

    fn may_panic(&self) -> bool {
        !self.is_copy || self.inner.may_panic()
    }

    fn is_indexed(&self) -> bool {
        self.inner.is_indexed() && is_pure(self.change)
    }

    fn is_endless(&self) -> bool {
        self.inner.is_endless()
    }

    fn size(&self) -> usize {
        self.inner.size()
    }

    fn at(&self, k: usize) -> B {
        (self.change)(self.inner.at(k))
    }

    fn narrow(&mut self, start: usize, len: usize) {
        I::narrow(&mut self.inner, start, len);
    }

    fn next(&mut self) -> Option<B> {
        I::next(&mut self.inner).map(self.change)
    }

    fn next_back(&mut self) -> Option<B> {
        I::next_back(&mut self.inner).map(self.change)
    }

    fn run(self, backwards: bool, body: impl FnMut(B)) {
        self.inner.run(backwards, |item| body((self.change)(item)));
    }
}

#[derive(Clone)]
pub struct FilterMap<I, F, B> {
    inner: I,
    change: F,
}

impl<I, F, B> Iterator for FilterMap<I, F, B> {
    type Item = B;

    fn next(&mut self) -> Option<B> {
        loop {
            if let Some(item) = (self.change)(I::next(&mut self.inner)?) {
                return Some(item);
            }
        }
    }

    fn run(self, backwards: bool, body: impl FnMut(B)) {
        self.inner.run(backwards, |item| {
            if let Some(item) = (self.change)(item) {
                body(item);
            }
        });
    }
}

#[derive(Clone)]
pub struct MapWhile<I, F, B> {
    inner: I,
    change: F,
}

impl<I, F, B> Iterator for MapWhile<I, F, B> {
    type Item = B;

    fn next(&mut self) -> Option<B> {
        I::next(&mut self.inner).and_then(self.change)
    }

    fn run(self, _: bool, body: impl FnMut(B)) {
        for item in self.inner {
            let Some(item) = (self.change)(item) else { break };
            body(item);
        }
    }
}

#[derive(Clone)]
pub struct Flatten<I> {
    inner: I,
}

impl<I> Iterator for Flatten<I> {
    type Item = <<I as Iterator>::Item as IntoIterator>::Item;

    fn run(self, backwards: bool, body: impl FnMut(Self::Item)) {
        self.inner.run(backwards, |part| part.into_iter().run(backwards, body));
    }
}

#[derive(Clone)]
pub struct Enumerate<I> {
    inner: I,
    first: usize,
}

impl<I> Iterator for Enumerate<I> {
    type Item = (usize, <I as Iterator>::Item);

    fn may_panic(&self) -> bool {
        self.inner.may_panic()
    }

    fn is_indexed(&self) -> bool {
        self.inner.is_indexed()
    }

    fn is_endless(&self) -> bool {
        self.inner.is_endless()
    }

    fn size(&self) -> usize {
        self.inner.size()
    }

    fn at(&self, k: usize) -> Self::Item {
        (self.first + k, self.inner.at(k))
    }

    fn narrow(&mut self, start: usize, len: usize) {
        I::narrow(&mut self.inner, start, len);
        self.first += start;
    }

    fn next(&mut self) -> Option<Self::Item> {
        let item = I::next(&mut self.inner)?;
        Some((replace(&mut self.first, self.first + 1), item))
    }

    fn run(self, backwards: bool, body: impl FnMut(Self::Item)) {
        if backwards || self.is_indexed() {
            return run_plainly(self, backwards, body);
        }
        let mut k = self.first;
        for item in self.inner {
            k += 1;
            body((k - 1, item));
        }
    }
}

#[derive(Clone)]
pub struct Zip<A, B> {
    a: A,
    b: B,
}

impl<A, B> Iterator for Zip<A, B> {
    type Item = (<A as Iterator>::Item, <B as Iterator>::Item);

    fn may_panic(&self) -> bool {
        self.a.may_panic() || self.b.may_panic()
    }

    fn is_indexed(&self) -> bool {
        self.a.is_indexed() && self.b.is_indexed()
    }

    fn is_endless(&self) -> bool {
        self.a.is_endless() && self.b.is_endless()
    }

    fn size(&self) -> usize {
        if self.a.is_endless() { self.b.size() } else { at_most(self.a.size(), &self.b) }
    }

    fn at(&self, k: usize) -> Self::Item {
        (self.a.at(k), self.b.at(k))
    }

    fn narrow(&mut self, start: usize, len: usize) {
        A::narrow(&mut self.a, start, len);
        B::narrow(&mut self.b, start, len);
    }

    fn next(&mut self) -> Option<Self::Item> {
        Some((A::next(&mut self.a)?, B::next(&mut self.b)?))
    }

    fn run(mut self, backwards: bool, body: impl FnMut(Self::Item)) {
        if backwards || self.is_indexed() {
            return run_plainly(self, backwards, body);
        }
        if self.b.is_indexed() {
            for (k, a) in self.a.enumerate() {
                if !self.b.is_endless() && k >= self.b.size() {
                    break;
                }
                body((a, self.b.at(k)));
            }
        } else if self.a.is_indexed() {
            for (k, b) in self.b.take(at_most(usize::MAX, &self.a)).enumerate() {
                body((self.a.at(k), b));
            }
        } else {
            for a in self.a {
                let Some(b) = B::next(&mut self.b) else { break };
                body((a, b));
            }
        }
    }
}

/// The length of an indexed iterator, up to a limit.
fn at_most<I>(limit: usize, items: &I) -> usize {
    if I::is_endless(items) { limit } else { lesser(limit, I::size(items)) }
}

#[derive(Clone)]
pub struct Chain<A, B> {
    a: A,
    b: B,
}

impl<A, B> Iterator for Chain<A, B> {
    type Item = <A as Iterator>::Item;

    fn may_panic(&self) -> bool {
        self.a.may_panic() || self.b.may_panic()
    }

    /// Not for items that are whole arrays, between which a choice would be a copy.
    fn is_indexed(&self) -> bool {
        self.a.is_indexed() && !self.a.is_endless() && self.b.is_indexed() && is_small::<Self::Item>()
    }

    fn is_endless(&self) -> bool {
        self.is_indexed() && self.b.is_endless()
    }

    fn size(&self) -> usize {
        if self.b.is_endless() { usize::MAX } else { self.a.size() + self.b.size() }
    }

    fn at(&self, k: usize) -> Self::Item {
        if k < self.a.size() { self.a.at(k) } else { self.b.at(k - self.a.size()) }
    }

    fn narrow(&mut self, start: usize, len: usize) {
        let skipped = lesser(start, self.a.size());
        let kept = lesser(len, self.a.size() - skipped);
        A::narrow(&mut self.a, skipped, kept);
        B::narrow(&mut self.b, start - skipped, len - kept);
    }

    fn next(&mut self) -> Option<Self::Item> {
        A::next(&mut self.a).or_else(|| B::next(&mut self.b))
    }

    fn run(self, backwards: bool, body: impl FnMut(Self::Item)) {
        if backwards {
            self.b.run(true, body);
            self.a.run(true, body);
        } else {
            self.a.run(false, body);
            self.b.run(false, body);
        }
    }
}

#[derive(Clone)]
pub struct Rev<I> {
    inner: I,
}

impl<I> Iterator for Rev<I> {
    type Item = <I as Iterator>::Item;

    fn may_panic(&self) -> bool {
        self.inner.may_panic()
    }

    fn is_indexed(&self) -> bool {
        self.inner.is_indexed()
    }

    fn size(&self) -> usize {
        self.inner.size()
    }

    fn at(&self, k: usize) -> Self::Item {
        self.inner.at(self.inner.size() - 1 - k)
    }

    fn narrow(&mut self, start: usize, len: usize) {
        I::narrow(&mut self.inner, self.inner.size() - start - len, len);
    }

    fn next(&mut self) -> Option<Self::Item> {
        I::next_back(&mut self.inner)
    }

    fn next_back(&mut self) -> Option<Self::Item> {
        I::next(&mut self.inner)
    }

    fn run(self, backwards: bool, body: impl FnMut(Self::Item)) {
        self.inner.run(!backwards, body);
    }
}

/// `skip` and `step_by`.
#[derive(Clone)]
pub struct Stride<I> {
    inner: I,
    skipped: usize,
    step: usize,
}

impl<I> Iterator for Stride<I> {
    type Item = <I as Iterator>::Item;

    fn may_panic(&self) -> bool {
        self.inner.may_panic()
    }

    fn is_indexed(&self) -> bool {
        self.inner.is_indexed()
    }

    fn is_endless(&self) -> bool {
        self.inner.is_endless()
    }

    fn size(&self) -> usize {
        let len = distance(self.skipped, self.inner.size());
        // A range may be too long for `steps`.
        if !is_constant(self.step) {
            len.div_ceil(self.step)
        } else if self.step == 1 || len == 0 {
            len
        } else {
            (len - 1) / self.step + 1
        }
    }

    fn at(&self, k: usize) -> Self::Item {
        if self.may_panic() {
            if k == 0 {
                count(0, self.skipped, false, |skipped| _ = self.inner.at(skipped));
            }
            if !(is_constant(self.step) && self.step == 1) && k > 0 {
                count(1, self.step, false, |gap| _ = self.inner.at(self.skipped + (k - 1) * self.step + gap));
            }
        }
        self.inner.at(self.skipped + k * self.step)
    }

    fn narrow(&mut self, start: usize, len: usize) {
        let start = lesser(self.skipped + start * self.step, self.inner.size());
        I::narrow(&mut self.inner, start, lesser(len * self.step, self.inner.size() - start));
        self.skipped = 0;
    }

    fn next(&mut self) -> Option<Self::Item> {
        I::nth(&mut self.inner, replace(&mut self.skipped, self.step - 1))
    }

    fn run(self, backwards: bool, body: impl FnMut(Self::Item)) {
        if backwards || self.is_indexed() {
            return run_plainly(self, backwards, body);
        }
        for (k, item) in self.inner.enumerate() {
            if k >= self.skipped && (k - self.skipped) % self.step == 0 {
                body(item);
            }
        }
    }
}

#[derive(Clone)]
pub struct Take<I> {
    inner: I,
    left: usize,
}

impl<I> Iterator for Take<I> {
    type Item = <I as Iterator>::Item;

    fn may_panic(&self) -> bool {
        self.inner.may_panic()
    }

    fn is_indexed(&self) -> bool {
        self.inner.is_indexed()
    }

    fn size(&self) -> usize {
        at_most(self.left, &self.inner)
    }

    fn at(&self, k: usize) -> Self::Item {
        self.inner.at(k)
    }

    fn narrow(&mut self, start: usize, len: usize) {
        I::narrow(&mut self.inner, start, len);
        self.left = len;
    }

    fn next(&mut self) -> Option<Self::Item> {
        self.left = self.left.checked_sub(1)?;
        I::next(&mut self.inner)
    }

    fn run(self, backwards: bool, body: impl FnMut(Self::Item)) {
        if backwards || self.is_indexed() {
            return run_plainly(self, backwards, body);
        }
        if self.left > 0 {
            for (k, item) in self.inner.enumerate() {
                body(item);
                if k + 1 == self.left {
                    break;
                }
            }
        }
    }
}

#[derive(Clone)]
pub struct Cycle<I> {
    inner: I,
}

impl<I> Iterator for Cycle<I> {
    type Item = <I as Iterator>::Item;

    fn is_indexed(&self) -> bool {
        self.inner.is_indexed()
    }

    fn size(&self) -> usize {
        if self.inner.size() == 0 { 0 } else { isize::MAX as usize }
    }

    fn at(&self, k: usize) -> Self::Item {
        self.inner.at(k % self.inner.size())
    }
}

pub struct Peekable<I, T> {
    inner: I,
    ahead: Option<Option<T>>,
}

impl<I, T> Peekable<I, T> {
    pub fn peek(&mut self) -> Option<&T> {
        let item = Self::next(self);
        self.ahead = Some(item);
        item.as_ref()
    }

    pub fn next_if(&mut self, test: impl FnOnce(&T) -> bool) -> Option<T> {
        if self.peek().is_some_and(test) { Self::next(self) } else { None }
    }
}

impl<I, T> Iterator for Peekable<I, T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        replace(&mut self.ahead, None).unwrap_or_else(|| I::next(&mut self.inner))
    }
}
