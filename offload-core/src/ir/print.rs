//! The IR as text.

use super::{Access, Block, Expr, Hints, Region, Stmt, Var};
use std::fmt::{Display, Formatter, Result};

fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl Display for Var {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "v{}", self.id)
    }
}

impl Display for Access {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "a{}[{}]", self.array.0, list(&self.index))
    }
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Expr::Const(ty, bits) => match (self.as_int(), self.as_float()) {
                (Some(value), _) => write!(f, "{value}_{}", ty.name()),
                (_, Some(value)) => write!(f, "{value:?}_{}", ty.name()),
                _ => write!(f, "{bits}_{}", ty.name()),
            },
            Expr::Var(var) => write!(f, "{var}"),
            Expr::Load(access) => write!(f, "{access}"),
            Expr::Unary(op, a) => write!(f, "{op:?}({a})"),
            Expr::Binary(op, operands) => write!(f, "{op:?}({})", list(&operands[..])),
            Expr::Cast(ty, a) => write!(f, "{}({a})", ty.name()),
            Expr::Bitcast(ty, a) => write!(f, "Bitcast({}, {a})", ty.name()),
            Expr::Select(operands) => write!(f, "Select({})", list(&operands[..])),
            Expr::Fma(operands) => write!(f, "Fma({})", list(&operands[..])),
        }
    }
}

impl Display for Hints {
    fn fmt(&self, f: &mut Formatter) -> Result {
        self.unroll.iter().try_for_each(|unroll| write!(f, "#{unroll:?} "))?;
        self.order.iter().try_for_each(|order| write!(f, "#{order:?} "))
    }
}

impl Display for Region {
    fn fmt(&self, f: &mut Formatter) -> Result {
        for &var in &self.inputs {
            writeln!(f, "input {};", self.declaration(var))?;
        }
        for (id, array) in self.arrays.iter().enumerate() {
            let dims = list(array.dims.iter().map(|dim| format!("{} by {}", dim.len, dim.stride)));
            let (name, ty) = (&array.name, array.ty.name());
            writeln!(f, "array a{id} {name:?}: {ty}[{dims}] at {} in {:?};", array.offset, array.storage)?;
        }
        self.write_block(f, &self.body, 0)?;
        self.outputs.iter().try_for_each(|var| writeln!(f, "output {var};"))
    }
}

impl Region {
    fn declaration(&self, var: Var) -> String {
        match self.var_name(var) {
            "" => format!("{var}: {}", var.ty.name()),
            name => format!("{var} {name:?}: {}", var.ty.name()),
        }
    }

    fn write_block(&self, f: &mut Formatter, block: &Block, depth: usize) -> Result {
        let indent = "    ".repeat(depth);
        let nested = |f: &mut Formatter, head: String, body: &Block| {
            writeln!(f, "{indent}{head} {{")?;
            self.write_block(f, body, depth + 1)?;
            writeln!(f, "{indent}}}")
        };
        for stmt in block {
            match stmt {
                Stmt::Let(var, value) => writeln!(f, "{indent}let {} = {value};", self.declaration(*var)),
                Stmt::Assign(var, value, _) => writeln!(f, "{indent}{var} = {value};"),
                Stmt::Alloc(array) => writeln!(f, "{indent}alloc a{};", array.0),
                Stmt::Store(access, value) => writeln!(f, "{indent}{access} = {value};"),
                Stmt::If(cond, yes, no) if no.is_empty() => nested(f, format!("if {cond}"), yes),
                Stmt::If(cond, yes, no) => nested(f, format!("if {cond}"), yes).and(nested(f, "else".into(), no)),
                Stmt::For(l) => {
                    let (var, to) = (self.declaration(l.var), if l.inclusive { "through" } else { "to" });
                    nested(f, format!("{}for {var} in {} {to} {} by {}", l.hints, l.start, l.end, l.step), &l.body)
                }
                Stmt::Loop(body, hints, _) => nested(f, format!("{hints}loop"), body),
                Stmt::Scope(label, body) => nested(f, format!("scope {}", label.0), body),
                Stmt::Unit(body) => nested(f, "unit".into(), body),
                Stmt::Fail(site, words) => writeln!(f, "{indent}fail {} with ({});", site.0, list(words)),
                Stmt::Lanes(lane, count, body) => nested(f, format!("lanes {lane} of {count}"), body),
                Stmt::Barrier => writeln!(f, "{indent}barrier;"),
                Stmt::Copy(to, from) => writeln!(f, "{indent}copy {from} to {to};"),
                Stmt::Update(op, access, value) => writeln!(f, "{indent}update {access} by {op:?} with {value};"),
                Stmt::Launch(k) => {
                    let ids = list(k.ids.iter().map(|(var, id)| format!("{var} = {id:?}")));
                    nested(f, format!("launch ({}) of ({}) with ({ids})", list(&k.grid), list(&k.block)), &k.body)
                }
                Stmt::Break(label, _) => writeln!(f, "{indent}break {};", label.0),
                Stmt::Check(c) => {
                    writeln!(f, "{indent}check {:?} {} {} with ({});", c.kind, c.site.0, c.cond, list(&c.args))
                }
            }?;
        }
        Ok(())
    }
}
