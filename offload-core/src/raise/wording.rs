//! Reads the message of a panic from what `format_args!` has left in memory. Its layout is std's own, so whatever does
//! not fit leaves a gap in the message.

use super::Raiser;
use super::object::Home;
use super::panics::{Message, Wording};
use super::term::{Term, TermNode, unsigned};
use super::tree::Nodes;
use super::walk::State;
use crate::ir::Ty;

/// Where the reading is.
struct Bookmark<'r, 'a> {
    raiser: &'r mut Raiser<'a>,
    wording: &'r mut Wording,
    state: &'r mut State,
    out: &'r mut Nodes,
}

impl Raiser<'_> {
    pub(super) fn peek(
        &mut self,
        address: Term,
        offset: u64,
        ty: Ty,
        state: &mut State,
        out: &mut Nodes,
    ) -> Option<Term> {
        let address = Some(self.terms.plus(address, offset.into())).filter(|&it| self.terms[it].has_base)?;
        self.load(address, ty.bytes(), ty, state, out).ok().flatten()
    }

    /// The message of a call of `function::<types`.
    pub(super) fn word(
        &mut self,
        function: &str,
        types: &str,
        arguments: &[Term],
        wording: &mut Wording,
        state: &mut State,
        out: &mut Nodes,
    ) -> Option<Message> {
        let mut reader = Bookmark { raiser: self, wording, state, out };
        match (function, arguments) {
            ("panic_fmt", [message @ .., _]) => {
                if let Some(literal) = reader.arguments(message)? {
                    return Some(Message::Literal(literal));
                }
            }
            ("expect_failed", &[text, len, _]) => reader.wording.text(&reader.raiser.text(text, len)?),
            ("unwrap_failed", &[text, len, ..]) => {
                reader.wording.text(&(reader.raiser.text(text, len)? + ": "));
                reader.wording.gap();
            }
            ("panic_display" | "panic_cold_display", &[value, _]) => reader.value(value, types.strip_suffix('>')?, ""),
            ("assert_failed", &[kind, left, right, ref message @ .., _]) => {
                let types = types.strip_suffix('>')?.split_once(", ")?;
                let test = ["==", "!="].get(reader.raiser.terms.constant(kind)? as usize)?;
                reader.wording.text(&format!("assertion `left {test} right` failed"));
                let first = if message.len() == 1 { reader.word_at(message[0], 0)? } else { *message.first()? };
                if first != Term::ZERO {
                    reader.wording.text(": ");
                    reader.arguments(message)?;
                }
                for (label, value, ty) in [("\n  left: ", left, types.0), ("\n right: ", right, types.1)] {
                    reader.wording.text(label);
                    reader.value(value, ty, "?");
                }
            }
            _ => return None,
        }
        Some(Message::Format(wording.format.clone()))
    }
}

impl Bookmark<'_, '_> {
    fn word_at(&mut self, address: Term, offset: u64) -> Option<Term> {
        self.raiser.peek(address, offset, Ty::U64, self.state, self.out)
    }

    fn text_at(&mut self, address: Term, offset: u64) -> Option<String> {
        let (text, len) = (self.word_at(address, offset)?, self.word_at(address, offset + 8)?);
        self.raiser.text(text, len)
    }

    /// Adds a `fmt::Arguments`, and gives its text if it is nothing but one.
    fn arguments(&mut self, message: &[Term]) -> Option<Option<String>> {
        let literal = match *message {
            [template, values] => match self.raiser.terms.constant(values).filter(|bits| bits & 1 == 1) {
                Some(bits) => {
                    let len = self.raiser.terms.size(bits as u64 >> 1);
                    self.raiser.text(template, len)?
                }
                None => return self.template(template, values).map(|()| None),
            },
            [whole] => match self.pieces(whole)? {
                Some(only) => only,
                None => return Some(None),
            },
            _ => return None,
        };
        self.wording.text(&literal);
        Some(Some(literal))
    }

    /// Before Rust 1.93: the texts, the values and the specifications, as three slices.
    fn pieces(&mut self, whole: Term) -> Option<Option<String>> {
        let [texts, count, values, value_count, specifications] = [0, 8, 16, 24, 32].map(|at| self.word_at(whole, at));
        let [count, value_count] = [count?, value_count?].map(|it| self.raiser.terms.constant(it).unwrap_or(0) as u64);
        if (count, value_count) == (1, 0) {
            return self.text_at(texts?, 0).map(Some);
        }
        self.wording.has_gaps |= specifications != Some(Term::ZERO);
        for position in 0..count.max(value_count).min(64) {
            let text = if position < count { self.text_at(texts?, position * 16)? } else { String::new() };
            self.wording.text(&text);
            match (position < value_count, specifications == Some(Term::ZERO)) {
                (true, true) => self.argument(values?, position, "")?,
                (true, false) => self.wording.gap(),
                _ => {}
            }
        }
        Some(None)
    }

