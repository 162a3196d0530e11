// A strip is STRIP_HEIGHT × STRIP_WIDTH outputs, and is the task of one work-item.
// Neighbouring work-items take neighbouring strips of a row, so their accesses join up whatever the alignment.

#include "cascade.h"
#include "layer.h"

#define STRIP (STRIP_HEIGHT * STRIP_WIDTH)

// LONG_SUMS is for windows of more than CHAIN terms. count_term follows each term that the sums take.
DEFINE_CASCADE(V, STRIP)
typedef struct { u32 terms; Cascade earlier; } Tally;

INLINE void count_term(Tally* tally, V* sums) {
  if (LONG_SUMS && ++tally->terms % CHAIN == 0) carry(&tally->earlier, sums);
}

// A Run is one row of a strip, which can be moved Whole where it is aligned.
#if STRIP_WIDTH * WIDTH == 16
typedef uint4 Whole;
#elif STRIP_WIDTH * WIDTH == 8
typedef u64 Whole;
#elif STRIP_WIDTH * WIDTH == 4
typedef u32 Whole;
#else
typedef u16 Whole;
#endif
typedef union { Whole whole; T at[STRIP_WIDTH]; } Run;

typedef struct {
  Layer layer;
  Divisor down, across;  // strips in an image
  u32 strips, unused;
} StripParams;

typedef struct { u32 image, channel, y, x; } Strip;

INLINE Strip find_strip(const StripParams* p) {
  Strip s;
  s.image = global_id();
  s.x = peel(&s.image, p->across) * STRIP_WIDTH;
  s.y = peel(&s.image, p->down) * STRIP_HEIGHT;
  s.channel = peel(&s.image, p->layer.channels);
  return s;
}

INLINE void store_strip(GLOBAL T* out, const Layer* l, Strip s, const V* values) {
  out += l->out.offset + offset_in(l->out, s.image, s.channel, s.y, s.x);
  u32 rows = l->y.places.value - s.y, columns = l->x.places.value - s.x;
  Run runs[STRIP_HEIGHT];
  UNROLL for (int i = 0; i < STRIP; i++) runs[i / STRIP_WIDTH].at[i % STRIP_WIDTH] = narrow(values[i]);
  if (STRIP_WIDTH > 1 && columns >= STRIP_WIDTH && (size_t)out % sizeof(Run) == 0 && l->out.row % STRIP_WIDTH == 0) {
    UNROLL for (int y = 0; y < STRIP_HEIGHT; y++, out += (i32)l->out.row) {
      if (y < rows) *(GLOBAL Whole*)out = runs[y].whole;
    }
    return;
  }
  UNROLL for (int y = 0; y < STRIP_HEIGHT; y++, out += (i32)l->out.row) {
    UNROLL for (int x = 0; x < STRIP_WIDTH; x++) {
      if (y < rows && x < columns) out[x] = runs[y].at[x];
    }
  }
}
