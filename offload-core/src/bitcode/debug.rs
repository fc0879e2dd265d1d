//! What the debug information says: the layout of types, and the place in the source of each instruction.

use std::collections::HashSet;
use std::rc::Rc;

use super::Bitcode;
use crate::ffi::{self, Meta};
use crate::ir::Ty;

mod tag {
    pub const ARRAY: u16 = 0x01;
    pub const ENUMERATION: u16 = 0x04;
    pub const MEMBER: u16 = 0x0d;
    pub const POINTER: u16 = 0x0f;
    pub const STRUCTURE: u16 = 0x13;
    pub const UNION: u16 = 0x17;
    pub const BASE: u16 = 0x24;
    pub const SUBPROGRAM: u16 = 0x2e;
    pub const TYPE_PARAMETER: u16 = 0x2f;
    pub const VARIANT_PART: u16 = 0x33;
    pub const NAMESPACE: u16 = 0x39;
}

/// A type that may not have been read yet, since types refer to each other in circles.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct TypeId(Meta);

/// The place of an instruction, with the calls that it was inlined through.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Location(pub(super) Meta);

pub struct Type {
    /// Without its path, but with its arguments: `Vec<f32, alloc::alloc::Global>`, `&mut [u8]`.
    pub name: String,
    /// The crate and the modules that define it.
    pub path: String,
    pub size: u64,
    pub align: u64,
    pub kind: TypeKind,
    pub arguments: Vec<TypeId>,
}

pub enum TypeKind {
    Scalar(Ty),
    /// One word. A wide pointer is a struct of `data_ptr` and `length`, or of `pointer` and `vtable`.
    Pointer(Option<TypeId>),
    Array(TypeId),
    Struct(Vec<Member>),
    /// Each variant is a struct that starts where the enum does.
    Enum {
        tag: Option<Member>,
        variants: Vec<(Option<u128>, TypeId)>,
    },
    /// A union, or something else whose bytes may be anything.
    Opaque(Vec<Member>),
    /// A closure whose captures cannot all be told apart.
    Ambiguous,
}

#[derive(Clone)]
pub struct Member {
    pub name: String,
    pub offset: u64,
    pub ty: TypeId,
}

impl Type {
    /// Whether this is that generic type, such as `alloc::vec::Vec`, with any arguments.
    pub fn is(&self, path: &str) -> bool {
        let (module, name) = path.rsplit_once("::").unwrap_or_default();
        self.path.starts_with(module) && self.name.split('<').next() == Some(name)
    }
}

/// One of the nested calls that an instruction belongs to.
pub struct Frame {
    /// The crate, the modules and the types around the function.
    pub path: String,
    /// Without its arguments. A closure is `{closure#0}`.
    pub function: String,
    pub file: String,
    pub line: u32,
    /// In bytes, from 1.
    pub column: u32,
    subprogram: Meta,
}

impl Frame {
    pub fn is_from_registry(&self) -> bool {
        self.subprogram.directory().contains("/registry/src/") || self.file.contains("/registry/src/")
    }

    pub fn full_path(&self) -> std::path::PathBuf {
        std::path::Path::new(&self.subprogram.directory()).join(&self.file)
    }

    pub fn crate_name(&self) -> &str {
        self.path.split("::").next().unwrap_or_default()
    }

    pub fn is_std(&self) -> bool {
        matches!(self.crate_name(), "core" | "alloc" | "std" | "hashbrown")
    }
}

impl Bitcode {
    /// The operand of a type's node that was at this position before LLVM 21 put the size and the offset there.
    fn after_name(position: usize) -> usize {
        position + if ffi::major_version() >= 21 { 2 } else { 0 }
    }

    fn base_of(&self, node: Meta) -> Option<TypeId> {
        self.module.child(node, Bitcode::after_name(3)).map(TypeId)
    }

    fn elements_of(&self, node: Meta) -> Vec<Meta> {
        self.module.children(self.module.child(node, Bitcode::after_name(4)))
    }

    fn field(&self, member: Meta) -> Option<Member> {
        let ty = self.base_of(member).filter(|_| member.tag() == tag::MEMBER)?;
        Some(Member { name: self.module.child_text(member, 2), offset: member.measures()[2], ty })
    }

    fn path_of(&self, node: Meta) -> String {
        let scopes = std::iter::successors(self.module.child(node, 1), |scope| self.module.child(*scope, 1));
        let named = scopes.take_while(|it| matches!(it.tag(), tag::NAMESPACE | tag::STRUCTURE | tag::ENUMERATION));
        let mut names = Vec::from_iter(named.map(|scope| self.module.child_text(scope, 2)));
        names.reverse();
        names.join("::")
    }

