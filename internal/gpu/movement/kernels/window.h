// 16-byte accesses to rows that start and end anywhere.

#include "bytes.h"
#include "copy.h"

// The aligned vectors that lie wholly in a source's span run from first to last. There is at least one.
typedef struct { i32 first, last; } Interior;

INLINE Interior interior_of(GLOBAL const u8* src, i32 low, i32 high) {
  Interior in;
  in.first = low + (-(misalignment(src) + low) & 15);
  in.last = high - 16 - ((misalignment(src) + high) & 15);
  return in;
}

// A Window holds the aligned vectors that cover WINDOW vectors' worth of bytes at any offset.
typedef struct {
  uint4 cover[WINDOW + 1];
  u32 skip;
  bool whole;  // false near the ends of the span, where the cover would stick out and holds other bytes
} Window;

INLINE void load_window(Window* w, GLOBAL const u8* src, i32 offset, Interior in) {
  w->skip = (misalignment(src) + offset) & 15;
  i32 aligned = offset - w->skip;
  w->whole = aligned >= in.first && offset + 16 * (WINDOW - 1) <= in.last;
  UNROLL for (int v = 0; v <= WINDOW; v++) {
    w->cover[v] = make_uint4(0, 0, 0, 0);
    if (v < WINDOW || w->skip != 0) w->cover[v] = load16(src + min(max(aligned + 16 * v, in.first), in.last));
  }
}

INLINE uint4 window_vector(const Window* w, int v) { return realign(w->cover[v], w->cover[v + 1], w->skip); }

// load_lanes reads those of a vector's lanes whose bytes lie in [low, high), step bytes apart.
INLINE uint4 load_lanes(GLOBAL const u8* src, i32 offset, i32 step, i32 low, i32 high) {
  Vector v;
  v.whole = make_uint4(0, 0, 0, 0);
  UNROLL for (int j = 0; j < LANES; j++) {
    if (j * WIDTH >= low && j * WIDTH < high) v.lane[j] = load_element(src + (offset + j * step));
  }
  return v.whole;
}
