// `Vec` and `Buffer`. The front end knows what they hold, and lets them dereference to slices.

pub struct Vec<T>;
pub struct Buffer<T>;

/// `vec![value; len]`
fn repeated<T>(value: T, len: usize) -> Vec<T> {
    let mut vector = allocate::<T>(len);
    vector.fill(value);
    vector
}

/// `vec![a, b, c]`
fn listed<T, const N: usize>(elements: [T; N]) -> Vec<T> {
    elements.to_vec()
}

impl<T> Vec<T> {
    pub fn new() -> Vec<T> {
        allocate(0)
    }

    pub fn with_capacity(_: usize) -> Vec<T> {
        allocate(0)
    }

    pub fn len(&self) -> usize;

    pub fn into_boxed_slice(self) -> Box<[T]> {
        same(self.as_slice())
    }
}

impl<T> Buffer<T> {
    pub fn len(&self) -> usize;
}

trait Growable<T> {}
impl<T> Growable<T> for Vec<T> {}
impl<T> Growable<T> for Buffer<T> {}

impl<T, V: Growable<T>> V {
    pub fn reserve(&mut self, _: usize) {}

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn as_slice(&self) -> &[T] {
        self
    }

    pub fn as_mut_slice(&mut self) -> &mut [T] {
        self
    }

    fn grow(&mut self, growth: usize, write: impl FnOnce(&mut [T])) {
        let len = self.len();
        write(window(self, len, growth));
        set_len(self, len, growth);
    }

    /// One by one if their number varies, which is how the analysis knows an append.
    fn push_all(&mut self, len: usize, value: impl FnMut(usize) -> T) {
        if is_fixed(len) {
            self.grow(len, |new| count(0, len, false, |k| *element_mut(new, k) = value(k)))
        } else {
            count(0, len, false, |k| self.push(value(k)))
        }
    }

    pub fn push(&mut self, value: T) {
        self.grow(1, |new| *element_mut(new, 0) = value);
    }

    pub fn pop(&mut self) -> Option<T> {
        let last = self.last().copied();
        self.truncate(self.len().saturating_sub(1));
        last
    }

    pub fn truncate(&mut self, len: usize) {
        set_len(self, lesser(self.len(), len), 0);
    }

    pub fn clear(&mut self) {
        set_len(self, 0, 0);
    }

    pub fn resize(&mut self, len: usize, value: T) {
        self.truncate(len);
        self.grow(len - self.len(), |new| new.fill(value));
    }

    pub fn resize_with(&mut self, len: usize, value: impl FnMut() -> T) {
        self.truncate(len);
        self.grow(len - self.len(), |new| new.fill_with(value));
    }

    pub fn insert(&mut self, index: usize, value: T) {
        let len = self.len();
        assert!(index <= len, "insertion index (is {index}) should be <= len (is {len})");
        self.push(value);
        count(0, len - index, false, |k| swap(element_mut(self, len - k), element_mut(self, len - k - 1)));
    }

    pub fn remove(&mut self, index: usize) -> T {
        let len = self.len();
        assert!(index < len, "removal index (is {index}) should be < len (is {len})");
        count(index + 1, len, false, |k| swap(element_mut(self, k - 1), element_mut(self, k)));
        self.pop().unwrap()
    }

    pub fn swap_remove(&mut self, index: usize) -> T {
        let len = self.len();
        assert!(index < len, "swap_remove index (is {index}) should be < len (is {len})");
        self.swap(index, len - 1);
        self.pop().unwrap()
    }

    /// Keeps the elements at the positions that pass the test.
    fn keep(&mut self, test: impl FnMut(&mut [T], usize) -> bool) {
        let mut kept = Vec::<T>::new();
        for k in 0..self.len() {
            if test(self, k) {
                kept.push(*element(self, k));
            }
        }
        count(0, kept.len(), false, |k| *element_mut(self, k) = *element(&kept, k));
        self.truncate(kept.len());
    }

    pub fn retain(&mut self, test: impl FnMut(&T) -> bool) {
        self.keep(|all, k| test(element(all, k)));
    }

    pub fn retain_mut(&mut self, test: impl FnMut(&mut T) -> bool) {
        self.keep(|all, k| test(element_mut(all, k)));
    }

