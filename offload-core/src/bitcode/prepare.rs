//! Finds the roots, and has LLVM inline and tidy what they call while it keeps the loops as they were written.
//!
//! Some functions of std and rayon are told by their names. If a name changes, the function is inlined like any other,
//! and the raiser understands it or refuses it.

use std::collections::{HashMap, HashSet};

use super::{Bitcode, MATH, Opcode, Root, Symbol};
use crate::ffi::ValueRef;

/// The functions that `offload_rt::expansion::inner` declares.
const ANNOUNCE: &str = "offload_announce";
const IS_ROOT: &str = "offload_is_root";
const ITERATION: &str = "offload_iteration";

/// Marks a sort by insertion that stands for a better one.
pub const LONG_SORT: &str = "offload_long_sort";

/// The name of an `alloca` that nothing writes to.
pub const UNDEFINED: &str = "offload_undefined";
const MAX_IN_REGISTERS: u64 = 256;
/// Exchanges so many bytes at two addresses, word by word.
pub const SWAP: &str = "core::ptr::swap_nonoverlapping_bytes";
/// Marks where the user's code learns the capacity of a `Vec`.
pub const CAPACITY: &str = "offload_capacity";
/// The module of the functions that say whether the processor has the feature of their name.
pub fn is_feature_module(path: &str) -> bool {
    path.starts_with("std_detect::detect::arch::") && path.ends_with("::__is_feature_detected")
}

/// The feature that a function tests for.
pub fn feature_of(name: &str) -> Option<&str> {
    name.rsplit_once("::").filter(|it| is_feature_module(it.0)).map(|it| it.1)
}

/// Marks a loop that has become a call of `fold`, over an iterator whose `fold` is not std's.
pub const OWN_FOLD: &str = "offload_own_fold";

/// Without `instcombine`, arithmetic stays as it was written. Speculation would hide the exits of loops.
const SIMPLIFY: &str = "sroa<preserve-cfg>,early-cse,simplifycfg<no-speculate-blocks>";
const THREAD: &str =
    "sroa<preserve-cfg>,early-cse<memssa>,instsimplify,jump-threading,simplifycfg<no-speculate-blocks>";

/// The most instructions of a function once all that it calls is inlined. A larger one stays a call.
const MAX_INLINED: u64 = 400_000;

/// `memory(inaccessiblemem: readwrite)`
const OWN_MEMORY_ONLY: u64 = 0b1100;

/// Whether a function makes room in a `Vec`, given the address of its pointer and its capacity.
pub fn grows_a_vector(name: &str) -> bool {
    name.trim_start_matches('<').starts_with("alloc::raw_vec::RawVec")
        && (name.ends_with("::grow_one") || name.contains("::do_reserve_and_handle"))
}

pub fn is_loop_marker(name: &str) -> bool {
    name == ITERATION
}

/// Whether a function is reached only after undefined behaviour.
fn is_impossible(name: &str) -> bool {
    let causes = ["misaligned_pointer_dereference", "null_pointer_dereference", "invalid_enum_construction"];
    name.strip_prefix("core::panicking::panic_").is_some_and(|cause| causes.contains(&cause))
}

/// Whether a function is one of std's tests for undefined behaviour, which a dev build runs.
fn is_precondition(function: ValueRef) -> bool {
    let is_of_std = function.subprogram().is_none_or(|it| it.file().ends_with("core/src/ub_checks.rs"));
    is_of_std && function.has("nounwind") && Symbol(function).name().contains("::precondition_check")
}

pub fn is_std(name: &str) -> bool {
    ["core::", "alloc::", "std::"].iter().any(|it| name.trim_start_matches('<').starts_with(it))
}

fn is_written_in_std(function: ValueRef) -> bool {
    function.subprogram().is_none_or(|it| {
        ["library/core/src", "library/alloc/src", "library/std/src"].iter().any(|part| it.file().contains(part))
    })
}

