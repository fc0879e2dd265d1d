//! The run-time settings: read from the environment once, and overridden per thread or closure.

use std::cell::Cell;
use std::fmt;
use std::sync::OnceLock;

use crate::Simd;

/// Where offloaded functions run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Device {
    /// Whichever of the others is expected to finish first. If the GPU fails, the CPU takes over.
    #[default]
    Auto,
    /// The GPU kernels, at any size. A call panics with the cause if the GPU is missing or fails.
    Gpu,
    /// The CPU kernels, at any size.
    Cpu,
    /// The function's own statements.
    Plain,
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Device::Auto => "auto",
            Device::Gpu => "gpu",
            Device::Cpu => "cpu",
            Device::Plain => "plain",
        })
    }
}

/// The settings under which a thread calls offloaded functions.
///
/// Every thread starts with what `OFFLOAD_DEVICE`, `OFFLOAD_LOG`, `OFFLOAD_VERIFY` and `OFFLOAD_LEARN` say. Threads do not inherit each
/// other's settings, but a `Settings` is `Copy` and can be sent along.
///
/// ```
/// use offload_rt::{Device, Settings};
///
/// let before = Settings::current();
/// let traced = before.device(Device::Cpu).log(true);
/// traced.scope(|| assert_eq!(Settings::current(), traced));
/// assert_eq!(Settings::current(), before);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "settings take effect through `scope` or `set_for_thread`"]
pub struct Settings {
    pub(crate) device: Device,
    pub(crate) gpu: u32,
    pub(crate) log: bool,
    pub(crate) verify: bool,
    pub(crate) learn: bool,
    /// Only the environment sets this.
    pub(crate) profile: bool,
    pub(crate) simd: Simd,
}

/// All that a call takes from its thread.
#[derive(Clone, Copy)]
pub(crate) struct Context {
    pub settings: Settings,
    /// Whether [`record`](crate::record) is collecting reports.
    pub recording: bool,
}

/// A thread's [`Context`] in one byte, which is all that a small call reads if nothing is logged, recorded or verified.
#[derive(Clone, Copy)]
pub(crate) enum Shortcut {
    None,
    Plain,
    Auto(Simd),
}

impl Shortcut {
    #[inline(always)]
    pub fn current() -> Shortcut {
        SHORTCUT.with(Cell::get)
    }
}

thread_local! {
    // Neither has a destructor, so calls from other thread-local destructors and from `atexit` can still read them.
    static SHORTCUT: Cell<Shortcut> = const { Cell::new(Shortcut::None) };
    static CONTEXT: Cell<Option<Context>> = const { Cell::new(None) };
}

impl Context {
    pub fn current() -> Context {
        CONTEXT.get().unwrap_or_else(Context::first)
    }

    /// Whether anybody will read a call's report.
    pub fn is_observed(&self) -> bool {
        self.settings.log || self.settings.profile || self.recording
    }

    #[cold]
    fn first() -> Context {
        static ENVIRONMENT: OnceLock<Result<Settings, String>> = OnceLock::new();
        let variable = |name: &str| std::env::var_os(name).unwrap_or_default().to_string_lossy().into_owned();
        let start_profile = |settings: &Settings| {
            std::env::var_os("OFFLOAD_PROFILE").filter(|_| settings.profile).inspect(|it| crate::profile::start(it));
        };
        match ENVIRONMENT.get_or_init(|| Settings::parse(variable).inspect(start_profile)) {
            Ok(settings) => Context { settings: *settings, recording: false }.set(),
            Err(message) => panic!("offload: {message}"),
        }
    }

    pub fn set(self) -> Context {
        CONTEXT.set(Some(self));
        SHORTCUT.set(match self.settings.device {
            _ if self.is_observed() || self.settings.verify || !self.settings.learn => Shortcut::None,
            Device::Auto => Shortcut::Auto(self.settings.simd),
            Device::Plain => Shortcut::Plain,
            Device::Gpu | Device::Cpu => Shortcut::None,
        });
        self
    }
}

/// Runs a closure when dropped, so that a scope is also left properly by a panic.
pub(crate) struct OnExit<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for OnExit<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

impl Settings {
    /// The calling thread's settings.
    ///
    /// # Panics
    ///
    /// If `OFFLOAD_DEVICE` has an unknown value.
    pub fn current() -> Settings {
        Context::current().settings
    }

    /// Where calls run, like `OFFLOAD_DEVICE`.
    pub fn device(self, device: Device) -> Settings {
        Settings { device, ..self }
    }

