//! The files of `OFFLOAD_DUMP`.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;

use std::{fs, io};

use crate::compile::stages;
use crate::llvm::Code;
use crate::report;
use crate::select::{Selection, Subject};
use crate::syntax::diagnostics::native;
use crate::syntax::tokens::bare;

/// The GPU whose PTX is written.
const ARCH: u32 = 90;

/// Writes `<crate>.<file>.<fn>.ptx` and the like. The regions of a function follow each other in one file.
pub fn write(
    folder: &Path,
    crate_name: &str,
    item: &syn::ItemFn,
    function: &Subject,
    plan: &Selection,
) -> io::Result<()> {
    let compiled = Vec::from_iter(plan.regions.values().flatten().map(|version| &version.compiled.code));
    let joined = |part: fn(&Code) -> &str| Vec::from_iter(compiled.iter().map(|it| part(it))).join("\n");
    let files = [
        ("report", report::render(item, function, plan)),
        ("ptx", one_module(compiled.iter().filter_map(|it| module_for_arch(it)))),
        (
            "sm_75",
            if compiled.iter().any(|it| it.ptx.len() > 1) {
                one_module(compiled.iter().filter_map(|it| it.ptx.first()))
            } else {
                String::new()
            },
        ),
        ("ll", joined(|it| &it.llvm)),
        ("s", joined(|it| &it.asm)),
    ];
    let stem = stem(crate_name, &item.sig.ident);
    fs::create_dir_all(folder)?;
    for (extension, text) in files.iter().filter(|(_, text)| !text.is_empty()) {
        fs::write(folder.join(format!("{stem}.{extension}")), text)?;
    }
    write_stages(&folder.join(format!("{stem}.ir")))
}

/// A file for each region and stage, so that each can be parsed, and compared with the one before it.
fn write_stages(folder: &Path) -> io::Result<()> {
    let regions = stages::take_texts();
    // An earlier build may have had more regions.
    _ = fs::remove_dir_all(folder);
    for (region, stages) in regions.iter().enumerate() {
        fs::create_dir_all(folder)?;
        for (at, (stage, text)) in stages.iter().enumerate() {
            fs::write(folder.join(format!("{region}.{at}-{stage}.ir")), text)?;
        }
    }
    Ok(())
}

/// Functions of one name in one file, such as the methods of two types, are numbered from the second on.
fn stem(crate_name: &str, function: &syn::Ident) -> String {
    thread_local!(static NAMESAKES: RefCell<HashMap<String, u32>> = RefCell::default());
    let file = native(function.span()).and_then(|span| span.local_file()).unwrap_or_default();
    let (file, name) = (file.file_stem().unwrap_or_default().to_string_lossy(), bare(function));
    let stem = format!("{crate_name}.{file}.{name}");
    match NAMESAKES.with_borrow_mut(|seen| *seen.entry(stem.clone()).and_modify(|count| *count += 1).or_insert(1)) {
        1 => stem,
        number => format!("{crate_name}.{file}.{number}.{name}"),
    }
}

fn module_for_arch(compiled: &Code) -> Option<&(u32, String)> {
    compiled.ptx.iter().rfind(|(arch, _)| *arch <= ARCH).or(compiled.ptx.first())
}

/// Keeps the directives that start a module only once, from the module for the newest GPU.
fn one_module<'a>(modules: impl Iterator<Item = &'a (u32, String)> + Clone) -> String {
    let is_header = |line: &&str| [".version", ".target", ".address_size"].iter().any(|it| line.starts_with(it));
    let newest = modules.clone().max_by_key(|(arch, _)| *arch);
    let header = newest.into_iter().flat_map(|(_, text)| text.lines()).filter(is_header);
    let bodies = modules.flat_map(|(_, text)| text.lines()).filter(|line| !is_header(line));
    header.chain(bodies).flat_map(|line| [line, "\n"]).collect()
}
