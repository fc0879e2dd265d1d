//! The ways in which a kernel can stop short: a panic, which the host repeats, and giving up.

use super::object::{Home, ObjectId};
use super::term::{Sign, Term, TermNode};
use super::tree::{Node, Nodes};
use super::walk::{Activation, State};
use super::{Raiser, Result};
use crate::ir::{BinOp, Check, CheckKind, Origin, Ty, UnOp};

/// What a failed check stands for.
#[derive(Clone, PartialEq)]
pub enum Failure {
    Panic(Panic),
    /// The plain code must start over.
    GiveUp,
    /// The kernels must start over with more room for that object.
    Room(ObjectId),
}

#[derive(Clone, PartialEq)]
pub struct Panic {
    pub message: Message,
    /// The Rust type of each of the check's arguments.
    pub types: Vec<String>,
    /// If not, only the plain code can word it.
    pub is_exact: bool,
    pub origin: Origin,
    /// The file, the line and the column that Rust names.
    pub location: Option<(String, u32, u32)>,
}

#[derive(Clone, PartialEq)]
pub enum Message {
    /// The payload is a `&str`.
    Literal(String),
    /// For `format!`, with the arguments in order.
    Format(String),
    /// Takes the start, the end and the length.
    SliceRange,
}

const CONSTANT_MESSAGES: [(&str, &str); 10] = [
    ("add_overflow", "attempt to add with overflow"),
    ("sub_overflow", "attempt to subtract with overflow"),
    ("mul_overflow", "attempt to multiply with overflow"),
    ("div_overflow", "attempt to divide with overflow"),
    ("rem_overflow", "attempt to calculate the remainder with overflow"),
    ("neg_overflow", "attempt to negate with overflow"),
    ("shr_overflow", "attempt to shift right with overflow"),
    ("shl_overflow", "attempt to shift left with overflow"),
    ("div_by_zero", "attempt to divide by zero"),
    ("rem_by_zero", "attempt to calculate the remainder with a divisor of zero"),
];

/// A message for `format!` as it is put together.
#[derive(Default)]
pub struct Wording {
    pub format: String,
    pub arguments: Vec<(Term, String)>,
    pub has_gaps: bool,
}

impl Wording {
    pub fn text(&mut self, text: &str) {
        self.format += &text.replace('{', "{{").replace('}', "}}");
    }

    pub fn number(&mut self, value: Term, ty: &str, specification: &str) {
        if self.arguments.len() == Check::MAX_ARGS {
            return self.gap();
        }
        self.format += &format!("{{:{specification}}}");
        self.arguments.push((value, ty.to_owned()));
    }

    pub fn gap(&mut self) {
        (self.format, self.has_gaps) = (std::mem::take(&mut self.format) + "..", true);
    }
}

