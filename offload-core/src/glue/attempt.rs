//! The function that offers one version of a region to the runtime, and stores its results.

use proc_macro2::{Literal, Span, TokenStream};
use quote::{ToTokens, quote_spanned};
use syn::Ident;

use super::arithmetic::evaluate;
use super::places::{self, len, room, size, start};
use crate::ir::{Check, Storage, visit::Effects};
use crate::raise::Raised;
use crate::raise::boundary::{
    Alternative, Failure, Held, Input, Message, ObjectId, Owner, Panic, Place, PlaceKind, SAME_SIZE, Value, WriteBack,
};
use crate::select::Version;
use crate::syntax::tokens::{code, number, numbered, rt, spelled};

pub struct Attempt<'a> {
    pub version: &'a Version,
    pub raised: &'a Raised,
    /// The name of its `Region`.
    pub region: Ident,
    /// The root under which each buffer may stay on the GPU, as an `Option`.
    pub roots: Vec<Option<TokenStream>>,
    /// Where each site's panic is said to be.
    pub span: &'a dyn Fn(&Panic) -> Span,
}

fn decline(reason: &str) -> TokenStream {
    code!({ call.decline(#reason); return false })
}

impl Version {
    /// The sites at which the kernels have the host start over.
    pub fn gives_up(&self) -> Vec<u32> {
        let gives_up =
            |&&site: &&u32| matches!(self.raised.sites.get(site as usize), Some(Failure::GiveUp | Failure::Room(_)));
        self.compiled.sites.iter().filter(gives_up).copied().collect()
    }
}

impl Attempt<'_> {
    pub fn output(&self, position: usize) -> TokenStream {
        let position = number(self.raised.region.inputs.len() + position);
        code!(slots[#position])
    }

    /// The body of an `unsafe fn(call, closure, result, owns) -> bool`, which says whether the kernels have done the work.
    pub fn body(&self) -> TokenStream {
        let (raised, rt, region) = (self.raised, rt(), &self.region);
        let look_at =
            |wanted: &dyn Fn(ObjectId) -> bool| [places::find(raised, wanted), places::read_inputs(raised, wanted)];
        let is_flat = |id| raised.places[&id].rows.is_none();
        let ([find, read], [find_rows, read_rows]) = (look_at(&is_flat), look_at(&|id| !is_flat(id)));
        let exits = super::exits::early(self);
        let all_rows = raised.places.iter().filter(|it| it.1.rows.is_some()).map(|it| start(*it.0));
        let unequal = raised.places.iter().filter(|it| it.1.rows == Some(true)).map(|it| start(*it.0));
        let (overlaps, shared) =
            (places::overlaps(raised), decline("the loops write to memory that they also reach in another way"));
        let (rooms, growth, no_memory) =
            (self.rooms(), self.growth(), decline("there is no memory for what the loops might need"));
        let (before, trims) = self.trims();
        let again =
            (!growth.is_empty()).then(|| code!(#before #(if !#growth #no_memory)* #find #read #find_rows #read_rows));
        let (sizes, slots) = (self.sizes(), self.slots());
        let copied = raised.buffers.iter().filter(|it| raised.places[it].rows.is_some()).map(|&it| start(it));
        let copied = Vec::from_iter(copied);
        // Kernels that give up must leave the rows as they were.
        let needs_copy = raised.buffers.iter().filter_map(|it| {
            let (place, own) = (&raised.places[it], start(*it));
            let (is_equal, is_undone) = (place.rows?, place.is_written && !self.version.gives_up().is_empty());
            Some(code!((wants_copies || #is_undone || #is_equal && #own.has_holes())))
        });
        let wants_copies = (!copied.is_empty())
            .then(|| code!(let wants_copies = call.wants_copies(&#region, &mut slots, &[#(&#copied),*]);));
        let is_costly = !copied.is_empty() || !growth.is_empty() || self.allocated().next().is_some();
        let worth_it = is_costly.then(|| {
            code!({
                #sizes
                if !call.repays(&#region, &mut #slots, 0usize #(.saturating_add(#copied.rows()))*) {
                    return false;
                }
            })
        });
        let allocations = self.allocated().map(|(id, place)| {
            let (own, room, memory, [element, align]) = (start(id), self.all_room(id), numbered("memory", id.0 as usize), [place.size, place.align].map(size));
            code!(let ::core::option::Option::Some(#memory) = #rt::Room::new(#room.saturating_mul(#element), #align) else #no_memory; let #own = #memory.start;)
        });
        let capacities =
            raised.places.iter().filter(|it| it.1.room.is_some() && matches!(it.1.kind, PlaceKind::Behind(..))).map(
                |(&id, _)| {
                    let (room, capacity) = (room(id), places::capacity(raised, id));
                    code!(let #room = #capacity;)
                },
            );
        let args = raised.buffers.iter().zip(&self.roots).map(|(&id, root)| self.arg(id, root));
        let windows = self.windows();
        let (backups, restore) = self.backups(&no_memory);
        let is_shadowed = |it: &&ObjectId| {
            raised.places[it].is_window() && raised.places[it].is_written && !self.version.gives_up().is_empty()
        };
        let shadowed = Vec::from_iter(raised.buffers.iter().filter(is_shadowed).map(|&it| places::window(it)));
        let (results, failures) = (self.results(), self.failures(&restore));
        code!(loop {
            #find #read #exits #find_rows
            #(if !#all_rows.is_whole() #no_memory)*
            #(if !#unequal.are_equal() { call.decline("the rows differ in length"); return false; })*
            #read_rows #rooms #windows #(if #overlaps #shared)*
            #worth_it
            #again
            #(#capacities)*
            #(#allocations)*
            #(if !#shadowed.copy() #no_memory)*
            #sizes
            let mut slots = #slots;
            #wants_copies #(if #needs_copy && !#copied.gather() #no_memory)*
            let args = [#(#args),*];
            #backups
            match call.run(&#region, &mut slots, &args) {
                #rt::Outcome::Plain => return false,
                #rt::Outcome::Ran => { #(#shadowed.merge();)* #results #trims
                    return true;
                }
                #rt::Outcome::Panic { site, args } => #failures,
            }
        })
    }

    fn slots(&self) -> TokenStream {
        let region = &self.raised.region;
        let (inputs, zeros) = (
            region.inputs.iter().map(|&it| places::input(it)),
            vec![code!(0u128); region.outputs.len() + Check::MAX_ARGS],
        );
        code!([#(#inputs,)* #(#zeros),*])
    }

    /// Opens a window around each raw pointer.
    fn windows(&self) -> Option<TokenStream> {
        let (raised, rt, region) = (self.raised, rt(), &self.region);
        let all = Vec::from_iter(raised.places.iter().filter(|it| it.1.is_window()));
        let open = all.iter().map(|&(&id, place)| {
            let (window, own, [element, align]) = (places::window(id), start(id), [place.size, place.align].map(size));
            code!(let mut #window = #rt::Window::new(#own, #element, #align);)
        });
        let fit = raised.region.windows.iter().map(|buffer| {
            let (window, position) = (places::window(raised.buffers[buffer.0 as usize]), number(buffer.0 as usize));
            code!(#window.fit(&footprints[#position]))
        });
        let (sizes, slots, count) = (self.sizes(), self.slots(), number(raised.buffers.len()));
        let unsafe_to_read = decline("the loops might reach from a raw pointer to where no memory is");
        (!all.is_empty()).then(|| {
            code!(#(#open)* {
                #sizes
                let mut footprints = [<#rt::Footprint as ::core::default::Default>::default(); #count];
                if !call.measure(&#region, &mut #slots, &mut footprints) {
                    return false;
                }
                #(if !#fit #unsafe_to_read)*
            })
        })
    }

    /// What the region makes and hands over.
    fn allocated(&self) -> impl Iterator<Item = (ObjectId, &Place)> {
        self.raised.places.iter().filter(|it| it.1.is_handed_over).map(|(id, place)| (*id, place))
    }

    /// The elements that a place has room for, in all its rows.
    fn all_room(&self, id: ObjectId) -> TokenStream {
        let (room, copies) = (room(id), self.raised.places[&id].copies.iter().map(|it| evaluate(it, &places::input)));
        code!(#room #(.saturating_mul(#copies as usize))*)
    }

    /// Gives the rows in a sequence that an update has stored the address of their own memory.
    fn separate_rows(&self, update: &WriteBack) -> TokenStream {
        let (Value::Address { output, choices, .. }, Some(len)) = (&update.value, update.len) else { return code!() };
        let (rt, which, len) = (rt(), self.output(*output), places::scalar(&start(update.place), len, code!(usize)));
        let holders = choices
            .iter()
            .enumerate()
            .filter_map(|(number, it)| if let Alternative::Object(id) = it { Some((number, *id)) } else { None });
        let all =
            holders.flat_map(|(number, id)| self.raised.places[&id].holds.iter().map(move |held| (number, id, held)));
        let separate = |(number, id, held): (usize, ObjectId, &Held)| {
            let sources = held.sources.iter().map(|source| match *source {
                Some((row, has_grown)) => {
                    let (own, room, element) =
                        (numbered("memory", row.0 as usize), room(row), size(self.raised.places[&row].size));
                    let stride =
                        if self.raised.places[&row].copies.is_some() { code!(#room * #element) } else { code!(0) };
                    code!((#own.start, #stride, #has_grown))
                }
                None => code!((0 as *mut u8, 0, false)),
            });
            let [own_len, capacity] = [held.len, held.capacity].map(|it| {
                it.map(size).map_or(code!(::core::option::Option::None), |it| code!(::core::option::Option::Some(#it)))
            });
            let [pointer, element, align, outer] =
                [held.pointer, held.size, held.align, self.raised.places[&id].size].map(size);
            let own = start(id);
            code!(if #which as u32 as usize == #number {
                #rt::Held { pointer: #pointer, len: #own_len, capacity: #capacity, size: #element, align: #align }
                    .separate(#rt::elements(#own, #len, #outer), &[#(#sources),*]);
            })
        };
        all.map(separate).collect()
    }

    /// Declares how much room each `Vec` needs.
    fn rooms(&self) -> TokenStream {
        let (rt, too_much) = (rt(), decline("the loops might need more memory than there is"));
        let declare = |(&id, place): (&ObjectId, &Place)| {
            let ((needed, is_guessed), room, guess, element) =
                (place.room.as_ref()?, room(id), numbered("GUESS", id.0 as usize), size(place.size));
            let needed = evaluate(needed, &places::input);
            let more = if *is_guessed { code!(#guess.get()) } else { code!(0) };
            let (guess, guess_name) =
                (is_guessed.then(|| code!(static #guess: #rt::Guess = #rt::Guess::new();)), &guess);
            let copies = place.copies.as_ref().filter(|_| *is_guessed).map(|it| evaluate(it, &places::input));
            let lean = copies.map(|copies| code!(let ::core::option::Option::Some(#room) = #guess_name.for_each_row(#room, #copies as usize, #element) else #too_much;));
            Some(
                code!(#guess let #room = ::core::cmp::max((#needed as usize).saturating_add(#more), 1); #lean if !#rt::is_possible(#room, #element) #too_much),
            )
        };
        self.raised.places.iter().filter_map(declare).collect()
    }

    /// The inputs that are rooms, or that describe windows.
    fn sizes(&self) -> TokenStream {
        let declare = |&(var, input): &(_, Input)| {
            let (name, room) = (places::input(var), room(input.place()));
            let (window, is_window) = (places::window(input.place()), self.raised.places[&input.place()].is_window());
            match input {
                Input::Room(_) | Input::Capacity(_) => Some(code!(let #name = #room as u128;)),
                Input::Skip(_) => Some(code!(let #name = #window.skip as u128;)),
                Input::Len(_) if is_window => Some(code!(let #name = #window.len as u128;)),
                _ => None,
            }
        };
        self.raised.inputs.iter().filter_map(declare).collect()
    }

    /// Lengthens the user's own `Vec`s. Each expression says whether that has worked.
    fn growth(&self) -> Vec<TokenStream> {
        let grow = |(&id, place): (&ObjectId, &Place)| {
            let (PlaceKind::Behind(parent, link), Some(_)) = (&place.kind, &place.room) else { return None };
            let ([pointer, capacity], [element, align]) = (
                [link.offset, link.capacity()?].map(|it| places::address(&start(*parent), it)),
                [place.size, place.align].map(size),
            );
            let (own, room) = (start(id), room(id));
            Some(
                code!((#own as usize == 0 || ::offload_rt::expansion::reserve(#pointer, #capacity, #room, #element, #align))),
            )
        };
        self.raised.places.iter().filter_map(grow).collect()
    }

    /// Notes the capacities of the user's own `Vec`s, and afterwards gives back the room that no `Vec` has needed.
    fn trims(&self) -> (TokenStream, TokenStream) {
        let (raised, rt, mut before, mut after) = (self.raised, rt(), code!(), code!());
        for (&id, place) in raised.places.iter().filter(|it| it.1.is_grown && it.1.room.is_some()) {
            // Nothing else may point into it.
            let pointers = raised.updates.iter().filter_map(|it| match &it.value {
                Value::Address { choices, .. } if choices.contains(&Alternative::Object(id)) => Some((it, choices)),
                _ => None,
            });
            let (holder, fields, least) = match (&place.kind, &Vec::from_iter(pointers)[..]) {
                (PlaceKind::Behind(parent, link), []) if !place.is_optional => {
                    let (least, capacity) = (numbered("capacity", id.0 as usize), places::capacity(raised, id));
                    before.extend(code!(let #least = #capacity;));
                    (*parent, [Some(link.offset), link.len, link.capacity()], code!(#least))
                }
                (PlaceKind::Heap, [(update, choices)])
                    if choices.iter().filter(|it| matches!(it, Alternative::Object(_))).count() == 1
                        && !raised.places[&update.place].is_optional =>
                {
                    (update.place, [Some(update.offset), update.len, update.capacity], code!(0))
                }
                _ => continue,
            };
            if let [Some(pointer), Some(len), Some(capacity)] =
                fields.map(|it| Some(places::address(&start(holder), it?)))
                && raised.places[&holder].final_size.is_none()
            {
                let is_kept = place.final_size.map(|it| self.output(it)).into_iter();
                let [element, align] = [place.size, place.align].map(size);
                after.extend(code!(if true #(&& #is_kept as u64 != 0)* { #rt::trim([#pointer, #len, #capacity], #least, #element, #align) }));
            }
        }
        (before, after)
    }

    fn arg(&self, id: ObjectId, root: &Option<TokenStream>) -> TokenStream {
        let (rt, place, own) = (rt(), &self.raised.places[&id], start(id));
        let (count, element, written) = (
            if place.room.is_some() { self.all_room(id) } else { len(id).into_token_stream() },
            size(place.size),
            place.is_written,
        );
        if place.is_window() {
            let window = places::window(id);
            return code!(#window.arg(#written));
        }
        let arg = if place.rows.is_some() {
            code!(#own.arg(#written))
        } else {
            code!(#rt::Arg::new(#own, #count * #element, #written))
        };
        match (&place.kind, root) {
            (PlaceKind::Behind(parent, link), _) if matches!(link.owner, Owner::Buffer(_)) => {
                let Owner::Buffer(offset) = link.owner else { return arg };
                let replicas = places::address(&start(*parent), offset);
                code!(#arg.of_buffer(if #own as usize != 0 { #replicas } else { #own }))
            }
            (_, Some(root)) => code!(#arg.resident(#root)),
            _ => arg,
        }
    }

    /// Keeps what the kernels overwrite, if they may give up, and puts it back.
    fn backups(&self, no_memory: &TokenStream) -> (TokenStream, TokenStream) {
        let (mut keep, mut restore, gives_up) =
            (TokenStream::new(), TokenStream::new(), !self.version.gives_up().is_empty());
        for (position, &id) in self.raised.buffers.iter().enumerate() {
            let place = &self.raised.places[&id];
            if gives_up
                && place.is_written
                && !place.is_window()
                && place.rows.is_none()
                && matches!(place.kind, PlaceKind::Behind(..) | PlaceKind::Closure)
            {
                let (name, count, element) = (numbered("backup", position), len(id), size(place.size));
                keep.extend(code!(let ::core::option::Option::Some(#name) = ::offload_rt::expansion::Backup::of(&args[#position], #count * #element) else #no_memory;));
                restore.extend(code!(#name.restore();));
            }
        }
        (keep, restore)
    }

    /// Does to the user's memory what the statements would have.
    fn results(&self) -> TokenStream {
        let (raised, rt, mut all, mut frees) = (self.raised, rt(), TokenStream::new(), TokenStream::new());
        for (&id, place) in &raised.places {
            let (own, [element, align]) = (start(id), [place.size, place.align].map(size));
            all.extend((place.rows.is_some() && place.is_written).then(|| code!(#own.scatter();)));
            let Some(bytes) = place.final_size.map(|output| self.output(output)) else { continue };
            let (memory, capacity) = (numbered("memory", id.0 as usize), places::capacity(raised, id));
            let resized = code!(let #own = if #bytes as u64 == #SAME_SIZE || #own as usize == 0 { #own } else { #rt::shrink(#own, #capacity * #element, #bytes as usize, #align) };);
            match place.kind {
                PlaceKind::Heap => all.extend(code!(let #own = #memory.finish(#bytes as usize);)),
                _ if place.is_sequence => all.extend(resized),
                // What is in it comes first.
                _ => frees = code!(#resized #frees),
            }
        }
        for update in &raised.updates {
            let (ty, value) = match &update.value {
                Value::Scalar(output) => {
                    let (ty, value) = (places::unsigned(raised.region.outputs[*output].ty), self.output(*output));
                    (ty.clone(), code!(#value as #ty))
                }
                Value::Address { output, choices, stride, rest } => {
                    (code!(*mut u8), self.address(*output, choices, *stride, *rest))
                }
            };
            let (own, target) = (start(update.place), places::scalar(&start(update.place), update.offset, ty));
            all.extend(if raised.places[&update.place].is_optional {
                code!(if #own as usize != 0 { #target = #value; })
            } else {
                code!(#target = #value;)
            });
        }
        all.extend(raised.updates.iter().map(|update| self.separate_rows(update)));
        code!(#all #frees)
    }

    fn address(&self, output: usize, choices: &[Alternative], stride: i128, rest: i128) -> TokenStream {
        let ([which, steps], [stride, rest]) =
            ([output, output + 1].map(|it| self.output(it)), [stride, rest].map(|it| size(it as u64)));
        let arms = choices.iter().enumerate().map(|(number, choice)| {
            let value = match *choice {
                Alternative::Object(place) => {
                    let own = start(place);
                    code!(#own.wrapping_add((#steps as usize).wrapping_mul(#stride).wrapping_add(#rest)))
                }
                Alternative::Constant(bits) => {
                    let bits = size(bits as u64);
                    code!(#bits as *mut u8)
                }
                Alternative::Number => code!(#steps as usize as *mut u8),
            };
            let pattern = if number + 1 == choices.len() {
                code!(_)
            } else {
                quote::ToTokens::to_token_stream(&Literal::u32_suffixed(number as u32))
            };
            code!(#pattern => #value,)
        });
        code!(match #which as u32 { #(#arms)* })
    }

    /// Whether the kernels overwrite nothing that they read, so that the plain code would get to the same panic.
    fn is_repeatable(&self) -> bool {
        let (region, effects) = (&self.raised.region, Effects::of(&self.raised.region.body));
        let is_users = |array| match region.array(array).storage {
            Storage::Buffer(buffer) => !matches!(
                self.raised.places[&self.raised.buffers[buffer.0 as usize]].kind,
                PlaceKind::Heap | PlaceKind::Result
            ),
            _ => false,
        };
        !effects.stored.intersection(&effects.loaded).any(|&array| is_users(array))
    }

    fn failures(&self, restore: &TokenStream) -> TokenStream {
        let arms = self.version.compiled.sites.iter().filter_map(|&number| {
            let arm = match self.raised.sites.get(number as usize)? {
                Failure::Panic(panic) if !panic.is_exact && self.is_repeatable() => decline("a loop has met a panic that only the plain code can word"),
                Failure::Panic(panic) => self.panic(panic),
                Failure::GiveUp => code!({ #restore call.decline("a loop has met something that only the plain code can do"); return false }),
                Failure::Room(place) => {
                    let (guess, room) = (numbered("GUESS", place.0 as usize), room(*place));
                    code!({ #restore #guess.raise(#room) })
                }
            };
            Some(code!(#number => #arm,))
        });
        code!(match site { #(#arms)* _ => ::offload_rt::expansion::panic_literal("offload: a kernel has failed a check that it does not have") })
    }

    /// The call has the span of the user's expression, which becomes the panic's location.
    fn panic(&self, panic: &Panic) -> TokenStream {
        let args = panic.types.iter().enumerate().map(|(position, ty)| {
            let ty = spelled(ty);
            code!(<::core::primitive::#ty as ::offload_rt::expansion::Scalar>::from_slot(args[#position] as u128))
        });
        let (function, args) = match &panic.message {
            Message::Literal(text) => ("panic_literal", code!(#text)),
            Message::Format(format) => ("panic_formatted", code!(::core::format_args!(#format #(, #args)*))),
            Message::SliceRange => ("panic_slice_range", code!(#(#args),*)),
        };
        let at = (self.span)(panic);
        let function = Ident::new(function, at);
        quote_spanned!(at=> ::offload_rt::expansion::#function(#args))
    }
}
