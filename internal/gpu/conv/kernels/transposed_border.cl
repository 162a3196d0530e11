// Recomputes the NaNs at the border of a transposed convolution, from only the taps that reach them.

#include "finish.h"

// The border has first[i] places at the start of axis i, and both[i] at its two ends.
typedef struct {
  Layer layer;
  Divisor border;  // its outputs in a plane
  u32 first[2], both[2];
  u32 outputs, unused;
} BorderParams;

INLINE u32 border_place(u32 i, u32 first, u32 both, u32 places) { return i < first ? i : places - both + i; }

// source_of returns the pixel that a tap takes to a place, or size if there is none.
INLINE u32 source_of(WindowAxis s, u32 place, u32 tap) {
  i64 offset = (i64)place + s.pad - (i64)tap * s.dilation, pixel = offset / s.stride;
  return offset >= 0 && pixel * s.stride == offset && pixel < s.size ? (u32)pixel : s.size;
}

KERNEL void redo_border(GLOBAL T* out, GLOBAL const T* in, GLOBAL const T* weights, GLOBAL const T* bias, BorderParams p) {
  const Layer* l = &p.layer;
  if (layer_item(l) >= p.outputs) return;
  u32 plane = divide(layer_item(l), p.border), i = layer_item(l) - plane * p.border.value;
  u32 image = divide(plane, l->channels), channel = plane - image * l->channels.value;
  u32 width = l->x.places.value, in_rows = p.both[0] * width, y, x;
  if (i < in_rows) {
    y = border_place(i / width, p.first[0], p.both[0], l->y.places.value);
    x = i % width;
  } else {
    y = p.first[0] + (i - in_rows) / p.both[1];
    x = border_place((i - in_rows) % p.both[1], p.first[1], p.both[1], width);
  }
  out += l->out.offset + offset_in(l->out, image, channel, y, x);
  if (widen(*out) == widen(*out)) return;

  u32 group = divide(channel, l->group_outputs), taps = l->y.taps.value * l->x.taps.value;
  weights += l->weights + (channel - group * l->group_outputs.value) * taps;
  V sum = bias_of(bias, l, channel), lost = 0;  // Kahan's summation serves any number of terms
  NO_UNROLL for (u32 tap = 0; tap < taps && sum == sum; tap++) {
    u32 ky = divide(tap, l->x.taps), row = source_of(l->y, y, ky), column = source_of(l->x, x, tap - ky * l->x.taps.value);
    if (row == l->y.size || column == l->x.size) continue;
    NO_UNROLL for (u32 c = group * l->group_inputs; c < (group + 1) * l->group_inputs; c++) {
      V pixel = widen(in[l->in.offset + offset_in(l->in, image, c, row, column)]);
      V term = fma(pixel, widen(weights[c * l->group_outputs.value * taps + tap]), lost), next = sum + term;
      lost = isinf(next) ? 0 : term - (next - sum);
      sum = next;
    }
  }
  activate(&sum, 1, l->activation);
  *out = narrow(sum);
}
