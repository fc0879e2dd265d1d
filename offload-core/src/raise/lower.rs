//! From the tree over terms to the IR's statements.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::Raiser;
use super::facts::Conditions;
use super::layout::Field;
use super::object::{Home, ObjectId};
use super::signs::{Signed, Signs, is_signless};
use super::term::{self, Sign, Term, with_sign};
use super::tree::{self, Element, Loop, Node, Variable};
use crate::ir::{
    Access, Array, ArrayId, BinOp, Block, Check, CheckKind, Expr, For, Label, Origin, Region, Site, Stmt, Storage, Ty,
    UnOp, Var,
};

pub struct RegionBuilder<'r, 'a> {
    pub raiser: &'r mut Raiser<'a>,
    pub region: Region,
    signs: Signs,
    /// What stands for each term that is in scope, and the order in which they came.
    values: HashMap<Term, Expr>,
    order: Vec<Term>,
    pub inputs: BTreeMap<Term, Var>,
    variables: HashMap<Variable, Var>,
    /// What each variable is known to hold, so that it need not be assigned that.
    held: HashMap<Variable, Term>,
    labels: HashMap<u32, Label>,
    /// In the order of the region's arrays, whose storage and layout are left open.
    pub arrays: Vec<(ObjectId, Field)>,
    /// The loops around the statement at hand, and for each object those around all its births and accesses.
    loops: Vec<Label>,
    homes: BTreeMap<ObjectId, (Vec<Label>, bool)>,
    /// The objects that are only used in a loop which renews them first.
    renewals: Vec<(ObjectId, Label)>,
    pub incidental: Vec<Var>,
    /// What stands for each address, which must turn out not to be needed.
    pub addresses: HashMap<Term, Var>,
}

impl<'r, 'a> RegionBuilder<'r, 'a> {
    pub fn new(raiser: &'r mut Raiser<'a>, body: &[Node], results: &[Term]) -> RegionBuilder<'r, 'a> {
        let (region, signs) = (Region::default(), raiser.signs(body, results));

        let (values, order, inputs, variables, held, labels, arrays, loops, homes, renewals, incidental) =
            Default::default();
        RegionBuilder {
            raiser,
            region,
            signs,
            values,
            order,
            inputs,
            variables,
            held,
            labels,
            arrays,
            loops,
            homes,
            renewals,
            incidental,
            addresses: HashMap::new(),
        }
    }

    fn know(&mut self, term: Term, value: Expr) -> Expr {
        self.order.push(term);
        self.values.entry(term).insert_entry(value).get().clone()
    }

    fn typed(&mut self, term: Term, ty: Ty, out: &mut Block) -> Expr {
        self.expr(term, out).cast(ty)
    }

    /// A term of inputs as one expression.
    pub fn closed(&mut self, term: Term) -> Expr {
        let (mut lets, outer) = (Vec::new(), (std::mem::take(&mut self.values), std::mem::take(&mut self.order)));
        let value = self.expr(term, &mut lets);
        (self.values, self.order) = outer;
        let mut known = HashMap::new();
        for stmt in lets {
            known.extend(stmt.declares().map(|var| (var, stmt.exprs()[0].substitute(&known))));
        }
        value.substitute(&known)
    }

