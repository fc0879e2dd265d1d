//! The machine to simulate and the failures to inject, read from `OFFLOAD_SIM_*` variables.

use std::path::PathBuf;
use std::str::FromStr;

use crate::error::Error;

/// CUDA 9.0, which reads PTX up to 6.0.
const OLD_DRIVER: u32 = 9000;

#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub devices: u32,
    /// The compute capability, as in `sm_90`.
    pub arch: u32,
    /// The driver's CUDA version, as `1000 * major + 10 * minor`.
    pub driver_version: u32,
    /// Bytes of memory on each device.
    pub memory: u64,
    pub memory_pools: bool,
    pub seed: u64,
    pub check_races: bool,
    /// The most instructions that the warps of one launch may issue.
    pub watchdog: Option<u64>,
    /// Whether launches count their instructions and memory traffic.
    pub count: bool,
    /// The file to which the counts are appended.
    pub stats: Option<PathBuf>,
    /// The warp instructions after which a launch leaves out the rest of its blocks. Its results are then wrong.
    pub sample: Option<u64>,
    pub failures: Failures,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Failures {
    /// The answer to every call.
    pub always: Option<Error>,
    /// Device allocations that run out of memory.
    pub alloc: Schedule,
    /// Pinned allocations that run out of memory.
    pub host_alloc: Schedule,
    /// Launches that are refused and leave the context usable.
    pub launch: Schedule,
    /// Launches that are accepted and then lose the context.
    pub sticky: Schedule,
}

/// Which calls of one kind fail, counted from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Schedule {
    #[default]
    Never,
    Only(u64),
    From(u64),
}

impl Schedule {
    pub(crate) fn hits(self, call: u64) -> bool {
        match self {
            Self::Never => false,
            Self::Only(n) => call == n,
            Self::From(n) => call >= n,
        }
    }

    fn parse(text: &str) -> Option<Self> {
        match text.strip_suffix('+') {
            Some(first) => first.parse().ok().map(Self::From),
            None => text.parse().ok().map(Self::Only),
        }
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            devices: 1,
            arch: 90,
            driver_version: 13000,
            memory: 80 << 30,
            memory_pools: true,
            seed: 0,
            check_races: true,
            watchdog: None,
            count: false,
            stats: None,
            sample: None,
            failures: Failures::default(),
        }
    }
}

impl Config {
    /// Reads environment variables. A misspelt one is an error, since a test would otherwise pass without its failure.
    pub fn from_variables(variables: impl IntoIterator<Item = (String, String)>) -> Result<Self, String> {
        let mut config = Self::default();
        let mut variables: Vec<_> = variables.into_iter().collect();
        // An injected failure overrides the setting that it contradicts.
        variables.sort_by_key(|(name, _)| name == "OFFLOAD_SIM_FAIL");
        for (name, value) in &variables {
            if let Some(setting) = name.strip_prefix("OFFLOAD_SIM_").filter(|_| !value.is_empty()) {
                config.set(setting, value).ok_or_else(|| format!("{name}={value} is not understood"))?;
            }
        }
        if variables.iter().any(|(name, value)| name == "CUDA_VISIBLE_DEVICES" && value.is_empty()) {
            config.devices = 0;
        }
        Ok(config)
    }

    fn set(&mut self, setting: &str, value: &str) -> Option<()> {
        fn number<T: FromStr>(text: &str) -> Option<T> {
            text.parse().ok()
        }
        let switch = || number::<u8>(value).filter(|&n| n <= 1).map(|n| n == 1);
        match setting {
            "DEVICES" => self.devices = number::<u8>(value)?.into(),
            "ARCH" => self.arch = number(value.trim_start_matches("sm_"))?,
            "DRIVER" => self.driver_version = number(value)?,
            "MEMORY" => self.memory = number(value)?,
            "POOLS" => self.memory_pools = switch()?,
            "SEED" => self.seed = number(value)?,
            "RACES" => self.check_races = switch()?,
            "WATCHDOG" => self.watchdog = Some(number(value)?),
            "SAMPLE" => self.sample = Some(number(value)?),
            "STATS" => (self.count, self.stats) = (true, Some(value.into())),
            "FAIL" => value.split(',').try_for_each(|failure| self.inject(failure))?,
            _ => return None,
        }
        Some(())
    }

    fn inject(&mut self, failure: &str) -> Option<()> {
        match failure {
            "no-device" => self.devices = 0,
            "old-driver" => self.driver_version = OLD_DRIVER,
            "stub" => self.failures.always = Some(Error::StubLibrary),
            "forked" => self.failures.always = Some(Error::NotInitialized),
            _ => {
                let (call, when) = failure.split_once('@').unwrap_or((failure, "1+"));
                let schedule = match call {
                    "alloc" => &mut self.failures.alloc,
                    "host-alloc" => &mut self.failures.host_alloc,
                    "launch" => &mut self.failures.launch,
                    "sticky" => &mut self.failures.sticky,
                    _ => return None,
                };
                *schedule = Schedule::parse(when)?;
            }
        }
        Some(())
    }

    /// The newest PTX version that the driver reads, as `(major, minor)`.
    pub(crate) fn newest_ptx(&self) -> (u32, u32) {
        match (self.driver_version / 1000, self.driver_version % 1000 / 10) {
            (..=9, minor) => (6, minor),
            (10, minor) => (6, minor + 3),
            (12, minor @ 6..) => (8, minor - 1),
            (major, minor) => (major - 4, minor),
        }
    }
}
