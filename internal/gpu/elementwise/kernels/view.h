// Moving packs between registers and a strided operand.

#include "index.h"
#include "pack.h"

// How a pack that lies wholly inside a work-item's partition is reached. Any other goes lane by lane.
#define BY_VALUE 0  // it is View.value
#define ALIGNED_PACKS 1
#define SHIFTED_PACKS 2  // it is cut from the two aligned vectors that cover it, if it is within a row
#define SPLATS 3         // it repeats one element, if it is within a row
#define BY_LANES 4

// Every period positions an axis advances, which moves the offset by jump more than the inner axes would.
typedef struct {
  Divisor period;
  u32 jump;
} Carry;

// A View maps positions in the walk to offsets, in elements. It mirrors view in view.go.
typedef struct {
  i64 origin;  // in bytes
  u32 access, step, carries;
  u32 low, reach;  // the offsets at which start_loads may read: reach of them, from low
  u32 value[4];
  Carry carry[MAX_RANK - 1];
  u32 padding;
} View;

// find_offsets turns a constant number of positions into offsets. Its terms may wrap, but their sum fits.
INLINE void find_offsets(const View* v, int count, const u32* positions, u32* offsets) {
  UNROLL for (int i = 0; i < count; i++) offsets[i] = positions[i] * v->step;
  NO_UNROLL for (u32 axis = 0; axis < v->carries; axis++) {
    Carry carry = v->carry[axis];
    UNROLL for (int i = 0; i < count; i++) offsets[i] += divide(positions[i], carry.period) * carry.jump;
  }
}

INLINE u32 find_offset(const View* v, u32 position) {
  u32 offset;
  find_offsets(v, 1, &position, &offset);
  return offset;
}

INLINE i64 in_bytes(u32 offset, int width) { return (i64)(i32)offset * width; }

INLINE bool within_row(const View* v, u32 first) {
  return v->carries == 0 || divmod(&first, v->carry[0].period) + LANES <= v->carry[0].period.value;
}

// A work-item's packs start at the positions first, first + stride and so on, and are cut to [begin, end).
typedef struct { i32 first, stride, begin, end; } Partition;

INLINE bool is_whole(Partition s, i32 first) { return (first >= s.begin) & (first <= s.end - LANES); }
INLINE bool in_reach(const View* v, u32 offset) { return offset - v->low < v->reach; }
INLINE bool can_shift(int width) { return LANES > 1 && LANES * width == 16; }

// start_loads issues the first load of each of a work-item's packs, and waits for none.
INLINE void start_loads(Pack* held, GLOBAL const u8* data, const View* v, int width, Partition s) {
  u32 positions[DEPTH], offsets[DEPTH];
  UNROLL for (int i = 0; i < DEPTH; i++) positions[i] = s.first + i * s.stride;
  find_offsets(v, DEPTH, positions, offsets);
  u32 first_lane = can_shift(width) ? misalignment(data) / width : 0;
  UNROLL for (int i = 0; i < DEPTH; i++) {
    u32 aligned = can_shift(width) ? offsets[i] - ((offsets[i] + first_lane) & (LANES - 1)) : offsets[i];
    held[i] = pack_of(make_uint4(v->value[0], v->value[1], v->value[2], v->value[3]));
    if (is_whole(s, positions[i]) & in_reach(v, offsets[i])) held[i] = load_bytes(data + in_bytes(aligned, width), LANES * width);
  }
}

// BATCH lanes are gathered at once: more would cost registers on every path.
#define BATCH LESSER(LANES, 4)

// gather reads a pack lane by lane. Lanes outside the partition repeat one inside, so that they cause no fault.
INLINE Pack gather(GLOBAL const u8* data, const View* v, int width, Partition s) {
  Pack p = empty_pack();
  u32 last = min(s.first + LANES, s.end) - 1 - s.begin;
  UNROLL for (int lane = 0; lane < LANES; lane += BATCH) {
    u32 positions[BATCH], offsets[BATCH];
    UNROLL for (int j = 0; j < BATCH; j++) positions[j] = s.begin + min((u32)(s.first - s.begin + lane + j), last);
    find_offsets(v, BATCH, positions, offsets);
    UNROLL for (int j = 0; j < BATCH; j++) put_lane(&p, lane + j, width, load_bytes(data + in_bytes(offsets[j], width), width));
  }
  return p;
}

// finish_load returns the first pack of a partition, given what start_loads left for it.
INLINE Pack finish_load(Pack held, GLOBAL const u8* data, const View* v, int width, Partition s) {
  bool whole = is_whole(s, s.first);
  if (LANES == 1 || v->access == BY_VALUE || (v->access == ALIGNED_PACKS && whole)) return held;
  if (v->access != BY_LANES && whole && within_row(v, s.first)) {
    u32 offset = find_offset(v, s.first);
    GLOBAL const u8* at = data + in_bytes(offset, width);
    if (v->access == SPLATS) return splat(load_bytes(at, width), width);
    u32 skip = misalignment(at);
    if (can_shift(width) && in_reach(v, offset)) return pack_of(realign(vector_of(held), load16(at - skip + 16), skip));
  }
  return gather(data, v, width, s);
}

// store_pack writes the first pack of a partition.
INLINE void store_pack(Pack p, GLOBAL u8* data, const View* v, int width, Partition s) {
  if (LANES == 1 || (v->access == ALIGNED_PACKS && is_whole(s, s.first))) {
    store_bytes(data + in_bytes(find_offset(v, s.first), width), LANES * width, p);
    return;
  }
  NO_UNROLL for (i32 position = s.first; position < min(s.first + LANES, s.end); position++) {
    if (position >= s.begin) store_bytes(data + in_bytes(find_offset(v, position), width), width, p);
    p = drop_lane(p, width);
  }
}
