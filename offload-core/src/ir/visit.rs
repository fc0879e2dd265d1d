//! Walking and rewriting the IR.

use super::{Access, ArrayId, BinOp, Block, CheckKind, Expr, Label, Region, Stmt, Ty, Var};
use std::collections::{BTreeSet, HashMap};

impl Expr {
    pub fn children(&self) -> &[Expr] {
        match self {
            Expr::Const(..) | Expr::Var(_) => &[],
            Expr::Load(access) => &access.index,
            Expr::Unary(_, a) | Expr::Cast(_, a) | Expr::Bitcast(_, a) => std::slice::from_ref(a),
            Expr::Binary(_, operands) => &operands[..],
            Expr::Select(operands) | Expr::Fma(operands) => &operands[..],
        }
    }

    /// Calls `f` on this expression and all within it, outermost first.
    pub fn visit<'a>(&'a self, f: &mut dyn FnMut(&'a Expr)) {
        f(self);
        for child in self.children() {
            child.visit(f);
        }
    }

    pub fn any(&self, test: &dyn Fn(&Expr) -> bool) -> bool {
        test(self) || self.children().iter().any(|child| child.any(test))
    }

    pub fn uses(&self, test: &dyn Fn(Var) -> bool) -> bool {
        self.any(&|e| matches!(e, Expr::Var(var) if test(*var)))
    }

    /// The conditions of which this is the conjunction.
    pub fn conjuncts(&self) -> Vec<&Expr> {
        match self {
            Expr::Binary(BinOp::And, both) if self.ty() == Ty::Bool => both.iter().flat_map(Expr::conjuncts).collect(),
            &Expr::TRUE => Vec::new(),
            _ => vec![self],
        }
    }

    pub fn mentions(&self, var: Var) -> bool {
        self.uses(&|used| used == var)
    }

    pub fn nodes(&self) -> usize {
        1 + self.children().iter().map(Expr::nodes).sum::<usize>()
    }

    pub fn loads(&self) -> bool {
        self.any(&|e| matches!(e, Expr::Load(_)))
    }

    /// A copy in which `f` has replaced the outermost expressions that it answers for, with constants folded.
    pub fn replace(&self, f: &mut dyn FnMut(&Expr) -> Option<Expr>) -> Expr {
        if let Some(replacement) = f(self) {
            return replacement;
        }
        match self {
            Expr::Const(..) | Expr::Var(_) => self.clone(),
            Expr::Load(access) => {
                Expr::Load(Access { index: access.index.iter().map(|e| e.replace(f)).collect(), ..*access })
            }
            Expr::Unary(op, a) => Expr::unary(*op, a.replace(f)),
            Expr::Cast(ty, a) => a.replace(f).cast(*ty),
            Expr::Bitcast(ty, a) => a.replace(f).bitcast(*ty),
            Expr::Binary(op, e) => Expr::binary(*op, e[0].replace(f), e[1].replace(f)),
            Expr::Select(e) => Expr::select(e[0].replace(f), e[1].replace(f), e[2].replace(f)),
            Expr::Fma(e) => Expr::Fma(Box::new([e[0].replace(f), e[1].replace(f), e[2].replace(f)])),
        }
    }

    pub fn substitute(&self, values: &HashMap<Var, Expr>) -> Expr {
        self.replace(&mut |e| if let Expr::Var(var) = e { values.get(var).cloned() } else { None })
    }
}

/// Writes the shared and the mutable form of an accessor from one text.
macro_rules! parts {
    ($exprs:ident, $blocks:ident, $iter:ident, $($mutable:tt)?) => {
        /// The expressions of this statement, without those of the statements within it.
        pub fn $exprs(&$($mutable)? self) -> Vec<&$($mutable)? Expr> {
            match self {
                Stmt::Let(_, e) | Stmt::Assign(_, e, _) | Stmt::If(e, ..) | Stmt::Teams(e, _) | Stmt::Prefetch(e) => vec![e],
                Stmt::Store(access, e) | Stmt::Update(_, access, e) | Stmt::Copy(access, e) => access.index.$iter().chain([e]).collect(),
                Stmt::For(l) => vec![&$($mutable)? l.start, &$($mutable)? l.end, &$($mutable)? l.step],
                Stmt::Check(check) => [&$($mutable)? check.cond].into_iter().chain(check.args.$iter()).collect(),
                Stmt::Fail(_, words) => words.$iter().collect(),
                Stmt::Ready(_, ends) => ends.$iter().collect(),
                Stmt::Launch(k) => k.grid.$iter().chain(k.block.$iter()).chain([&$($mutable)? k.work]).collect(),
                _ => Vec::new(),
            }
        }

        pub fn $blocks(&$($mutable)? self) -> Vec<&$($mutable)? Block> {
            match self {
                Stmt::If(_, yes, no) => vec![yes, no],
                Stmt::For(l) => vec![&$($mutable)? l.body],
                Stmt::Launch(kernel) => vec![&$($mutable)? kernel.body],
                Stmt::Loop(body, ..) | Stmt::Scope(_, body) | Stmt::Unit(body) | Stmt::Lanes(_, _, body) | Stmt::Teams(_, body) => vec![body],
                _ => Vec::new(),
            }
        }
    };
}

