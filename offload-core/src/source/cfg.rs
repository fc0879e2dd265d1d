//! Evaluates `cfg` predicates.

use std::env::consts;

use super::lexer::Kind;
use super::text::{Snippet, check_nesting, lists, string_value};
use super::{Compilation, Result, Unknown};

/// Built-in options whose value the command line does not tell.
const UNDECIDED: &str = "target_abi target_thread_local target_has_atomic_load_store overflow_checks ub_checks \
    relocation_model sanitize fmt_debug contract_checks";

impl Compilation {
    pub(super) fn holds(&self, predicate: &Snippet, depth: usize) -> Result<bool> {
        check_nesting(depth)?;
        let undecided = || Unknown(format!("`cfg({})` cannot be decided", predicate.as_str().trim()));
        let mut tokens = predicate.tokens();
        tokens.pop_if(|last| last.kind == Kind::Punct(b','));
        match tokens[..] {
            [name] => match predicate.spelling(name) {
                "true" => Ok(true),
                "false" => Ok(false),
                _ => self.is_set(predicate.name(name), None).ok_or_else(undecided),
            },
            [name, equals, value] if equals.kind == Kind::Punct(b'=') => string_value(predicate.spelling(value))
                .and_then(|value| self.is_set(predicate.name(name), Some(&value)))
                .ok_or_else(undecided),
            [name, group] if group.kind == Kind::Group(b'(') => {
                let inside = predicate.inside(group);
                let decisive = match predicate.name(name) {
                    "not" => return self.holds(&inside, depth + 1).map(|holds| !holds),
                    "any" => true,
                    "all" => false,
                    _ => return Err(undecided()),
                };
                let mut outcome = Ok(!decisive);
                for operand in inside.split_commas() {
                    match self.holds(&operand, depth + 1) {
                        Ok(holds) if holds == decisive => return Ok(decisive),
                        Ok(_) => {}
                        unknown => outcome = unknown,
                    }
                }
                outcome
            }
            _ => Err(undecided()),
        }
    }

    fn is_set(&self, name: &str, value: Option<&str>) -> Option<bool> {
        if self.cfgs.contains(&(name.to_owned(), value.map(String::from))) {
            Some(true)
        } else if lists(UNDECIDED, name) {
            None
        } else if name.starts_with("target_") || name == "unix" || name == "windows" {
            self.target_option(name, value.unwrap_or_default())
        } else {
            Some(false)
        }
    }

    /// The macro was built for the host, so its own configuration is that of a crate that is too.
    fn target_option(&self, name: &str, value: &str) -> Option<bool> {
        if !self.targets_host() {
            return None;
        }
        let is_pc = cfg!(all(target_arch = "x86_64", target_os = "linux"));
        let is_musl = self.target.as_ref().map_or(cfg!(target_env = "musl"), |triple| triple.ends_with("musl"));
        Some(match name {
            "unix" | "windows" => name == consts::FAMILY,
            "target_family" => value == consts::FAMILY,
            "target_os" => value == consts::OS,
            "target_arch" => value == consts::ARCH,
            "target_pointer_width" => value == usize::BITS.to_string(),
            "target_endian" => value == if cfg!(target_endian = "little") { "little" } else { "big" },
            "target_env" if is_pc => value == if is_musl { "musl" } else { "gnu" },
            "target_vendor" if is_pc => value == "unknown",
            "target_has_atomic" if is_pc && value != "128" => lists("8 16 32 64 ptr", value),
            "target_feature" if is_pc && !self.custom_features && value != "crt-static" => {
                lists("fxsr sse sse2", value)
            }
            _ => return None,
        })
    }
}
