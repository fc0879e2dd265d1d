//! Finds how often a loop runs, and the value of each of its counters in any iteration.
//!
//! Three kinds of counter occur in std's iterators, and are told by how they move:
//!
//! | Kind | Example | Way |
//! |---|---|---|
//! | It takes equal steps | `0..n`, a slice's iterator | |
//! | It settles after the first iteration | `skip`, `step_by` | Count from the second iteration on |
//! | Its last step differs | `0..=n`, `chunks` | Take the step as it is when another iteration follows |

use std::collections::HashMap;

use super::Raiser;
use super::facts::Conditions;
use super::term::{Age, Sign, Term, TermNode, Terms};
use super::tree::{Mark, Range};
use crate::ir::{BinOp, Ty};

/// More iterations than any machine gets through.
const ENDLESS: u64 = 1 << 62;
/// The most steps after which arrays that a loop exchanges are back in their variables.
const MAX_PERIOD: usize = 3;

/// What a trial of the body has shown.
#[derive(Clone)]
pub struct Survey<'a> {
    /// The age of what the loop leaves alone, and that of its own variables.
    pub outer: Age,
    pub own: Age,
    /// For each variable: what stood for it, its value at first, and that at the back edge.
    pub atoms: Vec<Term>,
    pub firsts: Vec<Term>,
    pub nexts: Vec<Term>,
    pub ways: Vec<Way>,
    /// Whether one jump may have been reached both by a shortcut and in the usual way.
    pub has_shortcuts: bool,
    /// No loop is around it, and it stores nothing.
    pub is_reduction: bool,
    /// The variables that say which object an address is in, if the loop has others inside it.
    pub selectors: Vec<usize>,
    /// What is known before the loop, and at the back edge.
    pub before: &'a Conditions,
    pub after: &'a Conditions,
}

/// A way out of the loop.
#[derive(Clone)]
pub struct Way {
    pub edge: (usize, usize),
    /// When it is taken. For one at the bottom, given that the iteration gets there.
    pub cond: Term,
    /// Whether nothing is stored before it, or nothing is done after it.
    pub is_at_top: bool,
    pub is_at_bottom: bool,
}

pub struct Count {
    pub mark: Mark,
    /// It has a name if its counter is one of the loop's own.
    pub range: Range,
    /// The loops within that one, outermost first, if its counters carry into each other.
    pub inner: Vec<Range>,
    /// The counters of the column and the row, if a carry is still to be done at the start of a row.
    pub late_digits: Option<[Term; 2]>,
    /// How many iterations have come before, and how many there are. Each is a `U64`.
    pub number: Term,
    pub trips: Term,
    /// For each variable that is solved: its value in an iteration, and after the last.
    pub during: Vec<Option<Term>>,
    pub after: Vec<Option<Term>>,
    /// What holds in each iteration.
    pub facts: Vec<Term>,
    /// The ways out that the count stands for.
    pub exits: Vec<(usize, usize)>,
    pub is_peeled: bool,
    pub can_end_early: bool,
    pub is_at_bottom: bool,
    /// If the loop passes addresses round, what those variables are in each step of a round.
    pub rotation: Vec<Vec<(usize, Term)>>,
    /// The counter in the last iteration.
    pub last: Term,
}

impl Count {
    /// What a term is in the last iteration, if it depends on no more than the counter.
    pub fn in_last_iteration(&self, terms: &mut Terms, term: Term) -> Option<Term> {
        let value = terms.substitute(term, self.mark.age, &mut [(self.range.counter, self.last)].into());
        (terms[value].age <= self.mark.age).then_some(value)
    }
}

pub struct Solver<'a, 'b> {
    pub terms: &'a mut Terms,
    pub survey: &'a Survey<'b>,
    /// The step of each variable that has one.
    pub steps: HashMap<Term, Term>,
    /// Conditions on the inputs under which no counter wraps.
    pub assumptions: Vec<Term>,
    /// What those make sure of in each iteration.
    pub granted: Vec<Term>,
}

