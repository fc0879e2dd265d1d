//! Memory behind a raw pointer, as in an ndarray view. It is a *window*: a sequence that the host opens around the
//! pointer, just far enough for what the region may touch.

use std::rc::Rc;

use super::layout::Layout;
use super::leaves::{self, Link, Owner};
use super::object::ObjectId;
use super::outside::Input;
use super::sum::Pointee;
use super::term::{Term, TermNode};
use super::{Raiser, Result};
use crate::ir::{BinOp, Ty};

impl Raiser<'_> {
    /// The address in a raw pointer of the user's.
    pub(super) fn window(&mut self, holder: ObjectId, link: &Rc<Link>) -> Result<Term> {
        let id = self.behind(holder, link, false)?;
        let number = self.input(Input::Read(holder, link.offset, Ty::U64), Ty::U64, u128::MAX);
        if self.terms.numbers.insert(id, number).is_none() {
            let len = self.input(Input::Len(id), Ty::U64, u128::MAX);
            let object = &mut self.objects[id];
            (object.len, object.is_unique) = (Some(len), false);
            if object.size == 0 {
                (object.ty, object.size, object.layout) = (None, 1, Layout::new(1));
            }
        }
        Ok(self.base(id))
    }

    /// An access of so many bytes, counted from the start of the window if it is in one.
    pub(super) fn within_window(&mut self, mut target: Pointee, size: u64) -> Pointee {
        let object = &mut self.objects[target.object];
        if object.link().is_none_or(|link| link.owner != Owner::Raw) {
            return target;
        }
        // A pointer to bytes, or to nothing, is often one to something else.
        let is_untouched = !object.is_loaded && !object.is_written;
        if object.size == 1
            && is_untouched
            && [2, 4, 8].contains(&size)
            && target.offset.divisor() % i128::from(size) == 0
        {
            (object.ty, object.size, object.align, object.layout) = (None, size, size, Layout::new(size));
        }
        let element = object.size.into();
        self.hope_for_unit_stride(&target);
        target.offset.addends.insert(self.input(Input::Skip(target.object), Ty::U64, u128::MAX), element);
        target
    }

    /// If inputs scale every step through a window, takes the last of those that lie side by side to be 1.
    fn hope_for_unit_stride(&mut self, target: &Pointee) -> Option<()> {
        (!self.run.is_trying).then_some(())?;
        let offset = self.terms.total(&target.offset, Ty::U64);
        let (mut strides, mut is_scaled) = (Vec::new(), true);
        for &addend in self.terms.expanded(offset).addends.keys() {
            match self.terms[addend].node {
                TermNode::Binary(BinOp::Mul, _, a, b) => {
                    strides.extend(self.inputs.iter().filter(|it| it.1 == a || it.1 == b).copied())
                }
                _ => is_scaled &= self.terms[addend].age == 0,
            }
        }
        // ndarray keeps its strides without their sign.
        for &(_, atom) in &strides {
            let is_length = self.terms.parts(self.run.counters.values().copied(), |_| true).contains(&atom);
            self.learnt.signed.extend((self.input_name(atom).ends_with(']') && !is_length).then_some(atom));
        }
        (self.is_hopeful && is_scaled && self.terms[offset].age > 0).then_some(())?;
        let Input::Read(holder, at, ty) = strides.pop()?.0 else { return None };
        let around = leaves::within(self.program, self.objects[holder].ty?, at..at + 64);
        let stem = |leaf: &leaves::Leaf| leaf.name.rsplit_once('[').map(|it| it.0.to_owned());
        let last = around.iter().filter(|it| it.offset == at || stem(it).is_some() && stem(it) == stem(&around[0]));
        let input = Input::Read(holder, last.map(|leaf| leaf.offset).max()?, ty);
        (!self.learnt.hopes.contains_key(&input)).then_some(())?;
        self.learnt.hopes.insert(input, 1);

        (self.learnt.has_hoped, self.run.is_outdated) = (true, true);
        Some(())
    }

    /// An input, or the value that it is taken to have.
    pub(super) fn as_hoped(&mut self, input: Input, atom: Term) -> Term {
        let Some(&bits) = self.learnt.hopes.get(&input) else { return atom };
        let value = self.terms.bits(self.terms[atom].ty, bits);
        self.run.assumptions.push(self.terms.eq(atom, value));
        value
    }
}
