//! What is known about std and about common crates, whose source is never read. Lists are separated by spaces.

use super::text::lists;
use super::{Edition, ExternalPath, Namespace};

/// The std prelude, by the path that each group of names is in.
const PRELUDE_TYPES: &[(&str, &str)] = &[
    ("marker", "Copy Send Sized Sync Unpin"),
    ("ops", "Drop Fn FnMut FnOnce AsyncFn AsyncFnMut AsyncFnOnce"),
    ("boxed", "Box"),
    ("borrow", "ToOwned"),
    ("clone", "Clone"),
    ("cmp", "PartialEq PartialOrd Eq Ord"),
    ("convert", "AsRef AsMut Into From"),
    ("default", "Default"),
    ("iter", "Iterator Extend IntoIterator DoubleEndedIterator ExactSizeIterator"),
    ("option", "Option"),
    ("result", "Result"),
    ("string", "String ToString"),
    ("vec", "Vec"),
];
const PRELUDE_TYPES_2021: &[(&str, &str)] = &[("convert", "TryFrom TryInto"), ("iter", "FromIterator")];
const PRELUDE_TYPES_2024: &[(&str, &str)] = &[("future", "Future IntoFuture")];
const PRELUDE_VALUES: &[(&str, &str)] = &[
    ("mem", "drop size_of size_of_val align_of align_of_val"),
    ("option::Option", "Some None"),
    ("result::Result", "Ok Err"),
];
const PRELUDE_MACROS: &[(&str, &str)] = &[
    (
        "",
        "assert assert_eq assert_ne cfg column compile_error concat dbg debug_assert debug_assert_eq debug_assert_ne \
         env eprint eprintln file format format_args include include_bytes include_str is_x86_feature_detected line \
         matches module_path option_env panic print println stringify thread_local todo unimplemented unreachable \
         vec write writeln",
    ),
    ("clone", "Clone"),
    ("cmp", "PartialEq PartialOrd Eq Ord"),
    ("default", "Default"),
    ("fmt", "Debug"),
    ("hash", "Hash"),
    ("marker", "Copy"),
];

pub fn prelude(name: &str, namespace: Namespace, edition: Edition) -> Option<ExternalPath> {
    let groups: &[_] = match (namespace, edition) {
        (Namespace::Type, Edition::E2024) => &[PRELUDE_TYPES, PRELUDE_TYPES_2021, PRELUDE_TYPES_2024],
        (Namespace::Type, Edition::E2021) => &[PRELUDE_TYPES, PRELUDE_TYPES_2021],
        (Namespace::Type, _) => &[PRELUDE_TYPES],
        (Namespace::Value, _) => &[PRELUDE_VALUES],
        (Namespace::Macro, _) => &[PRELUDE_MACROS],
    };
    let (module, _) = groups.iter().copied().flatten().find(|(_, names)| lists(names, name))?;
    let below = module.split("::").filter(|segment| !segment.is_empty()).chain([name]);
    Some(below.fold(ExternalPath::of_crate("std"), ExternalPath::join))
}

pub fn is_in_prelude(name: &str) -> bool {
    [Namespace::Type, Namespace::Value].iter().any(|&namespace| prelude(name, namespace, Edition::E2024).is_some())
}

const FLOAT_CONSTS: &str = "E EULER_GAMMA FRAC_1_PI FRAC_1_SQRT_2 FRAC_1_SQRT_2PI FRAC_1_SQRT_3 FRAC_1_SQRT_PI \
    FRAC_2_PI FRAC_2_SQRT_PI FRAC_PI_2 FRAC_PI_3 FRAC_PI_4 FRAC_PI_6 FRAC_PI_8 GOLDEN_RATIO LN_10 LN_2 LOG10_2 LOG10_E \
    LOG2_10 LOG2_E PI SQRT_2 SQRT_3 TAU";

/// Modules by the stable names that a glob of them imports.
const GLOBS: &[(&str, &str)] = &[
    ("std::f32::consts", FLOAT_CONSTS),
    ("std::f64::consts", FLOAT_CONSTS),
    (
        "std::ops",
        "Add AddAssign AsyncFn AsyncFnMut AsyncFnOnce BitAnd BitAndAssign BitOr BitOrAssign BitXor BitXorAssign Bound \
         ControlFlow Deref DerefMut Div DivAssign Drop Fn FnMut FnOnce Index IndexMut Mul MulAssign Neg Not Range \
         RangeBounds RangeFrom RangeFull RangeInclusive RangeTo RangeToInclusive Rem RemAssign Shl ShlAssign Shr \
         ShrAssign Sub SubAssign",
    ),
    ("std::cmp", "Eq Ord Ordering PartialEq PartialOrd Reverse max max_by max_by_key min min_by min_by_key"),
    ("std::cmp::Ordering", "Less Equal Greater"),
    ("std::option::Option", "Some None"),
    ("std::result::Result", "Ok Err"),
    ("std::convert", "AsMut AsRef From Infallible Into TryFrom TryInto identity"),
    (
        "std::mem",
        "Discriminant ManuallyDrop MaybeUninit align_of align_of_val discriminant drop forget min_align_of \
         min_align_of_val needs_drop replace size_of size_of_val swap take transmute transmute_copy uninitialized zeroed",
    ),
    (
        "std::iter",
        "Chain Cloned Copied Cycle DoubleEndedIterator Empty Enumerate ExactSizeIterator Extend Filter FilterMap \
         FlatMap Flatten FromFn FromIterator Fuse FusedIterator Inspect IntoIterator Iterator Map MapWhile Once \
         OnceWith Peekable Product Repeat RepeatN RepeatWith Rev Scan Skip SkipWhile StepBy Successors Sum Take \
         TakeWhile Zip chain empty from_fn once once_with repeat repeat_n repeat_with successors zip",
    ),
    (
        "std::collections",
        "BTreeMap BTreeSet BinaryHeap Bound HashMap HashSet LinkedList TryReserveError VecDeque binary_heap btree_map \
         btree_set hash_map hash_set linked_list vec_deque",
    ),
    ("std::io::prelude", "BufRead Read Seek Write"),
    ("std::time", "Duration Instant SystemTime SystemTimeError TryFromFloatSecsError UNIX_EPOCH"),
    (
        "rayon::prelude",
        "FromParallelIterator IndexedParallelIterator IntoParallelIterator IntoParallelRefIterator \
         IntoParallelRefMutIterator ParallelBridge ParallelDrainFull ParallelDrainRange ParallelExtend \
         ParallelIterator ParallelSlice ParallelSliceMut ParallelString",
    ),
];

