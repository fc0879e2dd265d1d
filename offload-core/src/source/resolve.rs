//! Resolves whole paths.

use std::fmt;

use super::lookup::{Phase, Search};
use super::text::ident_name;
use super::{Crate, Edition, ItemId, ItemKind, Result, Scope, Unknown, known};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Namespace {
    /// Types, traits, modules, and the path of a struct expression or pattern.
    Type,
    /// Functions, constants, statics, and tuple or unit constructors.
    Value,
    Macro,
}

/// What a name stands for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Def {
    Item(ItemId),
    Primitive(Primitive),
    External(ExternalPath),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resolved {
    pub def: Def,
    /// How many segments at the end are left, because they are associated items of `def`: 1 for `Vec3::new`,
    /// `Shape::area` and `f32::MAX`. A variant is resolved, unless it is named through an alias. For an external path
    /// this is 0, since it takes every segment.
    pub rest: usize,
}

/// A built-in type that has a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Primitive(&'static str);

impl Primitive {
    pub fn named(name: &str) -> Option<Primitive> {
        const NAMES: [&str; 17] = [
            "bool", "char", "str", "f32", "f64", "i8", "i16", "i32", "i64", "i128", "isize", "u8", "u16", "u32", "u64",
            "u128", "usize",
        ];
        NAMES.into_iter().find(|&known| known == name).map(Primitive)
    }

    pub fn name(self) -> &'static str {
        self.0
    }
}

/// A path into another crate, from that crate's name on and without generic arguments. `core` and `alloc` are
/// written `std`, and a prelude name is written in full: `std::vec::Vec::new`, `std::option::Option::Some`,
/// `std::assert`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ExternalPath(String);

impl ExternalPath {
    pub fn of_crate(name: &str) -> ExternalPath {
        ExternalPath(if matches!(name, "core" | "alloc") { "std" } else { name }.into())
    }

    pub fn join(self, name: &str) -> ExternalPath {
        ExternalPath(format!("{}::{name}", self.0))
    }

    /// The segments, joined by `::`.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is(&self, path: &str) -> bool {
        self.0 == path
    }

    pub fn krate(&self) -> &str {
        self.0.split_once("::").map_or(&self.0, |(first, _)| first)
    }

    /// The last segment.
    pub fn name(&self) -> &str {
        self.0.rsplit_once("::").map_or(&self.0, |(_, last)| last)
    }

    /// Whether this is a crate or one of std's outermost modules, and so not a value.
    fn is_module(&self) -> bool {
        let depth = self.0.split("::").count();
        depth == 1 || depth == 2 && self.krate() == "std"
    }
}

impl fmt::Display for ExternalPath {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Crate {
    /// What a path means, its generic arguments ignored. It does not start with a local, a generic parameter or `Self`.
    pub fn resolve(&self, scope: Scope, path: &syn::Path, namespace: Namespace) -> Result<Resolved> {
        self.resolve_names(scope, &path_names(path), namespace)
    }

    /// Like [`Crate::resolve`], from the segments' names. A leading `::` is an empty first segment.
    pub fn resolve_names(&self, scope: Scope, path: &[impl AsRef<str>], namespace: Namespace) -> Result<Resolved> {
        let path: Vec<_> = path.iter().map(|segment| segment.as_ref().to_owned()).collect();
        if namespace == Namespace::Macro {
            return self.resolve_macro(scope, &path).map(|def| Resolved { def, rest: 0 });
        }
        let found = Search::new(self, Phase::Expanded).path(scope, &path, namespace, false)?;
        found.ok_or_else(|| not_found(&path))
    }

