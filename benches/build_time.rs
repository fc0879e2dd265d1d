//! What `#[offload]` adds to a dev build: `cargo bench --bench build_time`.

use std::fs;
use std::time::Instant;

use offload_suite::Project;

/// A strict build also verifies the IR, and the tests' builds have no debug information.
const AS_A_USER: [(&str, &str); 2] = [("OFFLOAD_STRICT", "0"), ("CARGO_PROFILE_DEV_DEBUG", "true")];

const SAXPY: &str = "pub fn kernel(a: f32, x: &[f32], y: &mut [f32]) {
    for (y, x) in y.iter_mut().zip(x) { *y += a * x; }
}";

const STENCIL: &str = "pub fn kernel(h: usize, w: usize, u: &[f64], v: &mut [f64]) {
    for y in 1..h - 1 { for x in 1..w - 1 {
        let at = y * w + x;
        v[at] = 0.6 * u[at] + 0.1 * (u[at - 1] + u[at + 1] + u[at - w] + u[at + w]);
    } }
}";

const MATMUL: &str = "pub fn kernel(m: usize, n: usize, k: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in 0..m { for j in 0..n {
        let mut sum = 0.0;
        for l in 0..k { sum += a[i * k + l] * b[l * n + j]; }
        c[i * n + j] = sum;
    } }
}";

const SOFTMAX: &str = "pub fn kernel(n: usize, x: &mut [f32]) {
    for row in x.chunks_exact_mut(n) {
        let top = row.iter().fold(f32::MIN, |top, &v| top.max(v));
        let mut sum = 0.0;
        for v in row.iter_mut() { *v = (*v - top).exp(); sum += *v; }
        for v in row.iter_mut() { *v /= sum; }
    }
}";

const WITH_HELPER: &str = "pub fn kernel(x: &mut [f32]) { for v in x { *v = part_7::Item3::new(*v).scaled_7_3_5(); } }";

/// 50,000 lines in 100 files: 1,000 types, each with `new` and 11 methods of its own. Gives the declarations of the modules.
fn bulk(project: &Project) -> String {
    for file in 0..100 {
        let item = |k| {
            let method =
                |m| format!("/// Scales.\npub fn scaled_{file}_{k}_{m}(&self) -> f32 {{\n    self.0 * {m}.5\n}}\n");
            let methods = String::from_iter((0..11).map(method));
            format!(
                "pub struct Item{k}(pub f32);\nimpl Item{k} {{\npub fn new(v: f32) -> Self {{\n    Self(v)\n}}\n{methods}}}\n"
            )
        };
        project.write(&format!("src/part_{file}.rs"), &String::from_iter((0..10).map(item)));
    }
    (0..100).map(|file| format!("pub mod part_{file};\n")).collect()
}

/// The processor time of all child processes that have ended. Unlike the clock, it does not count other programs.
fn processor_seconds() -> f64 {
    let stat = fs::read_to_string("/proc/self/stat").expect("this is Linux");
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    fields.skip(13).take(2).map(|ticks| ticks.parse::<f64>().expect("a number of ticks") / 100.0).sum()
}

/// The processor seconds of the quickest of three runs. Each follows an edit to the crate.
fn seconds(project: &Project, command: &str, source: &str, cached: bool) -> f64 {
    let run = |edit| {
        project.write("src/lib.rs", &format!("{source}\n// {edit}"));
        if !cached {
            _ = fs::remove_dir_all(project.product("deps/offload"));
        }
        let start = processor_seconds();
        project.cargo(&[command], &AS_A_USER);
        processor_seconds() - start
    };
    (0..3).map(run).fold(f64::INFINITY, f64::min)
}

fn main() {
    let project = Project::new(&format!("{}/timed", env!("CARGO_TARGET_TMPDIR")), "timed", 2024, "");
    project.write("src/lib.rs", "");
    project.cargo(&["clean"], &[]);
    let start = (Instant::now(), processor_seconds());
    project.cargo(&["build"], &AS_A_USER);
    let (clock, processor) = (start.0.elapsed().as_secs_f64(), processor_seconds() - start.1);
    println!("The dependencies, from nothing: {clock:.0} s by the clock, {processor:.0} s of processor time\n");

    println!("| Processor seconds added | `cargo build` | The same, unchanged | `cargo check` |\n|---|---|---|---|");
    let cases = [
        ("saxpy", SAXPY, String::new()),
        ("2-D stencil", STENCIL, String::new()),
        ("matrix product", MATMUL, String::new()),
        ("softmax", SOFTMAX, String::new()),
        ("a helper in a crate of 50,000 lines", WITH_HELPER, bulk(&project)),
    ];
    for (title, function, modules) in cases {
        let (plain, offloaded) =
            (format!("{modules}{function}"), format!("{modules}#[offload_rt::offload]\n{function}"));
        let added =
            |command, cached| seconds(&project, command, &offloaded, cached) - seconds(&project, command, &plain, true);
        let [fresh, unchanged, check] = [added("build", false), added("build", true), added("check", false)];
        println!("| {title} | {fresh:.2} | {unchanged:.2} | {check:.2} |");
    }
}