impl Raiser<'_> {
    pub(super) fn count(&mut self, mut survey: Survey) -> Option<Count> {
        let (terms, known) = (&mut self.terms, &mut HashMap::new());
        for term in survey.nexts.iter_mut().chain(survey.ways.iter_mut().map(|way| &mut way.cond)) {
            *term = terms.substitute(*term, survey.outer, known);
        }

        let is_alone = |way: &Way| survey.ways.iter().filter(|other| other.edge == way.edge).count() == 1;
        let is_own = |way: &&Way| terms[way.cond].age <= survey.own && (is_alone(way) || !survey.has_shortcuts);
        let at_top = Vec::from_iter(survey.ways.iter().filter(is_own).filter(|way| way.is_at_top && !way.is_at_bottom));
        let bottom = survey.ways.iter().filter(is_own).find(|way| way.is_at_bottom);
        let mark = Mark { age: terms.now(), terms: terms.count() };
        let prefixes = (1..=at_top.len()).rev().map(|len| (at_top[..len].to_vec(), false));
        // A search with no end of its own, as over `0..`, can run in blocks.
        let endless = (self.run.open.is_empty() && !survey.ways.is_empty() && !survey.atoms.is_empty())
            .then(|| (Vec::new(), false));
        let all = prefixes.chain(bottom.map(|way| (vec![way], true))).chain(endless);
        // A jump is either the count's or not.
        let is_whole = |ways: &[&Way]| {
            survey.ways.iter().filter(|way| ways.iter().any(|it| it.edge == way.edge)).count() == ways.len()
        };
        let (mut count, mut assumptions) = all.filter(|it| is_whole(&it.0)).find_map(|(ways, is_at_bottom)| {
            let mut solver = Solver::new(terms, &survey);
            let simple =
                solver.solve(&ways, is_at_bottom, mark).map(|it| (it, std::mem::take(&mut solver.assumptions)));
            solver.assumptions.clear();
            let may_turn = |(solved, &next): (&Option<Term>, &Term)| {
                solved.is_none() && solver.terms[next].has_choice && solver.is_counting(next)
            };
            let is_open = simple.as_ref().is_none_or(|it| it.0.during.iter().zip(&survey.nexts).any(may_turn));
            // The second iteration may start from a choice that only the prover can settle.
            let is_choice = |it: &Term| {
                matches!(solver.terms[*it].node, TermNode::Select(cond, ..) if solver.is_fixed(*it) && matches!(solver.terms[cond].node, TermNode::Binary(BinOp::Eq, ..)))
            };
            let is_murky = simple.as_ref().is_some_and(|(count, _)| {
                count.is_peeled && solver.terms.parts(count.during.iter().flatten().copied(), |_| true).iter().any(is_choice)
            });
            let needs_wheels = simple.is_some() && !is_murky;
            let induced = (is_open || is_murky).then(|| solver.induce(&ways, is_at_bottom, mark, needs_wheels)).flatten();
            let induced = induced.or_else(|| (is_open && !is_at_bottom).then(|| solver.induce_apart(&ways, mark))?);
            let (mut count, assumptions) =
                induced.map(|it| (it, std::mem::take(&mut solver.assumptions))).or(simple)?;
            let periods = (2..=MAX_PERIOD).filter(|_| !is_at_bottom && count.inner.is_empty()).collect::<Vec<_>>();
            count.rotation = periods.into_iter().find_map(|it| solver.rotation(&mut count, it)).unwrap_or_default();
            Some((count, assumptions))
        })?;
        self.run.assumptions.append(&mut assumptions);
        // The analysis knows no limit for a count that is put together from several cases.
        let most = count.is_peeled.then(|| self.upper_bound(count.trips, survey.before)).flatten();
        if let Some(most) = most.filter(|it| it.is_sure && self.terms[count.trips].age > 0) {
            let least = TermNode::Binary(BinOp::Min, Sign::Unsigned, most.term, count.range.end);
            count.range.end = self.terms.intern(least, Ty::U64);
        }
        let is_total = count.range.start == Term::ZERO && count.inner.is_empty();
        let bound = if is_total { count.trips } else { count.range.end };
        self.run.counters.extend((count.range.sign == Sign::Unsigned).then_some((count.range.counter, bound)));
        self.run.counters.extend(count.inner.iter().map(|range| (range.counter, range.end)));
        Some(count)
    }
}