/// Whether std's code leads from a function to a `fold` that someone else has written, which might disagree with `next`.
fn reaches_own_fold(function: ValueRef, seen: &mut HashSet<ValueRef>) -> bool {
    let calls = function.blocks().into_iter().flat_map(ValueRef::instructions).filter(|it| it.is_call());
    Vec::from_iter(calls.map(ValueRef::callee).filter(|it| it.is_function() && seen.insert(*it))).into_iter().any(
        |callee| {
            let name = Symbol(callee).name();
            match is_written_in_std(callee) {
                true => reaches_own_fold(callee, seen),
                false => {
                    ["fold", "rfold", "for_each"].iter().any(|it| name.contains(&format!("Iterator>::{it}::<")))
                        && !name.ends_with('}')
                }
            }
        },
    )
}

fn calls_of(function: ValueRef) -> impl Iterator<Item = ValueRef> {
    function.users().into_iter().filter(move |user| user.is_call() && user.callee() == function)
}

impl Bitcode {
    pub(super) fn prepare(&mut self) -> Result<(), String> {
        let module = self.module;
        let announcements =
            module.function(ANNOUNCE).map_or(Vec::new(), |it| calls_of(it).map(ValueRef::arguments).collect());
        if announcements.is_empty() {
            return Ok(());
        }
        module.link(MATH, true)?;
        self.set_markers();
        for symbol in module.functions().into_iter().chain(module.globals()).filter(|it| !it.is_declaration()) {
            let name = symbol.name();
            let math = name.contains("offload_math").then(|| Symbol(symbol).name());
            if !name.starts_with("llvm.") {
                symbol.keep(false);
            }
            if let Some(name) = math.filter(|name| symbol.is_function() && name.starts_with("offload_math::")) {
                symbol.keep(true);
                self.math.insert(name.rsplit("::").next().unwrap_or_default().to_owned(), Symbol(symbol));
            }
        }
        announcements.iter().flat_map(|arguments| &arguments[2..]).for_each(|function| function.keep(true));
        module.run("globaldce", None)?;
        let dropping = self.functions_with_destructors();
        let dropping = HashSet::from_iter(announcements.iter().map(|it| it[3]).filter(|it| dropping.contains(it)));
        module.run("function(lower-invoke,lower-expect)", None)?;
        self.summarise();
        self.hide_locations();
        self.forget_at_births();
        module.run(&format!("function({SIMPLIFY},tailcallelim),globaldce"), None)?;
        self.choose_inlined();
        module.run(&format!("cgscc(devirt<4>(inline<only-mandatory>,function({SIMPLIFY})))"), None)?;
        self.roots = announcements.iter().filter_map(|arguments| self.root(arguments, &dropping)).collect();
        self.roots.sort_by(|a, b| {
            (a.function, a.candidate, &a.name, a.instance).cmp(&(b.function, b.candidate, &b.name, b.instance))
        });
        Ok(())
    }

    /// A function that a root calls runs its own statements, and the mark of a loop does not stand in any pass's way.
    fn set_markers(&self) {
        if let Some(marker) = self.module.function(ITERATION) {
            self.module.mark(marker, "memory", OWN_MEMORY_ONLY);
            ["willreturn", "nounwind"].into_iter().for_each(|it| self.module.mark(marker, it, 0));
        }
        for call in self.module.function(IS_ROOT).into_iter().flat_map(calls_of) {
            call.replace_with(call.ty().constant(0));
        }
    }

