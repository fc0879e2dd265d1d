//! Chooses the regions among the candidates: outermost first, and as many statements in one as the back end accepts.

mod messages;
pub mod spots;
mod trace;
mod worth;

use std::collections::{BTreeMap, HashMap};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use crate::bitcode::{Bitcode, Root};
use crate::compile::cache;
use crate::compile::{Compiled, Refusal};
use crate::config::Settings;
use crate::config::environment;
use crate::inner::Outcome;
use crate::ir::Order;
use crate::ir::Remark;
use crate::outline::{Candidate, Outline};
use crate::raise::{self, Raised, Unsupported};
use crate::syntax::diagnostics::Diagnostic;
use crate::syntax::extent::Extent;
use spots::Source;
use worth::Loops;

/// The annotated function, and what its attribute asks for.
pub struct Subject<'a> {
    pub key: u64,
    pub name: Extent,
    pub bare_name: &'a str,
    pub outline: &'a Outline,
    pub source: &'a Source<'a>,
    /// Each region's name is this name and a number.
    pub settings: &'a Settings,
    pub best_effort: bool,
    pub tracks_caller: bool,
}

/// What to do with a function.
#[derive(Default)]
pub struct Selection {
    /// By the candidate's number. None is inside another, and each has a version at least.
    pub regions: BTreeMap<usize, Vec<Version>>,
    /// Hints that cannot be honoured, or why there is no region unless that is allowed.
    pub errors: Vec<Diagnostic>,
    /// Why each loop nest that stays plain does so, unless that is an error. `best_effort` keeps these quiet.
    pub warnings: Vec<Diagnostic>,
    /// The compiler's own failures, each with the IR that shows it. Those statements stay plain.
    pub faults: Vec<Diagnostic>,
}

/// A region for one instance of the function. One for the usual case may be followed by one for all.
pub struct Version {
    pub root: Root,
    /// The name in the [`Settings`] that it was compiled with.
    pub name: String,
    pub raised: Rc<Raised>,
    pub compiled: Compiled,
    /// The back end's report on each loop.
    pub report: Vec<Diagnostic>,
}

pub type Raising = Result<Rc<Raised>, Unsupported>;

struct Selector<'a> {
    function: &'a Subject<'a>,
    inner: &'a Outcome,
    /// The loops that make statements worth a region.
    wanted: Loops,
    plan: Selection,
    attempts: HashMap<(usize, u64), Raising>,
    /// Why each candidate that has been tried is not a region.
    reasons: BTreeMap<usize, Vec<Diagnostic>>,
    /// The hints that cannot be honoured in each candidate, which a smaller one may still honour.
    broken_hints: BTreeMap<usize, Vec<Diagnostic>>,
    /// Whether something stays plain that is of a kind which kernels could run.
    is_excused: bool,
    /// Whether other crates are compiled for any call, and not only for those that are likely to be part of a loop.
    is_thorough: bool,
}

