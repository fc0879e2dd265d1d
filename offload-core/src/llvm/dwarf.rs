//! Writes a compilation unit of DWARF 4 for a region's code, as assembly.
//!
//! The assembler's `.loc` would put lines into the table of rustc's own unit, which does not cover this code.

use super::assembly::label;
use super::source::Place;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::{Path, PathBuf};

/// The kinds of entries, each as its number, its tag, whether it has children, and the names and forms of its attributes.
const ABBREVIATIONS: &str = concat!(
    // The unit: name, language, first address, length and table of lines.
    ".byte 1, 0x11, 1, 0x03, 0x08, 0x13, 0x0b, 0x11, 0x01, 0x12, 0x06, 0x10, 0x17, 0, 0\n",
    // A function: name, first address and length.
    ".byte 2, 0x2e, 1, 0x03, 0x08, 0x11, 0x01, 0x12, 0x06, 0, 0\n",
    // A block: first address and length.
    ".byte 3, 0x0b, 1, 0x11, 0x01, 0x12, 0x06, 0, 0\n",
    // A label: name.
    ".byte 4, 0x0a, 0, 0x03, 0x08, 0, 0\n",
    ".byte 0\n",
);
const LANGUAGE_RUST: u8 = 0x1c;

/// The opcodes of a table of lines.
const ADD_ROW: u8 = 1;
const ADVANCE_ADDRESS: u8 = 2;
const ADVANCE_LINE: u8 = 3;
const SET_FILE: u8 = 4;

type Row = (PathBuf, u32);
/// For a line of the annotated function, the files and lines whose breakpoints stop at its instructions too.
pub type Riders = BTreeMap<u32, BTreeSet<Row>>;

/// Its methods write the labels that they need into the code.
#[derive(Default)]
pub struct Unit {
    riders: Riders,
    /// The lines of the annotated function that the open block has come to.
    reached: BTreeSet<u32>,
    /// The rows that the open block has or will have, those that it has, and the riders that are still to come.
    planned: BTreeSet<Row>,
    written: BTreeSet<Row>,
    waiting: Vec<Row>,
    labels: u32,
    /// The name and the first label of the open function, and those of its blocks.
    function: (String, Vec<u32>),
    entries: String,
    files: Vec<PathBuf>,
    rows: String,
    /// The label, the file and the line of the last row.
    last: Option<(u32, usize, u32)>,
}

/// A string for an assembler, in which no byte has a meaning of its own.
pub fn quoted(text: &[u8]) -> String {
    let spell = |&byte: &u8| match byte.is_ascii_alphanumeric() || b"/._-: ".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", String::from_iter(text.iter().map(spell)))
}

/// The first address and the length.
fn range(from: &str, to: &str) -> String {
    format!(".8byte {from}\n.4byte {to} - {from}\n")
}

impl Unit {
    pub fn new(riders: Riders) -> Unit {
        Unit { riders, ..Unit::default() }
    }

    fn mark(&mut self, code: &mut String) -> u32 {
        self.labels += 1;
        let _ = writeln!(code, "{}:", label(self.labels));
        self.labels
    }

