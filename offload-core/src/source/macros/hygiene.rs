//! Keeps a macro's locals and labels apart from those of its caller.
//!
//! Transcription marks every identifier of the template with a suffix. Once the output is parsed, the mark stays on
//! the locals and labels that the template binds, and comes off everything else.

use std::collections::{BTreeSet, HashMap, HashSet};

use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Stmt};

use super::IsLocal;
use crate::source::text::{ident_name, lists};
use crate::source::{Crate, ItemId, ItemKind, Result, Scope, Unknown};

/// Words that mean something to the parser, so that they cannot be renamed.
const KEYWORDS: &str = "_ as async await break const continue crate dyn else enum extern false fn for if impl in let \
    loop macro_rules match mod move mut pub raw ref return self Self static struct super trait true type union unsafe \
    use where while cfg cfg_attr";

pub struct Marks {
    call: ItemId,
    /// The identifier that each marked one stands for.
    originals: HashMap<String, Ident>,
}

impl Marks {
    pub fn new(call: ItemId) -> Marks {
        Marks { call, originals: HashMap::new() }
    }

    pub fn mark(&mut self, name: Ident) -> Ident {
        if lists(KEYWORDS, &name.to_string()) {
            return name;
        }
        let marked = Ident::new(&format!("{}__macro{}", ident_name(&name), self.call.number()), name.span());
        self.originals.insert(marked.to_string(), name);
        marked
    }

    fn original(&self, name: &Ident) -> Option<&Ident> {
        self.originals.get(&name.to_string())
    }
}

impl Crate {
    /// Takes off the marks that are not needed. Fails if the caller's locals would capture a name of the template.
    pub(super) fn settle_names(
        &self,
        block: &mut syn::Block,
        marks: &Marks,
        definition: ItemId,
        scope: Scope,
        is_local: IsLocal,
    ) -> Result<()> {
        let mut binders = Binders::default();
        binders.visit_block(block);
        let mut settle = Settle { marks, locals: HashSet::new(), labels: binders.labels, free: BTreeSet::new() };
        for name in binders.patterns {
            let Some(original) = marks.original(&name) else { continue };
            if self.resolve_pattern(scope, original)?.is_none() {
                settle.locals.insert(name);
            }
        }
        settle.visit_block_mut(block);

        // A macro that is defined in the function sees the locals from before its definition.
        let node = self.node(definition);
        let bound_later = node.bound_later.borrow();
        let is_captured = |name: &&String| {
            name.starts_with('\'') || is_local(name) && bound_later.as_ref().is_none_or(|later| later.contains(*name))
        };
        match settle.free.iter().find(is_captured) {
            Some(name) => {
                Err(Unknown(format!("`{name}` in `{}!` may not be the caller's `{name}`", node.outline.name)))
            }
            None => Ok(()),
        }
    }

    /// Records on each macro that the block defines which names the rest of the block could bind.
    pub(in crate::source) fn note_later_bindings(&self, block: ItemId, statements: &[Stmt]) {
        for node in
            self.children(block).into_iter().map(|item| self.node(item)).filter(|it| it.outline.kind == ItemKind::Macro)
        {
            let defines_it = |statement: &Stmt| {
                matches!(statement, Stmt::Item(syn::Item::Macro(syn::ItemMacro { ident: Some(name), .. }))
                    if ident_name(name) == node.outline.name)
            };
            let mut binders = Binders::default();
            statements.iter().skip_while(|it| !defines_it(it)).for_each(|statement| binders.visit_stmt(statement));
            let names = binders.patterns.iter().chain(&binders.macro_arguments).map(ident_name);
            node.bound_later.borrow_mut().get_or_insert_default().extend(names);
        }
    }
}

#[derive(Default)]
struct Binders {
    patterns: Vec<Ident>,
    labels: HashSet<Ident>,
    /// Names that a statement macro is given, and could declare.
    macro_arguments: Vec<Ident>,
}

impl Visit<'_> for Binders {
    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        self.patterns.push(pattern.ident.clone());
        visit::visit_pat_ident(self, pattern);
    }

    fn visit_label(&mut self, label: &syn::Label) {
        self.labels.insert(label.name.ident.clone());
    }

    fn visit_stmt_macro(&mut self, call: &syn::StmtMacro) {
        let mut trees = call.mac.tokens.clone().into_iter().peekable();
        while let Some(tree) = trees.next() {
            let is_indexed = matches!(trees.peek(), Some(TokenTree::Group(_))) || is_punct(trees.peek(), ".");
            if let (TokenTree::Ident(name), false) = (tree, is_indexed) {
                self.macro_arguments.push(name);
            }
        }
    }
}

fn is_punct(tree: Option<&TokenTree>, any_of: &str) -> bool {
    matches!(tree, Some(TokenTree::Punct(punct)) if any_of.contains(punct.as_char()))
}

