//! The prelude's stand-in for std: its items, and the paths by which users know them.

use std::collections::HashMap;

use super::Program;
use crate::front::types::{Head, Type};
use crate::prelude;
use crate::source::{Crate, Def, ExternalPath, ItemId, ItemKind, Namespace, Primitive, Resolved, Scope};

/// The library is one module. These are the names in it that users can reach, by the module that they are in for users.
/// `a=b` is their name, then the library's.
const PATHS: &[(&str, &str)] = &[
    ("std::array", "from_fn=array_from_fn"),
    ("std::borrow", "Cow ToOwned"),
    ("std::boxed", "Box"),
    ("std::cell", "Ref=ReadGuard RefCell RefMut=WriteGuard"),
    ("std::clone", "Clone"),
    (
        "std::cmp",
        "Ord Ordering PartialEq PartialOrd Reverse max=greater max_by max_by_key min=lesser min_by min_by_key",
    ),
    ("std::convert", "AsMut AsRef From Into TryFrom TryInto identity"),
    ("std::default", "Default"),
    ("std::f32", "consts=f32_consts"),
    ("std::f64", "consts=f64_consts"),
    ("std::hint", "unreachable_unchecked"),
    (
        "std::iter",
        "Chain DoubleEndedIterator Enumerate ExactSizeIterator Extend Flatten FromIterator IntoIterator Iterator \
         Product Rev Skip=Stride StepBy=Stride Sum Take Zip empty from_fn=iter_from_fn once repeat repeat_n \
         repeat_with successors zip",
    ),
    ("std::marker", "PhantomData"),
    ("std::mem", "replace size_of size_of_val swap take transmute=bitcast"),
    ("std::num", "Wrapping"),
    (
        "std::ops",
        "Add AddAssign BitAnd BitAndAssign BitOr BitOrAssign BitXor BitXorAssign Deref DerefMut Div DivAssign Index \
         IndexMut Mul MulAssign Neg Not Range RangeFrom RangeFull RangeInclusive RangeTo RangeToInclusive Rem \
         RemAssign Shl ShlAssign Shr ShrAssign Sub SubAssign",
    ),
    ("std::option", "Option"),
    ("std::ptr", "eq=is_same_place"),
    ("std::rc", "Rc"),
    ("std::result", "Result"),
    ("std::slice", "Chunks=SliceChunks ChunksExact=SliceChunks Iter IterMut Windows=SliceChunks"),
    ("std::string", "String"),
    (
        "std::sync",
        "Arc LazyLock Mutex MutexGuard=WriteGuard RwLock RwLockReadGuard=ReadGuard RwLockWriteGuard=WriteGuard",
    ),
    ("std::vec", "IntoIter=VecIntoIter Vec"),
    ("offload_rt", "Buffer"),
    ("once_cell::sync", "Lazy=LazyLock"),
    ("num_traits", NUM_TRAITS),
    ("num_traits::float", "Float=NumFloat"),
    ("num", NUM_TRAITS),
    ("num::traits", NUM_TRAITS),
    ("rayon::prelude", RAYON),
    ("rayon::iter", RAYON),
    ("rayon::slice", RAYON),
];
const NUM_TRAITS: &str = "Float=NumFloat FromPrimitive Num NumAssign NumCast One ToPrimitive Zero";
const RAYON: &str = "IntoParallelIterator IntoParallelRefIterator IntoParallelRefMutIterator ParallelExtend ParallelSlice ParallelSliceMut";

/// Stable methods that std's types have and the library's may lack. A method of the user's with such a name may not be
/// the one that rustc picks.
const MISSING: &str = "\
    align_to append array_windows as_array as_chunks as_chunks_mut as_deref as_deref_mut as_mut_ptr as_ptr \
    as_ptr_range binary_search_by_key capacity char_indices chars checked_ilog checked_ilog10 checked_ilog2 \
    checked_isqrt checked_next_multiple_of checked_next_power_of_two chunk_by classify cmp concat contains dedup \
    dedup_by dedup_by_key drain each_mut each_ref ends_with eq expect_err extend_from_within find flatten ge \
    get_disjoint_mut get_or_insert_with gt ilog insert inspect into_boxed_slice into_flattened into_vec \
    is_alphabetic is_alphanumeric is_lowercase is_numeric is_sorted_by is_sorted_by_key is_uppercase is_whitespace \
    join last_chunk le leak len_utf8 lines lt midpoint ne next_down next_up nth_back overflowing_div overflowing_pow \
    parse partial_cmp partition push push_str rchunks rchunks_exact rchunks_exact_mut rchunks_mut remove repeat \
    replace retain retain_mut rsplit select_nth_unstable shrink_to_fit size_hint sort_by_cached_key splice split \
    split_mut split_off split_whitespace splitn starts_with strip_prefix strip_suffix swap_remove to_int_unchecked \
    to_lowercase to_string to_uppercase transpose trim wrapping_div_euclid wrapping_rem_euclid";

