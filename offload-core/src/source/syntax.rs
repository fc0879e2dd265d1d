//! Hands items to `syn`, and applies `cfg` to syntax.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Stmt};

use super::text::{self, Snippet, ident_name};
use super::{Compilation, Crate, ItemId, ItemKind, Result, Unknown};

/// An item's text, without what `cfg` removes. Members of impls and traits look like free items.
#[derive(Clone)]
pub enum Syntax {
    /// A trait's required method has no body. The attributes are the outer ones, as written.
    Fn {
        attrs: Vec<Attribute>,
        sig: syn::Signature,
        body: Option<syn::Block>,
    },
    /// A trait's required constant has no value.
    Const {
        ty: syn::Type,
        value: Option<syn::Expr>,
    },
    Static(syn::ItemStatic),
    Struct(syn::ItemStruct),
    Enum(syn::ItemEnum),
    /// A trait's required type has none.
    Alias {
        generics: syn::Generics,
        ty: Option<syn::Type>,
    },
    /// The header alone: [`Crate::members`] has the rest.
    Impl(syn::ItemImpl),
    /// The header alone.
    Trait(syn::ItemTrait),
}

impl Crate {
    /// Parses an item, anew on each call. It is not understood if an attribute macro could rewrite it.
    pub fn syntax(&self, item: ItemId) -> Result<Syntax> {
        self.check_attrs(item)?;
        let outline = &self.node(item).outline;
        let stream = match outline.kind {
            ItemKind::Impl | ItemKind::Trait => text::stream(&format!("{}}}", outline.header().as_str())),
            _ => outline.text.stream(),
        };
        let mut configure = Configure { compilation: &self.compilation, outcome: Ok(()) };
        let syntax = stream.and_then(|stream| {
            let syntax = configure.parse(outline.kind, stream).map_err(|error| Unknown(error.to_string()))?;
            configure.outcome.and(syntax.ok_or(Unknown::new("this kind of item is not supported")))
        });
        syntax.map_err(|reason| Unknown(format!("`{}` cannot be read: {reason}", outline.name)))
    }
}

impl Compilation {
    /// Whether `cfg` keeps the statement, arm, field or parameter that has these attributes.
    pub fn is_enabled(&self, attrs: &[Attribute]) -> Result<bool> {
        let is_conditional =
            |attr: &&Attribute| attr.path().get_ident().is_some_and(|name| ident_name(name).starts_with("cfg"));
        let text = |attr: &Attribute| Snippet::from_stream(attr.meta.to_token_stream());
        let written: Vec<_> = attrs.iter().filter(is_conditional).map(text).collect();
        Ok(self.active_attrs(&written)?.is_some())
    }

    /// Removes what `cfg` turns off in a function: an attribute macro's input still has it.
    pub fn configure(&self, sig: &mut syn::Signature, body: &mut syn::Block) -> Result<()> {
        let mut configure = Configure { compilation: self, outcome: Ok(()) };
        configure.visit_signature_mut(sig);
        configure.visit_block_mut(body);
        configure.outcome
    }

    /// Removes what `cfg` turns off in statements.
    pub(super) fn configure_block(&self, block: &mut syn::Block) -> Result<()> {
        let mut configure = Configure { compilation: self, outcome: Ok(()) };
        configure.visit_block_mut(block);
        configure.outcome
    }
}

struct Configure<'a> {
    compilation: &'a Compilation,
    outcome: Result<()>,
}

