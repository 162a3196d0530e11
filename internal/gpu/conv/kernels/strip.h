// A strip is STRIP_HEIGHT × STRIP_WIDTH outputs, one or two wide, and is the task of one work-item.
// Neighbouring work-items take neighbouring strips of a row, so their accesses join up whatever the alignment.

#include "layer.h"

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

typedef struct ALIGNED(2 * WIDTH) { T left, right; } Pair;

INLINE void store_strip(GLOBAL T* out, const Layer* l, Strip s, const V* values) {
  out += l->out.offset + offset_in(l->out, s.image, s.channel, s.y, s.x);
  u32 rows = l->y.places.value - s.y;
  bool has_right = STRIP_WIDTH == 2 && s.x + 1 < l->x.places.value;
  bool paired = has_right && (size_t)out % sizeof(Pair) == 0 && l->out.row % 2 == 0;
  UNROLL for (int i = 0; i < STRIP_HEIGHT; i++, out += (i32)l->out.row) {
    Pair pair = {narrow(values[i * STRIP_WIDTH]), narrow(values[(i + 1) * STRIP_WIDTH - 1])};
    if (i < rows && paired) *(GLOBAL Pair*)out = pair;
    if (i < rows && !paired) out[0] = pair.left;
    if (i < rows && !paired && has_right) out[1] = pair.right;
  }
}
