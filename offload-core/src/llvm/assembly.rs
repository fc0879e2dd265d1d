//! Joins the host's modules into the body of one naked function.

use super::UNIQUE;
use crate::abi::Mode;
use crate::config::Processor;
use std::fmt::Write;

/// The directives that lay out code and constants, or say where code is from. The others name sections and symbols.
const KEPT: [&str; 10] =
    [".p2align", ".byte", ".short", ".long", ".quad", ".hword", ".word", ".xword", ".zero", ".loc"];

const ENTRY: &str = "offload_mode";

/// Not the assembler's, but for `source::locate`: a function starts, with its module's name and its own.
pub const FUNCTION: &str = ".function ";

/// The name in its module of the function for a `Mode`.
pub fn entry_name(mode: Mode) -> String {
    format!("{ENTRY}{}", mode.0)
}

pub fn label(name: impl std::fmt::Display) -> String {
    format!(".Loffload_{UNIQUE}_{name}")
}

/// The named `modules` define the functions of the `modes`, which ascend, between them. The naked function only jumps to
/// those. They lie in a section of their own, so that no symbol covers another.
pub fn link<'a>(
    processor: Processor,
    modules: impl Iterator<Item = (&'a str, &'a str)>,
    modes: impl DoubleEndedIterator<Item = Mode>,
) -> String {
    let (mut out, comment) = (".cfi_startproc\n".to_owned(), if processor == Processor::X86 { "#" } else { "//" });
    // A level that the region gains nothing from runs the code of the next lower one.
    for mode in modes.map(|mode| mode.0).rev() {
        let to = label(format_args!("mode{mode}"));
        let _ = match processor {
            Processor::X86 => writeln!(out, "cmpl ${mode}, %edi\njae {to}"),
            // A conditional branch reaches only 1 MiB.
            Processor::Arm => writeln!(out, "cmp w0, #{mode}\nb.lo . + 8\nb {to}"),
        };
    }
    let _ = writeln!(out, ".cfi_endproc\n.pushsection .text.offload.{UNIQUE},\"ax\",@progbits");
    if processor == Processor::Arm {
        out.extend(["fp", "simd", "dotprod", "i8mm", "bf16"].map(|name| format!(".arch_extension {name}\n")));
    }
    for (name, module) in modules {
        let (own, entry, mut symbol) = (label(format_args!("{name}_")), label("mode"), "");
        for line in module.lines().map(str::trim) {
            let (word, code) =
                (line.split_whitespace().next().unwrap_or(comment), line.split(comment).next().unwrap_or(line));
            let is_frame = word.starts_with(".cfi_") && word != ".cfi_sections";
            if word == ".type" {
                symbol = code[word.len()..].trim().split(',').next().unwrap_or_default();
            } else if word == ".cfi_startproc" {
                let _ = writeln!(out, "{FUNCTION}{name} {symbol}\n{word}");
            } else if word.starts_with(".asci") {
                out.extend([line, "\n"]);
            } else if word.ends_with(':')
                || KEPT.contains(&word)
                || is_frame
                || !word.starts_with('.') && !code.is_empty()
            {
                let code = code.trim_end().replace('\t', " ").replace(".L", &own);
                out.extend([
                    if code.starts_with(ENTRY) { code.replacen(ENTRY, &entry, 1) } else { code },
                    "\n".to_owned(),
                ]);
            }
        }
    }
    out + ".popsection\n"
}
