// Up to three parts of each token, in one launch. A part is dense [tokens, heads, depth]. It may be turned as in rope.cl,
// and may go to the row that an index names. A group works within one token and part, and so shares its rotations.
// A work-item takes up to LANES pairs of a head, or else twice as many elements to copy.

#include "dependent.h"
#include "index.h"
#include "lanes.h"
#include "prefetch.h"
#include "turns.h"

typedef struct {
  i64 dst, src;
  Divisor items;  // of one head
  u32 heads, depth, pairs, scatters, first_group;
} Part;

typedef struct {
  Part part[3];
  i64 positions, frequencies, indices, rows;
  Divisor groups;  // of one token
  u32 tokens, interleaved, wide_positions, wide_indices, in_vectors;
} Params;

INLINE i64 load_index(GLOBAL const i32* list, u32 wide, i64 i) { return wide ? ((GLOBAL const i64*)list)[i] : list[i]; }

// row_of counts a negative index from the end. The result is past the rows if the index is bad.
INLINE u64 row_of(i64 index, i64 rows) { return index < 0 ? index + rows : index; }

INLINE void turn(Wide* a, Wide* b, Rotation r) {
  Wide x = *a, y = *b;
  *a = fma(x, r.cos, -(y * r.sin)), *b = fma(x, r.sin, y * r.cos);
}

KERNEL void rope_scatter(GLOBAL Element* dst, GLOBAL Element* dst1, GLOBAL Element* dst2,
                         GLOBAL const Element* src, GLOBAL const Element* src1, GLOBAL const Element* src2, GLOBAL const i32* positions,
                         GLOBAL const float* frequencies, GLOBAL const i32* indices, GLOBAL u32* fault, Params p) {
  SHARED Rotation rotations[MAX_PAIRS];
  SHARED u32 is_replaced;
  admit_in_graph();  // so that attention can look up its keys meanwhile
  u32 token = group_id(), group = divmod(&token, p.groups);
  Part part = p.part[0];
  if (group >= p.part[2].first_group) {
    part = p.part[2], dst = dst2, src = src2;
  } else if (group >= p.part[1].first_group) {
    part = p.part[1], dst = dst1, src = src1;
  }
  u32 head = (group - part.first_group) * GROUP_SIZE + local_id(), pair = divmod(&head, part.items) * LANES;
  bool turns = pair < part.pairs, in_halves = turns && !p.interleaved;

  // The work-item's two runs of elements start at first and first + apart, and have up to so many left.
  u32 first = in_halves ? pair : turns ? 2 * pair : 2 * (pair - -part.pairs % LANES), apart = in_halves ? part.pairs : LANES;
  i32 left = head >= part.heads ? 0 : (in_halves ? part.pairs : turns ? 2 * part.pairs : part.depth) - first, other_left = in_halves ? left : left - LANES;
  i64 size = part.heads * part.depth;
  src += part.src + token * size + head * part.depth + first;
  dst += part.dst + head * part.depth + first;

  if (local_id() == 0) is_replaced = 0;
  prefetch_l2(positions + ((p.positions + token) << p.wide_positions));
  if (part.scatters) prefetch_l2(indices + ((p.indices + token) << p.wide_indices));
  if (local_id() < part.pairs) prefetch_l2(frequencies + p.frequencies + local_id());
  group_barrier();
  await_in_graph();

  // All loads come first, so that one token costs one trip to memory.
  u32 later = token + 1 + local_id(), end = part.scatters ? p.tokens : 0;
  i64 position = load_index(positions, p.wide_positions, p.positions + token);
  i64 index = part.scatters ? load_index(indices, p.wide_indices, p.indices + token) : token;
  i64 later_index = later < end ? load_index(indices, p.wide_indices, p.indices + later) : p.rows;
  float frequency = local_id() < part.pairs ? frequencies[p.frequencies + local_id()] : 0;
  Vector a = zero_vector(), b = zero_vector();
  if (p.in_vectors) {
    if (left > 0) a = load_vector(src);
    if (other_left > 0) b = load_vector(src + apart);
  } else {
    a = load_lanes(src, 0, left), b = load_lanes(src + apart, 0, other_left);
  }
  NO_UNROLL for (u32 i = local_id(); i < part.pairs;) {
    rotations[i] = rotation_at(position, frequency);
    if ((i += GROUP_SIZE) < part.pairs) frequency = frequencies[p.frequencies + i];
  }

  // Of the tokens that name one row, the last wins.
  u64 row = row_of(index, p.rows);
  bool found = row_of(later_index, p.rows) == row;
  for (later += GROUP_SIZE; later < end; later += GROUP_SIZE) found |= row_of(load_index(indices, p.wide_indices, p.indices + later), p.rows) == row;
  if (found && part.scatters) atomic_or_u32(&is_replaced, 1);
  group_barrier();
  bool is_bad = part.scatters && row >= (u64)p.rows;
  if (is_bad && fault) atomic_or_u32(fault, 1);
  if (is_bad || is_replaced) return;

  if (turns) {
    Wide x[2 * LANES];
    UNROLL for (int i = 0; i < LANES; i++) x[i] = widen(lane_of(a, i)), x[LANES + i] = widen(lane_of(b, i));
    if (in_halves) {
      UNROLL for (int i = 0; i < LANES; i++) turn(x + i, x + LANES + i, rotations[pair + i]);
    } else {
      UNROLL for (int i = 0; i < LANES; i++) turn(x + 2 * i, x + 2 * i + 1, rotations[pair + i]);
    }
    a = narrow_all(x), b = narrow_all(x + LANES);
  }
  dst += row * size;
  if (p.in_vectors) {
    if (left > 0) store_vector(dst, a);
    if (other_left > 0) store_vector(dst + apart, b);
  } else {
    store_lanes(dst, a, 0, left), store_lanes(dst + apart, b, 0, other_left);
  }
}
