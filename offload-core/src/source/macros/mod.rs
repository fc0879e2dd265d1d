//! Expands the crate's own `macro_rules!` macros.

mod hygiene;
mod matcher;
mod outside;
mod scoping;
mod transcribe;
mod unit;

use std::rc::Rc;

use proc_macro2::{Ident, Span, TokenStream};
use syn::parse::{Parse, ParseStream, Parser};
use syn::visit_mut::VisitMut;

use self::hygiene::Marks;
pub(super) use self::matcher::Sealed;
use self::unit::Unit;
use super::known::{self, Effect};
use super::outline::Outline;
use super::resolve::path_names;
use super::text::{Snippet, check_nesting};
use super::{Crate, Def, ItemId, ItemKind, Result, Scope, Unknown};

/// How many tokens a call may produce, with all the calls that it makes.
const MAX_TOKENS: usize = 100_000;

/// What each call counts for on top of its tokens, since it takes about as long as this many do.
const CALL_TOKENS: usize = 40;

/// One step of expansion: macro calls in `syntax` are left for the caller.
///
/// The locals and labels that the macro introduces have new, unique names. Its own tokens have the span of the call,
/// and its arguments keep theirs. An expression argument is in parentheses where it needs them.
pub struct Expansion<T> {
    pub syntax: T,
    /// Sees what the call's scope sees. Expanding nested calls in it is what enforces the limits on recursion and size.
    pub scope: Scope,
}

/// Whether a local variable of this name is visible at the call. A macro's own text cannot see every such local.
pub type IsLocal<'a> = &'a dyn Fn(&str) -> bool;

impl Crate {
    /// For a call whose path resolves to [`Def::Item`], in an expression.
    pub fn expand_expr(&self, scope: Scope, call: &syn::Macro, is_local: IsLocal) -> Result<Expansion<syn::Expr>> {
        let as_statement = |input: ParseStream| Ok(vec![syn::Stmt::Expr(input.parse()?, input.parse()?)]);
        let Expansion { mut syntax, scope } = self.expand(scope, call, is_local, as_statement)?;
        match syntax.pop() {
            Some(syn::Stmt::Expr(syntax, _)) => Ok(Expansion { syntax, scope }),
            _ => Err(Unknown::new("`cfg` removes the whole of a macro's expression")),
        }
    }

    /// For a call that is a statement. The statements take its place in the block, whose scope already has their items.
    pub fn expand_statements(
        &self,
        scope: Scope,
        call: &syn::Macro,
        is_local: IsLocal,
    ) -> Result<Expansion<Vec<syn::Stmt>>> {
        self.expand(scope, call, is_local, syn::Block::parse_within)
    }

    /// For a call in a type.
    pub fn expand_type(&self, scope: Scope, call: &syn::Macro) -> Result<Expansion<syn::Type>> {
        let (definition, scope) = self.enter_call(scope, call)?;
        let output = self.apply(definition, scope.0, call.tokens.clone(), call.bang_token.span, &mut |name| name)?;
        let mut syntax = self.parse_output(definition, output, syn::Type::parse)?;
        hygiene::Ungroup.visit_type_mut(&mut syntax);
        Ok(Expansion { syntax, scope })
    }

    fn expand(
        &self,
        scope: Scope,
        call: &syn::Macro,
        is_local: IsLocal,
        parser: fn(ParseStream) -> syn::Result<Vec<syn::Stmt>>,
    ) -> Result<Expansion<Vec<syn::Stmt>>> {
        let (definition, scope) = self.enter_call(scope, call)?;
        let span = call.path.segments.last().map_or_else(Span::call_site, |last| last.ident.span());
        let mut marks = Marks::new(scope.0);
        let output = self.apply(definition, scope.0, call.tokens.clone(), span, &mut |name| marks.mark(name))?;
        let stmts = self.parse_output(definition, output, parser)?;
        let mut block = syn::Block { brace_token: Default::default(), stmts };
        self.compilation.configure_block(&mut block)?;
        hygiene::Ungroup.visit_block_mut(&mut block);
        self.settle_names(&mut block, &marks, definition, scope, is_local)?;
        Ok(Expansion { syntax: block.stmts, scope })
    }

