//! What debuggers and profilers see of the kernels. This needs gdb.

use std::fs;
use std::process::Command;

use offload_suite::Project;

const PROGRAM: &str = "mod helpers;

#[offload_rt::offload]
fn smooth(x: &[f32], y: &mut [f32]) {
    for i in 1..x.len() - 1 {
        let near = x[i - 1] + x[i + 1];
        let part = near * 0.25;
        y[i] = part + helpers::half(x, i);
    }
}

fn main() {
    let len = std::env::args().nth(1).unwrap().parse().unwrap();
    smooth(&vec![1.0; len], &mut vec![0.0; len]);
}
";

fn built(name: &str, program: &str, flags: &[&str]) -> Project {
    let project = Project::new(env!("CARGO_TARGET_TMPDIR"), name, 2024, "");
    project.write("src/main.rs", program);
    project.write("src/helpers.rs", "pub fn half(x: &[f32], i: usize) -> f32 {\n    x[i] * 0.5\n}");
    project.cargo(&[&["rustc", "--"], flags].concat(), &[("OFFLOAD_DUMP", "out")]);
    project
}

/// The frames at the first stop.
fn frames(project: &Project, name: &str, breakpoint: &str, len: usize) -> Vec<String> {
    let commands = [format!("break {breakpoint}"), format!("run {len}"), "backtrace".to_owned()];
    let mut gdb = Command::new("gdb");
    gdb.args(["--batch", "--nx"]).args(commands.iter().flat_map(|command| ["-ex", command])).arg(project.product(name));
    let output = gdb.envs([("OFFLOAD_DEVICE", "cpu"), ("LC_ALL", "C.UTF-8")]).output().expect("gdb is installed");
    let frames =
        String::from_utf8_lossy(&output.stdout).lines().filter(|it| it.starts_with('#')).map(String::from).collect();
    assert_ne!(frames, [""; 0], "{breakpoint} does not stop\n{}", String::from_utf8_lossy(&output.stderr));
    frames
}

#[test]
fn a_breakpoint_on_any_line_of_a_loop_stops_in_its_kernel() {
    let project = built("stopped", &PROGRAM.replace('\n', "\r\n"), &["-g", "-Cstrip=none"]);
    // One element goes through the scalar copy of the loop, and many through the one on lanes.
    for (breakpoint, len) in
        [("main.rs:6", 3), ("main.rs:6", 1026), ("main.rs:7", 3), ("main.rs:8", 66), ("helpers.rs:2", 66)]
    {
        let frames = frames(&project, "stopped", breakpoint, len);
        assert!(frames[0].contains("smooth::line_5::"), "{frames:#?}");
        // A line whose instructions have merged with those of the store may show as that.
        assert!([breakpoint, "main.rs:8"].iter().any(|it| frames[0].ends_with(it)), "{frames:#?}");
        assert!(frames.iter().any(|it| it.contains("stopped::main") && it.ends_with("main.rs:14")), "{frames:#?}");
    }

    let ptx = fs::read_to_string(project.path("out/stopped.main.smooth.ptx")).unwrap();
    let file =
        ptx.lines().find(|line| line.ends_with("Zo\\303\\253\\047s projects/stopped/src/helpers.rs\"")).expect(&ptx);
    assert!(ptx.contains(&format!(".loc {} 2 0", file.split_whitespace().nth(1).unwrap())), "{ptx}");
}

#[test]
fn so_does_one_on_a_line_that_only_computes() {
    let program = "mod helpers;
        #[offload_rt::offload]
        fn größe(x: &[f32]) -> u32 {
            x.iter()
                .map(|v| (v * 3.0) as u32)
                .filter(|v| v % 3 == 0)
                .map(|v| helpers::half(&[v as f32], 0) as u32)
                .fold(0, u32::wrapping_add)
        }
        fn main() {
            größe(&vec![1.0; std::env::args().nth(1).unwrap().parse().unwrap()]);
        }";
    let project = built("computed", program, &["-g", "-Cstrip=none"]);
    for breakpoint in ["main.rs:5", "main.rs:6", "main.rs:7", "helpers.rs:2"] {
        let frames = frames(&project, "computed", breakpoint, 1024);
        assert!(frames[0].contains("größe::line_4::"), "{frames:#?}");
    }
}

#[test]
fn kernels_have_names_and_backtraces_without_debug_information() {
    let project = built("named", &format!("\n\n{PROGRAM}"), &[]);
    let ptx = fs::read_to_string(project.path("out/named.main.smooth.ptx")).unwrap();
    assert!(ptx.contains(".entry smooth_0_0_line7(") && !ptx.contains(".loc "), "{ptx}");

    let assembly = fs::read_to_string(project.path("out/named.main.smooth.s")).unwrap();
    assert!(!assembly.contains(".debug_"));
    let symbols = Command::new("nm").arg(project.product("named")).output().unwrap().stdout;
    let launch =
        String::from_utf8_lossy(&symbols).split_whitespace().find(|it| it.contains("3cpu6launch17")).map(String::from);
    let frames = frames(&project, "named", &launch.unwrap(), 100);
    assert!(
        frames[1].contains("smooth::line_7::") && frames.iter().any(|it| it.contains("named::main")),
        "{frames:#?}"
    );
}