struct Settle<'a> {
    marks: &'a Marks,
    locals: HashSet<Ident>,
    labels: HashSet<Ident>,
    /// The template's names that could be locals or labels, and that it does not bind.
    free: BTreeSet<String>,
}

impl Settle<'_> {
    fn variable(&mut self, name: &mut Ident) {
        if !self.locals.contains(name) {
            self.free.extend(self.marks.original(name).map(ident_name));
            self.visit_ident_mut(name);
        }
    }

    fn label(&mut self, label: &Option<syn::Lifetime>) {
        let unbound = label.iter().filter(|label| !self.labels.contains(&label.ident));
        self.free.extend(unbound.filter_map(|label| self.marks.original(&label.ident)).map(|name| format!("'{name}")));
    }

    /// The input of a nested call is not parsed yet, so its neighbours tell whether a name is a variable.
    fn tokens(&mut self, stream: TokenStream) -> TokenStream {
        let mut trees: Vec<_> = stream.into_iter().collect();
        for at in 0..trees.len() {
            let before = |distance| at.checked_sub(distance).map(|at| &trees[at]);
            let after = |distance| trees.get(at + distance);
            let is_label = is_punct(before(1), "'");
            let is_other = is_punct(before(1), ".") && !is_punct(before(2), ".")
                || is_punct(before(1), ":") && is_punct(before(2), ":")
                || is_punct(after(1), ":") && is_punct(after(2), ":")
                || is_punct(after(1), "!") && !is_punct(after(2), "=");
            match &mut trees[at] {
                TokenTree::Ident(name) if is_label && self.labels.contains(name) => {}
                TokenTree::Ident(name) if is_label || is_other => self.visit_ident_mut(name),
                TokenTree::Ident(name) => self.variable(name),
                TokenTree::Group(group) => {
                    let span = group.span();
                    *group = Group::new(group.delimiter(), self.tokens(group.stream()));
                    group.set_span(span);
                }
                _ => {}
            }
        }
        trees.into_iter().collect()
    }
}

impl VisitMut for Settle<'_> {
    fn visit_ident_mut(&mut self, name: &mut Ident) {
        if let Some(original) = self.marks.original(name) {
            *name = original.clone();
        }
    }

    fn visit_pat_ident_mut(&mut self, pattern: &mut syn::PatIdent) {
        if !self.locals.contains(&pattern.ident) {
            self.visit_ident_mut(&mut pattern.ident);
        }
        pattern.subpat.iter_mut().for_each(|(_, inner)| self.visit_pat_mut(inner));
    }

    fn visit_expr_path_mut(&mut self, expr: &mut syn::ExprPath) {
        match expr.path.get_ident() {
            Some(_) if expr.qself.is_none() => self.variable(&mut expr.path.segments[0].ident),
            _ => visit_mut::visit_expr_path_mut(self, expr),
        }
    }

    /// With its variable renamed, `S { x }` is no longer short for anything.
    fn visit_field_value_mut(&mut self, field: &mut syn::FieldValue) {
        field.colon_token.get_or_insert_default();
        visit_mut::visit_field_value_mut(self, field);
    }

    fn visit_field_pat_mut(&mut self, field: &mut syn::FieldPat) {
        field.colon_token.get_or_insert_default();
        visit_mut::visit_field_pat_mut(self, field);
    }

    fn visit_label_mut(&mut self, _: &mut syn::Label) {}

    fn visit_expr_break_mut(&mut self, expr: &mut syn::ExprBreak) {
        self.label(&expr.label);
        expr.expr.iter_mut().for_each(|value| self.visit_expr_mut(value));
    }

    fn visit_expr_continue_mut(&mut self, expr: &mut syn::ExprContinue) {
        self.label(&expr.label);
    }

    fn visit_token_stream_mut(&mut self, stream: &mut TokenStream) {
        *stream = self.tokens(std::mem::take(stream));
    }
}

/// Replaces invisible brackets, which rustc ignores in a macro's output, by parentheses or by nothing.
pub struct Ungroup;

impl VisitMut for Ungroup {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        if let Expr::Group(group) = expr {
            let paren_token = syn::token::Paren(group.group_token.span);
            *expr = match std::mem::replace(&mut *group.expr, Expr::PLACEHOLDER) {
                atom @ (Expr::Path(_) | Expr::Lit(_) | Expr::Paren(_)) => atom,
                other => Expr::Paren(syn::ExprParen { attrs: Vec::new(), paren_token, expr: Box::new(other) }),
            };
        }
    }

    fn visit_type_mut(&mut self, ty: &mut syn::Type) {
        visit_mut::visit_type_mut(self, ty);
        if let syn::Type::Group(group) = ty {
            *ty = (*group.elem).clone();
        }
    }
}
