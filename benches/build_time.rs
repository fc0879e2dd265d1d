//! What `#[offload]` adds to a dev build: `cargo bench --bench build_time`.

use std::fs;
use std::time::Instant;

use offload_suite::Project;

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

const WITH_HELPER: &str = "pub fn kernel(x: &mut [f32]) { for v in x { *v = part_7::Item3(*v).scaled(); } }";

/// 50,000 lines in 100 files. Gives the declarations of the modules.
fn bulk(project: &Project) -> String {
    let item = |k| {
        format!(
            "pub struct Item{k}(pub f32);\nimpl Item{k} {{\n    pub fn scaled(&self) -> f32 {{\n        self.0 * {k}.5\n    }} }}\n"
        )
    };
    let file = String::from_iter((0..100).map(item));
    (0..100).for_each(|k| project.write(&format!("src/part_{k}.rs"), &file));
    (0..100).map(|k| format!("pub mod part_{k};\n")).collect()
}

/// The seconds of the quickest of three runs. Each follows an edit to the crate.
fn seconds(project: &Project, command: &str, source: &str, cached: bool) -> f64 {
    let run = |edit| {
        project.write("src/lib.rs", &format!("{source}\n// {edit}"));
        if !cached {
            _ = fs::remove_dir_all(project.product("deps/offload"));
        }
        let start = Instant::now();
        project.cargo(&[command], &[]);
        start.elapsed().as_secs_f64()
    };
    (0..3).map(run).fold(f64::INFINITY, f64::min)
}

fn main() {
    let project = Project::new(&format!("{}/timed", env!("CARGO_TARGET_TMPDIR")), "timed", 2024, "");
    project.write("src/lib.rs", "");
    project.cargo(&["clean"], &[]);
    let start = Instant::now();
    project.cargo(&["build"], &[]);
    println!("The dependencies, from nothing: {:.1} s\n", start.elapsed().as_secs_f64());

    println!("| Seconds added | `cargo build` | The same, unchanged | `cargo check` |\n|---|---|---|---|");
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
