//! The scalars and the pointers in a type, and what each pointer leads to.

use std::rc::Rc;

use crate::bitcode::{Bitcode, Member, Type, TypeId, TypeKind};
use crate::ir::Ty;

#[derive(Clone)]
pub struct Leaf {
    pub offset: u64,
    pub size: u64,
    pub kind: LeafKind,
    /// The fields that lead to it, as `.pos.x`.
    pub name: String,
    /// The variants that it is part of, outermost first.
    pub variants: Vec<Variant>,
    /// Whether other bytes of the value decide what it means, as in an enum or a union.
    pub is_uncertain: bool,
}

#[derive(Clone)]
pub enum LeafKind {
    Scalar(Ty),
    /// The number of elements behind a pointer nearby.
    Length(Rc<Link>),
    Pointer(Rc<Link>),
    /// A pointer that may lead anywhere, with the way to follow it if it leads to plain data.
    Raw(Option<Rc<Link>>),
    /// What a `Buffer` knows of the GPU. To a kernel all its bytes are zero, which says that the data is at hand.
    Replicas,
    /// Bytes of which the debug information has lost the meaning.
    Ambiguous,
}

/// That an enum is one of its variants.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Variant {
    pub offset: u64,
    pub ty: Ty,
    /// The tag is the only one of these values, or none of them.
    pub values: Vec<u128>,
    pub is_among: bool,
}

/// A pointer that the types show to be valid. The offsets are within the value that holds it.
pub struct Link {
    pub offset: u64,
    pub variants: Vec<Variant>,
    pub target: TypeId,
    /// Where the number of elements is, if it leads to a sequence.
    pub len: Option<u64>,
    /// The number of elements, if it leads to an array that is taken as a sequence.
    pub count: Option<u64>,
    /// How far the first element is from where it points.
    pub skip: u64,
    pub owner: Owner,
    pub name: String,
}

impl Link {
    /// Where the capacity is, if it is the pointer of a `Vec`.
    pub fn capacity(&self) -> Option<u64> {
        if let Owner::Vec(capacity) = self.owner { Some(capacity) } else { None }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    Shared,
    Unique,
    Box,
    /// With the place of its capacity.
    Vec(u64),
    /// With the place of what it knows of the GPU.
    Buffer(u64),
    /// A raw pointer, of whose memory only the accesses tell.
    Raw,
}

/// What is around a field.
#[derive(Clone, Default)]
struct Surroundings {
    name: String,
    variants: Vec<Variant>,
    is_uncertain: bool,
    /// A raw pointer here is a shared reference in all but name.
    is_trusted: bool,
    /// One of std's iterators or collections is around, whose pointers are of no use to a kernel.
    is_private: bool,
}

const LARGE: u64 = 256;

const SMART_POINTERS: [&str; 5] =
    ["alloc::sync::Arc", "alloc::rc::Rc", "core::cell::Ref", "core::cell::RefMut", "std::sync::RwLockReadGuard"];

/// The leaves that overlap a range of a type's bytes.
pub fn within(program: &Bitcode, ty: TypeId, range: std::ops::Range<u64>) -> Vec<Leaf> {
    let mut search = LeafSearch { program, range, found: Vec::new() };
    search.visit(ty, 0, &Surroundings::default());
    search.found.retain(|leaf| leaf.offset < search.range.end && search.range.start < leaf.offset + leaf.size);
    search.found
}

/// The scalar of which a type is nothing but copies.
pub fn uniform(program: &Bitcode, id: TypeId) -> Option<Ty> {
    let ty = program.ty(id);
    match &ty.kind {
        TypeKind::Scalar(scalar) => Some(*scalar),
        TypeKind::Array(element) => uniform(program, *element),
        TypeKind::Struct(fields) if !ty.is("alloc::vec::Vec") => {
            let fields = Vec::from_iter(fields.iter().filter(|field| program.ty(field.ty).size > 0));
            let scalar = uniform(program, fields.first()?.ty)?;
            let is_dense = fields.iter().map(|field| program.ty(field.ty).size).sum::<u64>() == ty.size;
            (is_dense
                && ty.align >= scalar.bytes()
                && fields[1..].iter().all(|it| uniform(program, it.ty) == Some(scalar)))
            .then_some(scalar)
        }
        _ => None,
    }
}

pub fn has_addresses(program: &Bitcode, id: TypeId) -> bool {
    let ty = program.ty(id);
    match &ty.kind {
        TypeKind::Scalar(_) | TypeKind::Opaque(_) => false,
        TypeKind::Pointer(_) | TypeKind::Ambiguous => true,
        TypeKind::Array(element) => ty.size > 0 && has_addresses(program, *element),
        TypeKind::Struct(fields) => fields.iter().any(|field| has_addresses(program, field.ty)),
        TypeKind::Enum { variants, .. } => variants.iter().any(|variant| has_addresses(program, variant.1)),
    }
}

/// Whether a value of the type can change behind a shared reference.
pub fn has_cell(program: &Bitcode, id: TypeId) -> bool {
    let ty = program.ty(id);
    match &ty.kind {
        _ if ty.is("core::cell::UnsafeCell") => true,
        // The counts of an `Arc` and the state of a `Buffer` are no part of the data.
        _ if ty.is("alloc::sync::ArcInner") || ty.is("alloc::rc::RcInner") => {
            ty.arguments.iter().any(|&it| has_cell(program, it))
        }
        _ if ty.is("offload_rt::buffer::Buffer") => false,
        TypeKind::Array(element) => has_cell(program, *element),
        TypeKind::Struct(fields) | TypeKind::Opaque(fields) => fields.iter().any(|field| has_cell(program, field.ty)),
        TypeKind::Enum { variants, .. } => variants.iter().any(|variant| has_cell(program, variant.1)),
        TypeKind::Scalar(_) | TypeKind::Pointer(_) => false,
        TypeKind::Ambiguous => true,
    }
}

impl Link {
    pub fn owns(&self) -> bool {
        !matches!(self.owner, Owner::Shared | Owner::Unique | Owner::Raw)
    }
}

struct LeafSearch<'a> {
    program: &'a Bitcode,
    range: std::ops::Range<u64>,
    found: Vec<Leaf>,
}