    fn type_arguments(&self, list: Option<Meta>) -> impl Iterator<Item = (String, TypeId)> {
        let parameters = self.module.children(list).into_iter().filter(|it| it.tag() == tag::TYPE_PARAMETER);
        parameters.filter_map(|it| Some((self.module.child_text(it, 0), TypeId(self.module.child(it, 1)?))))
    }

    pub fn ty(&self, id: TypeId) -> Rc<Type> {
        if let Some(known) = self.types.borrow().get(&id) {
            return known.clone();
        }
        let ty = Rc::new(self.read_type(id.0));
        self.types.borrow_mut().insert(id, ty.clone());
        ty
    }

    fn read_type(&self, node: Meta) -> Type {
        let (name, [size, align, _]) = (self.module.child_text(node, 2), node.measures());
        let fields = || self.elements_of(node).into_iter().filter_map(|member| self.field(member)).collect();
        let mut arguments = Vec::new();
        let kind = match (node.tag(), self.base_of(node)) {
            (tag::BASE, _) => scalar(&name).map_or(TypeKind::Opaque(Vec::new()), TypeKind::Scalar),
            (tag::POINTER, target) => TypeKind::Pointer(target),
            (tag::ARRAY, Some(element)) => TypeKind::Array(element),
            (tag::ENUMERATION, Some(base)) if size > 0 => self.read_type(base.0).kind,
            (tag::UNION, _) => TypeKind::Opaque(fields()),
            (tag::STRUCTURE, _) => {
                arguments.extend(self.type_arguments(self.module.child(node, Bitcode::after_name(6))).map(|it| it.1));
                match self.elements_of(node).into_iter().find(|it| it.tag() == tag::VARIANT_PART) {
                    Some(part) => self.read_enum(part),
                    None => {
                        // LLVM takes two members of one name for the same, as two variables that a closure captures may be.
                        let fields: Vec<Member> = fields();
                        let names = HashSet::<&str>::from_iter(fields.iter().map(|it| &*it.name));
                        if names.len() < fields.len() { TypeKind::Ambiguous } else { TypeKind::Struct(fields) }
                    }
                }
            }
            _ => TypeKind::Opaque(Vec::new()),
        };
        let align = if node.tag() == tag::BASE { size } else { align }.max(1);
        Type { name, path: self.path_of(node), size, align, kind, arguments }
    }

    fn read_enum(&self, part: Meta) -> TypeKind {
        let variant = |member| Some((self.module.child_number(member, Bitcode::after_name(4)), self.base_of(member)?));
        TypeKind::Enum {
            tag: self.module.child(part, Bitcode::after_name(8)).and_then(|member| self.field(member)),
            variants: self.elements_of(part).into_iter().filter_map(variant).collect(),
        }
    }

    /// The type that an instance of a function has for the parameter of that name.
    pub(super) fn argument_of(&self, subprogram: Meta, parameter: &str) -> Option<TypeId> {
        self.type_arguments(self.module.child(subprogram, 9)).find(|it| it.0 == parameter).map(|it| it.1)
    }

    pub fn frame_argument(&self, frame: &Frame, parameter: &str) -> Option<TypeId> {
        self.argument_of(frame.subprogram, parameter)
    }

    /// Outermost first.
    pub fn frames(&self, at: Option<Location>) -> Vec<Rc<Frame>> {
        let mut frames =
            Vec::from_iter(std::iter::successors(at.map(|it| it.0), |it| it.inlined_at()).map(|it| self.frame(it)));
        frames.reverse();
        frames
    }

    fn frame(&self, location: Meta) -> Rc<Frame> {
        let read = || {
            let mut scopes = std::iter::successors(Some(location.scope()), |scope| self.module.child(*scope, 1));
            let subprogram = scopes.find(|scope| scope.tag() == tag::SUBPROGRAM).unwrap_or(location.scope());
            let function = self.module.child_text(subprogram, 2).split('<').next().unwrap_or_default().to_owned();
            let ((line, column), file) = (location.position(), location.scope().file());
            Rc::new(Frame { path: self.path_of(subprogram), function, file, line, column, subprogram })
        };
        self.frames.borrow_mut().entry(location).or_insert_with(read).clone()
    }
}

fn scalar(name: &str) -> Option<Ty> {
    let name = match name {
        "usize" => "u64",
        "isize" => "i64",
        "char" => "u32",
        other => other,
    };
    Ty::ALL.into_iter().find(|ty| ty.name() == name)
}