pub fn plan(inner: &Outcome, function: &Subject) -> Selection {
    let (plan, attempts, reasons, broken_hints) = Default::default();
    let mut selector = Selector {
        function,
        inner,
        wanted: Loops::Written,
        plan,
        attempts,
        reasons,
        broken_hints,
        is_excused: false,
        is_thorough: false,
    };
    let mut warnings = selector.all(&function.outline.outermost);
    let is_missing = |attempt: &Raising| attempt.as_ref().is_err_and(|why| why.missing.is_some());
    if selector.progress() == (0, 0, 0) && selector.attempts.values().any(is_missing) {
        selector.attempts.retain(|_, attempt| !is_missing(attempt));
        (selector.is_thorough, selector.reasons) = (true, BTreeMap::new());
        warnings = selector.all(&function.outline.outermost);
    }
    if warnings.is_empty() && selector.progress() == (0, 0, 0) && selector.broken_hints.is_empty() {
        selector.wanted = Loops::Copies;
        warnings = selector.all(&function.outline.outermost);
    }
    let is_compiled = inner.program().roots.iter().any(|root| root.function == function.key);
    let is_unused = !is_compiled && !function.outline.candidates.is_empty() && warnings.is_empty();
    if selector.plan.errors.is_empty() && selector.plan.faults.is_empty() && !is_unused {
        // A hint on code of a kind that kernels could run is not the user's mistake.
        let unmet = selector.unmet_hints();
        if selector.is_excused { warnings.extend(unmet) } else { selector.plan.errors = unmet }
    }
    if warnings.is_empty() && selector.progress() == (0, 0, 0) {
        warnings.push(if is_unused { Diagnostic::new(function.name, UNUSED) } else { selector.nothing_to_offload() });
    }
    warnings.extend(selector.outer_loops_in_order());
    if let Some(objection) = inner.rejected.get(&(function.key, crate::inner::INSTANCES)) {
        selector
            .plan
            .warnings
            .push(Diagnostic::new(function.name, format!("what `types(..)` lists cannot be compiled: {objection}")));
    }
    let Selector { mut plan, is_excused, .. } = selector;
    let is_error =
        plan.regions.is_empty() && plan.faults.is_empty() && !function.best_effort && !is_excused && !is_unused;
    match is_error {
        true if plan.errors.is_empty() => plan.errors = warnings,
        true => {}
        false => plan.warnings.extend(warnings),
    }
    plan
}

const UNUSED: &str = "this generic function has no kernels, since its crate uses no instance of it; for other crates, list \
    every type and const parameter, as in `types(T = [f32, f64], N = [3])`";

