//! Which library is taken for the driver.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use offload_rt::Gpu;
use offload_suite::Process;

/// The folder in which a [`Process`] finds its driver. Nothing has been loaded from it yet.
fn driver_folder() -> PathBuf {
    std::env::split_paths(&std::env::var_os("LD_LIBRARY_PATH").unwrap()).next().unwrap()
}

/// Replaces a library by one that has the driver's soname, as the toolkit's stub does.
fn replace(library: &Path, source: &str) {
    let file = library.with_file_name("library.c");
    fs::write(&file, source).unwrap();
    fs::remove_file(library).unwrap();
    let flags = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o"];
    assert!(Command::new("cc").args(flags).args([library, &file]).status().unwrap().success());
}

#[test]
fn the_toolkits_stub_does_not_hide_the_driver() {
    Process::simulator().run(|| {
        replace(&driver_folder().join("libcuda.so"), "int cuInit(unsigned flags) { return 34; }");
        assert_eq!(Gpu::current().map(Gpu::ordinal), Ok(0));
    });
}

#[test]
fn a_driver_that_has_only_the_bare_name_is_found() {
    Process::simulator().run(|| {
        // The loader gives up at a file that is no library, and does not go on to the system's.
        let versioned = driver_folder().join("libcuda.so.1");
        fs::remove_file(&versioned).and_then(|()| fs::write(&versioned, "")).unwrap();
        assert_eq!(Gpu::count(), 1);
    });
}

#[test]
fn a_missing_function_is_an_error_that_names_it() {
    Process::simulator().run(|| {
        replace(&driver_folder().join("libcuda.so.1"), "int cuInit(unsigned flags) { return 0; }");
        assert_eq!(Gpu::current().unwrap_err().to_string(), "the CUDA driver is too old (it lacks cuDeviceGetCount)");
    });
}