    /// The constant, unit struct or variant that a lone name in a pattern matches, or `None` if it binds a local.
    /// Code that cannot be read is taken not to give such a thing a lower-case name.
    pub fn resolve_pattern(&self, scope: Scope, name: &syn::Ident) -> Result<Option<Def>> {
        let name = ident_name(name);
        let is_capital = name.starts_with(char::is_uppercase);
        let find = |phase| {
            let found = Search::new(self, phase).lexical(scope, &name, Namespace::Value, false)?;
            Ok(found.filter(|def| match def {
                Def::Item(item) => self.kind(*item) != ItemKind::Fn,
                _ => is_capital,
            }))
        };
        match find(Phase::Expanded) {
            Ok(None) if is_capital && self.root_of(scope.0) == self.detached_scope().0 => Err(not_found(&[name])),
            Err(_) if !is_capital && find(Phase::Written) == Ok(None) => Ok(None),
            found => found,
        }
    }

    pub(super) fn resolve_macro(&self, scope: Scope, path: &[String]) -> Result<Def> {
        let found = Search::new(self, Phase::Written).path(scope, path, Namespace::Macro, false)?;
        found.filter(|found| found.rest == 0).map(|found| found.def).ok_or_else(|| not_found(path))
    }
}

/// Ends the reason for a name that nothing defines.
pub const NOT_FOUND: &str = "was not found in the crate's source";

fn not_found(path: &[String]) -> Unknown {
    Unknown(format!("`{}` {NOT_FOUND}", path.join("::")))
}

pub(super) fn path_names(path: &syn::Path) -> Vec<String> {
    let names = path.segments.iter().map(|segment| ident_name(&segment.ident));
    path.leading_colon.map(|_| String::new()).into_iter().chain(names).collect()
}

impl Search<'_> {
    pub fn import_path(&self, import: ItemId, namespace: Namespace) -> Result<Option<Def>> {
        let outline = &self.krate.node(import).outline;
        let mut path = outline.path.clone();
        // `a::{self}` imports only the module.
        if path.len() > 1 && path.pop_if(|last| last == "self").is_some() && namespace != Namespace::Type {
            return Ok(None);
        }
        if self.krate.compilation.edition == Edition::E2015 && !path.first().is_some_and(|first| is_anchor(first)) {
            path.insert(0, String::new());
        }
        match self.path(import.scope(), &path, namespace, true)? {
            Some(Resolved { def: Def::External(path), .. }) if namespace == Namespace::Value && path.is_module() => {
                Ok(None)
            }
            None if outline.kind == ItemKind::Glob => Err(not_found(&path)),
            found => Ok(found.filter(|found| found.rest == 0).map(|found| found.def)),
        }
    }

    fn path(&self, scope: Scope, path: &[String], namespace: Namespace, in_import: bool) -> Result<Option<Resolved>> {
        let krate = self.krate;
        let namespace_at = |at: usize| if at + 1 == path.len() { namespace } else { Namespace::Type };
        let (module, mut next) = (krate.module_of(scope), 1);
        let start = match path.first().map(String::as_str) {
            None => None,
            Some("crate") => Some(Def::Item(krate.root_of(module))),
            Some("self") if namespace_at(0) == Namespace::Type => Some(Def::Item(module)),
            Some("super") => krate.parent_module(module).map(Def::Item),
            Some("") => {
                let (Some(name), root) = (path.get(1), krate.root_of(module)) else { return Ok(None) };
                next = 2;
                let at_root = match krate.compilation.edition {
                    Edition::E2015 => self.name_in(root, name, namespace_at(1))?,
                    _ => None,
                };
                at_root.or_else(|| self.extern_crate(root, name))
            }
            Some(name) => self.lexical(scope, name, namespace_at(0), in_import)?,
        };
        let Some(mut def) = start else {
            return if path.len() > 1 { Err(not_found(&path[..next])) } else { Ok(None) };
        };
        // A module that is named like a primitive type, as after `use std::f32`, gives way where it has no answer.
        let primitive = Primitive::named(&path[0]).filter(|_| !in_import && namespace_at(0) == Namespace::Type);
        let as_primitive = primitive.map(|it| Resolved { def: Def::Primitive(it), rest: path.len() - 1 });
        match &def {
            Def::External(module) if primitive.is_some() && module.name() == path[0] && path.len() < 3 => {
                return Ok(as_primitive);
            }
            Def::Item(item) if primitive.is_some() && path.len() == 1 && krate.kind(*item) == ItemKind::Module => {
                return Ok(as_primitive);
            }
            _ => {}
        }
        while let Some(name) = path.get(next) {
            def = match def {
                Def::External(parent) => match Primitive::named(name).filter(|_| parent.is("std::primitive")) {
                    Some(primitive) => Def::Primitive(primitive),
                    None => Def::External(parent.join(name)),
                },
                Def::Item(item) if krate.kind(item) == ItemKind::Module => {
                    let found = match name.as_str() {
                        "super" => krate.parent_module(item).map(Def::Item),
                        _ => self.name_in(item, name, namespace_at(next))?,
                    };
                    match found {
                        Some(found) => found,
                        None if next == 1 && primitive.is_some() => return Ok(as_primitive),
                        None if next + 1 < path.len() => return Err(not_found(&path[..=next])),
                        None => return Ok(None),
                    }
                }
                Def::Item(item) if krate.kind(item) == ItemKind::Enum => {
                    let Some((_, variant)) = self.explicit(item, name, namespace_at(next))? else { break };
                    variant
                }
                _ => break,
            };
            next += 1;
        }
        Ok(Some(Resolved { def, rest: path.len() - next }))
    }

