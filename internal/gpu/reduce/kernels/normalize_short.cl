// Softmax and the norms on short rows that follow each other with no gap, and are not whole vectors.
// A group's rows are then one run, which passes through shared memory so as to be read and written in vectors.

#include "normalize.h"

#define STAGED_VECTORS (CAPACITY / LANES)  // for each work-item

// mirror returns where shared memory holds a run, such that its vectors are aligned there too.
INLINE LOCAL Element* mirror(LOCAL uint4* staged, GLOBAL const Element* run) { return (LOCAL Element*)staged + misalignment(run) / WIDTH; }

INLINE void read_run(LOCAL Element* to, GLOBAL const Element* from, u32 length) {
  Cover cover = cover_run(from, length);
  uint4 vectors[STAGED_VECTORS];
  UNROLL for (int i = 0; i < STAGED_VECTORS; i++) {
    u32 n = i * GROUP_SIZE + local_id();
    vectors[i] = n < cover.vectors ? load16(from + vector_place(cover, n)) : make_uint4(0, 0, 0, 0);
  }
  NO_UNROLL for (u32 n = local_id(); n < cover.edges; n += GROUP_SIZE) to[edge_place(cover, n)] = from[edge_place(cover, n)];
  UNROLL for (int i = 0; i < STAGED_VECTORS; i++) {
    u32 n = i * GROUP_SIZE + local_id();
    if (n < cover.vectors) *(LOCAL uint4*)(to + vector_place(cover, n)) = vectors[i];
  }
}

INLINE void write_run(GLOBAL Element* to, LOCAL const Element* from, u32 length) {
  Cover cover = cover_run(to, length);
  NO_UNROLL for (u32 n = local_id(); n < cover.vectors; n += GROUP_SIZE) {
    store16(to + vector_place(cover, n), *(LOCAL const uint4*)(from + vector_place(cover, n)));
  }
  NO_UNROLL for (u32 n = local_id(); n < cover.edges; n += GROUP_SIZE) to[edge_place(cover, n)] = from[edge_place(cover, n)];
}

KERNEL void normalize_short(NORMALIZE_POINTERS, NormalizeParams p) {
  SHARED Scratch scratch;
  SHARED uint4 staged[GROUP_SIZE * STAGED_VECTORS + 1];
  u32 length = p.lines.span, rows = GROUP_SIZE >> p.lines.lane_bits, first_row = group_id() * rows;
  u32 run = min(rows, p.lines.tasks - first_row) * length;
  src += p.lines.origin[SRC] + (i64)first_row * length;
  dst += p.lines.origin[DST] + (i64)first_row * length;
  read_run(mirror(staged, src), src, run);
  group_barrier();

  Subgroup subgroup = find_subgroup(p.lines.lane_bits, 0);
  Tile tile = find_tile(dst, subgroup.task < p.lines.tasks ? length : 0, subgroup);
  u32 row = (subgroup.task - first_row) * length;
  Wide held[HELD] = {0};
  EACH_PIECE(tile, held[piece] = widen(mirror(staged, src)[row + piece_index(tile, piece)]));
  group_barrier();

  Summary own = summarize(held, tile, length, &p.formula, &scratch);
  Finish finish = {scaling_of(own, own, &p.formula), scale + p.scale, bias + p.bias, bias != 0};
  EACH_PIECE(tile, Wide result; finish_piece(&result, piece_index(tile, piece), held + piece, 1, finish, false);
             mirror(staged, dst)[row + piece_index(tile, piece)] = narrow(result));
  group_barrier();
  write_run(dst, mirror(staged, dst), run);
}
