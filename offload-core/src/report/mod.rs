//! The `.report` file: a function's source, with what happened to each loop written under it.

pub mod dump;

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::ir::{BufferId, Storage, visit::Effects};
use crate::raise::boundary::PlaceKind;
use crate::select::{Selection, Subject, Version};
use crate::syntax::diagnostics::{Diagnostic, native};
use crate::syntax::extent::Extent;
use crate::syntax::tokens::bare;

const WIDTH: usize = 100;

/// The remarks about each line, with the columns that each is about.
#[derive(Default)]
struct Margin(BTreeMap<usize, Vec<(usize, Option<usize>, String)>>);

impl Margin {
    fn add(&mut self, at: Extent, text: String) {
        let (Some(first), Some(last)) = (native(at.first), native(at.last)) else { return };
        let end = (last.end().line() == first.line()).then(|| last.end().column());
        let remarks = self.0.entry(first.line()).or_default();
        if !remarks.contains(&(first.column(), end, text.clone())) {
            remarks.push((first.column(), end, text));
        }
    }

    fn diagnostic(&mut self, prefix: &str, diagnostic: &Diagnostic) {
        self.add(diagnostic.at, format!("{prefix}{}", diagnostic.message));
        diagnostic.notes.iter().for_each(|(at, note)| self.add(*at, format!("{prefix}{note}")));
    }
}

pub fn render(item: &syn::ItemFn, function: &Subject, plan: &Selection) -> String {
    let (mut margin, mut summaries) = (Margin::default(), String::new());
    for (&number, versions) in &plan.regions {
        let is_generic = versions.iter().any(|version| version.root.instance != versions[0].root.instance);
        for version in versions {
            let prefix = if is_generic { format!("[{}] ", version.root.name) } else { String::new() };
            version.report.iter().for_each(|remark| margin.diagnostic(&prefix, remark));
            summaries += &what_moves(function.outline.candidates[number].whole, version, &prefix);
        }
    }
    plan.errors.iter().for_each(|error| margin.diagnostic("error: ", error));
    plan.warnings.iter().chain(&plan.faults).for_each(|warning| margin.diagnostic("", warning));
    if plan.regions.is_empty() {
        summaries += "\nNothing is offloaded: every call runs the plain code.\n";
    }
    listing(&item.sig, &item.block, margin) + &summaries
}

fn listing(sig: &syn::Signature, body: &syn::Block, Margin(mut remarks): Margin) -> String {
    let (start, end) = (native(sig.ident.span()), native(body.brace_token.span.close()));
    let (Some(start), Some(end)) = (start, end) else { return String::new() };
    let text = start.local_file().and_then(|file| std::fs::read_to_string(file).ok()).unwrap_or_default();
    let lines = Vec::from_iter(text.trim_start_matches('\u{feff}').lines());

    let mut out = format!("fn {} at {}:{}\n\n", bare(&sig.ident), start.file(), start.line());
    // A remark about a macro's argument may be on a line outside the function.
    let shown = std::collections::BTreeSet::from_iter((start.line()..=end.line()).chain(remarks.keys().copied()));
    for number in shown {
        let line = lines.get(number.wrapping_sub(1)).copied().unwrap_or_default();
        _ = writeln!(out, "{}", format!("{number:>5} | {line}").trim_end());
        let mut marked = None;
        for (column, end, text) in remarks.remove(&number).unwrap_or_default() {
            let indent = String::from_iter(line.chars().take(column - 1).map(|c| if c == '\t' { c } else { ' ' }));
            if marked.replace((column, end)) != Some((column, end)) {
                let width = end.unwrap_or(line.chars().count() + 1).saturating_sub(column).max(1);
                _ = writeln!(out, "      | {indent}{}", "^".repeat(width));
            }
            for (position, piece) in wrap(&text).iter().enumerate() {
                _ = writeln!(out, "      | {indent}{} {piece}", if position == 0 { '=' } else { ' ' });
            }
        }
    }
    out
}

fn wrap(text: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for paragraph in text.lines() {
        let mut line = String::new();
        for word in paragraph.split(' ') {
            if !line.is_empty() && line.len() + word.len() >= WIDTH {
                lines.push(std::mem::take(&mut line));
            } else if !line.is_empty() {
                line.push(' ');
            }
            line += word;
        }
        lines.push(line);
    }
    lines
}

/// Which statements are offloaded together, and what a call on the GPU moves for them.
fn what_moves(at: Extent, version: &Version, prefix: &str) -> String {
    let line = |span| native(span).map_or(0, |span| span.end().line());
    let (first, last) = (line(at.first), line(at.last));
    let mut out = format!("\n{prefix}Lines {first} to {last} are offloaded together, as `{}`.\n", version.name);
    let (ir, effects) = (&version.raised.region, Effects::of(&version.raised.region.body));
    for (position, place) in version.raised.buffers.iter().map(|it| &version.raised.places[it]).enumerate() {
        let is_here = |id: &_| ir.array(*id).storage == Storage::Buffer(BufferId(position as u32));
        let names =
            Vec::from_iter(effects.arrays().filter(is_here).map(|id| format!("`{}`", ir.array(id).name))).join(", ");
        let size = if place.is_sequence { format!(" ({} bytes an element)", place.size) } else { String::new() };
        let travel = match (place.is_written, effects.loaded.iter().any(is_here)) {
            _ if names.is_empty() => continue,
            _ if !matches!(place.kind, PlaceKind::Behind(..)) && place.is_written => {
                "is made on the device, and comes back"
            }
            (false, _) => "is read: the range that is used goes to the GPU",
            (true, true) => {
                "is read and written: the range that is used goes to the GPU, and what is written comes back"
            }
            (true, false) => "is written: that range comes back, and goes to the GPU first only if it may have gaps",
        };
        _ = writeln!(out, "  {names}{size} {travel}.");
        if place.rows.is_some() {
            out += "    For a GPU, every call copies it to a flat array first. A flat `Vec` of numbers avoids that.\n";
        }
    }
    out
}
