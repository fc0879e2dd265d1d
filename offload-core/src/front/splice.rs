//! Puts the host code in the place of each region's statements.

use std::ops::Range;

use syn::visit_mut::{self, VisitMut};

use super::{Plan, Selected, hints};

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
        Splice { regions: &self.regions, replace }.visit_block_mut(&mut self.body);
        *self.body
    }
}

struct Splice<'a, 'b> {
    regions: &'a [Selected],
    replace: Replace<'b>,
}

impl VisitMut for Splice<'_, '_> {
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
