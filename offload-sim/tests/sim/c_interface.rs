//! The shared library, loaded by cudarc as `libcuda.so`. Each test runs itself again in a process of its own.

use std::path::Path;
use std::process::Command;
use std::{env, fs, thread};

use cudarc::driver::result::{self, DriverError};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};

use crate::machine::module;

const IN_CHILD: &str = "OFFLOAD_TEST_IN_CHILD";

/// What the child printed on stderr and wrote as its stats.
struct Output {
    stderr: String,
    stats: String,
}

/// In the parent, runs the current test in a child and returns its output. In that child, runs `body`.
fn in_child(variables: &[(&str, &str)], body: impl FnOnce()) -> Option<Output> {
    if env::var_os(IN_CHILD).is_some() {
        body();
        return None;
    }
    let (test, executable) = (thread::current().name().unwrap().to_owned(), env::current_exe().unwrap());
    let folder = env::temp_dir().join(format!("offload-sim-{}-{}", std::process::id(), test.replace(':', "-")));
    fs::create_dir_all(&folder).unwrap();
    std::os::unix::fs::symlink(executable.with_file_name("liboffload_sim.so"), folder.join("libcuda.so")).unwrap();
    let mut command = Command::new(executable);
    command.args(["--exact", &test, "--nocapture"]).env_clear().envs(variables.iter().copied()).env(IN_CHILD, "1");
    let stats: &Path = &folder.join("stats");
    let done = command.env("LD_LIBRARY_PATH", &folder).env("OFFLOAD_SIM_STATS", stats).output().unwrap();
    let output = Output {
        stderr: String::from_utf8(done.stderr).unwrap(),
        stats: fs::read_to_string(stats).unwrap_or_default(),
    };
    fs::remove_dir_all(&folder).unwrap();
    assert!(done.status.success() && String::from_utf8_lossy(&done.stdout).contains("1 passed"), "{}", output.stderr);
    Some(output)
}

fn enter_context(ordinal: i32) {
    result::init().unwrap();
    // SAFETY: the device and the context come from the driver.
    unsafe { result::ctx::set_current(result::primary_ctx::retain(result::device::get(ordinal).unwrap()).unwrap()) }
        .unwrap();
}

/// Runs `body` with a thread for each word, on a stream of its own.
fn run(body: &str, words: &mut [u32]) -> Result<(), DriverError> {
    let text = module(body) + "\0";
    let stream = result::stream::create(result::stream::StreamKind::NonBlocking)?;
    // SAFETY: the text is terminated, the kernel takes one pointer, and the buffer is as large as `words`.
    unsafe {
        let module = result::module::load_data(text.as_ptr().cast())?;
        let kernel = result::module::get_function(module, c"k".into())?;
        let mut buffer = result::malloc_async(stream, size_of_val(words))?;
        result::memcpy_htod_async(buffer, words, stream)?;
        result::launch_kernel(
            kernel,
            (1, 1, 1),
            (words.len() as u32, 1, 1),
            0,
            stream,
            &mut [(&raw mut buffer).cast()],
        )?;
        result::memcpy_dtoh_async(words, buffer, stream)?;
        result::free_async(buffer, stream)?;
        result::stream::synchronize(stream)?;
        result::stream::destroy(stream)?;
        result::module::unload(module)
    }
}

#[test]
fn threads_launch_at_once_and_the_counts_are_written() {
    let launch = |index: u32| {
        enter_context(index as i32 % 2);
        let mut words = [index; 8];
        run("ld.global.u32 %r0, [%mine]; add.u32 %r0, %r0, %t; st.global.u32 [%mine], %r0;", &mut words).unwrap();
        assert!(words.into_iter().eq(index..index + 8));
    };
    let body = || thread::scope(|scope| (0..16).for_each(|index| drop(scope.spawn(move || launch(index)))));
    let Some(Output { stats, .. }) = in_child(&[("OFFLOAD_SIM_DEVICES", "2")], body) else { return };
    let start =
        r#"{"event":"launch","kernel":"k","device":1,"grid":[1,1,1],"block":[8,1,1],"global_loads":{"requests":1,"#;
    assert_eq!(stats.lines().filter(|line| line.starts_with(start)).count(), 8, "{stats}");
    let totals = concat!(
        r#"{"event":"process","bytes_to_device":512,"bytes_to_host":512,"bytes_on_device":0,"allocations":16,"#,
        r#""frees":16,"host_allocations":0,"host_frees":0,"module_loads":16,"launches":16,"graph_launches":0}"#,
    );
    assert_eq!(stats.lines().last(), Some(totals));
}

