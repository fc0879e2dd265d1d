//! Joins the host's modules into the body of one naked function.

use super::LABEL_PREFIX;
use crate::abi::Mode;
use std::fmt::Write;

/// The directives that lay out code and constants. The others name sections and symbols, and a function has none.
const KEPT: [&str; 8] = [".p2align", ".byte", ".short", ".long", ".quad", ".zero", ".ascii", ".asciz"];

/// The name in its module of the function for a `Mode`.
pub fn entry_name(mode: Mode) -> String {
    format!("offload_mode{}", mode as u32)
}

/// `modules` define the functions of the `modes`, which ascend, between them.
pub fn link<'a>(modules: impl Iterator<Item = &'a str>, modes: impl DoubleEndedIterator<Item = Mode>) -> String {
    let mut out = String::new();
    // A level that the region gains nothing from runs the code of the next lower one.
    for mode in modes.map(|mode| mode as u32).rev() {
        let _ = writeln!(out, "cmpl ${mode}, %edi\njae {LABEL_PREFIX}mode{mode}");
    }
    for (number, module) in modules.enumerate() {
        let own = format!("{LABEL_PREFIX}{number}_");
        for line in module.lines().map(str::trim) {
            let word = line.split_whitespace().next().unwrap_or("#");
            if word.starts_with(".asci") {
                out += line;
            } else if word.ends_with(':') || KEPT.contains(&word) || !word.starts_with(['.', '#']) {
                let code = line.split('#').next().unwrap_or(line).trim_end().replace('\t', " ");
                out += &code.replace(".L", &own).replace("offload_mode", &format!("{LABEL_PREFIX}mode"));
            } else {
                continue;
            }
            out.push('\n');
        }
    }
    out
}
