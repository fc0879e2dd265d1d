//! Under `auto` a fault costs one warning; under `gpu` it is a panic with the cause; stale data is never returned.

use std::ffi::c_int;

use offload_rt::expansion::{Call, Region, Root};
use offload_rt::{Buffer, Device, Gpu, with_device};
use offload_suite::{Process, panic_message};

use crate::auto::{auto, report};
use crate::buffers::pair;
use crate::by_hand::{HUGE, PTX, Step, entry, multiples, ramp};

const X: Option<Root> = Some(Root(0));
const Y: Option<Root> = Some(Root(1));
const Z: Option<Root> = Some(Root(2));

/// Each failure that the simulator can inject into a call with three launches, with words of its explanation.
const FAILURES: [(&str, &str); 12] = [
    ("stub", "stub"),
    ("no-device", "no CUDA device"),
    ("old-driver", "too old"),
    ("forked", "not initialised"),
    ("alloc", "out of memory"),
    ("alloc@2+", "out of memory"),
    ("host-alloc", "out of memory"),
    ("launch", "more resources"),
    ("launch@2", "more resources"),
    ("sticky", "a kernel faulted"),
    ("sticky@2", "a kernel faulted"),
    ("sticky@3", "a kernel faulted"),
];

fn big() -> Step {
    Step::update(0..100).claiming(HUGE)
}

fn failing(failure: &str) -> Process {
    auto().env("OFFLOAD_SIM_FAIL", failure)
}

fn one_warning(words: &str) -> impl FnOnce(&str) {
    move |stderr| {
        let warnings: Vec<_> = stderr.lines().filter(|line| line.starts_with("offload: warning")).collect();
        assert!(matches!(warnings[..], [warning] if warning.contains(words)), "expected {words:?} in {stderr:?}");
    }
}

fn the_cpu_takes_over(words: &str) {
    let (x, mut y) = (ramp(100), vec![0; 100]);
    for _ in 0..3 {
        let report = report(|| Step { passes: 3, ..big() }.call(&x[..], &mut y[..]));
        assert!(report.device == Device::Cpu && report.kernels == 3 && report.reason.contains(words), "{report}");
    }
    assert_eq!(y, multiples(18, 100));
}

#[test]
fn auto_finishes_on_the_cpu() {
    // In the first two, as without a driver, there is no GPU to warn of.
    let no_warning = |stderr: &str| assert!(!stderr.contains("warning"), "{stderr}");
    for (failure, words) in &FAILURES[..2] {
        failing(failure).run_then(|| the_cpu_takes_over(words), no_warning);
    }
    for (failure, words) in &FAILURES[2..] {
        failing(failure).run_then(|| the_cpu_takes_over(words), one_warning(words));
    }
    Process::without_driver().run_then(|| the_cpu_takes_over("no NVIDIA driver"), no_warning);
    let words = "the GPU is sm_70, and the kernels need sm_75";
    auto().env("OFFLOAD_SIM_ARCH", 70).run_then(|| the_cpu_takes_over(words), one_warning(words));
}

#[test]
fn gpu_panics_with_the_cause() {
    let panics = |words| {
        let (x, mut y) = (ramp(100), vec![0; 100]);
        let message = panic_message(|| Step { passes: 3, ..big() }.call(&x[..], &mut y[..]));
        assert!(message.contains(words), "{message}");
    };
    for (failure, words) in FAILURES {
        failing(failure).env("OFFLOAD_DEVICE", "gpu").run(|| panics(words));
    }
    Process::without_driver().env("OFFLOAD_DEVICE", "gpu").run(|| panics("no NVIDIA driver"));
    Process::simulator().env("OFFLOAD_DEVICE", "gpu:1").run(|| panics("there is no GPU 1 (CUDA sees 1)"));
}

