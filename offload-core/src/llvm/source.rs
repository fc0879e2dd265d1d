//! Names a region's kernels after the user's function and lines, and gives their instructions those lines.
//!
//! The back end knows only origins, so that moving a function in its file leaves its cached code good.

use super::assembly::{FUNCTION, entry_name, label};
use super::dwarf::{Riders, Unit, quoted};
use super::{Code, ORIGIN_MARK, UNIQUE};
use crate::abi::Mode;
use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::PathBuf;

/// Where an origin is.
#[derive(PartialEq)]
pub struct Place {
    /// In the annotated function.
    pub line: u32,
    /// It is a store or a loop, which keeps instructions of its own in every copy. Others may merge with their users'.
    pub is_firm: bool,
    /// That line with its file, and then those of the user's other functions that it calls on the way there.
    pub calls: Vec<(PathBuf, u32)>,
}

/// `places` starts with one for each origin. Any others have no instructions of their own.
pub fn locate(code: &mut Code, function: &str, places: &[Place]) {
    code.asm = on_cpu(&code.asm, function, places);
    code.kernels.iter_mut().for_each(|name| *name = with_lines(name, places));
    code.ptx.iter_mut().for_each(|(_, ptx)| *ptx = on_gpu(&with_lines(ptx, places), places));
}

/// The place that a `.loc` of the back end's names, or none for code of several.
fn place_of<'p>(line: &str, places: &'p [Place]) -> Option<Option<&'p Place>> {
    let mut words = line.split_whitespace();
    let number: usize = words.next().filter(|&it| it == ".loc").and(words.nth(1))?.parse().ok()?;
    Some(places.get(number.wrapping_sub(1)))
}

/// The place of the number that `text` starts with, and what follows its `_`.
fn marked<'a, 'p>(text: &'a str, places: &'p [Place]) -> Option<(&'p Place, &'a str)> {
    let (origin, rest) = text.split_once('_')?;
    Some((places.get(origin.parse::<usize>().ok()?)?, rest))
}

fn with_lines(text: &str, places: &[Place]) -> String {
    let mut parts = text.split(ORIGIN_MARK);
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |mut out, part| {
        let _ = match marked(part, places) {
            Some((place, rest)) => write!(out, "_line{}{rest}", place.line),
            None => write!(out, "{ORIGIN_MARK}{part}"),
        };
        out
    })
}

fn on_gpu(ptx: &str, places: &[Place]) -> String {
    let (mut out, mut files) = (String::new(), Vec::new());
    for line in ptx.lines().filter(|line| ![".file", ".section"].iter().any(|it| line.trim_start().starts_with(it))) {
        match place_of(line, places).map(|place| place?.calls.last()) {
            Some(Some((file, number))) => {
                let at = files.iter().position(|known| *known == file).unwrap_or(files.len());
                files.extend((at == files.len()).then_some(file));
                let _ = writeln!(out, "\t.loc {} {number} 0", at + 1);
            }
            Some(None) => {}
            None => out.extend([line, "\n"]),
        }
    }
    for (file, number) in files.into_iter().zip(1..) {
        let _ = writeln!(out, "\t.file {number} {}", quoted(file.as_os_str().as_encoded_bytes()));
    }
    out
}

/// The path of a function of the `module`, such as `matmul::line_12::avx2_0` for its first kernel.
fn path(function: &str, module: &str, own: &str, places: &[Place]) -> [String; 3] {
    let kernel = own.rsplit_once(ORIGIN_MARK).and_then(|(name, rest)| Some((name, marked(rest, places)?.0)));
    let (place, last) = match kernel {
        Some((name, place)) => (place, format!("{module}_{}", name.rsplit('_').next().unwrap_or_default())),
        None if own == entry_name(Mode::ESTIMATE) => (&places[0], "estimate".to_owned()),
        None => (&places[0], format!("{module}_{}", if own.ends_with("_fail") { "fail" } else { "host" })),
    };
    [function.to_owned(), format!("line_{}", place.line), last]
}

/// A part of a path, as rustc's legacy scheme writes it.
fn mangled(name: &str) -> String {
    let spell = |c: char| if c.is_ascii() { c.to_string() } else { format!("$u{:x}$", c as u32) };
    let spelled = String::from_iter(name.chars().map(spell));
    let spelled = if spelled.starts_with('$') { format!("_{spelled}") } else { spelled };
    format!("{}{spelled}", spelled.len())
}

/// Code that is not firm rides on the lines `spoken` up to the next firm one. If none follows, it rides on those from its loop on.
fn riders(spoken: &[&Place], places: &[Place]) -> Riders {
    let lines = BTreeSet::from_iter(spoken.iter().map(|it| it.line));
    let firm = BTreeSet::from_iter(spoken.iter().filter(|it| it.is_firm).map(|it| it.line));
    let mut riders = Riders::new();
    for place in places {
        let rest = firm.last().copied().unwrap_or_default()..=u32::MAX;
        for &line in lines.range(firm.range(place.line..).next().map_or(rest, |&next| place.line..=next)) {
            riders.entry(line).or_default().extend(place.calls.iter().cloned());
        }
    }
    riders
}

fn on_cpu(asm: &str, function: &str, places: &[Place]) -> String {
    let spoken = Vec::from_iter(asm.lines().filter_map(|line| place_of(line, places)?));
    let mut unit = Unit::new(riders(&spoken, places));
    let (mut out, mut symbol, mut place, mut is_estimate) = (String::new(), None, None, false);
    let start = label("start");
    let starts_block = |line: &str| line.ends_with(':') && line.contains("_BB");
    let mut lines = asm.lines();
    while let Some(line) = lines.next() {
        // The places of the block that starts here.
        let ahead = || {
            lines
                .clone()
                .take_while(|it| !starts_block(it) && *it != ".cfi_endproc")
                .filter_map(|it| place_of(it, places)?)
        };
        if let Some((module, own)) = line.strip_prefix(FUNCTION).and_then(|names| names.split_once(' ')) {
            // Tools show it as a path of Rust's.
            let path = path(function, module, own, places);
            let name = format!("_ZN{}17h{UNIQUE}E", path.each_ref().map(|it| mangled(it)).concat());
            let _ = writeln!(out, ".type {name},@function\n{name}:");
            unit.start_function(&path.join("::"), ahead(), &mut out);
            (symbol, place) = (Some(name), None);
            // It only counts the work of the loops.
            is_estimate = own == entry_name(Mode::ESTIMATE);
        } else if let Some(new) = place_of(line, places) {
            place = new.filter(|_| !is_estimate).or(place);
        } else {
            if let Some(place) = place.filter(|_| !line.starts_with('.') && !line.ends_with(':')) {
                unit.instruction(place, &mut out);
            }
            out.extend([line, "\n"]);
            if line.starts_with(".pushsection") {
                let _ = writeln!(out, "{start}:");
            } else if let Some(name) = symbol.take_if(|_| line == ".cfi_endproc") {
                let _ = writeln!(out, ".size {name}, . - {name}");
                unit.end_function(&mut out);
                place = None;
            } else if symbol.is_some() && starts_block(line) {
                unit.start_block(ahead(), &mut out);
            }
        }
    }
    out + &unit.finish(&start, &places[0].calls[0].0)
}
