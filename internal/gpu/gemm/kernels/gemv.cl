// Up to three layers on one row of x, with weights of any dtype. A group stages the row, and streams its share of
// one layer's weights past it. Several rows have groups of their own, which share the weights in the cache.

#include "prefetch.h"
#include "dependent.h"
#include "epilogue.h"
#include "fold.h"
#include "product.h"
#include "gemv.h"
#include "gemv_input.h"
#include "gemv_dot.h"
#include "gemv_ring.h"

// The work-items of a warp add their sums at once, and leave one part for each row of the tile.
#define PART_ITEMS GREATER(WARP_SIZE, HALF_TILE)
#define PARTS GREATER(GROUP_SIZE / PART_ITEMS, 1)

INLINE float add(float x, float y) { return x + y; }
DEFINE_FOLD(fold_sum, float, add)

INLINE void leave_parts(LOCAL float* parts, float* sums) {
  UNROLL for (int row = 0; row < 2; row++) {
    UNROLL for (u32 mask = HALF_TILE; mask < WARP_SIZE; mask *= 2) sums[row] += f32_from_bits(shuffle_xor(f32_bits(sums[row]), mask));
    if (local_id() % PART_ITEMS < HALF_TILE) parts[local_id() / PART_ITEMS * TILE_ROWS + row * HALF_TILE + local_id() % HALF_TILE] = sums[row];
  }
}

INLINE void add_parts(LOCAL float* totals, LOCAL const float* parts, bool is_first) {
  if (local_id() >= TILE_ROWS) return;
  float sum = is_first ? 0 : totals[local_id()];
  UNROLL for (int i = 0; i < PARTS; i++) sum += (parts + local_id())[i * TILE_ROWS];
  totals[local_id()] = sum;
}

// Terms are what one result takes from memory.
typedef struct { float bias, other; } Terms;

INLINE Terms load_terms(GLOBAL const u8* bias, GLOBAL const u8* other, const Gemv* p, const Layer* l, u32 row) {
  Terms t = {0, 0};
  if (bias) t.bias = load_element(bias, p->dtype, l->bias + row * l->bias_step);
  if (other) t.other = load_element(other, p->dtype, p->gated ? p->layer[1].bias + row * p->layer[1].bias_step : p->other + l->out + row * l->out_step);
  return t;
}