    fn summarise(&self) {
        for function in self.module.functions() {
            let name = Symbol(function).name();
            let never = |call: ValueRef| call.set_callee(function.ty().poison());
            if name == IS_ROOT || is_precondition(function) {
                calls_of(function).for_each(ValueRef::erase);
            } else if is_impossible(&name) {
                calls_of(function).for_each(never);
            } else if name.starts_with("core::slice::sort::stable::driftsort_main::<") {
                calls_of(function).for_each(|call| self.sort_by_insertion(call));
            } else if name.trim_start_matches('<').starts_with("alloc::vec::Vec<")
                && (name.ends_with(">::capacity") || name.ends_with(">::spare_capacity_mut"))
            {
                let is_the_users = |call: &ValueRef| {
                    let caller = Symbol(call.parent_function()).name();
                    !is_written_in_std(call.parent_function())
                        && !["<offload_rt::", "<rayon::"].iter().any(|it| caller.starts_with(it))
                };
                calls_of(function).filter(is_the_users).for_each(|call| self.module.note_before(call, CAPACITY));
            } else if name.starts_with("offload_rt::folds::each::<") && reaches_own_fold(function, &mut HashSet::new())
            {
                calls_of(function).for_each(|call| self.module.note_before(call, OWN_FOLD));
            } else if name == "rayon_core::current_num_threads" {
                for call in calls_of(function) {
                    call.replace_with(call.ty().constant(1));
                    call.erase();
                }
            } else if name.trim_start_matches('<').starts_with("rayon_core::") || name.ends_with("Producer>::split_at")
            {
                // rayon is free not to split its work, and then runs an ordinary loop.
                let splits = |call: &ValueRef| {
                    Symbol(call.parent_function()).name().starts_with("rayon::iter::plumbing::bridge_")
                };
                calls_of(function).filter(splits).for_each(never);
            }
        }
    }

    /// The raiser must see who reads a `panic::Location`, since a closure's is not that of the function's caller.
    fn hide_locations(&self) {
        let is_location =
            |it: ValueRef| self.module.size_of(it.ty()) == 24 && it.element(0).is_some_and(|file| file.is_variable());
        let globals = self.module.globals().into_iter();
        globals.filter(|it| it.constant_contents().is_some_and(is_location)).for_each(ValueRef::hide_contents);
    }

    /// Those that may run a `Drop` of the user's, if only when they unwind.
    fn functions_with_destructors(&self) -> HashSet<ValueRef> {
        let is_destructor = |it: &ValueRef| {
            let name = if it.name().contains("Drop") { Symbol(*it).name() } else { return false };
            name.ends_with("Drop>::drop")
                && !is_std(&name)
                && !["<rayon", "<offload_rt::"].iter().any(|it| name.starts_with(it))
        };
        let (mut found, mut pending) =
            (HashSet::new(), Vec::from_iter(self.module.functions().into_iter().filter(is_destructor)));
        while let Some(function) = pending.pop() {
            if found.insert(function) {
                pending.extend(calls_of(function).map(ValueRef::parent_function));
            }
        }
        found
    }

    /// LLVM forgets where a variable starts to live when it keeps it in registers. The unused parts of an enum would then
    /// be carried from one iteration to the next.
    fn forget_at_births(&self) {
        let markers = self.module.functions().into_iter().filter(|it| it.name().starts_with("llvm.lifetime.start"));
        let mut is_the_users = HashMap::new();
        for call in markers.flat_map(calls_of) {
            let (function, variable) = (call.parent_function(), call.arguments().pop());
            if *is_the_users.entry(function).or_insert_with(|| !is_written_in_std(function))
                && let Some(variable) = variable.filter(|it| it.opcode() == Some(Opcode::LLVMAlloca))
                && self.module.size_of(variable.allocated_type()) <= MAX_IN_REGISTERS
            {
                self.module.copy_from_new(call, variable, UNDEFINED);
            }
        }
    }

    /// All stable sorts agree, so a long slice is sorted as a short one is. The call stays, for the raiser to judge its
    /// length.
    fn sort_by_insertion(&self, call: ValueRef) {
        let calls =
            call.parent_function().blocks().into_iter().flat_map(ValueRef::instructions).filter(|it| it.is_call());
        let is_short = |it: &ValueRef| Symbol(it.callee()).name().contains("::insertion_sort_shift_left::<");
        let (Some(short), &[start, len, is_less]) = (calls.into_iter().find(is_short), &call.arguments()[..]) else {
            return;
        };
        if let [_, _, sorted, _] = short.arguments()[..] {
            self.module.call_before(call, short.callee(), &[start, len, sorted.ty().constant(1), is_less]);
            self.module.call_before(call, self.module.declare_like(LONG_SORT, call.callee()), &[start, len, is_less]);
            call.erase();
        }
    }

