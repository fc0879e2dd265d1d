//! The C interface, over one [`Driver`] for the whole process.
//!
//! Every export has the contract of its namesake in `cuda.h`: each pointer is null or valid for the use that the
//! header describes. Handles are numbers that are looked up, never followed, so a stale one is only an error.

#![allow(non_snake_case)]

/// Exports functions whose body gets the locked, initialised driver and returns a [`Result`].
macro_rules! export {
    ($driver:ident; $(fn $name:ident($($argument:ident: $ty:ty),* $(,)?) $body:block)*) => {$(
        // SAFETY: the library stands in for the driver, so nothing else in the process defines this name.
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $ty),*) -> u32 {
            $crate::ffi::enter(|$driver| $body)
        }
    )*};
}

mod context;
mod graph;
mod launch;
mod memory;
mod stream;

use std::cell::RefCell;
use std::ffi::{c_char, c_int};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use crate::config::Config;
use crate::driver::{Device, Driver, Stream};
use crate::error::{Error, Result, describe};

/// An opaque pointer of the C interface.
type Handle = usize;

struct Process {
    id: u32,
    driver: Mutex<Driver>,
    is_exiting: AtomicBool,
}

/// Set by the first `cuInit` that succeeds.
static PROCESS: OnceLock<Process> = OnceLock::new();

thread_local! {
    /// The thread's stack of contexts. Its top is current.
    static CONTEXTS: RefCell<ContextStack> = const { RefCell::new(ContextStack::EMPTY) };
}

/// Needs no destructor, so it still works in the destructors of other thread-local values.
struct ContextStack {
    devices: [Device; Self::CAPACITY],
    depth: usize,
}

impl ContextStack {
    const CAPACITY: usize = 64;
    const EMPTY: Self = Self { devices: [Device(0); Self::CAPACITY], depth: 0 };

    fn top(&self) -> Option<Device> {
        self.devices[..self.depth].last().copied()
    }

    fn pop(&mut self) -> Option<Device> {
        self.top().inspect(|_| self.depth -= 1)
    }

    fn push(&mut self, device: Device) -> Result<()> {
        *self.devices.get_mut(self.depth).ok_or(Error::OutOfMemory)? = device;
        self.depth += 1;
        Ok(())
    }
}

fn config() -> Result<&'static Config> {
    static CONFIG: OnceLock<Result<Config>> = OnceLock::new();
    let read = || {
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        let variables = std::env::vars_os().map(|(name, value)| (text(name), text(value)));
        Config::from_variables(variables).map_err(|why| Error::InvalidValue.because(why))
    };
    let config = CONFIG.get_or_init(read).as_ref().map_err(|&error| error)?;
    config.failures.always.map_or(Ok(config), Err)
}

fn lock() -> Result<MutexGuard<'static, Driver>> {
    config()?;
    // A forked child must not wait for the lock, which a thread that it lacks may hold.
    let process = PROCESS.get().filter(|process| process.id == std::process::id()).ok_or(Error::NotInitialized)?;
    if process.is_exiting.load(Ordering::Relaxed) {
        return Err(Error::Deinitialized);
    }
    Ok(process.driver.lock().unwrap_or_else(PoisonError::into_inner))
}

fn status(outcome: Result<()>) -> u32 {
    outcome.map_or_else(|error| error as u32, |()| 0)
}

fn enter(body: impl FnOnce(&mut Driver) -> Result<()>) -> u32 {
    status(lock().and_then(|mut driver| body(&mut driver)))
}

/// The calling thread's context, which must be usable.
fn current(driver: &mut Driver) -> Result<Device> {
    let device = CONTEXTS.with_borrow(ContextStack::top).ok_or(Error::InvalidContext)?;
    driver.usable(device).map(|()| device)
}

/// Handles 0, 1 and 2 are the names of the default stream.
fn stream(driver: &mut Driver, handle: Handle) -> Result<Stream> {
    let device = current(driver)?;
    Ok(if handle <= 2 { Stream::Default(device) } else { Stream::Created(handle as u64) })
}

/// A pointer to where the caller wants a result. Only C callers make one, and they promise that it is null or writable.
#[repr(transparent)]
struct Out<T>(*mut T);

impl<T> Out<T> {
    fn set(self, value: T) -> Result<()> {
        if self.0.is_null() {
            return Err(Error::InvalidValue);
        }
        // SAFETY: it is not null, so the caller promised that it is writable.
        unsafe { self.0.write(value) };
        Ok(())
    }

    /// For a result that the caller may decline.
    fn offer(self, value: T) {
        _ = self.set(value);
    }
}

unsafe extern "C" {
    safe fn atexit(callback: extern "C" fn()) -> c_int;
}

extern "C" fn shut_down() {
    if let (Ok(driver), Some(process)) = (lock(), PROCESS.get()) {
        driver.write_totals();
        process.is_exiting.store(true, Ordering::Relaxed);
    }
}

// The exports below work before `cuInit`.
// SAFETY, for each `no_mangle`: as in `export!`.

#[unsafe(no_mangle)]
extern "C" fn cuInit(flags: u32) -> u32 {
    status(config().and_then(|config| {
        if flags != 0 {
            return Err(Error::InvalidValue);
        } else if config.devices == 0 {
            return Err(Error::NoDevice);
        }
        PROCESS.get_or_init(|| {
            atexit(shut_down);
            let driver = Mutex::new(Driver::new(config.clone()));
            Process { id: std::process::id(), driver, is_exiting: AtomicBool::new(false) }
        });
        lock().map(drop)
    }))
}

/// What needs no `cuInit` works in a forked child too, but not in the stub library.
fn unless_stub(body: impl FnOnce() -> Result<()>) -> u32 {
    status(if config() == Err(Error::StubLibrary) { Err(Error::StubLibrary) } else { body() })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuDriverGetVersion(version: Out<u32>) -> u32 {
    status(config().and_then(|config| version.set(config.driver_version)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGetErrorName(code: u32, name: Out<*const c_char>) -> u32 {
    unless_stub(|| name.set(describe(code).ok_or(Error::InvalidValue)?.0.as_ptr()))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGetErrorString(code: u32, text: Out<*const c_char>) -> u32 {
    unless_stub(|| text.set(describe(code).ok_or(Error::InvalidValue)?.1.as_ptr()))
}

export! { driver;
    // Not part of CUDA: it lets a test read the process's counts before it exits.
    fn offloadSimWriteStats() {
        driver.write_totals();
        Ok(())
    }
}
