//! What the evaluator knows about a value: its structure at compile time, with scalars of the IR at the leaves.

use std::rc::Rc;

use super::Frame;
use super::memory::Layout;
use crate::front::boundary::Unsupported;
use crate::front::tree::Closure;
use crate::front::types::{Instance, Mutability};
use crate::ir::{Expr, Ty};

/// Each scalar is a constant or a variable. Only a value that is held by a cell has variables that are assigned.
#[derive(Clone)]
pub enum Value {
    Scalar(Expr),
    /// A tuple, a struct or a short array.
    Fields(Rc<Vec<Value>>),
    /// The variant's position, and the fields of each variant. One that it cannot be is `Unset`. A function pointer
    /// that is chosen at run time has a `Callable` for each variant.
    Enum(Expr, Vec<Value>),
    Ref(Mutability, Rc<Place>),
    /// An array that lives in memory.
    Array(Rc<Place>),
    /// A `Vec`: its memory and its length.
    Vector(Rc<Place>, Expr),
    Callable(Rc<Callable>),
    /// A literal, or one of several.
    Text(Option<Rc<str>>),
    Unset,
    /// May be passed around, but any use of it fails.
    Opaque(Rc<Unsupported>),
}

pub enum Callable {
    Function(Instance),
    Constructor(Option<usize>),
    Closure(Rc<Closure>, Frame),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CellId(pub usize);

#[derive(Clone)]
pub enum Place {
    /// A part of a variable. Each step picks one of [`Value::parts`].
    Cell(CellId, Vec<usize>),
    /// A value that cannot change while the place is in use.
    Frozen(Value),
    /// With a subscript for each sequence that encloses the layout.
    Memory(Rc<Layout>, Vec<Expr>),
    Slice(Window),
}

/// Consecutive elements of an array or of a sequence in memory.
#[derive(Clone)]
pub struct Window {
    pub of: Rc<Place>,
    pub start: Expr,
    pub len: Expr,
}

pub const TAG: Ty = Ty::U32;

pub fn usize(value: usize) -> Expr {
    Expr::int(Ty::U64, value as i128)
}

pub fn tag(variant: usize) -> Expr {
    Expr::int(TAG, variant as i128)
}

pub fn zero(ty: Ty) -> Expr {
    Expr::Const(ty, 0)
}

impl Value {
    pub fn unit() -> Value {
        Value::fields(Vec::new())
    }

    pub fn fields(fields: Vec<Value>) -> Value {
        Value::Fields(Rc::new(fields))
    }

    /// A tuple or a struct, or that variant of an enum.
    pub fn compound(variant: Option<usize>, fields: Vec<Value>) -> Value {
        let Some(variant) = variant else { return Value::fields(fields) };
        let mut variants = vec![Value::Unset; variant];
        variants.push(Value::fields(fields));
        Value::Enum(tag(variant), variants)
    }

    pub fn reference(mutability: Mutability, place: Place) -> Value {
        Value::Ref(mutability, Rc::new(place))
    }

    /// The fields of a struct, or the variants of an enum.
    pub fn parts(&self) -> &[Value] {
        match self {
            Value::Fields(fields) => fields,
            Value::Enum(_, variants) => variants,
            _ => &[],
        }
    }

    /// One of the parts. Those of a value that is opaque or unset are so too.
    pub fn part(&self, position: usize) -> &Value {
        match self {
            Value::Opaque(_) => self,
            _ => self.parts().get(position).unwrap_or(&Value::Unset),
        }
    }

    pub fn part_mut(&mut self, position: usize) -> Option<&mut Value> {
        match self {
            Value::Fields(fields) => Rc::make_mut(fields).get_mut(position),
            Value::Enum(_, variants) => variants.get_mut(position),
            _ => None,
        }
    }

    /// Whether the test holds for this value or for one of its parts, at any depth.
    pub fn contains(&self, test: &impl Fn(&Value) -> bool) -> bool {
        test(self) || self.parts().iter().any(|part| part.contains(test))
    }

    /// Whether it is made of constants alone.
    pub fn is_constant(&self) -> bool {
        !self.contains(&|value| match value {
            Value::Scalar(scalar) | Value::Enum(scalar, _) => !matches!(scalar, Expr::Const(..)),
            Value::Fields(_) | Value::Unset => false,
            _ => true,
        })
    }

    /// Replaces each scalar, also those in the places that references lead to.
    pub fn map(&self, change: &mut impl FnMut(&Expr) -> Expr) -> Value {
        match self {
            Value::Scalar(scalar) => Value::Scalar(change(scalar)),
            Value::Fields(fields) => Value::fields(fields.iter().map(|field| field.map(change)).collect()),
            Value::Enum(tag, variants) => Value::Enum(change(tag), variants.iter().map(|it| it.map(change)).collect()),
            Value::Ref(mutability, place) => Value::reference(*mutability, place.map(change)),
            Value::Array(place) => Value::Array(Rc::new(place.map(change))),
            Value::Vector(place, len) => Value::Vector(Rc::new(place.map(change)), change(len)),
            Value::Callable(_) | Value::Text(_) | Value::Unset | Value::Opaque(_) => self.clone(),
        }
    }

