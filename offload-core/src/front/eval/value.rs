//! What the evaluator knows about a value: its structure at compile time, with scalars of the IR at the leaves.

use std::rc::Rc;

use super::Frame;
use super::memory::Layout;
use crate::front::boundary::Unsupported;
use crate::front::tree::Closure;
use crate::front::types::{Instance, Mutability};
use crate::ir::{Expr, Operators, Ty};

/// Each scalar is a constant or a variable. Only a value that is held by a cell has variables that are assigned.
#[derive(Clone)]
pub enum Value {
    Scalar(Expr),
    /// A tuple, a struct or a short array.
    Fields(Rc<Vec<Value>>),
    /// The variant's position, and the fields of each variant. One that it cannot be is `Unset`. A function or a
    /// reference that is chosen at run time has a `Callable` or a `Ref` for each variant.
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
    /// The first if the condition holds, and else the second. The other one may be out of bounds.
    Either(Expr, Rc<[Place; 2]>),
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

    /// The alternatives of a function or a reference, and the position of the one that it is.
    pub fn choices(&self) -> Option<(Expr, &[Value])> {
        match self {
            Value::Callable(_) | Value::Ref(..) => Some((tag(0), std::slice::from_ref(self))),
            Value::Enum(tag, all) if matches!(all[..], [Value::Callable(_) | Value::Ref(..), ..]) => {
                Some((tag.clone(), all))
            }
            _ => None,
        }
    }

    /// The two in forms that merge: where they have different functions or references, each has a choice among both's.
    pub fn as_choices(&self, other: &Value) -> (Value, Value) {
        let (mut a, mut b) = (self.clone(), other.clone());
        if self.merge(other, &mut |_, _| Expr::FALSE).is_some() {
            return (a, b);
        }
        if let Some(((a, first), (b, second))) = self.choices().zip(other.choices()) {
            let later = [&vec![Value::Unset; first.len()], second].concat();
            return (Value::Enum(a, first.to_vec()), Value::Enum(b + tag(first.len()), later));
        }
        for k in 0..self.parts().len() {
            if let Some((a, b)) = a.part_mut(k).zip(b.part_mut(k)) {
                (*a, *b) = a.as_choices(b);
            }
        }
        (a, b)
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
    /// The one at that position, of at least one.
    pub fn chosen(position: &Expr, places: Vec<Place>) -> Option<Place> {
        let numbered = places.into_iter().enumerate().rev();
        let either = |(_, later), (k, place)| {
            (k, Place::Either(position.equals(Expr::int(position.ty(), k as i128)), Rc::new([place, later])))
        };
        numbered.reduce(either).map(|(_, place)| place)
    }

    fn map(&self, change: &mut impl FnMut(&Expr) -> Expr) -> Place {
        match self {
            Place::Cell(..) => self.clone(),
            Place::Frozen(value) => Place::Frozen(value.map(change)),
            Place::Memory(layout, index) => Place::Memory(layout.clone(), index.iter().map(change).collect()),
            Place::Slice(Window { of, start, len }) => {
                Place::Slice(Window { of: Rc::new(of.map(change)), start: change(start), len: change(len) })
            }
            Place::Either(cond, sides) => {
                Place::Either(change(cond), Rc::new(sides.each_ref().map(|it| it.map(change))))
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
            (Place::Either(p, a), Place::Either(q, b)) => {
                let sides = [a[0].merge(&b[0], join)?, a[1].merge(&b[1], join)?];
                Place::Either(join(Some(p), Some(q)), Rc::new(sides))
            }
            _ => return None,
        })
    }
}