    pub fn expr(&mut self, term: Term, out: &mut Block) -> Expr {
        if let Some(known) = self.values.get(&term) {
            return known.clone();
        }
        let term::Info { node, ty, age, .. } = self.raiser.terms[term];
        let own = if ty.is_int() { self.signs.type_of(Signed::Term(term), ty) } else { ty };
        let value = match node {
            term::TermNode::Const(bits) => return Expr::Const(ty, bits),
            term::TermNode::Undefined | term::TermNode::Base(ObjectId::WILD, _) => return Expr::Const(ty, 0),
            term::TermNode::Base(object, _) if self.raiser.terms.numbers.contains_key(&object) => {
                return self.expr(self.raiser.terms.numbers[&object], out);
            }
            term::TermNode::Base(..) => {
                return (*self.addresses.entry(term).or_insert_with(|| self.region.new_var("", Ty::U64))).into();
            }
            term::TermNode::Atom(_) => {
                assert!(age == 0, "a value is used outside its scope");
                let name = self.raiser.input_name(term);
                return (*self
                    .inputs
                    .entry(term)
                    .or_insert_with(|| self.region.new_var(name, self.signs.fixed[&term])))
                .into();
            }
            term::TermNode::Unary(UnOp::Not, a) if ty == Ty::Bool => match self.expr(a, out) {
                Expr::Binary(BinOp::Eq, sides) => return Expr::Binary(BinOp::Ne, sides),
                Expr::Binary(op @ (BinOp::Lt | BinOp::Gt), sides) if sides[0].ty().is_int() => {
                    return Expr::Binary(if op == BinOp::Lt { BinOp::Ge } else { BinOp::Le }, sides);
                }
                other => return !other,
            },
            term::TermNode::Unary(op @ (UnOp::FromHalf | UnOp::ToHalf), a) => {
                Expr::unary(op, self.typed(a, ty, out)).cast(own)
            }
            term::TermNode::Unary(op, a) => {
                Expr::unary(op, self.typed(a, if op == UnOp::Abs { with_sign(ty, Sign::Signed) } else { own }, out))
            }
            term::TermNode::Binary(op, sign, a, b) => {
                let operand = self.raiser.terms[a].ty;
                let operand = if is_signless(op) {
                    self.signs.type_of(Signed::Term(term), operand)
                } else {
                    with_sign(operand, sign)
                };
                let (x, y) = (self.typed(a, operand, out), self.typed(b, operand, out));
                match (op, self.raiser.terms.signed(b)) {
                    (BinOp::Add, Some(by @ ..0)) if by != i128::MIN => x - Expr::int(operand, -by),
                    (BinOp::Lt, _) if matches!(x, Expr::Const(..)) => return Expr::binary(BinOp::Gt, y, x),
                    // A test is cheap, and the back end reads it best where it is used.
                    _ if ty != self.raiser.terms[a].ty => return Expr::binary(op, x, y),
                    _ => Expr::binary(op, x, y),
                }
            }
            term::TermNode::Cast(sign, a) => match self.raiser.terms[a].ty {
                Ty::Bool if sign == Sign::Signed => Expr::unary(UnOp::Neg, self.expr(a, out).cast(Ty::I8)).cast(own),
                from if from.is_float() => self.expr(a, out).cast(with_sign(ty, sign)),
                from if ty.is_int() && ty.bits() < from.bits() => self.expr(a, out).cast(own),
                from => self.typed(a, with_sign(from, sign), out).cast(own),
            },
            term::TermNode::Bitcast(a) => self.expr(a, out).bitcast(own),
            term::TermNode::Select(cond, a, b) => {
                Expr::select(self.expr(cond, out), self.typed(a, own, out), self.typed(b, own, out))
            }
            term::TermNode::Fma(a, b, c) => Expr::Fma(Box::new([a, b, c].map(|it| self.expr(it, out)))),
        };
        let value = self.region.bind(out, value);
        self.know(term, value)
    }

    fn note_use(&mut self, object: ObjectId, is_birth: bool) {
        let (around, is_born) = self.homes.entry(object).or_insert_with(|| (self.loops.clone(), false));
        around.truncate(around.iter().zip(&self.loops).take_while(|(a, b)| a == b).count());
        *is_born |= is_birth;
        self.renewals.retain(|(renewed, label)| *renewed != object || self.loops.contains(label));
    }

