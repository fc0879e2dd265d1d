//! offload among other crates: their functions in kernels, and other ways to depend on it.

use offload_suite::{Printed, Project};

fn project(name: &str, edition: u32, manifest: &str) -> Project {
    Project::new(env!("CARGO_TARGET_TMPDIR"), name, edition, manifest)
}

/// Adds a library in a folder of its name. `manifest` goes on from the package's edition.
fn library(project: &Project, name: &str, manifest: &str, source: &str) {
    let package = format!("[package]\nname = {name:?}\nversion = \"0.1.0\"\nedition = \"2021\"\n{manifest}");
    project.write(&format!("{name}/Cargo.toml"), &package);
    project.write(&format!("{name}/src/lib.rs"), source);
}

/// Takes away the package's own dependency on `offload-rt`.
fn without_the_runtime(project: &Project, in_its_place: &str) {
    let manifest = std::fs::read_to_string(project.path("Cargo.toml")).unwrap();
    project.write("Cargo.toml", &manifest.replace(&Project::dependency(), in_its_place));
}

/// Prints the last element after `out[i] = VALUE`.
fn program(head: &str, attribute: &str, value: &str) -> String {
    format!(
        "{head}
        #[{attribute}]
        fn fill(out: &mut [u32]) {{
            for i in 0..out.len() {{
                out[i] = {value};
            }}
        }}
        fn main() {{
            let mut out = [0; 100];
            fill(&mut out);
            println!(\"{{}}\", out[99]);
        }}"
    )
}

#[track_caller]
fn assert_offloaded(printed: &Printed, last: u32) {
    assert!(printed.stderr.contains("offload: fn=fill device=cpu kernels=1 "), "{}", printed.stderr);
    assert!(!printed.stderr.contains("warning"), "{}", printed.stderr);
    assert!(printed.stdout.contains(&format!("{last}\n")), "{}", printed.stdout);
}

const SHAPES: &str = r#"
pub static SIDES: [u32; 4] = include!(concat!(env!("OUT_DIR"), "/sides.rs"));
pub fn area(side: u32) -> u32 {
    let scripted = if cfg!(scripted) { 1 } else { 2 };
    units::scaled(side * side) + SIDES[side as usize % 4] * scripted
}"#;

const SCRIPT: &str = r#"fn main() {
    std::fs::write(std::env::var("OUT_DIR").unwrap() + "/sides.rs", "[3, 4, 5, 6]").unwrap();
    println!("cargo::rustc-check-cfg=cfg(scripted)\ncargo::rustc-cfg=scripted");
}"#;

#[test]
fn functions_and_statics_of_other_crates() {
    let manifest = "shapes = { path = \"shapes\" }\n[features]\nfine = [\"shapes/fine\"]";
    let project = project("other_crates", 2024, manifest);
    let units = |factor| {
        format!("pub fn scaled(x: u32) -> u32 {{ x * if cfg!(feature = \"fine\") {{ 100 }} else {{ {factor} }} }}")
    };
    library(&project, "units", "[features]\nfine = []", &units(1));
    library(
        &project,
        "shapes",
        "[dependencies]\nunits = { path = \"../units\" }\n[features]\nfine = [\"units/fine\"]",
        SHAPES,
    );
    project.write("shapes/build.rs", SCRIPT);
    project.write("src/main.rs", &program("", "offload_rt::offload", "shapes::area(i as u32) + shapes::SIDES[i % 2]"));
    assert_offloaded(&project.cargo(&["run"], &[]), 99 * 99 + 6 + 4);
    assert_offloaded(&project.cargo(&["run", "--features", "fine", "--", "--target-dir"], &[]), 99 * 99 * 100 + 6 + 4);
    project.write("units/src/lib.rs", &units(2));
    assert_offloaded(&project.cargo(&["run"], &[]), 99 * 99 * 2 + 6 + 4);

    assert_offloaded(
        &project.cargo(&["run", "--config", "profile.dev.package.units.opt-level=3"], &[]),
        99 * 99 * 2 + 6 + 4,
    );
}

#[test]
fn the_library_of_an_example_and_a_test() {
    let project = project("own_library", 2024, "");
    let clear = "#[offload_rt::offload] pub fn clear(xs: &mut [u8]) { for x in xs { *x = 0; } }";
    project.write("src/lib.rs", &format!("pub fn cube(x: u32) -> u32 {{ x.pow(3) }}\n{clear}"));
    let source = program(
        "",
        "offload_rt::offload",
        "own_library::cube(i as u32) + u32::from(include_bytes!(\"../table\")[i % 2])",
    );
    project.write("table", "\x01\x02");
    project.write("examples/cubes.rs", &source);
    project.write("tests/cubes.rs", &source.replace("fn main", "#[test] fn main"));
    assert_offloaded(&project.cargo(&["run", "--example", "cubes"], &[]), 99 * 99 * 99 + 2);
    assert_offloaded(&project.cargo(&["test", "--test", "cubes", "--", "--nocapture"], &[]), 99 * 99 * 99 + 2);
}