impl Stmt {
    parts!(exprs, blocks, iter,);
    parts!(exprs_mut, blocks_mut, iter_mut, mut);

    /// The variable that this statement itself brings into being.
    pub fn declares(&self) -> Option<Var> {
        match self {
            Stmt::Let(var, _) | Stmt::Lanes(var, ..) => Some(*var),
            Stmt::For(l) => Some(l.var),
            _ => None,
        }
    }

    pub fn stores(&self) -> Option<&Access> {
        if let Stmt::Store(access, _) | Stmt::Update(_, access, _) | Stmt::Copy(access, _) = self {
            Some(access)
        } else {
            None
        }
    }

    pub fn is_loop(&self) -> bool {
        matches!(self, Stmt::For(_) | Stmt::Loop(..))
    }

    pub fn is_check(&self) -> bool {
        matches!(self, Stmt::Check(_))
    }

    pub fn is_poll(&self) -> bool {
        matches!(self, Stmt::Check(check) if check.kind == CheckKind::Poll)
    }

    /// Whether this statement itself may keep those after it from running.
    pub fn may_stop(&self) -> bool {
        matches!(self, Stmt::Check(_) | Stmt::Break(..))
    }

    /// This statement as a block, for the functions below.
    pub fn alone(&self) -> &[Stmt] {
        std::slice::from_ref(self)
    }
}

/// Calls `f` on every statement, outermost first.
pub fn each<'a>(block: &'a [Stmt], f: &mut dyn FnMut(&'a Stmt)) {
    for stmt in block {
        f(stmt);
        for inner in stmt.blocks() {
            each(inner, f);
        }
    }
}

pub fn each_mut(block: &mut [Stmt], f: &mut dyn FnMut(&mut Stmt)) {
    for stmt in block {
        f(stmt);
        for inner in stmt.blocks_mut() {
            each_mut(inner, f);
        }
    }
}

pub fn any(block: &[Stmt], test: &dyn Fn(&Stmt) -> bool) -> bool {
    block.iter().any(|stmt| test(stmt) || stmt.blocks().into_iter().any(|inner| any(inner, test)))
}

pub fn each_expr<'a>(block: &'a [Stmt], f: &mut dyn FnMut(&'a Expr)) {
    each(block, &mut |stmt| stmt.exprs().into_iter().for_each(|e| e.visit(f)));
}

/// Calls `f` on every access, with whether it writes.
pub fn each_access<'a>(block: &'a [Stmt], f: &mut dyn FnMut(&'a Access, bool)) {
    each(block, &mut |stmt| own_accesses(stmt, f));
}

/// Like `each_access`, without the statements within `stmt`.
pub fn own_accesses<'a>(stmt: &'a Stmt, f: &mut dyn FnMut(&'a Access, bool)) {
    for expr in stmt.exprs() {
        expr.visit(&mut |e| {
            if let Expr::Load(access) = e {
                f(access, false);
            }
        });
    }
    stmt.stores().into_iter().for_each(|access| f(access, true));
}

/// Replaces each statement, innermost first, by what `f` appends.
pub fn flat_map(block: Block, f: &mut dyn FnMut(Stmt, &mut Block)) -> Block {
    let mut out = Vec::with_capacity(block.len());
    for mut stmt in block {
        for inner in stmt.blocks_mut() {
            *inner = flat_map(std::mem::take(inner), f);
        }
        f(stmt, &mut out);
    }
    out
}

pub fn replace(block: &mut [Stmt], f: &mut dyn FnMut(&Expr) -> Option<Expr>) {
    each_mut(block, &mut |stmt| stmt.exprs_mut().into_iter().for_each(|e| *e = e.replace(f)));
}

/// Replaces the first expression of each pair by the second.
pub fn replace_all(block: &mut [Stmt], pairs: &[(Expr, Expr)]) {
    replace(block, &mut |e| pairs.iter().find(|(old, _)| old == e).map(|(_, new)| new.clone()));
}

pub fn substitute(block: &mut [Stmt], values: &HashMap<Var, Expr>) {
    each_mut(block, &mut |stmt| stmt.exprs_mut().into_iter().for_each(|e| *e = e.substitute(values)));
}

/// Lets `f` change every access, loads and stores alike.
pub fn map_accesses(block: &mut [Stmt], f: &mut dyn FnMut(&mut Access)) {
    fn in_expr(expr: &Expr, f: &mut dyn FnMut(&mut Access)) -> Expr {
        expr.replace(&mut |e| {
            let Expr::Load(access) = e else { return None };
            let mut access = Access { index: access.index.iter().map(|e| in_expr(e, f)).collect(), ..*access };
            f(&mut access);
            Some(Expr::Load(access))
        })
    }
    each_mut(block, &mut |stmt| {
        stmt.exprs_mut().into_iter().for_each(|e| *e = in_expr(e, f));
        if let Stmt::Store(access, _) | Stmt::Update(_, access, _) | Stmt::Copy(access, _) = stmt {
            f(access);
        }
    });
}

