//! Expressions other than calls and control flow.

use std::rc::Rc;

use quote::ToTokens;
use syn::{BinOp, Expr, Lit, UnOp};

use super::infer::Class;
use super::traits::Obligation;
use super::{Checker, env};
use crate::front::extent::Extent;
use crate::front::program::Structure;
use crate::front::tree::{Kind, Literal, Node, Operator, Pattern, Statement};
use crate::front::types::{Head, Mutability, Prim, Type};
use crate::ir::Ty;

/// How many `Deref`s a field, an index, a method or a coercion may be behind.
pub const MAX_DEREFS: usize = 12;

impl Checker<'_> {
    pub(super) fn expr(&mut self, expr: &Expr) -> Node {
        self.expr_for(expr, None)
    }

    pub(super) fn expr_as(&mut self, expr: &Expr, want: &Type) -> Node {
        self.expr_for(expr, Some(want))
    }

    /// An expression, coerced to `want`.
    pub(super) fn expr_for(&mut self, expr: &Expr, want: Option<&Type>) -> Node {
        let outer = self.at;
        self.at = self.is_annotated.then(|| Extent::of_expr(expr));
        let node = self.uncoerced(expr, want);
        let node = self.coerce_for(node, want);
        self.at = outer;
        node
    }

    fn uncoerced(&mut self, expr: &Expr, want: Option<&Type>) -> Node {
        match expr {
            Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => {
                self.uncoerced(expr, want)
            }
            Expr::Lit(it) => self.literal(&it.lit, false),
            Expr::Path(it) => self.path(it.qself.as_ref(), &it.path),
            Expr::Unary(it) => self.unary(&it.op, &it.expr),
            Expr::Binary(it) => self.binary(it),
            Expr::Cast(it) => self.cast(it),
            Expr::Assign(it) => self.assign(it),
            Expr::Reference(it) => self.reference(it, want),
            Expr::Field(it) => self.field(it),
            Expr::Index(it) => self.index(it),
            Expr::Tuple(it) => self.tuple(it, want),
            Expr::Array(it) => self.array(it.elems.iter(), want.map(|want| self.infer.shallow(want)).as_ref()),
            Expr::Repeat(it) => {
                let (element, len) = (self.expr(&it.expr), self.infer.const_argument(&self.env, &it.len));
                let ty = Type::new(Head::Array, [self.type_of(&element), len]);
                self.node(Kind::Repeat(element), ty)
            }
            Expr::Range(it) => self.range(it),
            Expr::Struct(it) => self.struct_literal(it, want),
            Expr::Call(it) => self.call(it, want),
            Expr::MethodCall(it) => self.method_call(it, want),
            Expr::Macro(it) => self.macro_call(&it.mac, want),
            Expr::Closure(it) => self.closure(it, want),
            Expr::Block(it) => self.labelled(it, want),
            Expr::Unsafe(syn::ExprUnsafe { block, .. }) | Expr::Const(syn::ExprConst { block, .. }) => {
                self.block(block, want)
            }
            Expr::If(it) => self.if_else(it, want),
            Expr::Match(it) => self.match_arms(it, want),
            Expr::ForLoop(it) => self.for_loop(it),
            Expr::While(it) => self.while_loop(it),
            Expr::Loop(it) => self.forever(it, want),
            Expr::Break(it) => self.leave_loop(it.label.as_ref(), it.expr.as_deref(), false),
            Expr::Continue(it) => self.leave_loop(it.label.as_ref(), None, true),
            Expr::Return(it) => self.leave_function(it.expr.as_deref()),
            Expr::Try(it) => self.propagate(&it.expr),
            other => {
                self.scan(other.to_token_stream(), true);
                self.unknown("a kernel cannot run this kind of expression", &[])
            }
        }
    }

    pub(super) fn bits(&mut self, bits: u128, ty: impl Into<Type>) -> Node {
        self.node(Kind::Literal(Literal::Bits(bits)), ty.into())
    }

    pub(super) fn literal(&mut self, literal: &Lit, negated: bool) -> Node {
        let (byte, suffix) = (Prim::Plain(Ty::U8), Prim::named(literal.suffix()));
        let (digits, class) = match literal {
            Lit::Int(it) if suffix.is_none_or(Prim::is_int) => (it.base10_digits(), Class::Integer),
            Lit::Int(it) => (it.base10_digits(), Class::Float),
            Lit::Float(it) => (it.base10_digits(), Class::Float),
            Lit::Bool(it) => return self.bits(it.value.into(), Prim::BOOL),
            Lit::Byte(it) => return self.bits(it.value().into(), byte),
            Lit::Char(it) => return self.bits(u32::from(it.value()).into(), Prim::Char),
            Lit::Str(it) => {
                return self.node(
                    Kind::Literal(Literal::Text(it.value().into())),
                    Type::reference(Mutability::Shared, Head::Str.into()),
                );
            }
            Lit::ByteStr(it) => {
                let bytes: Vec<_> = it.value().into_iter().map(|value| self.bits(value.into(), byte)).collect();
                let array = self.array_of(bytes, byte.into());
                return self.borrow(Mutability::Shared, array);
            }
            _ => return self.unknown("a kernel cannot use this kind of literal", &[]),
        };
        let (digits, negated) = digits.strip_prefix('-').map_or((digits, negated), |digits| (digits, !negated));
        let ty = suffix.map_or_else(|| self.infer.literal(class), Type::from);
        match digits.parse::<u128>() {
            Ok(value) if class == Class::Integer => self.bits(if negated { value.wrapping_neg() } else { value }, ty),
            _ => self.node(Kind::Literal(Literal::Float(format!("{}{digits}", if negated { "-" } else { "" }))), ty),
        }
    }

    pub(super) fn borrow(&mut self, mutability: Mutability, place: Node) -> Node {
        if mutability == Mutability::Unique {
            self.note_change(&place);
        }
        let ty = Type::reference(mutability, self.type_of(&place));
        self.node(Kind::Borrow(mutability, place), ty)
    }

    fn reference(&mut self, expr: &syn::ExprReference, want: Option<&Type>) -> Node {
        let inner = want.map(|want| self.infer.shallow(&self.infer.peeled(want)));
        let place = match &*expr.expr {
            Expr::Closure(closure) => self.closure(closure, inner.as_ref()),
            Expr::Array(array) => self.array(array.elems.iter(), inner.as_ref()),
            other => self.expr(other),
        };
        self.borrow(Mutability::of(&expr.mutability), place)
    }

    /// Whether nothing can be said about the members of a type.
    pub(super) fn is_opaque(&mut self, ty: &Type) -> bool {
        let mut ty = self.settled(ty);
        while ty.is_ref() {
            ty = self.settled(&ty.arg(0));
        }
        ty.is_unknown() || self.infer.class(&ty) == Some(Class::Any)
    }

    /// The type behind a reference or a `Deref`, or an array as a slice.
    pub(super) fn behind(&mut self, ty: &Type) -> Option<Type> {
        let ty = self.settled(ty);
        match self.program.structure(&ty) {
            Structure::Pointer(_) => Some(ty.arg(0)),
            Structure::Vector | Structure::Array => Some(Type::new(Head::Slice, [ty.arg(0)])),
            _ if ty.adt().is_none_or(|adt| self.program.is_library(adt.scope())) => None,
            _ => self.overloaded("Deref", vec![ty], "Target"),
        }
    }

    /// An associated type of one of std's traits, if that may be implemented.
    fn overloaded(&mut self, name: &str, args: Vec<Type>, result: &str) -> Option<Type> {
        let goal = self.infer.library_goal(name, args).filter(|goal| self.infer.may_implement(goal))?;
        let ty = self.infer.projection(goal, result);
        self.infer.solve();
        Some(ty)
    }

    pub(super) fn dereference(&mut self, base: &Node) -> Option<Node> {
        let target = self.behind(&self.type_of(base))?;
        Some(self.node(Kind::Deref(base.clone()), target))
    }

    /// The first thing that `find` makes of an expression, or of what is behind it.
    pub(super) fn search<T>(
        &mut self,
        base: &Node,
        mut find: impl FnMut(&mut Self, &Node, &Type) -> Option<T>,
    ) -> Option<T> {
        let mut base = base.clone();
        for _ in 0..MAX_DEREFS {
            let ty = self.settled(&self.type_of(&base));
            if let Some(found) = find(self, &base, &ty) {
                return Some(found);
            }
            base = self.dereference(&base)?;
        }
        None
    }

    fn unary(&mut self, operator: &UnOp, operand: &Expr) -> Node {
        if let (UnOp::Neg(_), Expr::Lit(literal)) = (operator, operand) {
            return self.literal(&literal.lit, true);
        }
        let operand = self.expr(operand);
        let (name, kind): (_, fn(Node) -> Kind) = match operator {
            UnOp::Neg(_) => ("Neg", Kind::Negate),
            UnOp::Not(_) => ("Not", Kind::Not),
            _ => return self.dereference(&operand).unwrap_or_else(|| self.not_understood("`*`", &[operand])),
        };
        let ty = self.type_of(&operand);
        let result = match self.is_opaque(&ty) {
            true => None,
            false => Some(self.infer.peeled(&ty))
                .filter(|it| self.infer.is_primitive(it))
                .or_else(|| self.overloaded(name, vec![ty], "Output")),
        };
        match result {
            Some(result) => self.node(kind(operand), result),
            None => self.not_understood("this operator", &[operand]),
        }
    }

    /// For something that does not apply to the first operand, as far as its type is known.
    pub(super) fn not_understood(&mut self, what: &str, operands: &[Node]) -> Node {
        let ty = self.infer.resolved(&self.type_of(&operands[0]));
        let name = self.program.describe(ty.peeled());
        let reason = match ty.peeled().head() {
            Some(Head::Unknown) => {
                let cause = self.cause(&operands[0]).map_or_else(String::new, |cause| format!(", since {cause}"));
                format!(
                    "{what} is used on a value whose type could not be worked out{cause}; write the type in its `let`"
                )
            }
            _ if name.contains("dyn ") => {
                format!("a kernel cannot tell which type is behind `{name}`; use an enum of those types instead")
            }
            Some(Head::Foreign(_)) => {
                format!("kernels do not have {what} for `{name}`, so only code outside the loop can use it")
            }
            Some(Head::Param(_)) => self.program.why_opaque(ty.peeled()),
            _ => format!("kernels do not have {what} for `{name}`"),
        };
        self.unknown(self.program.doubt_about(&ty).unwrap_or(reason), operands)
    }

    /// Why the value that a variable was given is not understood.
    fn cause(&self, node: &Node) -> Option<String> {
        match &node.kind {
            Kind::Local(local) => self.cause(self.outline.values.get(local)?),
            Kind::Unknown(reason) => Some(reason.split("; ").next()?.rsplit(", since ").next()?.to_owned()),
            _ => None,
        }
    }

    fn binary(&mut self, expr: &syn::ExprBinary) -> Node {
        let Some((operator, assigns)) = operator(&expr.op) else {
            let truth = Type::from(Prim::BOOL);
            let (left, right) = (self.expr_as(&expr.left, &truth), self.expr_as(&expr.right, &truth));
            let is_or = matches!(expr.op, BinOp::Or(_));
            let decided = self.bits(is_or.into(), Prim::BOOL);
            return self
                .node(if is_or { Kind::If(left, decided, right) } else { Kind::If(left, right, decided) }, truth);
        };
        let (left, right) = (self.expr(&expr.left), self.expr(&expr.right));
        if !operator.is_comparison() {
            [&left, &right].into_iter().skip(assigns.into()).for_each(|operand| self.note_move(operand));
        }
        if !assigns {
            return self.operation(operator, left, right);
        }
        self.note_change(&left);
        self.infer.oblige(Obligation::Operator(operator, self.type_of(&left), self.type_of(&right), None));
        self.node(Kind::Update(operator, left, right), Type::unit())
    }

    pub(super) fn operation(&mut self, operator: Operator, left: Node, right: Node) -> Node {
        let result = if operator.is_comparison() { Prim::BOOL.into() } else { self.infer.fresh() };
        self.infer.oblige(Obligation::Operator(
            operator,
            self.type_of(&left),
            self.type_of(&right),
            Some(result.clone()),
        ));
        self.node(Kind::Binary(operator, left, right), result)
    }

    fn cast(&mut self, expr: &syn::ExprCast) -> Node {
        let to = self.lower(&expr.ty);
        if self.infer.shallow(&to).is_ref() {
            let coerced = self.expr_as(&expr.expr, &to);
            return self.sequence(vec![Statement::Expr(coerced)], true, to);
        }
        let operand = self.expr(&expr.expr);
        // A literal takes the type that it is cast to, if it can.
        if is_literal(&operand) {
            let is_char = self.infer.shallow(&to).prim() == Some(Prim::Char);
            self.infer.unify(&self.type_of(&operand), &if is_char { Prim::Plain(Ty::U8).into() } else { to.clone() });
        }
        self.node(Kind::Cast(operand), to)
    }

    fn assign(&mut self, expr: &syn::ExprAssign) -> Node {
        if !matches!(*expr.left, Expr::Tuple(_) | Expr::Array(_) | Expr::Infer(_)) {
            let place = self.expr(&expr.left);
            let value = self.expr_as(&expr.right, &self.type_of(&place));
            return self.assignment(place, value);
        }
        let (value, mut statements) = (self.expr(&expr.right), Vec::new());
        let pattern = Rc::new(self.destructure(&expr.left, self.type_of(&value), &mut statements));
        statements.insert(0, Statement::Let { pattern, value: Some(value), otherwise: None });
        self.sequence(statements, false, Type::unit())
    }

    fn assignment(&mut self, place: Node, value: Node) -> Node {
        self.note_change(&place);
        self.node(Kind::Assign(place, value), Type::unit())
    }

    /// The pattern for the left side of a destructuring assignment. Adds an assignment for each place in it.
    fn destructure(&mut self, left: &Expr, ty: Type, out: &mut Vec<Statement>) -> Pattern {
        match left {
            Expr::Infer(_) => Pattern::Any,
            Expr::Tuple(tuple) => {
                let parts: Vec<_> = tuple.elems.iter().map(|_| self.infer.fresh()).collect();
                let fits = self.infer.unify(&ty, &Type::new(Head::Tuple, parts.clone()));
                let parts = tuple
                    .elems
                    .iter()
                    .zip(parts)
                    .map(|(part, ty)| self.destructure(part, ty, out))
                    .enumerate()
                    .collect();
                if fits {
                    Pattern::Compound(None, parts)
                } else {
                    Pattern::Unknown("this assignment is not understood".into())
                }
            }
            Expr::Array(array) => {
                let element = self.settled(&ty).arg(0);
                Pattern::Slice(
                    array.elems.iter().map(|part| self.destructure(part, element.clone(), out)).collect(),
                    None,
                    Vec::new(),
                )
            }
            _ => {
                let ((pattern, value), place) = (self.temporary(ty), self.expr(left));
                let value = self.coerce(value, &self.type_of(&place));
                out.push(Statement::Expr(self.assignment(place, value)));
                pattern
            }
        }
    }

    fn field(&mut self, expr: &syn::ExprField) -> Node {
        let (base, name) = (self.expr(&expr.base), member_name(&expr.member));
        let found = self.search(&base, |this, base, ty| {
            let fields = this.infer.field_types(ty, None);
            let position = fields.iter().position(|field| field.name == name)?;
            let is_visible = this.program.is_field_visible(ty, &name, this.env.scope);
            is_visible.then(|| this.node(Kind::Field(base.clone(), position), fields[position].ty.clone()))
        });
        let is_struct = self.infer.resolved(&self.type_of(&base)).peeled().adt().is_some();
        self.program.looks_invalid.update(|seen| seen || found.is_none() && is_struct);
        found.unwrap_or_else(|| self.not_understood(&format!("the field `{name}`"), &[base]))
    }

    fn index(&mut self, expr: &syn::ExprIndex) -> Node {
        let (base, index) = (self.expr(&expr.expr), self.expr(&expr.index));
        let subscript = self.type_of(&index);
        let is_number =
            self.is_opaque(&subscript) && self.infer.is_tainted(&subscript) || self.infer.is_primitive(&subscript);
        let found = self.search(&base, |this, base, ty| {
            let element = match ty.head()? {
                Head::Slice if is_number && this.infer.unify(&subscript, &Prim::Usize.into()) => ty.arg(0),
                Head::Slice | Head::Adt(_) => {
                    this.overloaded("Index", vec![ty.clone(), subscript.clone()], "Output")?
                }
                _ => return None,
            };
            Some(this.node(Kind::Index(base.clone(), index.clone()), element))
        });
        let is_other_number =
            self.infer.is_primitive(&subscript) && self.infer.shallow(&subscript).prim() != Some(Prim::Usize);
        let is_known = !self.is_opaque(&self.type_of(&base));
        self.program.looks_invalid.update(|seen| seen || found.is_none() && is_other_number && is_known);
        found.unwrap_or_else(|| self.not_understood("this kind of indexing", &[base, index]))
    }

    fn tuple(&mut self, tuple: &syn::ExprTuple, want: Option<&Type>) -> Node {
        let want = want.map(|want| self.infer.shallow(want)).filter(|want| want.head() == Some(Head::Tuple));
        let part = |(k, part)| self.expr_for(part, want.as_ref().and_then(|want| want.args().get(k)));
        let parts: Vec<_> = tuple.elems.iter().enumerate().map(part).collect();
        parts.iter().for_each(|part| self.note_move(part));
        let ty = Type::new(Head::Tuple, parts.iter().map(|part| self.type_of(part)));
        self.compound(ty, None, parts)
    }

    pub(super) fn compound(&mut self, ty: Type, variant: Option<usize>, parts: Vec<Node>) -> Node {
        self.node(Kind::Compound { variant, fields: parts.into_iter().enumerate().collect(), base: None }, ty)
    }

    /// An array with these elements, which are coerced to those of `want` if that is a sequence.
    pub(super) fn array<'e>(&mut self, elements: impl Iterator<Item = &'e Expr>, want: Option<&Type>) -> Node {
        let is_sequence = |want: &&Type| matches!(want.head(), Some(Head::Array | Head::Slice));
        let element = want.filter(is_sequence).map_or_else(|| self.infer.fresh(), |want| want.arg(0));
        let elements = elements.map(|it| self.expr_as(it, &element)).collect();
        self.array_of(elements, element)
    }

    fn array_of(&mut self, elements: Vec<Node>, element: Type) -> Node {
        let ty = Type::new(Head::Array, [element, Head::Value(elements.len() as u128).into()]);
        self.node(Kind::Array(elements), ty)
    }

    fn range(&mut self, range: &syn::ExprRange) -> Node {
        let closed = matches!(range.limits, syn::RangeLimits::Closed(_));
        let name = match (range.start.is_some(), range.end.is_some(), closed) {
            (true, true, false) => "Range",
            (true, true, true) => "RangeInclusive",
            (true, false, _) => "RangeFrom",
            (false, true, false) => "RangeTo",
            (false, true, true) => "RangeToInclusive",
            (false, false, _) => "RangeFull",
        };
        let limit = self.infer.fresh();
        let mut parts: Vec<_> = range.start.iter().chain(&range.end).map(|it| self.expr_as(it, &limit)).collect();
        let ty = self.program.library_type(name, (!parts.is_empty()).then_some(limit));
        if name == "RangeInclusive" {
            parts.push(self.bits(0, Prim::BOOL));
        }
        self.compound(ty, None, parts)
    }

    fn struct_literal(&mut self, expr: &syn::ExprStruct, want: Option<&Type>) -> Node {
        let (ty, variant) = match self.record_path(expr.qself.as_ref(), &expr.path) {
            Ok(found) => found,
            Err(reason) => {
                let parts: Vec<_> =
                    expr.fields.iter().map(|it| &it.expr).chain(expr.rest.as_deref()).map(|it| self.expr(it)).collect();
                return self.unknown(reason, &parts);
            }
        };
        self.expect(&ty, want);
        let declared = self.infer.field_types(&ty, variant);
        let field = |field: &syn::FieldValue| {
            let name = member_name(&field.member);
            let position = declared.iter().position(|it| it.name == name).unwrap_or(usize::MAX);
            (position, self.expr_for(&field.expr, declared.get(position).map(|it| &it.ty)))
        };
        let fields = expr.fields.iter().map(field).collect();
        let base = expr.rest.as_ref().map(|rest| self.expr_as(rest, &ty));
        self.node(Kind::Compound { variant, fields, base }, ty)
    }
}

