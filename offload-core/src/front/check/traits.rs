//! Selecting impls, and the obligations that wait for more to be known.

use syn::{GenericArgument, PathArguments};

use super::env::{Env, name};
use super::infer::{Class, Inference};
use crate::front::program::Outcome;
use crate::front::tree::Operator;
use crate::front::types::{Head, Instance, Prim, Type};
use crate::source::{Def, ItemId, ItemKind, Namespace, Syntax};

/// A trait with its arguments, `Self` first.
#[derive(Clone)]
pub struct Goal {
    pub item: ItemId,
    pub args: Vec<Type>,
}

#[derive(Clone)]
pub enum Obligation {
    /// With the values of some associated types.
    Implements(Goal, Vec<(String, Type)>),
    /// The left operand, the right one and the result. An assigning operator has no result.
    Operator(Operator, Type, Type, Option<Type>),
    /// The type that a function hides behind `impl Trait`.
    Reveal(Instance, Type),
}

pub enum Selection {
    Impl(ItemId),
    /// The trait's own members serve.
    Derived,
    Ambiguous,
    Missing(String),
}

impl Obligation {
    fn types(&self) -> Vec<Type> {
        match self {
            Obligation::Implements(goal, values) => {
                goal.args.iter().chain(values.iter().map(|it| &it.1)).cloned().collect()
            }
            Obligation::Operator(_, left, right, result) => [left, right].into_iter().chain(result).cloned().collect(),
            Obligation::Reveal(instance, ty) => instance.args.iter().chain([ty]).cloned().collect(),
        }
    }
}