    fn access(&mut self, element: &Element, origin: Origin, out: &mut Block) -> Access {
        let key = (element.object, element.field);
        let position = self.arrays.iter().position(|known| *known == key).unwrap_or_else(|| {
            let ty = if self.raiser.is_typed(element) {
                key.1.ty
            } else {
                self.signs.type_of(Signed::Array(key.0, key.1), key.1.ty)
            };
            self.region.new_array(Array::dense("", ty, Storage::Local, Vec::new()));
            self.arrays.push(key);
            self.arrays.len() - 1
        });
        self.note_use(element.object, false);
        self.note_use(self.raiser.outermost_holder(element.object), false);
        let index = Vec::from_iter(element.index.iter().map(|&it| self.expr(it, out)));
        Access { origin, ..self.region.element(ArrayId(position as u32), index) }
    }

    fn variable(&mut self, variable: Variable) -> Var {
        let info = &self.raiser.run.variables[variable.0 as usize];
        *self
            .variables
            .entry(variable)
            .or_insert_with(|| self.region.new_var(&info.name, self.signs.type_of(Signed::Variable(variable), info.ty)))
    }

    /// An assignment that keeps the old value unless a condition holds becomes an `if`, as the user wrote it. Searches
    /// for the best item and appends are recognised in that form.
    fn assign(&mut self, moves: &[(Variable, Term)], origin: Origin, out: &mut Block) {
        let mut moves =
            Vec::from_iter(moves.iter().map(|&(variable, value)| (self.raiser.representative(variable), value)));
        moves.retain(|(variable, value)| {
            self.held.get(variable) != Some(value) && !self.raiser.terms.is_undefined(*value)
        });
        let terms = &mut self.raiser.terms;
        let condition = |(variable, value): &(Variable, Term)| match (terms[*value].node, self.held.get(variable)) {
            (term::TermNode::Select(cond, _, b), Some(&old)) if b == old => Some(cond),
            (term::TermNode::Select(cond, a, _), Some(&old)) if a == old => Some(terms.not(cond)),
            _ => None,
        };
        let Some(cond) = moves.iter().find_map(condition) else {
            for (variable, value) in moves {
                let var = self.variable(variable);
                let value = (value, self.typed(value, var.ty, out));
                out.push(Stmt::Assign(var, value.1, self.raiser.run.carried.get(&value.0).copied().unwrap_or(origin)));
                self.held.insert(variable, value.0);
            }
            return;
        };
        let [taken, other] = [cond, terms.not(cond)].map(|cond| {
            let mut facts = Conditions::default();
            facts.assume(terms, cond);
            facts
        });
        let is_kept = |&(variable, value): &(Variable, Term)| {
            self.held.get(&variable).is_some_and(|&old| other.arm(terms, value) == old)
        };
        let (within, rest): (Vec<_>, Vec<_>) = moves.into_iter().partition(is_kept);
        assert!(!within.is_empty(), "a condition decides its own choice");
        let inner = Vec::from_iter(within.iter().map(|&(variable, value)| (variable, taken.arm(terms, value))));
        let test = self.expr(cond, out);
        let body = self.scoped(|this, out| this.assign(&inner, origin, out));
        out.push(Stmt::when(test, body));
        self.held.extend(within);
        self.assign(&rest, origin, out);
    }

    fn scoped(&mut self, lower: impl FnOnce(&mut Self, &mut Block)) -> Block {
        let (outer, mut block) = (self.order.len(), Vec::new());
        lower(self, &mut block);
        self.order.drain(outer..).for_each(|term| _ = self.values.remove(&term));
        block
    }

    fn inner(&mut self, nodes: &[Node]) -> Block {
        self.scoped(|this, out| this.block(nodes, out))
    }

    fn forget_assigned(&mut self, nodes: &[Node]) {
        let mut assigned = HashSet::new();
        tree::each(nodes, &mut |node| match node {
            Node::Assign(moves, _) => assigned.extend(moves.iter().map(|it| it.0)),
            Node::Jump { moves, .. } => assigned.extend(self.raiser.run.moves[*moves].iter().map(|it| it.0)),
            Node::Declare(variable, ..) => _ = assigned.insert(*variable),
            _ => {}
        });
        assigned.into_iter().for_each(|variable| _ = self.held.remove(&self.raiser.representative(variable)));
    }

