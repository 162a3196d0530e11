// A radix sort of rows that fit in a tile. The keys stay where they are in shared memory, and only their positions move.
// If the tile has several rows, the number of the row is the last digit.

#include "radix.h"
#include "sort.h"

KERNEL void sort_tile(GLOBAL u8* RESTRICT values, GLOBAL i64* RESTRICT indices, GLOBAL const u8* RESTRICT src, SortParams p) {
  SHARED Ranking ranking;
  SHARED u32 keys[TILE];  // 32 bits of each
  SHARED u16 sorted[TILE];
  i64 first_row = (i64)group_id() * p.rows_per_group, start = first_row * p.length.value;
  u32 width = p.order.width, count = (u32)LESSER(p.rows - first_row, (i64)p.rows_per_group) * p.length.value;
  src += (p.src + start) * width;

  u32 positions[ITEMS], items[ITEMS], passes = width + (p.rows_per_group > 1);
  UNROLL for (int i = 0; i < ITEMS; i++) positions[i] = place_in_tile(i);
  NO_UNROLL for (u32 pass = 0; pass < passes; pass++) {
    if (pass % 4 == 0 || pass == width) {
      NO_UNROLL for (u32 at = local_id(); at < TILE; at += GROUP_SIZE) {
        u32 key = ~0u;  // what lies past the rows stays last
        if (at < count) key = pass == width ? divide(at, p.length) * 0x01010101 : (u32)(key_at(src, at, &p.order) >> 8 * pass);
        keys[at] = key;
      }
      group_barrier();
    }
    UNROLL for (int i = 0; i < ITEMS; i++) items[i] = keys[positions[i]] >> pass % 4 * 8 & (DIGITS - 1);
    rank_tile(items, &ranking);
    UNROLL for (int i = 0; i < ITEMS; i++) sorted[items[i]] = positions[i];
    group_barrier();
    UNROLL for (int i = 0; i < ITEMS; i++) positions[i] = sorted[place_in_tile(i)];
  }
  NO_UNROLL for (u32 at = local_id(); at < count; at += GROUP_SIZE) {
    u32 from = sorted[at];
    store_any(values, p.values + start + at, width, load_any(src, from, width));
    indices[p.indices + start + at] = divmod(&from, p.length);
  }
}
