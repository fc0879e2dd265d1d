use offload_core::source::{Def, Syntax};

use crate::Fixture;

#[test]
fn finds_members_anywhere() {
    let fixture = Fixture::new(
        "struct S; trait Shape { fn area(&self) -> u8 { 0 } const SIDES: u8; }
        mod far { use crate::Shape as Renamed; impl Renamed for super::S { fn area(&self) -> u8 { 1 } } }
        macro_rules! method { ($n:ident) => { fn $n(&self) {} } }
        macro_rules! implement { ($tr:path, $t:ty) => { impl $tr for $t { method!(area); } } }
        macro_rules! indirect { () => { implement!(Shape, u16); } }
        implement!(self::Shape, Vec<u8>);
        const _: () = { impl S { fn area(&self) {} } };
        fn elsewhere() { if true { indirect!(); } }
        #[cfg(test)] impl S { fn area() {} }
        fn here() {}",
    );
    let (krate, shape) = (&fixture.krate, fixture.def("Shape"));
    let members = krate.members_named("area");
    assert_eq!(members.len(), 5);
    assert!(members.iter().all(|&member| matches!(krate.syntax(member), Ok(Syntax::Fn { body: Some(_), .. }))));
    let impls = krate.impls_of_trait(&shape);
    assert_eq!(impls.len(), 3);
    for imp in impls {
        assert_eq!(krate.trait_of(imp), Ok(Some(shape.clone())));
        assert_eq!(krate.owner(krate.member(imp, "area").unwrap().unwrap()), Some(imp));
        assert!(matches!(krate.syntax(imp), Ok(Syntax::Impl(_))));
    }
    let sides = krate.member(fixture.item("Shape"), "SIDES").unwrap().unwrap();
    assert!(matches!(krate.syntax(sides), Ok(Syntax::Const { value: None, .. })));
}

#[test]
fn tells_trait_impls_from_inherent_ones() {
    let fixture = Fixture::new(
        "use std::ops::*; struct S<T>(T);
        impl<T: Fn() -> u8> Mul<S<T>> for f32 {} impl<'a> ::core::ops::Mul for &'a S<u8> {}
        impl<T> S<T> where for<'a> &'a T: Mul { fn own() {} } impl dyn Mul { fn own() {} } fn here() {}",
    );
    let krate = &fixture.krate;
    assert_eq!(krate.impls_of_trait(&fixture.def("Mul")).len(), 2);
    let traits = krate.members_named("own").into_iter().map(|own| krate.trait_of(krate.owner(own).unwrap()));
    assert_eq!(Vec::from_iter(traits), [Ok(None), Ok(None)]);
}

#[test]
fn an_impl_in_a_block_is_found_once() {
    let fixture = Fixture::new("struct S; fn here() { struct Local; impl Local { fn f() {} } impl S { fn g() {} } }");
    let (krate, local) = (&fixture.krate, fixture.def("Local"));
    assert_eq!(krate.members_named("g").len(), 1);
    let [f] = krate.members_named("f")[..] else { panic!() };
    assert_eq!(krate.resolve_names(f.scope(), &["Local"], offload_core::source::Namespace::Type).unwrap().def, local);
}

#[test]
fn knows_the_traits_in_scope() {
    let fixture = Fixture::new(
        "mod t { pub trait Named {} pub trait Nameless {} pub trait Absent {} pub trait Implemented {} }
        mod g { pub trait Globbed {} trait Private {} pub trait Shadowed {} }
        use t::{Named, Nameless as _}; use g::*; struct Shadowed; use rayon::prelude::*; use other::{Ext, function};
        impl t::Implemented for u8 { fn here() { trait Local {} } }",
    );
    let traits = fixture.krate.traits_in_scope(fixture.scope());
    let mut own = Vec::from_iter(traits.own.iter().map(|&item| fixture.krate.name(item)));
    own.sort();
    assert_eq!(own, ["Globbed", "Implemented", "Local", "Named", "Nameless"]);
    let has = |path| traits.outside.iter().any(|found| found.is(path));
    assert!(has("other::Ext") && has("rayon::prelude::ParallelSlice") && !has("other::function"));
    assert_eq!(traits.hidden, None);

    let fixture = Fixture::new("use other::*; fn here() {}");
    assert!(fixture.krate.traits_in_scope(fixture.scope()).hidden.is_some());
}

#[test]
fn describes_types() {
    let fixture = Fixture::new(
        "#[derive(Clone, core::marker::Copy)] #[cfg_attr(all(), derive(PartialEq), repr(C, align( 16 )))] struct A;
        mod m { pub struct B { pub open: u8, shut: u8, pub(crate) wide: u8 } type Alias = B; impl Drop for Alias {} }
        mod n { pub struct B; } #[derive(other::Guard)] struct C; fn here() {}",
    );
    let (krate, a) = (&fixture.krate, fixture.item("A"));
    let derives = Vec::from_iter(krate.derives(a).iter().map(ToString::to_string));
    assert_eq!(derives, ["std::clone::Clone", "std::marker::Copy", "std::cmp::PartialEq"]);
    assert_eq!(krate.repr(a), ["C", "align(16)"]);
    let drops = ["A", "m::B", "n::B", "C"].map(|path| krate.has_drop(fixture.item(path)).ok());
    assert_eq!(drops, [Some(false), Some(true), Some(false), None]);
    let fields = krate.members(fixture.item("m::B")).unwrap();
    assert_eq!(
        Vec::from_iter(fields.iter().map(|&field| krate.is_visible(field, fixture.scope()))),
        [true, false, true]
    );
}

#[test]
fn suspects_macros_that_name_the_type() {
    let fixture = Fixture::new(
        "struct Clean; struct Named; struct Inside; struct Wrapped; #[derive(other::Getters)] struct Derived;
        mod far { other::operators!(crate::Named); #[other::wrap] fn f(x: Clean) {} }
        impl Inside { other::methods!(); fn written() {} } #[other::wrap] impl Wrapped { fn changed() {} } fn here() {}",
    );
    let krate = &fixture.krate;
    for (name, is_clean) in
        [("Clean", true), ("Named", false), ("Inside", false), ("Wrapped", false), ("Derived", false)]
    {
        assert_eq!(krate.hidden_impl(&Def::Item(fixture.item(name)), "len").is_ok(), is_clean, "{name}");
    }
    assert!(krate.syntax(krate.members_named("written")[0]).is_ok());
    assert!(krate.syntax(krate.members_named("changed")[0]).is_err());
}