    pub fn block(&mut self, nodes: &[Node], out: &mut Block) {
        for node in nodes {
            match node {
                Node::Value(term) => _ = self.expr(*term, out),
                Node::Read(atom, variable) => {
                    let variable = self.raiser.representative(*variable);
                    let var = self.variable(variable);
                    let copy = self.region.declare(out, var.into());
                    self.know(*atom, copy.into());
                    self.held.insert(variable, *atom);
                }
                Node::Load(atom, element, origin) => {
                    let access = self.access(element, *origin, out);
                    let value = self.region.bind(out, Expr::Load(access));
                    self.know(*atom, value);
                }
                Node::Store(element, value, origin) => {
                    let access = self.access(element, *origin, out);
                    let value = self.typed(*value, access.ty, out);
                    out.push(Stmt::Store(access, value));
                }
                Node::Declare(variable, value, _) if self.raiser.representative(*variable) == *variable => {
                    let var = self.variable(*variable);
                    let first = self.typed(*value, var.ty, out);
                    out.push(Stmt::Let(var, first));
                    self.held.insert(*variable, *value);
                }
                Node::Declare(variable, value, true) => self.assign(&[(*variable, *value)], Origin::default(), out),
                Node::Declare(..) => {}
                Node::Assign(moves, origin) => self.assign(moves, *origin, out),
                Node::If(cond, yes, no, _) => {
                    let (test, before) = (self.expr(*cond, out), self.held.clone());
                    let [first, second] = [yes, no].map(|side| {
                        self.held = before.clone();
                        let block = self.inner(side);
                        let goes_on = !matches!(block.last(), Some(Stmt::Break(..)));
                        (block, goes_on.then(|| std::mem::take(&mut self.held)))
                    });
                    self.held = match (first.1, second.1) {
                        (Some(a), Some(b)) => {
                            a.into_iter().filter(|(variable, value)| b.get(variable) == Some(value)).collect()
                        }
                        (a, b) => a.or(b).unwrap_or_default(),
                    };
                    out.push(Stmt::If(test, first.0, second.0));
                }
                Node::Scope(label, body, _) => {
                    let (own, before) = (self.region.new_label(), self.held.clone());
                    self.labels.insert(*label, own);
                    let block = self.inner(body);
                    out.push(Stmt::Scope(own, block));
                    self.held = before;
                    self.forget_assigned(body);
                }
                Node::Jump { label, moves, origin } => {
                    self.assign(&self.raiser.run.moves[*moves].clone(), *origin, out);
                    out.push(Stmt::Break(self.labels[label], *origin));
                }
                Node::Loop(repeated) => self.repeat(repeated, out),
                Node::Check { cond, kind, site, args, origin } => {
                    let cond = self.expr(*cond, out);
                    let bits = |it: &Term| {
                        let value = self.expr(*it, out);
                        let ty = Ty::int(value.ty().bits().max(8), false);
                        if value.ty().is_float() { value.bitcast(ty) } else { value.cast(ty) }
                    };
                    let args = args.iter().map(bits).collect();
                    // LLVM computes a sum and then tests it, and the IR has it the other way round.
                    let is_tested = |last: &mut Stmt| matches!(last, Stmt::Let(var, Expr::Binary(..)) if *kind == CheckKind::Overflow && !cond.uses(&|it| it == *var));
                    let arithmetic = out.pop_if(is_tested);
                    out.extend(
                        [Stmt::Check(Check { cond, kind: *kind, site: Site(*site), args, origin: *origin })]
                            .into_iter()
                            .chain(arithmetic),
                    );
                }
                Node::Birth(object) => self.note_use(*object, true),
                Node::Renewal(object) => {
                    let is_unused = !self.arrays.iter().any(|array| array.0 == *object);
                    self.renewals.extend(self.loops.last().filter(|_| is_unused).map(|label| (*object, *label)));
                }
            }
        }
    }

