//! isl's code generator, with its output copied into plain Rust trees.

use super::ffi::{Ctx, Kept, functions, handles};
use super::sets::{PwAff, Relation, Set, Val, as_context, pw_text, set_text};
use std::cell::RefCell;
use std::collections::hash_map::{Entry, HashMap};

#[derive(Clone, Debug)]
pub enum Formula {
    Int(i128),
    Name(String),
    Op(Op, Vec<Formula>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    And,
    Or,
    Max,
    Min,
    Neg,
    Add,
    Sub,
    Mul,
    /// A division whose rounding does not matter.
    Div,
    FloorDiv,
    /// A remainder whose sign does not matter.
    Rem,
    Select,
    Eq,
    Le,
    Lt,
    Ge,
    Gt,
    Call,
}

#[derive(Debug)]
pub enum Ast {
    /// `for (name = start; cond; name += step)`, where `cond` is `name < end` or `name <= end`.
    For {
        name: Formula,
        start: Formula,
        cond: Formula,
        step: Formula,
        body: Vec<Ast>,
    },
    If(Formula, Vec<Ast>, Vec<Ast>),
    /// A call of a statement's name on its coordinates.
    Statement(Formula),
}

handles! {
    Build: isl_ast_build_copy, isl_ast_build_free;
    Node: isl_ast_node_copy, isl_ast_node_free;
    Nodes: isl_ast_node_list_copy, isl_ast_node_list_free;
    AstExpr: isl_ast_expr_copy, isl_ast_expr_free;
    Id: isl_id_copy, isl_id_free;
}

functions! {
    fn set_atomic_upper_bound = isl_options_set_ast_build_atomic_upper_bound(ctx: Ctx, on: i32) -> Option<i32>;
    fn set_detect_min_max = isl_options_set_ast_build_detect_min_max(ctx: Ctx, on: i32) -> Option<i32>;
    fn build_new = isl_ast_build_from_context(context: Set) -> Build;
    fn build_condition = isl_ast_build_expr_from_set(build: &'a Build, set: Set) -> AstExpr;
    fn build_value = isl_ast_build_expr_from_pw_aff(build: &'a Build, f: PwAff) -> AstExpr;
    fn build_loops = isl_ast_build_node_from_schedule_map(build: &'a Build, schedule: Relation) -> Node;

    fn expr_kind = isl_ast_expr_get_type(expr: &'a AstExpr) -> Option<i32>;
    fn expr_op = isl_ast_expr_op_get_type(expr: &'a AstExpr) -> Option<i32>;
    fn expr_arity = isl_ast_expr_op_get_n_arg(expr: &'a AstExpr) -> Option<i32>;
    fn expr_arg = isl_ast_expr_op_get_arg(expr: &'a AstExpr, position: i32) -> AstExpr;
    fn expr_id = isl_ast_expr_id_get_id(expr: &'a AstExpr) -> Id;
    fn expr_int = isl_ast_expr_int_get_val(expr: &'a AstExpr) -> Val;
    fn id_name = isl_id_get_name(id: &'a Id) -> Kept;

    fn node_kind = isl_ast_node_get_type(node: &'a Node) -> Option<i32>;
    fn for_name = isl_ast_node_for_get_iterator(node: &'a Node) -> AstExpr;
    fn for_start = isl_ast_node_for_get_init(node: &'a Node) -> AstExpr;
    fn for_cond = isl_ast_node_for_get_cond(node: &'a Node) -> AstExpr;
    fn for_step = isl_ast_node_for_get_inc(node: &'a Node) -> AstExpr;
    fn for_body = isl_ast_node_for_get_body(node: &'a Node) -> Node;
    fn if_cond = isl_ast_node_if_get_cond(node: &'a Node) -> AstExpr;
    fn if_then = isl_ast_node_if_get_then_node(node: &'a Node) -> Node;
    fn if_has_else = isl_ast_node_if_has_else_node(node: &'a Node) -> Option<i32>;
    fn if_else = isl_ast_node_if_get_else_node(node: &'a Node) -> Node;
    fn block_children = isl_ast_node_block_get_children(node: &'a Node) -> Nodes;
    fn user_expr = isl_ast_node_user_get_expr(node: &'a Node) -> AstExpr;
    fn nodes_len = isl_ast_node_list_size(list: &'a Nodes) -> Option<i32>;
    fn nodes_at = isl_ast_node_list_get_at(list: &'a Nodes, position: i32) -> Node;
}

/// `enum isl_ast_expr_op_type`, in order.
const OPS: [Op; 23] = {
    use Op::*;
    [
        And, And, Or, Or, Max, Min, Neg, Add, Sub, Mul, Div, FloorDiv, Div, Rem, Rem, Select, Select, Eq, Le, Lt, Ge,
        Gt, Call,
    ]
};

fn build(context: &Set) -> Build {
    set_atomic_upper_bound(Ctx, 1);
    set_detect_min_max(Ctx, 1);
    build_new(as_context(context))
}

fn term(expr: AstExpr) -> Option<Formula> {
    match expr_kind(&expr)? {
        0 => {
            let args = (0..expr_arity(&expr)?).map(|at| term(expr_arg(&expr, at))).collect::<Option<_>>()?;
            Some(Formula::Op(*OPS.get(expr_op(&expr)? as usize)?, args))
        }
        1 => id_name(&expr_id(&expr)).0.map(Formula::Name),
        _ => expr_int(&expr).get().map(Formula::Int),
    }
}

fn nodes(node: Node) -> Option<Vec<Ast>> {
    let ast = match node_kind(&node)? {
        1 => Ast::For {
            name: term(for_name(&node))?,
            start: term(for_start(&node))?,
            cond: term(for_cond(&node))?,
            step: term(for_step(&node))?,
            body: nodes(for_body(&node))?,
        },
        2 => {
            let otherwise = if if_has_else(&node)? == 1 { nodes(if_else(&node))? } else { Vec::new() };
            Ast::If(term(if_cond(&node))?, nodes(if_then(&node))?, otherwise)
        }
        3 => {
            let list = block_children(&node);
            let parts = (0..nodes_len(&list)?).map(|at| nodes(nodes_at(&list, at))).collect::<Option<Vec<_>>>()?;
            return Some(parts.into_iter().flatten().collect());
        }
        5 => Ast::Statement(term(user_expr(&node))?),
        _ => return None,
    };
    Some(vec![ast])
}

/// Builds expressions for sets and functions. That is slow, and the same few are asked for again and again.
#[derive(Default)]
pub struct Formulas(RefCell<HashMap<[String; 2], Formula>>);

impl Formulas {
    /// A test for membership that is right within `context`.
    pub fn condition(&self, set: &Set, context: &Set) -> Option<Formula> {
        self.remembered([set_text(set)?, set_text(context)?], || {
            let set = set.given(context);
            if set.is_surely_empty() {
                return Some(Formula::Int(0));
            }
            let aligned = context.and(&Set::new(&set.names(), "true"));
            term(build_condition(&build(&aligned), set))
        })
    }

    /// An expression that is right where the function has a value within `context`.
    pub fn value(&self, f: &PwAff, context: &Set) -> Option<Formula> {
        self.remembered([pw_text(f)?, set_text(context)?], || {
            let domain = f.domain().and(context);
            if domain.is_surely_empty() {
                return Some(Formula::Int(0));
            }
            term(build_value(&build(&domain), f.clone()))
        })
    }

    fn remembered(&self, key: [String; 2], find: impl FnOnce() -> Option<Formula>) -> Option<Formula> {
        Some(match self.0.borrow_mut().entry(key) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => new.insert(find()?).clone(),
        })
    }
}

impl Relation {
    /// Loops that run the statements of `{ statement[..] -> [time] }` in order, within `context`.
    pub fn loops(&self, context: &Set) -> Option<Vec<Ast>> {
        nodes(build_loops(&build(context), self.clone()))
    }
}
