// One pass of a radix sort of long rows. Between passes, keys have WIDTH bytes, and carry their first positions in 32 bits.
//
// A group counts the digits of a chunk, which is some tiles, but places only one tile. So the groups that run together
// write to neighbouring memory. The table of counts is [rows][chunks][DIGITS], and that of starts [rows][tiles][DIGITS].

#include "lanes.h"
#include "prefetch.h"
#include "radix.h"
#include "sort.h"

#define SLICES LESSER(GROUP_SIZE, 32)  // into which sum_counts cuts a row's chunks
#define BATCH (ITEMS / 2)              // elements whose loads count_digits starts together

#if WIDTH == 8
#define KEY_OF long_key
#define ELEMENT_OF long_element
#else
#define KEY_OF short_key
#define ELEMENT_OF short_element
#endif

INLINE u32 digit_of(Bits key, const SortParams* p) { return (u32)(key >> p->shift) % DIGITS; }

INLINE u32 element_width(const SortParams* p) { return WIDTH == 8 ? 8 : min(p->order.width, 4u); }

// count_digits also notes, for each tile, the counts of those before it in the chunk.
// In the first pass it reads the elements, and stores their keys. In the others src has keys, and keys is null.
KERNEL void count_digits(GLOBAL u32* RESTRICT counts, GLOBAL u32* RESTRICT starts, GLOBAL Element* RESTRICT keys,
                         GLOBAL const u8* RESTRICT src, SortParams p) {
  SHARED u32 own[DIGITS];
  u32 me = local_id(), row = group_id(), tile = divmod(&row, p.chunks) * p.chunk.value, width = keys ? element_width(&p) : WIDTH;
  i64 start = (i64)row * p.length.value + me;
  for (u32 digit = me; digit < DIGITS; digit += GROUP_SIZE) own[digit] = 0;
  NO_UNROLL for (u32 end = min(tile + p.chunk.value, p.tiles.value); tile < end; tile++) {
    for (u32 digit = me; digit < DIGITS; digit += GROUP_SIZE) starts[((i64)row * p.tiles.value + tile) * DIGITS + digit] = own[digit];
    group_barrier();
    NO_UNROLL for (u32 first = tile * TILE; first < (tile + 1) * TILE; first += BATCH * GROUP_SIZE) {
      GLOBAL const u8* from = src + ((keys ? p.src : p.keys) + start + first) * width;
      i32 left = p.length.value - first - me;
      Bits held[BATCH] = {0};
      if (width == WIDTH) {
        UNROLL for (int i = 0; i < BATCH; i++) if (i * GROUP_SIZE < left) held[i] = ((GLOBAL const Element*)from)[i * GROUP_SIZE];
      } else {
        UNROLL for (int i = 0; i < BATCH; i++) if (i * GROUP_SIZE < left) held[i] = width == 1 ? from[i * GROUP_SIZE] : ((GLOBAL const u16*)from)[i * GROUP_SIZE];
      }
      if (keys) {
        UNROLL for (int i = 0; i < BATCH; i++) {
          held[i] = KEY_OF(held[i], &p.order);
          if (i * GROUP_SIZE < left) (keys + p.keys + start + first)[i * GROUP_SIZE] = held[i];
        }
      }
      UNROLL for (int i = 0; i < BATCH; i++) if (i * GROUP_SIZE < left) atomic_add_u32(&own[digit_of(held[i], &p)], 1u);
    }
    group_barrier();
  }
  for (u32 digit = me; digit < DIGITS; digit += GROUP_SIZE) counts[(i64)group_id() * DIGITS + digit] = own[digit];
}

// sum_counts makes each count that of the chunk and all before it in the row. A group takes some digits of one row.
KERNEL void sum_counts(GLOBAL u32* counts, SortParams p) {
  SHARED u32 sums[GROUP_SIZE];
  const u32 across = GROUP_SIZE / SLICES, groups = DIGITS / across, batch = 8;
  u32 me = local_id(), chunks = p.chunks.value, each = (chunks + SLICES - 1) / SLICES, sum = 0;
  u32 begin = min(me / across * each, chunks), end = min(begin + each, chunks);
  counts += (i64)(group_id() / groups) * chunks * DIGITS + group_id() % groups * across + me % across;
  NO_UNROLL for (u32 chunk = begin; chunk < end; chunk += batch) {
    UNROLL for (u32 i = 0; i < batch; i++) sum += chunk + i < end ? counts[(chunk + i) * DIGITS] : 0;
  }
  sums[me] = sum;
  group_barrier();
  sum = 0;
  NO_UNROLL for (u32 earlier = me % across; earlier < me; earlier += across) sum += sums[earlier];
  NO_UNROLL for (u32 chunk = begin; chunk < end; chunk++) counts[chunk * DIGITS] = sum += counts[chunk * DIGITS];
}

