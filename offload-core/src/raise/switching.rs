//! Writes a loop apart for each side of a condition that it does not change, if it cannot be counted otherwise. That is how
//! an iterator runs that is one of two kinds, as ndarray's is for contiguous and for other views.

use std::collections::hash_map::Entry;

use super::count::Survey;
use super::loops::Key;
use super::term::{Term, TermNode};
use super::tree::{Node, Nodes};
use super::walk::{Activation, State};
use super::{Raiser, Result};
use crate::ir::Ty;

/// So many conditions within each other may have both sides written.
const MAX_DEPTH: u32 = 2;
/// And so many may have one.
const MAX_SIDES: u32 = 12;

/// From the worst to the best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Counted {
    /// It is written out or does not repeat, which says nothing of how well it is counted.
    Never,
    Not,
    AsNest,
    Simply,
}

impl Raiser<'_> {
    /// A condition from before the loop that picks among its ways out, or among the states in which those start.
    pub(super) fn steering(&mut self, survey: &Survey) -> Option<Term> {
        let terms = &mut self.terms;
        let conds = Vec::from_iter(
            survey.ways.iter().map(|way| terms.substitute(way.cond, survey.outer, &mut Default::default())),
        );
        let conds = conds.into_iter().filter(|&it| terms[it].age <= survey.own);
        let parts = terms.parts(conds, |it| terms[it].age > survey.outer);
        let fixed = parts.iter().flat_map(|&it| terms[it].node.operands());
        let mut found = Vec::from_iter(fixed.filter(|&it| terms[it].age <= survey.outer && terms[it].ty == Ty::Bool));
        // A tag is only ever compared with constants.
        let is_tag = |atom: &Term| {
            let compares = |it: &Term| matches!(terms[*it].node, TermNode::Binary(crate::ir::BinOp::Eq, _, a, b) if a == *atom && terms.constant(b).is_some());
            parts.contains(atom)
                && parts.iter().filter(|it| terms[**it].node.operands().any(|it| it == *atom)).all(compares)
        };
        let tags = Vec::from_iter(survey.atoms.iter().zip(&survey.firsts).filter(|it| is_tag(it.0)).map(|it| *it.1));
        found.extend(tags.into_iter().filter_map(|it| self.chooser(it)));
        found.into_iter().find(|&cond| survey.before.decide(&mut self.terms, cond).is_none())
    }

    fn chooser(&self, value: Term) -> Option<Term> {
        match self.terms[*self.terms.meanings.get(&value).unwrap_or(&value)].node {
            TermNode::Select(cond, ..) => Some(cond),
            _ => None,
        }
    }

    /// A condition that one of these values depends on, and an address if there is one.
    pub(super) fn first_choice(&mut self, values: &[Term], state: &State) -> Option<Term> {
        let mut values = Vec::from_iter(values.iter().map(|&it| state.facts.refine(&mut self.terms, it)));
        values.sort_by_key(|&it| !self.terms[it].has_base);
        let conds = Vec::from_iter(values.into_iter().filter_map(|it| self.chooser(it)));
        conds.into_iter().find(|&cond| state.facts.decide(&mut self.terms, cond).is_none())
    }

    /// Drops the assumptions from that one on for the inputs that do not lead here.
    pub(super) fn limit_to_path(&mut self, first: usize, state: &State) {
        let path = Vec::from_iter(state.path.iter().copied().filter(|&it| self.terms[it].age == 0));
        let leads_here = self.terms.all(path);
        let leads_elsewhere = self.terms.not(leads_here);
        self.run.assumptions[first..].iter_mut().for_each(|it| *it = self.terms.or(leads_elsewhere, *it));
    }

    /// `None` if that is of no use. `entry` has the values of the header's phis.
    pub(super) fn switch_on(
        &mut self,
        call: &mut Activation,
        (key, entry): (Key, &[Term]),
        cond: Term,
        state: &State,
        out: &mut Nodes,
    ) -> Result<Option<Counted>> {
        let (outer, known) = (self.run.sides, self.learnt.sides.get(&key).copied());
        if known == Some(None) || outer >> (2 * MAX_SIDES) != 0 {
            return Ok(None);
        }
        // Each nest is then as simple as if it were the only one.
        if let Some(outermost) = self.run.open.first().filter(|_| self.terms[cond].age == 0 && !self.is_hopeful)
            && let Entry::Vacant(vacant) = self.learnt.hoisted.entry(outermost.key)
        {
            vacant.insert(cond);
            self.run.is_outdated = true;
        }
        let (mark, mut blocks, mut outcomes) = (self.mark(), [Vec::new(), Vec::new()], [Counted::Never; 2]);
        for (side, holds) in [cond, self.terms.not(cond)].into_iter().enumerate() {
            if known.is_some_and(|only| only != Some(side == 0)) {
                continue;
            }
            let mut state = state.clone();
            state.facts.assume(&mut self.terms, holds);
            if known.is_some() {
                self.run.assumptions.push(holds);
                self.limit_to_path(self.run.assumptions.len() - 1, &state);
            } else {
                state.path.push(holds);
            }
            let entry = Vec::from_iter(entry.iter().map(|&it| state.facts.refine(&mut self.terms, it)));
            call.set_phis(key.1, &entry);
            self.run.sides = outer << 2 | if known.is_some() { 3 } else { side as u64 + 1 };
            let outcome = self.repeat(call, key.1, state, if known.is_some() { out } else { &mut blocks[side] });
            self.run.sides = outer;
            outcomes[side] = outcome?;
        }
        let best = outcomes[0].max(outcomes[1]);
        if known.is_some() {
            return Ok(Some(best));
        }
        let outcomes = outcomes.map(|it| if it == Counted::Never { best } else { it });
        let depth = (0..MAX_SIDES).filter(|at| matches!(outer >> (2 * at) & 3, 1 | 2)).count() as u32;
        let is_uneven = outcomes[0] != outcomes[1] && (outcomes.contains(&Counted::Not) || self.is_hopeful);
        let only = match best {
            Counted::Not => Some(None),
            _ if self.terms[cond].age == 0 && (is_uneven || depth >= MAX_DEPTH) => Some(Some(outcomes[0] == best)),
            _ => None,
        };
        if let Some(only) = only.filter(|_| !self.run.is_trying) {
            self.learnt.sides.insert(key, only);
            self.learnt.has_hoped |= only.is_some() && !outcomes.contains(&Counted::Not) && self.is_hopeful;
            self.run.is_outdated = true;
        }
        let [yes, no] = blocks;
        out.push(Node::If(cond, yes, no, mark));
        Ok(Some(best))
    }
}
