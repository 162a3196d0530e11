// For a dense source of shape [blocks, length, columns] whose rows are too short for vectors of their own.
// A group copies a contiguous slab to its shared memory, and folds the lines there.

#include "fold_op.h"

#define SLAB_VECTORS (DEPTH * GROUP_SIZE)
// Padding after every 128 bytes spreads rows of any length over the banks.
#define PADDED(byte) ((byte) + (byte) / 128 * GREATER(WIDTH, 4))

// A slab is either several whole blocks or one chunk of a block.
typedef struct {
  Rule rule;
  i64 dst, src, blocks, length;
  u32 slab_blocks, span, lane_bits, unused;
  Divisor chunks, columns;
} SlabsParams;

// load_slab copies count elements, and returns how far into the slab they start.
INLINE u32 load_slab(LOCAL u32* slab, GLOBAL const Element* from, i32 count, const Rule* rule) {
  i32 lead = misalignment(from) / WIDTH;
  Vector held[DEPTH];
  UNROLL for (int i = 0; i < DEPTH; i++) {
    i32 at = (i32)(local_id() + i * GROUP_SIZE) * LANES - lead;
    held[i] = zero_vector();
    if (at >= 0 && at + LANES <= count) held[i] = load_vector(from + at);
  }
  UNROLL for (int i = 0; i < DEPTH; i++) {
    Vector v = flipped_vector(held[i], rule);
    u32 vector = local_id() + i * GROUP_SIZE;
    i32 at = (i32)vector * LANES - lead;
    if (at < 0 || at + LANES > count) continue;
    UNROLL for (int w = 0; w < 4; w++) slab[PADDED(vector * 16) / 4 + w] = v.word[w];
  }
  Cover cover = cover_run(from, count);
  NO_UNROLL for (u32 edge = local_id(); edge < cover.edges; edge += GROUP_SIZE) {
    u32 index = edge_place(cover, edge);
    *(LOCAL Element*)((LOCAL u8*)slab + PADDED((lead + index) * WIDTH)) = flipped(from[index], rule);
  }
  return lead;
}

INLINE Accumulator fold_in_slab(LOCAL const u32* slab, u32 first, u32 step, u32 length, Subgroup subgroup, const Rule* rule) {
  Accumulator total = nothing(rule);
  u32 byte = (first + subgroup.lane * step) * WIDTH;
  NO_UNROLL for (u32 index = subgroup.lane; index < length; index += subgroup.lanes, byte += subgroup.lanes * step * WIDTH) {
    total = join(total, lift(*(LOCAL const Element*)((LOCAL const u8*)slab + PADDED(byte)), index, rule));
  }
  return total;
}

KERNEL void fold_slabs(FOLD_POINTERS, SlabsParams p) {
  SHARED u32 slab[PADDED(SLAB_VECTORS * 16) / 4] ALIGNED(16);
  SHARED Accumulator scratch[FOLD_SCRATCH];
  u32 number = group_id(), chunk = divmod(&number, p.chunks), columns = p.columns.value;
  i64 block = (i64)number * p.slab_blocks, start = (i64)chunk * p.span;
  u32 blocks = (u32)LESSER(p.blocks - block, (i64)p.slab_blocks), length = (u32)LESSER(p.length - start, (i64)p.span);
  i64 src_at = p.src + (block * p.length + start) * columns, dst_at = p.dst + (block * p.chunks.value + chunk) * columns;
  u32 lead = load_slab(slab, src + src_at, blocks * length * columns, &p.rule);
  group_barrier();

  // Subgroups have several work-items only if that gives each line its own, so only the last round can need a merge.
  Subgroup subgroup = find_subgroup(p.lane_bits, 0);
  u32 lines = blocks * columns, line = local_id() >> p.lane_bits, first;
  Accumulator total;
  NO_UNROLL for (;; line += GROUP_SIZE) {
    u32 in_block = line, column = divmod(&in_block, p.columns);
    first = in_block * length * columns + column;
    total = fold_in_slab(slab, lead + first, columns, line < lines ? length : 0, subgroup, &p.rule);
    if (line + GROUP_SIZE >= lines) break;
    Origin origin = {start, src_at + first, columns};
    store_result(dst, indices, src_indices, dst_at + line, total, origin, &p.rule);
  }
  total = merge_subgroup(total, subgroup.lanes, scratch);
  Origin origin = {start, src_at + first, columns};
  if (subgroup.lane == 0 && line < lines) store_result(dst, indices, src_indices, dst_at + line, total, origin, &p.rule);
}