#[test]
fn the_gpu_is_used_again_after_a_shortage_of_memory() {
    let body = || {
        let (x, mut y) = (ramp(100), vec![0; 100]);
        let devices = [(); 2].map(|()| report(|| big().call(&x[..], &mut y[..])).device);
        assert_eq!((devices, y), ([Device::Cpu, Device::Gpu], multiples(4, 100)));
    };
    failing("host-alloc@1").run_then(body, one_warning("out of memory"));
}

#[test]
fn the_cpu_repeats_regions_whose_results_were_still_on_the_gpu() {
    let body = || {
        let (x, mut y) = (ramp(100), vec![0; 100]);
        let call = Call::new("pipeline");
        for _ in 0..2 {
            let mut temporary = vec![0; 100];
            let _temporary = call.local(Root(2));
            big().within(&call, (&x[..], X), (&mut temporary[..], Z));
            Step { passes: 2, ..big() }.within(&call, (&temporary[..], Z), (&mut y[..], Y));
            call.sync(Root(1));
        }
        assert_eq!(y, multiples(16, 100));
    };
    for launch in 1..=6 {
        failing(&format!("sticky@{launch}")).run_then(body, one_warning("a kernel faulted"));
        failing(&format!("launch@{launch}")).run_then(body, one_warning("more resources"));
    }
}

#[test]
fn slices_survive_whatever_else_the_region_uses() {
    failing("sticky").run(|| {
        let (x, mut y) = (Buffer::from(ramp(100)), vec![0; 100]);
        big().call(&x, &mut y[..]);
        assert_eq!((x.into_vec(), y), (ramp(100), multiples(2, 100)));
    });
    failing("sticky").run(|| {
        let (x, mut y) = (ramp(100), vec![0; 100]);
        big().within(&Call::new("passing"), (&x[..], None), (&mut y[..], None));
        assert_eq!(y, multiples(2, 100));
    });
}

#[test]
fn results_that_cannot_be_repeated_are_a_panic() {
    failing("sticky@2").run(|| {
        let (mut x, mut y) = (ramp(100), vec![0; 100]);
        let message = panic_message(|| {
            let call = Call::new("changed_input");
            big().within(&call, (&x[..], X), (&mut y[..], Y));
            call.sync(Root(0));
            x.fill(0);
            big().within(&call, (&x[..], X), (&mut y[..], Y));
        });
        assert!(message.contains("results on the GPU are lost: a kernel faulted"), "{message}");
    });
}

#[test]
fn a_lost_buffer_panics_at_every_access() {
    failing("sticky@2").run(|| {
        let (x, mut y) = pair(100);
        (0..2).for_each(|_| big().call(&x, &mut y));
        let accesses: [fn(&mut Buffer<u32>); 7] = [
            |y| _ = y[0],
            |y| y[0] = 1,
            |y| _ = y.slice(5..6),
            |y| _ = y.clone(),
            |y| y.push(1),
            |y| y.with_vec(|_| ()),
            |y| big().call(&ramp(100)[..], y),
        ];
        for access in accesses {
            let message = panic_message(|| access(&mut y));
            assert!(message.contains("are lost: a kernel faulted"), "{message}");
        }
        assert_eq!((y.len(), y.try_as_slice().unwrap_err().code()), (100, Some(719)));

        // What the host had is unharmed, and the lost buffer can start afresh.
        y.clear();
        y.resize(100, 0);
        big().call(&x, &mut y);
        assert_eq!(y, multiples(2, 100));
    });
}

#[test]
fn a_refused_launch_costs_a_buffer_nothing() {
    // The first launch of the second call, when the GPU has the only copy; and the second of the first, when it has not.
    for failure in ["launch@3", "launch@2"] {
        failing(failure).run(|| {
            let (x, mut y) = pair(100);
            (0..2).for_each(|_| Step { passes: 2, ..big() }.call(&x, &mut y));
            assert_eq!(y, multiples(8, 100));
        });
    }
}

