//! Builds as users make them: the dump, the cache, and the kinds of crate.

use std::fs;
use std::path::PathBuf;

use offload_suite::{Printed, Project};

const PROGRAM: &str = r#"mod helpers;

#[offload_rt::offload]
fn NAME(x: &[u32], y: &mut [u32]) {
    for i in 0..y.len() {
        y[i] = helpers::weight(x[i]);
    }
}

fn main() {
    let mut y = [0; 100];
    NAME(&[5; 100], &mut y);
    println!("{}", y[99]);
}
"#;

/// A program whose offloaded function has the package's name.
fn program(name: &str) -> Project {
    let project = Project::new(env!("CARGO_TARGET_TMPDIR"), name, 2024, "");
    project.write("src/main.rs", &PROGRAM.replace("NAME", name));
    project.write("src/helpers.rs", "pub fn weight(x: u32) -> u32 { x * 3 }");
    project
}

#[track_caller]
fn assert_launched(printed: &Printed, function: &str) {
    let launch = format!("offload: fn={function} device=cpu kernels=1 ");
    assert!(printed.stderr.contains(&launch), "{}", printed.stderr);
    assert!(!printed.stderr.contains("warning"), "{}", printed.stderr);
}

/// The cache's entries with the generated code of a function.
fn compiled(project: &Project, function: &str) -> Vec<(PathBuf, std::time::SystemTime)> {
    let files = fs::read_dir(project.product("deps/offload")).into_iter().flatten().flatten();
    let is_code = |text: String| text.contains(&format!(".entry {function}"));
    let files = files.filter(|file| fs::read_to_string(file.path()).is_ok_and(is_code));
    files.map(|file| (file.path(), file.metadata().unwrap().modified().unwrap())).collect()
}

fn forget(project: &Project, function: &str) {
    compiled(project, function).iter().for_each(|(file, _)| fs::remove_file(file).unwrap());
}

#[test]
fn setting_the_dump_folder_rebuilds_and_fills_it() {
    let project = program("dumped");
    project.cargo(&["build"], &[]);
    project.cargo(&["build"], &[("OFFLOAD_DUMP", "out")]);
    let read = |extension| fs::read_to_string(project.path(&format!("out/dumped.main.dumped.{extension}"))).unwrap();
    assert!(read("ptx").contains(".entry dumped"));
    assert!(read("ll").contains("define"));
    assert!(read("s").contains("%ymm"));
    assert!(read("ir/0.0-front.ir").contains("check Bounds"));
    assert!(!read("ir/0.2-model.ir").contains("check Bounds"));
    assert!(read("ir/0.6-gpu.ir").contains("launch") && read("ir/0.9-avx512.ir").contains("lanes"));

    let report = read("report");
    let (_, after_loop) = report.split_once("    5 |     for i in 0..y.len() {\n      |     ^^^^").expect(&report);
    assert!(after_loop.split("    6 |").next().unwrap().contains("parallel"), "{report}");
    assert!(report.contains("`x` (4 bytes an element) is read"), "{report}");
}

#[test]
fn only_a_change_to_the_kernels_compiles_them_again() {
    let project = program("cached");
    forget(&project, "cached");
    project.cargo(&["check"], &[]);
    assert_eq!(compiled(&project, "cached"), [], "cargo check generates no code");

    assert_eq!(project.cargo(&["run"], &[]).stdout, "15\n");
    let first = compiled(&project, "cached");
    project.write(
        "src/main.rs",
        &format!("// An edit elsewhere.\n{}", PROGRAM.replace("NAME", "cached").replace("[5;", "[6;")),
    );
    let printed = project.cargo(&["run"], &[]);
    assert_launched(&printed, "cached");
    assert_eq!((&*printed.stdout, first.len()), ("18\n", 1));
    assert_eq!(compiled(&project, "cached"), first);

    project.write("src/helpers.rs", "pub fn weight(x: u32) -> u32 { x * 4 }");
    assert_eq!(project.cargo(&["run"], &[]).stdout, "24\n");
    project.write("src/main.rs", &PROGRAM.replace("NAME", "cached").replace("offload]", "offload(arch = \"sm_90\")]"));
    project.cargo(&["build"], &[]);
    assert_eq!(compiled(&project, "cached").len(), 3);
}

