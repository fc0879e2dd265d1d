//! The scopes of blocks that the caller holds as syntax.

use quote::ToTokens;
use syn::Stmt;

use super::text::Snippet;
use super::{Crate, ItemId, ItemKind, Scope};

impl Crate {
    /// The scope inside a block with these statements: `parent` itself, unless they have items or macro calls.
    /// It covers the items that the macro calls among them define.
    pub fn block_scope(&self, parent: Scope, statements: &[Stmt]) -> Scope {
        let declares = |statement: &&Stmt| matches!(statement, Stmt::Item(_) | Stmt::Macro(_));
        if !statements.iter().any(|statement| declares(&statement)) {
            return parent;
        }
        let stream = statements.iter().filter(declares).map(ToTokens::to_token_stream).collect();
        let made = self.made_scope(ItemKind::Block, Some(parent), Snippet::from_stream(stream).as_str().into()).0;
        let block = self.written_twin(made).unwrap_or(made);
        self.note_later_bindings(block, statements);
        self.index_block(block);
        block.scope()
    }

    /// The one block in the function's own text that has the same items. Its items are those that the rest of the
    /// crate knows, so it is preferred to a copy of them.
    fn written_twin(&self, made: ItemId) -> Option<ItemId> {
        let wanted = Some(self.spelled_items(made)).filter(|items| !items.is_empty())?;
        let function = self.ancestors(made).find(|&above| self.kind(above) != ItemKind::Block)?;
        let (mut twins, mut holders) = (Vec::new(), vec![function]);
        while let Some(holder) = holders.pop() {
            let blocks = self.children(holder).into_iter().filter(|&child| self.kind(child) == ItemKind::Block);
            holders
                .extend(blocks.inspect(|&block| twins.extend((self.spelled_items(block) == wanted).then_some(block))));
        }
        twins.pop().filter(|_| twins.is_empty())
    }

    /// The text of each item, without comments or spaces.
    fn spelled_items(&self, block: ItemId) -> Vec<String> {
        let spell = |item| {
            let outline = &self.node(item).outline;
            let is_item = !matches!(outline.kind, ItemKind::Block | ItemKind::MacroCall);
            let stream = is_item.then(|| outline.text.stream())?.ok()?;
            Some(Snippet::from_stream(stream).as_str().split_whitespace().collect())
        };
        self.children(block).into_iter().filter_map(spell).collect()
    }
}
