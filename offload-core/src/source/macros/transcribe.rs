//! Fills in a rule's template.

use std::cell::Cell;

use proc_macro2::{Group, Ident, Punct, Spacing, Span, TokenStream, TokenTree};

use super::MAX_TOKENS;
use super::matcher::{Binding, Bindings};
use super::unit::{Piece, Repetition, Unit};
use crate::source::{Result, Unknown};

/// The template's own tokens get `span`, and its identifiers go through `rename`. `produced` counts all tokens.
pub fn transcribe(
    template: &[Unit],
    bindings: &Bindings,
    span: Span,
    rename: &mut dyn FnMut(Ident) -> Ident,
    produced: &Cell<usize>,
) -> Result<TokenStream> {
    let pieces = Piece::list(template, false)?;
    Transcriber { bindings, span, rename, produced, indices: Vec::new() }.stream(&pieces)
}

struct Transcriber<'a> {
    bindings: &'a Bindings,
    span: Span,
    rename: &'a mut dyn FnMut(Ident) -> Ident,
    produced: &'a Cell<usize>,
    /// The iteration of each repetition that is being transcribed.
    indices: Vec<usize>,
}

impl<'a> Transcriber<'a> {
    fn stream(&mut self, pieces: &[Piece<'a>]) -> Result<TokenStream> {
        let mut output = Vec::new();
        self.pieces(pieces, &mut output)?;
        Ok(output.into_iter().collect())
    }

    fn pieces(&mut self, pieces: &[Piece<'a>], output: &mut Vec<TokenTree>) -> Result<()> {
        for piece in pieces {
            self.count(1)?;
            match piece {
                Piece::Token(token) => self.token(token, output),
                Piece::Group(delimiter, body) => {
                    let group = Group::new(*delimiter, self.stream(body)?);
                    self.push(group.into(), output);
                }
                Piece::Variable(name, _) if name.is("crate") => self.token(name, output),
                Piece::Variable(name, _) => match self.binding(&name.text) {
                    Some(Binding::Tokens(tokens, _)) => {
                        self.count(size(tokens.clone()))?;
                        output.extend(tokens.clone());
                    }
                    Some(Binding::Repeats(_)) => return Err(Unknown(format!("`${}` still repeats", name.text))),
                    // It belongs to a macro that this one defines.
                    None => {
                        self.push(Punct::new('$', Spacing::Alone).into(), output);
                        self.token(name, output);
                    }
                },
                Piece::Repetition(repetition) => self.repeat(repetition, output)?,
            }
        }
        Ok(())
    }

    fn repeat(&mut self, repetition: &Repetition<'a>, output: &mut Vec<TokenTree>) -> Result<()> {
        let mut counts = Piece::variables(&repetition.body).into_iter().filter_map(|name| match self.binding(name) {
            Some(Binding::Repeats(count)) => Some(*count),
            _ => None,
        });
        let count = counts.next().filter(|&first| counts.all(|other| other == first));
        for index in 0..count.ok_or(Unknown::new("the variables of a repetition do not repeat alike"))? {
            if let Some(separator) = repetition.separator.filter(|_| index > 0) {
                self.token(separator, output);
            }
            self.indices.push(index);
            self.pieces(&repetition.body, output)?;
            self.indices.pop();
        }
        Ok(())
    }

    /// A variable that repeats less deeply than the template is the same in all inner iterations.
    fn binding(&self, name: &str) -> Option<&'a Binding> {
        (0..=self.indices.len())
            .rev()
            .find_map(|depth| self.bindings.get(&(name.into(), self.indices[..depth].to_vec())))
    }

    fn token(&mut self, token: &Unit, output: &mut Vec<TokenTree>) {
        token.trees.iter().for_each(|tree| self.push(tree.clone(), output));
    }

    fn push(&mut self, mut tree: TokenTree, output: &mut Vec<TokenTree>) {
        tree.set_span(self.span);
        output.push(match tree {
            TokenTree::Ident(name) => (self.rename)(name).into(),
            other => other,
        });
    }

    fn count(&self, tokens: usize) -> Result<()> {
        self.produced.set(self.produced.get() + tokens);
        if self.produced.get() > MAX_TOKENS {
            return Err(Unknown(format!("it makes more than {MAX_TOKENS} tokens")));
        }
        Ok(())
    }
}

fn size(stream: TokenStream) -> usize {
    let of = |tree| match tree {
        TokenTree::Group(group) => 1 + size(group.stream()),
        _ => 1,
    };
    stream.into_iter().map(of).sum()
}
