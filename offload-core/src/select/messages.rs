//! What the user is told about the loops that stay plain or in order.

use super::{Selector, Version};
use crate::compile::NEEDLESSLY_IN_ORDER;
use crate::ir::Order;
use crate::ir::Remark;
use crate::raise::Raised;
use crate::select::spots;
use crate::select::worth;
use crate::syntax::diagnostics::Diagnostic;
use crate::syntax::extent::Extent;

const ROW_BY_ROW: &str = "only the inner loop of this call runs in parallel, with a launch for each row; write `for` loops over \
    the indices to have one for all";

impl Selector<'_> {
    /// A warning for each loop that is offloaded, but in order, although the user could have it run in parallel.
    pub(super) fn outer_loops_in_order(&self) -> Vec<Diagnostic> {
        let mut warnings = Vec::new();
        for (&number, Version { raised, report, .. }) in self.plan.regions.iter().map(|it| (it.0, &it.1[0])) {
            warnings
                .extend(worth::goes_row_by_row(raised).then(|| Diagnostic::new(self.candidate(number).at, ROW_BY_ROW)));
            let loops = report.iter().filter(|it| it.message == NEEDLESSLY_IN_ORDER);
            warnings.extend(
                loops.filter_map(|it| report.iter().find(|why| why.at.holds(it.at) && it.at.holds(why.at)).cloned()),
            );
        }
        warnings
    }

    pub(super) fn diagnostics(&self, raised: &Raised, remarks: &[Remark], around: Extent) -> Vec<Diagnostic> {
        let extent =
            |at: crate::ir::Origin| self.function.source.extent(&raised.spots[at.0 as usize]).unwrap_or(around);
        let advice = |remark: &Remark| {
            spots::advice_for(remark.notes.iter().flat_map(|note| &raised.spots[note.0.0 as usize].frames))
        };
        let diagnostic = |remark: &Remark| Diagnostic {
            // Within a chain of iterators, they may all point where the message does.
            notes: (remark.notes.iter().map(|(at, note)| (extent(*at), note.clone())))
                .filter(|(at, _)| !(at.holds(extent(remark.at)) && extent(remark.at).holds(*at)))
                .collect(),
            ..Diagnostic::new(extent(remark.at), remark.message.clone() + advice(remark))
        };
        remarks.iter().map(diagnostic).collect()
    }

    /// An error for each hint on a loop that is in no region.
    pub(super) fn unmet_hints(&self) -> Vec<Diagnostic> {
        let mut errors: Vec<Diagnostic> = Vec::new();
        for error in self.broken_hints.values().flatten() {
            let is_met = self.plan.regions.keys().any(|it| self.candidate(*it).whole.holds(error.at))
                && self
                    .function
                    .source
                    .loops
                    .all
                    .iter()
                    .any(|it| it.at.holds(error.at) && it.hints != Default::default());
            errors.extend((!is_met && !errors.iter().any(|it| it.at.holds(error.at))).then(|| error.clone()));
        }
        if !errors.is_empty() {
            return errors;
        }
        for written in &self.function.source.loops.all {
            let around = |number: &&usize| self.candidate(**number).whole.holds(written.at);
            let is_left_out = self.function.outline.candidates.iter().enumerate().any(|(number, it)| {
                it.whole.holds(written.at)
                    && !it.is_group
                    && self.roots(number).is_empty()
                    && !self.inner.rejected.contains_key(&(self.function.key, number))
            });
            let message = match (written.hints.order, written.hints.unroll) {
                _ if self.plan.regions.keys().any(|it| around(&it)) || is_left_out => continue,
                (Some(Order::Parallel), _) => "this loop is marked `#[parallel]`, but stays plain Rust",
                (_, Some(_)) if !self.function.best_effort => {
                    "this loop stays plain Rust, where its unrolling hint cannot be honoured"
                }
                _ => continue,
            };
            let reasons = self.reasons.iter().find(|it| around(&it.0)).map_or(&[][..], |it| it.1);
            errors.push(Diagnostic { notes: as_notes(reasons), ..Diagnostic::new(written.at, message) });
        }
        errors
    }

    /// For a function in which no loop was found. A call that is not understood may hide one.
    pub(super) fn nothing_to_offload(&self) -> Diagnostic {
        let remedy =
            if self.function.best_effort { "" } else { "; remove `#[offload]`, or write `#[offload(best_effort)]`" };
        let message = format!("this function has no loop that can run in parallel{remedy}");
        let reasons = self
            .reasons
            .iter()
            .filter(|it| self.candidate(*it.0).children.iter().all(|child| !self.reasons.contains_key(child)));
        Diagnostic {
            notes: as_notes(reasons.flat_map(|it| it.1).take(3)),
            ..Diagnostic::new(self.function.name, message)
        }
    }
}

fn as_notes<'a>(reasons: impl IntoIterator<Item = &'a Diagnostic>) -> Vec<(Extent, String)> {
    reasons.into_iter().flat_map(|it| [(it.at, it.message.clone())].into_iter().chain(it.notes.clone())).collect()
}
