//! The shape of a function's control flow: its loops, and where each block goes in structured code.

use std::collections::BTreeSet;

use crate::bitcode::{Function, Phi, SsaOperand, Terminator};

pub struct Flow {
    /// Those of the function's blocks, and after them one that each `return` jumps to.
    pub exits: Vec<Terminator>,
    pub phis: Vec<Vec<Phi>>,
    pub blocks: Vec<Standing>,
}

#[derive(Clone, Default)]
pub struct Standing {
    /// No way leads from it to the function's end or into a loop. It is written out wherever it is reached.
    pub is_doomed: bool,
    /// The blocks of the loop that it heads, if it heads one.
    pub body: BTreeSet<usize>,
    /// Whether control reaches it by leaving a scope, and not by the only jump to it.
    pub is_joined: bool,
    /// The joined blocks that follow it, in order, and those that follow the loop that it heads.
    pub within: Vec<usize>,
    pub after: Vec<usize>,
}

impl Flow {
    /// The block that each `return` jumps to. Its phi is the result.
    pub fn end(&self) -> usize {
        self.exits.len() - 1
    }

    /// `None` if a loop can be entered in two places.
    pub fn of(function: &Function) -> Option<Flow> {
        let mut exits = Vec::from_iter(function.blocks.iter().map(|block| block.exit.clone()));
        let mut phis = Vec::from_iter(function.blocks.iter().map(|block| block.phis.clone()));
        let (end, mut incoming) = (exits.len(), Vec::new());
        for (block, exit) in exits.iter_mut().enumerate() {
            if let Terminator::Return(value) = exit {
                incoming.push((block, value.take().unwrap_or(SsaOperand::Many(function.result.clone(), Vec::new()))));
                *exit = Terminator::Jump(end);
            }
        }
        exits.push(Terminator::Return(None));
        phis.push(vec![Phi {
            id: function.shapes.len(),
            shape: function.result.clone(),
            name: String::new(),
            incoming,
        }]);
        let mut flow = Flow { exits, phis, blocks: Vec::new() };
        flow.analyse()?;
        while let Some(header) = (0..end).find(|&header| flow.only_resumes(function, header)) {
            flow.merge_with_inner(header);
            flow.analyse()?;
        }
        Some(flow)
    }

    /// Whether a loop does nothing before an inner one, which goes on where it has left off. That is how `filter` looks
    /// for its next item, and the two are really one loop.
    fn only_resumes(&self, function: &Function, header: usize) -> bool {
        let Terminator::Jump(inner) = self.exits[header] else { return false };
        let is_own = |value: &SsaOperand| matches!(value, SsaOperand::Value(id) if self.phis[header].iter().any(|phi| phi.id == *id));
        let resumes = |phi: &Phi| phi.incoming.iter().all(|(from, value)| *from != header || is_own(value));
        !self.blocks[header].body.is_empty()
            && function.blocks[header].instructions.is_empty()
            && inner != header
            && !self.blocks[inner].body.is_empty()
            && !self.phis[inner].is_empty()
            && self.phis[inner].iter().all(resumes)
            && self.phis[inner]
                .iter()
                .all(|phi| !phi.incoming.iter().any(|(from, value)| *from != header && is_own(value)))
            && !self.uses_after_inner(function, header, inner)
    }

    /// Whether code uses a phi of the outer header that the inner loop moves on.
    fn uses_after_inner(&self, function: &Function, header: usize, inner: usize) -> bool {
        let entering = self.phis[inner].iter().flat_map(|phi| &phi.incoming).filter(|it| it.0 == header);
        let moved =
            Vec::from_iter(entering.filter_map(|it| if let SsaOperand::Value(id) = it.1 { Some(id) } else { None }));
        let is_moved = |value: &SsaOperand| matches!(value, SsaOperand::Value(id) if moved.contains(id));
        let in_code =
            function.blocks.iter().flat_map(|block| &block.instructions).flat_map(|it| &it.operands).any(is_moved);
        let in_phis = self
            .phis
            .iter()
            .flatten()
            .flat_map(|phi| &phi.incoming)
            .any(|(from, value)| *from != header && is_moved(value));
        let in_exits = self.exits.iter().any(|exit| matches!(exit, Terminator::Switch(value, ..) if is_moved(value)));
        in_code || in_phis || in_exits || BTreeSet::from_iter(&moved).len() < moved.len()
    }

