//! Reads the text that `print` writes. Nothing is folded or checked, so a test can give the verifier anything.

use super::tokens::{Parsed, Tokens};
use super::{
    Access, Array, ArrayId, BinOp, Block, BufferId, Check, CheckKind, Dim, Expr, For, Hints, Id, Kernel, Label, Order,
    Origin, Region, Site, Stmt, Storage, Ty, UnOp, Unroll, Var,
};
use std::collections::HashMap;

#[rustfmt::skip]
const UNARY: &[UnOp] = {
    use UnOp::*;
    &[
        Neg, Not, Abs, Sqrt, Floor, Ceil, Trunc, RoundTiesEven, CountOnes, LeadingZeros, TrailingZeros, SwapBytes,
        ReverseBits, FromHalf, ToHalf, FirstLane, Condensed, Threads, Cached, Pieces, Address, Word, SignedPair,
        UnsignedPair,
    ]
};

#[rustfmt::skip]
const BINARY: &[BinOp] = {
    use BinOp::*;
    &[
        Add, Sub, Mul, Div, Rem, And, Or, Xor, Shl, Shr, Min, Max, CopySign, SaturatingAdd, SaturatingSub, Eq, Ne, Lt,
        Le, Gt, Ge, AddOverflows, SubOverflows, MulOverflows, RoughExp, RoughLn, RoughSin, RoughCos, RoughTanh,
        DotWords, DotSigned, DotMixed, DotUnsigned, DotHalves,
    ]
};

/// The error says on which line.
pub fn parse(text: &str) -> Parsed<Region> {
    let mut parser = Parser { tokens: Tokens::new(text), region: Region::default(), types: HashMap::new() };
    parser.whole().map(|()| parser.region)
}

struct Parser<'a> {
    tokens: Tokens<'a>,
    region: Region,
    /// By each variable's number, the type that was last written beside it.
    types: HashMap<u32, Ty>,
}

fn type_named(name: &str) -> Option<Ty> {
    Ty::ALL.into_iter().find(|ty| ty.name() == name)
}

fn constant(word: &str) -> Option<Expr> {
    if let Ok(truth) = word.parse::<bool>() {
        return Some(Expr::int(Ty::Bool, truth.into()));
    }
    let (value, ty) = word.rsplit_once('_')?;
    Some(match (value.strip_prefix("0x"), type_named(ty)?) {
        (Some(bits), ty) => Expr::Const(ty, u128::from_str_radix(bits, 16).ok()?),
        (_, Ty::F32) => Expr::Const(Ty::F32, value.parse::<f32>().ok()?.to_bits().into()),
        (_, Ty::F64) => Expr::float(Ty::F64, value.parse().ok()?),
        (_, ty) => Expr::int(ty, value.parse().ok().filter(|value| (ty.range().0..=ty.range().1).contains(value))?),
    })
}