impl<'a, 'b> Solver<'a, 'b> {
    pub fn new(terms: &'a mut Terms, survey: &'a Survey<'b>) -> Solver<'a, 'b> {
        Solver { terms, survey, steps: HashMap::new(), assumptions: Vec::new(), granted: Vec::new() }
    }

    pub(super) fn is_fixed(&self, term: Term) -> bool {
        self.terms[term].age <= self.survey.outer
    }

    pub(super) fn with(&mut self, term: Term, values: &HashMap<Term, Term>) -> Term {
        self.terms.substitute(term, self.survey.outer, &mut values.clone())
    }

    /// Adds conditions to the facts, and gives those that were not known.
    fn assume(&mut self, facts: &mut Conditions, conds: impl IntoIterator<Item = Term>) -> Vec<Term> {
        let mut new: Vec<Term> = Vec::new();
        for cond in conds {
            for part in self.terms.conjuncts(cond) {
                let part = facts.refine(self.terms, part);
                for part in self.terms.conjuncts(part) {
                    facts.assume(self.terms, part);
                    // Two tests may be one, as `>=` and `!=` are.
                    let merged = new.iter().position(|&old| {
                        let both = self.terms.and(old, part);
                        self.terms.conjuncts(both).len() == 1
                    });
                    match merged {
                        Some(at) => new[at] = self.terms.and(new[at], part),
                        None => new.push(part),
                    }
                    facts.assume(self.terms, new[merged.unwrap_or(new.len() - 1)]);
                }
            }
        }
        new
    }

