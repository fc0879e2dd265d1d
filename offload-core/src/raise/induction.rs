//! Counts the loops whose iterator is a small machine, by guessing how its state moves and proving that for one step.
//!
//! | Part | Meaning |
//! |---|---|
//! | A *gap* | A number that falls in equal steps. The loop ends when one would pass zero |
//! | A *wheel* | A counter that starts over after its last value and carries into another, as `x` does into `y` |
//!
//! A loop with wheels becomes a nest, with a *digit* for each level of them.

use std::collections::HashMap;

use super::count::{Count, Solver, Survey, Way};
use super::prover::Prover;
use super::term::{Sign::Unsigned, Term, TermNode};
use super::tree::{Mark, Range};
use crate::ir::{BinOp, Ty};

/// A larger machine is no iterator.
const MAX_PARTS: usize = 200;

/// One step of the loop, as terms of its variables.
struct Machine {
    firsts: Vec<Term>,
    nexts: Vec<Term>,
    /// That the first iteration runs, and that the one after this does.
    starts: Term,
    goes_on: Term,
    /// What holds in each iteration.
    runs: Prover,
}

#[derive(Clone, Copy)]
struct Wheel {
    position: usize,
    last: Term,
}

/// One digit. The wheels on it turn together.
struct Level {
    wheels: Vec<Wheel>,
    /// How each variable changes when this digit does, if that is known.
    steps: Vec<Option<Term>>,
    /// How many values the digit takes, as a `U64`.
    width: Option<Term>,
}

/// All states of a machine.
struct Orbit {
    /// Innermost first.
    levels: Vec<Level>,
    /// The wheel carries at the start of the next iteration, and not at the end of its last.
    is_late: bool,
}