    /// From Rust 1.93 on: texts after their lengths, and placeholders with the two high bits set.
    fn template(&mut self, template: Term, values: Term) -> Option<()> {
        let (bytes, mut next) = (self.raiser.constant_bytes(template)?, 0);
        let mut rest = &bytes[..];
        let take = |rest: &mut &[u8], len: usize| {
            Some(rest.split_off(..len)?.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)))
        };
        loop {
            let len = match take(&mut rest, 1)? {
                0 => return Some(()),
                len @ ..0x80 => len,
                0x80 => take(&mut rest, 2)?,
                head @ 0xc0.. => {
                    let [flags, width, precision, position] = [(1, 4), (2, 2), (4, 2), (8, 2)]
                        .map(|(bit, len)| (head & bit != 0).then(|| take(&mut rest, len)).flatten());
                    next = position.unwrap_or(next) + 1;
                    match head & 0x30 {
                        0 => self.argument(values, next - 1, &specification(flags, width, precision)?)?,
                        _ => self.wording.gap(),
                    }
                    continue;
                }
                _ => return None,
            };
            self.wording.text(str::from_utf8(rest.split_off(..len as usize)?).ok()?);
        }
    }

    /// A value and the function that formats it.
    fn argument(&mut self, values: Term, position: u64, specification: &str) -> Option<()> {
        let (value, function) = (self.word_at(values, position * 16)?, self.word_at(values, position * 16 + 8)?);
        let TermNode::Base(object, _) = self.raiser.terms[function].node else { return None };
        let Home::Symbol(symbol) = self.raiser.objects[object].home else { return None };
        let name = symbol.name();
        let (ty, way) = name.strip_prefix('<')?.strip_suffix(">::fmt")?.rsplit_once(" as core::fmt::")?;
        let ways = [
            ("Display", ""),
            ("Debug", "?"),
            ("LowerHex", "x"),
            ("UpperHex", "X"),
            ("Binary", "b"),
            ("Octal", "o"),
            ("LowerExp", "e"),
        ];
        match ways.iter().find(|it| it.0 == way) {
            Some((_, letter)) => self.value(value, ty, &format!("{specification}{letter}")),
            None => self.wording.gap(),
        }
        Some(())
    }

    /// What is at that address, which has the type with that name.
    fn value(&mut self, address: Term, ty: &str, specification: &str) {
        let own = [("usize", "u64"), ("isize", "i64"), ("char", "u32")]
            .into_iter()
            .find(|it| it.0 == ty)
            .map_or(ty, |it| it.1);
        let scalar = Ty::ALL.into_iter().find(|it| it.name() == own && it.bits() <= 64);
        if let Some(value) = scalar.and_then(|it| self.raiser.peek(address, 0, unsigned(it), self.state, self.out)) {
            self.wording.number(value, ty, specification);
        } else if let Some(text) =
            (ty == "&str" && specification.is_empty()).then(|| self.text_at(address, 0)).flatten()
        {
            self.wording.text(&text);
        } else if let Some((inner, target)) =
            ty.strip_prefix('&').filter(|_| ty != "&str").and_then(|inner| Some((inner, self.word_at(address, 0)?)))
        {
            self.value(target, inner.trim_start_matches("mut "), specification);
        } else {
            self.wording.gap();
        }
    }
}

/// What follows the colon of a placeholder, but for its letter.
fn specification(flags: Option<u64>, width: Option<u64>, precision: Option<u64>) -> Option<String> {
    let Some(flags) = flags else { return Some(String::new()) };
    let (has, fill) = (|bit: u32| flags >> bit & 1 == 1, char::from_u32(flags as u32 & 0x1f_ffff)?);
    (!has(22) && !has(25) && !has(26) && !"{}".contains(fill)).then_some(())?;
    let mut text =
        ['<', '>', '^'].get((flags >> 29 & 3) as usize).map_or(String::new(), |align| format!("{fill}{align}"));
    text.extend([(21, '+'), (23, '#'), (24, '0')].into_iter().filter(|it| has(it.0)).map(|it| it.1));
    text.extend(width.map(|width| width.to_string()));
    text.extend(has(28).then(|| format!(".{}", precision.unwrap_or(0))));
    Some(text)
}