#[test]
fn a_fault_prints_one_line_and_sticks() {
    let output = in_child(&[], || {
        enter_context(0);
        let error = run("st.global.u32 [%mine+4], 1;", &mut [0; 4]).unwrap_err();
        assert_eq!(error.error_name(), Ok(c"CUDA_ERROR_ILLEGAL_ADDRESS"));
        assert_eq!(result::ctx::synchronize(), Err(error));
    });
    let Some(Output { stderr, .. }) = output else { return };
    assert!(stderr.lines().count() == 1 && stderr.contains("thread [3, 0, 0]: out of bounds"), "{stderr}");
}

#[test]
fn the_device_is_like_an_h100_and_its_context_is_per_thread() {
    in_child(&[], || {
        assert_eq!(result::device::get_count(), Err(DriverError(CUresult::CUDA_ERROR_NOT_INITIALIZED)));
        enter_context(0);
        let attributes = [
            (Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 9),
            (Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 132),
            (Attribute::CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 5120),
            (Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 50 << 20),
            (Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 227 << 10),
            (Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 1),
        ];
        for (attribute, expected) in attributes {
            // SAFETY: device 0 exists.
            assert_eq!(unsafe { result::device::get_attribute(0, attribute) }, Ok(expected));
        }
        assert_eq!(result::device::get_name(0).unwrap(), "offload-sim sm_90");
        assert_eq!(result::mem_get_info(), Ok((80 << 30, 80 << 30)));
        let elsewhere = thread::spawn(result::mem_get_info).join().unwrap();
        assert_eq!(elsewhere, Err(DriverError(CUresult::CUDA_ERROR_INVALID_CONTEXT)));
    });
}

#[test]
fn pinned_memory_is_copied_only_when_the_stream_runs() {
    in_child(&[], || {
        enter_context(0);
        let stream = result::stream::null();
        // SAFETY: both allocations hold what is copied, and the pinned words are used only between calls.
        unsafe {
            let (pinned, device) = (result::malloc_host(8, 0).unwrap().cast::<u32>(), result::malloc_sync(4).unwrap());
            pinned.cast::<[u32; 2]>().write([1, 0]);
            sys::cuMemcpyHtoDAsync_v2(device, pinned.cast(), 4, stream).result().unwrap();
            sys::cuMemcpyDtoHAsync_v2(pinned.add(1).cast(), device, 4, stream).result().unwrap();
            pinned.write(2);
            assert_eq!(pinned.add(1).read(), 0);
            result::stream::synchronize(stream).unwrap();
            assert_eq!(pinned.add(1).read(), 2);
            result::free_host(pinned.cast()).unwrap();
        }
    });
}

#[test]
fn the_stub_library_cannot_even_name_its_error() {
    in_child(&[("OFFLOAD_SIM_FAIL", "stub")], || {
        let error = result::init().unwrap_err();
        assert_eq!((error.0, error.error_name()), (CUresult::CUDA_ERROR_STUB_LIBRARY, Err(error)));
    });
}

#[test]
fn an_empty_list_of_visible_devices_hides_them_all() {
    in_child(&[("CUDA_VISIBLE_DEVICES", "")], || {
        assert_eq!(result::init(), Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE)))
    });
}

unsafe extern "C" {
    fn fork() -> i32;
    fn wait(status: *mut i32) -> i32;
    safe fn _exit(status: i32) -> !;
    safe fn atexit(callback: extern "C" fn()) -> i32;
}

fn synchronize_status() -> u32 {
    result::ctx::synchronize().map_or_else(|error| error.0 as u32, |()| 0)
}

#[test]
fn a_forked_child_has_no_driver() {
    in_child(&[], || {
        enter_context(0);
        assert_eq!(synchronize_status(), 0);
        let mut status = 0;
        // SAFETY: the child takes no lock before it exits, and `status` is writable.
        unsafe {
            if fork() == 0 {
                _exit(synchronize_status() as i32);
            }
            wait(&raw mut status);
        }
        assert_eq!(status >> 8, CUresult::CUDA_ERROR_NOT_INITIALIZED as i32);
    });
}

#[test]
fn a_call_late_in_the_exit_finds_the_driver_shut_down() {
    extern "C" fn report() {
        eprint!("{}", synchronize_status());
    }
    let output = in_child(&[], || {
        atexit(report);
        enter_context(0);
    });
    assert!(output.is_none_or(|output| output.stderr == (CUresult::CUDA_ERROR_DEINITIALIZED as u32).to_string()));
}