impl Solver<'_, '_> {
    /// With `needs_wheels`, only a nest will do.
    pub(super) fn induce(
        &mut self,
        ways: &[&Way],
        is_at_bottom: bool,
        mark: Mark,
        needs_wheels: bool,
    ) -> Option<Count> {
        let survey = self.survey;
        let stays = Vec::from_iter(ways.iter().map(|way| self.terms.not(way.cond)));
        let stays = self.terms.all(stays);
        let (runs, goes_on) = if is_at_bottom { (Term::TRUE, stays) } else { (stays, self.at(stays, &survey.nexts)) };
        (!ways.is_empty() && self.is_counting(goes_on)).then_some(())?;
        let subjects = Vec::from_iter(survey.nexts.iter().copied().filter(|&it| self.is_counting(it)).chain([stays]));
        let starts = self.at(runs, &survey.firsts);
        let starts = survey.before.refine(self.terms, starts);
        let mut known = Prover::new(self.terms, survey.before, &subjects, survey.outer);
        for (at, &atom) in
            survey.atoms.iter().enumerate().filter(|it| self.terms[*it.1].ty.is_int()).collect::<Vec<_>>()
        {
            // A flag may be kept in a wider type.
            let one = self.terms.int(self.terms[atom].ty, 1);
            let [is_flag, stays_one] = [atom, survey.nexts[at]].map(|it| self.terms.le(Unsigned, it, one));
            if self.terms[survey.firsts[at]].most <= 1 && self.is_counting(stays_one) {
                let with_flag = known.given(self.terms, is_flag);
                known = if with_flag.proves(self.terms, stays_one) { with_flag } else { known };
            }
        }
        let runs = known.given(self.terms, runs);
        let mut machine = Machine { firsts: survey.firsts.clone(), nexts: survey.nexts.clone(), starts, goes_on, runs };
        let is_peeled = self.peel(&mut machine);

        let orbit = (!is_peeled && !is_at_bottom).then(|| self.with_wheels(&machine)).flatten();
        let orbit = orbit.or_else(|| {
            (self.assumptions, self.granted) = Default::default();
            (!needs_wheels).then_some(())?;
            let steps = self.steps_under(&machine.runs.given(self.terms, machine.goes_on), &machine, &HashMap::new());
            let orbit = Orbit { levels: vec![Level { wheels: Vec::new(), steps, width: None }], is_late: false };
            self.limited(orbit, &machine, machine.runs.clone())
        })?;

        let mut widths = Vec::from_iter(orbit.levels.iter().filter_map(|level| level.width));
        let top = widths.pop()?;
        let top = self.terms.select(machine.starts, top, Term::ZERO);
        let top = if is_peeled { self.one_more(starts, top) } else { top };
        widths.push(survey.before.refine(self.terms, top));
        let trips = self.whole_product(&widths, &machine)?;
        let range = |&end: &Term| {
            let counter = self.terms.atom(Ty::U64, self.terms[end].most.saturating_sub(1));
            Range { counter, sign: Unsigned, start: Term::ZERO, end, inclusive: false, name: String::new() }
        };
        let mut ranges = Vec::from_iter(widths.iter().rev().map(range));
        let digits = Vec::from_iter(ranges.iter().rev().map(|range| range.counter));
        let lasts = Vec::from_iter(widths.iter().map(|&width| self.terms.plus(width, -1)));
        let [during, in_last] = [&digits, &lasts].map(|digits| self.state(&orbit, &machine, digits, is_peeled));

        let in_last = HashMap::from_iter(survey.atoms.iter().zip(in_last).filter_map(|(&it, last)| Some((it, last?))));
        let mut after = vec![None; during.len()];
        for at in 0..during.len() {
            let value = self.with(survey.nexts[at], &in_last);
            let is_known = during[at].is_some() && self.is_fixed(value);
            after[at] = is_known.then(|| self.terms.select(starts, value, survey.firsts[at]));
        }
        // What steers the loop must be solved, or its last pass over the header would not take the way out.
        let steering = self.terms.parts([stays], |it| !self.is_fixed(it));
        survey.atoms.iter().zip(&after).all(|(atom, it)| it.is_some() || !steering.contains(atom)).then_some(())?;
        let number = ranges.iter().fold(Term::ZERO, |outer, range| {
            let before = self.terms.mul(outer, range.end);
            self.terms.add(before, range.counter)
        });
        Some(Count {
            mark,
            facts: std::mem::take(&mut self.granted)
                .into_iter()
                .chain(ranges.iter().map(|range| self.terms.lt(Unsigned, range.counter, range.end)))
                .collect(),
            range: ranges.remove(0),
            inner: ranges,
            number,
            late_digits: orbit.is_late.then(|| [digits[0], digits[1]]),
            trips,
            during,
            after,
            exits: ways.iter().map(|way| way.edge).collect(),
            is_peeled,
            can_end_early: ways.len() < survey.ways.len(),
            is_at_bottom,
            rotation: Vec::new(),
            last: lasts[lasts.len() - 1],
        })
    }