    /// One value with the structure of both, whose scalars `join` makes from theirs. A scalar that only one of them has
    /// is passed with `None`. There is no such value if they refer to different things.
    pub fn merge(&self, other: &Value, join: &mut impl FnMut(Option<&Expr>, Option<&Expr>) -> Expr) -> Option<Value> {
        let mut parts = || {
            let count = self.parts().len().max(other.parts().len());
            (0..count).map(|k| self.part(k).merge(other.part(k), join)).collect::<Option<Vec<_>>>()
        };
        Some(match (self, other) {
            (Value::Unset, _) => other.map(&mut |scalar| join(None, Some(scalar))),
            (_, Value::Unset) => self.map(&mut |scalar| join(Some(scalar), None)),
            (Value::Scalar(a), Value::Scalar(b)) if a.ty() == b.ty() => Value::Scalar(join(Some(a), Some(b))),
            (Value::Fields(_), Value::Fields(_)) => Value::fields(parts()?),
            (Value::Enum(a, _), Value::Enum(b, _)) => {
                let variants = parts()?;
                Value::Enum(join(Some(a), Some(b)), variants)
            }
            (Value::Ref(mutability, a), Value::Ref(_, b)) => Value::reference(*mutability, a.merge(b, join)?),
            (Value::Array(a), Value::Array(b)) => Value::Array(Rc::new(a.merge(b, join)?)),
            (Value::Vector(a, m), Value::Vector(b, n)) => {
                Value::Vector(Rc::new(a.merge(b, join)?), join(Some(m), Some(n)))
            }
            (Value::Callable(a), Value::Callable(b)) if Rc::ptr_eq(a, b) => self.clone(),
            (Value::Text(a), Value::Text(b)) => Value::Text(a.clone().filter(|_| a == b)),
            (Value::Opaque(a), Value::Opaque(b)) if Rc::ptr_eq(a, b) => self.clone(),
            _ => return None,
        })
    }

    /// For two functions or choices of them: each as a choice among those of both.
    pub fn as_choices(&self, other: &Value) -> Option<(Value, Value)> {
        let choice = |value: &Value| match value {
            Value::Callable(_) => Some((tag(0), vec![value.clone()])),
            Value::Enum(tag, all) if matches!(all[..], [Value::Callable(_), ..]) => Some((tag.clone(), all.clone())),
            _ => None,
        };
        let ((a, first), (b, second)) = choice(self).zip(choice(other)).filter(|_| !self.is_same(other))?;
        let later = [vec![Value::Unset; first.len()], second].concat();
        Some((Value::Enum(a, first.clone()), Value::Enum(b + tag(first.len()), later)))
    }

    /// Whether the two are the same in every respect.
    pub fn is_same(&self, other: &Value) -> bool {
        let mut same = true;
        let merged = self.merge(other, &mut |a, b| {
            same &= a == b;
            Expr::FALSE
        });
        same && merged.is_some()
    }
}

impl Place {
    fn map(&self, change: &mut impl FnMut(&Expr) -> Expr) -> Place {
        match self {
            Place::Cell(..) => self.clone(),
            Place::Frozen(value) => Place::Frozen(value.map(change)),
            Place::Memory(layout, index) => Place::Memory(layout.clone(), index.iter().map(change).collect()),
            Place::Slice(Window { of, start, len }) => {
                Place::Slice(Window { of: Rc::new(of.map(change)), start: change(start), len: change(len) })
            }
        }
    }

    fn merge(&self, other: &Place, join: &mut impl FnMut(Option<&Expr>, Option<&Expr>) -> Expr) -> Option<Place> {
        Some(match (self, other) {
            (Place::Cell(a, p), Place::Cell(b, q)) if (a, p) == (b, q) => self.clone(),
            (Place::Frozen(a), Place::Frozen(b)) => Place::Frozen(a.merge(b, join)?),
            (Place::Memory(a, p), Place::Memory(b, q)) if Rc::ptr_eq(a, b) => {
                Place::Memory(a.clone(), p.iter().zip(q).map(|(p, q)| join(Some(p), Some(q))).collect())
            }
            (Place::Slice(a), Place::Slice(b)) => Place::Slice(Window {
                of: Rc::new(a.of.merge(&b.of, join)?),
                start: join(Some(&a.start), Some(&b.start)),
                len: join(Some(&a.len), Some(&b.len)),
            }),
            _ => return None,
        })
    }
}
