//! Modules, limits, streams and injected failures.

use offload_sim::{Config, Error, Shape, Stream};

use crate::machine::{DEVICE, HEADER, Machine, STREAM, module};

const ONE: Shape = Shape { grid: [1; 3], block: [1; 3], dynamic_shared_bytes: 0 };
const WRITE: &str = "st.global.u32 [%buf], 7;";

fn settings(pairs: &[(&str, &str)]) -> Result<Config, String> {
    Config::from_variables(pairs.iter().map(|(name, value)| (format!("OFFLOAD_SIM_{name}"), value.to_string())))
}

fn machine_with(name: &str, value: &str) -> Machine {
    Machine::new(settings(&[(name, value)]).unwrap())
}

#[test]
fn what_is_not_understood_is_refused_at_load() {
    let bodies = [
        "frobnicate.b32 %r0, %r1;",
        "add.wobbly.s32 %r0, %r1, %r2;",
        "add.f16 %h0, %h1, %h2;",
        "add.s32 %r0, %r1;",
        "add.s32 %r0, %r1, %r2, %r3;",
        "add.s32 %r0, %r1, %r9;",
        "bra nowhere;",
        "call missing;",
        "st.param.u32 [buffer], 1;",
        "bar.sync 0, 32;",
        ".shared .b8 big[49152];",
        ".local .b8 big[524289];",
        ".func unused() { frobnicate; } ---",
        "{",
    ];
    for body in bodies {
        assert_eq!(Machine::default().load(&module(body)), Err(Error::InvalidPtx), "{body}");
    }
}

#[test]
fn no_prefix_of_a_module_panics() {
    let (text, mut machine) =
        (module(".global .u8 g[2] = {1, 2}; --- @!%p0 mov.b32 {%h0, _}, %r0; /* é */"), Machine::default());
    assert!((0..text.len()).filter_map(|end| text.get(..end)).all(|prefix| machine.load(prefix).is_err()));
    assert!(machine.load(&text).is_ok());
}

#[test]
fn a_module_must_suit_the_device_and_the_driver() {
    let load = |name, value| machine_with(name, value).load(&module("")).err();
    assert_eq!([load("ARCH", "sm_89"), load("ARCH", "100")], [Some(Error::InvalidPtx), None]);
    assert_eq!([load("DRIVER", "11080"), load("DRIVER", "12000")], [Some(Error::UnsupportedPtxVersion), None]);
    assert_eq!(load("FAIL", "old-driver"), Some(Error::UnsupportedPtxVersion));
    let too_early = module("cp.async.wait_all;").replace("sm_90", "sm_75");
    assert_eq!(Machine::default().load(&too_early), Err(Error::InvalidPtx));
}

#[test]
fn launch_limits() {
    let accepts = |signature: &str, grid, block| {
        let mut machine = Machine::default();
        let kernel = machine.load(&format!("{HEADER}.entry k{signature} {{ ret; }}"));
        let shape = Shape { grid, block, ..ONE };
        kernel.and_then(|kernel| machine.driver.launch(STREAM, kernel, shape, vec![0; 4097])).is_ok()
    };
    assert!(accepts("()", [i32::MAX as u32, 65535, 65535], [16, 1, 64]));
    for grid in [[0, 1, 1], [1 << 31, 1, 1], [1, 65536, 1], [1, 1, 65536]] {
        assert!(!accepts("()", grid, [1; 3]), "{grid:?}");
    }
    for block in [[1, 0, 1], [1025, 1, 1], [1, 1, 65], [33, 32, 1]] {
        assert!(!accepts("()", [1; 3], block), "{block:?}");
    }
    let bounded = "() .maxntid 16, 4 .minnctapersm 2";
    assert_eq!([64, 65].map(|x| accepts(bounded, [1; 3], [x, 1, 1])), [true, false]);
    assert_eq!([64, 32].map(|x| accepts("() .reqntid 64", [1; 3], [x, 1, 1])), [true, false]);
    assert_eq!([4096, 4097].map(|size| accepts(&format!("(.param .b8 p[{size}])"), [1; 3], [1; 3])), [true, false]);
}

#[test]
fn more_shared_memory_needs_an_opt_in() {
    const MAX_DYNAMIC_SHARED: u32 = 8;
    let mut machine = Machine::default();
    let (kernel, driver) = (machine.load(&module("")).unwrap(), &mut machine.driver);
    let shape = Shape { dynamic_shared_bytes: 45 << 10, ..ONE };
    assert_eq!(driver.launch(STREAM, kernel, shape, vec![0; 8]), Err(Error::InvalidValue));
    assert_eq!(driver.set_function_attribute(kernel, MAX_DYNAMIC_SHARED, 224 << 10), Err(Error::InvalidValue));
    assert_eq!(driver.set_function_attribute(kernel, MAX_DYNAMIC_SHARED, 223 << 10), Ok(()));
    assert_eq!(driver.launch(STREAM, kernel, shape, vec![0; 8]), Ok(()));
    assert_eq!(driver.occupancy(kernel, 256, 100 << 10), Ok(2));
}

