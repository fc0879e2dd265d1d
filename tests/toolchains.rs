//! What the compiler makes of each version of LLVM.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use offload_rt::offload;
use offload_suite::Process;

const CORE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/offload-core");

/// That part of the build script is run by itself, beside a rustc that claims another LLVM, since cargo would rebuild everything.
#[test]
fn an_llvm_that_has_not_been_tried_builds_no_kernels_unless_asked() {
    let [script, pretender] =
        ["build-script", "rustc-with-llvm"].map(|it| Path::new(env!("CARGO_TARGET_TMPDIR")).join(it));
    let main =
        r#"fn main() { toolchain::llvm().map_or_else(|it| println!("said:{it}"), |_| println!("said:back_end")) }"#;
    let source = script.with_extension("rs");
    fs::write(&source, format!("#[path = {:?}] mod toolchain; {main}", format!("{CORE}/build/toolchain.rs"))).unwrap();
    assert!(Command::new("rustc").args(["--edition=2024", "-o"]).args([&script, &source]).status().unwrap().success());
    fs::write(&pretender, "#!/bin/sh\n[ \"$1\" = -vV ] && exec echo \"LLVM version: $LLVM.1.0\"\nexec rustc \"$@\"\n")
        .unwrap();
    fs::set_permissions(&pretender, fs::Permissions::from_mode(0o755)).unwrap();

    let verdict = |llvm: &str, untried: &str| {
        let variables = [("LLVM", llvm), ("OFFLOAD_UNTRIED_LLVM", untried)];
        let output = Command::new(&script).current_dir(CORE).env("RUSTC", &pretender).envs(variables).output().unwrap();
        let printed = String::from_utf8(output.stdout).unwrap();
        let prefixes = ["cargo::rustc-cfg=", "said:"];
        let lines = printed.lines().filter_map(|line| prefixes.iter().find_map(|prefix| line.strip_prefix(prefix)));
        Vec::from_iter(lines).join(" ")
    };
    assert!(verdict("19", "1").starts_with("this rustc does not have LLVM 20 or newer"));
    assert_eq!(verdict("20", ""), "llvm_before_22 llvm_before_23 back_end");
    assert_eq!(verdict("22", ""), "llvm_before_23 back_end");
    assert_eq!(verdict("23", "1"), "back_end");
    for untried in ["", "0"] {
        let refusal = verdict("23", untried);
        assert!(
            refusal.starts_with("this rustc has LLVM 23") && refusal.contains("OFFLOAD_UNTRIED_LLVM=1"),
            "{refusal}"
        );
    }
}

/// LLVM ignores an attribute in quotes that it does not know, so only the results show that it understood this one.
#[test]
fn fast_math_flushes_subnormals_on_a_gpu() {
    #[offload(fast_math)]
    fn flushing(x: &mut [f32]) {
        x.iter_mut().for_each(|x| *x *= 0.25);
    }
    #[offload]
    fn exact(x: &mut [f32]) {
        x.iter_mut().for_each(|x| *x *= 0.25);
    }
    Process::simulator().run(|| {
        let [mut flushed, mut kept] = [[f32::MIN_POSITIVE; 100]; 2];
        flushing(&mut flushed);
        exact(&mut kept);
        assert_eq!((flushed, kept), ([0.0; 100], [f32::MIN_POSITIVE / 4.0; 100]));
    });
}