impl Inference<'_> {
    /// `this: path`, for the first `len` segments, if the trait is known.
    pub fn goal(&mut self, env: &Env, this: &Type, path: &syn::Path, len: usize) -> Option<Goal> {
        let Def::Item(item) = self.resolve(env, path, len, Namespace::Type).ok().filter(|it| it.rest == 0)?.def else {
            return None;
        };
        let written =
            &path.segments.get(len - 1).filter(|_| self.program.source.kind(item) == ItemKind::Trait)?.arguments;
        Some(Goal { item, args: self.arguments(env, item, vec![this.clone()], written)? })
    }

    pub fn library_goal(&mut self, name: &str, args: Vec<Type>) -> Option<Goal> {
        Some(Goal { item: self.program.library.item(name)?, args })
    }

    /// Learns what a bound says about a type and about its own arguments.
    pub fn require_bound(&mut self, env: &Env, this: &Type, bound: &syn::Path) {
        if let Some(callable) = self.callable_bound(env, bound) {
            self.unify(&self.peeled(this), &callable);
        } else if let Some(PathArguments::AngleBracketed(written)) = bound.segments.last().map(|last| &last.arguments)
            && let Some(goal) = self.goal(env, this, bound, bound.segments.len())
        {
            let value = |argument: &GenericArgument| match argument {
                GenericArgument::AssocType(it) => Some((name(&it.ident), self.lower(env, &it.ty))),
                _ => None,
            };
            let values = written.args.iter().filter_map(value).collect();
            self.obligations.push(Obligation::Implements(goal, values));
        }
    }

    /// Learns from the bounds of an item and of its impl.
    pub fn require_bounds(&mut self, env: &Env) {
        let declarations = env.declarations.iter().filter(|it| !matches!(it.syntax, Syntax::Trait(_)));
        for (ty, bound) in declarations.flat_map(|it| &it.bounds) {
            if bound.path.segments.last().is_some_and(|last| !last.arguments.is_none()) {
                let this = self.lower(env, ty);
                self.require_bound(env, &this, &bound.path);
            }
        }
    }

    /// The traits that the bounds in force promise for a type, with their supertraits.
    pub fn bounds_on(&mut self, env: &Env, this: &Type) -> Vec<Goal> {
        let is_this = |infer: &Self, name: &str| {
            env.param(name).is_some_and(|ty| {
                ty == this || infer.open_variables(ty).is_empty() && infer.resolved(ty) == infer.resolved(this)
            })
        };
        let mut goals = Vec::new();
        if let Some(owner) = env.owner.filter(|_| is_this(self, "Self")) {
            goals.extend(self.own_goal(env, owner));
        }
        for (ty, bound) in env.declarations.iter().flat_map(|it| &it.bounds) {
            if matches!(ty, syn::Type::Path(ty) if ty.path.get_ident().is_some_and(|it| is_this(self, &name(it)))) {
                goals.extend(self.descend(|infer| infer.goal(env, this, &bound.path, bound.path.segments.len())));
            }
        }
        let mut next = 0;
        while let Some(goal) = goals.get(next).cloned().filter(|_| next < 64) {
            if let Ok(env) = self.env_of(goal.item, &goal.args) {
                let is_super =
                    |(ty, _): &&(syn::Type, _)| matches!(ty, syn::Type::Path(ty) if ty.path.is_ident("Self"));
                for (_, bound) in env.declarations.iter().flat_map(|it| &it.bounds).filter(is_super) {
                    goals.extend(self.descend(|infer| infer.goal(&env, this, &bound.path, bound.path.segments.len())));
                }
            }
            next += 1;
        }
        goals
    }

    /// What an impl implements, or a trait for its own `Self`.
    fn own_goal(&mut self, env: &Env, owner: ItemId) -> Option<Goal> {
        let declaration = env.declarations.first()?;
        match &declaration.syntax {
            Syntax::Impl(header) => {
                let path = &header.trait_.as_ref()?.1;
                self.descend(|this| {
                    this.goal(
                        &Env { scope: owner.scope(), ..env.clone() },
                        env.param("Self")?,
                        path,
                        path.segments.len(),
                    )
                })
            }
            _ => Some(Goal {
                item: owner,
                args: env.params.iter().take(declaration.generics.len() + 1).map(|it| it.1.clone()).collect(),
            }),
        }
    }

    /// Makes the impl serve the goal, and gives its environment and arguments.
    pub fn apply_impl(&mut self, imp: ItemId, goal: &Goal) -> Option<(Env, Vec<Type>)> {
        let args = self.fresh_args(imp).ok()?;
        let env = self.env_of(imp, &args).ok()?;
        if !self.matches_self(env.param("Self")?, &goal.args[0]) {
            return None;
        }
        let own = self.own_goal(&env, imp).filter(|own| own.item == goal.item)?;
        let fits = own.args.iter().zip(&goal.args).skip(1).all(|(a, b)| self.matches_self(a, b));
        (fits && self.may_meet_bounds(&env)).then_some((env, args))
    }

    /// Like unification, but an impl for a type that is not understood is not one for a type that is.
    pub fn matches_self(&mut self, declared: &Type, actual: &Type) -> bool {
        let is_open = |ty: &Type| self.head(ty).is_none() && self.class(ty) == Some(Class::Any);
        let (a, b) = (self.shallow(declared), self.shallow(actual));
        if a.head() == b.head() && a.head().is_some() && !a.is_unknown() {
            return a.args().len() == b.args().len()
                && a.args().iter().zip(b.args()).all(|(a, b)| self.matches_self(a, b));
        }
        (is_open(declared) || is_open(actual) || a == b || !(a.is_unknown() || b.is_unknown()))
            && self.unify(declared, actual)
    }

    /// Whether no bound of the first declaration of an environment is known to fail.
    pub fn may_meet_bounds(&mut self, env: &Env) -> bool {
        env.declarations.first().into_iter().flat_map(|it| &it.bounds).all(|(ty, bound)| {
            let this = self.lower(env, ty);
            let goal = self.goal(env, &this, &bound.path, bound.path.segments.len());
            goal.is_none_or(|goal| self.may_implement(&goal))
        })
    }

    pub fn may_implement(&mut self, goal: &Goal) -> bool {
        let (this, class) = (self.shallow(&goal.args[0]), self.class(&goal.args[0]));
        let is = |wanted: Class, test: fn(Prim) -> bool| class == Some(wanted) || this.prim().is_some_and(test);
        match self.program.library_name(goal.item).as_deref() {
            _ if class == Some(Class::Any) => true,
            Some("Primitive") => self.is_primitive(&this),
            Some("Integer") => is(Class::Integer, Prim::is_int),
            Some("Signed") => is(Class::Integer, |prim| prim.ty().is_signed()),
            Some("Unsigned") => is(Class::Integer, |prim| prim.is_int() && !prim.ty().is_signed()),
            Some("Float") => is(Class::Float, |prim| prim.ty().is_float()),
            Some("Number") => self.is_primitive(&this) && !matches!(this.prim(), Some(Prim::BOOL | Prim::Char)),
            Some("Ordinal") => self.is_primitive(&this) && !is(Class::Float, |prim| prim.ty().is_float()),
            _ => self.descend(|infer| Some(infer.select(goal))).is_some_and(|it| !matches!(it, Selection::Missing(_))),
        }
    }

    pub fn select(&mut self, goal: &Goal) -> Selection {
        let (program, this) = (self.program, self.shallow(&goal.args[0]));
        if self.class(&this) == Some(Class::Any) {
            return Selection::Ambiguous;
        }
        // The orphan rule leaves the user no impl of std's traits for std's types, which saves reading their crate.
        let is_open = goal.args.iter().any(|arg| !self.open_variables(arg).is_empty());
        let is_users = |ty: &Type| ty.is_unknown() || ty.adt().is_some_and(|adt| program.library_name(adt).is_none());
        let may_be_users = |arg: &Type| {
            self.class(&self.peeled(arg)) == Some(Class::Any) || is_users(&self.shallow(&self.peeled(arg)))
        };
        let has_users = goal.args.iter().any(may_be_users);
        let mut impls = program.impls_of(goal.item, has_users);
        impls.retain(|&imp| program.may_be_for(imp, this.head()));
        let unreadable = impls.iter().find_map(|&imp| program.declaration(imp).err());
        impls.retain(|&imp| self.probe(|infer| infer.apply_impl(imp, goal).is_some()));
        let name = program.source.name(goal.item);
        let hidden = || {
            this.adt()
                .filter(|_| is_users(&this))
                .and_then(|adt| program.source.hidden_impl(&Def::Item(adt), &name).err())
        };
        match impls[..] {
            [] if self.is_derived(goal.item, &this) => Selection::Derived,
            [] if matches!(this.head(), Some(Head::Param(_))) => Selection::Missing(program.why_opaque(&this)),
            [] => Selection::Missing(unreadable.or_else(|| hidden().map(|why| why.to_string())).unwrap_or_else(|| {
                format!("kernels have no `{name}` for `{}`", program.describe(&self.resolved(&this)))
            })),
            [only] if !is_open || !has_users || goal.args.len() == 1 || unreadable.is_none() && hidden().is_none() => {
                Selection::Impl(only)
            }
            // Only the library's impls overlap, and they then agree.
            [first, ..] if !is_open => Selection::Impl(first),
            _ => Selection::Ambiguous,
        }
    }

    fn is_derived(&self, item: ItemId, this: &Type) -> bool {
        let Some(name) = self.program.library_name(item) else { return false };
        let is_structural = matches!(name.as_str(), "Clone" | "Default" | "PartialEq" | "PartialOrd" | "Ord");
        match this.head() {
            Some(Head::Adt(adt)) => is_structural && self.program.derives(adt, &name),
            Some(Head::Tuple) => is_structural,
            Some(Head::Callable) => name == "Clone",
            Some(Head::Array) => name == "Default",
            _ => self.is_primitive(this) && matches!(name.as_str(), "Clone" | "Default"),
        }
    }

    /// Adds an obligation, unless it can be met at once.
    pub fn oblige(&mut self, obligation: Obligation) {
        if !self.discharge(&obligation) {
            self.obligations.push(obligation);
        }
    }

    /// Works on the obligations until none can be taken further.
    pub fn solve(&mut self) {
        for _ in 0..256 {
            let mut progress = false;
            for obligation in std::mem::take(&mut self.obligations) {
                if self.discharge(&obligation) {
                    progress = true;
                } else {
                    self.obligations.push(obligation);
                }
            }
            if !progress {
                return;
            }
        }
    }

    /// Gives up on an obligation, so that nothing is concluded from its absence.
    fn abandon(&mut self, obligation: &Obligation) -> bool {
        obligation.types().iter().for_each(|ty| self.taint(ty));
        true
    }

    fn discharge(&mut self, obligation: &Obligation) -> bool {
        match obligation {
            Obligation::Implements(goal, values) => match self.select(goal) {
                Selection::Ambiguous => false,
                Selection::Derived => {
                    goal.args.iter().all(|arg| self.unify(arg, &goal.args[0])) || self.abandon(obligation)
                }
                Selection::Impl(imp) => self.confirm(imp, goal, values).is_some() || self.abandon(obligation),
                Selection::Missing(_) => self.abandon(obligation),
            },
            Obligation::Operator(operator, left, right, result) => {
                self.operator(obligation, *operator, (left, right), result.as_ref())
            }
            Obligation::Reveal(instance, _) if instance.args.iter().any(|arg| !self.open_variables(arg).is_empty()) => {
                false
            }
            Obligation::Reveal(Instance { item, args }, ty) => {
                let instance = Instance { item: *item, args: args.iter().map(|arg| self.resolved(arg)).collect() };
                let body = self.program.resolve(instance).and_then(|instance| self.program.body(&instance));
                body.is_ok_and(|body| self.unify(ty, body.ty(body.value.ty))) || self.abandon(obligation)
            }
        }
    }

    fn confirm(&mut self, imp: ItemId, goal: &Goal, values: &[(String, Type)]) -> Option<()> {
        let (env, _) = self.apply_impl(imp, goal)?;
        self.require_bounds(&env);
        for (name, ty) in values {
            let Some(member) = self.program.source.member(imp, name).ok()? else {
                // It belongs to a supertrait.
                let mut inherited = self.bounds_on(&env, env.param("Self")?).into_iter();
                let owner = inherited
                    .find(|it| self.program.source.member(it.item, name).is_ok_and(|found| found.is_some()))?;
                self.obligations.extend(
                    (owner.item != goal.item).then(|| Obligation::Implements(owner, vec![(name.clone(), ty.clone())])),
                );
                continue;
            };
            let Syntax::Alias { ty: Some(value), .. } = &self.program.declaration(member).ok()?.syntax else {
                return None;
            };
            let value = self.lower(&env, value);
            self.unify(ty, &value).then_some(())?;
        }
        Some(())
    }

    fn operator(
        &mut self,
        obligation: &Obligation,
        operator: Operator,
        (left, right): (&Type, &Type),
        result: Option<&Type>,
    ) -> bool {
        let (a, b) = (self.peeled(left), self.peeled(right));
        let is_open = |ty| self.class(ty) == Some(Class::Any);
        let is_comparison = operator.is_comparison();
        if self.is_primitive(&a) && (self.is_primitive(&b) || is_comparison && is_open(&b)) {
            let agree = operator.is_shift() || self.unify(&a, &b);
            self.program.looks_invalid.update(|seen| seen || !agree);
            return agree && result.is_none_or(|result| is_comparison || self.unify(result, &a))
                || self.abandon(obligation);
        }
        if is_open(&a) || self.is_primitive(&a) && is_open(&b) {
            return false;
        }
        let args = if is_comparison { vec![a, b] } else { vec![left.clone(), right.clone()] };
        let values = result.filter(|_| !is_comparison).map(|result| ("Output".to_owned(), result.clone()));
        let goal = self.library_goal(&operator.overload(result.is_none()).0, args);
        self.obligations.extend(goal.map(|goal| Obligation::Implements(goal, values.into_iter().collect())));
        true
    }

    /// An obligation that is still open passes a doubt about one of its types on to the others.
    pub fn spread_taint(&mut self) {
        let mut pending = self.obligations.clone();
        while let Some(at) = pending.iter().position(|it| it.types().iter().any(|ty| self.is_tainted(ty))) {
            self.abandon(&pending.swap_remove(at));
        }
    }

    /// Takes an operand of unknown type to have that of the other, if that is a number. Says whether there was one.
    pub fn guess_operands(&mut self) -> bool {
        self.obligations.clone().iter().any(|obligation| {
            let Obligation::Operator(operator, left, right, _) = obligation else { return false };
            let (a, b) = (self.peeled(left), self.peeled(right));
            let is_half_known = |known, open| self.is_primitive(known) && self.class(open) == Some(Class::Any);
            !operator.is_shift() && (is_half_known(&a, &b) || is_half_known(&b, &a)) && self.unify(&a, &b)
        })
    }

    /// The member of an impl that a trait's member stands for, or that itself if it provides the body.
    pub fn resolve_member(&mut self, owner: ItemId, instance: &Instance) -> Outcome<Instance> {
        let (inherited, own) = instance.args.split_at(self.fresh_args(owner)?.len().min(instance.args.len()));
        let goal = Goal { item: owner, args: inherited.to_vec() };
        let imp = match self.select(&goal) {
            Selection::Impl(imp) => imp,
            Selection::Derived => return Ok(instance.clone()),
            Selection::Missing(reason) => return Err(reason),
            Selection::Ambiguous => return Err("the types here do not say which impl is meant".into()),
        };
        let (env, args) = self.apply_impl(imp, &goal).ok_or("the impl does not fit")?;
        self.require_bounds(&env);
        self.solve();
        let source = &self.program.source;
        Ok(match source.member(imp, &source.name(instance.item)).map_err(|reason| reason.to_string())? {
            Some(item) => {
                Instance { item, args: args.iter().map(|arg| self.resolved(arg)).chain(own.iter().cloned()).collect() }
            }
            None => instance.clone(),
        })
    }
}
