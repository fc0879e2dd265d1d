//! The files of `OFFLOAD_TRACE`, for those who work on the compiler.

use std::path::Path;
use std::{fs, io};

/// A candidate as LLVM has it, and as it is raised or why it is not.
pub fn write(folder: &Path, root: &crate::bitcode::Root, version: &str, attempt: &super::Raising) -> io::Result<()> {
    let name = root.name.replace("::", ".").replace(|c: char| !c.is_alphanumeric() && !"._".contains(c), "");
    let stem = format!("{}.{}{version}", String::from_iter(name.chars().take(100)), root.candidate);
    let raised = attempt.as_ref().map(|it| it.region.to_string()).unwrap_or_else(|why| {
        let frames = why.frames.iter().map(|it| format!("\n{}::{}:{}", it.path, it.function, it.line));
        why.reason.clone() + &String::from_iter(frames)
    });
    fs::create_dir_all(folder)?;
    fs::write(folder.join(format!("{stem}.ll")), root.entry.print())?;
    fs::write(folder.join(format!("{stem}.ir")), raised)
}