impl Parser<'_> {
    fn whole(&mut self) -> Parsed<()> {
        self.tokens.expect("region")?;
        self.region.var_names = vec![String::new(); self.after("variables", Self::number::<u32>)? as usize];
        self.region.labels = self.after("labels", Self::number)?;
        self.region.buffers = self.after("buffers", Self::number)?;
        self.region.windows = self.buffers_of("window")?;
        self.region.rows = self.buffers_of("rows")?;
        self.region.ragged = self.buffers_of("ragged")?;
        self.tokens.expect(";")?;
        while !self.tokens.peek().is_empty() {
            if self.tokens.eat("input") {
                self.var().map(|var| self.region.inputs.push(var))?;
            } else if self.tokens.eat("output") {
                self.var().map(|var| self.region.outputs.push(var))?;
            } else if self.tokens.eat("unused") {
                self.named_var()?;
            } else if self.tokens.eat("array") {
                self.array().map(|array| self.region.arrays.push(array))?;
            } else {
                self.stmt().map(|stmt| self.region.body.push(stmt))?;
                continue;
            }
            self.tokens.expect(";")?;
        }
        Ok(())
    }

    fn after<T>(&mut self, token: &str, item: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.tokens.expect(token)?;
        item(self)
    }

    fn in_parentheses<T>(&mut self, item: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let item = self.after("(", item)?;
        self.tokens.expect(")").map(|()| item)
    }

    fn list<T>(&mut self, [open, close]: [&str; 2], item: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.tokens.expect(open)?;
        let mut items = Vec::new();
        while !self.tokens.eat(close) {
            items.push(if items.is_empty() { item(self) } else { self.after(",", item) }?);
        }
        Ok(items)
    }

    /// `found`, unless it is nothing, in which case the next token is at fault.
    fn need<T>(&mut self, found: Option<T>, wanted: &str) -> Parsed<T> {
        found.map(Ok).unwrap_or_else(|| {
            self.tokens.take();
            self.tokens.refuse(wanted)
        })
    }

    fn number<T: std::str::FromStr>(&mut self) -> Parsed<T> {
        self.tokens.number()
    }

    fn ty(&mut self) -> Parsed<Ty> {
        type_named(self.tokens.take()).map_or_else(|| self.tokens.refuse("a type"), Ok)
    }

    fn origin(&mut self) -> Parsed<Origin> {
        if self.tokens.eat("@") { self.number().map(Origin) } else { Ok(Origin::default()) }
    }

    fn buffers_of(&mut self, kind: &str) -> Parsed<Vec<BufferId>> {
        std::iter::from_fn(|| self.tokens.eat(kind).then(|| self.number().map(BufferId))).collect()
    }

    fn array(&mut self) -> Parsed<Array> {
        self.tokens.expect(&format!("a{}", self.region.arrays.len()))?;
        let (name, ty) = (self.tokens.name().unwrap_or_default(), self.after(":", Self::ty)?);
        let dims =
            self.list(["[", "]"], |this| Ok(Dim { len: this.expr()?, stride: this.after("by", Self::expr)? }))?;
        let offset = self.after("at", Self::expr)?;
        let storage = match self.after("in", |this| Ok(this.tokens.take()))? {
            "buffer" => Storage::Buffer(BufferId(self.number()?)),
            "local" => Storage::Local,
            "table" => Storage::Table(self.list(["[", "]"], Self::number)?),
            "scratch" => Storage::Scratch { zeroed: self.tokens.eat("zeroed") },
            "tile" => Storage::Tile,
            _ => return self.tokens.refuse("a kind of storage"),
        };
        Ok(Array { name, ty, storage, offset, dims })
    }

    fn named_var(&mut self) -> Parsed<u32> {
        let id: u32 = self.tokens.numbered("v")?;
        match (self.tokens.name(), self.region.var_names.get_mut(id as usize)) {
            (Some(name), Some(place)) => *place = name,
            (Some(_), None) => return self.tokens.refuse("no name for a variable beyond the region's"),
            (None, _) => {}
        }
        Ok(id)
    }

    fn var(&mut self) -> Parsed<Var> {
        let id = self.named_var()?;
        if self.tokens.eat(":") {
            self.ty().map(|ty| self.types.insert(id, ty))?;
        }
        self.types.get(&id).map_or_else(|| self.tokens.refuse("a variable with its type"), |&ty| Ok(Var { id, ty }))
    }

    fn access(&mut self) -> Parsed<Access> {
        let array = ArrayId(self.tokens.numbered("a")?);
        let ty = match self.region.arrays.get(array.0 as usize) {
            Some(array) if self.tokens.peek() != ":" => array.ty,
            _ => self.after(":", Self::ty)?,
        };
        Ok(Access { array, ty, index: self.list(["[", "]"], Self::expr)?, origin: self.origin()? })
    }

    fn exprs(&mut self) -> Parsed<Vec<Expr>> {
        self.list(["(", ")"], Self::expr)
    }

    fn operands<const N: usize>(&mut self) -> Parsed<[Expr; N]> {
        self.exprs()?.try_into().or_else(|_| self.tokens.refuse(&format!("{N} operands")))
    }

    fn operand(&mut self) -> Parsed<Box<Expr>> {
        self.in_parentheses(Self::expr).map(Box::new)
    }

    fn expr(&mut self) -> Parsed<Expr> {
        if self.tokens.is_numbered("v") {
            return self.var().map(Expr::Var);
        } else if self.tokens.is_numbered("a") {
            return self.access().map(Expr::Load);
        } else if self.tokens.peek() == "(" {
            return self.in_parentheses(Self::expr);
        } else if let Some(value) = constant(self.tokens.peek()) {
            self.tokens.take();
            return Ok(value);
        } else if let Some(op) = self.tokens.variant(BINARY) {
            return Ok(Expr::Binary(op, self.operands()?.into()));
        } else if let Some(op) = self.tokens.variant(UNARY) {
            return Ok(Expr::Unary(op, self.operand()?));
        }
        Ok(match self.tokens.take() {
            "Select" => Expr::Select(self.operands()?.into()),
            "Fma" => Expr::Fma(self.operands()?.into()),
            "Bitcast" => Expr::Bitcast(self.in_parentheses(Self::ty)?, self.operand()?),
            "Exchange" => Expr::Unary(UnOp::Exchange(self.in_parentheses(Self::number)?), self.operand()?),
            "Ahead" => Expr::Unary(UnOp::Ahead(self.in_parentheses(Self::number)?), self.operand()?),
            "Shifted" => Expr::Unary(UnOp::Shifted(self.in_parentheses(Self::number)?), self.operand()?),
            "Field" => {
                let op = self.in_parentheses(|this| Ok(UnOp::Field(this.number()?, this.after(",", Self::number)?)))?;
                Expr::Unary(op, self.operand()?)
            }
            word => match type_named(word) {
                Some(ty) => Expr::Cast(ty, self.operand()?),
                None => return self.tokens.refuse("an expression"),
            },
        })
    }

    fn block(&mut self) -> Parsed<Block> {
        self.tokens.expect("{")?;
        std::iter::from_fn(|| (!self.tokens.eat("}")).then(|| self.stmt())).collect()
    }

    fn stmt(&mut self) -> Parsed<Stmt> {
        let stmt = if self.tokens.is_numbered("v") {
            let (var, origin) = (self.var()?, self.origin()?);
            Stmt::Assign(var, self.after("=", Self::expr)?, origin)
        } else if self.tokens.is_numbered("a") {
            Stmt::Store(self.access()?, self.after("=", Self::expr)?)
        } else {
            self.with_keyword()?
        };
        if stmt.blocks().is_empty() { self.tokens.expect(";").map(|()| stmt) } else { Ok(stmt) }
    }

    fn with_keyword(&mut self) -> Parsed<Stmt> {
        Ok(match self.tokens.take() {
            "let" => Stmt::Let(self.var()?, self.after("=", Self::expr)?),
            "alloc" => Stmt::Alloc(ArrayId(self.tokens.numbered("a")?)),
            "if" => Stmt::If(self.expr()?, self.block()?, if self.tokens.eat("else") { self.block()? } else { vec![] }),
            "for" => self.counted()?.into(),
            "loop" => {
                let (hints, origin) = (self.hints()?, self.origin()?);
                Stmt::Loop(self.block()?, hints, origin)
            }
            "scope" => Stmt::Scope(Label(self.number()?), self.block()?),
            "break" => Stmt::Break(Label(self.number()?), self.origin()?),
            "check" => {
                use CheckKind::*;
                let kind = self.tokens.variant(&[Bounds, Overflow, Other, Assumption, Poll]);
                let (kind, site, cond) = (self.need(kind, "a kind of check")?, Site(self.number()?), self.expr()?);
                Stmt::Check(Check { cond, kind, site, args: self.after("with", Self::exprs)?, origin: self.origin()? })
            }
            "unit" => Stmt::Unit(self.block()?),
            "fail" => Stmt::Fail(Site(self.number()?), self.after("with", Self::exprs)?),
            "lanes" => Stmt::Lanes(self.var()?, self.after("of", Self::number)?, self.block()?),
            "teams" => Stmt::Teams(self.expr()?, self.block()?),
            "ready" => Stmt::Ready(
                BufferId(self.number()?),
                [self.after("below", Self::expr)?, self.after("from", Self::expr)?],
            ),
            "barrier" => Stmt::Barrier,
            "prefetch" => Stmt::Prefetch(self.expr()?),
            "update" => {
                let (access, op) = (self.access()?, self.after("by", |this| Ok(this.tokens.variant(BINARY)))?);
                Stmt::Update(self.need(op, "an operator")?, access, self.after("with", Self::expr)?)
            }
            "copy" => Stmt::Copy(self.access()?, self.after("from", Self::expr)?),
            "launch" => Stmt::Launch(Box::new(self.kernel()?)),
            _ => return self.tokens.refuse("a statement"),
        })
    }

    fn hints(&mut self) -> Parsed<Hints> {
        let mut hints = Hints::default();
        while self.tokens.eat("#") {
            match self.tokens.take() {
                "Full" => hints.unroll = Some(Unroll::Full),
                "By" => hints.unroll = Some(Unroll::By(self.in_parentheses(Self::number)?)),
                "Parallel" => hints.order = Some(Order::Parallel),
                "Sequential" => hints.order = Some(Order::Sequential),
                _ => return self.tokens.refuse("a hint"),
            }
        }
        Ok(hints)
    }

    fn counted(&mut self) -> Parsed<For> {
        let (var, start, inclusive) = (self.var()?, self.after("in", Self::expr)?, self.tokens.peek() == "through");
        Ok(For {
            var,
            start,
            inclusive,
            end: self.after(if inclusive { "through" } else { "to" }, Self::expr)?,
            step: self.after("by", Self::expr)?,
            independent: self.tokens.eat("independent"),
            open: self.tokens.eat("open"),
            hints: self.hints()?,
            origin: self.origin()?,
            body: self.block()?,
        })
    }

    fn kernel(&mut self) -> Parsed<Kernel> {
        let id = |this: &mut Self| Ok((this.var()?, this.after("=", Self::id)?));
        Ok(Kernel {
            grid: self.operands()?,
            block: self.after("of", Self::operands)?,
            work: self.after("work", Self::expr)?,
            parallel: self.tokens.eat("parallel"),
            resident: self.tokens.eat("resident").then(|| self.number()).transpose()?,
            is_narrow: self.tokens.eat("narrow"),
            ids: self.after("with", |this| this.list(["(", ")"], id))?,
            origin: self.origin()?,
            body: self.block()?,
        })
    }

    fn id(&mut self) -> Parsed<Id> {
        if let Some(id) = self.tokens.variant(&[Id::CanCopy, Id::FirstTask, Id::EndTask]) {
            return Ok(id);
        }
        let along = match self.tokens.take() {
            "Thread" => Id::Thread,
            "Block" => Id::Block,
            "BlockSize" => Id::BlockSize,
            "GridSize" => Id::GridSize,
            _ => return self.tokens.refuse("a kernel's id"),
        };
        self.in_parentheses(Self::number).map(along)
    }
}
