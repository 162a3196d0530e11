// Moving packs between registers and a strided operand.

#include "index.h"
#include "pack.h"

// How a pack that lies wholly inside the walk is reached. Any other goes lane by lane.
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
  i32 low, high;  // the offsets from which two aligned vectors stay within the operand's span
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
  return v->carries == 0 || peel(&first, v->carry[0].period) + LANES <= v->carry[0].period.value;
}

// A pack whose first position is first may stick out at either end of a walk of count positions.
INLINE bool within_walk(i32 first, i32 count) { return first >= 0 && first + LANES <= count; }

INLINE bool is_shifted(const View* v, int width, u32 offset) {
  return LANES > 1 && LANES * width == 16 && v->access == SHIFTED_PACKS && (i32)offset >= v->low && (i32)offset <= v->high;
}

// start_loads issues the first load of each of a work-item's packs, and waits for none.
INLINE void start_loads(Pack* held, GLOBAL const u8* data, const View* v, int width, i32 first, i32 end) {
  u32 positions[DEPTH], offsets[DEPTH];
  UNROLL for (int i = 0; i < DEPTH; i++) positions[i] = first + i * SWEEP;
  find_offsets(v, DEPTH, positions, offsets);
  UNROLL for (int i = 0; i < DEPTH; i++) {
    GLOBAL const u8* at = data + in_bytes(offsets[i], width);
    if (LANES > 1 && LANES * width == 16) at -= misalignment(at);
    held[i] = pack_of(make_uint4(v->value[0], v->value[1], v->value[2], v->value[3]));
    if (within_walk(positions[i], end) && (v->access == ALIGNED_PACKS || is_shifted(v, width, offsets[i]))) {
      held[i] = load_bytes(at, LANES * width);
    }
  }
}

// BATCH lanes are gathered at once: more would cost registers on every path.
#define BATCH LESSER(LANES, 4)

// gather reads a pack lane by lane. Lanes outside the walk repeat one inside, so that they cause no fault.
INLINE Pack gather(GLOBAL const u8* data, const View* v, int width, i32 first, i32 end) {
  Pack p = empty_pack();
  u32 last = min(first + LANES, end) - 1;
  UNROLL for (int lane = 0; lane < LANES; lane += BATCH) {
    u32 positions[BATCH], offsets[BATCH];
    UNROLL for (int j = 0; j < BATCH; j++) positions[j] = min((u32)(first + lane + j), last);
    find_offsets(v, BATCH, positions, offsets);
    UNROLL for (int j = 0; j < BATCH; j++) put_lane(&p, lane + j, width, load_bytes(data + in_bytes(offsets[j], width), width));
  }
  return p;
}

// finish_load returns a pack, given what start_loads left for it.
INLINE Pack finish_load(Pack held, GLOBAL const u8* data, const View* v, int width, i32 first, i32 end) {
  bool whole = within_walk(first, end);
  if (LANES == 1 || v->access == BY_VALUE || (v->access == ALIGNED_PACKS && whole)) return held;
  if (v->access != BY_LANES && whole && within_row(v, first)) {
    u32 offset = find_offset(v, first);
    GLOBAL const u8* at = data + in_bytes(offset, width);
    if (v->access == SPLATS) return splat(load_bytes(at, width), width);
    u32 skip = misalignment(at);
    if (is_shifted(v, width, offset)) return pack_of(realign(vector_of(held), load16(at - skip + 16), skip));
  }
  return gather(data, v, width, first, end);
}

INLINE void store_pack(Pack p, GLOBAL u8* data, const View* v, int width, i32 first, i32 end) {
  if (LANES == 1 || (v->access == ALIGNED_PACKS && within_walk(first, end))) {
    store_bytes(data + in_bytes(find_offset(v, first), width), LANES * width, p);
    return;
  }
  NO_UNROLL for (i32 position = first; position < min(first + LANES, end); position++) {
    if (position >= 0) store_bytes(data + in_bytes(find_offset(v, position), width), width, p);
    p = drop_lane(p, width);
  }
}
