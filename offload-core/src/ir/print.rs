//! The IR as text. [`parse`](super::parse) gives back the same region, even one that the verifier would refuse.
//!
//! ```text
//! region variables 3 labels 0 buffers 1;
//! input v0 "n": u64;
//! array a0 "y": f32[v0 by 4_u64] at 0_u64 in buffer 0;
//! for v1 "i": u64 in 0_u64 to v0 by 1_u64 @1 {
//!     let v2: f32 = Mul(a0[v1] @2, 2.0_f32);
//!     a0[v1] @2 = v2;
//! }
//! ```
//!
//! A variable has the type that was last written beside it, and `@` gives an origin other than 0.

use super::{Access, Array, Expr, For, Hints, Kernel, Origin, Region, Stmt, Storage, Ty, Var};
use std::fmt::{Display, Formatter, Result};

impl Display for Var {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "v{}", self.id)
    }
}

/// On its own, so with the types of its variables and arrays.
impl Display for Expr {
    fn fmt(&self, f: &mut Formatter) -> Result {
        f.write_str(&Printer::new(&Region::default()).expr(self))
    }
}

impl Display for Access {
    fn fmt(&self, f: &mut Formatter) -> Result {
        f.write_str(&Printer::new(&Region::default()).access(self))
    }
}

/// Nothing for the default, and otherwise with a space in front.
impl Display for Origin {
    fn fmt(&self, f: &mut Formatter) -> Result {
        if self.0 == 0 { Ok(()) } else { write!(f, " @{}", self.0) }
    }
}

/// Each with a space in front.
impl Display for Hints {
    fn fmt(&self, f: &mut Formatter) -> Result {
        self.unroll.iter().try_for_each(|unroll| write!(f, " #{unroll:?}"))?;
        self.order.iter().try_for_each(|order| write!(f, " #{order:?}"))
    }
}

impl Display for Region {
    fn fmt(&self, f: &mut Formatter) -> Result {
        Printer::new(self).whole(f)
    }
}

impl Region {
    /// `stmt` on one line, without the statements within it.
    pub fn headline(&self, stmt: &Stmt) -> String {
        Printer::new(self).head(stmt)
    }
}

struct Printer<'a> {
    region: &'a Region,
    /// By each variable's number, the type that was last written beside it.
    types: Vec<Option<Ty>>,
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

fn constant(value: &Expr, ty: Ty, bits: u128) -> String {
    let name = ty.name();
    match (value.as_int(), value.as_float()) {
        _ if bits > ty.mask() => format!("{bits:#x}_{name}"),
        _ if ty == Ty::Bool => (bits == 1).to_string(),
        (Some(value), _) => format!("{value}_{name}"),
        (_, Some(value)) if !value.is_nan() && ty == Ty::F32 => format!("{:?}_{name}", value as f32),
        (_, Some(value)) if !value.is_nan() => format!("{value:?}_{name}"),
        _ => format!("{bits:#x}_{name}"),
    }
}

fn flag(is_set: bool, word: &str) -> &str {
    if is_set { word } else { "" }
}