    /// `places` are those of its first block.
    pub fn start_function<'p>(&mut self, name: &str, places: impl Iterator<Item = &'p Place>, code: &mut String) {
        self.function = (quoted(name.as_bytes()), Vec::new());
        self.start_block(places, code);
    }

    /// gdb sets one breakpoint for a line in each block, and a kernel has several copies of a line.
    pub fn start_block<'p>(&mut self, places: impl Iterator<Item = &'p Place>, code: &mut String) {
        let start = self.mark(code);
        self.function.1.push(start);
        self.planned = places.filter_map(|place| place.calls.last().cloned()).collect();
        (self.reached, self.written, self.waiting) = Default::default();
    }

    pub fn end_function(&mut self, code: &mut String) {
        self.start_block(std::iter::empty(), code);
        let (name, bounds) = (&self.function.0, Vec::from_iter(self.function.1.iter().map(label)));
        let _ = write!(self.entries, ".byte 2\n.asciz {name}\n{}", range(&bounds[0], &bounds[bounds.len() - 1]));
        for pair in bounds[1..].windows(2) {
            // gdb ignores a block that declares nothing.
            let _ = writeln!(self.entries, ".byte 3\n{}.byte 4, {}, 0, 0", range(&pair[0], &pair[1]), b'_');
        }
        self.entries += ".byte 0\n";
    }

    /// A debugger stops for each of the rows at an address, and a profiler goes by the last. gdb keeps only those of the last
    /// one's file, so the riders of another file take an instruction for themselves.
    pub fn instruction(&mut self, place: &Place, code: &mut String) {
        let Some(own) = place.calls.last() else { return };
        let riders = self.riders.get(&place.line).filter(|_| self.reached.insert(place.line)).into_iter().flatten();
        self.waiting.extend(riders.filter(|&it| self.planned.insert(it.clone())).cloned());
        let is_new = !self.written.contains(own);
        let file = self.waiting.first().filter(|_| !is_new).unwrap_or(own).0.clone();
        let mut rows = Vec::from_iter(self.waiting.extract_if(.., |it| it.0 == file));
        let is_current = self.last.is_some_and(|(_, file, line)| self.files[file] == own.0 && line == own.1);
        if file == own.0 && (is_new || !is_current || !rows.is_empty()) {
            rows.push(own.clone());
        }
        if !rows.is_empty() {
            self.add_rows(&rows, code);
            self.written.extend(rows);
        }
    }

    fn add_rows(&mut self, rows: &[Row], code: &mut String) {
        let here = self.mark(code);
        for &(ref path, line) in rows {
            let file = self.files.iter().position(|known| known == path).unwrap_or(self.files.len());
            self.files.extend((file == self.files.len()).then(|| path.clone()));
            let (before, old_file, old_line) = self.last.replace((here, file, line)).unwrap_or_else(|| {
                let _ = writeln!(self.rows, ".byte 0, 9, 2\n.8byte {}", label(here));
                (here, 0, 1)
            });
            if before != here {
                let _ = writeln!(self.rows, ".uleb128 {ADVANCE_ADDRESS}, {} - {}", label(here), label(before));
            }
            if file != old_file {
                let _ = writeln!(self.rows, ".uleb128 {SET_FILE}, {}", file + 1);
            }
            let _ =
                writeln!(self.rows, ".sleb128 {ADVANCE_LINE}, {}, {ADD_ROW}", i64::from(line) - i64::from(old_line));
        }
    }

    /// The sections for the code from the label `start` on, or nothing if no line is known.
    pub fn finish(self, start: &str, file: &Path) -> String {
        let Some((last, ..)) = self.last else { return String::new() };
        let name = |path: &Path| format!(".asciz {}\n", quoted(path.as_os_str().as_encoded_bytes()));
        let (end, [info, abbrev, line, program]) =
            (label(self.labels), ["info", "abbrev", "line", "program"].map(label));
        let sized = |name: &str, text: String| {
            let after = label(format_args!("after_{name}"));
            format!(".4byte {after} - . - 4\n{text}{after}:\n")
        };
        let unit = format!(
            ".2byte 4\n.4byte {abbrev}\n.byte 8, 1\n{}.byte {LANGUAGE_RUST}\n{}.4byte {line}\n{}.byte 0\n",
            name(file),
            range(start, &end),
            self.entries
        );
        let files = String::from_iter(self.files.iter().map(|path| name(path) + ".byte 0, 0, 0\n"));
        // Steps of one byte, rows that are statements, and the numbers of the operands of the standard opcodes.
        let header = ".byte 1, 1, 1, 0, 1, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1, 0";
        let table = format!(
            ".2byte 4\n.4byte {program} - . - 4\n{header}\n{files}.byte 0\n{program}:\n{}\
             .uleb128 {ADVANCE_ADDRESS}, {end} - {}\n.byte 0, 1, 1\n",
            self.rows,
            label(last)
        );
        let ranges =
            format!(".2byte 2\n.4byte {info}\n.byte 8, 0, 0, 0, 0, 0\n.8byte {start}, {end} - {start}, 0, 0\n");
        let sections = [
            ("abbrev", ABBREVIATIONS.to_owned()),
            ("info", sized("info", unit)),
            ("line", sized("line", table)),
            ("aranges", sized("aranges", ranges)),
        ];
        // rustc's unit relies on being the first in its sections, so these are others of the same names.
        String::from_iter(sections.map(|(name, text)| {
            format!(
                ".pushsection .debug_{name},\"\",@progbits,unique,{}\n{}:\n{text}.popsection\n",
                i32::MAX,
                label(name)
            )
        }))
    }
}
