// Resize: a launch that tabulates the windows along both axes, and one that applies them.

#include "index.h"
#include "real.h"

#define NEAREST 0
#define LINEAR 1
#define PLANES 8  // in which a work-item makes the same pixel
#define ACCUM_LENGTH 256

// Resampling is loop.Resampling. Its table has the first pixel and the count of each window, and then the weights [taps][to].
typedef struct {
  i64 origin, step, pixel, unit;
  i64 table;  // where that starts, in bytes
  u32 from, to, filter, antialias;
} Resampling;

typedef struct {
  Resampling y, x;
  i64 dst, src;  // where each starts
  Divisor width, pixels;  // of the output
  u32 planes;
  u32 wide_dst, wide_src, padding;  // whether each holds Wides
} ResizeParams;

#define WINDOWS(tables, r) ((GLOBAL uint2*)((tables) + (r).table))
#define WEIGHTS(tables, r) ((GLOBAL Wide*)(WINDOWS(tables, r) + (r).to))

INLINE Wide weigh(i64 distance, const Resampling* r) {
  // The differences are taken in integers, so that a small weight is as accurate as a large one.
  Wide x = (Wide)distance / (Wide)r->unit, past_one = (Wide)(distance - r->unit) / (Wide)r->unit, slope = r->antialias ? -0.5f : -0.75f;
  if (r->filter == LINEAR) return -past_one;
  return past_one * (past_one < 0 ? ((slope + 2) * x - 1) * x - 1 : slope * (past_one - 1) * (past_one - 1));
}

KERNEL void tabulate(GLOBAL u8* tables, ResizeParams p) {
  u32 i = global_id();
  Resampling r = p.y;
  if (i >= p.y.to) r = p.x, i -= p.y.to;
  if (i >= r.to) return;
  GLOBAL Wide* weights = WEIGHTS(tables, r) + i;
  i64 centre = r.origin + i * r.step, reach = r.filter * r.unit, nearest = (centre + r.pixel / 2) / r.pixel, last = r.from - 1;
  if (r.filter == NEAREST || (r.unit == r.pixel && nearest * r.pixel == centre)) {
    WINDOWS(tables, r)[i] = make_uint2(nearest, 1);
    *weights = 1;
    return;
  }
  i64 low = (centre - reach) / r.pixel, high = (centre + reach - 1) / r.pixel, count = 0;
  low += low * r.pixel <= centre - reach;
  if (r.antialias) low = GREATER(low, 0), high = LESSER(high, last);
  Wide total = 0, lost = 0, merged = 0;
  NO_UNROLL for (i64 j = low; j <= high; j++) {
    i64 distance = j * r.pixel - centre;
    Wide weight = weigh(GREATER(distance, -distance), &r), sum = total + (weight - lost);
    lost = (sum - total) - (weight - lost), total = sum;
    if (j == low || (j > 0 && j <= last)) count++, merged = 0;
    weights[(count - 1) * r.to] = merged += weight;
  }
  NO_UNROLL for (i64 j = 0; j < count; j++) weights[j * r.to] /= total;
  WINDOWS(tables, r)[i] = make_uint2(GREATER(low, 0), count);
}

KERNEL void resample(GLOBAL Element* RESTRICT dst, GLOBAL const Element* RESTRICT src, GLOBAL u8* RESTRICT tables, ResizeParams p) {
  u32 plane = global_id(), pixel = divmod(&plane, p.pixels), y = pixel, x = divmod(&y, p.width);
  if ((plane *= PLANES) >= p.planes) return;
  uint2 down = WINDOWS(tables, p.y)[y], across = WINDOWS(tables, p.x)[x];
  GLOBAL const Wide *row_weight = WEIGHTS(tables, p.y) + y, *column_weights = WEIGHTS(tables, p.x) + x;
  u32 starts[PLANES], terms = 0;
  Wide totals[PLANES], sums[PLANES];
  UNROLL for (int k = 0; k < PLANES; k++) {
    starts[k] = (min(plane + k, p.planes - 1) * p.y.from + down.x) * p.x.from + across.x;
    totals[k] = sums[k] = -0.0f;
  }
  src += p.src;
  NO_UNROLL for (u32 row = 0; row < down.y; row++, row_weight += p.y.to) {
    NO_UNROLL for (u32 column = 0; column < across.y; column++) {
      Wide weight = *row_weight * column_weights[(u64)column * p.x.to];
      u32 at = row * p.x.from + column;
      if (WIDTH == 2 && p.wide_src) {
        UNROLL for (int k = 0; k < PLANES; k++) sums[k] = fma(weight, ((GLOBAL const Wide*)src + at)[starts[k]], sums[k]);
      } else {
        UNROLL for (int k = 0; k < PLANES; k++) sums[k] = fma(weight, widen((src + at)[starts[k]]), sums[k]);
      }
      if (++terms % ACCUM_LENGTH == 0) {
        UNROLL for (int k = 0; k < PLANES; k++) totals[k] += sums[k], sums[k] = 0;
      }
    }
  }
  dst += p.dst;
  UNROLL for (int k = 0; k < PLANES; k++) {
    u32 to = (plane + k) * p.pixels.value + pixel;
    if (plane + k >= p.planes) break;
    if (WIDTH == 2 && p.wide_dst) {
      ((GLOBAL Wide*)dst)[to] = totals[k] + sums[k];
    } else {
      dst[to] = narrow(totals[k] + sums[k]);
    }
  }
}
