use offload_core::source::{Compilation, Edition};

use crate::Fixture;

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
    assert_eq!((found.crate_name.as_deref(), found.edition), (Some("demo"), Edition::E2021));
    assert_eq!(Vec::from_iter(&found.externs), ["log", "proc_macro", "rayon"]);
    assert!(found.emits_code && found.targets_host());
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
    let fixture = Fixture::with_files(&[("args", "my dir/a.rs\r\n-C\r\nopt-level=3\r\n")], "");
    let found = Compilation::from_args(["rustc".into(), format!("@{}/args", fixture.folder.display())]).unwrap();
    assert_eq!((found.root.as_deref(), found.overflow_checks), (Some("my dir/a.rs".as_ref()), false));
}

#[test]
fn evaluates_cfg() {
    for (line, predicate, expected) in [
        ("rustc --cfg feature=\"a\"", "feature = \"a\"", Some(true)),
        ("rustc --cfg feature=\"a\"", "any(feature = \"b\", feature, test)", Some(false)),
        ("rustc --test", "all(test, debug_assertions, not(false), panic = r\"unwind\",)", Some(true)),
        ("rustc -O -Cpanic=abort", "any(debug_assertions, panic = \"unwind\", doc, clippy)", Some(false)),
        ("clippy-driver", "clippy", Some(true)),
        ("rustdoc", "doc", Some(true)),
        ("rustc", "all(unix, target_pointer_width = \"64\")", Some(cfg!(all(unix, target_pointer_width = "64")))),
        ("rustc --target wasm32-wasip1", "unix", None),
        ("rustc -Ctarget-cpu=native", "target_feature = \"avx2\"", None),
        ("rustc -Ctarget-cpu=native", "all(target_feature = \"avx2\", test)", Some(false)),
        ("rustc", "version(\"1.80\")", None),
    ] {
        let item: syn::ItemFn = syn::parse_str(&format!("#[cfg({predicate})] fn f() {{}}")).unwrap();
        assert_eq!(parse(line).is_enabled(&item.attrs).ok(), expected, "{line}: {predicate}");
    }
}
