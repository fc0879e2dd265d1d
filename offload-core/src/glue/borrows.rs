//! Recognises the references that a function takes to its own arrays so that a time loop can swap them, as in
//! `let (mut old, mut new) = (&mut *u, &mut scratch[..]);`.
//!
//! They are declared in the function's outermost block, straight from a parameter or a `vec!`, and change only by being
//! swapped with each other. So they never lead to anything but those owners, which outlive them.

use std::collections::{BTreeMap, BTreeSet};

use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{Block, Expr, Pat, Stmt, UnOp};

use super::bindings::{Binding, Declarations};
use super::mentions::{FieldPath, mentions};
use super::swaps::Swaps;
use crate::syntax::tokens::bare;

#[derive(Default)]
pub struct Borrows {
    pub names: BTreeSet<String>,
    /// The other variables through which their arrays can be reached.
    pub owners: BTreeSet<String>,
}

pub fn find(body: &Block, declarations: &Declarations, swaps: &Swaps) -> Borrows {
    let (mut vectors, mut owner_of) = (BTreeSet::new(), BTreeMap::new());
    for (name, value) in body.stmts.iter().flat_map(declared) {
        if matches!(value, Expr::Macro(call) if call.mac.path.is_ident("vec")) && declarations.of(&name) == Binding::Let
        {
            vectors.insert(name);
        } else if let Some(owner) = base(value) {
            let is_sound = match declarations.all(&owner) {
                [parameter, Binding::Let] if owner == name => parameter.is_parameter(),
                [only] => (only.is_parameter() || vectors.contains(&owner)) && declarations.of(&name) == Binding::Let,
                _ => false,
            };
            owner_of.extend(is_sound.then_some((name, owner)));
        }
    }
    let mut changed = Changed { swaps, candidates: &owner_of, names: BTreeSet::new() };
    changed.visit_block(body);
    // One that is changed in another way could pass anything on to those that it is swapped with.
    if owner_of.keys().any(|name| changed.names.contains(name)) {
        return Borrows::default();
    }
    let names = BTreeSet::from_iter(owner_of.keys().cloned());
    Borrows { owners: owner_of.into_values().filter(|owner| !names.contains(owner)).collect(), names }
}

/// The variables of `let a = x;` or `let (a, b) = (x, y);`, with their values.
fn declared(stmt: &Stmt) -> Vec<(String, &Expr)> {
    fn pairs<'a>(pattern: &Pat, value: &'a Expr) -> Vec<(String, &'a Expr)> {
        match (pattern, value) {
            (Pat::Ident(name), _) if name.by_ref.is_none() => vec![(bare(&name.ident), value)],
            (Pat::Type(typed), _) => pairs(&typed.pat, value),
            (Pat::Tuple(patterns), Expr::Tuple(values)) if patterns.elems.len() == values.elems.len() => {
                patterns.elems.iter().zip(&values.elems).flat_map(|(pattern, value)| pairs(pattern, value)).collect()
            }
            _ => Vec::new(),
        }
    }
    let Stmt::Local(local) = stmt else { return Vec::new() };
    local.init.iter().flat_map(|init| pairs(&local.pat, &init.expr)).collect()
}

/// The variable that an expression moves or borrows from, without calling the user's code to do so.
fn base(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Path(path) => path.path.get_ident().map(bare),
        Expr::Reference(inner) => base(&inner.expr),
        Expr::Paren(inner) => base(&inner.expr),
        Expr::Unary(inner) if matches!(inner.op, UnOp::Deref(_)) => base(&inner.expr),
        Expr::Field(inner) => base(&inner.base),
        Expr::Index(inner) if matches!(*inner.index, Expr::Range(_)) => base(&inner.expr),
        Expr::MethodCall(call) if call.method == "as_mut_slice" => base(&call.receiver),
        _ => None,
    }
}

/// Collects the variables that are assigned or mutably borrowed, other than by a swap of two candidates.
struct Changed<'a> {
    swaps: &'a Swaps,
    candidates: &'a BTreeMap<String, String>,
    names: BTreeSet<String>,
}

impl Changed<'_> {
    fn add(&mut self, place: &Expr) {
        match place {
            Expr::Path(path) => self.names.extend(path.path.get_ident().map(bare)),
            Expr::Paren(inner) => self.add(&inner.expr),
            Expr::Tuple(syn::ExprTuple { elems, .. })
            | Expr::Array(syn::ExprArray { elems, .. })
            | Expr::Call(syn::ExprCall { args: elems, .. }) => elems.iter().for_each(|part| self.add(part)),
            Expr::Struct(record) => record.fields.iter().for_each(|field| self.add(&field.expr)),
            _ => {}
        }
    }
}

impl Visit<'_> for Changed<'_> {
    fn visit_stmt(&mut self, stmt: &Stmt) {
        let mut among_candidates = self
            .swaps
            .iter()
            .filter(|(_, operands)| operands.iter().all(|operand| self.candidates.contains_key(&operand.variable)));
        if !among_candidates.any(|(text, _)| *text == stmt.to_token_stream().to_string()) {
            visit::visit_stmt(self, stmt);
        }
    }

    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Assign(assign) => self.add(&assign.left),
            Expr::Reference(borrow) if borrow.mutability.is_some() => self.add(&borrow.expr),
            _ => {}
        }
        visit::visit_expr(self, expr);
    }

    /// Only the formatting macros are known to assign nothing.
    fn visit_macro(&mut self, call: &syn::Macro) {
        const HARMLESS: [&str; 9] =
            ["print", "println", "eprint", "eprintln", "format", "write", "writeln", "assert", "assert_eq"];
        if !HARMLESS.iter().any(|name| call.path.is_ident(name)) {
            let is_named = |name: &&String| mentions(call.tokens.clone(), name, &[FieldPath::ANY]);
            self.names.extend(self.candidates.keys().filter(is_named).cloned());
        }
    }
}
