//! isl's scheduler, with its tree flattened into the parts that run one after another.

use super::ffi::{Ctx, functions, handles};
use super::sets::{Relation, UnionSet, relation_domain};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    /// As many parallel outer loops as there can be, with little skewing.
    Parallel,
    /// The same, with no loops fused that need not be.
    Apart,
    /// Deep permutable bands, which can be tiled and run as wavefronts.
    Tilable,
    /// The same, where updates that commute may change places. A band then does not show what can run as a wave.
    Blocks,
}

/// Statements that share their outermost loops.
pub struct Component {
    /// `{ statement[..] -> [time] }`
    pub order: Relation,
    /// For each leading coordinate of the time, whether no dependence crosses it. These may be permuted at will.
    pub band: Vec<bool>,
}

handles! {
    Constraints: isl_schedule_constraints_copy, isl_schedule_constraints_free;
    Schedule: isl_schedule_copy, isl_schedule_free;
    Node: isl_schedule_node_copy, isl_schedule_node_free;
}

functions! {
    fn max_coefficient = isl_options_set_schedule_max_coefficient(ctx: Ctx, value: i32) -> Option<i32>;
    fn max_constant = isl_options_set_schedule_max_constant_term(ctx: Ctx, value: i32) -> Option<i32>;
    fn deepest_bands = isl_options_set_schedule_maximize_band_depth(ctx: Ctx, on: i32) -> Option<i32>;
    fn most_coincidence = isl_options_set_schedule_maximize_coincidence(ctx: Ctx, on: i32) -> Option<i32>;
    fn outer_coincidence = isl_options_set_schedule_outer_coincidence(ctx: Ctx, on: i32) -> Option<i32>;
    fn never_fuse = isl_options_set_schedule_serialize_sccs(ctx: Ctx, on: i32) -> Option<i32>;
    fn whole_component = isl_options_set_schedule_whole_component(ctx: Ctx, on: i32) -> Option<i32>;

    fn on_domain = isl_schedule_constraints_on_domain(domain: UnionSet) -> Constraints;
    fn with_validity = isl_schedule_constraints_set_validity(all: Constraints, pairs: Relation) -> Constraints;
    fn with_coincidence = isl_schedule_constraints_set_coincidence(all: Constraints, pairs: Relation) -> Constraints;
    fn with_proximity = isl_schedule_constraints_set_proximity(all: Constraints, pairs: Relation) -> Constraints;
    #[fallible = "no schedule may keep to the bounds on its coefficients"]
    fn compute = isl_schedule_constraints_compute_schedule(all: Constraints) -> Schedule;
    fn root = isl_schedule_get_root(schedule: &'a Schedule) -> Node;

    fn kind = isl_schedule_node_get_type(node: &'a Node) -> Option<i32>;
    fn children = isl_schedule_node_n_children(node: &'a Node) -> Option<i32>;
    fn child = isl_schedule_node_get_child(node: &'a Node, position: i32) -> Node;
    fn members = isl_schedule_node_band_n_member(node: &'a Node) -> Option<i32>;
    fn permutable = isl_schedule_node_band_get_permutable(node: &'a Node) -> Option<i32>;
    fn coincident = isl_schedule_node_band_member_get_coincident(node: &'a Node, position: i32) -> Option<i32>;
    fn subtree = isl_schedule_node_get_subtree_schedule_union_map(node: &'a Node) -> Relation;
    fn reaching = isl_schedule_node_get_domain(node: &'a Node) -> UnionSet;
    fn only = isl_union_map_intersect_domain(relation: Relation, domain: UnionSet) -> Relation;
}

/// The values of `enum isl_schedule_node_type`.
const BAND: i32 = 0;
const LEAF: i32 = 6;

/// Orders the statement instances in the domain of `instances` so that each pair of `ordered` keeps its order. Those
/// are among the `dependences`, no pair of which runs in parallel.
pub fn schedule(
    instances: &Relation,
    ordered: &Relation,
    dependences: &Relation,
    goal: Goal,
) -> Option<Vec<Component>> {
    let parallel = matches!(goal, Goal::Parallel | Goal::Apart);
    never_fuse(Ctx, (goal == Goal::Apart).into());
    max_coefficient(Ctx, if parallel { 1 } else { 4 });
    max_constant(Ctx, if parallel { 0 } else { 8 });
    outer_coincidence(Ctx, parallel.into());
    most_coincidence(Ctx, parallel.into());
    deepest_bands(Ctx, 1);
    whole_component(Ctx, 0);

    let mut constraints = with_coincidence(on_domain(relation_domain(instances.clone())), dependences.clone());
    for add in [with_validity, with_proximity] {
        constraints = add(constraints, ordered.clone());
    }
    let mut components = Vec::new();
    flatten(&root(&compute(constraints)), &mut components)?;
    Some(components)
}

fn flatten(node: &Node, components: &mut Vec<Component>) -> Option<()> {
    let band = match kind(node)? {
        BAND => {
            let count = if permutable(node)? == 1 { members(node)? } else { 1 };
            (0..count).map(|at| Some(coincident(node, at)? == 1)).collect::<Option<_>>()?
        }
        LEAF => Vec::new(),
        _ => return (0..children(node)?).try_for_each(|at| flatten(&child(node, at), components)),
    };
    components.push(Component { order: only(subtree(node), reaching(node)), band });
    Some(())
}
