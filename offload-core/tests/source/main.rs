//! `offload_core::source` on small crates in temporary folders. Questions are asked from the body of `fn here`.

mod arguments;
mod files;
mod impls;
mod macros;
mod names;

use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};

use offload_core::source::{Compilation, Crate, Def, ItemId, Location, Namespace, Scope, Syntax, Unknown};

struct Fixture {
    folder: PathBuf,
    files: Vec<(String, String)>,
    krate: Crate,
}

impl Fixture {
    fn new(text: &str) -> Fixture {
        Fixture::with_files(&[("lib.rs", text)], "")
    }

    /// The first file is the root.
    fn with_files(files: &[(&str, &str)], flags: &str) -> Fixture {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let name = format!("offload source {} {}", std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed));
        let folder = std::env::temp_dir().join(name);
        for (path, text) in files {
            std::fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
            std::fs::write(folder.join(path), text).unwrap();
        }
        let root = folder.join(files[0].0);
        let externs = ["offload_rt", "rayon", "serde", "log", "other"].map(|name| format!("--extern={name}"));
        let args = ["rustc", "--edition=2024", root.to_str().unwrap()].into_iter();
        let args = args.chain(externs.iter().map(String::as_str)).chain(flags.split_whitespace());
        let krate = Crate::new(Compilation::from_args(args).unwrap());
        Fixture { folder, files: files.iter().map(|&(path, text)| (path.into(), text.into())).collect(), krate }
    }

    /// Where rustc would say that the name of the first `fn name` is.
    fn position(&self, name: &str) -> Location {
        let needle = format!("fn {name}");
        let (path, text) = self.files.iter().find(|(_, text)| text.contains(&needle)).unwrap();
        let before = text[..text.find(&needle).unwrap() + 3].trim_start_matches('\u{feff}');
        let column = before.rsplit('\n').next().unwrap().chars().count() + 1;
        Location { file: self.folder.join(path), line: before.split('\n').count(), column }
    }

    fn function(&self, name: &str) -> Result<ItemId, Unknown> {
        self.krate.locate(&self.position(name), name.trim_start_matches("r#"))
    }

    fn body(&self) -> (Scope, syn::Block) {
        let here = self.function("here").unwrap();
        let Ok(Syntax::Fn { body: Some(body), .. }) = self.krate.syntax(here) else { panic!("`here` has no body") };
        (self.krate.block_scope(here.scope(), &body.stmts), body)
    }

    fn scope(&self) -> Scope {
        self.body().0
    }

    fn item(&self, path: &str) -> ItemId {
        match self.def(path) {
            Def::Item(item) => item,
            other => panic!("`{path}` is {other:?}"),
        }
    }

    fn def(&self, path: &str) -> Def {
        self.krate.resolve(self.scope(), &syn::parse_str(path).unwrap(), Namespace::Type).unwrap().def
    }

    /// An item by its modules and its own name.
    fn full_name(&self, item: ItemId) -> String {
        let name = self.krate.name(item);
        let module = self.krate.module_of(item.scope());
        let outer = match self.krate.owner(item) {
            _ if name.is_empty() => return "crate".into(),
            Some(owner) => owner,
            None if module != item => module,
            None => match self.krate.resolve_names(item.scope(), &["super"], Namespace::Type).unwrap().def {
                Def::Item(parent) => parent,
                other => panic!("`{name}` is in {other:?}"),
            },
        };
        format!("{}::{name}", self.full_name(outer))
    }

    /// Each case is `type|value|macro path = answer`. The answer is a full path, with `+n` for segments that are left
    /// over, or `?` and a part of the reason for refusing.
    #[track_caller]
    fn check(&self, cases: &[&str]) {
        for case in cases {
            let (question, expected) = case.split_once(" = ").unwrap();
            let (namespace, path) = match question.split_once(' ').unwrap() {
                ("type", path) => (Namespace::Type, path),
                ("value", path) => (Namespace::Value, path),
                (_, path) => (Namespace::Macro, path),
            };
            let answer = self.krate.resolve(self.scope(), &syn::parse_str(path).unwrap(), namespace).map(|found| {
                let name = match found.def {
                    Def::Item(item) => self.full_name(item),
                    Def::Primitive(primitive) => primitive.name().into(),
                    Def::External(path) => path.to_string(),
                };
                if found.rest == 0 { name } else { format!("{name}+{}", found.rest) }
            });
            assert_answer(answer, expected, question);
        }
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        _ = std::fs::remove_dir_all(&self.folder);
    }
}

#[track_caller]
fn assert_answer(answer: Result<String, Unknown>, expected: &str, question: &str) {
    match (answer, expected.strip_prefix('?')) {
        (Ok(answer), None) => assert_eq!(answer, expected, "{question}"),
        (Err(reason), Some(part)) => assert!(reason.to_string().contains(part), "{question}: {reason}"),
        (answer, _) => panic!("{question}: expected {expected}, got {answer:?}"),
    }
}

#[track_caller]
fn check(text: &str, cases: &[&str]) {
    Fixture::new(text).check(cases);
}

/// Tokens without the spaces, which printing chooses freely.
fn squeeze(tokens: impl ToString) -> String {
    tokens.to_string().split_whitespace().collect()
}