impl Selector<'_> {
    fn candidate(&self, number: usize) -> &Candidate {
        &self.function.outline.candidates[number]
    }

    fn progress(&self) -> (usize, usize, usize) {
        (self.plan.regions.len(), self.plan.errors.len(), self.plan.faults.len())
    }

    fn roots(&self, number: usize) -> Vec<Root> {
        let is_this = |root: &&Root| (root.function, root.candidate as usize) == (self.function.key, number);
        let mut roots = Vec::from_iter(self.inner.program().roots.iter().filter(is_this).cloned());
        roots.dedup_by_key(|root| root.instance);
        roots
    }

    fn raise(&mut self, root: &Root, is_hopeful: bool) -> Raising {
        let (program, candidate) = (self.inner.program(), self.candidate(root.candidate as usize));
        let root = program.twin(root).expect("other crates add no candidates");
        let settings = self.function.settings;
        let raised = catch_unwind(AssertUnwindSafe(|| raise::raise(&program, root, is_hopeful, settings).map(Rc::new)));
        if let Ok(Err(Unsupported { missing: Some(missing), .. })) = &raised
            && (missing.1 || self.is_thorough || candidate.is_likely_loop && !candidate.is_group)
            && self.inner.fetch(&missing.0)
        {
            return self.raise(root, is_hopeful);
        }
        let raised = raised.map(|it| {
            it.and_then(|raised| match raised.reads_location && self.function.tracks_caller {
                true => Err(Unsupported {
                    reason: "a kernel does not know the function's caller".to_owned(),
                    is_in_loop: true,
                    is_mild: true,
                    ..Default::default()
                }),
                false => Ok(raised),
            })
        });
        raised.unwrap_or_else(|panic| {
            let message = format!("{}\n{}", crate::syntax::diagnostics::panic_message(&*panic), root.entry.print());
            self.plan.faults.push(Diagnostic::new(self.candidate(root.candidate as usize).at, message));
            Err(Unsupported { is_mild: true, ..Default::default() })
        })
    }

    fn trace(&self, root: &Root, version: &str, attempt: &Raising) {
        if let Some(folder) = environment::trace_folder() {
            _ = trace::write(&folder, self.inner.program().twin(root).unwrap_or(root), version, attempt);
        }
    }

    fn attempt(&mut self, root: &Root) -> Raising {
        let key = (root.candidate as usize, root.instance);
        if !self.attempts.contains_key(&key) {
            let attempt = self.raise(root, true);
            self.trace(root, "", &attempt);
            self.attempts.insert(key, attempt);
        }
        self.attempts[&key].clone()
    }

    /// Selects among candidates, and gives the reason for each loop nest that stays plain.
    fn all(&mut self, numbers: &[usize]) -> Vec<Diagnostic> {
        numbers.iter().flat_map(|&number| self.select(number)).collect()
    }

    /// Looks for regions inside a candidate that stays plain. Its own reasons only count if there are none.
    fn descend(&mut self, number: usize, reasons: Vec<Diagnostic>) -> Vec<Diagnostic> {
        let (before, outline) = (self.plan.regions.len(), self.function.outline);
        let candidate = &outline.candidates[number];
        // An error is final, and would be found again in there.
        let inner = if self.plan.errors.is_empty() { self.all(&candidate.children) } else { Vec::new() };
        if !reasons.is_empty() && !candidate.is_group {
            self.reasons.insert(number, reasons.clone());
        }
        let is_quiet = candidate.hints.is_some_and(|hints| hints.order == Some(Order::Sequential));
        let is_own =
            !reasons.is_empty() && (inner.is_empty() || !candidate.is_group) && self.plan.regions.len() == before;
        if is_own && !is_quiet { reasons } else { inner }
    }

    fn select(&mut self, number: usize) -> Vec<Diagnostic> {
        let (outline, roots) = (self.function.outline, self.roots(number));
        let candidate = &outline.candidates[number];
        if let Some(objection) = self
            .inner
            .rejected
            .get(&(self.function.key, number))
            .filter(|_| candidate.is_likely_loop && !candidate.is_group)
        {
            self.is_excused = true;
            let message = format!("this cannot be offloaded: {objection}");
            return self.descend(number, vec![Diagnostic::new(candidate.at, message)]);
        }
        let attempts = Vec::from_iter(roots.iter().map(|root| self.attempt(root)));
        let Some(first) = attempts.iter().flatten().find(|raised| worth::loops(raised) >= self.wanted) else {
            let Some(why) = attempts.into_iter().find_map(Result::err).filter(|_| !candidate.is_group) else {
                return self.descend(number, Vec::new());
            };
            let reasons = vec![self.function.source.explain(&why, candidate.at)];
            self.is_excused |= why.is_mild && why.is_in_loop;
            // What a call of std does inside is not the user's loop.
            let is_the_users = why.frames.is_empty() || why.frames.iter().skip(2).any(|it| !it.is_std());
            if why.is_in_loop && !why.is_in_copy() && is_the_users || candidate.has_loop {
                self.is_excused |= why.is_mild;
                // A loop that prints may well be meant to stay plain around its kernels, and one that hands a `Vec` on is
                // sequential in any case.
                let is_gap = why.is_mild
                    && why.is_in_loop
                    && why.reason != raise::OUTLIVES_ITERATION
                    && candidate.hints.is_some_and(|it| it.order.is_none());
                let warnings = self.descend(number, reasons.clone());
                return if warnings.is_empty() && is_gap { reasons } else { warnings };
            }
            self.reasons.insert(number, reasons);
            return self.descend(number, Vec::new());
        };
        if candidate.is_repeated && !worth::pays_per_call(first)
            || candidate.is_group && self.is_better_apart(number, first)
        {
            return self.descend(number, Vec::new());
        }
        if self.is_better_inside(number, first) {
            return Vec::new();
        }
        let (mut versions, mut reasons, has_several) = (Vec::new(), Vec::new(), roots.len() > 1);
        for (root, attempt) in roots.iter().zip(attempts) {
            let own = match attempt {
                // An instance for tiny arrays loses nothing if it stays plain.
                Ok(raised) => {
                    let is_quiet = has_several && worth::is_tiny(&raised);
                    self.compile(root, raised, &mut versions).err().filter(|_| !is_quiet).unwrap_or_default()
                }
                Err(why) => vec![self.function.source.explain(&why, candidate.at)],
            };
            reasons.push((root, own));
        }
        if versions.is_empty()
            || candidate.is_group && reasons.iter().any(|it| !it.1.is_empty()) && self.has_nests(number)
        {
            return self
                .descend(number, reasons.into_iter().map(|it| it.1).find(|own| !own.is_empty()).unwrap_or_default());
        }
        self.plan.regions.insert(number, versions);
        let named = |(root, own): (&Root, Vec<Diagnostic>)| {
            let prefix = if has_several { format!("in `{}`, ", root.name) } else { String::new() };
            own.into_iter().map(move |it| Diagnostic { message: format!("{prefix}{}", it.message), ..it })
        };
        reasons.into_iter().flat_map(named).collect()
    }

    /// What each statement of a group is alone, for the first instance, if it has a loop or may have.
    fn members(&mut self, group: usize) -> Vec<Raising> {
        let mut members = Vec::new();
        for &child in &self.function.outline.candidates[group].children {
            if self.candidate(child).is_group {
                members.extend(self.members(child));
                continue;
            }
            match self.roots(child).first().map(|root| self.attempt(root)) {
                Some(Ok(raised)) if worth::loops(&raised) < self.wanted => {}
                None if !self.candidate(child).has_loop => {}
                attempt => members.push(attempt.unwrap_or(Err(Unsupported::default()))),
            }
        }
        members
    }

    /// Whether the statements of a group can do without each other.
    fn has_nests(&mut self, group: usize) -> bool {
        let members = self.members(group);
        !members.is_empty() && members.iter().all(Result::is_ok)
    }

    /// Whether a group has a sequential nest, which would hide among the parallel ones, or work that plain code does best.
    fn is_better_apart(&mut self, group: usize, raised: &Raised) -> bool {
        let settings = self.function.settings;
        let is_sequential = |member: &Raising| {
            member
                .as_ref()
                .is_ok_and(|it| matches!(cache::probe(&worth::essence(it), settings), Err(Refusal::Sequential(_))))
        };
        worth::has_loose_ends(raised) && self.has_nests(group)
            || worth::nests(raised) > 1 && self.members(group).iter().any(is_sequential)
    }

    /// A sequential loop over things that own arrays, such as the layers of a network, need not copy them all. Says
    /// whether the regions inside it do without that.
    fn is_better_inside(&mut self, number: usize, raised: &Raised) -> bool {
        if !worth::copies_rows(raised)
            || self.candidate(number).children.is_empty()
            || worth::starts_parallel(raised, self.function.settings)
        {
            return false;
        }
        let (before, progress) = (Vec::from_iter(self.plan.regions.keys().copied()), self.progress());
        let is_complete = self.all(&self.function.outline.candidates[number].children).is_empty();
        let mut new = self.plan.regions.iter().filter(|it| !before.contains(it.0)).peekable();
        if is_complete && new.peek().is_some() && !new.any(|it| worth::copies_rows(&it.1[0].raised)) {
            return true;
        }
        self.plan.regions.retain(|number, _| before.contains(number));
        self.plan.errors.truncate(progress.1);
        self.plan.faults.truncate(progress.2);
        false
    }

    /// Adds the versions for one instance, or gives the reasons why there is none.
    fn compile(&mut self, root: &Root, raised: Rc<Raised>, versions: &mut Vec<Version>) -> Result<(), Vec<Diagnostic>> {
        let essence = (self.wanted == Loops::Written && !raised.incidental.is_empty()).then(|| worth::essence(&raised));
        let version = essence
            .map_or(Ok(()), |it| cache::probe(&it, self.function.settings))
            .and_then(|()| self.version(root, raised.clone(), versions.len(), true));
        // What was taken for the usual case may be the one in which iterations collide.
        if raised.is_hopeful
            && matches!(version, Err(Refusal::Sequential(_) | Refusal::Hint(_)))
            && let Ok(general) = self.raise(root, false)
            && !general.is_hopeful
            && cache::probe(&worth::essence(&general), self.function.settings).is_ok()
        {
            return self.compile(root, general, versions);
        }
        let at = self.candidate(root.candidate as usize).at;
        let (is_hopeful, settings) = (raised.was_free_to_hope, self.function.settings);
        let describe = |program: &Bitcode, own: &Root| {
            raise::raise(program, own, is_hopeful, settings).ok().map(|it| it.description())
        };
        if version.is_ok() && !self.inner.is_repeatable(root, &raised.description(), describe) {
            self.is_excused = true;
            let message = "this cannot be offloaded: a procedural macro gives it other constants each time it is compiled; \
        pass the value in as an argument";
            return Err(vec![Diagnostic::new(at, message)]);
        }
        if let Err(Refusal::Sequential(remarks) | Refusal::Hint(remarks)) = &version {
            // Neither what an iterator keeps to itself nor what rayon does is the user's mistake.
            let is_stepping = raised.region.var_names.iter().any(|it| it == raise::ITERATOR);
            let is_rayons = |it: &Remark| {
                raised.spots[it.at.0 as usize].frames.iter().any(|frame| frame.path.starts_with("rayon::"))
            };
            let is_foreign = |it: &Remark| {
                it.message.contains(raise::ITERATOR)
                    || is_stepping && it.message == crate::model::hints::UNCOUNTED
                    || is_rayons(it) && !it.message.contains("reassociate")
            };
            self.is_excused |= remarks.iter().any(is_foreign);
        }
        match version {
            Ok(version) => versions.push(version),
            Err(Refusal::Sequential(remarks)) => {
                let (reasons, candidate) =
                    (self.diagnostics(&raised, &remarks, at), self.candidate(root.candidate as usize));
                // The user can do nothing about a loop in a function from the registry, unless it calls their closure.
                let is_theirs = |it: &Remark| {
                    !it.message.contains("reassociate")
                        && raised.spots[it.at.0 as usize].frames.iter().any(|it| it.is_from_registry())
                };
                if candidate.has_loop || candidate.has_closure || !remarks.iter().all(is_theirs) {
                    return Err(reasons);
                }
                self.reasons.extend((!candidate.is_group).then_some((root.candidate as usize, reasons)));
                return Err(Vec::new());
            }
            Err(Refusal::Hint(remarks)) => {
                let errors = self.diagnostics(&raised, &remarks, at);
                self.broken_hints.insert(root.candidate as usize, errors);
                return Ok(());
            }
            Err(Refusal::Internal(message)) => {
                self.plan.faults.push(Diagnostic::new(at, message));
                return Ok(());
            }
        }
        let mut general = versions.last().is_some_and(|it| it.compiled.has_hoped).then(|| raised.clone());
        if raised.is_hopeful {
            let attempt = self.raise(root, false);
            self.trace(root, ".general", &attempt);
            general = attempt.ok().or(general);
        }
        versions.extend(general.and_then(|raised| self.version(root, raised, versions.len(), false).ok()));
        Ok(())
    }

    /// `position` is its place among the region's versions.
    fn version(&self, root: &Root, raised: Rc<Raised>, position: usize, may_hope: bool) -> Result<Version, Refusal> {
        let number = self.plan.regions.values().map(Vec::len).sum::<usize>() + position;
        let settings = Settings {
            name: format!("{}_{number}", self.function.settings.name),
            may_hope,
            ..self.function.settings.clone()
        };
        let (mut compiled, at) =
            (cache::compile(&raised.region, &settings)?, self.candidate(root.candidate as usize).at);
        let places = self.function.source.places(&[&raised.spots[..], &raised.arithmetic].concat(), at);
        crate::llvm::source::locate(&mut compiled.code, self.function.bare_name, &places);
        let report = self.diagnostics(&raised, &compiled.report, at);
        Ok(Version { root: root.clone(), name: settings.name, raised, compiled, report })
    }
}