    /// Which GPU [`Device::Gpu`] and [`Device::Auto`] use, in CUDA's numbering. The default is 0.
    pub fn gpu(self, ordinal: u32) -> Settings {
        Settings { gpu: ordinal, ..self }
    }

    /// Whether each call prints its [`Report`](crate::Report) on stderr, like `OFFLOAD_LOG`.
    pub fn log(self, log: bool) -> Settings {
        Settings { log, ..self }
    }

    /// Whether each region is checked against its plain statements, like `OFFLOAD_VERIFY`.
    pub fn verify(self, verify: bool) -> Settings {
        Settings { verify, ..self }
    }

    /// Whether [`Device::Auto`] times calls and settles on the fastest way, like `OFFLOAD_LEARN`. Without that, where a call
    /// runs depends only on sizes and earlier calls. Results are the same either way.
    pub fn learn(self, learn: bool) -> Settings {
        Settings { learn, ..self }
    }

    /// Lets tests run the CPU kernels of older processors. For a level that this processor lacks, its best is taken.
    #[doc(hidden)]
    pub fn simd(self, simd: Simd) -> Settings {
        Settings { simd: Simd::all().find(|own| *own == simd).unwrap_or_else(Simd::best), ..self }
    }

    /// Runs `body` under these settings, and then restores the thread's own.
    pub fn scope<R>(self, body: impl FnOnce() -> R) -> R {
        let outer = Settings::current();
        let _restore = OnExit(|| outer.set_for_thread());
        self.set_for_thread();
        body()
    }

    /// Makes these the calling thread's settings, until the thread or the enclosing [`scope`](Settings::scope) ends.
    pub fn set_for_thread(self) {
        Context { settings: self, ..Context::current() }.set();
    }

    fn parse(variable: impl Fn(&str) -> String) -> Result<Settings, String> {
        let name = variable("OFFLOAD_DEVICE");
        let (device, gpu) = match name.as_str() {
            "" | "auto" => (Device::Auto, 0),
            "gpu" => (Device::Gpu, 0),
            "cpu" => (Device::Cpu, 0),
            "plain" => (Device::Plain, 0),
            other => match other.strip_prefix("gpu:").map(str::parse) {
                Some(Ok(ordinal)) => (Device::Gpu, ordinal),
                _ => return Err(format!("OFFLOAD_DEVICE is {name:?}, but must be auto, gpu, gpu:N, cpu or plain")),
            },
        };
        let flag = |name| !matches!(variable(name).as_str(), "" | "0");
        Ok(Settings {
            device,
            gpu,
            log: flag("OFFLOAD_LOG"),
            verify: flag("OFFLOAD_VERIFY"),
            learn: variable("OFFLOAD_LEARN") != "0",
            profile: flag("OFFLOAD_PROFILE"),
            simd: Simd::best(),
        })
    }
}

/// Runs `body` with this thread's offloaded calls on `device`. Short for `Settings::current().device(device).scope(body)`.
///
/// ```
/// use offload_rt::{Device, with_device};
///
/// # fn simulate() -> f64 { 1.0 }
/// assert_eq!(with_device(Device::Cpu, simulate), with_device(Device::Plain, simulate));
/// ```
pub fn with_device<R>(device: Device, body: impl FnOnce() -> R) -> R {
    Settings::current().device(device).scope(body)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(key: &str, value: &str) -> Result<Settings, String> {
        Settings::parse(|name| if name == key { value.to_owned() } else { String::new() })
    }

    #[test]
    fn the_environment_names_a_device() {
        let device = |value| parse("OFFLOAD_DEVICE", value).map(|settings| (settings.device, settings.gpu));
        assert_eq!(device(""), Ok((Device::Auto, 0)));
        assert_eq!(device("plain"), Ok((Device::Plain, 0)));
        assert_eq!(device("gpu:3"), Ok((Device::Gpu, 3)));
        for unknown in ["cuda", "GPU", "gpu:", "gpu:-1", "cpu:0"] {
            assert!(device(unknown).unwrap_err().contains("auto, gpu, gpu:N, cpu or plain"), "{unknown}");
        }
    }

    #[test]
    fn zero_turns_a_flag_off() {
        assert!(parse("OFFLOAD_LOG", "1").unwrap().log);
        assert!(!parse("OFFLOAD_LOG", "0").unwrap().log);
        assert!(parse("OFFLOAD_VERIFY", "1").unwrap().verify);
    }

    #[test]
    fn a_panic_leaves_the_scope() {
        let before = Settings::current();
        assert!(std::panic::catch_unwind(|| before.gpu(7).scope(|| panic!("inside"))).is_err());
        assert_eq!(Settings::current(), before);
    }
}
