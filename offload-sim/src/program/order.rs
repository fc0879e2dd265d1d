//! Ranks instructions so that a divergent warp comes together again where hardware would.
//!
//! The order is topological, with each loop contiguous and its header first. Running the lowest-ranked path first
//! then makes lanes wait at a join, or after a loop, for the others, wherever the compiler placed the blocks.

use super::{Control, Instruction, Op, Pc, Program};

pub fn assign_ranks(program: &mut Program) {
    let mut ranker = Ranker::new(&program.code);
    // Callees come first, so that lanes which skip a call wait for those which make it.
    for routine in program.routines.iter().rev() {
        ranker.place(vec![routine.entry], 0);
    }
    for (rank, pc) in ranker.order.into_iter().enumerate() {
        program.code[pc].rank = rank as u32;
    }
}

fn successors(pc: Pc, instruction: &Instruction) -> Vec<Pc> {
    let mut next = match &instruction.op {
        Op::Control(Control::Branch(target)) => vec![*target],
        Op::Control(Control::Switch { targets, .. }) => targets.clone(),
        Op::Control(Control::Return | Control::Exit | Control::Trap) => Vec::new(),
        _ => return vec![pc + 1],
    };
    next.extend(instruction.guard.map(|_| pc + 1));
    next
}

struct Ranker {
    successors: Vec<Vec<Pc>>,
    /// The innermost loop found so far around each instruction. 0 is none.
    owner: Vec<usize>,
    loops: usize,
    /// For Tarjan's algorithm: the lowest stack height that an instruction reaches, once it is visited.
    low: Vec<Option<usize>>,
    order: Vec<Pc>,
}

/// The owner of an instruction that no later search may enter.
const TAKEN: usize = usize::MAX;

impl Ranker {
    fn new(code: &[Instruction]) -> Self {
        let successors = code.iter().enumerate().map(|(pc, instruction)| successors(pc, instruction)).collect();
        Self { successors, owner: vec![0; code.len()], loops: 0, low: vec![None; code.len()], order: Vec::new() }
    }

    /// Appends the instructions of `owner` that `roots` reach.
    fn place(&mut self, roots: Vec<Pc>, owner: usize) {
        let mut components = Vec::new();
        for root in roots {
            self.find_components(root, owner, &mut components);
        }
        for component in components.iter().rev() {
            let (header, body) = (component[0], &component[1..]);
            self.order.push(header);
            if !body.is_empty() {
                self.loops += 1;
                body.iter().for_each(|&pc| (self.owner[pc], self.low[pc]) = (self.loops, None));
                self.place(self.successors[header].clone(), self.loops);
            }
        }
    }

    /// Appends strongly connected components in reverse topological order, each with its entry first. The search
    /// keeps its own stack, because straight-line code is as deep as it is long.
    fn find_components(&mut self, root: Pc, owner: usize, components: &mut Vec<Vec<Pc>>) {
        let mut open = Vec::new();
        let mut path: Vec<(Pc, usize, usize)> = Vec::new();
        let mut entering = Some(root);
        loop {
            if let Some(pc) = entering.take().filter(|&pc| self.owner[pc] == owner) {
                self.low[pc] = Some(open.len());
                path.push((pc, open.len(), 0));
                open.push(pc);
            }
            let Some((pc, height, edge)) = path.last_mut() else { return };
            match self.successors[*pc].get(*edge) {
                Some(&next) if self.owner[next] != owner => *edge += 1,
                Some(&next) if self.low[next].is_none() => entering = Some(next),
                Some(&next) => {
                    self.low[*pc] = self.low[*pc].min(self.low[next]);
                    *edge += 1;
                }
                None => {
                    if self.low[*pc] == Some(*height) {
                        let component = open.split_off(*height);
                        component.iter().for_each(|&member| self.owner[member] = TAKEN);
                        components.push(component);
                    }
                    path.pop();
                }
            }
        }
    }
}
