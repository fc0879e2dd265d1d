// `std::cmp`. A trait's own method is what a derived impl has.

#[derive(Clone, Copy, PartialEq, PartialOrd, Ord)]
#[repr(i8)]
pub enum Ordering {
    Less = -1,
    Equal = 0,
    Greater = 1,
}

impl Ordering {
    pub fn is_eq(self) -> bool {
        matches!(self, Ordering::Equal)
    }

    pub fn is_ne(self) -> bool {
        !self.is_eq()
    }

    pub fn is_lt(self) -> bool {
        matches!(self, Ordering::Less)
    }

    pub fn is_gt(self) -> bool {
        matches!(self, Ordering::Greater)
    }

    pub fn is_le(self) -> bool {
        !self.is_gt()
    }

    pub fn is_ge(self) -> bool {
        !self.is_lt()
    }

    pub fn reverse(self) -> Ordering {
        ordering(self.is_gt(), self.is_lt())
    }

    pub fn then(self, other: Ordering) -> Ordering {
        if self.is_eq() { other } else { self }
    }

    pub fn then_with(self, other: impl FnOnce() -> Ordering) -> Ordering {
        if self.is_eq() { other() } else { self }
    }
}

fn ordering(less: bool, greater: bool) -> Ordering {
    if greater {
        Ordering::Greater
    } else if less {
        Ordering::Less
    } else {
        Ordering::Equal
    }
}

/// -1, 0 or 1, and 2 if the two are not ordered.
fn order_of<T>(a: &T, b: &T) -> i8 {
    match <T as PartialOrd<T>>::partial_cmp(a, b) {
        Some(order) => order as i8,
        None => 2,
    }
}

pub trait PartialEq<Rhs = Self> {
    fn eq(&self, other: &Rhs) -> bool {
        derived_eq::<Self>(self, other)
    }

    fn ne(&self, other: &Rhs) -> bool {
        !<Self as PartialEq<Rhs>>::eq(self, other)
    }
}

pub trait PartialOrd<Rhs = Self>: PartialEq<Rhs> {
    fn partial_cmp(&self, other: &Rhs) -> Option<Ordering> {
        let order = derived_order::<Self>(self, other);
        if order == 2 { None } else { Some(ordering(order < 0, order > 0)) }
    }

    fn lt(&self, other: &Rhs) -> bool {
        matches!(<Self as PartialOrd<Rhs>>::partial_cmp(self, other), Some(Ordering::Less))
    }

    fn le(&self, other: &Rhs) -> bool {
        matches!(<Self as PartialOrd<Rhs>>::partial_cmp(self, other), Some(Ordering::Less | Ordering::Equal))
    }

    fn gt(&self, other: &Rhs) -> bool {
        matches!(<Self as PartialOrd<Rhs>>::partial_cmp(self, other), Some(Ordering::Greater))
    }

    fn ge(&self, other: &Rhs) -> bool {
        matches!(<Self as PartialOrd<Rhs>>::partial_cmp(self, other), Some(Ordering::Greater | Ordering::Equal))
    }
}

pub trait Ord: PartialOrd<Self> {
    fn cmp(&self, other: &Self) -> Ordering {
        let order = derived_order::<Self>(self, other);
        ordering(order < 0, order > 0)
    }

    fn max(self, other: Self) -> Self {
        if other < self { self } else { other }
    }

    fn min(self, other: Self) -> Self {
        if other < self { other } else { self }
    }

    fn clamp(self, min: Self, max: Self) -> Self {
        assert!(min <= max);
        if self < min {
            min
        } else if self > max {
            max
        } else {
            self
        }
    }
}

pub fn lesser<T>(a: T, b: T) -> T {
    <T as Ord>::min(a, b)
}

pub fn greater<T>(a: T, b: T) -> T {
    <T as Ord>::max(a, b)
}

pub fn min_by<T>(a: T, b: T, compare: impl FnOnce(&T, &T) -> Ordering) -> T {
    if compare(&a, &b).is_gt() { b } else { a }
}

pub fn max_by<T>(a: T, b: T, compare: impl FnOnce(&T, &T) -> Ordering) -> T {
    if compare(&a, &b).is_gt() { a } else { b }
}

pub fn min_by_key<T, K>(a: T, b: T, key: impl FnMut(&T) -> K) -> T {
    min_by(a, b, |a, b| <K as Ord>::cmp(&key(a), &key(b)))
}

pub fn max_by_key<T, K>(a: T, b: T, key: impl FnMut(&T) -> K) -> T {
    max_by(a, b, |a, b| <K as Ord>::cmp(&key(a), &key(b)))
}

impl<T: Primitive> PartialEq<T> for T {
    fn eq(&self, other: &T) -> bool {
        *self == *other
    }
}

impl<T: Primitive> PartialOrd<T> for T {
    fn partial_cmp(&self, other: &T) -> Option<Ordering> {
        if (*self != *self) | (*other != *other) { None } else { Some(ordering(*self < *other, *self > *other)) }
    }
}

impl<T: Ordinal> Ord for T {
    fn cmp(&self, other: &T) -> Ordering {
        ordering(*self < *other, *self > *other)
    }

    fn max(self, other: T) -> T;
    fn min(self, other: T) -> T;

    fn clamp(self, min: T, max: T) -> T {
        assert!(min <= max, "min > max. min = {min:?}, max = {max:?}");
        lesser(greater(self, min), max)
    }
}

impl<A: PartialEq<B>, B> PartialEq<&B> for &A {
    fn eq(&self, other: &&B) -> bool {
        **self == **other
    }
}

impl<A: PartialOrd<B>, B> PartialOrd<&B> for &A {
    fn partial_cmp(&self, other: &&B) -> Option<Ordering> {
        <A as PartialOrd<B>>::partial_cmp(*self, *other)
    }
}

impl<T: Ord> Ord for &T {
    fn cmp(&self, other: &&T) -> Ordering {
        <T as Ord>::cmp(*self, *other)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Reverse<T>(pub T);

impl<T> PartialOrd<Reverse<T>> for Reverse<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        <T as PartialOrd<T>>::partial_cmp(&other.0, &self.0)
    }
}

impl<T> Ord for Reverse<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        <T as Ord>::cmp(&other.0, &self.0)
    }
}