    fn solve(&mut self, ways: &[&Way], is_at_bottom: bool, mark: Mark) -> Option<Count> {
        let Survey { atoms, firsts, own, before, .. } = self.survey;
        let stays = Vec::from_iter(ways.iter().map(|way| self.terms.not(way.cond)));
        let mut facts = (*before).clone();
        let tests = self.assume(&mut facts, stays.iter().copied());
        let facts = if is_at_bottom { (*before).clone() } else { facts };
        let nexts = Vec::from_iter(self.survey.nexts.iter().map(|&next| facts.refine(self.terms, next)));
        let at_first = HashMap::from_iter(atoms.iter().copied().zip(firsts.iter().copied()));
        let all = self.terms.all(tests.iter().copied());
        let starts = self.with(all, &at_first);
        let starts = before.refine(self.terms, starts);
        let starts = firsts.iter().fold(starts, |starts, &first| before.without_zero_case(self.terms, starts, first));

        // From the second iteration on, the variables that are given a fixed value have it.
        let settled =
            HashMap::from_iter(atoms.iter().copied().zip(nexts.iter().copied()).filter(|it| self.is_fixed(it.1)));
        let unchanged = HashMap::from_iter(settled.iter().filter(|it| at_first[it.0] == *it.1).map(|(a, b)| (*a, *b)));
        let steady = Vec::from_iter(tests.iter().map(|&test| self.with(test, &settled)));
        let is_peeled = tests.iter().zip(&steady).any(|(&test, &steady)| self.with(test, &unchanged) != steady);
        let mut facts = (*before).clone();
        let mut tests = self.assume(&mut facts, steady);
        let mut facts = if is_at_bottom { (*before).clone() } else { facts };
        let later = Vec::from_iter(nexts.iter().map(|&next| {
            let next = self.with(next, &settled);
            facts.refine(self.terms, next)
        }));
        let seconds = Vec::from_iter(nexts.iter().map(|&next| {
            (self.terms[next].age <= *own).then(|| {
                let second = self.with(next, &at_first);
                before.refine(self.terms, second)
            })
        }));

        self.find_steps(&facts, &later, &settled);
        let (regular, mut limits, mut passes) = (self.steps.clone(), self.limits(&tests), Vec::new());
        if ways.is_empty() {
            limits = Some((regular.len() == atoms.len()).then_some((Vec::new(), Term::TRUE))?);
        }
        let is_lagging = limits.is_none();
        if is_lagging {
            (!is_at_bottom).then_some(())?;
            let following = HashMap::from_iter(atoms.iter().copied().zip(later.iter().copied()));
            let again = Vec::from_iter(tests.iter().map(|&test| {
                // That a value which has not passed its end is not at it either says more than each alone.
                let again = self.with(test, &following);
                let stricter = tests.iter().map(|&known| (known, self.terms.and(known, again))).collect::<Vec<_>>();
                stricter
                    .into_iter()
                    .find(|&(known, both)| both != known && self.terms.conjuncts(both).len() == 1)
                    .map_or(again, |it| it.1)
            }));
            passes = std::mem::replace(&mut tests, self.assume(&mut facts, again));
            self.find_steps(&facts, &later, &settled);
            limits = self.limits(&tests);
        }
        let (limits, fixed) = limits?;

        let from: HashMap<Term, Term> = match is_peeled {
            true => atoms.iter().zip(&seconds).filter_map(|(&atom, second)| Some((atom, (*second)?))).collect(),
            false => at_first.clone(),
        };
        let mut trips = ways.is_empty().then(|| self.terms.size(ENDLESS));
        let counts = limits.iter().map(|limit| self.trips(limit, &from)).collect::<Option<Vec<_>>>()?;
        for &(own, _) in &counts {
            trips = Some(trips.map_or(own, |least| self.terms.binary(BinOp::Min, Sign::Unsigned, least, own)));
        }
        // The first limit to be passed must be seen to be, which it is not if its counter wraps instead.
        let is_safe = |solver: &mut Self, stays: Term| before.decide(solver.terms, stays) == Some(true);
        if !counts.iter().all(|it| is_safe(self, it.1)) {
            let mut ends = Term::FALSE;
            for &(own, stays) in &counts {
                let is_first = self.terms.eq(own, trips?);
                let is_seen = self.terms.and(stays, is_first);
                ends = self.terms.or(ends, is_seen);
            }
            let all_stay = self.terms.all(counts.iter().map(|it| it.1));
            let is_simple = self.terms[ends].age > 0 || counts.len() == 1;
            self.require(if is_simple { all_stay } else { ends })?;
        }
        let fixed = self.with(fixed, &from);
        let mut trips = self.terms.select(fixed, trips?, Term::ZERO);
        if is_lagging {
            let passes = self.terms.all(passes);
            let passes = self.with(passes, &from);
            trips = self.one_more(passes, trips);
        }
        if is_peeled {
            trips = self.one_more(starts, trips);
        }
        if is_at_bottom {
            trips = self.one_more(Term::TRUE, trips);
        }
        let trips = Some(before.refine(self.terms, trips)).filter(|&trips| self.is_fixed(trips))?;

        // A counter of the loop's own keeps its range, which makes for the simplest subscripts.
        let natural = match limits[..] {
            [only]
                if !is_peeled
                    && !is_at_bottom
                    && fixed == Term::TRUE
                    && only.rises
                    && self.terms.constant(only.step) == Some(1) =>
            {
                at_first.get(&only.moving).and_then(|&first| {
                    let is_inclusive = is_lagging && self.terms.le(only.sign, first, only.end) == starts
                        || is_lagging && starts == Term::TRUE && {
                            let is_within = self.terms.le(only.sign, first, only.end);
                            before.decide(self.terms, is_within) == Some(true)
                        };
                    (only.test == BinOp::Lt && is_lagging == is_inclusive || only.test == BinOp::Le && !is_lagging)
                        .then_some((only, first))
                })
            }
            _ => None,
        };
        let (range, number) = match natural {
            Some((only, start)) => {
                let (inclusive, ty) = (is_lagging || only.test == BinOp::Le, self.terms[start].ty);
                let most = if only.sign == Sign::Signed {
                    u128::MAX
                } else {
                    self.terms[only.end].most.saturating_sub((!inclusive).into())
                };
                let counter = self.terms.atom(ty, most);
                let passed = self.terms.sub(counter, start);
                let range = Range { counter, sign: only.sign, start, end: only.end, inclusive, name: "_".to_owned() };
                (range, self.terms.cast(Sign::Unsigned, passed, Ty::U64))
            }
            None => {
                let counter = self.terms.atom(Ty::U64, self.terms[trips].most.saturating_sub(1));
                (
                    Range {
                        counter,
                        sign: Sign::Unsigned,
                        start: Term::ZERO,
                        end: trips,
                        inclusive: false,
                        name: String::new(),
                    },
                    counter,
                )
            }
        };

        let closed = |this: &mut Self, position: usize, number: Term| {
            let (atom, first) = (atoms[position], firsts[position]);
            let step = *this.steps.get(&atom)?;
            if this.with(nexts[position], &unchanged) == this.with(nexts[position], &settled)
                && !settled.contains_key(&atom)
                && !is_peeled
            {
                return Some(this.advanced(first, step, number));
            }
            let (is_first, since) = (this.terms.is(number, 0), this.terms.plus(number, -1));
            let value = this.advanced(seconds[position]?, step, since);
            Some(this.terms.select(is_first, first, value))
        };
        let mut during = Vec::from_iter((0..atoms.len()).map(|position| closed(self, position, number)));
        let mut after = Vec::from_iter((0..atoms.len()).map(|position| closed(self, position, trips)));
        if is_lagging {
            let (is_empty, last) = (self.terms.is(trips, 0), self.terms.plus(trips, -1));
            let in_last =
                HashMap::from_iter((0..atoms.len()).filter_map(|at| Some((atoms[at], closed(self, at, last)?))));
            for at in
                (0..atoms.len()).filter(|&at| regular.get(&atoms[at]) != self.steps.get(&atoms[at])).collect::<Vec<_>>()
            {
                let value = self.with(nexts[at], &in_last);
                after[at] = Some(self.terms.select(is_empty, firsts[at], value)).filter(|&it| self.is_fixed(it));
                after[at]?;
            }
        }
        // A flag that the first item sets stays a variable, since a reduction is split where that happens.
        for at in (0..atoms.len()).filter(|_| self.survey.is_reduction && !is_peeled) {
            if settled.contains_key(&atoms[at]) && !unchanged.contains_key(&atoms[at]) {
                (during[at], after[at]) = (None, None);
            }
        }
        if let Some((only, _)) = natural {
            during[atoms.iter().position(|&atom| atom == only.moving)?] = Some(range.counter);
        }

        let Range { counter, sign, start, end, inclusive, .. } = range;
        let below = if inclusive { self.terms.le(sign, counter, end) } else { self.terms.lt(sign, counter, end) };
        let (facts, last) =
            (vec![below, self.terms.le(sign, start, counter)], self.terms.plus(end, i128::from(inclusive) - 1));
        Some(Count {
            mark,
            range,
            inner: Vec::new(),
            late_digits: None,
            number,
            trips,
            during,
            after,
            facts,
            exits: ways.iter().map(|way| way.edge).collect(),
            is_at_bottom,
            can_end_early: ways.len() < self.survey.ways.len(),
            is_peeled: natural.is_none() && !settled.is_empty(),
            rotation: Vec::new(),
            last,
        })
    }

