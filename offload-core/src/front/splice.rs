//! Puts the host code in the place of each region's statements.

use std::collections::HashSet;
use std::ops::Range;

use syn::Expr;
use syn::visit_mut::{self, VisitMut};

use super::{Extent, Plan, Selected, hints};

/// A block of the plan's own copy of the function, by its address.
pub type BlockKey = *const syn::Block;

#[derive(Clone)]
pub struct Run {
    pub block: BlockKey,
    pub statements: Range<usize>,
}

/// Gets a region and its plain statements, and gives the statements that stand for them.
type Replace<'a> = &'a mut dyn FnMut(&Selected, Vec<syn::Stmt>) -> Vec<syn::Stmt>;

impl Plan {
    /// The function's body without its hints, and with each region replaced.
    pub fn rewrite(mut self, replace: Replace) -> syn::Block {
        hints::strip(&mut self.body);
        Splice { regions: &self.regions, added: &self.added, replace }.visit_block_mut(&mut self.body);
        *self.body
    }
}

struct Splice<'a, 'b> {
    regions: &'a [Selected],
    added: &'a HashSet<BlockKey>,
    replace: Replace<'b>,
}

impl VisitMut for Splice<'_, '_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        if let Expr::Block(syn::ExprBlock { block, .. }) = expr
            && self.added.contains(&std::ptr::from_ref(block))
            && !self.regions.iter().any(|region| std::ptr::eq(region.run.block, block))
            && let Some(syn::Stmt::Expr(inner, _)) = block.stmts.pop()
        {
            *expr = inner;
        }
    }

    /// Inner blocks come first, since changing a block moves those inside it.
    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        visit_mut::visit_block_mut(self, block);
        let key: BlockKey = block;
        for region in self.regions.iter().rev().filter(|region| region.run.block == key) {
            let Range { start, end } = region.run.statements;
            let plain = block.stmts.drain(start..end).collect();
            block.stmts.splice(start..start, (self.replace)(region, plain));
        }
    }
}

/// Puts a block around each call and loop that is only part of a statement, so that it can be a region if the rest of
/// the statement is not understood. Returns those blocks, which must not move until the plan is rewritten.
pub fn add_blocks(body: &mut syn::Block) -> HashSet<BlockKey> {
    let mut blocks = AddBlocks(HashSet::new());
    blocks.visit_block_mut(body);
    blocks.0
}

struct AddBlocks(HashSet<BlockKey>);

impl VisitMut for AddBlocks {
    fn visit_stmt_mut(&mut self, statement: &mut syn::Stmt) {
        match statement {
            syn::Stmt::Expr(whole, _) => visit_mut::visit_expr_mut(self, whole),
            syn::Stmt::Local(syn::Local { init: Some(init), .. }) => visit_mut::visit_expr_mut(self, &mut init.expr),
            _ => {}
        }
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        if matches!(expr, Expr::Call(_) | Expr::MethodCall(_) | Expr::ForLoop(_) | Expr::While(_)) {
            // Lints leave the braces of an expansion alone.
            let brace_token = syn::token::Brace(proc_macro2::Span::call_site().located_at(Extent::of_expr(expr).last));
            let block = syn::Block {
                brace_token,
                stmts: vec![syn::Stmt::Expr(std::mem::replace(expr, Expr::PLACEHOLDER), None)],
            };
            *expr = Expr::Block(syn::ExprBlock { attrs: Vec::new(), label: None, block });
            self.0.extend(if let Expr::Block(added) = expr { Some(std::ptr::from_ref(&added.block)) } else { None });
        }
    }

    // None of these holds a region.
    fn visit_expr_closure_mut(&mut self, _: &mut syn::ExprClosure) {}

    fn visit_type_mut(&mut self, _: &mut syn::Type) {}

    fn visit_attribute_mut(&mut self, _: &mut syn::Attribute) {}
}