    fn repeat(&mut self, repeated: &Loop, out: &mut Block) {
        let counted = repeated.range.as_ref().map(|range| {
            let var = self.region.new_var(&range.name, self.signs.fixed[&range.counter]);
            let (start, end) = (self.typed(range.start, var.ty, out), self.typed(range.end, var.ty, out));
            self.know(range.counter, var.into());
            self.incidental.extend(repeated.is_incidental.then_some(var));
            For {
                inclusive: range.inclusive,
                hints: repeated.hints,
                ..For::new(var, start, end, Vec::new(), repeated.origin)
            }
        });
        self.forget_assigned(&repeated.body);
        // The scope marks the body as the place for its arrays.
        let (label, before) = (self.region.new_label(), self.held.clone());
        self.loops.push(label);
        let body = vec![Stmt::Scope(label, self.inner(&repeated.body))];
        self.loops.pop();
        self.held = before;
        out.push(match counted {
            Some(counted) => For { body, ..counted }.into(),
            None => Stmt::Loop(body, repeated.hints, repeated.origin),
        });
    }

    /// Whether a variable may hold enums, whose unused parts Rust copies although nothing has written them.
    fn may_have_gaps(&self, id: ObjectId) -> bool {
        let fields = Vec::from_iter(self.arrays.iter().filter(|it| it.0 == id).map(|it| it.1));
        matches!(self.raiser.objects[id].home, Home::Stack)
            && fields.len() > 1
            && fields.iter().any(|it| !it.ty.is_float())
    }

    /// Zeroes the arrays of such variables, so that no kernel reads a byte that nothing has written.
    pub fn clear_gaps(&mut self, block: &mut Block) {
        block.iter_mut().flat_map(Stmt::blocks_mut).for_each(|inner| self.clear_gaps(inner));
        for at in (0..block.len()).rev() {
            if let Stmt::Alloc(array) = block[at]
                && self.arrays.get(array.0 as usize).is_some_and(|it| self.may_have_gaps(it.0))
                && !crate::simplify::overwrites_first(&self.region, &block[at..], array)
            {
                let clearing = self.region.clear(array);
                self.incidental.push(clearing.var);
                block.insert(at + 1, clearing.into());
            }
        }
    }

    /// Declares each local array in the innermost loop that holds all of its life.
    pub fn allocate(&self, body: &mut Block) {
        let mut allocations: HashMap<Option<Label>, Block> = HashMap::new();
        for ((id, _), number) in self.arrays.clone().into_iter().zip(0..) {
            if self.region.array(ArrayId(number)).storage != Storage::Local {
                continue;
            }

            let (object, (around, is_born)) =
                (&self.raiser.objects[id], &self.homes[&self.raiser.outermost_holder(id)]);
            let is_brief = *is_born && !(object.outlasts_iteration && matches!(object.home, Home::Stack));
            let renewed = self.renewals.iter().find(|it| it.0 == id).map(|it| it.1);
            allocations
                .entry(renewed.or(around.last().copied().filter(|_| is_brief)))
                .or_default()
                .push(Stmt::Alloc(ArrayId(number)));
        }
        crate::ir::visit::each_mut(body, &mut |stmt| {
            if let Stmt::Scope(label, inner) = stmt {
                inner.splice(0..0, allocations.remove(&Some(*label)).unwrap_or_default());
            }
        });
        body.splice(0..0, allocations.remove(&None).unwrap_or_default());
    }
}

impl Conditions {
    /// The arm of a choice that is taken here, as it was written.
    fn arm(&self, terms: &mut term::Terms, value: Term) -> Term {
        match terms[value].node {
            term::TermNode::Select(cond, a, b) => {
                self.decide(terms, cond).map_or(value, |holds| if holds { a } else { b })
            }
            _ => self.refine(terms, value),
        }
    }
}
