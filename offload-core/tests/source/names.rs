use crate::{Fixture, assert_answer, check};

#[test]
fn follows_imports() {
    check(
        "mod a { pub fn f() {} pub struct T; pub mod b { pub use super::f as g; pub fn f() {} } pub enum E { X, Y {} } }
        use a::{b::{self, g as h}, E::{self as Kind, X}}; use ::core::cmp::min; extern crate alloc as heap;
        mod same { pub fn same() {} } use same::same; type Alias = Kind;
        fn here() {}",
        &[
            "value h = crate::a::f",
            "value b::f = crate::a::b::f",
            "value self::b::g = crate::a::f",
            "value X = crate::a::E::X",
            "type Kind::Y = crate::a::E::Y",
            "value Kind::new = crate::a::E+1",
            "value Alias::X = crate::Alias+1",
            "value a::T = crate::a::T",
            "value min = std::cmp::min",
            "value heap::vec::Vec::<u8>::new = std::vec::Vec::new",
            "value same = crate::same::same",
            "type same = crate::same",
            "value f = ?not found",
        ],
    );
}

#[test]
fn knows_the_preludes() {
    check(
        "use std::f32; mod u8 { pub fn own() {} } struct Box; fn here() {}",
        &[
            "type Vec<u8> = std::vec::Vec",
            "value Some = std::option::Option::Some",
            "value Option::None = std::option::Option::None",
            "type Box = crate::Box",
            "type f32 = f32",
            "value f32::sqrt = f32+1",
            "value f32::consts::PI = std::f32::consts::PI",
            "type u8 = u8",
            "value u8::own = crate::u8::own",
            "value u8::MAX = u8+1",
            "type core::primitive::i64 = i64",
            "macro assert = std::assert",
            "macro core::assert = std::assert",
            "value rayon::join = rayon::join",
        ],
    );
}

#[test]
fn inner_names_shadow_outer_ones() {
    check(
        "mod a { pub fn f() {} pub fn g() {} pub fn h() {} pub fn drop() {} } mod b { pub fn g() {} pub fn k() {} }
        mod c { pub fn k() {} } use a::*; fn f() {} struct h {} fn k() {}
        fn here() { use b::*; use c::k; }",
        &[
            "value f = crate::f",
            "value g = crate::b::g",
            "value h = crate::a::h",
            "type h = crate::h",
            "value k = crate::c::k",
            "value drop = crate::a::drop",
            "value self::k = crate::k",
        ],
    );
    check("fn f() {} mod m { fn here() {} }", &["value f = ?not found", "value super::f = crate::f"]);
}

#[test]
fn globs_import_only_what_is_visible() {
    check(
        "mod a { fn drop() {} pub(super) fn up() {} use super::b::*; pub use super::c::*; fn hides() {}
            pub mod deep { pub(in crate::a) fn size_of() {} pub(crate) fn wide() {} } pub use deep::*; }
        mod b { pub fn private_glob() {} } mod c { pub fn public_glob() {} pub fn hides() {} }
        use a::*; use Colour::*; enum Colour { Red }
        mod user { use super::*; fn here() {} }",
        &[
            "value drop = std::mem::drop",
            "value size_of = std::mem::size_of",
            "value up = crate::a::up",
            "value wide = crate::a::deep::wide",
            "value public_glob = crate::c::public_glob",
            "value private_glob = ?not found",
            "value hides = ?not found",
            "value Red = crate::Colour::Red",
        ],
    );
}

#[test]
fn a_private_field_hides_the_constructor_from_a_glob() {
    check(
        "mod a { pub struct Open(pub u8); pub struct Shut(u8); } fn Shut() {} fn here() { use a::*; }",
        &["value Open = crate::a::Open", "type Shut = crate::a::Shut", "value Shut = crate::Shut"],
    );
}

