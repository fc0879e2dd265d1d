//! Inference variables and unification.

use super::traits::Obligation;
use crate::front::program::Program;
use crate::front::types::{Head, Prim, Type};
use crate::ir::Ty;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Class {
    #[default]
    Any,
    /// The type of an integer literal.
    Integer,
    Float,
}

#[derive(Clone, Default)]
struct Variable {
    value: Option<Type>,
    class: Class,
    /// Code that is not understood may constrain it.
    tainted: bool,
    /// Whatever it becomes is a guess.
    guessed: bool,
    /// It stands for a generic parameter, whose methods come from its bounds.
    generic: bool,
}

pub struct Inference<'p> {
    pub program: &'p Program<'p>,
    variables: Vec<Variable>,
    /// The earlier state of each variable that has changed, to go back to.
    trail: Vec<(u32, Variable)>,
    pub obligations: Vec<Obligation>,
    /// How deep the lowering of types and the selection of impls have nested.
    pub depth: usize,
}

impl<'p> Inference<'p> {
    pub fn new(program: &'p Program<'p>) -> Inference<'p> {
        Inference { program, variables: Vec::new(), trail: Vec::new(), obligations: Vec::new(), depth: 0 }
    }

    fn add(&mut self, variable: Variable) -> Type {
        self.variables.push(variable);
        Type::Var(self.variables.len() as u32 - 1)
    }

    pub fn fresh(&mut self) -> Type {
        self.literal(Class::Any)
    }

    pub fn literal(&mut self, class: Class) -> Type {
        self.add(Variable { class, ..Variable::default() })
    }

    /// The type of an expression that is not understood.
    pub fn unknown(&mut self) -> Type {
        self.add(Variable { tainted: true, guessed: true, ..Variable::default() })
    }

    /// The argument of a generic parameter, marked as such.
    pub fn generic(&mut self, argument: Type) -> Type {
        self.add(Variable { value: Some(argument), generic: true, ..Variable::default() })
    }

    fn change(&mut self, var: u32) -> &mut Variable {
        self.trail.push((var, self.variables[var as usize].clone()));
        &mut self.variables[var as usize]
    }

    /// The variables that lead from a type to its head.
    fn chain<'a>(&'a self, ty: &'a Type) -> impl Iterator<Item = &'a Variable> {
        let variable = |ty: &Type| if let Type::Var(var) = ty { self.variables.get(*var as usize) } else { None };
        std::iter::successors(variable(ty), move |it| variable(it.value.as_ref()?))
    }

    /// The type with its head, as far as that is known.
    pub fn shallow(&self, ty: &Type) -> Type {
        self.chain(ty).filter_map(|variable| variable.value.as_ref()).last().unwrap_or(ty).clone()
    }

    pub fn head(&self, ty: &Type) -> Option<Head> {
        self.shallow(ty).head()
    }

    /// The class of a variable that has no value yet.
    pub fn class(&self, ty: &Type) -> Option<Class> {
        self.chain(ty).last().filter(|variable| variable.value.is_none()).map(|variable| variable.class)
    }

    pub fn is_generic(&self, ty: &Type) -> bool {
        self.chain(ty).any(|variable| variable.generic)
    }

    /// Whether it is the type of an expression that is not understood, about which nothing is known yet.
    pub fn is_guess(&self, ty: &Type) -> bool {
        self.class(ty) == Some(Class::Any) && self.chain(ty).any(|variable| variable.guessed)
    }

    /// Whether it is a primitive, or will be one.
    pub fn is_primitive(&self, ty: &Type) -> bool {
        self.shallow(ty).prim().is_some() || self.class(ty).is_some_and(|class| class != Class::Any)
    }

    /// The type behind any number of references.
    pub fn peeled(&self, ty: &Type) -> Type {
        let shallow = self.shallow(ty);
        if shallow.is_ref() { self.peeled(&shallow.arg(0)) } else { ty.clone() }
    }

    /// The type with all that is known. What is still open is unknown.
    pub fn resolved(&self, ty: &Type) -> Type {
        match self.shallow(ty) {
            Type::Var(_) => Head::Unknown.into(),
            Type::App(head, args) if args.is_empty() => Type::App(head, args),
            Type::App(head, args) => Type::new(head, args.iter().map(|arg| self.resolved(arg))),
        }
    }

    /// The final type, and whether a primitive in it is a guess. Anything else that would be a guess is unknown.
    pub fn conclusion(&self, ty: &Type) -> (Type, bool) {
        let (shallow, mut guessed) = (self.shallow(ty), self.chain(ty).any(|variable| variable.guessed));
        match shallow {
            Type::App(Head::Prim(_), _) => (shallow, guessed),
            Type::App(head, args) if !guessed => {
                let args = args.iter().map(|arg| self.conclusion(arg)).inspect(|arg| guessed |= arg.1);
                (Type::new(head, args.map(|arg| arg.0)), guessed)
            }
            _ => (Head::Unknown.into(), false),
        }
    }

    pub fn open_variables(&self, ty: &Type) -> Vec<u32> {
        match self.shallow(ty) {
            Type::Var(var) => vec![var],
            Type::App(_, args) => args.iter().flat_map(|arg| self.open_variables(arg)).collect(),
        }
    }

    pub fn taint(&mut self, ty: &Type) {
        self.open_variables(ty).into_iter().for_each(|var| self.change(var).tainted = true);
    }

    pub fn is_tainted(&self, ty: &Type) -> bool {
        self.open_variables(ty).into_iter().any(|var| self.variables[var as usize].tainted)
    }

    /// Makes the types equal, or changes nothing.
    pub fn unify(&mut self, a: &Type, b: &Type) -> bool {
        self.attempt(|this| this.equate(a, b).then_some(())).is_some()
    }

    fn equate(&mut self, a: &Type, b: &Type) -> bool {
        match (self.shallow(a), self.shallow(b)) {
            (Type::Var(x), Type::Var(y)) if x == y => true,
            (Type::Var(x), _) if self.class(a) == Some(Class::Any) => self.assign(x, b),
            (_, Type::Var(y)) => self.assign(y, a),
            (Type::Var(x), _) => self.assign(x, b),
            (x, y) if x.is_unknown() || y.is_unknown() => {
                [x, y].iter().for_each(|ty| self.taint(ty));
                true
            }
            (Type::App(f, xs), Type::App(g, ys)) => {
                f == g && xs.len() == ys.len() && xs.iter().zip(ys.iter()).all(|(x, y)| self.equate(x, y))
            }
        }
    }

    fn assign(&mut self, var: u32, value: &Type) -> bool {
        let Variable { class, tainted, .. } = self.variables[var as usize];
        let prim = self.shallow(value).prim();
        let fits = match class {
            _ if self.shallow(value).is_unknown() => true,
            Class::Any => !self.open_variables(value).contains(&var),
            Class::Integer => prim.is_some_and(Prim::is_int) || self.class(value) == Some(class),
            Class::Float => prim.is_some_and(|prim| prim.ty().is_float()) || self.class(value) == Some(class),
        };
        if fits {
            self.change(var).value = Some(value.clone());
            if tainted {
                self.taint(value);
            }
        }
        fits
    }

    /// Undoes the work unless it gives something.
    pub fn attempt<T>(&mut self, work: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mark = self.mark();
        let result = work(self);
        if result.is_none() {
            self.undo(mark);
        }
        result
    }

    /// A state to go back to. No obligation may be solved in between.
    pub fn mark(&self) -> (usize, usize) {
        (self.trail.len(), self.obligations.len())
    }

    pub fn undo(&mut self, (changes, obligations): (usize, usize)) {
        self.obligations.truncate(obligations);
        for (var, state) in self.trail.split_off(changes).into_iter().rev() {
            self.variables[var as usize] = state;
        }
    }

    /// Asks a question without any lasting effect.
    pub fn probe(&mut self, test: impl FnOnce(&mut Self) -> bool) -> bool {
        let mark = self.mark();
        let answer = test(self);
        self.undo(mark);
        answer
    }

    /// Gives literals their default types. One that code which is not understood may constrain gets it as a guess, if
    /// guesses can be tested, and else stays unknown.
    pub fn finish(&mut self, may_guess: bool) {
        self.solve();
        self.spread_taint();
        for variable in self.variables.iter_mut().filter(|variable| variable.tainted && variable.value.is_none()) {
            variable.guessed = true;
            variable.value = (!may_guess).then(|| Head::Unknown.into());
        }
        while self.guess_operands() {
            self.solve();
        }
        for var in 0..self.variables.len() {
            let default = match self.variables[var] {
                Variable { value: None, class: Class::Integer, .. } => Ty::I32,
                Variable { value: None, class: Class::Float, .. } => Ty::F64,
                _ => continue,
            };
            self.variables[var].value = Some(Prim::Plain(default).into());
        }
        self.solve();
    }
}