impl Configure<'_> {
    fn parse(&mut self, kind: ItemKind, stream: TokenStream) -> syn::Result<Option<Syntax>> {
        // A trait's members may lack a body, so with the visibility skipped they are the general form.
        let member = |input: syn::parse::ParseStream| {
            let attrs = input.call(Attribute::parse_outer)?;
            input.parse::<syn::Visibility>()?;
            Ok((attrs, input.parse()?))
        };
        if matches!(kind, ItemKind::Fn | ItemKind::Const | ItemKind::Alias) {
            let (attrs, mut member) = syn::parse::Parser::parse2(member, stream)?;
            self.visit_trait_item_mut(&mut member);
            return Ok(match member {
                syn::TraitItem::Fn(function) => Some(Syntax::Fn { attrs, sig: function.sig, body: function.default }),
                syn::TraitItem::Const(it) => {
                    Some(Syntax::Const { ty: it.ty, value: it.default.map(|(_, value)| value) })
                }
                syn::TraitItem::Type(it) => {
                    Some(Syntax::Alias { generics: it.generics, ty: it.default.map(|(_, ty)| ty) })
                }
                _ => None,
            });
        }
        let mut item = syn::parse2(stream)?;
        visit_mut::visit_item_mut(self, &mut item);
        Ok(match item {
            syn::Item::Static(item) => Some(Syntax::Static(item)),
            syn::Item::Struct(item) => Some(Syntax::Struct(item)),
            syn::Item::Enum(item) => Some(Syntax::Enum(item)),
            syn::Item::Impl(item) => Some(Syntax::Impl(item)),
            syn::Item::Trait(item) => Some(Syntax::Trait(item)),
            _ => None,
        })
    }

    fn keeps(&mut self, attrs: &[Attribute]) -> bool {
        self.compilation.is_enabled(attrs).unwrap_or_else(|reason| {
            self.outcome = Err(reason);
            true
        })
    }

    fn retain<T, P: Default>(&mut self, list: &mut Punctuated<T, P>, attrs: fn(&T) -> &[Attribute]) {
        if !list.iter().all(|entry| self.keeps(attrs(entry))) {
            *list = std::mem::take(list).into_iter().filter(|entry| self.keeps(attrs(entry))).collect();
        }
    }
}

/// The attributes in front of an expression, which `syn` hangs on its leftmost operand.
fn expr_attrs(expr: &syn::Expr) -> &[Attribute] {
    macro_rules! attrs_of {
        ($($variant:ident)*) => {
            match expr {
                syn::Expr::Assign(it) if it.attrs.is_empty() => expr_attrs(&it.left),
                syn::Expr::Binary(it) if it.attrs.is_empty() => expr_attrs(&it.left),
                syn::Expr::Cast(it) if it.attrs.is_empty() => expr_attrs(&it.expr),
                $(syn::Expr::$variant(it) => &it.attrs,)*
                _ => &[],
            }
        };
    }
    attrs_of!(Array Assign Async Await Binary Block Break Call Cast Closure Const Continue Field ForLoop Group If Index
        Let Lit Loop Macro Match MethodCall Paren Path Range RawAddr Reference Repeat Return Struct Try Tuple Unary
        Unsafe While)
}

/// Visits a node after dropping the entries of one of its lists that `cfg` turns off.
macro_rules! filtered {
    ($($visit:ident($node:ident.$list:ident, $attrs:expr);)*) => {$(
        fn $visit(&mut self, node: &mut syn::$node) {
            self.retain(&mut node.$list, $attrs);
            visit_mut::$visit(self, node);
        }
    )*};
}

impl VisitMut for Configure<'_> {
    filtered! {
        visit_fields_named_mut(FieldsNamed.named, |field| &field.attrs);
        visit_fields_unnamed_mut(FieldsUnnamed.unnamed, |field| &field.attrs);
        visit_item_enum_mut(ItemEnum.variants, |variant| &variant.attrs);
        visit_expr_struct_mut(ExprStruct.fields, |field| &field.attrs);
        visit_pat_struct_mut(PatStruct.fields, |field| &field.attrs);
        visit_expr_array_mut(ExprArray.elems, expr_attrs);
        visit_expr_tuple_mut(ExprTuple.elems, expr_attrs);
        visit_expr_call_mut(ExprCall.args, expr_attrs);
        visit_expr_method_call_mut(ExprMethodCall.args, expr_attrs);
        visit_signature_mut(Signature.inputs, |input| match input {
            syn::FnArg::Receiver(receiver) => &receiver.attrs,
            syn::FnArg::Typed(typed) => &typed.attrs,
        });
        visit_generics_mut(Generics.params, |param| match param {
            syn::GenericParam::Lifetime(param) => &param.attrs,
            syn::GenericParam::Type(param) => &param.attrs,
            syn::GenericParam::Const(param) => &param.attrs,
        });
    }

    /// A nested item is configured when it is asked for.
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_expr_match_mut(&mut self, node: &mut syn::ExprMatch) {
        node.arms.retain(|arm| self.keeps(&arm.attrs));
        visit_mut::visit_expr_match_mut(self, node);
    }

    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        block.stmts.retain(|statement| match statement {
            Stmt::Local(local) => self.keeps(&local.attrs),
            Stmt::Expr(expr, _) => self.keeps(expr_attrs(expr)),
            Stmt::Macro(call) => self.keeps(&call.attrs),
            Stmt::Item(_) => true,
        });
        visit_mut::visit_block_mut(self, block);
    }
}
