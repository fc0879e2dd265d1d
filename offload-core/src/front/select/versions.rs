//! Hands a run of statements to the back end, once for each version that the host code chooses among.

use syn::Stmt;

use super::{Checked, Selector, plain};
use crate::cache;
use crate::compile::{Refusal, Remark, Settings};
use crate::front::boundary::{Condition, Lowered};
use crate::front::check::spelled;
use crate::front::eval::Rows;
use crate::front::splice::Run;
use crate::front::{Diagnostic, Extent, LocalId, Selected, TargetId, Version};

impl Selector<'_> {
    /// Files a refusal as an error or a fault, or gives its reasons.
    pub(super) fn report(&mut self, refusal: Refusal, statement: &Stmt) -> Vec<Diagnostic> {
        match refusal {
            Refusal::Sequential(remarks) => return self.diagnostics(&remarks),
            Refusal::Hint(remarks) => self.errors.extend(self.diagnostics(&remarks)),
            Refusal::Internal(message) => self.faults.push(Diagnostic::new(plain::extent(statement), message)),
        }
        Vec::new()
    }

    fn diagnostics(&self, remarks: &[Remark]) -> Vec<Diagnostic> {
        let diagnostic = |remark: &Remark| Diagnostic {
            notes: remark.notes.iter().map(|(at, note)| (self.program.extent(*at), note.clone())).collect(),
            ..Diagnostic::new(self.program.extent(remark.at), remark.message.clone())
        };
        remarks.iter().map(diagnostic).collect()
    }

    /// Compiles a run for each instance, given its lowering for the first.
    pub(super) fn select(&mut self, block: &syn::Block, run: Run, lowered: Lowered) -> Result<(), Refusal> {
        let mut versions = vec![self.version(0, 0, &run, lowered)?];
        for (instance, checked) in self.instances.iter().enumerate() {
            if instance > 0 {
                let version = self.further_version(instance, versions.len(), &run, &block.stmts[run.statements.start]);
                versions.extend(version);
            }
            if versions.last().is_some_and(|last| last.instance == instance && needs_equal_rows(&last.lowered)) {
                let jagged = self.lower_for(Rows::Jagged, checked, &run, true).ok();
                versions.extend(jagged.and_then(|lowered| self.version(instance, versions.len(), &run, lowered).ok()));
            }
        }
        let (checked, statements) = (&self.instances[0], &block.stmts[run.statements.clone()]);
        let (first, last) = (plain::extent(&statements[0]).first, Extent::of(&statements[statements.len() - 1]).last);
        let (has_value, exported) = (checked.has_value(&run), self.exported_names(checked, &run));
        self.regions.push(Selected { run, at: Extent { first, last }, has_value, exported, versions });
        Ok(())
    }

    /// The version for an instance other than the first. If there is none, the user is told why.
    fn further_version(&mut self, instance: usize, position: usize, run: &Run, first: &Stmt) -> Option<Version> {
        let reasons = match self
            .lower(&self.instances[instance], run, true)
            .map(|it| self.version(instance, position, run, it))
        {
            Ok(Ok(version)) => return Some(version),
            Ok(Err(refusal)) => self.report(refusal, first),
            Err(why) => vec![plain::explain(&why)],
        };
        let types = self.function.instances[instance].iter().map(|(name, ty)| format!("`{name} = {}`", spelled(ty)));
        let types = types.collect::<Vec<_>>().join(" and ");
        self.gaps.extend(
            reasons.into_iter().map(|it| Diagnostic { message: format!("with {types}, {}", it.message), ..it }),
        );
        None
    }

    /// `position` is its place among the region's versions.
    fn version(&self, instance: usize, position: usize, run: &Run, lowered: Lowered) -> Result<Version, Refusal> {
        let number = self.regions.iter().map(|region| region.versions.len()).sum::<usize>() + position;
        let settings =
            Settings { name: format!("{}_{number}", self.function.settings.name), ..self.function.settings.clone() };
        let compiled = match self.function.generate {
            true => Some(cache::compile(&lowered.region, &settings)?),
            false => cache::probe(&lowered.region, &settings).map(|()| None)?,
        };
        let Checked { body, outline } = &self.instances[instance];
        let names = body.locals.iter().zip(0..).map(|(local, id)| (LocalId(id), local.name.clone()));
        let statics =
            lowered.statics.iter().map(|(root, _)| (*root, quote::format_ident!("offload_static_{}", !root.0)));
        let jumps = lowered
            .endings
            .iter()
            .filter_map(|ending| ending.1)
            .filter(|id| *id != TargetId::PLAIN)
            .map(|id| (id, outline.jumps[id.0 as usize].clone()));
        Ok(Version {
            instance,
            name: settings.name,
            report: compiled.as_ref().map_or_else(Vec::new, |compiled| self.diagnostics(&compiled.report)),
            compiled,
            locals: names.chain(statics).collect(),
            jumps: jumps.collect(),
            moved: self.instances[instance].moved(self.program, run),
            lowered,
        })
    }
}

fn needs_equal_rows(lowered: &Lowered) -> bool {
    lowered.conditions.iter().any(|condition| matches!(condition, Condition::Rectangular(..)))
}
