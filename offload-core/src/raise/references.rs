//! Addresses in the elements of a temporary, such as a `Vec<&T>`. No array can hold one, so it holds a number that tells
//! which object it is and where in it.

use super::form::{Abstraction, Alternative};
use super::layout::Layout;
use super::object::Home;
use super::sum::Pointee;
use super::term::{Sign::Unsigned, Term};
use super::{Raiser, Result};
use crate::ir::{BinOp, Ty};

impl Raiser<'_> {
    /// The offset within its element of a byte of an access, if that is always the same.
    fn field_offset(&self, target: &Pointee, at: u64) -> Option<u64> {
        let element = i128::from(self.objects[target.object].size.max(1));
        (target.offset.variable().divisor() % element == 0)
            .then(|| (target.offset.constant + i128::from(at)).rem_euclid(element) as u64)
    }

    /// The form of the address that those bytes of an access are, if they are one.
    fn form_at(&self, target: &Pointee, at: u64, size: u64) -> Result<Option<Abstraction>> {
        let addresses = &self.objects[target.object].addresses;
        match self
            .field_offset(target, at)
            .map(|offset| (offset, addresses.range(offset.saturating_sub(7)..offset + size).next()))
        {
            Some((_, None)) => Ok(None),
            Some((offset, Some((start, form)))) if *start == offset && size == 8 => Ok(Some(form.clone())),
            None if addresses.is_empty() => Ok(None),
            _ => Err(self.not_yet(super::ADDRESS)),
        }
    }

    /// What an array holds for a value that is stored so many bytes into an access.
    pub(super) fn encoded(&mut self, target: &Pointee, at: u64, value: Term) -> Result<Term> {
        let value = self.terms.tamed(value);
        let known = self.form_at(target, at, self.terms[value].ty.bytes())?;
        if !self.terms[value].has_base && known.is_none() {
            return Ok(value);
        }
        let (offset, anchor, object) =
            (self.field_offset(target, at), self.terms.undefined(Ty::U64), &mut self.objects[target.object]);
        if matches!(object.home, Home::Stack) && !object.has_addresses {
            (object.has_addresses, object.layout, self.run.is_outdated) = (true, Layout::new(object.size), true);
        }
        let form = self
            .terms
            .widen(known.as_ref().unwrap_or(&Abstraction::Same), anchor, &[value])
            .filter(|_| matches!(object.home, Home::Heap));
        let (Some(form @ Abstraction::Choices { .. }), Some(offset)) = (form, offset) else {
            return Err(self.not_yet("this stores a reference, a `Vec` or a `Box` in an array"));
        };
        self.run.is_outdated |= object.addresses.insert(offset, form.clone()).as_ref() != Some(&form);
        let Abstraction::Choices { choices, has_rows, stride, .. } = &form else { return Ok(value) };
        for choice in choices {
            match *choice {
                Alternative::Object(id)
                    if self
                        .run
                        .open
                        .iter()
                        .any(|open| open.born.contains(&id) && !open.born.contains(&target.object))
                        && matches!(self.objects[id].home, Home::Heap) =>
                {
                    self.make_rows(id, target.object)
                }
                Alternative::Number => {
                    return Err(self.not_yet("this stores an enum that may hold a reference in a `Vec`"));
                }
                _ if *has_rows && *stride != 0 => {
                    return Err(self.not_yet("this stores a reference into a row in a `Vec`"));
                }
                _ => {}
            }
        }
        let parts = self.terms.encode(&form, anchor, value).expect("the form has been widened");
        let position = self.terms.times(parts[if *has_rows { 2 } else { 1 }], choices.len() as i128);
        let which = self.terms.cast(Unsigned, parts[0], Ty::U64);
        Ok(if self.terms.is_undefined(parts[0]) { anchor } else { self.terms.add(position, which) })
    }

    /// The value that an array's number stands for.
    pub(super) fn decoded(&mut self, target: &Pointee, at: u64, number: Term) -> Result<Term> {
        let Some(form) = self.form_at(target, at, self.terms[number].ty.bytes())? else { return Ok(number) };
        let Abstraction::Choices { choices, .. } = &form else { return Ok(number) };
        let count = self.terms.size(choices.len() as u64);
        let [which, position] = [BinOp::Rem, BinOp::Div].map(|op| self.terms.binary(op, Unsigned, number, count));
        let which = self.terms.cast(Unsigned, which, Ty::U32);
        Ok(self.terms.decode(&form, number, &[which, position, position]))
    }
}
