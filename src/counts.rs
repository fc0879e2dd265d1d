//! Reads the simulator's counts, inside a [counted](crate::Process::counted) process.

pub(crate) const FILE: &str = "OFFLOAD_SIM_STATS";

/// What the simulator has done. A copy counts when it runs, which is when something waits for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub bytes_to_device: u64,
    pub bytes_to_host: u64,
    pub allocations: u64,
    pub frees: u64,
    pub host_allocations: u64,
    pub module_loads: u64,
    pub launches: u64,
    pub graph_launches: u64,
}

impl Totals {
    /// Since the process began.
    pub fn now() -> Totals {
        let latest = latest();
        Totals::from_fn(|name| latest.count(name))
    }

    /// While `body` runs.
    pub fn during(body: impl FnOnce()) -> Totals {
        let before = latest();
        body();
        let after = latest();
        Totals::from_fn(|name| after.count(name) - before.count(name))
    }

    fn from_fn(count: impl Fn(&str) -> u64) -> Totals {
        Totals {
            bytes_to_device: count("bytes_to_device"),
            bytes_to_host: count("bytes_to_host"),
            allocations: count("allocations"),
            frees: count("frees"),
            host_allocations: count("host_allocations"),
            module_loads: count("module_loads"),
            launches: count("launches"),
            graph_launches: count("graph_launches"),
        }
    }
}

/// One line of the simulator's counts, as `docs/simulator.md` describes it.
#[derive(Clone, Debug)]
pub struct Event(String);

impl Event {
    /// The number at a path such as `bank_conflicts` or `global_loads.sectors`.
    #[track_caller]
    pub fn count(&self, path: &str) -> u64 {
        let digits = self.after(path).split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default();
        digits.parse().unwrap_or_else(|_| panic!("{path} is not a number in {}", self.0))
    }

    /// The threads of a launch.
    pub fn threads(&self) -> u64 {
        let sides = ["grid", "block"].into_iter().flat_map(|key| self.after(key)[1..].split([',', ']']).take(3));
        sides.map(|side| side.parse::<u64>().expect("a side is a number")).product()
    }

    /// The string at a path such as `kernel`.
    #[track_caller]
    pub fn text(&self, path: &str) -> &str {
        self.after(path).split('"').nth(1).unwrap_or_default()
    }

    /// The simulator's JSON has no spaces and no escapes, so a key is found by searching for it.
    #[track_caller]
    fn after(&self, path: &str) -> &str {
        let value = path.split('.').try_fold(&*self.0, |rest, key| Some(rest.split_once(&format!("\"{key}\":"))?.1));
        value.unwrap_or_else(|| panic!("there is no {path} in {}", self.0))
    }
}

/// The record of each launch so far. Waits for the GPU first.
pub fn launches() -> Vec<Event> {
    offload_rt::Gpu::current().and_then(|gpu| gpu.synchronize()).expect("the simulator works");
    events("launch")
}

fn latest() -> Event {
    offload_rt::Gpu::count();
    // SAFETY: the driver of a counted process is the simulator, whose export has this signature.
    let status = unsafe {
        let write = cudarc::driver::sys::culib().get::<unsafe extern "C" fn() -> u32>(b"offloadSimWriteStats");
        write.expect("the driver is the simulator")()
    };
    assert_eq!(status, 0);
    events("process").pop().expect("the totals were just written")
}

fn events(kind: &str) -> Vec<Event> {
    let file = std::env::var_os(FILE).expect("counts need a `Process::simulator().counted()`");
    let text = std::fs::read_to_string(file).unwrap_or_default();
    text.lines().map(|line| Event(line.to_owned())).filter(|event| event.text("event") == kind).collect()
}