    /// The first segment of a path: in the blocks around the scope, its module, and then the preludes.
    fn lexical(&self, scope: Scope, name: &str, namespace: Namespace, in_import: bool) -> Result<Option<Def>> {
        let krate = self.krate;
        // In an import, it is an error for a glob or a macro to shadow a crate.
        let only_explicit = in_import && namespace == Namespace::Type && krate.is_crate_name(name);
        let by_path = || {
            for level in krate.levels(scope) {
                let found = match only_explicit {
                    true => self.explicit(level, name, namespace)?.map(|(_, def)| def),
                    false => self.name_in(level, name, namespace)?,
                };
                if found.is_some() {
                    return Ok(found);
                }
            }
            let root = krate.root_of(scope.0);
            let external = || known::prelude(name, namespace, krate.compilation.edition).map(Def::External);
            Ok(match namespace {
                Namespace::Type => {
                    self.extern_crate(root, name).or_else(external).or(Primitive::named(name).map(Def::Primitive))
                }
                Namespace::Value | Namespace::Macro => external(),
            })
        };
        if namespace == Namespace::Macro { krate.macro_named(scope, name, by_path) } else { by_path() }
    }

    /// A crate from the command line, or one that `extern crate` names in the root.
    fn extern_crate(&self, root: ItemId, name: &str) -> Option<Def> {
        match Search::new(self.krate, Phase::Written).extern_crate_item(root, name) {
            None if self.krate.is_crate_name(name) => Some(Def::External(ExternalPath::of_crate(name))),
            found => found,
        }
    }

    fn extern_crate_item(&self, root: ItemId, name: &str) -> Option<Def> {
        let table = self.krate.table(root, Phase::Written).ok()?;
        table.named.get(name)?.iter().find(|&&item| self.krate.kind(item) == ItemKind::ExternCrate)?;
        self.explicit(root, name, Namespace::Type).ok()?.map(|(_, def)| def)
    }
}

impl Crate {
    /// The blocks around a scope from the inside out, and last its module.
    pub(super) fn levels(&self, scope: Scope) -> impl Iterator<Item = ItemId> {
        let module = self.module_of(scope);
        let inside = self.ancestors(scope.0).take_while(move |&item| item != module);
        inside.filter(|&item| self.kind(item) == ItemKind::Block).chain([module])
    }
}

fn is_anchor(segment: &str) -> bool {
    matches!(segment, "" | "crate" | "self" | "super")
}