impl<'a> Printer<'a> {
    fn new(region: &'a Region) -> Printer<'a> {
        Printer { region, types: vec![None; region.var_names.len()] }
    }

    fn whole(mut self, f: &mut Formatter) -> Result {
        let Region { inputs, outputs, buffers, windows, rows, ragged, arrays, var_names, labels, body } = self.region;
        let kinds = [("window", windows), ("rows", rows), ("ragged", ragged)].into_iter();
        let kinds =
            String::from_iter(kinds.flat_map(|(kind, all)| all.iter().map(move |it| format!(" {kind} {}", it.0))));
        writeln!(f, "region variables {} labels {labels} buffers {buffers}{kinds};", var_names.len())?;
        inputs.iter().try_for_each(|&var| writeln!(f, "input {};", self.declaration(var)))?;
        arrays.iter().enumerate().try_for_each(|(id, array)| writeln!(f, "array a{id} {};", self.array(array)))?;
        self.block(f, body, 0)?;
        outputs.iter().try_for_each(|&var| writeln!(f, "output {};", self.var(var)))?;
        let mut unused =
            var_names.iter().enumerate().filter(|(id, name)| self.types[*id].is_none() && !name.is_empty());
        unused.try_for_each(|(id, name)| writeln!(f, "unused v{id} {};", quoted(name)))
    }

    fn array(&mut self, Array { name, ty, storage, offset, dims }: &Array) -> String {
        let dims = Vec::from_iter(dims.iter().map(|dim| self.expr(&dim.len) + " by " + &self.expr(&dim.stride)));
        let storage = match storage {
            Storage::Buffer(buffer) => format!("buffer {}", buffer.0),
            Storage::Local => "local".to_owned(),
            Storage::Table(entries) => format!("table {entries:?}"),
            Storage::Scratch { zeroed } => format!("scratch{}", flag(*zeroed, " zeroed")),
            Storage::Tile => "tile".to_owned(),
        };
        format!("{}: {}[{}] at {} in {storage}", quoted(name), ty.name(), dims.join(", "), self.expr(offset))
    }

    fn declaration(&mut self, var: Var) -> String {
        if let Some(ty) = self.types.get_mut(var.id as usize) {
            *ty = Some(var.ty);
        }
        match self.region.var_names.get(var.id as usize).filter(|name| !name.is_empty()) {
            Some(name) => format!("{var} {}: {}", quoted(name), var.ty.name()),
            None => format!("{var}: {}", var.ty.name()),
        }
    }

    fn var(&mut self, var: Var) -> String {
        if self.types.get(var.id as usize) == Some(&Some(var.ty)) { var.to_string() } else { self.declaration(var) }
    }

    fn access(&mut self, Access { array, ty, index, origin }: &Access) -> String {
        let is_usual = self.region.arrays.get(array.0 as usize).is_some_and(|array| array.ty == *ty);
        let ty = if is_usual { String::new() } else { format!(": {}", ty.name()) };
        format!("a{}{ty}[{}]{origin}", array.0, self.list(index))
    }

    fn list(&mut self, exprs: &[Expr]) -> String {
        Vec::from_iter(exprs.iter().map(|expr| self.expr(expr))).join(", ")
    }

    fn expr(&mut self, expr: &Expr) -> String {
        let operator = match expr {
            Expr::Const(ty, bits) => return constant(expr, *ty, *bits),
            Expr::Var(var) => return self.var(*var),
            Expr::Load(access) => return self.access(access),
            Expr::Unary(op, _) => format!("{op:?}"),
            Expr::Binary(op, _) => format!("{op:?}"),
            Expr::Cast(ty, _) => ty.name().to_owned(),
            Expr::Bitcast(ty, _) => format!("Bitcast({})", ty.name()),
            Expr::Select(_) => "Select".to_owned(),
            Expr::Fma(_) => "Fma".to_owned(),
        };
        format!("{operator}({})", self.list(expr.children()))
    }

    fn block(&mut self, f: &mut Formatter, block: &[Stmt], depth: usize) -> Result {
        let indent = "    ".repeat(depth);
        for stmt in block {
            write!(f, "{indent}{}", self.head(stmt))?;
            for (at, inner) in stmt.blocks().into_iter().enumerate().filter(|(at, inner)| *at == 0 || !inner.is_empty())
            {
                writeln!(f, "{} {{", flag(at > 0, " else"))?;
                self.block(f, inner, depth + 1)?;
                write!(f, "{indent}}}")?;
            }
            writeln!(f, "{}", flag(stmt.blocks().is_empty(), ";"))?;
        }
        Ok(())
    }

    fn head(&mut self, stmt: &Stmt) -> String {
        match stmt {
            Stmt::Let(var, value) => format!("let {} = {}", self.declaration(*var), self.expr(value)),
            Stmt::Assign(var, value, origin) => format!("{}{origin} = {}", self.var(*var), self.expr(value)),
            Stmt::Alloc(array) => format!("alloc a{}", array.0),
            Stmt::Store(access, value) => format!("{} = {}", self.access(access), self.expr(value)),
            Stmt::If(cond, ..) => format!("if {}", self.expr(cond)),
            Stmt::For(l) => self.counted(l),
            Stmt::Loop(_, hints, origin) => format!("loop{hints}{origin}"),
            Stmt::Scope(label, _) => format!("scope {}", label.0),
            Stmt::Break(label, origin) => format!("break {}{origin}", label.0),
            Stmt::Check(c) => {
                let (cond, args) = (self.expr(&c.cond), self.list(&c.args));
                format!("check {:?} {} {cond} with ({args}){}", c.kind, c.site.0, c.origin)
            }
            Stmt::Unit(_) => "unit".to_owned(),
            Stmt::Fail(site, words) => format!("fail {} with ({})", site.0, self.list(words)),
            Stmt::Lanes(lane, count, _) => format!("lanes {} of {count}", self.declaration(*lane)),
            Stmt::Teams(size, _) => format!("teams {size}"),
            Stmt::Ready(buffer, [touched, written]) => format!("ready {} below {touched} from {written}", buffer.0),
            Stmt::Barrier => "barrier".to_owned(),
            Stmt::Prefetch(address) => format!("prefetch {}", self.expr(address)),
            Stmt::Update(op, to, value) => format!("update {} by {op:?} with {}", self.access(to), self.expr(value)),
            Stmt::Copy(to, from) => format!("copy {} from {}", self.access(to), self.expr(from)),
            Stmt::Launch(kernel) => self.launch(kernel),
        }
    }

    fn counted(&mut self, l: &For) -> String {
        let For { var, start, end, inclusive, step, independent, open, body: _, hints, origin } = l;
        let var = self.declaration(*var);
        let [start, end, step] = [start, end, step].map(|bound| self.expr(bound));
        let to = if *inclusive { "through" } else { "to" };
        // An origin straight after a load would be read as the load's.
        let step = if matches!(l.step, Expr::Load(_)) { format!("({step})") } else { step };
        let flags = [flag(*independent, " independent"), flag(*open, " open")].concat();
        format!("for {var} in {start} {to} {end} by {step}{flags}{hints}{origin}")
    }

    fn launch(&mut self, kernel: &Kernel) -> String {
        let Kernel { grid, block, work, parallel, resident, is_narrow, ids, body: _, origin } = kernel;
        let sizes = format!("({}) of ({}) work {}", self.list(grid), self.list(block), self.expr(work));
        let resident = resident.map_or(String::new(), |blocks| format!(" resident {blocks}"));
        let flags = [flag(*parallel, " parallel"), &resident, flag(*is_narrow, " narrow")].concat();
        let ids = Vec::from_iter(ids.iter().map(|(var, id)| format!("{} = {id:?}", self.declaration(*var))));
        format!("launch {sizes}{flags} with ({}){origin}", ids.join(", "))
    }
}
