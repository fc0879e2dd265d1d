use offload_core::source::{ItemKind, Location, Namespace, Syntax};
use quote::ToTokens;

use crate::{Fixture, check, squeeze};

#[test]
fn finds_module_files() {
    let files = [
        ("src/lib.rs", "mod flat; mod deep; #[path = \"../else where/x.rs\"] mod moved; mod inline { pub mod leaf; }"),
        (
            "src/flat.rs",
            "pub mod sub; #[path = \"beside.rs\"] pub mod near; pub mod a { #[path = \"b.rs\"] pub mod c; }",
        ),
        ("src/flat/sub.rs", "pub fn f() {}"),
        ("src/beside.rs", "pub fn f() {}"),
        ("src/flat/a/b.rs", "pub fn f() {}"),
        ("src/deep/mod.rs", "pub mod r#type; #[cfg_attr(all(), path = \"real.rs\")] pub mod chosen;"),
        ("src/deep/type.rs", "pub fn r#match() {}"),
        ("src/deep/real.rs", "pub fn f() {}"),
        ("src/inline/leaf.rs", "pub fn f() {}"),
        ("else where/x.rs", "pub mod y; fn here() {}"),
        ("else where/y.rs", "pub fn f() {}"),
    ];
    Fixture::with_files(&files, "").check(&[
        "value crate::flat::sub::f = crate::flat::sub::f",
        "value crate::flat::near::f = crate::flat::near::f",
        "value crate::flat::a::c::f = crate::flat::a::c::f",
        "value super::deep::r#type::r#match = crate::deep::type::match",
        "value super::deep::chosen::f = crate::deep::chosen::f",
        "value super::inline::leaf::f = crate::inline::leaf::f",
        "value y::f = crate::moved::y::f",
    ]);
}

#[test]
fn reads_unusual_text() {
    for start in ["", "\u{feff}", "#!/usr/bin/env run {\r\n", "#! [allow(unused)]\r\n"] {
        let text = r###"/* } /* nested */ fn fake() {} */ const A: [char; 4] = ['}', '\'', '"', 'é']; // }
            const B: &str = r##"" }"# {"##; const C: &[u8] = br"\"; const D: &str = "\"}";
            fn größe<'a>(x: &'a u8) -> [u8; { 1 }] where for<'b> &'b u8: Into<Wide<{ 2 }>>, { 'x: loop { break 'x } }
            /* é */ fn here() {} pub(crate) const unsafe extern "C" fn last() {}"###;
        let fixture = Fixture::new(&format!("{start}{}", text.replace('\n', "\r\n")));
        fixture.check(&[
            "value größe = crate::größe",
            "value D = crate::D",
            "value last = crate::last",
            "value fake = ?",
        ]);
        assert_eq!(fixture.krate.location(fixture.function("here").unwrap()), Some(fixture.position("here")));
    }
}

#[test]
fn locates_methods_and_nested_functions() {
    let fixture = Fixture::new(
        "struct S<T>(T); fn helper() {} fn seen() {}
        fn outer() { let x = run(|| if a { fn helper() {} impl<T: Copy> S<T> { fn here() {} } }); { fn seen() {} } }",
    );
    let krate = &fixture.krate;
    let Ok(Syntax::Impl(header)) = krate.syntax(krate.owner(fixture.function("here").unwrap()).unwrap()) else {
        panic!()
    };
    assert_eq!(squeeze(header.to_token_stream()), "impl<T:Copy>S<T>{}");
    let line_of = |name| match krate.resolve_names(fixture.scope(), &[name], Namespace::Value).unwrap().def {
        offload_core::source::Def::Item(item) => krate.location(item).unwrap().line,
        other => panic!("{other:?}"),
    };
    assert_eq!((line_of("helper"), line_of("seen")), (2, 1));
}

#[test]
fn trusts_only_a_file_that_has_the_function() {
    let files = [
        ("lib.rs", "/// fn in_docs() {}\nfn real() {} #[path = \"t.rs\"] mod a; #[path = \"t.rs\"] mod b;"),
        ("t.rs", "fn twice() {}"),
        ("stray.rs", "fn stray() {}"),
    ];
    let fixture = Fixture::with_files(&files, "");
    assert!(fixture.function("real").is_ok());
    for name in ["in_docs", "twice", "stray"] {
        assert!(fixture.function(name).is_err(), "{name}");
    }
    assert!(fixture.krate.locate(&fixture.position("real"), "other").is_err());
    assert!(fixture.krate.locate(&Location { line: 99, ..fixture.position("real") }, "real").is_err());
}

