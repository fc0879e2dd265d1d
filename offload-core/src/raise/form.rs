//! How a value that differs from one way to another is kept in variables, without losing what is known of it.

use super::object::ObjectId;
use super::sum::{Sum, gcd};
use super::term::{Sign, Term, TermNode, Terms};
use crate::ir::Ty;

/// From the most to the least precise. Each is relative to an *anchor*, such as the value that a loop starts with.
#[derive(Clone, PartialEq, Debug)]
pub enum Abstraction {
    /// The anchor itself.
    Same,
    /// A byte that is 0 or 1.
    Flag,
    Plain,
    /// So many steps of that size from the anchor, which is an address.
    Offset(i128),
    /// The offset in each object is `rest` and a multiple of `stride`, if that is not 0.
    Choices {
        choices: Vec<Alternative>,
        stride: i128,
        rest: i128,
        has_rows: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Alternative {
    Object(ObjectId),
    /// Such as null.
    Constant(u128),
    Number,
}

impl Abstraction {
    /// How many objects it chooses among.
    pub fn objects(&self) -> usize {
        let Abstraction::Choices { choices, .. } = self else { return 0 };
        choices.iter().filter(|choice| matches!(choice, Alternative::Object(_))).count()
    }

    /// The types of the variables.
    pub fn variables(&self, ty: Ty) -> Vec<Ty> {
        match self {
            Abstraction::Same => Vec::new(),
            Abstraction::Flag => vec![Ty::Bool],
            Abstraction::Plain | Abstraction::Offset(_) => vec![ty],
            // Which choice it is, the steps or the number, and the row.
            Abstraction::Choices { .. } => vec![Ty::U32, Ty::U64, Ty::U64],
        }
    }
}

impl Terms {
    pub fn decode(&mut self, form: &Abstraction, anchor: Term, parts: &[Term]) -> Term {
        match form {
            Abstraction::Same => anchor,
            Abstraction::Flag => self.cast(Sign::Unsigned, parts[0], self[anchor].ty),
            Abstraction::Plain => parts[0],
            Abstraction::Offset(stride) => {
                let offset = self.times(parts[0], *stride);
                self.add(anchor, offset)
            }
            Abstraction::Choices { choices, stride, rest, has_rows } => {
                let mut value = self.undefined(Ty::U64);
                for (number, choice) in choices.iter().enumerate().rev() {
                    let arm = match *choice {
                        Alternative::Object(object) => {
                            let row = if *has_rows { parts[2] } else { Term::ZERO };
                            let (base, steps) =
                                (self.intern(TermNode::Base(object, row), Ty::U64), self.times(parts[1], *stride));
                            let address = self.add(base, steps);
                            self.plus(address, *rest)
                        }
                        Alternative::Constant(bits) => self.bits(Ty::U64, bits),
                        Alternative::Number => parts[1],
                    };
                    let is_this = self.is(parts[0], number as i128);
                    value = self.select(is_this, arm, value);
                }
                value
            }
        }
    }

    /// What the variables must hold for this value, if the form can stand for it.
    pub fn encode(&mut self, form: &Abstraction, anchor: Term, value: Term) -> Option<Vec<Term>> {
        if self.is_undefined(value) {
            return Some(form.variables(self[value].ty).into_iter().map(|ty| self.undefined(ty)).collect());
        }
        match form {
            Abstraction::Same => (value == anchor).then(Vec::new),
            Abstraction::Flag => Some(vec![self.as_flag(value)?]),
            Abstraction::Plain => (!self[value].has_base).then(|| vec![value]),
            Abstraction::Offset(stride) => {
                let gap = self.gap(value, anchor).filter(|gap| gap.divisor() % stride == 0)?;
                Some(vec![self.total(&gap.divided(*stride), Ty::U64)])
            }
            Abstraction::Choices { choices, stride, rest, has_rows } => {
                let mut parts = form.variables(Ty::U64).into_iter().map(|ty| self.undefined(ty)).collect::<Vec<_>>();
                for (when, choice, offset, row) in self.choices(value)?.into_iter().rev() {
                    let number = self.int(Ty::U32, choices.iter().position(|it| *it == choice)? as i128);
                    let own = match choice {
                        Alternative::Object(_) => {
                            let steps = offset.plus_constant(-rest);
                            (gcd(steps.divisor(), *stride) == *stride && (*has_rows || row == Term::ZERO))
                                .then_some(())?;
                            self.total(&steps.divided((*stride).max(1)), Ty::U64)
                        }
                        Alternative::Constant(_) => Term::ZERO,
                        Alternative::Number => self.total(&offset, Ty::U64),
                    };
                    for (part, own) in parts.iter_mut().zip([number, own, row]) {
                        *part = self.select(when, own, *part);
                    }
                }
                Some(parts)
            }
        }
    }

    /// The distance between two addresses with the same base.
    fn gap(&mut self, value: Term, anchor: Term) -> Option<Sum> {
        let gap = self.sum(value).minus(&self.sum(anchor));
        (self[anchor].has_base && !gap.addends.keys().any(|&addend| self[addend].has_base)).then_some(gap)
    }

    /// What a value may be: the first whose condition holds, or else the last. Each has an offset and a row.
    fn choices(&mut self, value: Term) -> Option<Vec<(Term, Alternative, Sum, Term)>> {
        let sum = self.sum(value);
        let offset = sum.only(|term, _| !self[term].has_base).plus_constant(sum.constant);
        let base = match Vec::from_iter(sum.minus(&offset).addends)[..] {
            [] => {
                return Some(vec![(
                    Term::TRUE,
                    self.constant(value).map_or(Alternative::Number, Alternative::Constant),
                    offset,
                    Term::ZERO,
                )]);
            }
            [(base, 1)] => base,
            _ => return None,
        };
        match self[base].node {
            TermNode::Base(object, row) => Some(vec![(Term::TRUE, Alternative::Object(object), offset, row)]),
            TermNode::Select(cond, a, b) => {
                let offset = self.total(&offset, Ty::U64);
                let [a, b] = [a, b].map(|arm| self.add(arm, offset));
                let mut all = self.choices(a)?;
                all.iter_mut().for_each(|choice| choice.0 = self.and(cond, choice.0));
                all.extend(self.choices(b)?);
                Some(all)
            }
            _ => None,
        }
    }

    /// The most precise form that can stand for these values and is no more precise than `form`. `None` if one is
    /// computed from an address in a way that leaves no address.
    pub fn widen(&mut self, form: &Abstraction, anchor: Term, values: &[Term]) -> Option<Abstraction> {
        let values = Vec::from_iter(values.iter().copied().filter(|&it| !self.is_undefined(it)));
        let fits =
            |terms: &mut Terms, form: &Abstraction| values.iter().all(|&it| terms.encode(form, anchor, it).is_some());
        if fits(self, form) {
            return Some(form.clone());
        } else if !matches!(form, Abstraction::Choices { .. }) && !values.iter().any(|&it| self[it].has_base) {
            let is_flag = *form == Abstraction::Same && self[anchor].ty == Ty::U8 && fits(self, &Abstraction::Flag);
            return Some(if is_flag { Abstraction::Flag } else { Abstraction::Plain });
        }
        let gaps: Option<Vec<Sum>> = values.iter().map(|&it| self.gap(it, anchor)).collect();
        let (mut choices, mut stride, mut rest, mut has_rows) = match (form, gaps) {
            (Abstraction::Same | Abstraction::Offset(_), Some(gaps)) => {
                let stride = if let Abstraction::Offset(stride) = form { *stride } else { 0 };
                return Some(Abstraction::Offset(gaps.iter().fold(stride, |all, gap| gcd(all, gap.divisor())).max(1)));
            }
            (Abstraction::Choices { choices, stride, rest, has_rows }, _) => {
                (choices.clone(), *stride, Some(*rest), *has_rows)
            }
            _ => (Vec::new(), 0, None, false),
        };
        (self[anchor].ty == Ty::U64).then_some(())?;
        for value in values {
            for (_, choice, offset, row) in self.choices(value)? {
                if let Alternative::Object(_) = choice {
                    stride = gcd(stride, offset.plus_constant(-*rest.get_or_insert(offset.constant)).divisor());
                    has_rows |= row != Term::ZERO;
                }
                if !choices.contains(&choice) {
                    choices.push(choice);
                }
            }
        }
        Some(Abstraction::Choices { choices, stride, rest: rest.unwrap_or(0), has_rows })
    }
}