    /// The same if the wheel is the distance between two variables, as that of an address from the end of its column.
    pub(super) fn induce_apart(&mut self, ways: &[&Way], mark: Mark) -> Option<Count> {
        let survey = self.survey;
        let nexts = Vec::from_iter(survey.nexts.iter().copied().filter(|&it| self.is_counting(it)));
        let place = |atom: &Term| survey.atoms.iter().position(|it| it == atom);
        let tests = self.terms.parts(nexts.iter().copied(), |it| !self.is_fixed(it));
        let pair = |test: Term| {
            let TermNode::Binary(BinOp::Eq, _, a, b) = self.terms[test].node else { return None };
            (self.terms[a].ty == Ty::U64).then_some(())?;
            let moving = self.terms.expanded(a).minus(&self.terms.expanded(b)).only(|it, _| !self.is_fixed(it));
            let [(x, up @ (1 | -1)), (y, down)] = Vec::from_iter(moving.addends)[..] else { return None };
            (up == -down).then_some([place(&x)?, place(&y)?])
        };

        let [x, y] = tests.into_iter().find_map(pair)?;
        let stays = Vec::from_iter(ways.iter().map(|way| self.terms.not(way.cond)));
        let stays = self.terms.all(stays);
        let steering = self.terms.parts([stays], |it| !self.is_fixed(it));
        let runs = Prover::new(self.terms, survey.before, &nexts, survey.outer).given(self.terms, stays);
        [[x, y], [y, x]].into_iter().filter(|it| !steering.contains(&survey.atoms[it[0]])).find_map(|[near, far]| {
            let (mut firsts, mut nexts, end) = (survey.firsts.clone(), survey.nexts.clone(), survey.atoms[far]);
            // Another variable may always equal the far one.
            for (at, &atom) in
                survey.atoms.iter().enumerate().filter(|it| it.0 != near && survey.firsts[it.0] == survey.firsts[far])
            {
                let [is_now, is_next] = [(atom, end), (nexts[at], nexts[far])].map(|(a, b)| self.terms.eq(a, b));
                if self.is_counting(is_next) && runs.given(self.terms, is_now).proves(self.terms, is_next) {
                    nexts[near] = self.terms.replace(nexts[near], atom, end);
                }
            }
            (firsts[near], nexts[near]) =
                (self.terms.sub(firsts[near], firsts[far]), self.terms.sub(nexts[near], nexts[far]));
            let whole = HashMap::from([(survey.atoms[near], self.terms.add(survey.atoms[near], end))]);
            nexts.iter_mut().for_each(|next| *next = self.with(*next, &whole));
            let apart = Survey { firsts, nexts, ..survey.clone() };
            let mut solver = Solver::new(self.terms, &apart);
            let mut count = solver.induce(ways, false, mark, true)?;
            self.assumptions = solver.assumptions;
            for values in [&mut count.during, &mut count.after] {
                values[near] = values[near].zip(values[far]).map(|(a, b)| self.terms.add(a, b));
            }
            count.during[near].is_some().then_some(count)
        })
    }

    /// Whether a term follows from the loop's variables by no more than counting.
    pub(super) fn is_counting(&self, term: Term) -> bool {
        let parts = self.terms.parts([term], |it| !self.is_fixed(it));
        let counts = |it: &Term| match self.terms[*it].node {
            TermNode::Binary(BinOp::Shr | BinOp::Shl | BinOp::Div | BinOp::Rem | BinOp::Mul, ..) => false,
            _ => !self.terms[*it].ty.is_float() && self.terms[*it].ty.bits() <= 64,
        };
        self.terms[term].age <= self.survey.own && parts.len() <= MAX_PARTS && parts.iter().all(counts)
    }

    fn at(&mut self, term: Term, values: &[Term]) -> Term {
        self.with(term, &self.survey.atoms.iter().copied().zip(values.iter().copied()).collect())
    }

    /// Makes sure of a condition, if the loop runs at all.
    fn require_if_started(&mut self, machine: &Machine, cond: Term) -> Option<()> {
        let skipped = self.terms.not(machine.starts);
        let either = self.terms.or(skipped, cond);
        self.require(either).or_else(|| self.require(cond)).map(|()| self.granted.push(cond))
    }

    /// Starts the machine at its second iteration if that is where some variables get their lasting value.
    fn peel(&mut self, machine: &mut Machine) -> bool {
        let (mut at_first, mut lasting, mut differs) = (Term::TRUE, Term::TRUE, false);
        for (at, &atom) in self.survey.atoms.iter().enumerate() {
            let (first, next) = (machine.firsts[at], machine.nexts[at]);
            let next = if self.is_counting(next) { machine.runs.simplest(self.terms, next) } else { continue };
            if self.is_fixed(next) && !self.terms[atom].ty.is_float() && self.terms[atom].ty.bits() <= 64 {
                let is_already = self.terms.eq(first, next);
                let first = if machine.runs.given(self.terms, machine.starts).proves(self.terms, is_already) {
                    next
                } else {
                    first
                };
                machine.firsts[at] = first;
                let [is_first, is_next] = [first, next].map(|value| self.terms.eq(atom, value));
                (at_first, lasting) = (self.terms.and(at_first, is_first), self.terms.and(lasting, is_next));
                differs |= first != next;
            }
        }
        if differs {
            let first = machine.runs.given(self.terms, at_first);
            let (continues, goes_on) =
                (first.given(self.terms, machine.goes_on), first.simplest(self.terms, machine.goes_on));
            machine.starts = self.at(goes_on, &self.survey.firsts);
            let mut facts = self.survey.before.clone();
            facts.assume(self.terms, machine.starts);
            for (second, &next) in machine.firsts.iter_mut().zip(&machine.nexts) {
                let next = if self.is_counting(next) { continues.simplest(self.terms, next) } else { next };
                let next = self.at(next, &self.survey.firsts);
                *second = facts.refine(self.terms, next);
            }
        }
        machine.runs = machine.runs.given(self.terms, lasting);
        // So has one that is set to its first value again, unless the loop ends.
        let continues = machine.runs.given(self.terms, machine.goes_on);
        for (at, &atom) in self.survey.atoms.iter().enumerate() {
            if self.is_counting(machine.nexts[at])
                && continues.simplest(self.terms, machine.nexts[at]) == machine.firsts[at]
                && self.is_fixed(machine.firsts[at])
            {
                let is_first = self.terms.eq(atom, machine.firsts[at]);
                machine.runs = machine.runs.given(self.terms, is_first);
            }
        }
        machine.goes_on = machine.runs.simplest(self.terms, machine.goes_on);
        differs
    }

