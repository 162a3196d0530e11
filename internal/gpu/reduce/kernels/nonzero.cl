// Lists the places of the true elements of dense, aligned bools. A group takes a chunk, a tile at a time.

#include "index.h"
#include "lanes.h"
#include "prefix.h"

#define TILE (GROUP_SIZE * LANES)

typedef struct {
  i64 src, dst;  // where each starts
  i64 length, chunk;
  i64 room;            // the rows of dst
  i64 dims[MAX_RANK];  // innermost first
  u32 rank, padding;
} NonZeroParams;

INLINE Vector load_bools(GLOBAL const u8* src, i64 at, i64 end) {
  if (at + LANES <= end) return load_vector(src + at);
  Vector v = zero_vector();
  if (at < end) v = load_lanes(src + at, 0, (i32)(end - at));
  return v;
}

// bits_of returns a bit for each lane.
INLINE u32 bits_of(Vector v) {
  u32 bits = 0;
  UNROLL for (int i = 0; i < 4; i++) bits |= (v.word[i] & 0x01010101) * 0x01020408 >> 24 << 4 * i;
  return bits;
}

INLINE u64 add(u64 a, u64 b) { return a + b; }
DEFINE_FOLD(group_sum, u64, add)

KERNEL void count_chunks(GLOBAL u64* RESTRICT counts, GLOBAL const u8* RESTRICT src, NonZeroParams p) {
  SHARED u64 scratch[FOLD_SCRATCH];
  i64 begin = group_id() * p.chunk, end = LESSER(begin + p.chunk, p.length);
  u64 count = 0;
  NO_UNROLL for (i64 at = begin + local_id() * LANES; at < end; at += TILE) count += count_ones(bits_of(load_bools(src + p.src, at, end)));
  count = group_sum(count, GROUP_SIZE, scratch);
  if (local_id() == 0) counts[group_id()] = count;
}

INLINE void unravel(GLOBAL i64* index, u64 position, LOCAL const u64* dims, u32 rank) {
  NO_UNROLL for (u32 axis = 0; axis + 1 < rank; axis++) {
    u64 outer = position / dims[axis];
    index[rank - 1 - axis] = position - outer * dims[axis];
    position = outer;
  }
  index[0] = position;
}

KERNEL void list_places(GLOBAL i64* RESTRICT dst, GLOBAL const u64* RESTRICT counts, GLOBAL const u8* RESTRICT src, NonZeroParams p) {
  SHARED u64 wide_scratch[FOLD_SCRATCH], dims[MAX_RANK];
  SHARED u32 scratch[FOLD_SCRATCH];
  SHARED u16 found[TILE];
  u32 me = local_id();
  if (me == 0) {
    UNROLL for (int axis = 0; axis < MAX_RANK; axis++) dims[axis] = p.dims[axis];
  }
  u64 row = 0;
  for (u32 earlier = me; earlier < group_id(); earlier += GROUP_SIZE) row += counts[earlier];
  row = group_sum(row, GROUP_SIZE, wide_scratch);

  i64 begin = group_id() * p.chunk, end = LESSER(begin + p.chunk, p.length);
  Vector next = load_bools(src + p.src, begin + me * LANES, end);
  NO_UNROLL for (; begin < end; begin += TILE) {
    u32 bits = bits_of(next), count;
    next = load_bools(src + p.src, begin + TILE + me * LANES, end);
    u32 rank = exclusive_sum(count_ones(bits), &count, scratch);
    NO_UNROLL for (; bits != 0; bits &= bits - 1) found[rank++] = me * LANES + 31 - leading_zeros(bits & -bits);
    group_barrier();
    GLOBAL i64* rows = dst + p.dst + row * p.rank;
    i32 kept = (i32)GREATER(LESSER((i64)count, p.room - (i64)row), 0);
    if (p.rank == 1) {
      _Pragma("unroll 4") for (i32 i = me; i < kept; i += GROUP_SIZE) rows[i] = begin + found[i];
    } else {
      NO_UNROLL for (i32 i = me; i < kept; i += GROUP_SIZE) unravel(rows + i * p.rank, begin + found[i], dims, p.rank);
    }
    row += count;
  }
}