pub fn is_missing_method(name: &str) -> bool {
    MISSING.split(' ').any(|missing| missing == name)
}

fn entries(names: &str) -> impl Iterator<Item = (&str, &str)> {
    names.split(' ').map(|entry| entry.split_once('=').unwrap_or((entry, entry)))
}

/// How users name an item of the library.
pub fn std_path(item: &str) -> Option<ExternalPath> {
    let (module, name) =
        PATHS.iter().find_map(|(module, names)| Some((module, entries(names).find(|it| it.1 == item)?.0)))?;
    let mut segments = module.split("::").chain([name]);
    let root = ExternalPath::of_crate(segments.next()?);
    Some(segments.fold(root, ExternalPath::join))
}

pub struct Library {
    root: Scope,
    items: HashMap<String, ItemId>,
    /// By the name of the trait.
    impls: HashMap<String, Vec<ItemId>>,
    /// Those of traits and of inherent impls.
    members: HashMap<String, Vec<ItemId>>,
}

impl Library {
    pub fn new(source: &Crate) -> Library {
        let root = source.text_scope(&prelude::text());
        let mut library = Library { root, items: HashMap::new(), impls: HashMap::new(), members: HashMap::new() };
        for item in source.members(source.module_of(root)).into_iter().flatten() {
            if let Some(name) = source.trait_name(item) {
                library.impls.entry(name).or_default().push(item);
                continue;
            }
            if matches!(source.kind(item), ItemKind::Impl | ItemKind::Trait) {
                for member in source.members(item).into_iter().flatten() {
                    library.members.entry(source.name(member)).or_default().push(member);
                }
            }
            library.items.insert(source.name(item), item);
        }
        library
    }

    pub fn item(&self, name: &str) -> Option<ItemId> {
        self.items.get(name).copied()
    }

    pub fn impls_of(&self, name: &str) -> &[ItemId] {
        self.impls.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn members_named(&self, name: &str) -> &[ItemId] {
        self.members.get(name).map_or(&[], Vec::as_slice)
    }
}

impl Program<'_> {
    pub fn is_library(&self, scope: Scope) -> bool {
        self.source.is_within(scope, self.library.root)
    }

    /// Whether the item is one of `prelude::math`, as no other function of the library is in a module.
    pub fn is_math(&self, item: ItemId) -> bool {
        self.is_library(item.scope()) && self.source.module_of(item.scope()).scope() != self.library.root
    }

    /// The item's name, if it belongs to the library.
    pub fn library_name(&self, item: ItemId) -> Option<String> {
        self.is_library(item.scope()).then(|| self.source.name(item))
    }

    pub fn library_member(&self, owner: &str, name: &str) -> Option<ItemId> {
        self.source.member(self.library.item(owner)?, name).ok()?
    }

    /// A function of the library, or of its module `math`.
    pub fn library_function(&self, name: &str) -> Option<ItemId> {
        self.library.item(name).or_else(|| {
            let found = self.source.resolve_names(self.library.root, &["math", name], Namespace::Value).ok()?;
            if let Def::Item(item) = found.def { Some(item) } else { None }
        })
    }

    pub fn library_type(&self, name: &str, args: impl IntoIterator<Item = Type>) -> Type {
        self.library.item(name).map_or(Head::Unknown.into(), |adt| Type::new(Head::Adt(adt), args))
    }

    pub fn is_library_type(&self, ty: &Type, name: &str) -> bool {
        ty.adt().is_some_and(|adt| Some(adt) == self.library.item(name))
    }

    /// What the library has for a path into another crate.
    pub fn resolve_external(&self, path: &ExternalPath, namespace: Namespace) -> Option<Resolved> {
        let own = PATHS.iter().find_map(|(module, names)| {
            let mut below = path.as_str().strip_prefix(module)?.strip_prefix("::")?.split("::");
            let first = below.next()?;
            Some([entries(names).find(|entry| entry.0 == first)?.1].into_iter().chain(below).collect::<Vec<_>>())
        });
        if let Some(names) = own {
            return self.source.resolve_names(self.library.root, &names, namespace).ok();
        }
        // `std::f32::MAX` is `f32::MAX`.
        let (module, name) = path.as_str().strip_prefix("std::")?.split_once("::")?;
        let primitive = Primitive::named(module).filter(|_| !name.contains("::"))?;
        Some(Resolved { def: Def::Primitive(primitive), rest: 1 })
    }
}
