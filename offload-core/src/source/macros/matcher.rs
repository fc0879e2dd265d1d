//! Matches a macro's input against its rules.
//!
//! Every way through a pattern is followed. rustc rejects input on which two of them would bind differently, so the
//! first that reaches the end is the answer.

use std::collections::{BTreeSet, HashMap};

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use syn::parse::{ParseStream, Parser};

use super::unit::{self, Kind, Piece, Repetition, Unit};
use crate::source::lexer;
use crate::source::text::{Snippet, lists};
use crate::source::{Edition, Result, Unknown};

/// How many tokens matching may look at, all rules together.
const FUEL: usize = 500_000;

/// The kinds of fragment that stay one operand, and are opaque to the macros that they are passed on to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sealed {
    Expr,
    Type,
    Pattern,
    Path,
}

impl Sealed {
    fn of(specifier: &str) -> Option<Sealed> {
        match specifier {
            "expr" | "expr_2021" | "literal" => Some(Sealed::Expr),
            "ty" => Some(Sealed::Type),
            "pat" | "pat_param" => Some(Sealed::Pattern),
            "path" => Some(Sealed::Path),
            _ => None,
        }
    }
}

#[derive(Clone)]
pub enum Binding {
    Tokens(TokenStream, Option<Sealed>),
    /// How many times the variable's next repetition ran.
    Repeats(usize),
}

impl Binding {
    pub fn sealed(&self) -> Option<Sealed> {
        match self {
            Binding::Tokens(_, sealed) => *sealed,
            Binding::Repeats(_) => None,
        }
    }
}

/// By variable, and by the iteration of each repetition around it from the outside in.
pub type Bindings = HashMap<(String, Vec<usize>), Binding>;

/// The template of the first rule that matches. `passed_on` has the kinds that sealed fragments in the input can be.
pub fn select(
    rules: &Snippet,
    input: &[Unit],
    edition: Edition,
    passed_on: &BTreeSet<Sealed>,
) -> Result<(Snippet, Bindings)> {
    let (mut selected, mut fuel) = (None, FUEL);
    let mut groups = rules.tokens().into_iter().filter(|token| matches!(token.kind, lexer::Kind::Group(_)));
    while let (Some(pattern), Some(template)) = (groups.next(), groups.next()) {
        let pattern = Unit::list(rules.inside(pattern).stream()?, 0)?;
        let mut matcher = Matcher { edition, passed_on, fuel, events: Vec::new(), guessed: false };
        let end = matcher.whole(&Piece::list(&pattern, true)?, input, None, &mut Vec::new())?;
        fuel = matcher.fuel;
        let Some(end) = end else { continue };
        if selected.is_some() {
            return Err(Unknown::new("which rule takes a fragment from another macro depends on its kind"));
        }
        let events = std::iter::successors(end.last, |&event| matcher.events[event].before);
        let mut events = events.map(|event| &matcher.events[event]);
        let bindings = events.clone().map(|event| ((event.name.into(), event.indices.clone()), event.binding.clone()));
        selected = Some((rules.inside(template), bindings.collect()));
        if !events.any(|event| event.guessed) {
            break;
        }
    }
    selected.ok_or(Unknown::new("no rule matches"))
}

/// One way through the pattern so far.
#[derive(Clone, Copy)]
struct Thread {
    at: usize,
    /// Its latest binding, in `Matcher::events`.
    last: Option<usize>,
}

struct Event<'a> {
    before: Option<usize>,
    name: &'a str,
    indices: Vec<usize>,
    binding: Binding,
    guessed: bool,
}

struct Matcher<'a> {
    edition: Edition,
    passed_on: &'a BTreeSet<Sealed>,
    fuel: usize,
    events: Vec<Event<'a>>,
    /// Whether the latest fragment was one that has been passed on, which reads as more than one kind. rustc knows
    /// its kind, but tokens do not tell.
    guessed: bool,
}

