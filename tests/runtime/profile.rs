//! The times in reports, and `OFFLOAD_PROFILE`.

use std::time::{Duration, Instant};

use offload_rt::{Buffer, Device, Gpu, offload, record, with_device};
use offload_suite::Process;

const PAUSE: Duration = Duration::from_millis(3);

#[offload]
fn on_slices(x: &mut [f32]) {
    x.iter_mut().for_each(|x| *x += 1.0);
}

#[offload]
fn on_buffer(x: &mut Buffer<f32>) {
    x.iter_mut().for_each(|x| *x += 1.0);
}

#[offload(best_effort)]
fn pause() {
    std::thread::sleep(PAUSE);
}

#[offload]
fn overlapping(n: usize, step: usize, x: &mut [u32]) {
    for i in 0..n {
        for j in 0..n {
            x[i * step + j] = x[i * step + j].wrapping_mul(3) + 1;
        }
    }
}

/// The cells of a function's row, and its advice.
fn about<'a>(stderr: &'a str, function: &str) -> (Vec<&'a str>, Vec<&'a str>) {
    assert_eq!(stderr.matches("offload: profile of ").count(), 1, "{stderr}");
    let mut lines = stderr.lines().filter(|line| line.starts_with(function));
    let cells = lines.next().expect(stderr).split("  ").map(str::trim).filter(|cell| !cell.is_empty());
    (cells.collect(), lines.filter_map(|line| Some(line.split_once("): ")?.1)).collect())
}

#[test]
fn a_report_has_the_time_of_the_whole_call_and_of_its_transfers() {
    let body = || {
        let start = Instant::now();
        let ((), reports) = record(|| {
            pause();
            on_slices(&mut [0.0; 5000]);
            with_device(Device::Cpu, || on_slices(&mut [0.0; 5000]));
        });
        let [paused, on_gpu, on_cpu] = &reports[..] else { panic!("{reports:?}") };
        assert!(paused.time >= PAUSE && paused.time + on_gpu.time + on_cpu.time <= start.elapsed());
        assert!(!on_gpu.transfer_time.is_zero() && on_gpu.transfer_time < on_gpu.time);
        assert!(on_cpu.transfer_time.is_zero() && !on_cpu.time.is_zero());
        let times = format!(" time={} transfer_time={}", on_gpu.time.as_micros(), on_gpu.transfer_time.as_micros());
        assert!(on_gpu.to_string().ends_with(&times), "{on_gpu}");
    };
    Process::simulator().run(body);
}

#[test]
fn no_call_waits_for_its_time() {
    let body = || {
        let mut x = Buffer::from(vec![0.0; 5000]);
        let _current = cudarc::driver::CudaContext::new(0).unwrap();
        (0..5).for_each(|_| on_buffer(&mut x));
        // The simulator runs a launch only once something waits for it.
        // SAFETY: the stream is alive, and its context is current.
        let status = unsafe { cudarc::driver::sys::cuStreamQuery(Gpu::get(0).unwrap().stream().cast()) };
        assert_eq!(status, cudarc::driver::sys::CUresult::CUDA_ERROR_NOT_READY);
    };
    Process::simulator().env("OFFLOAD_LOG", 1).env("OFFLOAD_PROFILE", 1).run_then(body, |stderr| {
        let (cells, advice) = about(stderr, "on_buffer");
        assert_eq!([cells[1], cells[2], cells[6], cells[7]], ["5", "gpu", "20 kB", "-"]);
        assert!(cells[5].ends_with('s') && cells[5] != "0.0 us" && advice.is_empty(), "{stderr}");
    });
}

#[test]
fn the_table_covers_every_thread_and_advises() {
    let body = || {
        std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(|| on_slices(&mut [0.0; 5000]))));
        with_device(Device::Auto, || (0..1200).for_each(|_| on_slices(&mut [0.0])));
        let mut x = Buffer::from(vec![0.0; 5000]);
        for _ in 0..3 {
            on_buffer(&mut x);
            x[0] = 0.0;
        }
        overlapping(10, 5, &mut [0; 100]);
    };
    Process::simulator().env("OFFLOAD_PROFILE", 1).run_then(body, |stderr| {
        let (cells, advice) = about(stderr, "on_slices");
        assert_eq!(cells[..3], ["on_slices (tests/runtime/profile.rs:11)", "1,204", "gpu 4, plain 1,200"]);
        assert_eq!(cells[6..], ["80 kB", "80 kB"]);
        assert_eq!(advice[0], "these 40 kB crossed the bus 4 times: use a `Buffer` for the arrays that calls share");
        assert!(advice[1].starts_with("1,200 of 1,204 calls had too little work"), "{stderr}");
        assert!(about(stderr, "on_buffer").1[0].starts_with("these 20 kB crossed the bus 3 times: offload the code"));
        let (cells, advice) = about(stderr, "(between calls)");
        assert!(cells[7] == "60 kB" && advice[0].starts_with("these 20 kB crossed the bus 3 times"), "{stderr}");
        assert!(about(stderr, "overlapping").1[0].starts_with("1 of 1 calls ran plain code: a guard failed"));
    });
}

