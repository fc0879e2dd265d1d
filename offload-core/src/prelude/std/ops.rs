// `std::ops` and `std::mem`. Operators on primitives are built in; these impls serve generic code.

macro_rules! operators {
    ($($name:ident $method:ident $assign:ident $assigning:ident $symbol:tt)*) => {$(
        pub trait $name<Rhs = Self> {
            type Output;
            fn $method(self, other: Rhs) -> Self::Output;
        }

        pub trait $assign<Rhs = Self> {
            fn $assigning(&mut self, other: Rhs);
        }

        impl<T: Primitive> $name<T> for T {
            type Output = T;
            #[rustc_inherit_overflow_checks]
            fn $method(self, other: T) -> T {
                self $symbol other
            }
        }

        impl<T: Primitive> $assign<T> for T {
            #[rustc_inherit_overflow_checks]
            fn $assigning(&mut self, other: T) {
                *self = *self $symbol other;
            }
        }

        impl<T, U: Operand<T>> $name<U> for Wrapping<T> {
            type Output = Self;
            fn $method(self, other: U) -> Self {
                Wrapping(self.0 $symbol <U as Operand<T>>::operand(other))
            }
        }

        impl<T, U: Operand<T>> $assign<U> for Wrapping<T> {
            fn $assigning(&mut self, other: U) {
                self.0 = self.0 $symbol <U as Operand<T>>::operand(other);
            }
        }
    )*};
}

operators! {
    Add add AddAssign add_assign +
    Sub sub SubAssign sub_assign -
    Mul mul MulAssign mul_assign *
    Div div DivAssign div_assign /
    Rem rem RemAssign rem_assign %
    BitAnd bitand BitAndAssign bitand_assign &
    BitOr bitor BitOrAssign bitor_assign |
    BitXor bitxor BitXorAssign bitxor_assign ^
    Shl shl ShlAssign shl_assign <<
    Shr shr ShrAssign shr_assign >>
}

pub trait Neg {
    type Output;
    fn neg(self) -> Self::Output;
}

impl<T: Number> Neg for T {
    type Output = T;
    #[rustc_inherit_overflow_checks]
    fn neg(self) -> T {
        -self
    }
}

pub trait Not {
    type Output;
    fn not(self) -> Self::Output;
}

impl<T: Ordinal> Not for T {
    type Output = T;
    fn not(self) -> T {
        !self
    }
}

#[derive(Clone, Copy, Default, PartialEq, PartialOrd, Ord)]
pub struct Wrapping<T>(pub T);

/// What may stand to the right of a `Wrapping<T>`.
trait Operand<T> {
    #[doc(hidden)]
    fn operand(self) -> T;
}

impl<T> Operand<T> for Wrapping<T> {
    fn operand(self) -> T {
        self.0
    }
}

impl<T, U: Integer> Operand<T> for U {
    fn operand(self) -> T {
        self as T
    }
}

pub trait Index<Idx> {
    type Output;
    fn index(&self, index: Idx) -> &Self::Output;
}

pub trait IndexMut<Idx>: Index<Idx> {
    fn index_mut(&mut self, index: Idx) -> &mut Self::Output;
}

pub trait Deref {
    type Target;
    fn deref(&self) -> &Self::Target;
}

pub trait DerefMut: Deref {
    fn deref_mut(&mut self) -> &mut Self::Target;
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct PhantomData<T>;

pub fn replace<T>(place: &mut T, new: T) -> T {
    let old = *place;
    *place = new;
    old
}

pub fn swap<T>(a: &mut T, b: &mut T);

pub fn take<T>(place: &mut T) -> T {
    replace(place, <T as Default>::default())
}

pub fn unreachable_unchecked() -> ! {
    unreachable!()
}

pub fn size_of_val<T>(_: &T) -> usize {
    size_of::<T>()
}
