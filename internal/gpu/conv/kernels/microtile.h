// A microtile is MICROTILE_HEIGHT × MICROTILE_WIDTH outputs, and is the task of one work-item.
// Neighbouring work-items take neighbouring microtiles of a row, so their accesses join up whatever the alignment.
// The microtiles for any window are one column, and take any layout. If channels are last, neighbours take neighbouring channels.

#include "cascade.h"
#include "layer.h"

#define MICROTILE (MICROTILE_HEIGHT * MICROTILE_WIDTH)

// LONG_SUMS is for windows of more than ACCUM_LENGTH terms. count_term follows each term that the sums take.
DEFINE_CASCADE(V, MICROTILE)
typedef struct { u32 terms; Cascade earlier; } Accumulation;

INLINE void count_term(Accumulation* accumulation, V* sums) {
  if (LONG_SUMS && ++accumulation->terms % ACCUM_LENGTH == 0) cascade_push(&accumulation->earlier, sums);
}

// A Run is one row of a microtile, which can be moved Whole where it is aligned.
#if MICROTILE_WIDTH * WIDTH == 16
typedef uint4 Whole;
#elif MICROTILE_WIDTH * WIDTH == 8
typedef u64 Whole;
#elif MICROTILE_WIDTH * WIDTH == 4
typedef u32 Whole;
#else
typedef u16 Whole;
#endif
typedef union { Whole whole; T at[MICROTILE_WIDTH]; } Run;

typedef struct {
  Layer layer;
  Divisor down, across;  // microtiles in an image
  u32 microtiles, channels_last;
} MicrotileParams;

typedef struct { u32 image, channel, y, x; } Microtile;

INLINE Microtile find_microtile(const MicrotileParams* p) {
  Microtile s;
  s.image = layer_item(&p->layer);
  bool channels_last = SIDE == 0 && p->channels_last;
  if (channels_last) s.channel = divmod(&s.image, p->layer.channels);
  s.x = divmod(&s.image, p->across) * MICROTILE_WIDTH;
  s.y = divmod(&s.image, p->down) * MICROTILE_HEIGHT;
  if (!channels_last) s.channel = divmod(&s.image, p->layer.channels);
  return s;
}

INLINE void store_microtile(GLOBAL T* out, const Layer* l, Microtile s, const V* values) {
  out += l->out.offset + offset_in(l->out, s.image, s.channel, s.y, s.x);
  u32 rows = l->y.places.value - s.y, columns = l->x.places.value - s.x;
  Run runs[MICROTILE_HEIGHT];
  UNROLL for (int i = 0; i < MICROTILE; i++) runs[i / MICROTILE_WIDTH].at[i % MICROTILE_WIDTH] = narrow(values[i]);
  if (MICROTILE_WIDTH > 1 && columns >= MICROTILE_WIDTH && (size_t)out % sizeof(Run) == 0 && l->out.row % MICROTILE_WIDTH == 0) {
    UNROLL for (int y = 0; y < MICROTILE_HEIGHT; y++, out += (i32)l->out.row) {
      if (y < rows) *(GLOBAL Whole*)out = runs[y].whole;
    }
    return;
  }
  UNROLL for (int y = 0; y < MICROTILE_HEIGHT; y++, out += (i32)l->out.row) {
    UNROLL for (int x = 0; x < MICROTILE_WIDTH; x++) {
      if (y < rows && x < columns) out[x] = runs[y].at[x];
    }
  }
}