/// Renames variables wherever they are declared, assigned or read.
pub fn rename(block: &mut [Stmt], names: &HashMap<Var, Var>) {
    replace(block, &mut |e| if let Expr::Var(var) = e { names.get(var).map(|&new| new.into()) } else { None });
    each_mut(block, &mut |stmt| {
        let var = match stmt {
            Stmt::Let(var, _) | Stmt::Assign(var, ..) | Stmt::Lanes(var, ..) => var,
            Stmt::For(l) => &mut l.var,
            _ => return,
        };
        *var = *names.get(var).unwrap_or(var);
    });
}

/// A new name for each variable that `block` declares.
pub fn fresh_names(region: &mut Region, block: &[Stmt]) -> HashMap<Var, Var> {
    let declared = Effects::of(block).declared;
    declared.into_iter().map(|var| (var, region.new_var(region.var_name(var).to_owned(), var.ty))).collect()
}

/// Renames the variables that `block` declares, so that it can stand beside a copy of itself.
pub fn freshen(region: &mut Region, block: &mut [Stmt]) {
    let names = fresh_names(region, block);
    rename(block, &names);
}

/// `block` after the declaration of a new variable, which stands for `var` in it. Unlike a `Let` of `var` itself, this
/// may be in the scope of another.
pub fn with_value(region: &mut Region, var: Var, value: Expr, mut block: Block) -> Block {
    let own = region.new_var(region.var_name(var).to_owned(), var.ty);
    rename(&mut block, &[(var, own)].into());
    block.insert(0, Stmt::Let(own, value));
    block
}

/// What a block touches.
#[derive(Default)]
pub struct Effects {
    pub declared: BTreeSet<Var>,
    pub read: BTreeSet<Var>,
    pub assigned: BTreeSet<Var>,
    pub allocated: BTreeSet<ArrayId>,
    pub loaded: BTreeSet<ArrayId>,
    pub stored: BTreeSet<ArrayId>,
}

impl Effects {
    pub fn of(block: &[Stmt]) -> Effects {
        let mut effects = Effects::default();
        each(block, &mut |stmt| {
            effects.declared.extend(stmt.declares());
            effects.stored.extend(stmt.stores().map(|access| access.array));
            match stmt {
                Stmt::Assign(var, ..) => drop(effects.assigned.insert(*var)),
                Stmt::Alloc(array) => drop(effects.allocated.insert(*array)),
                Stmt::Launch(kernel) => effects.declared.extend(kernel.ids.iter().map(|id| id.0)),
                _ => {}
            }
            stmt.exprs().into_iter().for_each(|e| effects.add(e));
        });
        effects
    }

    pub fn add(&mut self, expr: &Expr) {
        expr.visit(&mut |e| match e {
            Expr::Var(var) => drop(self.read.insert(*var)),
            Expr::Load(access) => drop(self.loaded.insert(access.array)),
            _ => {}
        });
    }

    /// The variables from outside that are read or assigned.
    pub fn free(&self) -> impl Iterator<Item = Var> {
        self.read.union(&self.assigned).copied().filter(|var| !self.declared.contains(var))
    }

    /// The variables from outside that are assigned.
    pub fn carried(&self) -> impl Iterator<Item = Var> {
        self.assigned.difference(&self.declared).copied()
    }

    /// The arrays from outside that are stored to.
    pub fn changed(&self) -> impl Iterator<Item = ArrayId> {
        self.stored.difference(&self.allocated).copied()
    }

    pub fn arrays(&self) -> impl Iterator<Item = ArrayId> {
        self.loaded.union(&self.stored).copied()
    }
}

/// The first `Break` that leaves `block`.
pub fn escape(block: &[Stmt]) -> Option<&Stmt> {
    let mut inside: Vec<Label> = Vec::new();
    let mut found = None;
    each(block, &mut |stmt| match stmt {
        Stmt::Scope(label, _) => inside.push(*label),
        Stmt::Break(label, _) if !inside.contains(label) => found = found.or(Some(stmt)),
        _ => {}
    });
    found
}

/// The variables that `block` uses where it has not declared them. Unlike `Effects::free`, this follows scopes.
pub fn free(block: &[Stmt]) -> BTreeSet<Var> {
    let mut free = BTreeSet::new();
    for stmt in block.iter().rev() {
        let own = stmt.declares();
        let mut effects = Effects::default();
        stmt.exprs().into_iter().for_each(|e| effects.add(e));
        if let Some(var) = own.filter(|_| stmt.blocks().is_empty()) {
            free.remove(&var);
        }
        free.extend(stmt.blocks().into_iter().flat_map(|inner| self::free(inner)).filter(|&var| Some(var) != own));
        free.extend(effects.read);
        if let Stmt::Assign(var, ..) = stmt {
            free.insert(*var);
        }
    }
    free
}

/// How many loops deep `block` is.
pub fn depth(block: &[Stmt]) -> usize {
    let inner = |stmt: &Stmt| stmt.blocks().into_iter().map(|b| depth(b)).max().unwrap_or(0);
    block.iter().map(|stmt| inner(stmt) + usize::from(stmt.is_loop())).max().unwrap_or(0)
}
