//! The compiler's language: typed scalars, strided arrays and structured control flow. It knows no other module.

mod divergence;
mod expr;
mod fold;
mod half;
mod interval;
mod parse;
pub mod poly;
mod print;
pub mod range;
mod stmt;
mod tokens;
mod ty;
mod typing;
mod verify;
pub mod visit;

pub use divergence::Divergence;
pub use expr::{Access, BinOp, Expr, IntoExpr, Operators, UnOp, Var};
pub use interval::Ranges;
pub use parse::parse;
pub use stmt::{Block, Check, CheckKind, For, Hints, Id, Kernel, Label, Order, Site, Stmt, Unroll};
pub use ty::Ty;
pub use verify::{Form, verify};

/// A piece of the user's source. The front end keeps the span that belongs to each number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Origin(pub u32);

impl Origin {
    /// `None` for the compiler's own code.
    pub fn known(self) -> Option<Origin> {
        (self != Origin::default()).then_some(self)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ArrayId(pub u32);

/// A block of the user's memory, numbered as the host passes them. Written buffers overlap no other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BufferId(pub u32);

/// Consecutive statements of the user's that are offloaded together.
#[derive(Clone, Debug, Default)]
pub struct Region {
    /// Set by the host beforehand, and never assigned.
    pub inputs: Vec<Var>,
    /// Read by the host afterwards. Each is declared by a `Let` at the top level of `body`.
    pub outputs: Vec<Var>,
    pub buffers: u32,
    /// The buffers that reach only as far as their accesses do, so that those must have known bounds.
    pub windows: Vec<BufferId>,
    /// The buffers whose first subscript numbers the rows of a `Vec<Vec<T>>` or the like, which a CPU finds through a table.
    pub rows: Vec<BufferId>,
    /// Those of them whose rows may be shorter than their arrays say, so that only the user's own accesses are safe.
    pub ragged: Vec<BufferId>,
    pub arrays: Vec<Array>,
    pub var_names: Vec<String>,
    pub labels: u32,
    pub body: Block,
}

/// Scalars of one type, laid out with strides. Two arrays share no byte, so each field of a slice of structs is an
/// array of its own. Every expression here is a `U64` that depends on inputs alone, or in the back end on
/// variables that are never assigned.
#[derive(Clone, Debug)]
pub struct Array {
    /// As the user would write it, such as `self.cells` or `bodies[..].pos.x`.
    pub name: String,
    pub ty: Ty,
    pub storage: Storage,
    /// Bytes from the start of the storage to the first element.
    pub offset: Expr,
    /// Outermost first. No two lists of subscripts in bounds name the same element.
    pub dims: Vec<Dim>,
}

#[derive(Clone, Debug)]
pub struct Dim {
    pub len: Expr,
    /// In bytes.
    pub stride: Expr,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Storage {
    Buffer(BufferId),
    /// Declared by an `Alloc`, and dense.
    Local,
    /// A dense read-only table, as the bits of its elements.
    Table(Vec<u128>),
    /// Declared by an `Alloc` outside the kernels, which all share it.
    Scratch {
        zeroed: bool,
    },
    /// Declared by an `Alloc` in a kernel: shared memory of a GPU block, or a CPU thread's own working memory.
    Tile,
}

impl Storage {
    pub fn is_main_memory(&self) -> bool {
        matches!(self, Storage::Buffer(_) | Storage::Scratch { .. })
    }
}

impl Array {
    /// A row-major array without gaps.
    pub fn dense(name: impl Into<String>, ty: Ty, storage: Storage, lens: Vec<Expr>) -> Array {
        let mut stride = Expr::int(Ty::U64, ty.bytes().into());
        let mut dims = Vec::new();
        for len in lens.into_iter().rev() {
            dims.insert(0, Dim { len: len.clone(), stride: stride.clone() });
            stride = stride * len;
        }
        Array { name: name.into(), ty, storage, offset: Expr::int(Ty::U64, 0), dims }
    }

    /// The number of elements.
    pub fn count(&self) -> Expr {
        self.dims.iter().fold(Expr::int(Ty::U64, 1), |count, dim| count * &dim.len)
    }

    /// The size of a dense array, as an `I64`.
    pub fn bytes(&self) -> Expr {
        self.count().cast(Ty::I64) * self.ty.bytes() as i64
    }

    /// The expressions that lay the array out.
    pub fn layout(&self) -> impl Iterator<Item = &Expr> {
        self.dims.iter().flat_map(|dim| [&dim.len, &dim.stride]).chain([&self.offset])
    }
}

impl Region {
    pub fn new_var(&mut self, name: impl Into<String>, ty: Ty) -> Var {
        self.var_names.push(name.into());
        Var { id: self.var_names.len() as u32 - 1, ty }
    }

    pub fn new_array(&mut self, array: Array) -> ArrayId {
        self.arrays.push(array);
        ArrayId(self.arrays.len() as u32 - 1)
    }

    /// A variable of the back end's own.
    pub fn counter(&mut self) -> Var {
        self.new_var("", Ty::I64)
    }

    /// A dense array of the back end's own.
    pub fn temporary(&mut self, ty: Ty, storage: Storage, lens: impl IntoIterator<Item = Expr>) -> ArrayId {
        self.new_array(Array::dense("", ty, storage, lens.into_iter().map(|len| len.cast(Ty::U64)).collect()))
    }

    pub fn scratch(&mut self, ty: Ty, lens: impl IntoIterator<Item = Expr>) -> ArrayId {
        self.temporary(ty, Storage::Scratch { zeroed: false }, lens)
    }

    pub fn new_label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels - 1)
    }

    pub fn array(&self, id: ArrayId) -> &Array {
        &self.arrays[id.0 as usize]
    }

    pub fn is_in(&self, buffers: &[BufferId], array: ArrayId) -> bool {
        matches!(self.array(array).storage, Storage::Buffer(buffer) if buffers.contains(&buffer))
    }

    /// An element, by subscripts of any integer type.
    pub fn element(&self, array: ArrayId, index: impl IntoIterator<Item = Expr>) -> Access {
        let index = index.into_iter().map(|subscript| subscript.cast(Ty::U64)).collect();
        Access { array, ty: self.array(array).ty, index, origin: Origin::default() }
    }

    pub fn load(&self, array: ArrayId, index: impl IntoIterator<Item = Expr>) -> Expr {
        Expr::Load(self.element(array, index))
    }

    pub fn store(&self, array: ArrayId, index: impl IntoIterator<Item = Expr>, value: Expr) -> Stmt {
        Stmt::Store(self.element(array, index), value)
    }

    /// A loop that zeroes an array with one subscript.
    pub fn clear(&mut self, array: ArrayId) -> For {
        let counter = self.new_var("", Ty::U64);
        let element = self.element(array, [counter.into()]);
        let store = Stmt::Store(element.clone(), Expr::Const(element.ty, 0));
        For::new(counter, Expr::int(Ty::U64, 0), self.array(array).count(), vec![store], Origin::default())
    }

    /// Appends a `Let` of `value` to `block`, unless it is a constant, and returns what stands for it.
    pub fn bind(&mut self, block: &mut Block, value: Expr) -> Expr {
        if matches!(value, Expr::Const(..)) { value } else { self.declare(block, value).into() }
    }

    /// Appends a `Let` of a new variable to `block`.
    pub fn declare(&mut self, block: &mut Block, value: Expr) -> Var {
        let var = self.new_var("", value.ty());
        block.push(Stmt::Let(var, value));
        var
    }

    pub fn var_name(&self, var: Var) -> &str {
        &self.var_names[var.id as usize]
    }
}

/// Something to tell the user, about their own source.
#[derive(Clone, Debug)]
pub struct Remark {
    pub at: Origin,
    pub message: String,
    pub notes: Vec<(Origin, String)>,
}
