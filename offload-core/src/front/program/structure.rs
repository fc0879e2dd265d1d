//! What types consist of, and how the annotated function can reach and build their parts.

use super::{Outcome, Program, library};
use crate::front::boundary::{Member, Path, Step};
use crate::front::check::{self, Env, Inference};
use crate::front::types::{Head, Mutability, Prim, Type};
use crate::source::ItemId;

#[derive(Clone, Copy, PartialEq)]
pub enum Structure {
    Scalar(Prim),
    /// A tuple or a struct.
    Record,
    /// With this many variants.
    Enum(usize),
    Array,
    Slice,
    /// A `Vec` or a `Buffer`.
    Vector,
    Pointer(Ownership),
    Opaque,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ownership {
    Shared,
    Unique,
    Owned,
}

#[derive(Clone)]
pub struct Field {
    pub name: String,
    pub ty: Type,
}

impl Field {
    /// Its name as it has to be written.
    pub fn member(&self) -> Member {
        crate::source::escaped(&self.name)
    }
}

impl Program<'_> {
    pub fn structure(&self, ty: &Type) -> Structure {
        match ty.head() {
            Some(Head::Prim(prim)) => Structure::Scalar(prim),
            Some(Head::Tuple) => Structure::Record,
            Some(Head::Array) => Structure::Array,
            Some(Head::Slice) => Structure::Slice,
            Some(Head::Ref(Mutability::Shared)) => Structure::Pointer(Ownership::Shared),
            Some(Head::Ref(Mutability::Unique)) => Structure::Pointer(Ownership::Unique),
            Some(Head::Adt(adt)) => match (self.library_name(adt).as_deref(), self.declaration(adt)) {
                (Some("Vec" | "Buffer"), _) => Structure::Vector,
                (Some("Box" | "WriteGuard"), _) => Structure::Pointer(Ownership::Owned),
                (Some("Rc" | "Arc" | "String" | "Cow" | "LazyLock" | "ReadGuard"), _) => {
                    Structure::Pointer(Ownership::Shared)
                }
                (Some("RefCell" | "Mutex" | "RwLock"), _) | (_, Err(_)) => Structure::Opaque,
                _ if self.is_packed(adt) => Structure::Opaque,
                (_, Ok(declaration)) if declaration.fields(None).is_some() => Structure::Record,
                (_, Ok(declaration)) => Structure::Enum(declaration.variants().count()),
            },
            _ => Structure::Opaque,
        }
    }

    fn is_packed(&self, adt: ItemId) -> bool {
        self.source.repr(adt).iter().any(|repr| repr.starts_with("packed"))
    }

    pub fn why_opaque(&self, ty: &Type) -> String {
        let name = self.describe(ty);
        match ty.head() {
            Some(Head::Param(_)) => format!("`{name}` is generic; list its types, as in `types({name} = [f32, f64])`"),
            Some(Head::Callable) => "the code of a function that is passed in is not known at build time".into(),
            Some(Head::Unknown) => "its type could not be worked out; write the type in its `let`".into(),
            Some(Head::Adt(adt)) if self.is_packed(adt) => format!("`{name}` is packed"),
            _ if self.structure(ty) != Structure::Opaque && ty.head() != Some(Head::Slice) => {
                format!("`{name}` is nested too deeply; keep the nodes of a tree in a `Vec`, and link them by index")
            }
            _ => self.doubt_about(ty).unwrap_or_else(|| format!("kernels do not have the type `{name}`")),
        }
    }

    pub fn fields(&self, ty: &Type, variant: Option<usize>) -> Vec<Field> {
        let find = || {
            let mut infer = Inference::new(self);
            let fields = infer.field_types(ty, variant);
            infer.solve();
            Ok(fields.into_iter().map(|field| Field { ty: infer.resolved(&field.ty), ..field }).collect())
        };
        self.cache.fields.get(&(ty.clone(), variant), find).unwrap_or_default()
    }

    /// Fails if dropping a value of this type itself may run code of the user's.
    pub fn check_constructible(&self, ty: &Type) -> Outcome<()> {
        if ["ReadGuard", "WriteGuard"].iter().any(|name| self.is_library_type(ty, name)) {
            return Err("a kernel cannot release a lock".into());
        }
        let Some(adt) = ty.adt().filter(|adt| !self.is_library(adt.scope())) else { return Ok(()) };
        match self.cache.drops.get(&adt, || self.source.has_drop(adt).map_err(|why| why.to_string()))? {
            true => Err(format!("`{}` implements `Drop`, which kernels do not run", self.source.name(adt))),
            false => Ok(()),
        }
    }

    /// Whether it may matter when a value of this type is dropped.
    pub fn may_drop(&self, ty: &Type) -> bool {
        let is_harmless = |ty: &Type| ty.is_ref() || matches!(ty.head(), Some(Head::Callable | Head::Str));
        self.may_hold(ty, 0, &|ty| {
            if is_harmless(ty) { Some(false) } else { self.check_constructible(ty).err().map(|_| true) }
        })
    }

    /// Whether a value of this type may refer to a variable.
    pub fn may_borrow(&self, ty: &Type) -> bool {
        let borrows = |ty: &Type| ["Cow", "ReadGuard", "WriteGuard"].iter().any(|name| self.is_library_type(ty, name));
        self.may_hold(ty, 0, &|ty| (ty.is_ref() || borrows(ty)).then_some(true))
    }