impl Raiser<'_> {
    fn site(&mut self, site: Failure) -> u32 {
        self.run.sites.iter().position(|known| *known == site).unwrap_or_else(|| {
            self.run.sites.push(site);
            self.run.sites.len() - 1
        }) as u32
    }

    /// Has the host start over unless the condition holds: with more room for an object, or else with the plain code.
    pub(super) fn bail_unless(&mut self, cond: Term, room: Option<ObjectId>, out: &mut Nodes) {
        if !self.run.is_trying && cond != Term::TRUE {
            let site = self.site(room.map_or(Failure::GiveUp, Failure::Room));
            out.push(Node::Check { cond, kind: CheckKind::Other, site, args: Vec::new(), origin: self.origin(false) });
        }
    }

    /// Writes out a way that ends in a panic, which is taken if `cond` holds.
    pub(super) fn fail_if(
        &mut self,
        call: &mut Activation,
        (from, to): (usize, usize),
        cond: Term,
        state: &State,
        out: &mut Nodes,
    ) -> Result<()> {
        if self.run.is_trying {
            return Ok(());
        }
        if let Some(fails) = self.as_test_of_inputs(cond, state) {
            self.run.preconditions.push(self.terms.not(fails));
            return Ok(());
        }
        let (mark, mut state, mut way) = (self.mark(), state.clone(), Vec::new());
        let before = (self.run.at, self.run.callers.len(), self.run.open.len(), self.run.nesting);
        state.path.push(cond);
        state.facts.assume(&mut self.terms, cond);
        let walked = self
            .go(call, from, to, state, &mut way)
            .and_then(|next| next.map_or(Ok(()), |(to, state)| self.walk(call, to, state, false, &mut way)));
        (self.run.at, self.run.nesting) = (before.0, before.3);
        self.run.callers.truncate(before.1);
        self.run.callees.truncate(before.1);
        self.run.open.truncate(before.2);
        let holds = self.terms.not(cond);
        if walked.is_err() {
            // Whatever comes before the panic, the plain code can do it.
            self.bail_unless(holds, None, out);
            if let Some(Node::Check { kind, .. }) = out.last_mut().filter(|_| self.is_bounds_check(holds)) {
                *kind = CheckKind::Bounds;
            }
            return Ok(());
        }
        way.retain(|node| !matches!(node, Node::Value(_) | Node::Birth(_)));
        match way.pop() {
            None => {}
            Some(Node::Check { cond: Term::FALSE, kind, site, args, origin }) if way.is_empty() => {
                let (cond, kind) = self.classified(holds, kind, site);
                out.push(Node::Check { cond, kind, site, args, origin });
            }
            Some(last) => {
                way.push(last);
                out.push(Node::If(cond, way, Vec::new(), mark));
            }
        }
        Ok(())
    }

    /// When a condition holds and is got to, if the inputs alone decide that. Types that are built on raw pointers make
    /// many such tests of their sizes.
    fn as_test_of_inputs(&mut self, cond: Term, state: &State) -> Option<Term> {
        let is_iteration = |at: &usize| self.run.open.iter().any(|open| open.depth == at + 1);
        let path =
            Vec::from_iter((0..state.path.len()).filter(|at| !is_iteration(at)).map(|at| state.path[at]).chain([cond]));
        (!self.terms.numbers.is_empty() && path.iter().all(|&it| self.terms[it].age == 0)).then(|| self.terms.all(path))
    }

    /// Whether a test may be one of a subscript, by a type that keeps its elements behind a raw pointer.
    fn is_bounds_check(&mut self, holds: Term) -> bool {
        let is_below_size = |it: Term| matches!(self.terms[it].node, TermNode::Binary(BinOp::Lt, Sign::Unsigned, _, size) if self.terms[size].age == 0);
        !self.terms.numbers.is_empty()
            && self.terms.parts([holds], |it| self.terms[it].ty == Ty::Bool).into_iter().any(is_below_size)
    }

    /// The back end knows a test for overflow only in one form.
    fn classified(&mut self, holds: Term, kind: CheckKind, site: u32) -> (Term, CheckKind) {
        if kind == CheckKind::Other && self.is_bounds_check(holds) {
            return (holds, CheckKind::Bounds);
        }
        let is_difference = matches!(&self.run.sites[site as usize], Failure::Panic(it) if it.message == Message::Literal(CONSTANT_MESSAGES[1].1.to_owned()));
        let (TermNode::Unary(UnOp::Not, fails), CheckKind::Overflow) = (self.terms[holds].node, kind) else {
            return (holds, if kind == CheckKind::Overflow { CheckKind::Other } else { kind });
        };
        match self.terms[fails].node {
            TermNode::Binary(op, ..) if op.overflow_of().is_some() => (holds, kind),
            TermNode::Binary(op @ (BinOp::Lt | BinOp::Eq), Sign::Unsigned, a, b)
                if is_difference && (op == BinOp::Lt || self.terms.constant(b) == Some(0)) =>
            {
                let b = if op == BinOp::Lt { b } else { self.terms.int(self.terms[a].ty, 1) };
                let fails = self.terms.intern(TermNode::Binary(BinOp::SubOverflows, Sign::Unsigned, a, b), Ty::Bool);
                (self.terms.not(fails), kind)
            }
            _ => (holds, CheckKind::Other),
        }
    }

    /// The bytes of a constant.
    pub(super) fn constant_bytes(&mut self, address: Term) -> Option<Vec<u8>> {
        let [target] = &self.terms.targets(address)?[..] else { return None };
        let Home::Constant(contents) = &self.objects[target.object].home else { return None };
        Some(
            contents
                .bytes
                .get(usize::try_from(target.offset.constant).ok().filter(|_| target.offset.addends.is_empty())?..)?
                .to_vec(),
        )
    }

    pub(super) fn text(&mut self, address: Term, len: Term) -> Option<String> {
        let len = self.terms.constant(len)? as usize;
        if len == 0 {
            Some(String::new())
        } else {
            String::from_utf8(self.constant_bytes(address)?.get(..len)?.to_vec()).ok()
        }
    }

    /// Reads a `core::panic::Location`.
    fn location(&mut self, address: Term, state: &mut State) -> Option<(String, u32, u32)> {
        self.constant_bytes(address).filter(|bytes| bytes.len() == 24)?;
        let had_read = self.run.reads_location;
        let [file, len, position] = [0, 8, 16].map(|at| self.peek(address, at, Ty::U64, state, &mut Vec::new()));
        self.run.reads_location = had_read;
        let position = self.terms.constant(position?)?;
        Some((self.text(file?, len?)?, position as u32, (position >> 32) as u32))
    }

    /// A call of a function of std's that does not return.
    pub(super) fn panic(&mut self, name: &str, arguments: &[Term], state: &mut State, out: &mut Nodes) -> Result<()> {
        if self.run.is_trying {
            return Ok(());
        }
        let (path, types) = name.split_once("::<").unwrap_or((name, ""));
        let (function, mut wording, mut kind) =
            (path.rsplit("::").next().unwrap_or_default(), Wording::default(), CheckKind::Other);
        let usizes = |values: &[Term]| Vec::from_iter(values.iter().map(|&it| (it, "usize".to_owned())));
        let mut range = |start, end, len| {
            (wording.arguments, kind) = (usizes(&[start, end, len]), CheckKind::Bounds);
            Some(Message::SliceRange)
        };
        let message = match (function, arguments) {
            // The room is set aside beforehand, and the plain code runs if that fails.
            ("handle_error" | "capacity_overflow" | "handle_alloc_error", _) if path.starts_with("alloc::") => {
                return Ok(());
            }
            ("slice_index_fail", &[start, end, len, _]) => range(start, end, len),
            ("slice_start_index_len_fail", &[start, len, _]) => range(start, len, len),
            ("slice_end_index_len_fail", &[end, len, _]) => range(Term::ZERO, end, len),
            ("slice_index_order_fail", &[start, end, _]) => range(start, end, start),
            ("panic_bounds_check", &[index, len, _]) => {
                (wording.arguments, kind) = (usizes(&[len, index]), CheckKind::Bounds);
                Some(Message::Format("index out of bounds: the len is {} but the index is {}".to_owned()))
            }
            ("panic" | "begin_panic", &[text, len, _]) if matches!(types, "" | "&str>") => {
                self.text(text, len).map(Message::Literal)
            }
            ("unwrap_failed", &[_]) => Some(Message::Literal("called `Option::unwrap()` on a `None` value".to_owned())),
            _ if function.starts_with("panic_const_") => {
                kind = CheckKind::Overflow;
                CONSTANT_MESSAGES.iter().find(|it| function.ends_with(it.0)).map(|it| Message::Literal(it.1.to_owned()))
            }
            _ if path.starts_with("core::") || path.starts_with("alloc::") => {
                self.word(function, types, arguments, &mut wording, state, out)
            }
            _ => return Err(self.opaque(name)),
        };
        let is_exact = message.is_some() && !wording.has_gaps;
        let message = message.unwrap_or_else(|| {
            Message::Format(format!(
                "a check of `{}` has failed",
                super::reason::short_name(name).replace(['{', '}'], "")
            ))
        });
        let (args, types) = wording.arguments.into_iter().filter(|_| is_exact || wording.has_gaps).unzip();
        let (origin, location) = (self.origin(false), arguments.last().and_then(|&last| self.location(last, state)));
        // Only the plain code can unwind.
        let panic = Failure::Panic(Panic { message, types, is_exact, origin, location });
        let site = self.site(if self.has_destructors { Failure::GiveUp } else { panic });
        out.push(Node::Check { cond: Term::FALSE, kind, site, args, origin });
        Ok(())
    }
}