    fn choose_inlined(&self) {
        let mut sizes = HashMap::new();
        for function in self.module.functions().into_iter().filter(|it| !it.is_declaration()) {
            ["noinline", "alwaysinline", "optnone"].into_iter().for_each(|it| function.unmark(it));
            let is_inlined = inlined_size(function, &mut sizes).is_some();
            self.module.mark(function, if is_inlined { "alwaysinline" } else { "noinline" }, 0);
            calls_of(function).for_each(ValueRef::allow_inlining);
        }
    }

    /// Reads `offload_announce(function, candidate, instance, entry)`.
    fn root(&self, arguments: &[ValueRef], dropping: &HashSet<ValueRef>) -> Option<Root> {
        let &[function, candidate, instance, entry] = arguments else { return None };
        let exit = self.function(Symbol(instance)).ok()?.blocks[0].exit.clone();
        let super::Terminator::Return(Some(super::SsaOperand::Bits(_, id))) = exit else { return None };
        let name = Symbol(instance).name();
        let name = name.split_once("::<")?.1.rsplit_once("::{closure")?.0.to_owned();
        let argument = |parameter| self.argument_of(entry.subprogram()?, parameter);
        Some(Root {
            function: function.as_bits()? as u64,
            candidate: candidate.as_bits()? as u32,
            instance: id as u64,
            name,
            entry: Symbol(entry),
            has_destructors: dropping.contains(&entry),
            closure: argument("F")?,
            result: argument("R")?,
        })
    }

    pub(super) fn tidy(&self, function: ValueRef) -> Result<(), String> {
        // rustc tests an `Option<&T>` by the address as a number, which keeps LLVM from threading the jump.
        for test in function
            .blocks()
            .into_iter()
            .flat_map(ValueRef::instructions)
            .filter(|it| it.opcode() == Some(Opcode::LLVMICmp))
        {
            if let [number, zero] = test.operands()[..]
                && number.opcode() == Some(Opcode::LLVMPtrToInt)
                && zero.as_bits() == Some(0)
                && zero.ty().bits() == 64
            {
                let pointer = number.operands()[0];
                test.set_operands(&[pointer, pointer.ty().zero()]);
            }
        }
        self.module.run(&format!("{THREAD},{THREAD},{THREAD},adce,lcssa"), Some(function))
    }
}

/// About how many instructions a function has with all that it calls, or `None` if it stays a call.
fn inlined_size(function: ValueRef, sizes: &mut HashMap<ValueRef, Option<u64>>) -> Option<u64> {
    if let Some(&known) = sizes.get(&function) {
        return known;
    }
    let name = Symbol(function).name();
    // The allocator has a body in a crate that chooses its own.
    let is_summarised = grows_a_vector(&name)
        || name == SWAP
        || feature_of(&name).is_some()
        || name.starts_with("__rustc::")
        || is_std(&name) && function.has("noreturn");
    // A call of itself counts as one instruction.
    sizes.insert(function, None);
    if function.is_declaration() || is_summarised {
        return None;
    }
    let mut size = 0;
    for instruction in function.blocks().into_iter().flat_map(ValueRef::instructions) {
        let callee = (instruction.opcode() == Some(Opcode::LLVMCall)).then(|| instruction.callee());
        size += callee.filter(|it| it.is_function()).and_then(|callee| inlined_size(callee, sizes)).unwrap_or(1);
    }
    let size = Some(size).filter(|&size| size <= MAX_INLINED);
    sizes.insert(function, size);
    size
}
