// Up to three parts of each token, in one launch. A part is dense [tokens, heads, depth]. It may be turned as in rope.cl,
// and may go to the row that an index names. A work-item takes a pair, or else an element, of up to HEADS heads.
// With IN_VECTORS it takes two vectors of one head instead, and the group shares its rotations. That suits many tokens.

#include "dependent.h"
#include "index.h"
#include "prefetch.h"
#include "real.h"
#include "turns.h"

typedef struct {
  i64 dst, src;
  Divisor columns;
  u32 heads, depth, pairs, scatters, first_group;
} Part;

typedef struct {
  Part part[3];
  i64 positions, frequencies, indices, rows;
  Divisor groups;  // of one token
  u32 tokens, interleaved, wide_positions, wide_indices;
} Params;

INLINE i64 load_index(GLOBAL const i32* list, u32 wide, i64 i) { return wide ? ((GLOBAL const i64*)list)[i] : list[i]; }

// row_of counts a negative index from the end. The result is past the rows if the index is bad.
INLINE u64 row_of(i64 index, i64 rows) { return index < 0 ? index + rows : index; }

#if IN_VECTORS
#define SPAN (16 / WIDTH)
typedef union {
  uint4 whole[2];
  Element lane[2 * SPAN];
} Vectors;

INLINE void turn(Element* a, Element* b, Rotation r) {
  Wide x = widen(*a), y = widen(*b);
  *a = narrow(fma(x, r.cos, -(y * r.sin))), *b = narrow(fma(x, r.sin, y * r.cos));
}
#else
#define SPAN 1
#endif

KERNEL void rope_scatter(GLOBAL Element* dst, GLOBAL Element* dst1, GLOBAL Element* dst2,
                         GLOBAL const Element* src, GLOBAL const Element* src1, GLOBAL const Element* src2, GLOBAL const i32* positions,
                         GLOBAL const float* frequencies, GLOBAL const i32* indices, GLOBAL u32* fault, Params p) {
  SHARED u32 is_replaced;
#if IN_VECTORS
  SHARED Rotation rotations[GROUP_SIZE];
#endif
  admit_in_graph();  // so that attention can look up its keys meanwhile
  u32 token = group_id(), group = divmod(&token, p.groups);
  Part part = p.part[0];
  if (group >= p.part[2].first_group) {
    part = p.part[2], dst = dst2, src = src2;
  } else if (group >= p.part[1].first_group) {
    part = p.part[1], dst = dst1, src = src1;
  }
  u32 head = (group - part.first_group) * GROUP_SIZE + local_id(), column = divmod(&head, part.columns);
  head *= HEADS, column *= SPAN;
  bool is_pair = column < part.pairs;
#if IN_VECTORS
  bool is_split = is_pair && !p.interleaved;
  u32 first = is_split ? column : 2 * column, apart = is_split ? part.pairs : SPAN, angle = local_id();
#else
  u32 first = !is_pair ? column + part.pairs : column << p.interleaved, apart = !is_pair ? 0 : p.interleaved ? 1 : part.pairs, angle = column;
#endif
  i64 size = part.heads * part.depth;
  src += part.src + token * size + first;

  prefetch_l2(positions + ((p.positions + token) << p.wide_positions));
  if (part.scatters) prefetch_l2(indices + ((p.indices + token) << p.wide_indices));
  if (angle < part.pairs) prefetch_l2(frequencies + p.frequencies + angle);
  await_in_graph();

  // All loads come first, so that one token costs one trip to memory.
  i64 position = load_index(positions, p.wide_positions, p.positions + token);
  u64 row = part.scatters ? row_of(load_index(indices, p.wide_indices, p.indices + token), p.rows) : token;
  float frequency = angle < part.pairs ? frequencies[p.frequencies + angle] : 0;
#if IN_VECTORS
  Vectors v;
  if (head < part.heads) v.whole[0] = load16(src + head * part.depth), v.whole[1] = load16(src + head * part.depth + apart);
  if (angle < part.pairs) rotations[angle] = rotation_at(position, frequency);
  group_barrier();
#else
  Element a[HEADS], b[HEADS];
  UNROLL for (u32 i = 0; i < HEADS; i++) {
    if (head + i < part.heads) a[i] = src[(head + i) * part.depth], b[i] = src[(head + i) * part.depth + apart];
  }
#endif

  // Of the tokens that name one row, the last wins.
  bool skips = part.scatters && row >= (u64)p.rows;
  if (skips && fault) atomic_or_u32(fault, 1);
  if (part.scatters && token + 1 < p.tokens) {
    if (local_id() == 0) is_replaced = 0;
    group_barrier();
    bool found = false;
    for (u32 later = token + 1 + local_id(); later < p.tokens; later += GROUP_SIZE) {
      found |= row_of(load_index(indices, p.wide_indices, p.indices + later), p.rows) == row;
    }
    if (found) atomic_or_u32(&is_replaced, 1);
    group_barrier();
    skips |= is_replaced;
  }
  if (skips) return;

  dst += part.dst + row * size + first;
#if IN_VECTORS
  if (is_split) {
    UNROLL for (u32 i = 0; i < SPAN; i++) turn(v.lane + i, v.lane + SPAN + i, rotations[column + i]);
  } else if (is_pair) {
    UNROLL for (u32 i = 0; i < SPAN; i++) turn(v.lane + 2 * i, v.lane + 2 * i + 1, rotations[column + i]);
  }
  if (head < part.heads) store16(dst + head * part.depth, v.whole[0]), store16(dst + head * part.depth + apart, v.whole[1]);
#else
  Rotation r = rotation_at(position, frequency);
  UNROLL for (u32 i = 0; i < HEADS; i++) {
    if (head + i >= part.heads) break;
    GLOBAL Element* to = dst + (head + i) * part.depth;
    Wide x = widen(a[i]), y = widen(b[i]);
    to[0] = is_pair ? narrow(fma(x, r.cos, -(y * r.sin))) : a[i];
    if (is_pair) to[apart] = narrow(fma(x, r.sin, y * r.cos));
  }
#endif
}