pub fn member_name(member: &syn::Member) -> String {
    match member {
        syn::Member::Named(name) => env::name(name),
        syn::Member::Unnamed(index) => index.index.to_string(),
    }
}

/// Whether rustc would pass the type of a cast on to a literal in the operand.
fn is_literal(node: &Node) -> bool {
    match &node.kind {
        Kind::Literal(_) => true,
        Kind::Negate(inner) | Kind::Not(inner) => is_literal(inner),
        Kind::Block(block) => {
            block.has_value && matches!(block.statements.last(), Some(Statement::Expr(last)) if is_literal(last))
        }
        _ => false,
    }
}

/// The operator and whether it assigns, unless it is `&&` or `||`.
fn operator(token: &BinOp) -> Option<(Operator, bool)> {
    macro_rules! table {
        ($($name:ident $($assigning:ident)?),*) => {
            match token {
                $(BinOp::$name(_) => Some((Operator::$name, false)),
                $(BinOp::$assigning(_) => Some((Operator::$name, true)),)?)*
                _ => None,
            }
        };
    }
    table!(Add AddAssign, Sub SubAssign, Mul MulAssign, Div DivAssign, Rem RemAssign, BitAnd BitAndAssign,
        BitOr BitOrAssign, BitXor BitXorAssign, Shl ShlAssign, Shr ShrAssign, Eq, Ne, Lt, Le, Gt, Ge)
}
