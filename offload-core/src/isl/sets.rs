//! Sets, piecewise affine functions and relations.

use super::ffi::{Ctx, Kept, functions, handles, text};
use std::ffi::CString;

handles! {
    /// Values of named integer variables. They are all parameters to isl, which aligns them by name.
    Set: isl_set_copy, isl_set_free;
    /// A piecewise quasi-affine function of named variables.
    PwAff: isl_pw_aff_copy, isl_pw_aff_free;
    /// Pairs of tuples, such as `{ statement[i, j] -> array[row, column] }`.
    Relation: isl_union_map_copy, isl_union_map_free;
    Map: isl_map_copy, isl_map_free;
    UnionSet: isl_union_set_copy, isl_union_set_free;
    Point: isl_point_copy, isl_point_free;
    Val: isl_val_copy, isl_val_free;
    FixedBox: isl_fixed_box_copy, isl_fixed_box_free;
    MultiAff: isl_multi_aff_copy, isl_multi_aff_free;
    MultiVal: isl_multi_val_copy, isl_multi_val_free;
    Aff: isl_aff_copy, isl_aff_free;
}

/// The values of `enum isl_dim_type`.
const PARAM: i32 = 1;
const OUT: i32 = 3;

functions! {
    fn set_read = isl_set_read_from_str(ctx: Ctx, source: &'a CString) -> Set;
    pub(super) fn set_text = isl_set_to_str(set: &'a Set) -> Option<String>;
    fn set_and = isl_set_intersect(a: Set, b: Set) -> Set;
    fn set_or = isl_set_union(a: Set, b: Set) -> Set;
    fn set_minus = isl_set_subtract(a: Set, b: Set) -> Set;
    fn set_gist = isl_set_gist(set: Set, context: Set) -> Set;
    fn set_coalesce = isl_set_coalesce(set: Set) -> Set;
    fn set_is_empty = isl_set_is_empty(set: &'a Set) -> Option<i32>;
    fn set_is_subset = isl_set_is_subset(a: &'a Set, b: &'a Set) -> Option<i32>;
    fn set_pieces = isl_set_n_basic_set(set: &'a Set) -> Option<i32>;
    fn set_dims = isl_set_dim(set: &'a Set, kind: i32) -> Option<i32>;
    fn set_dim_name = isl_set_get_dim_name(set: &'a Set, kind: i32, position: i32) -> Kept;
    fn set_project = isl_set_project_out(set: Set, kind: i32, first: i32, count: i32) -> Set;
    fn set_relax = isl_set_remove_unknown_divs(set: Set) -> Set;
    fn set_drop_unused = isl_set_drop_unused_params(set: Set) -> Set;
    fn set_from_params = isl_set_from_params(set: Set) -> Set;
    fn set_restrict = isl_set_intersect_params(set: Set, params: Set) -> Set;
    fn set_params = isl_set_params(set: Set) -> Set;
    fn set_from_pw_aff = isl_set_from_pw_aff(f: PwAff) -> Set;
    fn set_dim_min = isl_set_dim_min(set: Set, position: i32) -> PwAff;
    fn set_dim_max = isl_set_dim_max(set: Set, position: i32) -> PwAff;
    #[fallible = "a set may have no least point"]
    fn set_lexmin = isl_set_lexmin(set: Set) -> Set;
    fn set_sample = isl_set_sample_point(set: Set) -> Point;
    fn union_params = isl_union_set_params(set: UnionSet) -> Set;
    fn set_from_union = isl_set_from_union_set(set: UnionSet) -> Set;
    fn point_coordinate = isl_point_get_coordinate_val(point: &'a Point, kind: i32, position: i32) -> Val;
    fn val_text = isl_val_to_str(value: &'a Val) -> Option<String>;
    fn val_read = isl_val_read_from_str(ctx: Ctx, source: &'a CString) -> Val;

    fn box_around = isl_set_get_simple_fixed_box_hull(set: &'a Set) -> FixedBox;
    fn box_is_valid = isl_fixed_box_is_valid(hull: &'a FixedBox) -> Option<i32>;
    fn box_corner = isl_fixed_box_get_offset(hull: &'a FixedBox) -> MultiAff;
    fn box_size = isl_fixed_box_get_size(hull: &'a FixedBox) -> MultiVal;
    fn aff_at = isl_multi_aff_get_aff(all: &'a MultiAff, position: i32) -> Aff;
    fn val_at = isl_multi_val_get_val(all: &'a MultiVal, position: i32) -> Val;
    fn pw_from_aff = isl_pw_aff_from_aff(f: Aff) -> PwAff;

    fn pw_read = isl_pw_aff_read_from_str(ctx: Ctx, source: &'a CString) -> PwAff;
    pub(super) fn pw_text = isl_pw_aff_to_str(f: &'a PwAff) -> Option<String>;
    fn pw_add = isl_pw_aff_add(a: PwAff, b: PwAff) -> PwAff;
    fn pw_join = isl_pw_aff_union_add(a: PwAff, b: PwAff) -> PwAff;
    fn pw_scale = isl_pw_aff_scale_val(f: PwAff, by: Val) -> PwAff;
    fn pw_scale_down = isl_pw_aff_scale_down_val(f: PwAff, by: Val) -> PwAff;
    fn pw_floor = isl_pw_aff_floor(f: PwAff) -> PwAff;
    fn pw_restrict = isl_pw_aff_intersect_params(f: PwAff, set: Set) -> PwAff;
    fn pw_coalesce = isl_pw_aff_coalesce(f: PwAff) -> PwAff;
    fn pw_domain = isl_pw_aff_domain(f: PwAff) -> Set;
    fn pw_pieces = isl_pw_aff_n_piece(f: &'a PwAff) -> Option<i32>;
    fn pw_le = isl_pw_aff_le_set(a: PwAff, b: PwAff) -> Set;
    fn pw_lt = isl_pw_aff_lt_set(a: PwAff, b: PwAff) -> Set;
    fn pw_eq = isl_pw_aff_eq_set(a: PwAff, b: PwAff) -> Set;

    fn map_read = isl_map_read_from_str(ctx: Ctx, source: &'a CString) -> Map;
    fn map_restrict = isl_map_intersect_params(map: Map, params: Set) -> Map;
    fn map_dims = isl_map_dim(map: &'a Map, kind: i32) -> Option<i32>;
    fn map_dim_name = isl_map_get_dim_name(map: &'a Map, kind: i32, position: i32) -> Kept;
    fn map_project = isl_map_project_out(map: Map, kind: i32, first: i32, count: i32) -> Map;
    fn map_from_union = isl_map_from_union_map(relation: Relation) -> Map;
    fn map_wrap = isl_map_wrap(map: Map) -> Set;
    fn map_from_range = isl_map_from_range(set: Set) -> Map;

    fn relation_read = isl_union_map_read_from_str(ctx: Ctx, source: &'a CString) -> Relation;
    fn relation_from_map = isl_union_map_from_map(map: Map) -> Relation;
    fn relation_or = isl_union_map_union(a: Relation, b: Relation) -> Relation;
    fn relation_and = isl_union_map_intersect(a: Relation, b: Relation) -> Relation;
    fn relation_then = isl_union_map_apply_range(a: Relation, b: Relation) -> Relation;
    fn relation_reverse = isl_union_map_reverse(relation: Relation) -> Relation;
    fn relation_coalesce = isl_union_map_coalesce(relation: Relation) -> Relation;
    fn relation_before = isl_union_map_lex_lt_union_map(a: Relation, b: Relation) -> Relation;
    fn relation_is_empty = isl_union_map_is_empty(relation: &'a Relation) -> Option<i32>;
    fn relation_restrict = isl_union_map_intersect_params(relation: Relation, params: Set) -> Relation;
    fn relation_range = isl_union_map_range(relation: Relation) -> UnionSet;
    pub(super) fn relation_domain = isl_union_map_domain(relation: Relation) -> UnionSet;
}

impl Val {
    fn new(value: i128) -> Val {
        val_read(Ctx, &text(&value.to_string()))
    }

    pub(super) fn get(&self) -> Option<i128> {
        val_text(self)?.parse().ok()
    }
}

impl Set {
    /// The values of `names` that meet `condition`, which is in isl's syntax.
    pub fn new(names: &[String], condition: &str) -> Set {
        set_read(Ctx, &text(&format!("[{}] -> {{ : {condition} }}", names.join(", "))))
    }

    pub fn everything() -> Set {
        Set::new(&[], "true")
    }

    pub fn nothing() -> Set {
        Set::new(&[], "false")
    }

    pub fn and(&self, other: &Set) -> Set {
        set_and(self.clone(), other.clone())
    }

    pub fn or(&self, other: &Set) -> Set {
        set_coalesce(set_or(self.clone(), other.clone()))
    }

    pub fn minus(&self, other: &Set) -> Set {
        set_coalesce(set_minus(self.clone(), other.clone()))
    }

    /// A simpler set that agrees with this one within `context`.
    pub fn given(&self, context: &Set) -> Set {
        set_drop_unused(set_coalesce(set_gist(self.clone(), context.clone())))
    }

    pub fn is_surely_empty(&self) -> bool {
        set_is_empty(self) == Some(1)
    }

    pub fn is_surely_within(&self, other: &Set) -> bool {
        set_is_subset(self, other) == Some(1)
    }

    /// The number of convex pieces.
    pub fn pieces(&self) -> Option<i32> {
        set_pieces(self)
    }

    pub fn names(&self) -> Vec<String> {
        (0..set_dims(self, PARAM).unwrap_or(0)).filter_map(|at| set_dim_name(self, PARAM, at).0).collect()
    }

    /// The values of the variables that `keep` accepts, for which the others have some value.
    pub fn project(&self, keep: &dyn Fn(&str) -> bool) -> Set {
        let dropped = self.names().into_iter().enumerate().rev().filter(|(_, name)| !keep(name));
        set_coalesce(dropped.fold(self.clone(), |set, (at, _)| set_project(set, PARAM, at as i32, 1)))
    }

    /// The least and greatest value of `f` on this set, as functions of the variables that `keep` accepts.
    pub fn range_of(&self, f: &PwAff, keep: &dyn Fn(&str) -> bool) -> [PwAff; 2] {
        self.values_of(f, keep).ends()
    }

    /// Like `range_of`, but perhaps wider.
    pub fn bounds_of(&self, f: &PwAff, keep: &dyn Fn(&str) -> bool) -> [PwAff; 2] {
        self.values_of(f, keep).relaxed().ends()
    }

    /// A first value and a constant count that cover the values of `f`, if there are such.
    pub fn window_of(&self, f: &PwAff, keep: &dyn Fn(&str) -> bool) -> Option<(PwAff, i128)> {
        let hull = box_around(&self.values_of(f, keep).relaxed());
        (box_is_valid(&hull)? == 1).then_some(())?;
        Some((pw_from_aff(aff_at(&box_corner(&hull), 0)), val_at(&box_size(&hull), 0).get()?))
    }

    /// A superset without the divisibility that projections leave behind. Making that explicit can take minutes of
    /// arithmetic on huge numbers, which the budget does not count.
    pub fn relaxed(&self) -> Set {
        set_coalesce(set_relax(self.clone()))
    }

    fn values_of(&self, f: &PwAff, keep: &dyn Fn(&str) -> bool) -> Set {
        set_restrict(set_from_pw_aff(f.clone()), self.clone()).project(keep)
    }

    fn ends(self) -> [PwAff; 2] {
        [pw_coalesce(set_dim_min(self.clone(), 0)), pw_coalesce(set_dim_max(self, 0))]
    }

    /// `{ from[inputs] -> to[outputs] }` for the values in this set. The variables that `keep` rejects are hidden.
    pub fn relate(&self, from: (&str, &[String]), to: (&str, &[String]), keep: &dyn Fn(&str) -> bool) -> Relation {
        let mut names: Vec<&str> = from.1.iter().chain(to.1).map(String::as_str).collect();
        names.retain(|name| name.starts_with(char::is_alphabetic));
        names.sort_unstable();
        names.dedup();
        let (names, inputs, outputs) = (names.join(", "), from.1.join(", "), to.1.join(", "));
        let source = format!("[{names}] -> {{ {}[{inputs}] -> {}[{outputs}] }}", from.0, to.0);
        let mut map = map_restrict(map_read(Ctx, &text(&source)), self.clone());
        for at in (0..map_dims(&map, PARAM).unwrap_or(0)).rev() {
            if !map_dim_name(&map, PARAM, at).0.is_some_and(|name| keep(&name)) {
                map = map_project(map, PARAM, at, 1);
            }
        }
        relation_coalesce(relation_from_map(map))
    }
}

impl PwAff {
    /// `expression`, in isl's syntax, as a function of `names`.
    pub fn new(names: &[String], expression: &str) -> PwAff {
        pw_read(Ctx, &text(&format!("[{}] -> {{ [({expression})] }}", names.join(", "))))
    }

    pub fn constant(value: i128) -> PwAff {
        PwAff::new(&[], &value.to_string())
    }

    pub fn variable(name: &str) -> PwAff {
        PwAff::new(&[name.to_owned()], name)
    }

    pub fn plus(&self, other: &PwAff) -> PwAff {
        pw_add(self.clone(), other.clone())
    }

    pub fn times(&self, factor: i128) -> PwAff {
        pw_scale(self.clone(), Val::new(factor))
    }

    /// The quotient, rounded down.
    pub fn floor_div(&self, divisor: i128) -> PwAff {
        pw_floor(pw_scale_down(self.clone(), Val::new(divisor)))
    }

    /// This function within `set`, and `other` outside it.
    pub fn within_else(&self, set: &Set, other: &PwAff) -> PwAff {
        let outside = Set::everything().minus(set);
        pw_coalesce(pw_join(pw_restrict(self.clone(), set.clone()), pw_restrict(other.clone(), outside)))
    }

    /// Where the function has a value.
    pub fn domain(&self) -> Set {
        set_coalesce(set_params(pw_domain(self.clone())))
    }

    pub fn pieces(&self) -> Option<i32> {
        pw_pieces(self)
    }

    pub fn at_most(&self, other: &PwAff) -> Set {
        pw_le(self.clone(), other.clone())
    }

    pub fn below(&self, other: &PwAff) -> Set {
        pw_lt(self.clone(), other.clone())
    }

    pub fn equals(&self, other: &PwAff) -> Set {
        pw_eq(self.clone(), other.clone())
    }
}

impl Relation {
    /// A relation in isl's syntax.
    pub fn new(source: &str) -> Relation {
        relation_read(Ctx, &text(source))
    }

    pub fn nothing() -> Relation {
        Relation::new("{}")
    }

    pub fn or(&self, other: &Relation) -> Relation {
        relation_coalesce(relation_or(self.clone(), other.clone()))
    }

    /// Quicker than `or` on each, which simplifies every time.
    pub fn union<'a>(parts: impl Iterator<Item = &'a Relation>) -> Relation {
        relation_coalesce(parts.fold(Relation::nothing(), |all, part| relation_or(all, part.clone())))
    }

    pub fn and(&self, other: &Relation) -> Relation {
        relation_and(self.clone(), other.clone())
    }

    pub fn then(&self, other: &Relation) -> Relation {
        relation_then(self.clone(), other.clone())
    }

    pub fn reversed(&self) -> Relation {
        relation_reverse(self.clone())
    }

    /// `{ x -> y }` where the image of `x` is lexicographically before that of `y`.
    pub fn order(&self) -> Relation {
        relation_before(self.clone(), self.clone())
    }

    pub fn within(&self, set: &Set) -> Relation {
        relation_restrict(self.clone(), set.clone())
    }

    pub fn is_empty(&self) -> Option<bool> {
        relation_is_empty(self).map(|answer| answer == 1)
    }

    /// The number of coordinates of the images, which are all of one kind.
    pub fn image_rank(&self) -> Option<usize> {
        (!self.is_empty()?).then_some(())?;
        map_dims(&map_from_range(set_from_union(relation_range(self.clone()))), OUT).map(|rank| rank as usize)
    }

    /// The values of the named variables for which some pair is related.
    pub fn when(&self) -> Set {
        set_coalesce(union_params(relation_range(self.clone())))
    }

    /// The first pair of `{ [a] -> [b] }` for some values of the named variables.
    pub fn example(&self) -> Option<[i128; 2]> {
        (!self.is_empty()?).then_some(())?;
        let pairs = map_wrap(map_from_union(self.clone())).project(&|_| false);
        [set_lexmin(pairs.clone()), pairs].into_iter().find_map(|set| {
            let point = set_sample(set);
            let at = |position: i32| point_coordinate(&point, OUT, position).get();
            Some([at(0)?, at(1)?])
        })
    }
}

pub(super) fn as_context(set: &Set) -> Set {
    set_params(set_from_params(set.clone()))
}