    /// Whether `decide` says yes to the type or, failing any answer, to a part of it. Opaque types may hold anything.
    fn may_hold(&self, ty: &Type, depth: usize, decide: &dyn Fn(&Type) -> Option<bool>) -> bool {
        let inside = |ty: &Type| depth >= super::MAX_TYPE_DEPTH || self.may_hold(ty, depth + 1, decide);
        let any = |variant| self.fields(ty, variant).iter().any(|field| inside(&field.ty));
        decide(ty).unwrap_or_else(|| match self.structure(ty) {
            Structure::Scalar(_) => false,
            Structure::Record => any(None),
            Structure::Enum(count) => (0..count).map(Some).any(any),
            Structure::Opaque => true,
            _ => inside(&ty.arg(0)),
        })
    }

    /// Whether the type is known to be `Copy`.
    pub fn is_copy(&self, ty: &Type) -> bool {
        match ty.head() {
            Some(Head::Adt(adt)) if !self.derives(adt, "Copy") => false,
            Some(Head::Adt(_) | Head::Tuple | Head::Array) => ty.args().iter().all(|arg| self.is_copy(arg)),
            head => {
                matches!(head, Some(Head::Prim(_) | Head::Value(_) | Head::Param(_) | Head::Ref(Mutability::Shared)))
            }
        }
    }

    /// Whether `clone` is a copy.
    pub fn clones_bitwise(&self, ty: &Type) -> bool {
        match ty.head() {
            Some(Head::Adt(adt)) => ty.args().is_empty() && self.derives(adt, "Copy"),
            head => head != Some(Head::Tuple),
        }
    }

    pub fn default_variant(&self, ty: &Type) -> Option<usize> {
        let is_default = |variant: &syn::Variant| variant.attrs.iter().any(|attr| attr.path().is_ident("default"));
        self.declaration(ty.adt()?).ok()?.variants().position(is_default)
    }

    pub fn discriminants(&self, ty: &Type) -> Outcome<Vec<i128>> {
        let adt = ty.adt().ok_or("this is not an enum")?;
        let repr = self.source.repr(adt).iter().find_map(|repr| Prim::named(repr)).unwrap_or(Prim::Isize);
        let mut values: Vec<i128> = Vec::new();
        for variant in self.declaration(adt)?.variants() {
            values.push(match &variant.discriminant {
                Some((_, value)) => check::constant(self, Env::new(adt.scope()), value, Some(repr.into()))?,
                None => values.last().map_or(0, |last| last.wrapping_add(1)),
            });
        }
        Ok(values)
    }

    /// The path of a struct or of that variant, for the host code.
    fn path(&self, ty: &Type, variant: Option<usize>) -> Outcome<Path> {
        let cannot = || format!("`{}` cannot be named in this function", self.describe(ty));
        let adt = ty.adt().ok_or_else(cannot)?;
        let path = match self.library_name(adt) {
            Some(name) => {
                library::std_path(&name).and_then(|it| Some(format!("::core{}", it.as_str().strip_prefix("std")?)))
            }
            None => self.source.path_to(adt, self.viewer),
        };
        let declaration = self.declaration(adt)?;
        let variant = variant.and_then(|variant| declaration.variants().nth(variant));
        Ok(path.ok_or_else(cannot)? + &variant.map_or_else(String::new, |variant| format!("::{}", variant.ident)))
    }

    pub fn variant_paths(&self, ty: &Type) -> Outcome<Vec<Path>> {
        let Structure::Enum(count) = self.structure(ty) else { return Err(self.why_opaque(ty)) };
        (0..count).map(|variant| self.path(ty, Some(variant))).collect()
    }

    pub fn is_field_visible(&self, ty: &Type, name: &str, from: crate::source::Scope) -> bool {
        let field = ty.adt().and_then(|adt| self.source.member(adt, name).ok()?);
        field.is_none_or(|field| self.source.is_visible(field, from))
    }

    /// How the host code gets from a value to one of its fields.
    pub fn field_step(&self, ty: &Type, variant: Option<usize>, field: &Field) -> Outcome<Step> {
        let name = self.describe(ty);
        match ty.adt() {
            _ if variant.is_some() => Ok(Step::Variant(self.path(ty, variant)?, field.member())),
            _ if self.is_field_visible(ty, &field.name, self.viewer) => Ok(Step::Field(field.member())),
            Some(adt) if self.source.derives(adt).iter().any(|path| path.name() == "Offload") => {
                Ok(Step::Accessor(field.member()))
            }
            Some(adt) if self.is_library(adt.scope()) => {
                Err("an iterator cannot be passed into a kernel or out of it; make it where it is used".into())
            }
            _ => Err(format!(
                "the field `{}` of `{name}` is private; add `#[derive(offload_rt::Offload)]` to `{name}`",
                field.name
            )),
        }
    }

    /// The path with which the host code can build a struct or that variant.
    pub fn constructor_path(&self, ty: &Type, variant: Option<usize>) -> Outcome<Path> {
        let is_hidden = |field: &Field| !self.is_field_visible(ty, &field.name, self.viewer);
        if variant.is_none() && self.fields(ty, None).iter().any(is_hidden) {
            return Err(format!("a `{}` cannot leave a kernel, since it has private fields", self.describe(ty)));
        }
        self.check_constructible(ty).and_then(|()| self.path(ty, variant))
    }
}
