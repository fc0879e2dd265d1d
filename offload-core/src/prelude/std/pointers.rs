// Smart pointers and locks. The front end knows what they hold.

pub struct Box<T>;
pub struct Rc<T>;
pub struct Arc<T>;
pub struct Cow<T>;
pub struct LazyLock<T>;

impl<T> Box<T> {
    pub fn new(value: T) -> Box<T> {
        boxed(value)
    }
}

impl<T> Clone for Box<T> {
    fn clone(&self) -> Box<T> {
        boxed(T::clone(self))
    }
}

impl<T> Clone for Rc<T> {
    fn clone(&self) -> Rc<T> {
        *self
    }
}

impl<T> Clone for Arc<T> {
    fn clone(&self) -> Arc<T> {
        *self
    }
}

impl<T> Clone for Cow<T> {
    fn clone(&self) -> Cow<T> {
        *self
    }
}

// These are here for their types: a kernel can use a guard that plain code has taken.
pub struct RefCell<T>;
pub struct Mutex<T>;
pub struct RwLock<T>;
pub struct ReadGuard<T>;
pub struct WriteGuard<T>;
pub struct Poisoned<G>(G);

fn guard() -> ! {
    compile_error!("a kernel cannot take a lock or borrow from a `RefCell`; do that in a `let` before the loop")
}

impl<T> RefCell<T> {
    pub fn borrow(&self) -> ReadGuard<T> {
        guard()
    }

    pub fn borrow_mut(&self) -> WriteGuard<T> {
        guard()
    }
}

impl<T> Mutex<T> {
    pub fn lock(&self) -> Result<WriteGuard<T>, Poisoned<WriteGuard<T>>> {
        guard()
    }
}

impl<T> RwLock<T> {
    pub fn read(&self) -> Result<ReadGuard<T>, Poisoned<ReadGuard<T>>> {
        guard()
    }

    pub fn write(&self) -> Result<WriteGuard<T>, Poisoned<WriteGuard<T>>> {
        guard()
    }
}