impl<'a> Matcher<'a> {
    fn whole(
        &mut self,
        pattern: &[Piece<'a>],
        input: &[Unit],
        last: Option<usize>,
        indices: &mut Vec<usize>,
    ) -> Result<Option<Thread>> {
        let ends = self.sequence(pattern, input, Thread { at: 0, last }, indices)?;
        Ok(ends.into_iter().find(|end| end.at == input.len()))
    }

    fn sequence(
        &mut self,
        pattern: &[Piece<'a>],
        input: &[Unit],
        start: Thread,
        indices: &mut Vec<usize>,
    ) -> Result<Vec<Thread>> {
        let mut threads = vec![start];
        for piece in pattern {
            for thread in std::mem::take(&mut threads) {
                self.spend(1)?;
                let next = input.get(thread.at);
                match piece {
                    Piece::Token(token) => threads.extend(step_over(token, input, thread)),
                    Piece::Group(delimiter, body) => {
                        let Some(group) = next.filter(|unit| unit.kind == Kind::Group(*delimiter)) else { continue };
                        let end = self.whole(body, &group.inside, thread.last, indices)?;
                        threads.extend(end.map(|end| Thread { at: thread.at + 1, last: end.last }));
                    }
                    Piece::Variable(name, specifier) => {
                        let specifier = specifier.ok_or(Unknown::new("a variable has no fragment specifier"))?;
                        let rest = &input[thread.at..];
                        let Some(length) = self.fragment(specifier, rest)? else { continue };
                        let binding = seal(specifier, &rest[..length]);
                        let after = Thread { at: thread.at + length, ..thread };
                        threads.push(self.bind(after, &name.text, indices, binding));
                    }
                    Piece::Repetition(repetition) => threads.extend(self.repeat(repetition, input, thread, indices)?),
                }
            }
        }
        Ok(threads)
    }

    fn repeat(
        &mut self,
        repetition: &Repetition<'a>,
        input: &[Unit],
        start: Thread,
        indices: &mut Vec<usize>,
    ) -> Result<Vec<Thread>> {
        let variables = Piece::variables(&repetition.body);
        let (mut running, mut ends, mut count) = (vec![start], Vec::new(), 0);
        while !running.is_empty() {
            for mut thread in std::mem::take(&mut running) {
                if count > 0 || !repetition.at_least_once {
                    let close = |end, name: &&'a str| self.bind(end, name, indices, Binding::Repeats(count));
                    ends.push(variables.iter().fold(thread, close));
                }
                let from = thread.at;
                match repetition.separator.filter(|_| count > 0).map(|separator| step_over(separator, input, thread)) {
                    _ if count > 0 && repetition.at_most_once => continue,
                    Some(None) => continue,
                    Some(Some(after)) => thread = after,
                    None => {}
                }
                indices.push(count);
                let after = self.sequence(&repetition.body, input, thread, indices)?;
                indices.pop();
                running.extend(after.into_iter().filter(|after| after.at > from));
            }
            count += 1;
        }
        Ok(ends)
    }

    fn bind(&mut self, thread: Thread, name: &'a str, indices: &[usize], binding: Binding) -> Thread {
        let guessed = std::mem::take(&mut self.guessed);
        self.events.push(Event { before: thread.last, name, indices: indices.to_vec(), binding, guessed });
        Thread { last: Some(self.events.len() - 1), ..thread }
    }

    fn spend(&mut self, fuel: usize) -> Result<()> {
        self.fuel = self.fuel.checked_sub(fuel).ok_or(Unknown::new("its input is too large"))?;
        Ok(())
    }

    /// How many units at the start of `input` are a fragment of this kind.
    fn fragment(&mut self, specifier: &str, input: &[Unit]) -> Result<Option<usize>> {
        let Some(first) = input.first() else { return Ok((specifier == "vis").then_some(0)) };
        let one_if = |holds: bool| Ok(holds.then_some(1));
        let is_old_expr = specifier == "expr_2021" || self.edition < Edition::E2024;
        let parser: fn(ParseStream) -> syn::Result<()> = match specifier {
            "tt" => return one_if(true),
            "ident" => return one_if(first.kind == Kind::Ident && !first.is("_")),
            "lifetime" => return one_if(first.kind == Kind::Lifetime),
            "literal" => return Ok(literal_length(input)),
            "block" => return one_if(first.kind == Kind::Group(Delimiter::Brace)),
            "vis" if !first.is("pub") => return Ok(Some(0)),
            "expr" | "expr_2021" if first.is("let") || is_old_expr && (first.is("_") || first.is("const")) => {
                return Ok(None);
            }
            "expr" | "expr_2021" => skip::<syn::Expr>,
            "vis" => skip::<syn::Visibility>,
            "ty" => skip::<syn::Type>,
            "path" => skip::<syn::Path>,
            "meta" => skip::<syn::Meta>,
            "item" => skip::<syn::Item>,
            "stmt" => skip_statement,
            "pat" if self.edition >= Edition::E2021 => |input| syn::Pat::parse_multi_with_leading_vert(input).map(drop),
            "pat" | "pat_param" => |input| syn::Pat::parse_single(input).map(drop),
            _ => return Err(Unknown(format!("`{specifier}` is not a known kind of fragment"))),
        };
        let input = &input[..reach(specifier, input)];
        self.spend(input.len())?;
        let length = parsed_length(parser, input)?;
        let wanted = Sealed::of(specifier).filter(|kind| matches!(kind, Sealed::Expr | Sealed::Type));
        if let Some(wanted) = wanted.filter(|_| length.is_some() && first.is_fragment()) {
            let fits = |kind: &Sealed| *kind == wanted || *kind == Sealed::Path;
            let (could_fit, could_not) = (self.passed_on.iter().any(fits), !self.passed_on.iter().all(fits));
            if could_not && !could_fit {
                return Ok(None);
            }
            let other = if wanted == Sealed::Expr { skip::<syn::Type> } else { skip::<syn::Expr> };
            self.guessed = could_fit == could_not && other.parse2(unit::stream(&first.inside)).is_ok();
        }
        Ok(length)
    }
}

fn step_over(token: &Unit, input: &[Unit], thread: Thread) -> Option<Thread> {
    input.get(thread.at).filter(|next| next.text == token.text).map(|_| Thread { at: thread.at + 1, ..thread })
}

fn literal_length(input: &[Unit]) -> Option<usize> {
    match input {
        [sign, number, ..] if sign.is("-") && number.kind == Kind::Literal => Some(2),
        [first, ..] if first.is_fragment() => (literal_length(&first.inside) == Some(first.inside.len())).then_some(1),
        [first, ..] => (first.kind == Kind::Literal || first.is("true") || first.is("false")).then_some(1),
        [] => None,
    }
}

/// A bound on a fragment's length, so that a long list is not handed to `syn` once for each of its entries.
fn reach(specifier: &str, input: &[Unit]) -> usize {
    let mut may_hold_comma = specifier == "item";
    let ends = |unit: &Unit| {
        may_hold_comma |= lists("< << | where", &unit.text);
        unit.is(";") || unit.is("=>") || unit.is(",") && !may_hold_comma
    };
    input.iter().position(ends).map_or(input.len(), |end| end + 1)
}

fn parsed_length(parser: fn(ParseStream) -> syn::Result<()>, input: &[Unit]) -> Result<Option<usize>> {
    let with_rest = |input: ParseStream| parser(input).and_then(|()| input.parse::<TokenStream>());
    let Ok(rest) = with_rest.parse2(unit::stream(input)) else { return Ok(None) };
    let (mut left, mut length) = (rest.into_iter().count(), input.len());
    while left > 0 {
        let shorter = length.checked_sub(1).and_then(|last| Some((left.checked_sub(input[last].trees.len())?, last)));
        (left, length) = shorter.ok_or(Unknown::new("a fragment ends in the middle of a token"))?;
    }
    Ok(Some(length))
}

fn skip<T: syn::parse::Parse>(input: ParseStream) -> syn::Result<()> {
    input.parse::<T>().map(drop)
}

/// A statement without its semicolon, unless it is an item that needs one.
fn skip_statement(input: ParseStream) -> syn::Result<()> {
    if input.parse::<Option<syn::Token![let]>>()?.is_some() {
        syn::Pat::parse_single(input)?;
        if input.parse::<Option<syn::Token![:]>>()?.is_some() {
            skip::<syn::Type>(input)?;
        }
        if input.parse::<Option<syn::Token![=]>>()?.is_some() {
            skip::<syn::Expr>(input)?;
        }
        if input.parse::<Option<syn::Token![else]>>()?.is_some() {
            skip::<syn::Block>(input)?;
        }
        Ok(())
    } else if input.fork().parse().is_ok_and(|item| !matches!(item, syn::Item::Macro(_))) {
        skip::<syn::Item>(input)
    } else {
        syn::Expr::parse_with_earlier_boundary_rule(input).map(drop)
    }
}

fn seal(specifier: &str, units: &[Unit]) -> Binding {
    let (mut stream, sealed) = (unit::stream(units), Sealed::of(specifier));
    if specifier == "stmt" && units.first().is_some_and(|first| first.is("let")) {
        stream.extend(quote::quote!(;));
    }
    // At the start of a statement `syn` looks through invisible brackets, and would end the statement at a block.
    let starts_with_block = |first: &Unit| {
        matches!(first.kind, Kind::Lifetime | Kind::Group(Delimiter::Brace))
            || lists("if match loop while for unsafe", &first.text)
    };
    if sealed == Some(Sealed::Expr) && units.len() > 1 && starts_with_block(&units[0]) {
        stream = TokenTree::Group(Group::new(Delimiter::Parenthesis, stream)).into();
    }
    if sealed.is_some() && !matches!(units, [only] if only.is_fragment()) {
        stream = TokenTree::Group(Group::new(Delimiter::None, stream)).into();
    }
    Binding::Tokens(stream, sealed)
}