    /// Follows the variables that are back where they started after so many steps, as in a loop that swaps two `Vec`s.
    fn rotation(&mut self, count: &mut Count, period: usize) -> Option<Vec<Vec<(usize, Term)>>> {
        let Survey { atoms, firsts, nexts, selectors, after, .. } = self.survey;
        let mut open = Vec::from_iter((0..atoms.len()).filter(|&at| count.during[at].is_none()));
        selectors.iter().any(|at| open.contains(at)).then_some(())?;
        let mut rounds = vec![firsts.clone()];
        for step in 0..period {
            let values = HashMap::from_iter(open.iter().map(|&at| (atoms[at], rounds[step][at])));
            let following = |at: usize| {
                let next = after.refine(self.terms, nexts[at]);
                if open.contains(&at) { self.with(next, &values) } else { firsts[at] }
            };
            rounds.push((0..atoms.len()).map(following).collect());
        }
        open.retain(|&at| rounds.iter().all(|values| self.is_fixed(values[at])) && rounds[period][at] == firsts[at]);
        // Each must depend on no others than these, or it has come back by chance.
        let values = HashMap::from_iter(open.iter().map(|&at| (atoms[at], firsts[at])));
        for &at in &open {
            let next = after.refine(self.terms, nexts[at]);
            Some(self.with(next, &values)).filter(|&it| self.is_fixed(it))?;
        }
        selectors.iter().all(|at| open.contains(at) || count.during[*at].is_some()).then_some(())?;
        let period_term = self.terms.size(period as u64);
        let rest = self.terms.binary(BinOp::Rem, Sign::Unsigned, count.trips, period_term);
        for &at in &open {
            let choose = |others, step: usize| {
                let is_this = self.terms.is(rest, step as i128);
                self.terms.select(is_this, rounds[step][at], others)
            };
            (count.during[at], count.after[at]) = (Some(firsts[at]), Some((1..period).fold(firsts[at], choose)));
        }
        Some(rounds[..period].iter().map(|values| open.iter().map(|&at| (at, values[at])).collect()).collect())
    }