    /// Leads the inner loop's back edges to the outer header.
    fn merge_with_inner(&mut self, header: usize) {
        let Terminator::Jump(inner) = self.exits[header] else { return };
        let latches = Vec::from_iter(
            self.blocks[inner].body.iter().copied().filter(|&it| self.exits[it].targets().contains(&inner)),
        );
        for &latch in &latches {
            let redirect = |to: &mut usize| *to = if *to == inner { header } else { *to };
            match &mut self.exits[latch] {
                Terminator::Jump(to) => redirect(to),
                Terminator::Switch(_, cases, other) => {
                    cases.iter_mut().map(|case| &mut case.1).chain([other]).for_each(redirect)
                }
                _ => {}
            }
        }
        let mut inner_phis = std::mem::take(&mut self.phis[inner]);
        for phi in &mut self.phis[header] {
            let is_this =
                |it: &(usize, SsaOperand)| it.0 == header && matches!(it.1, SsaOperand::Value(id) if id == phi.id);
            match inner_phis.iter().find(|it| it.incoming.iter().any(is_this)) {
                Some(twin) => phi.incoming.extend(twin.incoming.iter().filter(|it| it.0 != header).cloned()),
                None => phi.incoming.extend(latches.iter().map(|&latch| (latch, SsaOperand::Value(phi.id)))),
            }
        }
        inner_phis.iter_mut().for_each(|phi| phi.incoming.retain(|it| it.0 == header));
        self.phis[inner] = inner_phis;
    }

    /// The blocks that can be reached, each before those that it leads to, but for loops.
    pub fn order(&self) -> Vec<usize> {
        let successors = Vec::from_iter(self.exits.iter().map(Terminator::targets));
        let (mut order, mut seen, mut stack) = (Vec::new(), vec![false; self.exits.len()], vec![(0, 0)]);
        seen[0] = true;
        while let Some((block, next)) = stack.pop() {
            let Some(&to) = successors[block].iter().rev().nth(next) else {
                order.push(block);
                continue;
            };
            stack.push((block, next + 1));
            if !std::mem::replace(&mut seen[to], true) {
                stack.push((to, 0));
            }
        }
        order.reverse();
        order
    }

    fn analyse(&mut self) -> Option<()> {
        let (count, successors) = (self.exits.len(), Vec::from_iter(self.exits.iter().map(Terminator::targets)));
        let (order, mut rank, mut predecessors) = (self.order(), vec![0; count], vec![Vec::new(); count]);
        for (position, &block) in order.iter().enumerate() {
            rank[block] = position;
            successors[block].iter().for_each(|&to| predecessors[to].push(block));
        }
        predecessors.iter_mut().for_each(Vec::dedup);
        // Without back edges one pass finds the dominators, and a loop with one entry changes none of them.
        let mut dominator = vec![0; count];
        let common = |dominator: &[usize], mut a: usize, mut b: usize| {
            while a != b {
                if rank[a] > rank[b] { a = dominator[a] } else { b = dominator[b] }
            }
            a
        };
        for &block in &order[1..] {
            let earlier = predecessors[block].iter().copied().filter(|&from| rank[from] < rank[block]);
            dominator[block] = earlier.reduce(|a, b| common(&dominator, a, b))?;
        }

        let mut blocks = vec![Standing::default(); count];
        for &block in order.iter().rev() {
            let is_doomed = |&to: &usize| rank[to] > rank[block] && blocks[to].is_doomed;
            blocks[block].is_doomed = block != self.end() && successors[block].iter().all(is_doomed);
            let mut pending =
                Vec::from_iter(predecessors[block].iter().copied().filter(|&from| rank[from] >= rank[block]));
            pending.iter().all(|&latch| common(&dominator, latch, block) == block).then_some(())?;
            blocks[block].body.extend((!pending.is_empty()).then_some(block));
            while let Some(member) = pending.pop() {
                if blocks[block].body.insert(member) {
                    pending.extend(&predecessors[member]);
                }
            }
        }
        let headers = Vec::from_iter(order.iter().copied().filter(|&it| !blocks[it].body.is_empty()));
        for &block in order[1..].iter() {
            let is_left = |&&header: &&usize| {
                blocks[header].body.contains(&dominator[block]) && !blocks[header].body.contains(&block)
            };
            let left = headers.iter().find(is_left).copied();
            let entries = predecessors[block].iter().filter(|&&from| rank[from] < rank[block]).count();
            // The end is joined even if one jump leads there, so that whatever comes next goes on from it.
            blocks[block].is_joined =
                !blocks[block].is_doomed && (left.is_some() || entries > 1 || block == self.end());
            match left {
                _ if !blocks[block].is_joined || block == self.end() => {}
                Some(header) => blocks[header].after.push(block),
                None => blocks[dominator[block]].within.push(block),
            }
        }
        self.blocks = blocks;
        Some(())
    }
}
