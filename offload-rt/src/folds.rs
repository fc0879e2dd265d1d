//! Runs an iterator from within, so that `flat_map` and `chain` are the loops that they stand for, and no state machine.

use std::iter;
use std::mem::{ManuallyDrop, transmute_copy};

use crate::job::{Last, instance};

/// A `for` loop whose body cannot leave it.
#[inline]
pub fn each<I: IntoIterator>(items: I, mut body: impl FnMut(I::Item) -> Last<()>) {
    items.into_iter().fold((), |(), item| body(item).0)
}

/// An iterator that is about to be collected.
pub struct Gather<I>(I);

impl<I: Iterator> Gather<I> {
    /// As [`Iterator::collect`]. Only a collection that is known to take all items gets them from within.
    #[inline]
    pub fn collect<B: FromIterator<I::Item>>(self) -> B {
        let wanted = instance::<B>(None);
        if wanted != instance::<Vec<I::Item>>(None) && wanted != instance::<Box<[I::Item]>>(None) {
            return self.0.collect();
        }
        // Messages about this `Vec` leave out a name like this.
        let mut acc = Vec::new();
        each(self.0, |item| {
            acc.push(item);
            Last(())
        });
        // SAFETY: `B` is that very type, but for lifetimes, which `FromIterator` has tied to those of the items.
        unsafe {
            match wanted == instance::<Vec<I::Item>>(None) {
                true => transmute_copy(&ManuallyDrop::new(acc)),
                false => transmute_copy(&ManuallyDrop::new(acc.into_boxed_slice())),
            }
        }
    }
}

/// Gives one of std's adapters another `collect`.
pub struct Adapter;

/// Leaves anything else as it is, such as an iterator of rayon's.
pub struct Unknown;

impl Adapter {
    /// What `collect` is called on.
    #[inline]
    pub fn wrap<I>(self, items: I) -> Gather<I> {
        Gather(items)
    }
}

impl Unknown {
    /// What `collect` is called on.
    #[inline]
    pub fn wrap<I>(self, items: I) -> I {
        items
    }
}

/// `(&items).offload_kind()` finds this before [`OfAnything`].
pub trait OfAdapter {
    /// How to wrap it.
    #[inline]
    fn offload_kind(&self) -> Adapter {
        Adapter
    }
}

/// See [`OfAdapter`].
pub trait OfAnything {
    /// How to wrap it.
    #[inline]
    fn offload_kind(&self) -> Unknown {
        Unknown
    }
}

impl<T> OfAnything for &T {}

impl<I, F> OfAdapter for iter::Map<I, F> {}
impl<I, F> OfAdapter for iter::Filter<I, F> {}
impl<I, F> OfAdapter for iter::FilterMap<I, F> {}
impl<I, U: IntoIterator, F> OfAdapter for iter::FlatMap<I, U, F> {}
impl<I: Iterator<Item: IntoIterator>> OfAdapter for iter::Flatten<I> {}
impl<A, B> OfAdapter for iter::Chain<A, B> {}
impl<I> OfAdapter for iter::Enumerate<I> {}
impl<I> OfAdapter for iter::Copied<I> {}
impl<I> OfAdapter for iter::Cloned<I> {}
impl<I> OfAdapter for iter::Rev<I> {}