#[test]
fn a_library_that_has_the_attribute_and_a_dependency() {
    let project = project("layered", 2024, "middle = { path = \"middle\" }");
    library(&project, "shapes", "", "pub fn area(side: u32) -> u32 { side * side }");
    let source = program("", "offload_rt::offload", "shapes::area(i as u32)").replace("fn main", "pub fn main");
    let manifest = format!("[dependencies]\nshapes = {{ path = \"../shapes\" }}\n{}", Project::dependency());
    library(&project, "middle", &manifest, &source);
    project.write("src/main.rs", "fn main() { middle::main() }");
    assert_offloaded(&project.cargo(&["run"], &[]), 99 * 99);
}

#[test]
fn a_body_that_cannot_be_had() {
    let project = project("no_body", 2024, "shapes = { path = \"shapes\" }");
    library(&project, "shapes", "", "pub fn area(side: u32) -> u32 { side * side }");
    project.write("src/main.rs", &program("", "offload_rt::offload", "shapes::area(i as u32)"));
    // What an alias stands for is not to be seen, so it is not run again.
    let alias = [("CARGO_ALIAS_GO", "run")];
    let message = "the body of `shapes::area` could not be had from its crate; `#[inline]` on it makes that available";
    assert!(project.try_cargo(&["go"], &alias).stderr.contains(message));
    library(&project, "shapes", "", "#[inline] pub fn area(side: u32) -> u32 { side * side }");
    assert_offloaded(&project.cargo(&["go"], &alias), 99 * 99);
}

#[test]
fn edition_2015_and_a_renamed_dependency() {
    let project = project("renamed", 2015, "");
    without_the_runtime(
        &project,
        &Project::dependency().replace("offload-rt = {", "fast = { package = \"offload-rt\","),
    );
    project.write("src/main.rs", &program("extern crate fast; use fast::offload;", "offload", "i as u32 * 2"));
    assert_offloaded(&project.cargo(&["run"], &[]), 198);
}

#[test]
fn a_crate_that_exports_the_attribute() {
    let project = project("exported", 2021, "");
    without_the_runtime(&project, "engine = { path = \"engine\" }");
    let source = "pub use offload_rt::offload; pub mod prelude { pub use offload_rt::offload as quick; }";
    library(&project, "engine", &format!("[dependencies]\n{}", Project::dependency()), source);
    for (head, attribute) in [("", "engine::offload(reassociate)"), ("use engine::prelude::*;", "quick")] {
        project.write("src/main.rs", &program(head, attribute, "i as u32 * 3"));
        assert_offloaded(&project.cargo(&["run"], &[]), 297);
    }
}

#[test]
fn a_macro_that_copies_the_attribute_to_a_function_of_its_own() {
    let project = project("copied", 2024, "binder = { path = \"binder\" }");
    let source = r#"use proc_macro::TokenStream;
        #[proc_macro_attribute]
        pub fn bind(_: TokenStream, item: TokenStream) -> TokenStream {
            let shim: TokenStream = "pub fn shim() {}".parse().unwrap();
            item.clone().into_iter().take(2).chain(shim).chain(item).collect()
        }"#;
    library(&project, "binder", "[lib]\nproc-macro = true", source);
    project.write("src/main.rs", &program("#[binder::bind]", "offload_rt::offload", "i as u32"));
    assert_offloaded(&project.cargo(&["run"], &[]), 99);
}

#[test]
fn the_process_is_left_alone() {
    let project = project("quiet", 2024, "rayon = \"1\"");
    let source = r#"
        #[offload_rt::offload]
        fn churn(xs: &mut [f32]) {
            for x in xs {
                *x = (0..2000).fold(*x, |x, _| x.sqrt() + 1.0);
            }
        }
        fn main() {
            (0..3).for_each(|_| churn(&mut vec![1.0; 1 << 16]));
            let threads = std::fs::read_dir("/proc/self/task").unwrap().count();
            rayon::ThreadPoolBuilder::new().build_global().unwrap();
            println!("{threads}");
        }"#;
    project.write("src/main.rs", source);
    let variables =
        [("OFFLOAD_DEVICE", "auto"), ("OFFLOAD_LOG", "0"), ("RAYON_NUM_THREADS", "5"), ("CUDA_VISIBLE_DEVICES", "")];
    let printed = project.cargo(&["run", "--quiet"], &variables);
    assert_eq!((&*printed.stdout, &*printed.stderr), ("6\n", ""));
}
