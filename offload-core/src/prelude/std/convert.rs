// Copies, defaults and conversions.

pub trait Clone {
    fn clone(&self) -> Self {
        derived_clone::<Self>(self)
    }

    fn clone_from(&mut self, source: &Self) {
        *self = Self::clone(source);
    }
}

impl<T> Clone for &T {
    fn clone(&self) -> &T {
        *self
    }
}

pub trait ToOwned {
    type Owned;
    fn to_owned(&self) -> Self::Owned;
}

impl<T: Clone> ToOwned for T {
    type Owned = T;
    fn to_owned(&self) -> T {
        T::clone(self)
    }
}

pub trait Default {
    fn default() -> Self {
        derived_default::<Self>()
    }
}

pub fn identity<T>(value: T) -> T {
    value
}

pub trait From<T> {
    fn from(value: T) -> Self;
}

pub trait Into<T> {
    fn into(self) -> T;
}

impl<T, U: From<T>> Into<U> for T {
    fn into(self) -> U {
        <U as From<T>>::from(self)
    }
}

impl<T> From<T> for T {
    fn from(value: T) -> T {
        value
    }
}

/// rustc has seen to it that nothing is lost.
impl<T: Primitive, U: Primitive> From<U> for T {
    fn from(value: U) -> T {
        value as T
    }
}

pub trait TryFrom<T> {
    type Error;
    fn try_from(value: T) -> Result<Self, Self::Error>;
}

pub trait TryInto<T> {
    fn try_into(self) -> Result<T, <T as TryFrom<Self>>::Error>;
}

impl<T, U: TryFrom<T>> TryInto<U> for T {
    fn try_into(self) -> Result<U, <U as TryFrom<T>>::Error> {
        <U as TryFrom<T>>::try_from(self)
    }
}

#[derive(Clone, Copy)]
pub struct DoesNotFit;

impl<T: Integer, U: Integer> TryFrom<U> for T {
    type Error = DoesNotFit;
    fn try_from(value: U) -> Result<T, DoesNotFit> {
        let result = value as T;
        if (result as U == value) & ((result < 0) == (value < 0)) { Ok(result) } else { Err(DoesNotFit) }
    }
}

pub trait AsRef<T> {
    fn as_ref(&self) -> &T;
}

pub trait AsMut<T> {
    fn as_mut(&mut self) -> &mut T;
}

impl<T: AsRef<U>, U> AsRef<U> for &T {
    fn as_ref(&self) -> &U {
        <T as AsRef<U>>::as_ref(*self)
    }
}

impl<T> AsRef<T> for Box<T> {
    fn as_ref(&self) -> &T {
        self
    }
}

impl<T> AsRef<T> for Rc<T> {
    fn as_ref(&self) -> &T {
        self
    }
}

impl<T> AsRef<T> for Arc<T> {
    fn as_ref(&self) -> &T {
        self
    }
}

impl<T> AsMut<T> for Box<T> {
    fn as_mut(&mut self) -> &mut T {
        self
    }
}
