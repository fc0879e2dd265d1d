//! The arguments of `#[offload(..)]`.

use proc_macro2::TokenStream;
use syn::meta::ParseNestedMeta;
use syn::parse::{Parse, Parser};
use syn::{Error, GenericArgument, Ident, LitStr, Result, Token};

use crate::config::Settings;
use crate::config::compilation::{Compilation, is_on};

/// A type or a constant for each parameter that `types(..)` names.
pub type Instance = Vec<(Ident, GenericArgument)>;

/// The compute capabilities that `arch` may name.
const ARCHITECTURES: [u32; 8] = [75, 80, 86, 87, 89, 90, 100, 120];
const MAX_INSTANCES: usize = 32;
const OPTIONS: &str =
    "the options are `reassociate`, `fast_math`, `best_effort`, `types(T = [..])` and `arch = \"sm_NN\"`";

#[derive(Default)]
pub struct Options {
    pub reassociate: bool,
    pub fast_math: bool,
    pub best_effort: bool,
    pub arch: Option<u32>,
    types: Vec<(Ident, Vec<GenericArgument>)>,
}

impl Options {
    /// The options that are well formed, and an error for each of the others.
    pub fn parse(tokens: TokenStream) -> (Options, Vec<Error>) {
        let (mut options, mut errors, mut seen) = (Options::default(), Vec::new(), Vec::new());
        let parser = syn::meta::parser(|meta| {
            let name = meta.path.get_ident().map(Ident::to_string).unwrap_or_default();
            let result = if seen.contains(&name) {
                Err(Error::new_spanned(&meta.path, format!("`{name}` is given twice")))
            } else {
                options.add(&name, &meta)
            };
            seen.push(name);
            if let Err(error) = result {
                errors.push(error);
                // Without its types a generic function would only get a second error.
                options.best_effort |= seen.last().is_some_and(|name| name == "types");
                while !meta.input.is_empty() && !meta.input.peek(Token![,]) {
                    meta.input.parse::<proc_macro2::TokenTree>()?;
                }
            }
            Ok(())
        });
        let malformed = parser.parse2(tokens).err();
        errors.extend(malformed.map(|error| Error::new(error.span(), format!("{error}; {OPTIONS}"))));
        (options, errors)
    }

    fn add(&mut self, name: &str, meta: &ParseNestedMeta) -> Result<()> {
        let flag = match name {
            "reassociate" => &mut self.reassociate,
            "fast_math" => &mut self.fast_math,
            "best_effort" => &mut self.best_effort,
            "arch" => return arch(meta).map(|arch| self.arch = Some(arch)),
            "types" => return types(meta).map(|types| self.types = types),
            _ => return Err(Error::new_spanned(&meta.path, unknown(name))),
        };
        if !meta.input.is_empty() && !meta.input.peek(Token![,]) {
            return Err(Error::new_spanned(&meta.path, format!("`{name}` takes no value: write it or leave it out")));
        }
        *flag = true;
        Ok(())
    }

    /// `function` is the bare name.
    pub fn settings(&self, function: &str, compilation: &Compilation) -> Settings {
        let spell = |c: char| if c.is_ascii() { c.to_string() } else { format!("u{:x}_", c as u32) };
        Settings {
            may_hope: true,
            name: function.chars().map(spell).collect(),
            reassociate: self.reassociate || self.fast_math,
            fast_math: self.fast_math,
            arch: self.arch,
            processor: compilation.processor().unwrap_or_default(),
            has_lines: !matches!(compilation.option("-Cdebuginfo"), None | Some("0" | "none")),
            has_frame_pointers: compilation.option("-Cforce-frame-pointers").is_some_and(is_on),
        }
    }

    /// Every combination of the listed types.
    pub fn instances(&self) -> Vec<Instance> {
        self.types.iter().fold(vec![Instance::new()], |instances, (parameter, types)| {
            let with = |instance: &Instance, ty: &GenericArgument| {
                [&instance[..], &[(parameter.clone(), ty.clone())]].concat()
            };
            instances.iter().flat_map(|instance| types.iter().map(|ty| with(instance, ty))).collect()
        })
    }
}

fn unknown(name: &str) -> String {
    match name {
        "unroll" | "nounroll" | "parallel" | "sequential" => format!("`{name}` is a hint: put `#[{name}]` on a loop"),
        "gpu" | "cpu" | "device" => "the device is chosen when the function is called: \
            set `OFFLOAD_DEVICE`, or use `offload_rt::with_device`"
            .to_owned(),
        _ => format!("unknown option; {OPTIONS}"),
    }
}

fn arch(meta: &ParseNestedMeta) -> Result<u32> {
    let form = |_| Error::new_spanned(&meta.path, "write the oldest GPU to compile for as `arch = \"sm_80\"`");
    let name: LitStr = meta.value().and_then(|value| value.parse()).map_err(form)?;
    ARCHITECTURES.into_iter().find(|arch| name.value() == format!("sm_{arch}")).ok_or_else(|| {
        let known = ARCHITECTURES.map(|arch| format!("sm_{arch}")).join(", ");
        Error::new_spanned(&name, format!("`arch` must be one of {known}; the code also runs on every newer GPU"))
    })
}

fn types(meta: &ParseNestedMeta) -> Result<Vec<(Ident, Vec<GenericArgument>)>> {
    const FORM: &str = "list the types of each parameter, as in `types(T = [f32, f64], U = [u8])`";
    let group: proc_macro2::Group = meta.input.parse().map_err(|_| Error::new_spanned(&meta.path, FORM))?;
    let (mut lists, mut instances) = (Vec::<(Ident, Vec<GenericArgument>)>::new(), 1usize);
    let parse = |input: syn::parse::ParseStream| {
        while !input.is_empty() {
            if !(input.peek(Ident) && input.peek2(Token![=]) && input.peek3(syn::token::Bracket)) {
                return Err(input.error(FORM));
            }
            let (parameter, _): (Ident, Token![=]) = (input.parse()?, input.parse()?);
            let refuse = |problem: &str| Err(Error::new_spanned(&parameter, format!("`{parameter}` {problem}")));
            if lists.iter().any(|(earlier, _)| *earlier == parameter) {
                return refuse("is listed twice");
            }
            let list;
            syn::bracketed!(list in input);
            let types = Vec::from_iter(list.parse_terminated(GenericArgument::parse, Token![,])?);
            instances *= types.len();
            if types.is_empty() {
                return refuse("needs at least one type");
            } else if instances > MAX_INSTANCES {
                return refuse(&format!("takes the combinations beyond the limit of {MAX_INSTANCES}"));
            }
            lists.push((parameter, types));
            input.parse::<Option<Token![,]>>()?;
        }
        Ok(())
    };
    parse.parse2(group.stream()).map(|()| lists)
}