#[test]
fn builds_are_reproducible() {
    let build = || {
        let project = program("repeated");
        forget(&project, "repeated");
        assert!(
            project
                .cargo(&["build", "--config", "profile.dev.package.repeated.incremental=false"], &[])
                .stderr
                .contains("Compiling repeated")
        );
        fs::read(project.product("repeated")).unwrap()
    };
    assert!(build() == build());
}

#[test]
fn files_saved_on_windows() {
    let project = program("windows");
    let saved = |text: &str| format!("\u{feff}// Größe\n{text}").replace('\n', "\r\n").replace("    ", "\t");
    project.write("src/main.rs", &saved(&PROGRAM.replace("NAME", "windows")));
    project.write("src/helpers.rs", &saved("pub fn weight(größe: u32) -> u32 {\n    größe * 3\n}\n"));
    assert_launched(&project.cargo(&["run"], &[("OFFLOAD_DUMP", "out")]), "windows");
    let report = fs::read_to_string(project.path("out/windows.main.windows.report")).unwrap();
    assert!(report.contains("| \tfor i in 0..y.len() {\n      | \t^^^"), "{report}");
}

const LIBRARY: &str = r#"
/// ```
/// #[offload_rt::offload]
/// fn clear(x: &mut [u32]) {
///     for v in x {
///         *v = 0;
///     }
/// }
///
/// let (mut x, cpu) = ([7; 100], offload_rt::Device::Cpu);
/// clear(&mut x);
/// let ((), reports) = offload_rt::record(|| offload_rt::with_device(cpu, || kernels::bump::<1>(&mut x)));
/// assert_eq!((x[99], reports[0].kernels), (1, 1));
/// ```
#[offload_rt::offload(types(BY = [1, 4]))]
#[inline]
pub fn bump<const BY: u32>(x: &mut [u32]) {
    for v in x {
        *v += BY;
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn exported() -> u32 {
    let mut x = [0; 100];
    bump::<2>(&mut x);
    x[0]
}
"#;

/// The program and the library have the very same region, which the assembler sees twice under LTO.
#[test]
fn a_workspace_with_a_library_doctests_and_lto() {
    let project = Project::new(env!("CARGO_TARGET_TMPDIR"), "workspace", 2024, "kernels = { path = \"kernels\" }");
    let package = "[package]\nname = \"kernels\"\nedition = \"2021\"\n[lib]\ncrate-type = [\"rlib\", \"cdylib\"]";
    project.write("kernels/Cargo.toml", &format!("{package}\n[dependencies]\n{}", Project::dependency()));
    project.write("kernels/src/lib.rs", LIBRARY);
    let twin = &LIBRARY[LIBRARY.find("\n#[offload").unwrap()..LIBRARY.find("#[unsafe").unwrap()];
    let main =
        "fn main() { let mut x = [0; 100]; bump::<3>(&mut x); kernels::bump::<4>(&mut x); println!(\"{}\", x[0]); }";
    project.write("src/main.rs", &format!("{twin}{main}"));

    let printed = project.cargo(&["run"], &[("CARGO_PROFILE_DEV_LTO", "true")]);
    assert_launched(&printed, "bump");
    assert_eq!(printed.stdout, "7\n");
    assert!(project.cargo(&["test", "--doc", "-p", "kernels"], &[]).stdout.contains("1 passed"));
    project.cargo(&["build", "-p", "kernels"], &[]);
    assert!(project.product("libkernels.so").exists());
}

const GENERIC: &str = r#"
pub struct Grid<'a, T, const N: usize>(pub &'a mut [[T; N]]);

impl<'a, T: Copy, const N: usize> Grid<'a, T, N> {
    #[offload_rt::offload(types(T = [u8, f32], N = [3], U = [u8]))]
    pub fn fill<U: Copy + Into<T>>(&mut self, value: U) {
        self.0.iter_mut().for_each(|row| *row = [value.into(); N]);
    }
}

#[offload_rt::offload]
pub fn unlisted<T: Copy>(x: &mut [T], value: T) {
    x.iter_mut().for_each(|it| *it = value);
}

#[offload_rt::offload]
pub fn smooth(x: &mut [f32]) {
    x.iter_mut().for_each(|it| *it *= 2.0);
    for i in 1..x.len() {
        x[i] += 0.5 * x[i - 1];
    }
}
"#;

#[test]
fn a_library_lists_the_instances_of_its_users_and_is_warned_of_what_stays_plain() {
    let project = Project::new(env!("CARGO_TARGET_TMPDIR"), "listed", 2024, "");
    project.write("src/lib.rs", &format!("#![deny(warnings)]{GENERIC}"));
    let calls = "listed::Grid(&mut [[0f32; 3]; 99]).fill(7u8); listed::Grid(&mut [[0f32; 4]; 99]).fill(7u8);";
    project.write("src/main.rs", &format!("fn main() {{ {calls} }}"));
    let printed = project.cargo(&["run"], &[]).stderr;
    for expected in [
        "fn=fill device=cpu kernels=1",
        "fn=fill device=plain kernels=0 to_device=0 to_host=0 reason=\"no kernel was compiled for this instance",
        "`unlisted::_::NOT_OFFLOADED`: this generic function has no kernels",
        "`smooth::_::NOT_OFFLOADED`: iteration `i = 1` writes an element of `x` that iteration `i = 2` reads",
    ] {
        assert!(printed.contains(expected), "{expected}\n{printed}");
    }
}

#[test]
fn a_constant_that_differs_in_each_compilation_gives_no_wrong_result() {
    let project = Project::new(env!("CARGO_TARGET_TMPDIR"), "fickle", 2024, "pid = { path = \"pid\" }");
    project.write("pid/Cargo.toml", "[package]\nname = \"pid\"\nedition = \"2024\"\n[lib]\nproc-macro = true");
    let expansion = "std::process::id().to_string().parse().unwrap()";
    let header = "use proc_macro::TokenStream; #[proc_macro] pub fn pid(_: TokenStream) -> TokenStream";
    project.write("pid/src/lib.rs", &format!("{header} {{ {expansion} }}"));
    let function = |name: &str, value: &str| {
        format!("#[offload_rt::offload] fn {name}(x: &mut [u32]) {{ x.iter_mut().for_each(|it| *it += {value}); }}\n")
    };
    let main = "fn main() { let mut x = [0; 100]; fickle(&mut x); steady(&mut x); println!(\"{}\", x[99] - PID); }";
    let items = [function("fickle", "PID"), function("steady", "7")].concat();
    project.write("src/main.rs", &format!("const PID: u32 = pid::pid!();\n{items}{main}"));
    let printed = project.cargo(&["run"], &[]);
    assert_eq!(printed.stdout, "7\n");
    assert!(printed.stderr.contains("a procedural macro gives it other constants"), "{}", printed.stderr);
    assert!(printed.stderr.contains("fn=steady device=cpu kernels=1"), "{}", printed.stderr);
}

/// The files in `tests/ui/own` are wrong with or without the attribute, and rustc must say the same about both.
#[test]
fn a_users_own_error_is_all_that_is_shown() {
    let project = Project::new(env!("CARGO_TARGET_TMPDIR"), "mistaken", 2024, "");
    let errors = |command, source: &str| {
        project.write("src/main.rs", source);
        let printed = project.try_cargo(&[command, "-q", "--message-format=short"], &[]);
        let lines = printed.stderr.lines().filter(|line| line.starts_with("src/"));
        lines.map(String::from).collect::<Vec<_>>()
    };
    for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/ui/own")).unwrap() {
        let path = file.unwrap().path();
        let source = fs::read_to_string(&path).unwrap();
        let expected = errors("check", &source.replace("#[offload]", "").replace("use offload_rt::offload;", ""));
        assert_eq!((expected.len(), &errors("check", &source)), (1, &expected), "{path:?}");
        assert_eq!(errors("build", &source), expected, "{path:?}");
    }
}