    /// Equality is transitive, so the neighbour stands for the last element that was kept.
    pub fn dedup(&mut self) {
        self.keep(|all, k| k == 0 || *element(all, k) != *element(all, k - 1));
    }

    pub fn append(&mut self, other: &mut V) {
        self.push_all(other.len(), |k| *element(other, k));
        other.clear();
    }

    pub fn extend_from_slice(&mut self, values: &[T]) {
        self.push_all(values.len(), |k| T::clone(element(values, k)));
    }
}

impl<T> Clone for Vec<T> {
    fn clone(&self) -> Vec<T> {
        self.to_vec()
    }
}

impl<T> Clone for Buffer<T> {
    fn clone(&self) -> Buffer<T> {
        same(self.to_vec())
    }
}

impl<T> Default for Vec<T> {
    fn default() -> Vec<T> {
        Vec::new()
    }
}

impl<T> From<&[T]> for Vec<T> {
    fn from(slice: &[T]) -> Vec<T> {
        slice.to_vec()
    }
}

impl<T, const N: usize> From<[T; N]> for Vec<T> {
    fn from(array: [T; N]) -> Vec<T> {
        listed(array)
    }
}

impl<T> From<Vec<T>> for Buffer<T> {
    fn from(vector: Vec<T>) -> Buffer<T> {
        same(vector)
    }
}

pub trait FromIterator<A> {
    fn from_iter<I: IntoIterator<Item = A>>(items: I) -> Self;
}

impl<T> FromIterator<T> for Vec<T> {
    fn from_iter<I>(items: I) -> Vec<T> {
        let mut items = items.into_iter();
        if items.is_indexed() {
            let vector = allocate::<T>(items.size());
            count(0, vector.len(), false, |k| *element_mut(&vector, k) = items.at(k));
            return vector;
        }
        let mut vector = Vec::new();
        items.drive(|item| vector.push(item));
        vector
    }
}

impl<T> FromIterator<T> for Buffer<T> {
    fn from_iter<I>(items: I) -> Buffer<T> {
        same(Vec::<T>::from_iter(items))
    }
}

impl<T> FromIterator<T> for Box<[T]> {
    fn from_iter<I>(items: I) -> Box<[T]> {
        Vec::<T>::from_iter(items).into_boxed_slice()
    }
}

/// The first failure is looked for first, so that neither loop waits for its earlier iterations.
impl<T, E, C: FromIterator<T>> FromIterator<Result<T, E>> for Result<C, E> {
    fn from_iter<I>(items: I) -> Result<C, E> {
        let items = items.into_iter();
        if !items.is_indexed() {
            compile_error!("a kernel can only collect into a `Result` or an `Option` from a slice or a range");
        }
        for k in 0..items.size() {
            if let Err(error) = items.at(k) {
                return Err(error);
            }
        }
        Ok(<C as FromIterator<T>>::from_iter(items.map(|item| item.ok().unwrap())))
    }
}

impl<T, C: FromIterator<T>> FromIterator<Option<T>> for Option<C> {
    fn from_iter<I>(items: I) -> Option<C> {
        <Result<C, ()> as FromIterator<Result<T, ()>>>::from_iter(items.into_iter().map(|item| item.ok_or(()))).ok()
    }
}

impl<T> FromIterator<T> for String {
    fn from_iter<I>(_: I) -> String {
        compile_error!("a kernel cannot make a `String`; collect the bytes or `char`s into a `Vec`, and convert that")
    }
}

pub trait Extend<A> {
    fn extend<I: IntoIterator<Item = A>>(&mut self, items: I);
}

impl<T> Extend<T> for Vec<T> {
    fn extend<I>(&mut self, items: I) {
        let items = items.into_iter();
        if items.is_indexed() {
            self.push_all(items.size(), |k| items.at(k))
        } else {
            items.drive(|item| self.push(item))
        }
    }
}

impl<T: Primitive> Extend<&T> for Vec<T> {
    fn extend<I>(&mut self, items: I) {
        <Vec<T> as Extend<T>>::extend(self, items.into_iter().copied());
    }
}
