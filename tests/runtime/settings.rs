//! The environment, its Rust counterparts, and the log.

use offload_rt::expansion::Call;
use offload_rt::{Device, Settings, record, with_device};
use offload_suite::{Process, panic_message};

use crate::auto::report;
use crate::by_hand::{BAD, Step, ramp};

fn call() {
    Step::update(0..1024).call(&ramp(1024)[..], &mut [0; 1024][..]);
}

fn log_of(stderr: &str) -> Vec<&str> {
    stderr
        .lines()
        .filter(|line| line.starts_with("offload: "))
        .filter_map(|line| Some(line.split_once(" time=")?.0))
        .collect()
}

#[test]
fn the_log_has_one_line_per_call() {
    let body = || {
        call();
        with_device(Device::Cpu, call);
        with_device(Device::Plain, call);
        Settings::current().log(false).scope(call);
        drop(Call::new("empty"));
        Call::new("generic").decline("no instance for \"u8\"");
        panic_message(|| Step { checked: true, ..Step::update(0..1) }.call(&[BAD][..], &mut [0][..]));
    };
    Process::simulator().env("OFFLOAD_LOG", 1).run_then(body, |stderr| {
        let expected = [
            r#"offload: fn=axpby device=gpu kernels=1 to_device=8192 to_host=4096 reason="the device is set to gpu""#,
            r#"offload: fn=axpby device=cpu kernels=1 to_device=0 to_host=0 reason="the device is set to cpu""#,
            r#"offload: fn=axpby device=plain kernels=0 to_device=0 to_host=0 reason="the device is set to plain""#,
            r#"offload: fn=empty device=plain kernels=0 to_device=0 to_host=0 reason="no offloaded loop was reached""#,
            r#"offload: fn=generic device=plain kernels=0 to_device=0 to_host=0 reason="no instance for \"u8\"""#,
            r#"offload: fn=axpby device=gpu kernels=1 to_device=8 to_host=0 reason="the device is set to gpu""#,
        ];
        assert_eq!(log_of(stderr), expected);
    });
}

#[test]
fn nothing_is_printed_by_default() {
    let process = Process::without_driver().env("OFFLOAD_LOG", "");
    process.run_then(call, |stderr| assert_eq!(stderr, ""));
}

#[test]
fn an_unknown_device_is_an_error_that_lists_the_known_ones() {
    Process::without_driver().env("OFFLOAD_DEVICE", "cuda").run(|| {
        let expected = r#"offload: OFFLOAD_DEVICE is "cuda", but must be auto, gpu, gpu:N, cpu or plain"#;
        assert_eq!(panic_message(call), expected);
    });
}

#[test]
fn the_environment_names_a_gpu() {
    Process::simulator().counted().env("OFFLOAD_SIM_DEVICES", 3).env("OFFLOAD_DEVICE", "gpu:2").run(|| {
        call();
        assert_eq!(offload_suite::launches()[0].count("device"), 2);
    });
}

#[test]
fn settings_belong_to_one_thread() {
    Process::without_driver().env("OFFLOAD_DEVICE", "plain").env("OFFLOAD_VERIFY", 1).run(|| {
        assert_eq!(Settings::current(), Settings::current().verify(true));
        Settings::current().device(Device::Cpu).verify(false).set_for_thread();
        assert_eq!(report(call).device, Device::Cpu);
        assert_eq!(std::thread::spawn(|| report(call).device).join().unwrap(), Device::Plain);
    });
}

#[test]
fn records_nest() {
    let (inner, outer) = with_device(Device::Cpu, || {
        record(|| {
            call();
            record(call).1
        })
    });
    assert_eq!((inner.len(), outer.len()), (1, 2));
    assert_eq!(record(|| ()).1, []);
}
