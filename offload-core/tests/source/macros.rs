use offload_core::source::{Def, Namespace, Scope, Unknown};
use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Stmt};

use crate::{Fixture, assert_answer, check, squeeze};

/// Expands the crate's macros to the end, as the front end does. The caller has one local, `local`.
struct Expander<'a> {
    fixture: &'a Fixture,
    scope: Scope,
    outcome: Result<(), Unknown>,
}

impl Expander<'_> {
    fn is_own(&self, call: &syn::Macro) -> bool {
        let found = self.fixture.krate.resolve(self.scope, &call.path, Namespace::Macro);
        self.outcome.is_ok() && !found.is_ok_and(|found| matches!(found.def, Def::External(_)))
    }

    fn within(&mut self, scope: Scope, visit: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.scope, scope);
        visit(self);
        self.scope = outer;
    }

    fn statements(&mut self, statements: &mut Vec<Stmt>) {
        for mut statement in std::mem::take(statements) {
            match &statement {
                Stmt::Macro(call) if self.is_own(&call.mac) => {
                    match self.fixture.krate.expand_statements(self.scope, &call.mac, &|name| name == "local") {
                        Ok(mut found) => {
                            self.within(found.scope, |this| this.statements(&mut found.syntax));
                            statements.extend(found.syntax);
                        }
                        Err(reason) => self.outcome = Err(reason),
                    }
                }
                Stmt::Item(_) => {}
                _ => {
                    self.visit_stmt_mut(&mut statement);
                    statements.push(statement);
                }
            }
        }
    }
}

impl VisitMut for Expander<'_> {
    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        let scope = self.fixture.krate.block_scope(self.scope, &block.stmts);
        self.within(scope, |this| this.statements(&mut block.stmts));
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Macro(call) if self.is_own(&call.mac) => {
                match self.fixture.krate.expand_expr(self.scope, &call.mac, &|name| name == "local") {
                    Ok(mut found) => {
                        self.within(found.scope, |this| this.visit_expr_mut(&mut found.syntax));
                        *expr = found.syntax;
                    }
                    Err(reason) => self.outcome = Err(reason),
                }
            }
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }
}

/// In `expected`, `x#1` is the local `x` of the first expansion that has one.
#[track_caller]
fn expands(items: &str, body: &str, expected: &str) {
    let fixture = Fixture::new(&format!("{items} fn here() {{ {body} }}"));
    let (_, mut block) = fixture.body();
    let mut expander =
        Expander { fixture: &fixture, scope: fixture.function("here").unwrap().scope(), outcome: Ok(()) };
    expander.visit_block_mut(&mut block);
    let text = String::from_iter(block.stmts.iter().map(|statement| squeeze(statement.to_token_stream())));
    let (mut parts, mut calls) = (text.split("__macro"), Vec::new());
    let mut answer = parts.next().unwrap().to_owned();
    for part in parts {
        let (call, rest) = part.split_at(part.find(|c: char| !c.is_ascii_digit()).unwrap_or(part.len()));
        calls.extend((!calls.contains(&call)).then_some(call));
        answer += &format!("#{}{rest}", calls.iter().position(|&known| known == call).unwrap() + 1);
    }
    let expected = if expected.starts_with('?') { expected.into() } else { squeeze(expected) };
    assert_answer(expander.outcome.map(|()| answer), &expected, body);
}

#[test]
fn an_expression_stays_one_operand() {
    let square = "macro_rules! sq { ($e:expr) => { $e * $e } } macro_rules! on { ($e:expr) => { sq!($e) } }";
    expands(square, "sq!(a + 1)", "(a + 1) * (a + 1)");
    expands(square, "sq!(a)", "a * a");
    expands(square, "on!(-a)", "(-a) * (-a)");
    expands(square, "sq!(if a { 1 } else { 2 });", "(if a { 1 } else { 2 }) * (if a { 1 } else { 2 })");
    expands("macro_rules! abs { ($e:literal) => { $e.abs() } }", "abs!(-1i8)", "(-1i8).abs()");
}

#[test]
fn matches_every_kind_of_fragment() {
    for (pattern, template, input, expected) in [
        ("$t:ty, $u:ty", "f::<$t>(<$u>::MAX)", "Map<u8, u8>, u8", "f::<Map<u8, u8>>(<u8>::MAX)"),
        ("$p:path", "$p(1)", "a::b", "a::b(1)"),
        ("$p:pat => $b:block", "if let $p = v $b", "1 | 2 => { 3 }", "if let 1 | 2 = v { 3 }"),
        ("$p:pat_param | $q:pat", "match v { $q => 0, $p => 1 }", "A | B", "match v { B => 0, A => 1 }"),
        ("$l:lifetime", "$l: loop { break $l }", "'a", "'a: loop { break 'a }"),
        ("$($s:stmt);*", "{ $($s;)* }", "let a: u8 = 1; f(a)", "{ let a: u8 = 1;; f(a); }"),
        ("$i:item $v:vis $n:ident", "{ $i $v fn $n() {} 1 }", "struct S; f", "{ 1 }"),
        ("#[$m:meta] $e:expr", "{ #[$m] f(); $e }", "#[cfg(test)] 2", "{ 2 }"),
        ("$a:tt $op:tt $b:tt", "$a $op $b", "x <<= (1)", "x <<= (1)"),
        ("$($r:ident: [$($c:expr),*]);+", "[$($($r + $c,)*)+]", "a: [1, 2]; b: []; c: [3]", "[a + 1, a + 2, c + 3,]"),
        ("$a:expr $(, $b:expr)? $(,)?", "f($a $(, $b)?)", "|x, y| x,", "f((|x, y| x))"),
        ("$n:ident", "$crate::$n()", "f", "crate::f()"),
    ] {
        expands(&format!("macro_rules! m {{ ({pattern}) => {{ {template} }} }}"), &format!("m!({input})"), expected);
    }
}

