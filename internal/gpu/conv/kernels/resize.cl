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
  u32 wide_dst, wide_src;  // whether each holds Wides

  // For resample_bands:
  Divisor bands, tiles;     // down a plane, and across it
  Divisor tile, quarter;    // a tile's columns in the output, and a quarter of those that it reads
  Divisor rows;             // the most that a band reads, in whole batches
  u32 span;                 // the columns that a tile reads
  u32 bands_per_group;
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

#define BAND 4   // rows of the output that are made together
#define BATCH 4  // rows of the input whose loads are started together

typedef struct { Wide row[BAND]; } ALIGNED(16) Column;

// A Band says where its rows start in each image, and how many they are. Every other band reads its rows upwards, and has
// a negative count. Neighbours then read the rows that they share at the same time, while those are in the cache.
typedef struct { u32 src; i32 src_rows; u32 dst, dst_rows; } ALIGNED(16) Band;

// describe_row returns what one row of the input weighs in each row of a band: NaN, where it lies outside the window.
INLINE Column describe_row(LOCAL Band* band, u32 number, u32 row, GLOBAL u8* tables, const ResizeParams* p) {
  u32 plane = number, y = divmod(&plane, p->bands) * BAND, low = ~0u, high = 0;
  uint2 windows[BAND];
  UNROLL for (int k = 0; k < BAND; k++) {
    windows[k] = WINDOWS(tables, p->y)[min(y + k, p->y.to - 1)];
    low = min(low, windows[k].x), high = max(high, windows[k].x + windows[k].y);
  }
  bool upwards = y / BAND % 2;
  u32 first = upwards ? high - 1 : low;
  Band b = {(plane * p->y.from + first) * p->x.from, (i32)(upwards ? low - high : high - low), (plane * p->y.to + y) * p->x.to, p->y.to - y};
  if (row == 0) *band = b;
  Column weights;
  UNROLL for (int k = 0; k < BAND; k++) {
    u32 tap = (upwards ? first - row : first + row) - windows[k].x;
    weights.row[k] = k < b.dst_rows && tap < windows[k].y ? WEIGHTS(tables, p->y)[tap * p->y.to + y + k] : NAN;
  }
  return weights;
}

// weigh_down makes four columns of a band, a quarter of the span apart. Each pixel is read once, for all the rows that it serves.
INLINE void weigh_down(LOCAL Column* dst, GLOBAL const Element* src, i32 rows, u32 column, LOCAL const Column* weights, const ResizeParams* p) {
  GLOBAL const Element* from[4];
  Column sums[4];
  UNROLL for (int j = 0; j < 4; j++) {
    from[j] = src + min(column + j * p->quarter.value, p->span - 1);
    UNROLL for (int k = 0; k < BAND; k++) sums[j].row[k] = -0.0f;
  }
  i32 step = rows < 0 ? -(i32)p->x.from : (i32)p->x.from;
  NO_UNROLL for (rows = GREATER(rows, -rows); rows > 0; rows -= BATCH, weights += BATCH) {
    Element held[BATCH][4];
    UNROLL for (int i = 0; i < BATCH; i++) {
      UNROLL for (int j = 0; j < 4; j++) held[i][j] = i < rows ? *from[j] : 0, from[j] += step;
    }
    UNROLL for (int i = 0; i < BATCH; i++) {
      Column w = weights[i];
      UNROLL for (int k = 0; k < BAND; k++) {
        if (w.row[k] != w.row[k]) continue;
        UNROLL for (int j = 0; j < 4; j++) sums[j].row[k] = fma(w.row[k], widen(held[i][j]), sums[j].row[k]);
      }
    }
  }
  UNROLL for (int j = 0; j < 4; j++) dst[column + j * p->quarter.value] = sums[j];
}

// resample_bands takes one axis and then the other, through local memory. A group takes a tile of columns of some bands,
// which are numbered through all the planes.
KERNEL_RESIDENT(4) void resample_bands(GLOBAL Element* RESTRICT dst, GLOBAL const Element* RESTRICT src, GLOBAL u8* RESTRICT tables, ResizeParams p) {
  SHARED Column between[COLUMNS_BYTES / sizeof(Column)], row_weights[WEIGHTS_BYTES / sizeof(Column)];
  SHARED Band bands[MOST_BANDS];
  u32 first_band = group_id(), left = divmod(&first_band, p.tiles) * p.tile.value, pitch = 4 * p.quarter.value;
  first_band *= p.bands_per_group;
  u32 count = min(p.bands_per_group, p.planes * p.bands.value - first_band);
  // After a pixel that is hit exactly, the next window can start one further left.
  u32 origin = min(max(WINDOWS(tables, p.x)[left].x, 1u) - 1, p.x.from - p.span);
  NO_UNROLL for (u32 task = local_id(); task < count * p.rows.value; task += GROUP_SIZE) {
    u32 band = task, row = divmod(&band, p.rows);
    row_weights[task] = describe_row(bands + band, first_band + band, row, tables, &p);
  }
  group_barrier();
  NO_UNROLL for (u32 task = local_id(); task < count * p.quarter.value; task += GROUP_SIZE) {
    u32 band = task, column = divmod(&band, p.quarter);
    weigh_down(between + band * pitch, src + p.src + (bands[band].src + origin), bands[band].src_rows, column, row_weights + band * p.rows.value, &p);
  }
  group_barrier();
  dst += p.dst;
  NO_UNROLL for (u32 task = local_id(); task < count * p.tile.value; task += GROUP_SIZE) {
    u32 band = task, x = left + divmod(&band, p.tile);
    if (x >= p.x.to) continue;
    uint2 window = WINDOWS(tables, p.x)[x];
    GLOBAL const Wide* weight = WEIGHTS(tables, p.x) + x;
    LOCAL const Column* from = between + (band * pitch + window.x - origin);
    Column sum = {{-0.0f, -0.0f, -0.0f, -0.0f}};
    NO_UNROLL for (i32 taps = window.y; taps > 0; taps -= 2, from += 2, weight += 2 * p.x.to) {
      Wide first = *weight, second = taps > 1 ? weight[p.x.to] : 0;
      UNROLL for (int k = 0; k < BAND; k++) sum.row[k] = fma(first, from[0].row[k], sum.row[k]);
      if (taps == 1) break;
      UNROLL for (int k = 0; k < BAND; k++) sum.row[k] = fma(second, from[1].row[k], sum.row[k]);
    }
    GLOBAL Element* to = dst + (bands[band].dst + x);
    u32 rows = bands[band].dst_rows;
    UNROLL for (int k = 0; k < BAND; k++, to += p.x.to) {
      if (k == 0 || k < rows) *to = narrow(sum.row[k]);
    }
  }
}
