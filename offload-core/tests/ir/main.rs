//! The IR's verifier, its text form and `simplify`, on the files beside this one.
//!
//! | Folder | A file holds |
//! |---|---|
//! | `verify` | `// form: NAME` and a sound region. `//! STATEMENT => WORDS` is a line that would make it unsound there, with words of the error. |
//! | `simplify` | A region, the line `// becomes`, and the text of the result. |
//! | `steps` | A case for `src/transform/tests.rs`. |
//! | `text` | A region as it is printed, sound or not. |

use std::fs;
use std::path::Path;

use offload_core::ir::{Expr, Form, Region, Stmt, Ty, parse, verify};
use offload_core::simplify;

/// The name and the text of each file in `folder`.
fn files(folder: &str) -> Vec<(String, String)> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/ir").join(folder)).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    let files = Vec::from_iter(paths.map(|path| (path.display().to_string(), fs::read_to_string(path).unwrap())));
    assert!(!files.is_empty());
    files
}

fn parsed(name: &str, text: &str) -> Region {
    parse(text).unwrap_or_else(|error| panic!("{name}: {error}"))
}

fn assert_reads_back(name: &str, region: &Region) {
    assert_eq!(format!("{:#?}", parsed(name, &region.to_string())), format!("{region:#?}"), "{name}");
}

#[test]
fn the_verifier_refuses_each_broken_rule_and_nothing_else() {
    for (name, text) in files("verify") {
        let forms = [Form::Source, Form::Model, Form::Schedule, Form::Program];
        let form = forms.into_iter().find(|form| text.starts_with(&format!("// form: {form:?}\n"))).expect(&name);
        assert_eq!(verify(&parsed(&name, &text), form), Ok(()), "{name}");

        let lines = Vec::from_iter(text.lines());
        let faults = lines.iter().enumerate().filter_map(|(at, line)| Some((at, line.trim().strip_prefix("//! ")?)));
        for (at, fault) in faults {
            let name = format!("{name}:{}", at + 1);
            let (line, words) = fault.split_once(" => ").expect(&name);
            let region = parsed(&name, &[&lines[..at], &[line], &lines[at + 1..]].concat().join("\n"));
            let error = verify(&region, form).expect_err(&name);
            assert!(error.contains(words), "{name}: {error}");
            assert_reads_back(&name, &region);
        }
    }
}

#[test]
fn simplify_gives_the_expected_text() {
    for (name, text) in files("simplify") {
        let (before, after) = text.split_once("// becomes\n").expect(&name);
        let mut region = parsed(&name, before);
        assert_eq!(verify(&region, Form::Source), Ok(()), "{name}");
        simplify::run(&mut region);
        assert_eq!(verify(&region, Form::Source), Ok(()), "{name}");
        assert!(region.to_string() == after, "{name} becomes\n{region}");
    }
}

#[test]
fn text_is_printed_as_it_was_read() {
    for (name, text) in files("text") {
        assert_eq!(parsed(&name, &text).to_string(), text, "{name}");
    }
}

#[test]
fn every_bit_of_a_constant_and_every_character_of_a_name_survives() {
    let mut region = Region::default();
    for ty in Ty::ALL {
        let top = 1 << (ty.bits() - 1);
        for bits in [0, 1, top, top - 1, ty.mask(), ty.mask() / 3, 0x7f80_0000 & ty.mask(), u128::MAX] {
            let var = region.new_var("a \"b\" \\n\n\\\" // größe\\", ty);
            region.body.push(Stmt::Let(var, Expr::Const(ty, bits)));
        }
    }
    assert_reads_back("constants", &region);
}

#[test]
fn a_syntax_error_has_its_line() {
    let error = |body: &str| parse(&format!("region variables 1 labels 0 buffers 0;\n\n{body}")).unwrap_err();
    assert_eq!(error("let v0: u8 = 256_u8;"), "line 3: expected an expression at `256_u8;`");
    assert_eq!(error("v0 = true;"), "line 3: expected a variable with its type at `v0 = true;`");
    assert_eq!(error("let v0: u8 = Add(1_u8);"), "line 3: expected 2 operands at `);`");
    assert_eq!(error("loop {\n"), "line 4: expected a statement at the end");
}