#[test]
fn only_large_copies_that_repeat_get_advice() {
    #[offload]
    fn sines(x: &mut [f32]) {
        x.iter_mut().for_each(|x| *x = x.sin());
    }
    let body = || {
        let mut x = Buffer::from(vec![0.0; 5000]);
        for len in [8, 8, 8, 8, 1000, 3000, 9000] {
            on_slices(&mut vec![0.0; len]);
            on_buffer(&mut x);
            let first = x.slice(0..1)[0];
            x.write(1, &[first]);
        }
        with_device(Device::Auto, || (0..1000).for_each(|_| sines(&mut [])));
    };
    Process::simulator().env("OFFLOAD_PROFILE", 1).run_then(body, |stderr| {
        assert!(!stderr.contains("crossed"), "{stderr}");
        assert!(stderr.contains("): 1,000 of 1,000 calls had too little work"), "{stderr}");
    });
}

#[test]
fn a_row_leaves_out_the_offloaded_calls_within() {
    #[offload(best_effort)]
    fn around(inner: &dyn Fn()) {
        inner();
    }
    let body = || {
        let ((), reports) = record(|| around(&|| around(&|| on_slices(&mut [0.0; 5000]))));
        assert_eq!(Vec::from_iter(reports.iter().map(|it| it.to_host)), [20_000; 3]);
    };
    Process::simulator().env("OFFLOAD_PROFILE", 1).run_then(body, |stderr| {
        assert_eq!(about(stderr, "around").0[6..], ["-", "-"]);
        assert_eq!(about(stderr, "on_slices").0[6..], ["20 kB", "20 kB"]);
    });
}

#[test]
fn a_file_name_gets_a_trace() {
    let file = concat!(env!("CARGO_TARGET_TMPDIR"), "/Zoë's trace.json");
    let body = || {
        let thread = std::thread::Builder::new().name("a \"thread\"\\\n".to_owned());
        thread.spawn(|| on_slices(&mut [0.0; 5000])).unwrap().join().unwrap();
        pause();
    };
    Process::simulator().env("OFFLOAD_PROFILE", file).run_then(body, |_| {
        let events: Vec<serde_json::Value> = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
        let track = |tid| events.iter().find(|it| it["ph"] == "M" && it["tid"] == tid).unwrap()["args"]["name"].clone();
        let slices = Vec::from_iter(events.iter().filter(|it| it["ph"] == "X"));
        let names = slices.iter().map(|it| [it["name"].clone(), track(it["tid"].clone())]);
        let (thread, own) = ("a \"thread\"\\\n", "profile::a_file_name_gets_a_trace");
        let (slices_name, pause_name) =
            ("on_slices (tests/runtime/profile.rs:11)", "pause (tests/runtime/profile.rs:21)");
        let expected = [
            ["to device", thread],
            ["to host", thread],
            [slices_name, thread],
            [slices_name, "GPU 0"],
            [pause_name, own],
        ];
        assert_eq!(Vec::from_iter(names), expected);
        assert_eq!(slices[2]["args"]["to_host"], 20_000);
        assert!(slices[4]["dur"].as_f64().unwrap() >= PAUSE.as_micros() as f64);
    });
}

#[test]
fn a_trace_that_cannot_be_written_leaves_the_table() {
    Process::without_driver().env("OFFLOAD_PROFILE", "/no/such/folder/trace.json").run_then(pause, |stderr| {
        assert!(stderr.starts_with("offload: warning: cannot write `/no/such/folder/trace.json`"), "{stderr}");
        assert_eq!(about(stderr, "pause").0[1..3], ["1", "plain"]);
    });
}