KERNEL_RESIDENT(RESIDENT)
void gemv(GLOBAL u8* out, GLOBAL u8* out1, GLOBAL u8* out2, GLOBAL const u8* weights, GLOBAL const u8* weights1, GLOBAL const u8* weights2,
          GLOBAL const u8* bias, GLOBAL const u8* bias1, GLOBAL const u8* bias2,
          GLOBAL const u8* x, GLOBAL const u8* scale, GLOBAL const u8* other, Gemv p) {
#if ASYNC
  u8* memory = dynamic_shared;
#else
  SHARED uint4 vectors[SHARED_BYTES / 16];
  LOCAL u8* memory = (LOCAL u8*)vectors;
#endif
  SHARED float parts[2][PARTS * TILE_ROWS];
  SHARED float scratch[FOLD_SCRATCH];
  Staged staged = {memory, (LOCAL float2*)(memory + p.chunk)};
  LOCAL float* totals = (LOCAL float*)(memory + p.sums);
  LOCAL u8* ring = memory + p.ring;

  u32 group = group_id() / p.m, token = group_id() - group * p.m;
  Layer l = p.layer[0];
  if (group >= p.layer[2].first_group) {
    l = p.layer[2], out = out2, weights = weights2, bias = bias2, other = 0;
  } else if (group >= p.layer[1].first_group) {
    l = p.layer[1], out = out1, weights = weights1, bias = bias1, other = 0;
  }
  if (p.gated) other = bias1;
  l.out += token * l.out_line;
  u32 tile_rows = p.gated ? HALF_TILE : TILE_ROWS, first_row = (group - l.first_group) * l.rows;
  u32 rows = min(l.rows, l.n - first_row), tiles = p.gated ? (rows + HALF_TILE - 1) / HALF_TILE : (rows + TILE_ROWS - 1) / TILE_ROWS;
  u32 width = p.dtype == DTYPE_F32 ? 4 : 2;
  x += (p.x + token * p.x_line) * width;
  if (scale) {
    scale += p.scale * width;
    NO_UNROLL for (u32 i = local_id() * 128; i < p.k * width; i += GROUP_SIZE * 128) prefetch_l2(scale + i);
  }

  // The rows of each half of the first tile.
  GLOBAL const u8* low = weights + l.weights + first_row * l.pitch;
  GLOBAL const u8* high = p.gated ? weights1 + p.up + first_row * l.pitch : low + HALF_TILE * l.pitch;
  u32 copied = local_id() / COPIERS, own = local_id() % HALF_TILE;

  if (!p.frozen) await_in_graph();
  Terms terms = {0, 0};
  float factor = 1;
  NO_UNROLL for (u32 begin = 0, begin_bytes = 0; begin < p.k; begin += p.chunk, begin_bytes += l.chunk_steps * l.step_bytes) {
    u32 runs = min(p.chunk, p.k - begin) / RUN, bytes = min(l.chunk_steps * l.step_bytes, l.row_bytes - begin_bytes);
    Copier copier = {(copied < HALF_TILE ? low : high) + copied % HALF_TILE * l.pitch + begin_bytes, tile_rows * l.pitch,
                     (i32)(rows - (copied & (tile_rows - 1))), tile_rows, bytes, 0, 0, evict_first()};
    NO_UNROLL for (u32 i = 0; i < l.stages; i++) copy_stage(&copier, &l, ring);
    await_in_graph();
    admit_in_graph();
    if (begin == 0 && local_id() < rows) terms = load_terms(bias, other, &p, &l, first_row + local_id());

    NO_UNROLL for (u32 i = GROUP_SIZE * RUN * width + local_id() * 128; i < runs * RUN * width; i += GROUP_SIZE * 128) prefetch_l1(x + (u64)begin * width + i);

    // A norm divides the sums, not x. If the squares are too large, x is staged again, scaled down.
    NO_UNROLL for (float shrink = 1;; shrink = 0x1p-80f) {
      float squares = stage_input(staged, x + (u64)begin * width, scale, p.dtype, runs, shrink);
      if (!scale) break;
      squares = fold_sum(squares, GROUP_SIZE, scratch);
      factor = rsqrt(squares / p.k + p.epsilon * shrink * shrink);
      if (squares < 0x1p100f || shrink != 1) break;
    }

    u32 stage = 0, starts[2] = {misalignment(low + own * l.pitch + begin_bytes), misalignment(high + own * l.pitch + begin_bytes)};
    NO_UNROLL for (u32 tile = 0; tile < tiles; tile++) {
      float sums[2] = {0, 0};
      u32 offset = tile * tile_rows * (u32)l.pitch;
      NO_UNROLL for (u32 run = 0; run < runs; run += l.step / RUN, offset += l.step_bytes) {
        await_stage(l.stages);
        group_barrier();
        if (tile + run > 0) {  // every work-item has left the stage before this one
          copy_stage(&copier, &l, ring);
          if (run == 0) add_parts(totals + (tile - 1) * TILE_ROWS, parts[(tile - 1) % 2], begin == 0);
        }
        Step s = {ring, {stage + own * l.stage_pitch + (starts[0] + offset) % 16, stage + (own + HALF_TILE) * l.stage_pitch + (starts[1] + offset) % 16},
                  run, min(runs - run, l.step / RUN), local_id() / HALF_TILE};
        add_step(l.format, sums, s, staged);
        stage = stage_after(stage, &l);
      }
      leave_parts(parts[tile % 2], sums);
    }
    group_barrier();
    add_parts(totals + (tiles - 1) * TILE_ROWS, parts[(tiles - 1) % 2], begin == 0);
    group_barrier();
  }

  NO_UNROLL for (u32 row = local_id(); row < rows; row += GROUP_SIZE) {
    if (row >= GROUP_SIZE) terms = load_terms(bias, other, &p, &l, first_row + row);
    u32 place = p.gated ? row / HALF_TILE * TILE_ROWS + row % HALF_TILE : row;
    float sum[1] = {fma(totals[place], factor, terms.bias)}, with[1] = {terms.other};
    if (p.gated) with[0] = fma(totals[place + HALF_TILE], factor, terms.other);
    ACTIVATE_WITH(activate_float, sum, with, 1, l)
    i64 at = l.out + (first_row + row) * l.out_step;
    if (p.dtype == DTYPE_F32) {
      ((GLOBAL float*)out)[at] = sum[0];
    } else {
      ((GLOBAL u16*)out)[at] = p.dtype == DTYPE_F16 ? f32_to_f16(sum[0]) : f32_to_bf16(sum[0]);
    }
  }
}