    /// The macro of a call in syntax, and a new scope that stands for the call.
    fn enter_call(&self, scope: Scope, call: &syn::Macro) -> Result<(ItemId, Scope)> {
        let definition = match self.resolve_macro(scope, &path_names(&call.path))? {
            Def::Item(definition) => definition,
            _ => return Err(Unknown(format!("`{}!` is another crate's macro", path_names(&call.path).join("::")))),
        };
        let outline = Outline::new(ItemKind::MacroCall, Snippet::new(String::new()));
        let call = self.add_node(outline, Some(scope.0), Ok(Vec::new()));
        self.node(call).contents.get_or_init(|| Ok(Rc::default()));
        Ok((definition, call.scope()))
    }

    fn parse_output<T>(&self, definition: ItemId, output: TokenStream, parser: impl Parser<Output = T>) -> Result<T> {
        let failure = |error| Unknown(format!("the expansion of `{}!` cannot be read: {error}", self.name(definition)));
        parser.parse2(output).map_err(failure)
    }

    /// The text that a call among items or statements stands for, or `None` if it surely defines nothing.
    pub(super) fn expand_items(&self, call: ItemId) -> Result<Option<Snippet>> {
        let outline = &self.node(call).outline;
        let unexpanded = || Unknown(format!("`{}!` is not expanded", outline.path.join("::")));
        let input = outline.body.as_ref().ok_or_else(unexpanded)?;
        match self.resolve_macro(call.scope(), &outline.path).map_err(|_| unexpanded())? {
            Def::Item(definition) => {
                let output = self.apply(definition, call, input.stream()?, Span::call_site(), &mut |name| name)?;
                Ok(Some(Snippet::from_stream(output)))
            }
            Def::External(path) if path.is("std::include") => self.included(call, input).map(Some),
            Def::External(path) if path.is("cfg_if::cfg_if") => self.chosen_branch(input),
            Def::External(path) if known::macro_effect(&path) == Some(Effect::None) => Ok(None),
            _ => Err(unexpanded()),
        }
    }

    /// Transcribes the first rule that matches. `rename` gets the identifiers of the rule's own text.
    fn apply(
        &self,
        definition: ItemId,
        call: ItemId,
        input: TokenStream,
        span: Span,
        rename: &mut dyn FnMut(Ident) -> Ident,
    ) -> Result<TokenStream> {
        let in_expansion = |&item: &ItemId| matches!(self.kind(item), ItemKind::MacroCall | ItemKind::Block);
        let chain: Vec<_> = self.ancestors(call).take_while(in_expansion).collect();
        let outermost = chain.iter().rfind(|&&item| self.kind(item) == ItemKind::MacroCall);
        let produced = &self.node(*outermost.unwrap_or(&call)).produced;
        produced.set(produced.get() + CALL_TOKENS);
        let attempt = || {
            check_nesting(chain.len())?;
            self.check_attrs(definition)?;
            let rules = self.node(definition).outline.body.clone().ok_or(Unknown::new("it has no rules"))?;
            let input = Unit::list(input, 0)?;
            let passed_on = self.ancestors(call).flat_map(|above| self.node(above).sealed.borrow().clone()).collect();
            let (template, bindings) = matcher::select(&rules, &input, self.compilation.edition, &passed_on)?;
            self.node(call).sealed.replace(bindings.values().filter_map(matcher::Binding::sealed).collect());
            transcribe::transcribe(&Unit::list(template.stream()?, 0)?, &bindings, span, rename, produced)
        };
        attempt().map_err(|reason| Unknown(format!("`{}!` cannot be expanded: {reason}", self.name(definition))))
    }
}
