//! Matching: a pattern is tested first, and binds its variables once it is known to match.

use super::memory::Layout;
use super::value::{Place, Value, Window, tag, usize};
use super::{Evaluator, Result, Stop};
use crate::front::tree::{Arm, LocalId, Node, Pattern};
use crate::front::types::{Head, Mutability};
use crate::ir::{Expr, Operators};

impl Evaluator<'_> {
    pub(super) fn eval_match(&mut self, scrutinee: &Node, arms: &[Arm]) -> Result<Value> {
        let access = arms.iter().map(|arm| arm.pattern.access()).max().unwrap_or(Mutability::Shared);
        let place = self.place(scrutinee, access)?;
        let cases: Vec<_> =
            arms.iter().flat_map(|arm| cases(&arm.pattern).iter().map(move |case| (case, arm))).collect();
        self.first_match(&place, &cases)
    }

    fn first_match(&mut self, place: &Place, cases: &[(&Pattern, &Arm)]) -> Result<Value> {
        let [(pattern, arm), rest @ ..] = cases else { return Err(Stop::Diverged) };
        let mut taken = self.test(pattern, place)?;
        if let Some(guard) = &arm.guard {
            taken = self.both(taken, |this| this.bind(pattern, place).and_then(|()| this.eval_scalar(guard)))?;
        } else if rest.is_empty() {
            // A match is exhaustive, so the last arm needs no test, and is not reached if that is known to fail.
            taken = if self.builder.bind(taken) == Expr::FALSE { Expr::FALSE } else { Expr::TRUE };
        }
        let body = |this: &mut Self| this.bind(pattern, place).and_then(|()| this.eval(&arm.body));
        self.branch(taken, body, |this| this.at(&arm.body, |this| this.first_match(place, rest)))
    }

    /// Tests a part of a value, which can only be looked at if `holds` does.
    fn test_part(
        &mut self,
        holds: Expr,
        pattern: &Pattern,
        place: impl FnOnce(&mut Self) -> Result<Place>,
    ) -> Result<Expr> {
        if !is_refutable(pattern) {
            return Ok(holds);
        }
        self.both(holds, |this| place(this).and_then(|place| this.test(pattern, &place)))
    }

    pub(super) fn test(&mut self, pattern: &Pattern, place: &Place) -> Result<Expr> {
        match pattern {
            _ if !is_refutable(pattern) => Ok(Expr::TRUE),
            Pattern::Any => Ok(Expr::TRUE),
            Pattern::Bind(_, _, inner) => self.test(inner, place),
            Pattern::Deref(inner) => self.follow(place).and_then(|target| self.test(inner, &target)),
            Pattern::Compound(variant, fields) => {
                let (mut holds, mut place) = (Expr::TRUE, place.clone());
                if let Some(variant) = *variant {
                    let (found, possible) = self.tag(&place, variant)?;
                    holds = if possible { found.equals(tag(variant)) } else { Expr::FALSE };
                    place = self.part(place, variant)?;
                }
                fields.iter().try_fold(holds, |holds, (position, field)| {
                    self.test_part(holds, field, |this| this.part(place.clone(), *position))
                })
            }
            Pattern::Compare(limits) => limits.iter().try_fold(Expr::TRUE, |holds, (operator, limit)| {
                let (ty, limit) = (self.type_of(limit), self.place(limit, Mutability::Shared)?);
                Ok(holds & self.compare(*operator, (place.clone(), ty.clone()), (limit, ty))?)
            }),
            Pattern::Or(cases) => cases.iter().try_fold(Expr::FALSE, |holds, case| {
                let either = holds | self.test(case, place)?;
                Ok(self.builder.bind(either))
            }),
            Pattern::Slice(before, rest, after) => {
                let (window, count) = (self.window(place)?, before.len() + after.len());
                let fits = if rest.is_some() {
                    (&window.len).at_least(usize(count))
                } else {
                    (&window.len).equals(usize(count))
                };
                before.iter().chain(after).enumerate().try_fold(fits, |holds, (k, element)| {
                    self.test_part(holds, element, |this| this.listed(&window, k, before.len(), count))
                })
            }
            Pattern::Unknown(reason) => Err(self.unsupported(reason)),
        }
    }

    /// The element for the `k`th of `count` patterns of a slice, of which `before` precede the `..`.
    fn listed(&mut self, window: &Window, k: usize, before: usize, count: usize) -> Result<Place> {
        let index = if k < before { usize(k) } else { &window.len - usize(count - k) };
        self.element(window, index, Mutability::Unique, &Head::Unknown.into())
    }

    pub(super) fn bind(&mut self, pattern: &Pattern, place: &Place) -> Result<()> {
        match pattern {
            Pattern::Unknown(reason) => Err(self.unsupported(reason)),
            _ if !binds(pattern) => Ok(()),
            Pattern::Bind(local, by_reference, inner) => {
                let value = match by_reference {
                    Some(mutability) => Value::reference(*mutability, place.clone()),
                    None => self.read(place)?,
                };
                self.declare(*local, value).and_then(|()| self.bind(inner, place))
            }
            Pattern::Deref(inner) => self.follow(place).and_then(|target| self.bind(inner, &target)),
            Pattern::Compound(variant, fields) => {
                let place = variant.iter().try_fold(place.clone(), |place, &variant| self.part(place, variant))?;
                fields.iter().try_for_each(|(position, field)| {
                    self.part(place.clone(), *position).and_then(|part| self.bind(field, &part))
                })
            }
            Pattern::Slice(before, rest, after) => {
                let (window, count) = (self.window(place)?, before.len() + after.len());
                for (k, element) in before.iter().chain(after).enumerate() {
                    self.listed(&window, k, before.len(), count).and_then(|place| self.bind(element, &place))?;
                }
                let (start, len) = (&window.start + usize(before.len()), &window.len - usize(count));
                let middle = Window { of: window.of, start: self.builder.bind(start), len: self.builder.bind(len) };
                rest.iter().try_for_each(|rest| self.bind(rest, &Place::Slice(middle.clone())))
            }
            _ => Err(self.unsupported("alternatives that bind variables must be the whole pattern of an arm")),
        }
    }

    /// Binds a pattern that cannot fail to a value that nothing else holds.
    pub(super) fn bind_value(&mut self, pattern: &Pattern, value: Value) -> Result<()> {
        match pattern {
            Pattern::Bind(local, None, inner) if matches!(**inner, Pattern::Any) => self.declare(*local, value),
            _ => {
                let place = self.temporary(value, pattern.access());
                self.bind(pattern, &place)
            }
        }
    }

    pub(super) fn declare_unset(&mut self, pattern: &Pattern) {
        for local in pattern.variables() {
            let cell = self.new_cell(&self.frame.body.local(local).name.to_string(), Value::Unset);
            self.frame.locals.insert(local, cell);
        }
    }

    fn declare(&mut self, local: LocalId, mut value: Value) -> Result<()> {
        let body = self.frame.body.clone();
        let (variable, name) = ((std::rc::Rc::as_ptr(&body), local), body.local(local).name.to_string());
        if self.lessons.spilled.contains(&variable) {
            value = self.spill_arrays(value, body.ty(body.local(local).ty))?;
        }
        if self.frame.is_users {
            self.name(&value, &name);
        }
        let cell = self.new_cell(&name, value);
        self.cells[cell.0].variable = Some(variable);
        self.frame.locals.insert(local, cell);
        Ok(())
    }

    /// Passes a variable's name on to what it holds, for messages.
    pub(super) fn name(&mut self, value: &Value, name: &str) {
        match value {
            Value::Scalar(scalar) => self.builder.name(scalar, name),
            Value::Array(place) | Value::Vector(place, _) => {
                if let Place::Memory(layout, _) = &**place
                    && let Layout::Sequence(sequence) = &**layout
                    && self.memory.allocations[sequence.allocation].name.is_empty()
                {
                    self.memory.allocations[sequence.allocation].name = name.to_owned();
                }
            }
            _ => {}
        }
    }
}

/// The alternatives of an arm that must be tried one by one, because each binds variables in its own way.
fn cases(pattern: &Pattern) -> &[Pattern] {
    match pattern {
        Pattern::Or(cases) if binds(pattern) => cases,
        _ => std::slice::from_ref(pattern),
    }
}

fn binds(pattern: &Pattern) -> bool {
    pattern.contains(&|part| matches!(part, Pattern::Bind(..) | Pattern::Unknown(_)))
}

fn is_refutable(pattern: &Pattern) -> bool {
    pattern.contains(&|part| {
        matches!(part, Pattern::Compound(Some(_), _) | Pattern::Compare(_) | Pattern::Slice(..) | Pattern::Unknown(_))
    })
}