    /// The step of each variable that takes the same one in all these cases, in which some have those values.
    fn steps_under(&mut self, cases: &Prover, machine: &Machine, values: &HashMap<Term, Term>) -> Vec<Option<Term>> {
        let atoms = &self.survey.atoms;
        let step = |(at, &atom): (usize, &Term)| {
            let (ty, next) = (self.terms[atom].ty, machine.nexts[at]);
            (!ty.is_float() && ty.bits() <= 64 && self.is_counting(next) && self.is_fixed(machine.firsts[at]))
                .then_some(())?;
            let next = cases.simplest(self.terms, next);
            let is_same = self.terms.eq(next, atom);
            if cases.proves(self.terms, is_same) {
                return Some(self.terms.int(ty, 0));
            }
            let next = self.with(next, values);
            let step = ty.is_int().then(|| self.terms.expanded(next).minus(&self.terms.expanded(atom)))?;
            step.addends.keys().all(|&it| self.is_fixed(it)).then(|| self.terms.total(&step, ty))
        };
        atoms.iter().enumerate().map(step).collect()
    }

    /// Each comparison within these terms, with the two distances between its sides that fall as `self.steps` are taken,
    /// and by how much.
    fn distances(&mut self, terms: impl IntoIterator<Item = Term>) -> Vec<(Term, Term, Term)> {
        let (mut parts, mut found) = (self.terms.parts(terms, |it| !self.is_fixed(it)), Vec::new());
        parts.sort_unstable();
        for test in parts {
            let TermNode::Binary(BinOp::Lt | BinOp::Eq, _, a, b) = self.terms[test].node else { continue };
            let difference = if self.terms[a].ty.is_int() { self.terms.sub(b, a) } else { continue };
            let Some(step) = self.step_of(difference).filter(|&it| self.terms.constant(it) != Some(0)) else {
                continue;
            };
            let (step, rises) = self.magnitude(step);
            let distance = if rises { self.terms.sub(a, b) } else { difference };
            found.extend([distance, self.terms.plus(distance, -1)].map(|it| (test, it, step)));
        }
        found
    }

