//! Blocks and statements.

use std::rc::Rc;

use quote::ToTokens;
use syn::Stmt;

use super::{Checker, Mention, Use, Written};
use crate::front::extent::Extent;
use crate::front::tree::{Block, Kind, Node, Pattern, Statement};
use crate::front::types::{Head, Mutability, Type};

impl Checker<'_> {
    pub(super) fn sequence(&mut self, statements: Vec<Statement>, has_value: bool, ty: Type) -> Node {
        self.node(Kind::Block(Rc::new(Block { statements, has_value })), ty)
    }

    /// A block, whose value is coerced to `want`.
    pub(super) fn block(&mut self, block: &syn::Block, want: Option<&Type>) -> Node {
        let outer = (self.innermost, self.env.scope, self.statement_start);
        // None of the macros that the library calls in a block declares anything.
        if !self.is_library || block.stmts.iter().any(|statement| matches!(statement, Stmt::Item(_))) {
            self.env.scope = self.program.source.block_scope(outer.1, &block.stmts);
        }
        let (mut written, mut statements, mut has_value) = (Vec::new(), Vec::new(), false);
        for (position, statement) in block.stmts.iter().enumerate() {
            let (first, mentioned, innermost) = (statements.len(), self.outline.mentions.len(), self.innermost);
            self.statement_start = mentioned;
            has_value = self.statement(statement, (position + 1 == block.stmts.len()).then_some(want), &mut statements);
            if self.is_annotated {
                let mentions = mentioned..self.outline.mentions.len();
                written.push(Written {
                    statements: statements[first..].to_vec(),
                    is_value: has_value,
                    mentions,
                    innermost,
                });
            }
        }
        (self.innermost, self.env.scope, self.statement_start) = outer;
        if self.is_annotated {
            self.outline.blocks.insert(block, written);
        }
        if let [Statement::Expr(only)] = &statements[..]
            && has_value
            && matches!(only.kind, Kind::Call(..) | Kind::Unknown(_))
        {
            return only.clone();
        }
        let ty = match statements.last() {
            Some(Statement::Expr(last)) if has_value => self.type_of(last),
            _ if statements.iter().any(|it| matches!(it, Statement::Expr(node) if self.diverges(node))) => {
                Head::Never.into()
            }
            // It may never end, as `bail!(..);` does not.
            Some(Statement::Expr(last)) if matches!(last.kind, Kind::Unknown(_)) => self.infer.unknown(),
            _ => Type::unit(),
        };
        self.sequence(statements, has_value, ty)
    }

    /// Adds what a statement stands for, and says whether that ends in the block's value. The last statement of a block
    /// gets the type that is wanted of the block.
    fn statement(&mut self, statement: &Stmt, last: Option<Option<&Type>>, out: &mut Vec<Statement>) -> bool {
        match statement {
            Stmt::Local(local) => out.push(self.local(local)),
            Stmt::Item(item @ syn::Item::Macro(_)) => self.scan(item.to_token_stream(), false),
            Stmt::Item(_) => {}
            Stmt::Macro(syn::StmtMacro { mac, semi_token: semi, .. })
            | Stmt::Expr(syn::Expr::Macro(syn::ExprMacro { mac, .. }), semi) => {
                return self.macro_statement(mac, last.filter(|_| semi.is_none()), out);
            }
            Stmt::Expr(expr, semi) => {
                let value = last.filter(|_| semi.is_none());
                out.push(Statement::Expr(self.expr_for(expr, value.flatten())));
                return value.is_some();
            }
        }
        false
    }

    fn macro_statement(&mut self, call: &syn::Macro, last: Option<Option<&Type>>, out: &mut Vec<Statement>) -> bool {
        let is_local = |name: &str| self.outline.lookup(self.innermost, name).is_some();
        let is_own = self.is_own_macro(call);
        let expansion = is_own.then(|| self.program.source.expand_statements(self.env.scope, call, &is_local));
        let Some(Ok(expansion)) = expansion else {
            let outer = self.at;
            self.at = self.is_annotated.then(|| Extent::of(call));
            let node = self.macro_call(call, last.flatten());
            out.push(Statement::Expr(self.coerce_for(node, last.flatten())));
            self.at = outer;
            return last.is_some();
        };
        let (outer, mut has_value) = (std::mem::replace(&mut self.env.scope, expansion.scope), false);
        for (position, statement) in expansion.syntax.iter().enumerate() {
            has_value = self.statement(statement, last.filter(|_| position + 1 == expansion.syntax.len()), out);
        }
        self.env.scope = outer;
        has_value
    }

    fn local(&mut self, local: &syn::Local) -> Statement {
        let (pattern, declared) = match &local.pat {
            syn::Pat::Type(typed) => (&*typed.pat, Some(self.lower(&typed.ty))),
            other => (other, None),
        };
        let value = local.init.as_ref().map(|init| self.expr_for(&init.expr, declared.as_ref()));
        let otherwise = local.init.as_ref().and_then(|init| init.diverge.as_ref()).map(|(_, it)| self.expr(it));
        let ty =
            declared.or_else(|| value.as_ref().map(|value| self.type_of(value))).unwrap_or_else(|| self.infer.fresh());
        let pattern = self.pattern(pattern, &ty);
        match (&value, &pattern) {
            (None, _) => pattern.variables().iter().for_each(|local| self.locals[local.0 as usize].deferred = true),
            (Some(value), Pattern::Bind(local, None, _)) => {
                self.note_move(value);
                self.outline.values.insert(*local, value.clone());
            }
            (Some(value), _) => self.note_match(value, &pattern),
        }
        Statement::Let { pattern: Rc::new(pattern), value, otherwise }
    }

    pub(super) fn note_match(&mut self, scrutinee: &Node, pattern: &Pattern) {
        if pattern.access() == Mutability::Unique {
            self.note_change(scrutinee);
        }
        if pattern.contains(&|part| matches!(part, Pattern::Bind(_, None, _))) {
            self.note_take(scrutinee, scrutinee);
        }
    }

    /// Records that a value is passed on. Whoever receives a `&mut` may change what it leads to.
    pub(super) fn note_move(&mut self, value: &Node) {
        if self.infer.head(&self.type_of(value)) == Some(Head::Ref(Mutability::Unique)) {
            self.note_change(value);
        }
        self.note_take(value, value);
    }

    fn note_take(&mut self, value: &Node, place: &Node) {
        match &place.kind {
            Kind::Local(local) => self.outline.mentions.push(Mention { local: *local, kind: Use::Take(value.ty) }),
            Kind::Field(base, _) => self.note_take(value, base),
            _ => {}
        }
    }
}
