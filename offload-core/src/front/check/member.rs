//! Finds the method or the associated item that a name means for a type, in the order in which rustc looks.

use syn::PathArguments;

use super::expr::MAX_DEREFS;
use super::traits::Goal;
use super::{Checker, env};
use crate::front::program::{Outcome, is_missing_method};
use crate::front::tree::Node;
use crate::front::types::{Head, Mutability, Type};
use crate::source::{Def, Edition, ItemId, ItemKind, Namespace, TraitsInScope};

/// The library's traits that are in std's prelude, or that stand for what std has built in.
const ALWAYS_IN_SCOPE: &str = "AsMut AsRef Clone Default Extend From FromIterator Into IntoIterator Iterator Ord \
    PartialEq PartialOrd ToOwned TryFrom TryInto";

#[derive(Clone, Copy)]
struct Candidate {
    item: ItemId,
    /// Its impl or trait.
    owner: ItemId,
    origin: Origin,
}

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Inherent,
    /// A trait, or an impl of a trait of another crate's.
    Trait(Reach),
}

#[derive(Clone, Copy, PartialEq)]
enum Reach {
    InScope,
    /// Only a bound can bring it in.
    OutOfScope,
    Uncertain,
}

/// A member, with the generic arguments of its impl or trait.
pub type Member = (ItemId, Vec<Type>);

