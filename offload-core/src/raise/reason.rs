//! Why a region cannot be raised, in the user's words.

use std::rc::Rc;

use super::Raiser;
use crate::bitcode::{Frame, Symbol};

#[derive(Clone, Default)]
pub struct Unsupported {
    /// Outermost first.
    pub frames: Vec<Rc<Frame>>,
    pub reason: String,
    /// Whether it is inside a loop, or after one.
    pub is_in_loop: bool,
    /// The code is of a kind that kernels could run, so a function with nothing else is no error.
    pub is_mild: bool,
    /// It only builds a value, such as an error's message.
    pub is_quiet: bool,
    /// The names of a symbol that another crate has, and whether a loop needs it.
    pub missing: Option<Box<([String; 2], bool)>>,
}

/// The functions of std whose loops only fill or copy memory.
const COPIES: [&str; 7] =
    ["from_elem", "extend_with", "fill", "to_vec", "clone_from_slice", "extend_from_slice", "resize"];

pub fn is_copy(frames: &[Rc<Frame>]) -> bool {
    frames.iter().rev().take_while(|it| it.is_std()).any(|it| COPIES.contains(&&*it.function))
}

impl Unsupported {
    pub fn is_in_copy(&self) -> bool {
        is_copy(&self.frames)
    }
}

/// A function's name without type arguments, as `Vec::push` or `std::time::Instant::now`.
pub fn short_name(name: &str) -> String {
    let (mut depth, mut short) = (0, String::new());
    let name = name.replace("->", "");
    // `<Type as Trait>::method` is told by its type.
    let name = name.strip_prefix('<').unwrap_or(&name);
    let mut rest = name;
    while let Some(c) = rest.chars().next() {
        if depth == 0 && rest.starts_with(" as ") {
            depth = 1;
        }
        depth += i32::from(c == '<');
        short.extend((depth == 0 && c != '>').then_some(c));
        depth = (depth - i32::from(c == '>')).max(0);
        rest = &rest[c.len_utf8()..];
    }
    short.replace("::::", "::").trim_end_matches("::").to_owned()
}

impl Raiser<'_> {
    pub(super) fn unsupported(&self, reason: &str) -> Unsupported {
        let is_in_loop = !self.run.open.is_empty() || self.run.has_looped;
        let (frames, reason) = (self.frames(), self.other_collection().unwrap_or(reason.to_owned()));
        Unsupported { frames, reason, is_in_loop, ..Unsupported::default() }
    }

    pub(super) fn not_yet(&self, reason: &str) -> Unsupported {
        Unsupported { is_mild: self.other_collection().is_none(), ..self.unsupported(reason) }
    }

    /// What goes wrong inside a collection of std's says less than its name.
    fn other_collection(&self) -> Option<String> {
        let frames = self.frames();
        let called = frames.iter().rev().take_while(|frame| frame.is_std()).last()?;
        let is_collection = called.path.contains("::collections::") || called.path.starts_with("alloc::string::String");
        let name = short_name(&called.path);
        let owner = name.rsplit("::").next().filter(|it| !it.starts_with('{'));
        let owner = owner.map_or("this collection".to_owned(), |name| format!("`{name}`"));
        is_collection.then(|| {
            format!(
                "kernels do not have the method `{}` of {owner}, so only code outside the loop can use it",
                called.function
            )
        })
    }

    pub(super) fn too_large(&self) -> Unsupported {
        let reason = format!(
            "it is more than {} operations once all that it calls is inlined; split the loop",
            super::MAX_STATEMENTS
        );
        Unsupported { is_mild: true, ..self.beyond_limit(&reason) }
    }

    pub(super) fn beyond_limit(&self, reason: &str) -> Unsupported {
        Unsupported { frames: Vec::new(), is_in_loop: true, ..self.unsupported(reason) }
    }

    pub(super) fn lacking(&self, symbol: Symbol, why: Unsupported) -> Unsupported {
        Unsupported { missing: symbol.as_missing().map(|it| (it, !self.run.open.is_empty()).into()), ..why }
    }

    /// For a call of a function whose body is not to be had.
    pub(super) fn opaque(&self, name: &str) -> Unsupported {
        // The function of std that the user has called says more than what that calls in the end.
        let frames = self.frames();
        let called = frames.iter().rev().take_while(|frame| frame.is_std()).last();
        let is_std = crate::bitcode::is_std(name) || called.is_some();
        let called = called.map_or(short_name(name), |frame| {
            let path = Vec::from_iter(frame.path.split("::").filter(|it| !it.starts_with('{')));
            format!("{}::{}", short_name(&path.join("::")), frame.function)
        });
        let is_format = name.contains("fmt::") || name.contains("alloc::string") || called.contains("alloc::string");
        let reason = match &*called {
            _ if name.contains("io::stdio::") => "a kernel cannot print".to_owned(),
            _ if is_format => "a kernel cannot format text or make a `String`".to_owned(),
            _ if called.contains("::sort") => {
                return self.not_yet("an unstable sort of more than 20 elements may order ties in any way; use `sort`");
            }
            _ if is_std || !name.contains("::") => format!("kernels do not have `{called}`"),
            _ => format!(
                "the body of `{called}` could not be had from its crate; `#[inline]` on it makes that available"
            ),
        };
        Unsupported { is_quiet: is_format || name.contains("Error"), ..self.unsupported(&reason) }
    }
}