    /// Gives the outermost digit its width. `runs` holds in each iteration.
    fn limited(&mut self, mut orbit: Orbit, machine: &Machine, mut runs: Prover) -> Option<Orbit> {
        let is_even = |at: &usize| orbit.levels.iter().all(|level| level.steps[*at] == orbit.levels[0].steps[*at]);
        let even = (0..machine.nexts.len()).filter(is_even);
        self.steps = even.filter_map(|at| Some((self.survey.atoms[at], orbit.levels[0].steps[at]?))).collect();
        let (mut gaps, simpler) = (Vec::new(), runs.simplest(self.terms, machine.goes_on));
        let tests = Vec::from_iter(self.survey.ways.iter().map(|way| way.cond).filter(|&it| self.is_counting(it)));
        let tests = Vec::from_iter(tests.into_iter().map(|it| self.with_lasting(it, machine)));
        for (test, gap, step) in self.distances(tests.into_iter().chain([simpler])) {
            let (is_zero, fits) = (self.terms.is(step, 0), self.terms.le(Unsigned, step, gap));
            let moves = self.terms.not(is_zero);
            let moving = runs.given(self.terms, moves);
            if moving.given(self.terms, machine.goes_on).proves(self.terms, fits) && !gaps.contains(&(gap, step, fits))
            {
                self.require_if_started(machine, moves)?;
                runs = self.with_order(test, machine, moving);
                gaps.push((gap, step, fits));
            }
        }
        let top = orbit.levels.len() - 1;
        if orbit.levels[top].width.is_some() {
            let all = self.all_at_last(&Vec::from_iter(orbit.levels.iter().flat_map(|it| it.wheels.iter().copied())));
            let is_before_last = self.terms.not(all);
            runs = runs.given(self.terms, is_before_last);
        }
        let mut suffice = |gaps: &[(Term, Term, Term)]| {
            let all = self.terms.all(gaps.iter().map(|gap| gap.2));
            runs.given(self.terms, all).proves(self.terms, machine.goes_on)
        };
        suffice(&gaps).then_some(())?;

        for at in (0..gaps.len()).rev() {
            let fewer = [&gaps[..at], &gaps[at + 1..]].concat();
            gaps = if suffice(&fewer) { fewer } else { gaps };
        }

        let inner = Vec::from_iter(orbit.levels[..top].iter().filter_map(|level| level.width));
        let row = self.whole_product(&inner, machine)?;
        for (gap, step, _) in gaps {
            let gap = self.at(gap, &machine.firsts);
            let steps = self.terms.binary(BinOp::Div, Unsigned, gap, step);
            let steps = self.terms.cast(Unsigned, steps, Ty::U64);
            let all = self.count_with_first(machine.starts, steps);
            let [rows, rest] = [BinOp::Div, BinOp::Rem].map(|op| self.terms.binary(op, Unsigned, all, row));
            let is_whole = self.terms.is(rest, 0);
            self.require_if_started(machine, is_whole)?;
            let width = orbit.levels[top].width.map_or(rows, |it| self.terms.binary(BinOp::Min, Unsigned, it, rows));
            orbit.levels[top].width = Some(width);
        }
        orbit.levels[top].width.is_some_and(|it| self.is_fixed(it)).then_some(orbit)
    }

    /// Adds that the sides of a test stay in order, if the loop does not see to that itself but never crosses them.
    fn with_order(&mut self, test: Term, machine: &Machine, runs: Prover) -> Prover {
        let TermNode::Binary(BinOp::Lt, sign, a, b) = self.terms[test].node else { return runs };
        let now = self.terms.le(sign, a, b);
        let (kept, [at_first, next]) =
            (runs.given(self.terms, now), [&machine.firsts, &machine.nexts].map(|it| self.at(now, it)));
        let continues = kept.given(self.terms, machine.goes_on);
        let is_needed = runs.decide(self.terms, now).is_none() && !continues.is_impossible();
        let lasts =
            is_needed && continues.proves(self.terms, next) && self.require_if_started(machine, at_first).is_some();
        if lasts { kept } else { runs }
    }

    /// A term with the variables that never change at their values.
    fn with_lasting(&mut self, term: Term, machine: &Machine) -> Term {
        let is_lasting =
            |it: &(&Term, &Term)| self.steps.get(it.0).is_some_and(|&it| self.terms.constant(it) == Some(0));
        let values = self.survey.atoms.iter().zip(&machine.firsts).filter(is_lasting).map(|(&a, &b)| (a, b)).collect();
        self.with(term, &values)
    }

    fn whole_product(&mut self, factors: &[Term], machine: &Machine) -> Option<Term> {
        factors.iter().try_fold(self.terms.size(1), |product, &factor| {
            let wraps = self.terms.binary(BinOp::MulOverflows, Unsigned, product, factor);
            let fits = self.terms.not(wraps);
            self.require_if_started(machine, fits).map(|()| self.terms.mul(product, factor))
        })
    }