#[test]
fn a_stream_sees_only_the_work_that_it_is_ordered_after() {
    let seen = |is_blocking, waits, from_default| {
        let mut machine = Machine::default();
        let buffer = machine.counting(1);
        let [writer, reader] = [(); 2].map(|()| machine.driver.create_stream(DEVICE, is_blocking).unwrap());
        let event = machine.driver.create_event();
        machine.launch(writer, WRITE, ONE, buffer).unwrap();
        machine.driver.record_event(event, writer).unwrap();
        machine.launch(writer, "st.global.u32 [%buf], 8;", ONE, buffer).unwrap();
        if waits {
            machine.driver.wait_for_event(reader, event).unwrap();
        }
        machine.read(if from_default { STREAM } else { reader }, buffer, 1).unwrap()[0]
    };
    assert_eq!([seen(true, false, false), seen(false, true, false)], [0, 7]);
    assert_eq!([seen(false, false, true), seen(true, false, true)], [0, 8]);
}

#[test]
fn a_query_finds_work_pending_once() {
    let mut machine = Machine::default();
    let [start, end] = [(); 2].map(|()| machine.driver.create_event());
    let driver = &mut machine.driver;
    driver.record_event(start, STREAM).and(driver.record_event(end, STREAM)).unwrap();
    assert_eq!(driver.elapsed_milliseconds(start, end), Err(Error::NotReady));
    assert_eq!([driver.query_event(start), driver.query_event(start)], [Err(Error::NotReady), Ok(())]);
    assert_eq!([driver.query_stream(STREAM), driver.query_stream(STREAM)], [Err(Error::NotReady), Ok(())]);
    assert!(driver.elapsed_milliseconds(start, end).unwrap() > 0.0);
}

#[test]
fn a_destroyed_stream_finishes_its_work() {
    let mut machine = Machine::default();
    let (buffer, stream) = (machine.counting(1), machine.driver.create_stream(DEVICE, false).unwrap());
    machine.launch(stream, WRITE, ONE, buffer).unwrap();
    machine.driver.destroy_stream(stream).unwrap();
    assert_eq!(machine.driver.synchronize_stream(stream), Err(Error::InvalidHandle));
    machine.driver.synchronize(DEVICE).unwrap();
    assert_eq!(machine.read(STREAM, buffer, 1), Ok(vec![7]));
}

#[test]
fn memory_runs_out_and_comes_back() {
    let driver = &mut machine_with("MEMORY", "1000").driver;
    let first = driver.allocate(DEVICE, 600).unwrap();
    assert_eq!([0, 600].map(|size| driver.allocate(DEVICE, size)), [Err(Error::InvalidValue), Err(Error::OutOfMemory)]);
    assert_eq!(driver.upload(STREAM, first + 599, &[0; 2]), Err(Error::InvalidValue));
    assert_eq!(driver.free(first + 4), Err(Error::InvalidValue));
    driver.free_async(STREAM, first).unwrap();
    assert!(driver.allocate_async(STREAM, 600).is_ok());
    driver.release_context(DEVICE).unwrap();
    assert_eq!((driver.free_bytes(DEVICE), driver.allocate(DEVICE, 1)), (1000, Err(Error::ContextIsDestroyed)));
}

#[test]
fn failures_strike_the_calls_that_they_name() {
    let allocations = |failure| {
        let mut machine = machine_with("FAIL", failure);
        [(); 3].map(|()| machine.driver.allocate(DEVICE, 4).is_ok())
    };
    assert_eq!(
        ["alloc", "alloc@2", "alloc@2+"].map(allocations),
        [[false; 3], [true, false, true], [true, false, false]]
    );
    assert_eq!(machine_with("FAIL", "host-alloc").driver.allocate_pinned(4), Err(Error::OutOfMemory));
    assert_eq!(machine_with("POOLS", "0").driver.allocate_async(STREAM, 4), Err(Error::NotSupported));

    let mut machine = machine_with("FAIL", "launch@1,sticky@3");
    let buffer = machine.counting(1);
    let mut attempt = |stream: Stream| (machine.launch(stream, WRITE, ONE, buffer), machine.read(stream, buffer, 1));
    assert_eq!(attempt(STREAM), (Err(Error::LaunchOutOfResources), Ok(vec![0])));
    assert_eq!(attempt(STREAM), (Ok(()), Ok(vec![7])));
    assert_eq!(attempt(STREAM), (Ok(()), Err(Error::LaunchFailed)));
    assert_eq!(attempt(STREAM), (Err(Error::LaunchFailed), Err(Error::LaunchFailed)));
}

#[test]
fn a_misspelt_setting_is_an_error() {
    for pair in [("SEEDS", "1"), ("SEED", "x"), ("FAIL", "aloc"), ("FAIL", "alloc@"), ("RACES", "2")] {
        assert!(settings(&[pair]).is_err(), "{pair:?}");
    }
}