/// The names that `use module::*` imports, if they are all known.
pub fn glob_names(module: &ExternalPath) -> Option<&'static str> {
    GLOBS.iter().find(|(path, _)| module.is(path)).map(|(_, names)| *names)
}

/// Names that a glob is known to import, though it imports others too.
pub fn glob_surely_has(module: &ExternalPath, name: &str) -> bool {
    let is_io = module.is("std::io") || module.is("std::fmt") || module.is("std::thread");
    module.is("offload_rt") && lists("offload Buffer Offload", name) || is_io && name == "Result"
}

/// Whether a glob of this module can give a name of the std prelude another meaning. Crates do export a `Result` of
/// their own, and are taken to leave the rest alone: no ordinary Rust could be written beside such a glob.
pub fn glob_may_redefine(module: &ExternalPath, name: &str) -> bool {
    module.krate() != "std" && name == "Result"
}

/// Attributes that are part of the language, and the tools whose attributes are inert.
pub const BUILT_IN_ATTRS: &str = "allow automatically_derived bench cold collapse_debuginfo debugger_visualizer deny \
    deprecated derive doc expect export_name forbid global_allocator ignore inline instruction_set link link_name \
    link_ordinal link_section macro_export macro_use must_use naked no_link no_mangle non_exhaustive panic_handler \
    path proc_macro proc_macro_attribute proc_macro_derive repr rustc_inherit_overflow_checks should_panic \
    target_feature test track_caller used warn";
pub const TOOLS: &str = "clippy diagnostic miri rust_analyzer rustfmt";

/// What a macro of another crate does to the code around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Adds no name, and implements only traits that it is named for. As an attribute, it keeps its item's meaning.
    None,
    /// Like `None`, but as an attribute it changes its item.
    Rewrites,
    /// Defines the statics or structs that its input declares.
    Declares,
    /// Could do anything that its input says.
    Unlimited,
}

/// Crates, their macros (`*` is all of them), and the effect. The first match counts.
const MACROS: &[(&str, &str, Effect)] = &[
    ("std", "thread_local", Effect::Declares),
    ("cfg_if", "cfg_if", Effect::Unlimited),
    ("lazy_static", "lazy_static", Effect::Declares),
    ("bitflags", "bitflags", Effect::Declares),
    ("offload_rt offload_macros", "offload Offload", Effect::None),
    ("serde serde_derive", "Serialize Deserialize", Effect::None),
    ("bincode bitcode", "Encode Decode", Effect::None),
    ("borsh", "BorshSerialize BorshDeserialize", Effect::None),
    ("bytemuck bytemuck_derive", "Pod Zeroable NoUninit AnyBitPattern TransparentWrapper", Effect::None),
    ("zerocopy", "FromBytes IntoBytes AsBytes FromZeros KnownLayout Immutable Unaligned", Effect::None),
    ("thiserror", "Error", Effect::None),
    ("clap", "Parser Args Subcommand ValueEnum", Effect::None),
    ("schemars", "JsonSchema", Effect::None),
    ("cust cust_core", "DeviceCopy", Effect::None),
    ("bevy bevy_ecs", "Component Resource Event Bundle Reflect", Effect::None),
    ("strum strum_macros", "Display EnumString AsRefStr IntoStaticStr", Effect::None),
    ("log tracing", "trace debug info warn error log event", Effect::None),
    ("anyhow eyre", "anyhow eyre bail ensure", Effect::None),
    ("approx pretty_assertions static_assertions", "*", Effect::None),
    ("wasm_bindgen", "wasm_bindgen", Effect::None),
    ("pyo3", "pyclass pymethods pyfunction", Effect::None),
    ("tracing", "instrument", Effect::Rewrites),
    ("tokio actix_web", "main test", Effect::Rewrites),
    ("async_trait", "async_trait", Effect::Rewrites),
];

/// `None` for a macro that could do anything.
pub fn macro_effect(path: &ExternalPath) -> Option<Effect> {
    let (krate, name) = (path.krate(), path.name());
    match MACROS.iter().find(|(crates, names, _)| lists(crates, krate) && (*names == "*" || lists(names, name))) {
        Some(&(.., effect)) => Some(effect),
        None => (krate == "std" && !lists("include cfg_select", name)).then_some(Effect::None),
    }
}

/// Whether the crate is known to export a macro of this very name.
pub fn has_macro(krate: &str, name: &str) -> bool {
    MACROS.iter().any(|(crates, names, _)| lists(crates, krate) && lists(names, name))
}
