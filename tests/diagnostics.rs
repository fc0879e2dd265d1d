//! A newcomer's mistakes, each with all that rustc prints. `TRYBUILD=overwrite` writes the `.stderr` files again.

#[test]
fn mistakes() {
    let cases = trybuild::TestCases::new();
    // With a case that must run, trybuild builds them all. `cargo check` would analyse no loop.
    cases.pass("tests/ui/right/*.rs");
    cases.compile_fail("tests/ui/*.rs");
}