impl Checker<'_> {
    fn candidates(&mut self, name: &str) -> Vec<Candidate> {
        let (program, source) = (self.program, self.program.source);
        let users = if self.is_library { Vec::new() } else { source.members_named(name) };
        let in_scope = std::cell::LazyCell::new(|| source.traits_in_scope(self.env.scope));
        let reach = |is_in: &dyn Fn(&TraitsInScope) -> bool| match is_in(&in_scope) {
            true => Reach::InScope,
            false if in_scope.hidden.is_some() => Reach::Uncertain,
            false => Reach::OutOfScope,
        };
        let twin = |path: &_| program.resolve_external(path, Namespace::Type).map(|found| found.def);
        let candidate = |&item: &ItemId| {
            let owner = source.owner(item)?;
            let origin = match (source.kind(owner), program.library_name(owner)) {
                (ItemKind::Trait, Some(_)) if self.is_library => Origin::Trait(Reach::InScope),
                (ItemKind::Trait, Some(_)) if program.declaration(item).is_ok_and(|it| it.is_hidden()) => return None,
                (ItemKind::Trait, Some(name)) if ALWAYS_IN_SCOPE.split(' ').any(|it| it == name) => {
                    Origin::Trait(Reach::InScope)
                }
                (ItemKind::Trait, Some(_)) => {
                    Origin::Trait(reach(&|all| all.outside.iter().any(|it| twin(it) == Some(Def::Item(owner)))))
                }
                (ItemKind::Trait, None) => Origin::Trait(reach(&|all| all.own.contains(&owner))),
                _ => match source.trait_of(owner) {
                    Ok(None) if source.is_visible(item, self.env.scope) => Origin::Inherent,
                    Ok(Some(Def::External(path))) if twin(&path).is_none() => {
                        Origin::Trait(reach(&|all| all.outside.contains(&path)))
                    }
                    Ok(_) => return None,
                    Err(_) => Origin::Trait(Reach::Uncertain),
                },
            };
            (source.kind(item) != ItemKind::Alias).then_some(Candidate { item, owner, origin })
        };
        program.library.members_named(name).iter().chain(&users).filter_map(candidate).collect()
    }

    /// The arguments of the candidate's impl or trait, if it can be for this type.
    fn adopt(&mut self, candidate: Candidate, this: &Type) -> Option<Vec<Type>> {
        let (program, owner) = (self.program, candidate.owner);
        let is_trait = program.source.kind(owner) == ItemKind::Trait;
        if !is_trait && !program.may_be_for(owner, self.infer.head(this)) {
            return None;
        }
        self.infer.attempt(|infer| {
            let mut args = infer.fresh_args(owner).ok()?;
            if is_trait {
                args[0] = this.clone();
                return infer.may_implement(&Goal { item: owner, args: args.clone() }).then_some(args);
            }
            let env = infer.env_of(owner, &args).ok()?;
            (infer.matches_self(env.param("Self")?, this) && infer.may_meet_bounds(&env)).then_some(args)
        })
    }

    /// The one that rustc picks among candidates that each come with their `Self`.
    fn pick(&mut self, name: &str, offers: &[(Candidate, Type)]) -> Outcome<Option<Member>> {
        let is_generic = |this: &Self, ty: &Type| !this.is_library && this.infer.is_generic(ty);
        // The methods of a generic parameter come from its bounds, whatever its argument has.
        for (candidate, this) in offers {
            if is_generic(self, this) {
                let mut goals = self.infer.bounds_on(&self.env, this);
                goals.retain(|goal| goal.item == candidate.owner);
                match &goals[..] {
                    [] => {}
                    [goal] => return Ok(Some((candidate.item, goal.args.clone()))),
                    _ => return Ok(self.adopt(*candidate, this).map(|args| (candidate.item, args))),
                }
            }
        }
        for inherent in [true, false] {
            let mut found = offers.to_vec();
            found.retain(|(candidate, this)| match candidate.origin {
                Origin::Inherent => inherent && !is_generic(self, this),
                Origin::Trait(reach) => !inherent && reach != Reach::OutOfScope,
            });
            found.retain(|(candidate, this)| {
                let mark = self.infer.mark();
                let applies = self.adopt(*candidate, this).is_some();
                self.infer.undo(mark);
                applies
            });
            // With two of them in scope, rustc would have rejected the code.
            if found.iter().any(|(candidate, _)| candidate.origin == Origin::Trait(Reach::InScope)) {
                found.retain(|(candidate, _)| candidate.origin == Origin::Trait(Reach::InScope));
            }
            match &found[..] {
                [] => {}
                [(candidate, _)] if candidate.origin == Origin::Trait(Reach::Uncertain) => {
                    return Err(format!("a glob or a macro decides whether the trait with `{name}` is in scope"));
                }
                [(candidate, this)] => return Ok(self.adopt(*candidate, this).map(|args| (candidate.item, args))),
                _ => return Err(format!("it is not clear which `{name}` this is")),
            }
        }
        Ok(None)
    }

    /// Fails if one of these types could have a member of this name that is not among the candidates.
    fn rule_out_others(&self, name: &str, passed: &[Type], found: ItemId) -> Outcome<()> {
        let (program, source) = (self.program, self.program.source);
        let is_inherent =
            source.owner(found).is_some_and(|it| source.kind(it) == ItemKind::Impl && source.trait_name(it).is_none());
        let passed = &passed[..passed.len() - usize::from(is_inherent)];
        for ty in
            passed.iter().filter(|ty| !self.is_library && !self.infer.is_generic(ty)).map(|ty| self.infer.shallow(ty))
        {
            match ty.adt().filter(|adt| !program.is_library(adt.scope())) {
                Some(adt) => source.hidden_impl(&Def::Item(adt), name).map_err(|why| why.to_string())?,
                None if !ty.is_ref() && !program.is_library(found.scope()) && is_missing_method(name) => {
                    return Err(format!(
                        "std may have its own `{name}` for `{}`",
                        program.describe(&self.infer.resolved(&ty))
                    ));
                }
                None => {}
            }
        }
        Ok(())
    }

    /// `Type::name`
    pub(super) fn associated(&mut self, this: &Type, name: &str) -> Outcome<Member> {
        let describe = |checker: &Self| checker.program.describe(&checker.infer.resolved(this));
        if self.is_opaque(this) {
            return Err(format!("kernels do not have the type `{}`", describe(self)));
        }
        let offers: Vec<_> = self.candidates(name).into_iter().map(|candidate| (candidate, this.clone())).collect();
        let found =
            self.pick(name, &offers)?.ok_or_else(|| format!("kernels do not have `{}::{name}`", describe(self)))?;
        self.rule_out_others(name, std::slice::from_ref(this), found.0).map(|()| found)
    }

    /// How a function takes `self`: by value, or by that kind of reference. One that cannot be read might be a method.
    fn receiver(&self, item: ItemId) -> Option<Option<Mutability>> {
        let Ok(declaration) = self.program.declaration(item) else { return Some(None) };
        match &*declaration.signature()?.receiver()?.ty {
            syn::Type::Reference(reference) => Some(Some(Mutability::of(&reference.mutability))),
            _ => Some(None),
        }
    }

    /// Whether this edition still looks past the `into_iter` that the type has gained.
    fn has_old_into_iter(&self, ty: &Type) -> bool {
        let edition = self.program.source.compilation().edition;
        !self.is_library
            && (self.infer.head(ty) == Some(Head::Array) && edition < Edition::E2021
                || self.program.is_library_type(&self.infer.shallow(ty), "Box") && edition < Edition::E2024)
    }

    /// The method, and the receiver as it takes it.
    fn method(&mut self, receiver: &Node, name: &str) -> Outcome<Option<(Member, Node)>> {
        let methods: Vec<_> =
            self.candidates(name).into_iter().filter_map(|it| Some((it, self.receiver(it.item)?))).collect();
        let (mut place, mut passed) = (receiver.clone(), Vec::new());
        while passed.len() < MAX_DEREFS && !self.is_opaque(&self.type_of(&place)) {
            let step = self.type_of(&place);
            let skips_value = name == "into_iter" && self.has_old_into_iter(&step);
            passed.push(step.clone());
            for borrow in
                [None, Some(Mutability::Shared), Some(Mutability::Unique)].into_iter().skip(skips_value.into())
            {
                let adjusted = borrow.map_or(step.clone(), |mutability| Type::reference(mutability, step.clone()));
                let shallow = self.infer.shallow(&adjusted);
                let offer = |&(candidate, takes): &(Candidate, Option<Mutability>)| match takes {
                    None if matches!(shallow.head(), Some(Head::Slice | Head::Str)) => None,
                    None => Some((candidate, adjusted.clone())),
                    Some(mutability) => {
                        (shallow.head() == Some(Head::Ref(mutability))).then(|| (candidate, shallow.arg(0)))
                    }
                };
                let Some(found) = self.pick(name, &methods.iter().filter_map(offer).collect::<Vec<_>>())? else {
                    continue;
                };
                if borrow.is_none() && self.receiver(found.0) != Some(None) {
                    passed.push(shallow.arg(0));
                }
                self.rule_out_others(name, &passed, found.0)?;
                return Ok(Some((found, borrow.map_or(place.clone(), |mutability| self.borrow(mutability, place)))));
            }
            let Some(behind) = self.dereference(&place) else { break };
            place = behind;
        }
        Ok(None)
    }

    pub(super) fn method_call(&mut self, call: &syn::ExprMethodCall, want: Option<&Type>) -> Node {
        let (receiver, name) = (self.expr(&call.receiver), env::name(&call.method));
        self.infer.solve();
        let written = call.turbofish.clone().map_or(PathArguments::None, PathArguments::AngleBracketed);
        let found = self.method(&receiver, &name).and_then(|found| {
            found
                .map(|((item, inherited), receiver)| Ok((self.instantiate(item, inherited, &written)?, receiver)))
                .transpose()
        });
        if let Ok(Some((callee, receiver))) = found {
            return self.apply(callee, vec![receiver], call.args.iter().collect(), want);
        }
        let operands = [vec![receiver], self.unknown_arguments(call.args.iter().collect())].concat();
        match found {
            Err(reason) => self.unknown(reason, &operands),
            Ok(_) => self.not_understood(&format!("the method `{name}`"), &operands),
        }
    }
}
