//! Matches a macro's input against its rules.
//!
//! Every way through a pattern is followed. rustc rejects input on which two of them would bind differently, so the
//! first that reaches the end is the answer.

use std::collections::HashMap;

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use syn::parse::{ParseStream, Parser};

use super::unit::{self, Kind, Piece, Repetition, Unit};
use crate::source::text::lists;
use crate::source::{Edition, Result, Unknown};

/// How many tokens matching may look at, all rules together.
const FUEL: usize = 500_000;

#[derive(Clone)]
pub enum Binding {
    Tokens(TokenStream),
    /// How many times the variable's next repetition ran.
    Repeats(usize),
}

/// By variable, and by the iteration of each repetition around it from the outside in.
pub type Bindings<'a> = HashMap<(&'a str, Vec<usize>), Binding>;

/// The template of the first rule that matches.
pub fn select<'a>(rules: &'a [Unit], input: &[Unit], edition: Edition) -> Result<(&'a [Unit], Bindings<'a>)> {
    let mut matcher = Matcher { edition, fuel: FUEL, events: Vec::new(), guessed: false };
    let mut selected = None;
    for rule in rules.split(|unit| unit.is(";")).filter(|rule| !rule.is_empty()) {
        let [pattern, _, template] = rule else { return Err(Unknown::new("a rule is not `pattern => template`")) };
        let pattern = Piece::list(&pattern.inside, true)?;
        let Some(end) = matcher.whole(&pattern, input, None, &mut Vec::new())? else { continue };
        let events = std::iter::successors(end.last, |&event| matcher.events[event].before);
        let events = events.map(|event| &matcher.events[event]);
        let guessed = events.clone().any(|event| event.guessed);
        if selected.is_some() {
            return Err(Unknown::new("which rule takes a fragment from another macro depends on its kind"));
        }
        selected = Some((&*template.inside, events.map(|event| (event.key.clone(), event.binding.clone())).collect()));
        if !guessed {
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
    key: (&'a str, Vec<usize>),
    binding: Binding,
    guessed: bool,
}

struct Matcher<'a> {
    edition: Edition,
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
                        let binding = Binding::Tokens(seal(specifier, &rest[..length]));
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
        self.events.push(Event { before: thread.last, key: (name, indices.to_vec()), binding, guessed });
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
        if let (Some(1), true) = (length, first.is_fragment()) {
            let kinds =
                [skip::<syn::Expr>, skip::<syn::Type>, |input: ParseStream| syn::Pat::parse_single(input).map(drop)];
            self.guessed = kinds.iter().filter(|kind| kind.parse2(unit::stream(&first.inside)).is_ok()).count() > 1;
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

/// Puts invisible brackets around a fragment that must stay one operand, and opaque to other macros.
fn seal(specifier: &str, units: &[Unit]) -> TokenStream {
    let mut stream = unit::stream(units);
    if specifier == "stmt" && units.first().is_some_and(|first| first.is("let")) {
        stream.extend(quote::quote!(;));
    }
    if matches!(units, [only] if only.is_fragment())
        || !lists("expr expr_2021 ty path pat pat_param literal", specifier)
    {
        return stream;
    }
    TokenTree::Group(Group::new(Delimiter::None, stream)).into()
}