impl LeafSearch<'_> {
    fn push(&mut self, offset: u64, size: u64, kind: LeafKind, context: &Surroundings) {
        let Surroundings { name, variants, is_uncertain, .. } = context.clone();
        self.found.push(Leaf { offset, size, kind, name, variants, is_uncertain });
    }

    fn link(&mut self, offset: u64, target: TypeId, len: Option<u64>, skip: u64, owner: Owner, context: &Surroundings) {
        let (variants, name) = (context.variants.clone(), context.name.clone());
        // The rows of a large array of arrays or of structs keep a subscript of their own.
        let (whole, program) = (self.program.ty(target), self.program);
        let (target, count) = match whole.kind {
            TypeKind::Array(row)
                if len.is_none()
                    && whole.size > LARGE
                    && !matches!(program.ty(row).kind, TypeKind::Scalar(_))
                    && !has_addresses(program, row) =>
            {
                (row, Some(whole.size / program.ty(row).size))
            }
            _ => (target, None),
        };
        let link = Rc::new(Link { offset, variants, target, len, count, skip, owner, name });
        self.push(offset, 8, LeafKind::Pointer(link.clone()), context);
        if let Some(len) = len {
            self.push(len, 8, LeafKind::Length(link), context);
        }
    }

    /// The offset of the field that these names lead to.
    fn find(&self, ty: &Type, path: &[&str]) -> Option<(u64, TypeId)> {
        let TypeKind::Struct(fields) = &ty.kind else { return None };
        let field = fields.iter().find(|field| field.name == path[0])?;
        let inner = if path.len() > 1 { self.find(&self.program.ty(field.ty), &path[1..])? } else { (0, field.ty) };
        Some((field.offset + inner.0, inner.1))
    }

    fn visit(&mut self, id: TypeId, at: u64, context: &Surroundings) {
        let ty = self.program.ty(id);
        if at >= self.range.end || at + ty.size <= self.range.start || self.known(&ty, at, context).is_some() {
            return;
        }
        match &ty.kind {
            TypeKind::Scalar(scalar) => self.push(at, ty.size, LeafKind::Scalar(*scalar), context),
            TypeKind::Pointer(target) => match target.zip(owner(&ty, context)) {
                Some((target, owner)) => self.link(at, target, None, 0, owner, context),
                None => {
                    let is_plain = |it: &TypeId| {
                        ty.name.starts_with('*') && !context.is_private && !has_addresses(self.program, *it)
                    };
                    let link = target.filter(is_plain).map(|target| {
                        let (variants, name) = (context.variants.clone(), context.name.clone());
                        Rc::new(Link {
                            offset: at,
                            variants,
                            target,
                            len: None,
                            count: None,
                            skip: 0,
                            owner: Owner::Raw,
                            name,
                        })
                    });
                    self.push(at, 8, LeafKind::Raw(link), context)
                }
            },
            TypeKind::Array(element) => {
                let size = self.program.ty(*element).size.max(1);
                for position in
                    self.range.start.saturating_sub(at) / size..(self.range.end - at).min(ty.size).div_ceil(size)
                {
                    let context = Surroundings { name: format!("{}[{position}]", context.name), ..context.clone() };
                    self.visit(*element, at + position * size, &context);
                }
            }
            TypeKind::Struct(fields) => {
                let is_trusted =
                    SMART_POINTERS.iter().any(|path| ty.is(path)) || context.is_trusted && ty.is("core::ptr::NonNull");
                let is_private = context.is_private
                    || ty.path.starts_with("hashbrown")
                    || crate::bitcode::is_std(&ty.path)
                        && ["iter", "btree", "linked_list"].iter().any(|it| ty.path.contains(it));
                self.fields(&ty, fields, at, &Surroundings { is_trusted, is_private, ..context.clone() });
            }
            TypeKind::Enum { tag, variants } => self.variants(tag.as_ref(), variants, at, context),
            TypeKind::Ambiguous => self.push(at, ty.size, LeafKind::Ambiguous, context),
            TypeKind::Opaque(_) => {
                let (unit, context) = (ty.align.min(8), &Surroundings { is_uncertain: true, ..context.clone() });
                let first = self.range.start.saturating_sub(at) / unit;
                for position in first..(self.range.end - at).min(ty.size).div_ceil(unit) {
                    self.push(at + position * unit, unit, LeafKind::Scalar(Ty::int(unit as u32 * 8, false)), context);
                }
            }
        }
    }

    fn fields(&mut self, ty: &Type, fields: &[Member], at: u64, context: &Surroundings) {
        let is_hidden =
            ["core", "alloc", "std", "offload_rt"].contains(&ty.path.split("::").next().unwrap_or_default());
        for field in fields {
            let name = match field.name.strip_prefix("__") {
                // rustc names a capture like `_ref__self__cells`.
                _ if ty.name.starts_with("{closure") => {
                    format!(".{}", field.name.trim_start_matches("_ref__").replace("__", "."))
                }
                _ if is_hidden && !ty.name.starts_with("Range") => String::new(),
                Some(number) => format!(".{number}"),
                None => format!(".{}", field.name),
            };
            self.visit(
                field.ty,
                at + field.offset,
                &Surroundings { name: context.name.clone() + &name, ..context.clone() },
            );
        }
    }

    fn variants(&mut self, tag: Option<&Member>, variants: &[(Option<u128>, TypeId)], at: u64, context: &Surroundings) {
        let tag = tag.map(|tag| (at + tag.offset, Ty::int(self.program.ty(tag.ty).size as u32 * 8, false)));
        if let Some((offset, ty)) = tag {
            self.push(offset, ty.bytes(), LeafKind::Scalar(ty), context);
        }
        for (value, fields) in variants {
            let mut context = Surroundings { is_uncertain: true, is_trusted: false, ..context.clone() };
            if let Some((offset, ty)) = tag {
                let values = value.map_or_else(|| variants.iter().filter_map(|it| it.0).collect(), |value| vec![value]);
                let values = values.into_iter().map(|value| value & ty.mask()).collect();
                context.variants.push(Variant { offset, ty, values, is_among: value.is_some() });
            }
            self.visit(*fields, at, &context);
        }
    }

    /// Lists the leaves of a type whose meaning its fields do not show.
    fn known(&mut self, ty: &Type, at: u64, context: &Surroundings) -> Option<()> {
        if ty.is("offload_rt::buffer::Buffer") {
            let (element, field) = (*ty.arguments.first()?, |name| self.find(ty, &[name]));
            let ((start, _), (len, _), (capacity, _), replicas) =
                (field("start")?, field("len")?, field("capacity")?, field("replicas")?);
            self.link(at + start, element, Some(at + len), 0, Owner::Buffer(at + replicas.0), context);
            self.push(at + capacity, 8, LeafKind::Scalar(Ty::U64), context);
            self.push(at + replicas.0, self.program.ty(replicas.1).size, LeafKind::Replicas, context);
        } else if ty.is("alloc::vec::Vec") && ty.name.ends_with("alloc::alloc::Global>") {
            let (element, field) = (*ty.arguments.first()?, |path| Some(at + self.find(ty, path)?.0));
            let (start, capacity, len) =
                (field(&["buf", "inner", "ptr"])?, field(&["buf", "inner", "cap"])?, field(&["len"])?);
            self.link(start, element, Some(len), 0, Owner::Vec(capacity), context);
            self.push(capacity, 8, LeafKind::Scalar(Ty::U64), context);
        } else {
            let ((start, pointer), (len, _)) = (self.find(ty, &["data_ptr"])?, self.find(ty, &["length"])?);
            let (TypeKind::Pointer(Some(target)), true) = (&self.program.ty(pointer).kind, ty.path.is_empty()) else {
                return None;
            };
            // An `Arc<[T]>` points at its counts, and the elements follow.
            let pointee = self.program.ty(*target);
            let is_counted = pointee.is("alloc::sync::ArcInner") || pointee.is("alloc::rc::RcInner");
            let tail = is_counted
                .then(|| self.find(&pointee, &["data"]).or_else(|| self.find(&pointee, &["value"])))
                .flatten();
            let name = ty.name.trim_end_matches(", alloc::alloc::Global>").trim_end_matches(if is_counted {
                ">"
            } else {
                " "
            });
            let is_slice =
                name.ends_with(']') || name.strip_suffix("str").is_some_and(|rest| rest.ends_with(['&', ' ', '<']));
            let ((skip, element), owner) = (tail.unwrap_or((0, *target)), owner(ty, context).filter(|_| is_slice)?);
            self.link(at + start, element, Some(at + len), skip, owner, context);
        }
        Some(())
    }
}

fn owner(pointer: &Type, context: &Surroundings) -> Option<Owner> {
    let name = &pointer.name;
    if name.starts_with("&mut ") {
        Some(Owner::Unique)
    } else if name.starts_with("alloc::boxed::Box<") && name.ends_with("alloc::alloc::Global>") {
        Some(Owner::Box)
    } else {
        (name.starts_with('&') || context.is_trusted && name.starts_with('*')).then_some(Owner::Shared)
    }
}