#[test]
fn globs_resolve_through_each_other_in_any_order() {
    check(
        "use Kind::*; use inner::*; use outer::*; use crate::top::*;
        mod top { pub mod outer { pub mod inner { pub enum Kind { Deep } } } } fn here() {}",
        &["value Some = std::option::Option::Some", "value Deep = crate::top::outer::inner::Kind::Deep"],
    );
}

#[test]
fn cycles_end() {
    let modules = (0..30).map(|i| format!("pub mod m{i} {{ pub use crate::*; pub fn f{i}() {{}} }} pub use m{i}::*;"));
    check(
        &format!("{} use x as y; use y as x; fn here() {{}}", String::from_iter(modules)),
        &["value m3::f29 = crate::m29::f29", "value Some = std::option::Option::Some", "value x = ?"],
    );
    let globs = String::from_iter((0..30).map(|i| format!("use nowhere{i}::*;")));
    check(&format!("{globs} fn here() {{}}"), &["value f = ?nowhere0::*", "value here = crate::here"]);
}

#[test]
fn outside_globs() {
    check(
        "use rayon::prelude::*; use std::ops::*; use std::io::*; const PI: f32 = 3.0; fn own() {}
        fn here() { use std::f32::consts::*; }",
        &[
            "value PI = std::f32::consts::PI",
            "type Add = std::ops::Add",
            "value own = crate::own",
            "type Vec = std::vec::Vec",
            "type Result = std::io::Result",
            "type Cursor = ?std::io::*",
        ],
    );
    check(
        "use other::*; use a::*; mod a { pub fn f() {} } fn own() {} use std::vec::Vec; fn here() {}",
        &[
            "value own = crate::own",
            "value f = crate::a::f",
            "type Vec = std::vec::Vec",
            "type f32 = f32",
            "value std::mem::swap = std::mem::swap",
            "macro assert = std::assert",
            "value Some = std::option::Option::Some",
            "type Result = ?other::*",
        ],
    );
    check("fn own() {} fn here() { use other::*; }", &["value own = ?other::*", "value crate::own = crate::own"]);
}

#[test]
fn cfg_chooses() {
    let text = "#[cfg(feature = \"a\")] use a::f; #[cfg(not(feature = \"a\"))] use b::f;
        mod a { pub fn f() {} } mod b { pub fn f() {} } #[test] fn drop() {}
        #[cfg(target_feature = \"avx2\")] fn simd() {} #[cfg(not(target_feature = \"avx2\"))] fn simd() {} fn here() {}";
    Fixture::with_files(&[("lib.rs", text)], "").check(&["value f = crate::b::f", "value drop = std::mem::drop"]);
    Fixture::with_files(&[("lib.rs", text)], "--cfg feature=\"a\" -Ctarget-cpu=native")
        .check(&["value f = crate::a::f", "value simd = ?cannot be decided"]);
}

#[test]
fn unexpanded_macros_hide_only_what_they_could_change() {
    for (line, reason) in [
        ("other::make!();", "other::make!"),
        ("#[derive(other::Build)] struct S;", "Build"),
        ("#[other::wrap] fn w() {}", "wrap"),
    ] {
        check(
            &format!("mod a {{ pub fn f() {{}} }} use a::*; fn own() {{}} {line} fn here() {{}}"),
            &[
                &format!("value f = ?{reason}"),
                "value a::f = crate::a::f",
                "value own = crate::own",
                "type Vec = std::vec::Vec",
                "type f32 = f32",
            ],
        );
    }
    check(
        "other::make!(Vec, f64); other::make! { type f32 = f64; } fn here() {}",
        &["type Vec = ?", "type f32 = ?", "type f64 = f64"],
    );
    check("fn own() {} fn here() { other::make!(); }", &["value own = ?other::make!"]);
    check(
        "#[other::wrap] fn f() {} #[other::wrap] mod m { pub fn g() {} } fn here() {}",
        &["value f = ?wrap", "value m::g = ?wrap"],
    );
}