    fn all_at_last(&mut self, wheels: &[Wheel]) -> Term {
        let each = Vec::from_iter(wheels.iter().map(|it| self.terms.eq(self.survey.atoms[it.position], it.last)));
        self.terms.all(each)
    }

    fn all_below_last(&mut self, wheels: &[Wheel]) -> Term {
        let below = |it: &Wheel| self.terms.lt(Unsigned, self.survey.atoms[it.position], it.last);
        let each = Vec::from_iter(wheels.iter().map(below));
        self.terms.all(each)
    }

    /// The variable as a wheel, if a test of it alone turns at one value. With it comes what must hold of that value.
    fn wheel(&mut self, position: usize, machine: &Machine) -> Option<(Wheel, Term)> {
        let (atom, next) = (self.survey.atoms[position], machine.nexts[position]);
        let ty = Some(self.terms[atom].ty)
            .filter(|ty| ty.is_int() && self.terms[next].has_choice && self.is_counting(next))?;
        self.steps = HashMap::from([(atom, self.terms.int(ty, 1))]);
        let tests = Vec::from_iter(machine.nexts.iter().copied().filter(|&it| self.is_counting(it)));
        self.distances(tests).into_iter().find_map(|(test, gap, step)| {
            let last = self.terms.add(gap, atom);
            let last = Some(self.terms.multiplied_out(last))
                .filter(|&it| self.is_fixed(it) && self.terms.constant(step) == Some(1))?;
            let half = self.terms.bits(ty, ty.mask() >> 1);
            let [is_small, is_ahead] =
                [(last, half), (machine.firsts[position], last)].map(|(a, b)| self.terms.le(Unsigned, a, b));
            let [before, there] = [self.terms.lt(Unsigned, atom, last), self.terms.eq(atom, last)].map(|place| {
                machine.runs.given(self.terms, is_small).given(self.terms, place).decide(self.terms, test)
            });
            (before? != there?).then(|| (Wheel { position, last }, self.terms.and(is_small, is_ahead)))
        })
    }