#[test]
fn locates_a_function_that_a_macro_names() {
    let fixture = Fixture::new(
        "macro_rules! make { (fn $n:ident in $($m:ident)*) => { $(mod $m { fn $n() {} })* } }
        make!(fn once in a); make!(fn twice in b c);",
    );
    assert_eq!(fixture.full_name(fixture.function("once").unwrap()), "crate::a::once");
    assert!(fixture.function("twice").is_err());
}

#[test]
fn a_detached_scope_sees_only_other_crates() {
    let fixture = Fixture::new("fn helper() {} const N: u8 = 1;");
    let (krate, scope) = (&fixture.krate, fixture.krate.detached_scope());
    assert!(krate.resolve_names(scope, &["std", "cmp", "min"], Namespace::Value).is_ok());
    assert!(krate.resolve_names(scope, &["crate", "helper"], Namespace::Value).is_err());
    assert!(krate.resolve_pattern(scope, &syn::parse_quote!(N)).is_err());
    assert!(krate.resolve_names(krate.text_scope("fn own() {}"), &["own"], Namespace::Value).is_ok());
}

#[test]
fn cfg_removes_parts_of_items() {
    let fixture = Fixture::new(
        "struct S(#[cfg(test)] u8, pub (u8, u8), Map<u8, u8>); enum E { #[cfg(test)] A, B = 1 << 2, C { x: u8 } }
        fn here(#[cfg(test)] a: u8) {
            #[cfg(test)] let x = 1; #[cfg(not(test))] let x = 2; #[cfg(test)] { gone() } #[cfg(test)] x.f().g();
            match x { #[cfg_attr(all(), cfg(test))] 1 => {} _ => f(T { #[cfg(test)] a: 1 }, #[cfg(test)] 2) }
        }",
    );
    let krate = &fixture.krate;
    let names = |path| Vec::from_iter(krate.members(fixture.item(path)).unwrap().into_iter().map(|it| krate.name(it)));
    assert_eq!(
        (names("S"), names("E"), names("E::C")),
        (vec!["0".into(), "1".into()], vec!["B".into(), "C".into()], vec!["x".into()])
    );
    let Ok(Syntax::Struct(parsed)) = krate.syntax(fixture.item("S")) else { panic!() };
    assert_eq!(parsed.fields.len(), 2);
    assert_eq!(squeeze(fixture.body().1.to_token_stream()), "{#[cfg(not(test))]letx=2;matchx{_=>f(T{})}}");
}

#[test]
fn broken_modules_are_refused() {
    let files = [
        ("lib.rs", "mod missing; #[path = \"lib.rs\"] mod again; mod off; fn here() {}"),
        ("off.rs", "#![cfg(test)] fn f() {}"),
    ];
    Fixture::with_files(&files, "").check(&[
        "value missing::f = ?cannot be read",
        "value again::here = ?itself",
        "value off::f = ?",
    ]);
    let deep = format!("fn here() {{}} const C: u8 = {}1{};", "(".repeat(500), ")".repeat(500));
    let fixture = Fixture::new(&deep);
    let constant = fixture.krate.member(fixture.krate.root().unwrap(), "C").unwrap().unwrap();
    assert_eq!(fixture.krate.kind(constant), ItemKind::Const);
    assert!(fixture.krate.syntax(constant).is_err_and(|reason| reason.to_string().contains("nested")));
    check(&format!("fn here() {{}} {}{}", "mod m { ".repeat(500), "}".repeat(500)), &["type m::m = crate::m::m"]);
}

/// rustc reports what is wrong with such a crate, provided that the macro returns.
#[test]
fn survives_text_that_is_cut_off_anywhere() {
    let text = r##"use a::{b::*, self as c}; #[derive(Clone)] pub(in crate::a) struct S<T>(pub T); enum E { A(u8) = 1, }
        macro_rules! m { ($($n:ident),* ; $e:expr) => { $(const $n: char = $e;)* } } m!(é, B; '\'');
        extern crate x as y; impl<T> Drop for S<T> { fn drop(&mut self) { r#"é"#; /* */ } } #[cfg(any(a = "b"))] mod z;"##;
    let cuts = text.char_indices().flat_map(|(at, _)| [&text[..at], &text[at..]]);
    for cut in cuts {
        let fixture = Fixture::new(&format!("fn here() {{}} {cut}"));
        let krate = &fixture.krate;
        fixture.check(&["value here = crate::here"]);
        for item in krate.members(krate.root().unwrap()).into_iter().flatten().chain(krate.members_named("drop")) {
            _ = (krate.syntax(item), krate.members(item), krate.has_drop(item), krate.traits_in_scope(item.scope()));
        }
    }
}
