// `Option`, `Result` and `bool`.

#[derive(Clone, Copy, Default, PartialEq, PartialOrd, Ord)]
pub enum Option<T> {
    #[default]
    None,
    Some(T),
}

impl<T> Option<T> {
    pub fn is_some(&self) -> bool {
        matches!(*self, Some(_))
    }

    pub fn is_none(&self) -> bool {
        matches!(*self, None)
    }

    pub fn is_some_and(self, test: impl FnOnce(T) -> bool) -> bool {
        self.map_or(false, test)
    }

    pub fn is_none_or(self, test: impl FnOnce(T) -> bool) -> bool {
        self.map_or(true, test)
    }

    pub fn as_ref(&self) -> Option<&T> {
        match self {
            Some(value) => Some(value),
            None => None,
        }
    }

    pub fn as_mut(&mut self) -> Option<&mut T> {
        match self {
            Some(value) => Some(value),
            None => None,
        }
    }

    pub fn unwrap(self) -> T {
        match self {
            Some(value) => value,
            None => panic!("called `Option::unwrap()` on a `None` value"),
        }
    }

    pub fn unwrap_unchecked(self) -> T {
        self.unwrap()
    }

    pub fn expect(self, message: &str) -> T {
        match self {
            Some(value) => value,
            None => panic!("{}", message),
        }
    }

    pub fn unwrap_or(self, default: T) -> T {
        match self {
            Some(value) => value,
            None => default,
        }
    }

    pub fn unwrap_or_else(self, default: impl FnOnce() -> T) -> T {
        match self {
            Some(value) => value,
            None => default(),
        }
    }

    pub fn unwrap_or_default(self) -> T {
        self.unwrap_or_else(<T as Default>::default)
    }

    pub fn map<U, F: FnOnce(T) -> U>(self, change: F) -> Option<U> {
        match self {
            Some(value) => Some(change(value)),
            None => None,
        }
    }

    pub fn map_or<U, F: FnOnce(T) -> U>(self, default: U, change: F) -> U {
        match self {
            Some(value) => change(value),
            None => default,
        }
    }

    pub fn map_or_else<U>(self, default: impl FnOnce() -> U, change: impl FnOnce(T) -> U) -> U {
        match self {
            Some(value) => change(value),
            None => default(),
        }
    }

    pub fn and<U>(self, other: Option<U>) -> Option<U> {
        if self.is_some() { other } else { None }
    }

    pub fn and_then<U>(self, next: impl FnOnce(T) -> Option<U>) -> Option<U> {
        self.map_or(None, next)
    }

    pub fn or(self, other: Option<T>) -> Option<T> {
        if self.is_some() { self } else { other }
    }

    pub fn or_else(self, other: impl FnOnce() -> Option<T>) -> Option<T> {
        if self.is_some() { self } else { other() }
    }

    pub fn filter(self, test: impl FnOnce(&T) -> bool) -> Option<T> {
        match self {
            Some(value) if test(&value) => Some(value),
            _ => None,
        }
    }

    pub fn zip<U>(self, other: Option<U>) -> Option<(T, U)> {
        Some((self?, other?))
    }

    pub fn ok_or<E>(self, error: E) -> Result<T, E> {
        self.map_or(Err(error), Ok)
    }

    pub fn ok_or_else<E>(self, error: impl FnOnce() -> E) -> Result<T, E> {
        self.map_or_else(|| Err(error()), Ok)
    }

    pub fn take(&mut self) -> Option<T> {
        replace(self, None)
    }

    pub fn replace(&mut self, value: T) -> Option<T> {
        replace(self, Some(value))
    }

    pub fn get_or_insert(&mut self, value: T) -> &mut T {
        *self = self.or(Some(value));
        self.as_mut().unwrap()
    }

    pub fn get_or_insert_with(&mut self, value: impl FnOnce() -> T) -> &mut T {
        *self = self.or_else(|| Some(value()));
        self.as_mut().unwrap()
    }