    /// `first + step * number`
    pub(super) fn advanced(&mut self, first: Term, step: Term, number: Term) -> Term {
        let ty = self.terms[first].ty;
        if self.terms.constant(step) == Some(0) {
            return first;
        }
        let (number, (size, rises)) = (self.terms.cast(Sign::Unsigned, number, ty), self.magnitude(step));
        let distance = self.terms.mul(number, size);
        if rises { self.terms.add(first, distance) } else { self.terms.sub(first, distance) }
    }

    /// The count with one iteration before it, if `runs`.
    pub(super) fn one_more(&mut self, runs: Term, trips: Term) -> Term {
        let more = self.count_with_first(runs, trips);
        self.terms.select(runs, more, Term::ZERO)
    }

    /// The same, given that it `runs`.
    pub(super) fn count_with_first(&mut self, runs: Term, trips: Term) -> Term {
        let mut facts = self.survey.before.clone();
        facts.assume(self.terms, runs);
        let (trips, one) = (facts.refine(self.terms, trips), self.terms.size(1));
        let more = self.terms.add(trips, one);
        let is_empty = self.terms.is(more, 0);
        // Only a loop over all 2^64 numbers wraps here, and no machine gets to the end of that.
        let is_safe = self.terms[trips].most < u64::MAX.into() || facts.decide(self.terms, is_empty) == Some(false);
        let is_endless = self.terms.not(is_empty);
        match is_safe {
            true => more,
            false
                if self.terms[trips].age == 0 && self.terms.constant(trips).is_none() && self.terms[runs].age == 0 =>
            {
                let skipped = self.terms.not(runs);
                let assumption = self.terms.or(skipped, is_endless);
                self.assumptions.push(assumption);
                more
            }
            false => self.terms.binary(BinOp::SaturatingAdd, Sign::Unsigned, trips, one),
        }
    }

    fn find_steps(&mut self, facts: &Conditions, nexts: &[Term], settled: &HashMap<Term, Term>) {
        for (&atom, &next) in self.survey.atoms.iter().zip(nexts) {
            let (ty, next) = (self.terms[atom].ty, facts.refine(self.terms, next));
            if settled.contains_key(&atom) || facts.refine(self.terms, atom) == next {
                self.steps.insert(atom, self.terms.int(ty, 0));
            } else if ty.is_int() && self.terms[next].age <= self.survey.own {
                let step = self.terms.expanded(next).minus(&self.terms.expanded(atom));
                if step.addends.keys().all(|&addend| self.is_fixed(addend)) {
                    self.steps.insert(atom, self.terms.total(&step, ty));
                }
            }
        }
    }

    /// The size of a step, and whether it is written as one up.
    pub(super) fn magnitude(&mut self, step: Term) -> (Term, bool) {
        let (ty, sum) = (self.terms[step].ty, self.terms.expanded(step));
        let falls =
            if sum.addends.is_empty() { sum.constant < 0 } else { sum.addends.values().all(|&factor| factor < 0) };
        if falls { (self.terms.total(&sum.divided(-1), ty), false) } else { (step, true) }
    }

    pub(super) fn step_of(&mut self, term: Term) -> Option<Term> {
        let (ty, mut step) = (self.terms[term].ty, self.terms.int(self.terms[term].ty, 0));
        (ty.is_int() && ty.bits() <= 64).then_some(())?;
        for (addend, factor) in self.terms.expanded(term).addends {
            if !self.is_fixed(addend) {
                let own = self.terms.times(*self.steps.get(&addend)?, factor);
                step = self.terms.add(step, own);
            }
        }
        Some(step)
    }
}
