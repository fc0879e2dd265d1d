//! What lets a `Buffer` stand in for a `Vec`. All of it works on the host's copy.

use std::borrow::{Borrow, BorrowMut};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Index, IndexMut};
use std::slice::{self, SliceIndex};

use super::Buffer;

impl<T: Copy> Buffer<T> {
    /// The contents, brought back from the GPU if they changed there.
    #[inline]
    #[track_caller]
    pub fn as_slice(&self) -> &[T] {
        self
    }

    /// The contents, which leave the GPU.
    #[inline]
    #[track_caller]
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        self
    }

    /// The contents as a `Vec`, in the same allocation.
    #[track_caller]
    pub fn into_vec(self) -> Vec<T> {
        self.into()
    }

    /// Lends the contents as a `Vec`, for whatever a slice cannot do. They leave the GPU.
    ///
    /// ```
    /// let mut buffer = offload_rt::Buffer::from(vec![1, 2, 3, 4]);
    /// buffer.with_vec(|vec| vec.retain(|x| x % 2 == 0));
    /// assert_eq!(buffer, [2, 4]);
    /// ```
    #[inline]
    #[track_caller]
    pub fn with_vec<R>(&mut self, change: impl FnOnce(&mut Vec<T>) -> R) -> R {
        /// Hands the elements back, also if `change` panics.
        struct Loan<'a, T: Copy>(&'a mut Buffer<T>, Vec<T>);
        impl<T: Copy> Drop for Loan<'_, T> {
            #[inline]
            fn drop(&mut self) {
                *self.0 = std::mem::take(&mut self.1).into();
            }
        }
        // Lost contents must panic while they are still in place, or an empty buffer would be left to be read.
        self.claim();
        let vec = std::mem::take(self).into();
        change(&mut Loan(self, vec).1)
    }

    /// As [`Vec::push`].
    #[inline]
    pub fn push(&mut self, value: T) {
        self.claim();
        if self.len < self.capacity {
            // SAFETY: there is room, and the host's copy is the only one.
            unsafe { self.start.add(self.len).write(value) };
            self.len += 1;
        } else {
            self.with_vec(|vec| vec.push(value));
        }
    }

    /// As [`Vec::pop`].
    pub fn pop(&mut self) -> Option<T> {
        self.with_vec(Vec::pop)
    }

    /// As [`Vec::extend_from_slice`].
    pub fn extend_from_slice(&mut self, values: &[T]) {
        self.with_vec(|vec| vec.extend_from_slice(values));
    }

    /// As [`Vec::resize`].
    pub fn resize(&mut self, len: usize, value: T) {
        if len != self.len {
            self.with_vec(|vec| vec.resize(len, value));
        }
    }

    /// As [`Vec::truncate`].
    pub fn truncate(&mut self, len: usize) {
        if len < self.len {
            self.with_vec(|vec| vec.truncate(len));
        }
    }

    /// As [`Vec::clear`]. Nothing is brought back from the GPU, so this works on lost contents too.
    pub fn clear(&mut self) {
        self.replicas.take();
        self.len = 0;
    }
}

impl<T: Copy> Default for Buffer<T> {
    fn default() -> Buffer<T> {
        Buffer::new()
    }
}

impl<T: Copy> Clone for Buffer<T> {
    fn clone(&self) -> Buffer<T> {
        self.to_vec().into()
    }
}

impl<T: Copy> From<&[T]> for Buffer<T> {
    fn from(values: &[T]) -> Buffer<T> {
        values.to_vec().into()
    }
}

impl<T: Copy, const N: usize> From<[T; N]> for Buffer<T> {
    fn from(values: [T; N]) -> Buffer<T> {
        Vec::from(values).into()
    }
}

impl<T: Copy> FromIterator<T> for Buffer<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Buffer<T> {
        Vec::from_iter(values).into()
    }
}

impl<T: Copy, A> Extend<A> for Buffer<T>
where
    Vec<T>: Extend<A>,
{
    fn extend<I: IntoIterator<Item = A>>(&mut self, values: I) {
        self.with_vec(|vec| vec.extend(values));
    }
}

impl<T: Copy> IntoIterator for Buffer<T> {
    type Item = T;
    type IntoIter = std::vec::IntoIter<T>;

    fn into_iter(self) -> Self::IntoIter {
        self.into_vec().into_iter()
    }
}

impl<'a, T: Copy> IntoIterator for &'a Buffer<T> {
    type Item = &'a T;
    type IntoIter = slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<'a, T: Copy> IntoIterator for &'a mut Buffer<T> {
    type Item = &'a mut T;
    type IntoIter = slice::IterMut<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}

impl<T: Copy, I: SliceIndex<[T]>> Index<I> for Buffer<T> {
    type Output = I::Output;

    #[inline(always)]
    fn index(&self, index: I) -> &I::Output {
        &(**self)[index]
    }
}

impl<T: Copy, I: SliceIndex<[T]>> IndexMut<I> for Buffer<T> {
    #[inline(always)]
    fn index_mut(&mut self, index: I) -> &mut I::Output {
        &mut (**self)[index]
    }
}

macro_rules! views {
    ($($view:ident::$method:ident $($mutable:ident)?),*) => {$(
        impl<T: Copy> $view<[T]> for Buffer<T> {
            fn $method(&$($mutable)? self) -> &$($mutable)? [T] {
                self
            }
        }
    )*};
}
views!(AsRef::as_ref, AsMut::as_mut mut, Borrow::borrow, BorrowMut::borrow_mut mut);

macro_rules! comparisons {
    ($([$($generics:tt)*] $left:ty, $right:ty;)*) => {$(
        impl<T: Copy + PartialEq, $($generics)*> PartialEq<$right> for $left {
            fn eq(&self, other: &$right) -> bool {
                self[..] == other[..]
            }
        }
    )*};
}
comparisons! {
    [] Buffer<T>, Buffer<T>;
    [] Buffer<T>, Vec<T>;
    [] Buffer<T>, [T];
    [] Buffer<T>, &[T];
    [const N: usize] Buffer<T>, [T; N];
    [] Vec<T>, Buffer<T>;
}

impl<T: Copy + Eq> Eq for Buffer<T> {}

impl<T: Copy + Hash> Hash for Buffer<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

impl<T: Copy + fmt::Debug> fmt::Debug for Buffer<T> {
    /// Does not panic on lost contents, since it may be printing for another panic.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.try_as_slice() {
            Ok(values) => values.fmt(f),
            Err(cause) => write!(f, "[{} elements lost: {cause}]", self.len),
        }
    }
}