#[test]
fn a_half_updated_buffer_is_lost() {
    failing("launch@4").run(|| {
        let (x, mut y) = pair(100);
        Step { passes: 2, ..big() }.call(&x, &mut y);
        assert!(panic_message(|| Step { passes: 2, ..big() }.call(&x, &mut y)).contains("are lost"));
        assert_eq!(y.try_as_slice().unwrap_err().code(), Some(701));
    });
}

#[test]
fn a_gpu_loads_the_newest_module_that_it_can() {
    static OLD: Region = Region::new(entry, &[(75, PTX), (100, "not PTX")], &["axpby"]);
    static NEW: Region = Region::new(entry, &[(75, "not PTX"), (90, PTX)], &["axpby"]);
    Process::simulator().run(|| {
        let (x, mut y) = (ramp(100), vec![0; 100]);
        [&OLD, &NEW].into_iter().for_each(|region| Step { region, ..big() }.call(&x[..], &mut y[..]));
        assert_eq!(y, multiples(4, 100));
    });
}

unsafe extern "C" {
    fn fork() -> c_int;
    fn waitpid(child: c_int, status: *mut c_int, options: c_int) -> c_int;
    safe fn _exit(status: c_int) -> !;
    safe fn atexit(handler: extern "C" fn()) -> c_int;
}

fn in_forked_child(body: impl FnOnce()) {
    let mut status = -1;
    // SAFETY: the child ends without returning, and `status` outlives the wait.
    unsafe {
        match fork() {
            0 => _exit(std::panic::catch_unwind(std::panic::AssertUnwindSafe(body)).is_err().into()),
            child => assert_eq!(waitpid(child, &mut status, 0), child),
        }
    }
    assert_eq!(status, 0);
}

#[test]
fn a_forked_child_uses_the_cpu() {
    let body = || {
        let (x, mut y) = pair(100);
        big().call(&x, &mut y);
        with_device(Device::Cpu, || big().call(&x, &mut [0; 100][..]));
        in_forked_child(|| {
            the_cpu_takes_over("forked child");
            assert_eq!(x, ramp(100));
            assert!(panic_message(|| y[0]).contains("forked child"));
            y.clear();
        });
        assert_eq!(y, multiples(2, 100));
    };
    auto().run_then(body, one_warning("forked child"));
}

#[test]
fn a_child_forked_before_cuda_started_may_start_it() {
    auto().run(|| {
        with_device(Device::Cpu, || big().call(&[0; 100][..], &mut [0; 100][..]));
        in_forked_child(|| assert_eq!(report(|| big().call(&[0; 100][..], &mut [0; 100][..])).device, Device::Gpu));
    });
}

fn call_and_print() {
    let (x, mut y) = (ramp(100), vec![0; 100]);
    big().call(&x[..], &mut y[..]);
    eprintln!("computed {}", y[99]);
}

#[test]
fn calls_during_exit() {
    extern "C" fn at_exit() {
        call_and_print();
    }
    let body = || {
        // Registered before the driver's own handler, so it runs after it.
        atexit(at_exit);
        call_and_print();
        assert!(Gpu::current().is_ok());
    };
    auto().run_then(body, |stderr| {
        assert_eq!(stderr.matches("computed 198").count(), 2, "{stderr}");
        one_warning("shutting down")(stderr);
    });
}

#[test]
fn calls_while_a_thread_ends() {
    struct Late;
    impl Drop for Late {
        fn drop(&mut self) {
            [Device::Cpu, Device::Gpu].into_iter().for_each(|device| with_device(device, call_and_print));
        }
    }
    thread_local!(static LATE: Late = const { Late });
    let thread = || {
        // Destructors run in reverse, so this one runs after the runtime's.
        LATE.with(|_| ());
        with_device(Device::Cpu, call_and_print);
    };
    auto().run_then(
        || std::thread::spawn(thread).join().unwrap(),
        |stderr| assert_eq!(stderr.matches("computed 198").count(), 3, "{stderr}"),
    );
}
