//! What a failure leaves in `OFFLOAD_FAULT_DIR`.

use std::fs;
use std::path::{Path, PathBuf};

use offload_rt::expansion::Region;
use offload_rt::{Device, Settings, offload};
use offload_suite::{Process, panic_message};

use crate::auto::auto;
use crate::buffers::pair;
use crate::by_hand::{HUGE, PTX, Step, entry, multiples, ramp};

const VARIABLE: &str = "OFFLOAD_FAULT_DIR";

/// Runs `body` with the variable set to a folder that does not exist yet, and then `check` on each fault's folder.
fn recorded<const N: usize>(process: Process, body: impl FnOnce(), check: impl FnOnce([PathBuf; N])) {
    let parent = Path::new(env!("CARGO_TARGET_TMPDIR")).join(std::thread::current().name().unwrap().replace(':', "-"));
    _ = fs::remove_dir_all(&parent);
    let folder = parent.join("faults");
    process.env(VARIABLE, folder.display()).run_then(body, |stderr| {
        let mut faults = Vec::from_iter(fs::read_dir(&folder).into_iter().flatten().map(|it| it.unwrap().path()));
        faults.sort();
        assert!(faults.iter().all(|fault| stderr.contains(&format!("recorded in {}\n", fault.display()))), "{stderr}");
        check(faults.try_into().unwrap());
    });
}

fn read(fault: &Path, file: &str) -> String {
    fs::read_to_string(fault.join(file)).unwrap()
}

fn launches(fault: &Path) -> Vec<String> {
    read(fault, "launches.txt").lines().filter(|line| line.starts_with("launch ")).map(String::from).collect()
}

fn big() -> Step {
    Step::update(0..100).claiming(HUGE)
}

#[test]
fn refused_ptx_is_kept_once_with_the_drivers_log() {
    const BROKEN: &str = ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry axpby() { frobnicate; }";
    static REGION: Region = Region::new(entry, &[(75, BROKEN)], &["axpby"]);
    let call = || Step { region: &REGION, ..big() }.call(&ramp(100)[..], &mut [0; 100][..]);
    let body = || (0..3).for_each(|_| assert!(panic_message(call).contains("rejected the kernels")));
    recorded(Process::simulator(), body, |[fault]| {
        let summary = read(&fault, "fault.txt");
        assert!(summary.contains("error 218)\nmodule: 0-axpby.ptx\n"), "{summary}");
        assert!(summary.contains("sm_90\ndriver: 13000\n"), "{summary}");
        assert_eq!(read(&fault, "0-axpby.ptx"), BROKEN);
        assert!(read(&fault, "0-axpby.log").contains("frobnicate"));
    });
}

#[test]
fn a_refused_launch_is_the_last_one_listed() {
    let body = || {
        let (x, mut y) = (ramp(100), vec![0; 100]);
        // It is in the middle of a batch.
        Step { passes: 20, checked: true, ..big() }.call(&x[..], &mut y[..]);
        assert_eq!(y, multiples(40, 100));
    };
    recorded(auto().env("OFFLOAD_SIM_FAIL", "launch@12"), body, |[fault]| {
        assert!(read(&fault, "fault.txt").contains("cuLaunchKernel returned error 701"));
        assert_eq!(
            (read(&fault, "0-axpby.ptx"), read(&fault, "0-axpby.log")),
            (PTX.into(), "the module is valid\n".into())
        );

        let events = read(&fault, "launches.txt");
        let address = |line: usize| events.lines().nth(line).unwrap().split(' ').nth(1).unwrap();
        let [x, y, scratch] = [1, 2, 3].map(address);
        let memory = format!("array {x} bytes=400\narray {y} bytes=400\nscratch {scratch} bytes=8\n");
        let args = format!("[{x}, {y}, 0x0, 0x64, 0x2, 0x1, {scratch}]");
        let launch = format!("launch 0-axpby.ptx axpby grid=[2, 1, 1] block=[64, 1, 1] args={args}\n");
        assert_eq!(events, format!("load 0-axpby.ptx\n{memory}{}", launch.repeat(12)));
    });
}

#[test]
fn a_sticky_error_lists_the_launches_of_earlier_calls() {
    static OTHER: Region = Region::new(entry, &[(75, PTX)], &["axpby"]);
    let body = || {
        let (x, mut y) = pair(100);
        big().call(&x, &mut y);
        Step { region: &OTHER, ..big() }.call(&x, &mut y);
        (0..2).for_each(|_| assert_eq!(y.try_as_slice().unwrap_err().code(), Some(719)));
    };
    recorded(Process::simulator().env("OFFLOAD_SIM_FAIL", "sticky@1"), body, |[fault]| {
        assert!(read(&fault, "fault.txt").starts_with("a kernel faulted"));
        let modules = Vec::from_iter(launches(&fault).iter().map(|line| line.split(' ').nth(1).unwrap().to_owned()));
        assert_eq!(modules, ["0-axpby.ptx", "1-axpby.ptx"]);
        assert!(modules.iter().all(|module| read(&fault, module) == PTX));
    });
}

#[test]
fn the_latest_launches_are_kept_with_those_of_graphs() {
    let body = || {
        let (x, mut y) = pair(1);
        Step { passes: 5000, ..Step::update(0..1) }.call(&x, &mut y);
        assert!(y.try_as_slice().is_err());
    };
    recorded(Process::simulator().env("OFFLOAD_SIM_FAIL", "sticky@4990"), body, |[fault]| {
        assert_eq!((launches(&fault).len(), read(&fault, "0-axpby.ptx")), (4096, PTX.into()));
    });
}

#[test]
fn a_failed_verification_is_kept_if_the_gpu_computed_it() {
    #[offload(reassociate)]
    fn sum(x: &[f32]) -> f32 {
        x.iter().sum()
    }
    let body = || {
        // In order, each 1 is lost beside the large first term.
        let x = [&[1e9][..], &[1.0; 4094], &[-1e9]].concat();
        for (device, x) in [(Device::Gpu, &x[..]), (Device::Cpu, &[&x[..], &[5.0]].concat())] {
            let message = Settings::current().device(device).verify(true).scope(|| panic_message(|| sum(x)));
            assert!(message.contains("failed verification"), "{message}");
        }
    };
    recorded(Process::simulator(), body, |[fault]| {
        let summary = read(&fault, "fault.txt");
        assert!(summary.starts_with("`sum` failed verification: the result is "), "{summary}");
        let module = summary.lines().find_map(|line| line.strip_prefix("module: ")).unwrap();
        assert!(read(&fault, module).contains(".entry sum"));
        assert!(launches(&fault)[0].starts_with(&format!("launch {module} sum")));
    });
}

#[test]
fn a_lack_of_memory_and_a_success_leave_nothing() {
    let body = || (0..2).for_each(|_| big().call(&ramp(100)[..], &mut [0; 100][..]));
    recorded::<0>(auto().env("OFFLOAD_SIM_FAIL", "host-alloc@1"), body, drop);
}

#[test]
fn a_folder_that_cannot_be_made_costs_a_warning() {
    let body = || {
        let mut y = vec![0; 100];
        big().call(&ramp(100)[..], &mut y[..]);
        assert_eq!(y, multiples(2, 100));
    };
    let below_a_file = std::env::current_exe().unwrap().join("faults");
    auto().env("OFFLOAD_SIM_FAIL", "sticky").env(VARIABLE, below_a_file.display()).run_then(body, |stderr| {
        assert_eq!(stderr.matches("which OFFLOAD_FAULT_DIR names").count(), 1, "{stderr}");
    });
}
