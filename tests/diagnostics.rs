//! A newcomer's mistakes, each with all that rustc prints. `TRYBUILD=overwrite` writes the `.stderr` files again.

#[test]
fn mistakes() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
