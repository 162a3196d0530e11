// A work-item takes one column of up to HEADS heads of a token, so that they share its angle.
// A column is a pair to turn, or an element past the pairs to copy. The input may be the output.

#include "index.h"
#include "real.h"
#include "turns.h"

enum { DST, SRC, POSITIONS, OPERANDS };

typedef struct {
  i64 offset[OPERANDS], frequencies, frequency_stride;
  i64 head_stride[2], element_stride[2];
  Axes tokens;
  Strides strides[OPERANDS];
  Divisor columns, head_groups;
  u32 items, heads, pairs, interleaved, wide_positions;
} RopeParams;

KERNEL void rope(GLOBAL Element* dst, GLOBAL const Element* src, GLOBAL const i32* RESTRICT positions,
                 GLOBAL const float* RESTRICT frequencies, RopeParams p) {
  u32 token = global_id();
  if (token >= p.items) return;
  u32 column = divmod(&token, p.columns), head = divmod(&token, p.head_groups) * HEADS;
  i32 at[OPERANDS];
  locate(token, &p.tokens, p.strides, OPERANDS, at);
  bool is_pair = column < p.pairs;
  u32 first = !is_pair ? column + p.pairs : column << p.interleaved, apart = !is_pair ? 0 : p.interleaved ? 1 : p.pairs;
  src += p.offset[SRC] + at[SRC] + head * p.head_stride[SRC] + first * p.element_stride[SRC];
  dst += p.offset[DST] + at[DST] + head * p.head_stride[DST] + first * p.element_stride[DST];

  // All loads come first, so that one token costs one trip to memory.
  i64 place = p.offset[POSITIONS] + at[POSITIONS];
  i64 position = p.wide_positions ? ((GLOBAL const i64*)positions)[place] : positions[place];
  float frequency = is_pair ? frequencies[p.frequencies + column * p.frequency_stride] : 0;
  Element a[HEADS], b[HEADS];
  UNROLL for (u32 i = 0; i < HEADS; i++) {
    GLOBAL const Element* from = src + (head + i < p.heads ? i * p.head_stride[SRC] : 0);
    a[i] = from[0], b[i] = from[apart * p.element_stride[SRC]];
  }
#if WIDTH == 8
  double angle = (double)position * frequency, cosine = cos(angle), sine = sin(angle);
#else
  Rotation r = rotation_at(position, frequency);
  float cosine = r.cos, sine = r.sin;
#endif
  UNROLL for (u32 i = 0; i < HEADS; i++) {
    if (head + i >= p.heads) break;
    GLOBAL Element* to = dst + i * p.head_stride[DST];
    Wide x = widen(a[i]), y = widen(b[i]);
    to[0] = is_pair ? narrow(fma(x, cosine, -(y * sine))) : a[i];
    if (is_pair) to[apart * p.element_stride[DST]] = narrow(fma(x, sine, y * cosine));
  }
}