    fn with_wheels(&mut self, machine: &Machine) -> Option<Orbit> {
        let (atoms, mut runs, mut left) = (&self.survey.atoms, machine.runs.clone(), Vec::new());
        for (position, &atom) in atoms.iter().enumerate() {
            let Some((wheel, needed)) = self.wheel(position, machine) else { continue };
            self.require_if_started(machine, needed)?;
            let [is_small, is_within] = [
                (wheel.last, self.terms.bits(self.terms[atom].ty, self.terms[atom].ty.mask() >> 1)),
                (atom, wheel.last),
            ]
            .map(|(a, b)| self.terms.le(Unsigned, a, b));
            runs = runs.given(self.terms, is_small).given(self.terms, is_within);
            left.push(wheel);
        }
        let (mut orbit, mut lower) = (Orbit { levels: Vec::new(), is_late: false }, Vec::new());
        (!left.is_empty()).then_some(())?;
        loop {
            let carries = self.all_at_last(&lower);
            let under = |this: &mut Self, runs: &Prover, wheels: &[Wheel]| {
                let turns = this.all_below_last(wheels);
                runs.given(this.terms, carries).given(this.terms, turns).given(this.terms, machine.goes_on)
            };
            if under(self, &runs, &[]).is_impossible() {
                break;
            }
            let cases = under(self, &runs, &left);
            let lasts = HashMap::from_iter(lower.iter().map(|it: &Wheel| (atoms[it.position], it.last)));
            let steps = self.steps_under(&cases, machine, &lasts);
            let turns = |it: &mut Wheel| steps[it.position].is_some_and(|step| self.terms.constant(step) == Some(1));
            let wheels = Vec::from_iter(left.extract_if(.., turns));
            for pair in wheels.windows(2) {
                let [a, b] = [pair[0], pair[1]].map(|it| [atoms[it.position], machine.firsts[it.position], it.last]);
                (self.terms[a[0]].ty == self.terms[b[0]].ty).then_some(())?;
                let alike = [0, 1, 2].map(|at| self.terms.eq(a[at], b[at]));
                alike[1..].iter().try_for_each(|&it| self.require_if_started(machine, it))?;
                runs = runs.given(self.terms, alike[0]).given(self.terms, alike[2]);
            }
            let cases = under(self, &runs, &wheels);
            let mut steps = self.steps_under(&cases, machine, &lasts);
            wheels
                .iter()
                .all(|it| steps[it.position].is_some_and(|it| self.terms.constant(it) == Some(1)))
                .then_some(())?;
            left.iter()
                .all(|it| steps[it.position].is_some_and(|it| self.terms.constant(it) == Some(0)))
                .then_some(())?;
            for wheel in &lower {
                let (first, again) =
                    (machine.firsts[wheel.position], cases.simplest(self.terms, machine.nexts[wheel.position]));
                let again = self.with(again, &lasts);
                let again = self.terms.multiplied_out(again);
                let (second, is_one) = (self.terms.plus(first, 1), self.terms.constant(again) == Some(1));
                orbit.is_late = lower.len() == 1 && wheels.is_empty() && again != first && (again == second || is_one);
                let [is_early, is_late] = [first, second].map(|it| self.terms.eq(again, it));
                let has_room = self.terms.le(Unsigned, again, wheel.last);
                let is_right = if orbit.is_late { self.terms.and(is_late, has_room) } else { is_early };
                self.is_fixed(again).then_some(())?;
                self.require_if_started(machine, is_right)?;
                steps[wheel.position] = Some(self.terms.sub(again, wheel.last));
            }
            let width = wheels.first().map(|it| {
                let span = self.terms.sub(it.last, machine.firsts[it.position]);
                let width = self.terms.plus(span, 1);
                self.terms.cast(Unsigned, width, Ty::U64)
            });
            lower.extend(&wheels);
            orbit.levels.push(Level { wheels, steps, width });
            if width.is_none() {
                break;
            }
        }
        (left.is_empty() && orbit.levels.len() > 1).then_some(())?;
        if orbit.is_late {
            let Wheel { position, last } = orbit.levels[0].wheels[0];
            let width = self.terms.sub(last, machine.firsts[position]);
            orbit.levels[0].width = Some(self.terms.cast(Unsigned, width, Ty::U64));
        }
        self.limited(orbit, machine, runs)
    }

    /// The variables at these digits, innermost first.
    fn state(&mut self, orbit: &Orbit, machine: &Machine, digits: &[Term], is_peeled: bool) -> Vec<Option<Term>> {
        let (is_first, mut digits) = (self.terms.is(digits[0], 0), digits.to_vec());
        digits[0] = self.terms.plus(digits[0], -i128::from(is_peeled));
        let value = |at: usize| {
            let (mut value, ty) = (machine.firsts[at], self.terms[machine.firsts[at]].ty);
            let steps = orbit.levels.iter().map(|level| level.steps[at]).collect::<Option<Vec<_>>>()?;
            // How far it has moved when all lower digits are at their last.
            let mut reached = self.terms.int(ty, 0);
            for ((level, &step), &digit) in orbit.levels.iter().zip(&steps).zip(&digits).filter(|_| ty.is_int()) {
                let stride = self.terms.add(reached, step);
                let stride = self.terms.multiplied_out(stride);
                value = self.advanced(value, stride, digit);
                if level.wheels.iter().any(|wheel| wheel.position == at) {
                    break;
                }
                let last = self.terms.plus(level.width?, -1);
                reached = self.advanced(reached, stride, last);
            }
            if orbit.is_late && steps[0] != steps[1] {
                let [own, carried, even] = [value, steps[1], steps[0]].map(|it| self.terms.expanded(it));
                let (behind, is_first_row) =
                    (self.terms.total(&own.minus(&carried.minus(&even)), ty), self.terms.is(digits[1], 0));
                let at_start = self.terms.select(is_first_row, value, behind);
                value = self.terms.select(is_first, at_start, value);
            }
            Some(if is_peeled { self.terms.select(is_first, self.survey.firsts[at], value) } else { value })
        };
        (0..machine.firsts.len()).map(value).collect()
    }
}
