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

    pub fn extend_from_slice(&mut self, values: &[T]) {
        self.grow(values.len(), |new| new.clone_from_slice(values));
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
            write_all(&vector, items);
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

fn write_all<T, I>(slice: &[T], mut items: I) {
    count(0, slice.len(), false, |k| *element_mut(slice, k) = items.at(k));
}

pub trait Extend<A> {
    fn extend<I: IntoIterator<Item = A>>(&mut self, items: I);
}

impl<T> Extend<T> for Vec<T> {
    fn extend<I>(&mut self, items: I) {
        let items = items.into_iter();
        if items.is_indexed() {
            self.grow(items.size(), |new| write_all(new, items))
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
