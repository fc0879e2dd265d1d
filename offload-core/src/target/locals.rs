//! Moves the local arrays that are too large for a stack, or whose size is not constant, into other memory.

use super::{Device, Target};
use crate::ir::{ArrayId, Block, Expr, Id, Kernel, Operators, Stmt, Storage, Ty, visit, visit::Effects};

/// The bytes of a CPU thread's stack, and of a GPU thread's local memory, that one array may take.
const CPU_BYTES: i128 = 32 << 10;
const GPU_BYTES: i128 = 4 << 10;
/// The device memory that all threads of a GPU kernel may take for such arrays, unless one block needs more.
const GPU_ROOM: i64 = 256 << 20;
const MAX_BLOCKS: i64 = 1024;

impl Target<'_> {
    /// Host code that launches `kernel`.
    pub(super) fn with_locals(&mut self, mut kernel: Kernel) -> Block {
        let limit = if self.device == Device::Gpu { GPU_BYTES } else { CPU_BYTES };
        let region = &self.model.region;
        let bytes = |id: ArrayId| region.array(id).count().cast(Ty::I64) * region.array(id).ty.bytes() as i64;
        let is_large =
            |&id: &ArrayId| region.array(id).storage == Storage::Local && bytes(id).as_int().is_none_or(|n| n > limit);
        let large: Vec<ArrayId> = Effects::of(&kernel.body).allocated.into_iter().filter(is_large).collect();
        let total = large.iter().fold(Expr::index(1), |total, &id| total + bytes(id));

        let mut host = Vec::new();
        let own_column = (self.device == Device::Gpu && !large.is_empty())
            .then(|| self.limit_threads(&mut kernel, total, &mut host));
        for old in large {
            let local = self.model.region.array(old).clone();
            let lens = local.dims.into_iter().map(|dim| dim.len);
            let new = match &own_column {
                Some((threads, _)) => self.scratch(local.ty, lens.chain([threads.clone()])),
                None => self.array(local.ty, Storage::Tile, lens),
            };
            kernel.body = visit::flat_map(kernel.body, &mut |stmt, out| match stmt {
                Stmt::Alloc(array) if array == old => out.extend(own_column.is_none().then_some(Stmt::Alloc(new))),
                _ => out.push(stmt),
            });
            visit::map_accesses(&mut kernel.body, &mut |access| {
                if access.array == old {
                    access.array = new;
                    access.index.extend(own_column.iter().map(|(_, own)| own.clone().cast(Ty::U64)));
                }
            });
        }
        host.push(Stmt::Launch(Box::new(kernel)));
        host
    }

    /// Shrinks the grid, whose blocks loop over the rest. Returns the most threads there can be, and each one's number.
    fn limit_threads(&mut self, kernel: &mut Kernel, bytes_each: Expr, host: &mut Block) -> (Expr, Expr) {
        let block = kernel
            .block
            .iter()
            .try_fold(1, |size, side| Some(size * side.as_int()? as i64))
            .unwrap_or(super::gpu::MAX_BLOCK);
        let blocks = (Expr::index(GPU_ROOM / block) / bytes_each).lesser(MAX_BLOCKS).greater(1);
        let mut left = blocks.clone();
        for side in &mut kernel.grid {
            *side = self.bind(host, (&*side).lesser(&left).greater(1));
            left = left / &*side;
        }
        let mut own = Expr::index(0);
        for axis in (0..3).rev() {
            for (id, size) in [(Id::Block(axis), Id::GridSize(axis)), (Id::Thread(axis), Id::BlockSize(axis))] {
                let (place, count) = (self.counter(), self.counter());
                kernel.ids.extend([(place, id), (count, size)]);
                own = own * count + place;
            }
        }
        let mut first = Vec::new();
        let own = self.bind(&mut first, own);
        kernel.body.splice(0..0, first);
        (blocks * block, own)
    }
}