// In the first pass, src_positions is null. In the last, elements has the source, and dst and positions get the results.
KERNEL_RESIDENT(2) void sort_pass(GLOBAL u8* RESTRICT dst, GLOBAL u32* RESTRICT positions, GLOBAL const Element* RESTRICT keys,
                                  GLOBAL const u32* RESTRICT src_positions, GLOBAL const u32* RESTRICT counts,
                                  GLOBAL const u32* RESTRICT starts, GLOBAL const u8* RESTRICT elements, SortParams p) {
  SHARED Ranking ranking;
  SHARED Bits staged[TILE];
  SHARED u32 staged_positions[TILE];
  SHARED u32 shifts[DIGITS];  // from a rank in the tile to a place in the row
  u32 me = local_id(), row = group_id(), tile = divmod(&row, p.tiles), place = tile * TILE + place_in_tile(0);
  i64 start = (i64)row * p.length.value;
  i32 left = p.length.value - place;
  Bits held[ITEMS];
  u32 items[ITEMS];
  keys += p.keys + start + place;
  UNROLL for (int i = 0; i < ITEMS; i++) held[i] = i * TEAM < left ? keys[i * TEAM] : ~(Bits)0;  // what lies past the row stays last
  u32 line = tile * TILE + me * 32;  // there are no registers for the positions yet
  if (src_positions && me * 32 < TILE && line < p.length.value) prefetch_l2(src_positions + p.src_positions + start + line);

  u32 first = me * OWNED, end = min(first + OWNED, (u32)DIGITS), chunk = divide(tile, p.chunk), own = 0, total;
  counts += (i64)row * p.chunks.value * DIGITS;
  for (u32 digit = first; digit < end; digit++) {
    shifts[digit] = own + starts[(i64)group_id() * DIGITS + digit] + (chunk > 0 ? counts[(chunk - 1) * DIGITS + digit] : 0);
    own += counts[(p.chunks.value - 1) * DIGITS + digit];
  }
  u32 lower = exclusive_sum(own, &total, ranking.scratch);

  UNROLL for (int i = 0; i < ITEMS; i++) items[i] = digit_of(held[i], &p);
  rank_tile(items, &ranking);
  UNROLL for (int i = 0; i < ITEMS; i++) staged[items[i]] = held[i];
  if (src_positions) {
    src_positions += p.src_positions + start + place;
    UNROLL for (int i = 0; i < ITEMS; i++) held[i] = i * TEAM < left ? src_positions[i * TEAM] : 0;
  } else {
    UNROLL for (int i = 0; i < ITEMS; i++) held[i] = place + i * TEAM;
  }
  for (u32 digit = first; digit < end; digit++) shifts[digit] += lower - ranking.starts[0][digit];
  UNROLL for (int i = 0; i < ITEMS; i++) staged_positions[items[i]] = (u32)held[i];
  group_barrier();

  u32 count = min(p.length.value - tile * TILE, (u32)TILE), width = element_width(&p);
  if (!elements) {
    GLOBAL Element* dst_keys = (GLOBAL Element*)dst + p.values + start;
    positions += p.indices + start;
    _Pragma("unroll 4") for (u32 rank = me; rank < count; rank += GROUP_SIZE) {
      u32 to = shifts[digit_of(staged[rank], &p)] + rank;
      dst_keys[to] = staged[rank], positions[to] = staged_positions[rank];
    }
    return;
  }
  dst += (p.values + start) * width;
  GLOBAL i64* indices = (GLOBAL i64*)positions + p.indices + start;
  _Pragma("unroll 2") for (u32 rank = me; rank < count; rank += GROUP_SIZE) {
    Bits key = staged[rank], bits;
    u32 to = shifts[digit_of(key, &p)] + rank, position = staged_positions[rank];
    if (!ELEMENT_OF(&bits, key, &p.order)) bits = (Bits)load_any(elements, p.src + start + position, width);
    store_any(dst, to, width, bits);
    indices[to] = position;
  }
}