#[test]
fn takes_the_first_rule_that_matches() {
    let rules = "macro_rules! m { (zero) => { 0 }; ($i:ident) => { 1 }; ($l:literal) => { 2 }; ($e:expr) => { 3 }; }
        macro_rules! on { ($e:expr) => { m!($e) } }
        macro_rules! kind { ($t:ty) => { 0 }; ($e:expr) => { 1 } } macro_rules! ask { ($e:expr) => { kind!($e) } }
        macro_rules! max { ($a:expr) => { $a }; ($a:expr, $($r:expr),+) => { $a.max(max!($($r),+)) } }
        macro_rules! pick { ($a:expr) => { $a }; ($($t:tt)*) => { 0 } } macro_rules! via { ($e:expr) => { pick!($e) } }";
    expands(rules, "[m!(zero), m!(x), m!(-1), m!(x + 1), on!(zero), on!(1)]", "[0, 1, 2, 3, 3, 2]");
    expands(rules, "max!(a, b, c)", "a.max(b.max(c))");
    expands(rules, "ask!(1 + 1)", "1");
    expands(rules, "ask!(x)", "1");
    expands(rules, "via!(x)", "x");
    expands(
        &format!("{rules} macro_rules! both {{ ($e:expr, $t:ty) => {{ kind!($e) }} }}"),
        "both!(x, x)",
        "?its kind",
    );
    expands(rules, "m!(,)", "?no rule");
}

#[test]
fn locals_and_labels_are_hygienic() {
    let swap = "macro_rules! swap { ($a:expr, $b:expr) => { let t = $a; $a = $b; $b = t; } }";
    expands(swap, "swap!(t, u); swap!(u, t);", "let t#1 = t; t = u; u = t#1; let t#2 = u; u = t; t = t#2;");
    expands(
        "macro_rules! m { ($b:block) => { 'l: for x in 0..2 { let P { y } = P { x }; assert!(p.y > y); $b; break 'l } } }",
        "m!({ continue 'l });",
        "'l#1: for x#1 in 0..2 { let P { y: y#1 } = P { x: x#1 }; assert!(p.y > y#1); { continue 'l }; break 'l#1 }",
    );
    expands(
        "const K: u8 = 0; macro_rules! m { ($n:ident) => { let $n = match v { None | K => 0, r#type => r#type }; } }",
        "m!(x);",
        "let x = match v { None | K => 0, type#1 => type#1 };",
    );
}

#[test]
fn the_callers_locals_capture_nothing() {
    expands("fn local() {} macro_rules! m { () => { local() } }", "m!()", "?caller's `local`");
    let at = "macro_rules! at { ($i:expr) => { local[$i] } }";
    expands(
        "",
        &format!("let local = 1; {at} for i in 0..2 {{ at!(i); }}"),
        "let local = 1; for i in 0..2 { local[i] }",
    );
    expands("", &format!("{at} for local in 0..2 {{ at!(0); }}"), "?caller's `local`");
    expands("", "'l: loop { macro_rules! m { () => { break 'l } } m!(); }", "?'l");
}

#[test]
fn scoping_is_textual_then_by_path() {
    let text = "macro_rules! twice { () => {} } mod late { macro_rules! closed { () => {} } }
        #[macro_use] mod open { macro_rules! twice { () => {} } macro_rules! vec { () => {} } }
        mod inner { #![macro_use] macro_rules! lifted { () => {} } }
        mod user { use crate::by_path::named as renamed; fn here() {} }
        macro_rules! twice { () => {} } macro_rules! after { () => {} }
        mod by_path { macro_rules! named { () => {} } pub(crate) use named; #[macro_export] macro_rules! shipped { () => {} } }";
    check(
        text,
        &[
            "macro twice = crate::open::twice",
            "macro vec = crate::open::vec",
            "macro lifted = crate::inner::lifted",
            "macro renamed = crate::by_path::named",
            "macro crate::shipped = crate::by_path::shipped",
            "macro closed = ?not found",
            "macro after = ?not found",
            "macro shipped = ?not found",
        ],
    );
    expands("macro_rules! m { () => { 1 } }", "f(m!()); macro_rules! m { () => { 2 } } f(m!());", "?more than once");
}

#[test]
fn expansion_is_bounded() {
    expands("macro_rules! m { () => { 1 + m!() } }", "m!()", "?levels deep");
    expands("macro_rules! m { ($($t:tt)*) => { m!($($t)* $($t)*) } }", "m!(a)", "?`m!` cannot be expanded");
    expands(
        "macro_rules! m { () => { 0 }; (x $($t:tt)*) => { m!($($t)*) + m!($($t)*) } }",
        &format!("m!({})", "x ".repeat(40)),
        "?tokens",
    );
    expands("macro_rules! m { ($($($(a)*)*)* b) => {} }", &format!("m!({})", "a ".repeat(60)), "?too large");
}

#[test]
fn expands_types() {
    let fixture = Fixture::new("macro_rules! pair { ($t:ty) => { [$t; 2] } } fn here() {}");
    let found = fixture.krate.expand_type(fixture.scope(), &syn::parse_quote!(pair!(f32))).unwrap();
    assert_eq!(squeeze(found.syntax.to_token_stream()), "[f32;2]");
}