#[test]
fn common_macros_are_harmless() {
    check(
        "#[macro_use] extern crate log; use serde::Serialize; use offload_rt::offload;
        mod a { pub fn f() {} pub const KEY: u8 = 0; } use a::*;
        #[derive(Clone, Debug, Default, Serialize, serde::Deserialize, offload_rt::Offload)] #[serde(default)] #[repr(C)]
        struct S { #[serde(skip)] x: u8 }
        thread_local! { static KEY: u8 = 1; }
        #[offload(best_effort)] #[inline(always)] #[rustfmt::skip] #[unsafe(no_mangle)] fn g() {}
        fn here() { println!(); info!(\"a\"); log::warn!(\"b\"); }",
        &["value f = crate::a::f", "type S = crate::S", "value g = crate::g", "value KEY = ?thread_local"],
    );
}

#[test]
fn own_macros_make_items() {
    let files = [
        (
            "lib.rs",
            "macro_rules! make { ($($(#[$a:meta])* $v:vis $n:ident : $t:ty = $e:expr),* $(,)?) => { $($(#[$a])* $v const $n: $t = $e;)* } }
            macro_rules! chain { () => {}; ($n:ident $($r:ident)*) => { fn $n() {} chain!($($r)*); } }
            macro_rules! forever { () => { forever!(); forever!(); } }
            macro_rules! define { ($n:ident) => { macro_rules! $n { ($m:ident) => { mod $m; } } } }
            mod a { make! { pub A: u8 = 1, #[cfg(test)] pub B: Vec<u8> = f(1, 2), HIDDEN: u8 = 3 } }
            mod b { pub fn two() {} } use {a::*, b::*}; chain!(one two); define!(module); module!(sub);
            mod endless { forever!(); }",
        ),
        ("sub.rs", "use super::*; fn here() { chain!(one); }"),
    ];
    Fixture::with_files(&files, "").check(&[
        "value A = crate::a::A",
        "value B = ?not found",
        "value HIDDEN = ?not found",
        "value two = crate::two",
        "value one = crate::sub::one",
        "value endless::f = ?forever",
    ]);
}

#[test]
fn included_files_and_cfg_if_make_items() {
    let files = [
        (
            "lib.rs",
            "include!(\"gen/table.rs\"); mod a { pub fn f() {} } mod b { pub fn f() {} }
            cfg_if::cfg_if! { if #[cfg(test)] { use a::f; } else if #[cfg(all())] { use b::f; } else { use a::f; } }",
        ),
        ("gen/table.rs", "const TABLE: u8 = 1; mod sub; fn here() {}"),
        ("gen/sub.rs", "pub fn g() {}"),
    ];
    Fixture::with_files(&files, "--extern cfg_if").check(&[
        "value TABLE = crate::TABLE",
        "value f = crate::b::f",
        "value sub::g = crate::sub::g",
    ]);
    check("include!(\"lib.rs\"); fn here() {}", &["value f = ?"]);
}

#[test]
fn the_2015_edition_imports_from_the_root() {
    let text = "mod a { pub fn f() {} } mod m { mod a { pub fn f() {} } use a::f; use std::cmp::min; fn here() {} }";
    Fixture::with_files(&[("lib.rs", text)], "--edition 2015").check(&[
        "value f = crate::a::f",
        "value a::f = crate::m::a::f",
        "value ::a::f = crate::a::f",
        "value min = std::cmp::min",
    ]);
}

#[test]
fn patterns_bind_or_match() {
    let fixture =
        Fixture::new("use other::*; use Option::None; const low: u8 = 0; struct Unit; fn f() {} fn here() {}");
    for (name, expected) in
        [("x", "binds"), ("f", "binds"), ("low", "matches"), ("Unit", "matches"), ("N", "?other::*")]
    {
        let found = fixture.krate.resolve_pattern(fixture.scope(), &syn::parse_str(name).unwrap());
        assert_answer(found.map(|def| def.map_or("binds", |_| "matches").into()), expected, name);
    }
}