    pub fn xor(self, other: Option<T>) -> Option<T> {
        if self.is_some() == other.is_some() { None } else { self.or(other) }
    }

    pub fn iter(&self) -> AtMostOne<&T> {
        AtMostOne(self.as_ref())
    }
}

impl<T> Option<&T> {
    pub fn copied(self) -> Option<T> {
        self.map(|value| *value)
    }

    pub fn cloned(self) -> Option<T> {
        self.map(T::clone)
    }
}

impl<T> Option<Vec<T>> {
    pub fn as_deref(&self) -> Option<&[T]> {
        self.as_ref().map(Vec::as_slice)
    }

    pub fn as_deref_mut(&mut self) -> Option<&mut [T]> {
        self.as_mut().map(Vec::as_mut_slice)
    }
}

impl<T> Option<&mut T> {
    pub fn as_deref_mut(&mut self) -> Option<&mut T> {
        *self
    }
}

impl<T> Option<Option<T>> {
    pub fn flatten(self) -> Option<T> {
        self?
    }
}

impl<T> From<T> for Option<T> {
    fn from(value: T) -> Option<T> {
        Some(value)
    }
}

#[derive(Clone, Copy, PartialEq, PartialOrd, Ord)]
pub enum Result<T, E> {
    Ok(T),
    Err(E),
}

impl<T, E> Result<T, E> {
    pub fn is_ok(&self) -> bool {
        matches!(*self, Ok(_))
    }

    pub fn is_err(&self) -> bool {
        matches!(*self, Err(_))
    }

    pub fn is_ok_and(self, test: impl FnOnce(T) -> bool) -> bool {
        self.map_or(false, test)
    }

    pub fn ok(self) -> Option<T> {
        self.map_or(None, Some)
    }

    pub fn err(self) -> Option<E> {
        match self {
            Ok(_) => None,
            Err(error) => Some(error),
        }
    }

    pub fn unwrap(self) -> T {
        self.expect("called `Result::unwrap()` on an `Err` value")
    }

    pub fn expect(self, message: &str) -> T {
        match self {
            Ok(value) => value,
            Err(error) => panic!("{}: {:?}", message, error),
        }
    }

    pub fn unwrap_or(self, default: T) -> T {
        self.unwrap_or_else(|_| default)
    }

    pub fn unwrap_or_else(self, default: impl FnOnce(E) -> T) -> T {
        match self {
            Ok(value) => value,
            Err(error) => default(error),
        }
    }

    pub fn unwrap_or_default(self) -> T {
        self.ok().unwrap_or_default()
    }

    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Result<U, E> {
        self.and_then(|value| Ok(change(value)))
    }

    pub fn map_or<U>(self, default: U, change: impl FnOnce(T) -> U) -> U {
        match self {
            Ok(value) => change(value),
            Err(_) => default,
        }
    }

    pub fn map_err<F>(self, change: impl FnOnce(E) -> F) -> Result<T, F> {
        match self {
            Ok(value) => Ok(value),
            Err(error) => Err(change(error)),
        }
    }

    pub fn and_then<U>(self, next: impl FnOnce(T) -> Result<U, E>) -> Result<U, E> {
        match self {
            Ok(value) => next(value),
            Err(error) => Err(error),
        }
    }
}

// What `?` returns.
fn option_failure<T, U>(_: Option<T>) -> Option<U> {
    None
}

fn result_failure<T, E, U, F>(failure: Result<T, E>) -> Result<U, F> {
    match failure {
        Ok(_) => unreachable!(),
        Err(error) => Err(<F as From<E>>::from(error)),
    }
}

impl bool {
    pub fn then<T>(self, value: impl FnOnce() -> T) -> Option<T> {
        if self { Some(value()) } else { None }
    }

    pub fn then_some<T>(self, value: T) -> Option<T> {
        if self { Some(value) } else { None }
    }
}
