// One pass of a radix sort of long rows. Each row is cut into chunks, and a group takes one, a tile at a time.
// Elements keep their bits, and carry their first positions in 32 bits. The table of counts is [rows][chunks][DIGITS].

#include "lanes.h"
#include "radix.h"
#include "sort.h"

#define SLICES LESSER(GROUP_SIZE, 32)  // into which sum_counts cuts a row's chunks

INLINE u32 digit_of(Bits bits, const SortParams* p) {
  return (u32)((WIDTH == 8 ? long_key(bits, &p->order) >> p->shift : short_key((u32)bits, &p->order) >> p->shift) % DIGITS);
}

typedef struct {
  i64 start;  // of the row
  u32 row, begin, end;
} Chunk;

INLINE Chunk find_chunk(const SortParams* p) {
  Chunk c;
  c.row = group_id();
  c.begin = divmod(&c.row, p->chunks) * p->chunk;
  c.end = c.begin + min(p->chunk, p->length.value - c.begin);
  c.start = (i64)c.row * p->length.value;
  return c;
}

KERNEL void count_digits(GLOBAL u32* RESTRICT counts, GLOBAL const Element* RESTRICT src, SortParams p) {
  SHARED u32 own[DIGITS];
  Chunk c = find_chunk(&p);
  src += p.src + c.start;
  for (u32 digit = local_id(); digit < DIGITS; digit += GROUP_SIZE) own[digit] = 0;
  group_barrier();
  NO_UNROLL for (u32 first = c.begin + local_id(); first < c.end; first += TILE) {
    Bits held[ITEMS];
    UNROLL for (int i = 0; i < ITEMS; i++) held[i] = src[min(first + i * GROUP_SIZE, c.end - 1)];
    UNROLL for (int i = 0; i < ITEMS; i++) {
      if (first + i * GROUP_SIZE < c.end) atomic_add_u32(&own[digit_of(held[i], &p)], 1u);
    }
  }
  group_barrier();
  for (u32 digit = local_id(); digit < DIGITS; digit += GROUP_SIZE) counts[(i64)group_id() * DIGITS + digit] = own[digit];
}

// sum_counts makes each count that of the chunk and all before it in the row. A group takes some digits of one row.
KERNEL void sum_counts(GLOBAL u32* counts, SortParams p) {
  SHARED u32 sums[GROUP_SIZE];
  const u32 across = GROUP_SIZE / SLICES, groups = DIGITS / across;
  u32 me = local_id(), chunks = p.chunks.value, each = (chunks + SLICES - 1) / SLICES, sum = 0;
  u32 begin = min(me / across * each, chunks), end = min(begin + each, chunks);
  counts += (i64)(group_id() / groups) * chunks * DIGITS + group_id() % groups * across + me % across;
  for (u32 chunk = begin; chunk < end; chunk++) sum += counts[chunk * DIGITS];
  sums[me] = sum;
  group_barrier();
  sum = 0;
  NO_UNROLL for (u32 earlier = me % across; earlier < me; earlier += across) sum += sums[earlier];
  for (u32 chunk = begin; chunk < end; chunk++) counts[chunk * DIGITS] = sum += counts[chunk * DIGITS];
}

// In the first pass, src_positions is null. In the last, positions gets int64s.
KERNEL_RESIDENT(RESIDENT) void sort_pass(GLOBAL Element* RESTRICT dst, GLOBAL u32* RESTRICT positions, GLOBAL const Element* RESTRICT src,
                                         GLOBAL const u32* RESTRICT src_positions, GLOBAL const u32* RESTRICT counts, SortParams p) {
  SHARED Ranking ranking;
  SHARED Bits staged[TILE];
  SHARED u32 staged_positions[TILE];
  SHARED u32 next[DIGITS];    // the place in the row for a digit's next element
  SHARED u32 shifts[DIGITS];  // from a rank in the tile to a place in the row
  Chunk c = find_chunk(&p);
  u32 me = local_id(), first = me * OWNED, end = min(first + OWNED, (u32)DIGITS), own = 0, total;
  GLOBAL const u32* of_row = counts + ((i64)(c.row + 1) * p.chunks.value - 1) * DIGITS;
  for (u32 digit = first; digit < end; digit++) own += of_row[digit];
  u32 start = exclusive_sum(own, &total, ranking.scratch);
  for (u32 digit = first; digit < end; digit++) {
    next[digit] = start + (c.begin > 0 ? counts[((i64)group_id() - 1) * DIGITS + digit] : 0);
    start += of_row[digit];
  }

  src += p.src + c.start, dst += p.values + c.start;
  positions += p.indices + (c.start << p.last);
  NO_UNROLL for (u32 begin = c.begin; begin < c.end; begin += TILE) {
    Bits held[ITEMS];
    u32 held_positions[ITEMS], items[ITEMS];
    UNROLL for (int i = 0; i < ITEMS; i++) held[i] = src[min(begin + place_in_tile(i), c.end - 1)];
    UNROLL for (int i = 0; i < ITEMS; i++) {
      u32 at = min(begin + place_in_tile(i), c.end - 1);
      held_positions[i] = src_positions ? src_positions[p.src_positions + c.start + at] : at;
    }
    UNROLL for (int i = 0; i < ITEMS; i++) items[i] = begin + place_in_tile(i) < c.end ? digit_of(held[i], &p) : DIGITS - 1;
    rank_tile(items, &ranking);
    UNROLL for (int i = 0; i < ITEMS; i++) staged[items[i]] = held[i], staged_positions[items[i]] = held_positions[i];
    for (u32 digit = first; digit < end; digit++) {
      shifts[digit] = next[digit] - ranking.starts[0][digit];
      next[digit] = shifts[digit] + (digit + 1 < DIGITS ? ranking.starts[0][digit + 1] : TILE);
    }
    group_barrier();
    _Pragma("unroll 4") for (u32 rank = me; rank < min(c.end - begin, (u32)TILE); rank += GROUP_SIZE) {
      u32 to = shifts[digit_of(staged[rank], &p)] + rank;
      dst[to] = staged[rank];
      if (p.last) {
        ((GLOBAL i64*)positions)[to] = staged_positions[rank];
      } else {
        positions[to] = staged_positions[rank];
      }
    }
  }
}
