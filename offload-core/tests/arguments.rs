//! How rustc's command line is read.

use offload_core::config::compilation::Compilation;

fn parse(line: &str) -> Compilation {
    Compilation::from_args(line.split_whitespace()).unwrap()
}

#[test]
fn reads_a_cargo_command_line() {
    let found = parse(
        "/bin/rustc --crate-name demo --edition=2021 src/main.rs --error-format=json --crate-type bin \
         --emit=dep-info,link -C embed-bitcode=no --cfg feature=\"fast\" --check-cfg cfg(docsrs,test) --out-dir out \
         -L dependency=deps --extern rayon=deps/librayon.rlib --extern priv,noprelude:log=a:b --extern proc_macro",
    );
    assert_eq!(found.root.as_deref(), Some("src/main.rs".as_ref()));
    assert_eq!(found.crate_name.as_deref(), Some("demo"));
    let kept = found.arguments_but_outputs().join(" ");
    assert!(
        kept.contains("--cfg feature=\"fast\"") && kept.contains("--extern proc_macro") && !kept.contains("--emit")
    );
    assert!(found.emits_code);
}

#[test]
fn the_target_names_the_processor() {
    use offload_core::config::Processor::{Arm, X86};
    for (target, processor) in [
        ("x86_64-unknown-linux-musl", Some(X86)),
        ("aarch64-unknown-linux-gnu", Some(Arm)),
        ("x86_64-unknown-linux-gnux32", None),
        ("aarch64_be-unknown-linux-gnu", None),
        ("aarch64-linux-android", None),
        ("aarch64-apple-darwin", None),
    ] {
        assert_eq!(Compilation::from_args(["rustc", "--target", target]).unwrap().processor(), processor, "{target}");
    }
}

#[test]
fn checks_follow_the_profile() {
    for (flags, debug_assertions, overflow_checks) in [
        ("", true, true),
        ("-O", false, false),
        ("-gO", false, false),
        ("-C opt-level=0", true, true),
        ("-Copt-level=s", false, false),
        ("--codegen opt_level=1", false, false),
        ("-O -C opt-level=0", true, true),
        ("-C opt-level=0 -O", false, false),
        ("-O -C debug-assertions", true, true),
        ("-O --codegen=debug-assertions=yes -C overflow-checks=off", true, false),
        ("-C debug-assertions=n", false, false),
        ("-O -C overflow-checks=true", false, true),
        ("-C overflow-checks=on -C overflow_checks=no", true, false),
        ("-o -O", true, true),
    ] {
        let found = parse(&format!("rustc a.rs {flags}"));
        assert_eq!((found.debug_assertions, found.overflow_checks), (debug_assertions, overflow_checks), "{flags}");
    }
}

#[test]
fn tells_checking_from_building() {
    for (line, emits_code) in [
        ("rustc a.rs", true),
        ("rustc a.rs --emit=dep-info,metadata", false),
        ("rustc a.rs --emit metadata=m --emit asm", true),
        ("clippy-driver /bin/rustc a.rs --emit=dep-info,metadata", false),
        ("rustdoc a.rs --document-private-items", false),
    ] {
        let found = parse(line);
        assert_eq!((found.emits_code, found.root.as_deref()), (emits_code, Some("a.rs".as_ref())), "{line}");
    }
}

#[test]
fn an_editor_is_not_a_compiler() {
    assert!(Compilation::from_args(["/libexec/rust-analyzer-proc-macro-srv"]).is_none());
    assert!(Compilation::current().is_none());
    assert_eq!(parse("rustc - --edition 2018").root, None);
}

#[test]
fn expands_argument_files() {
    let file = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("arguments");
    std::fs::write(&file, "my dir/a.rs\r\n-C\r\nopt-level=3\r\n").unwrap();
    let found = Compilation::from_args(["rustc".into(), format!("@{}", file.display())]).unwrap();
    assert_eq!((found.root.as_deref(), found.overflow_checks), (Some("my dir/a.rs".as_ref()), false));
}
