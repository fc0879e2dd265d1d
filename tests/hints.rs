//! Each unroll hint changes the instructions that ship. The `sass` feature also asks NVIDIA's assembler, which needs
//! `ptxas` and `nvdisasm` on the path.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use offload_suite::Project;

/// A function's name, the hints on its parallel loop and on its inner one, that one's end, and the multiply-adds that
/// the GPU's code then has. A factor leaves a rolled loop for the iterations that are left over.
const CASES: [(&str, &str, &str, &str, usize); 6] = [
    ("rolled", "", "#[nounroll]", "rounds", 1),
    ("rolled_constant", "", "#[unroll(1)]", "4", 1),
    ("by_five", "", "#[unroll(5)]", "rounds", 6),
    ("by_five_exactly", "", "#[unroll(5)]", "40", 5),
    ("in_full", "", "#[unroll]", "300", 300),
    ("three_to_a_thread", "#[unroll(3)]", "#[nounroll]", "rounds", 3),
];

static DUMP: LazyLock<PathBuf> = LazyLock::new(|| {
    let project = Project::new(env!("CARGO_TARGET_TMPDIR"), "hints", 2024, "");
    let functions = CASES.map(|(name, outer, inner, end, _)| {
        format!(
            "#[offload_rt::offload]
            pub fn {name}(rounds: usize, x: &mut [f32]) {{
                {outer} for i in 0..x.len() {{
                    let mut p = x[i] + rounds as f32;
                    {inner} for _ in 0..{end} {{ p = p.mul_add(p, 0.25); }}
                    x[i] = p;
                }}
            }}\n"
        )
    });
    project.write("src/lib.rs", &functions.concat());
    let dump = project.path("dump");
    project.cargo(&["build"], &[("OFFLOAD_DUMP", dump.to_str().unwrap())]);
    dump
});

fn dumped(name: &str, extension: &str) -> PathBuf {
    let mut files = fs::read_dir(&*DUMP).unwrap().map(|file| file.unwrap().path());
    files
        .find(|path| path.to_string_lossy().ends_with(&format!(".{name}.{extension}")))
        .expect("the function is dumped")
}

fn count(name: &str, extension: &str, instruction: &str) -> usize {
    fs::read_to_string(dumped(name, extension)).unwrap().matches(instruction).count()
}

#[test]
fn the_ptx_has_the_copies_that_were_asked_for() {
    for (name, .., copies) in CASES {
        assert_eq!(count(name, "ptx", "fma.rn.f32"), copies, "{name}");
    }
}

#[test]
fn a_rolled_loop_starts_with_the_pragma() {
    for name in ["rolled", "rolled_constant"] {
        let ptx = fs::read_to_string(dumped(name, "ptx")).unwrap();
        let mut blocks = ptx.split("\n$L__");
        let body = blocks.find(|block| block.contains("fma.rn.f32")).unwrap();
        assert_eq!(body.lines().nth(1).map(str::trim), Some(".pragma \"nounroll\";"), "{name}");
    }
    assert_eq!(count("in_full", "ptx", "nounroll"), 0);
}

#[test]
fn the_cpu_code_grows_with_the_factor() {
    let [rolled, by_five, in_full] =
        ["rolled_constant", "by_five_exactly", "in_full"].map(|name| count(name, "s", "vfmadd"));
    assert!(rolled > 0);
    assert_eq!(by_five, 5 * rolled);
    assert!(in_full >= 300 * 2, "{in_full}");
}

#[cfg(feature = "sass")]
#[test]
fn the_assembler_keeps_the_copies() {
    use std::process::Command;

    for (arch, (name, .., copies)) in ["sm_75", "sm_90"].into_iter().flat_map(|arch| CASES.map(|case| (arch, case))) {
        let cubin = DUMP.join(format!("{name}.{arch}.cubin"));
        let assembled = Command::new("ptxas").args(["-arch", arch, "-o"]).args([&cubin, &dumped(name, "ptx")]).status();
        assert!(assembled.expect("ptxas is on the path").success());
        let sass = Command::new("nvdisasm").arg(&cubin).output().expect("nvdisasm is on the path").stdout;
        assert_eq!(String::from_utf8_lossy(&sass).matches(" FFMA ").count(), copies, "{name} for {arch}");
    }
}
