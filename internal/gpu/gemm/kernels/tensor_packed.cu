// A group multiplies some rows of halves by TILE_N rows of packed weights on tensor cores, over one split of k.
// It copies a span of both to shared memory, and each warp decodes 16 rows of weights into its fragments. The other
// groups of the compute unit work while one copies. A sum does not mind the order of k, so a lane takes whole runs.

#define STAGED_WEIGHTS 1
#include "mma.h"
#include "product.h"
#include "quant.h"

// tensor_packed.go mirrors these.
constexpr int TILE_M = 32, TILE_N = GROUP_SIZE / 2, SPAN = 256, INPUT_PITCH = 2 * SPAN + 16;

// The origin and the line of b count bytes.
typedef struct {
  Product product;
  u32 format, span_bytes, row_bytes;
  u32 pitch;  // of a row of weights in shared memory
} Params;

// copy_rows has eight work-items take each row, from the multiple of 16 bytes before it. Zeros fill up its last vector.
INLINE void copy_rows(u32 to, u32 pitch, const u8* from, i64 line, u32 rows, u32 bytes) {
  NO_UNROLL for (u32 row = local_id() / 8; row < rows; row += GROUP_SIZE / 8) {
    u32 skip = misalignment(from + row * line);
    const u8* first = from + row * line - skip;
    NO_UNROLL for (u32 at = local_id() % 8 * 16; at < bytes + skip; at += 128) copy_async(to + row * pitch + at, first + at, min(bytes + skip - at, 16));
  }
}

INLINE void decode_run(u32 format, u32 at, u32 run, u32* halves) {
  float w[RUN];
  if (block_length(format) == 1) {
    VECTOR_OF(u8) codes = {((uint4*)(dynamic_shared + at))[run]};
    UNROLL for (int i = 0; i < RUN; i++) w[i] = float8_value(format, codes.word[i / 4] >> i % 4 * 8);
  } else {
    u32 runs = block_length(format) / RUN;
    load_weights(format, dynamic_shared, at + run / runs * block_size(format), run % runs, 0, 4, w);
  }
  UNROLL for (int i = 0; i < RUN / 2; i++) halves[i] = pack_halves(w[2 * i], w[2 * i + 1]);
}

KERNEL_RESIDENT(4) void tensor_packed(u16*, float* partial, const u16* a, const u8* b, const u16*, const u16*, Params params) {
  const Product& p = params.product;
  u32 split = product_group(&p), top = divmod(&split, p.down) * TILE_M, left = divmod(&split, p.across) * TILE_N;
  u32 rows = min(p.m - top, TILE_M), lane = local_id() % 32, own = local_id() / 32 * 16 + lane / 4;
  u32 first = split * p.split_depth, end = min(first + p.split_depth, p.k), inputs = TILE_N * params.pitch;
  a += p.a.origin + top * p.a.line;
  b += p.b.origin + left * p.b.line;

  float sum[TILE_M / 8][4] = {};
  NO_UNROLL for (u32 done = first / SPAN * params.span_bytes; first < end; first += SPAN, done += params.span_bytes) {
    u32 depth = min(end - first, SPAN), base = shared_address(dynamic_shared);
    copy_rows(base, params.pitch, b + done, p.b.line, min(p.n - left, TILE_N), min(params.row_bytes - done, params.span_bytes));
    copy_rows(base + inputs, INPUT_PITCH, (const u8*)(a + first), 2 * p.a.line, rows, 2 * depth);
    commit_copies();
    u32 upper = own * params.pitch + misalignment(b + done + own * p.b.line);
    u32 lower = (own + 8) * params.pitch + misalignment(b + done + (own + 8) * p.b.line);
    AWAIT_COPIES(0);
    group_barrier();
    NO_UNROLL for (u32 step = 0; step < depth; step += 4 * RUN) {
      u32 run = step / RUN + lane % 4, w[2][RUN / 2] = {};
      bool inside = run * RUN < depth;
      switch (inside ? params.format : 0) {
#define DECODE(format, ...) case format: decode_run(format, upper, run, w[0]), decode_run(format, lower, run, w[1]); break;
        EACH_BLOCK_FORMAT(DECODE) DECODE(F8E4M3) DECODE(F8E5M2)
      }
      __syncwarp();
      UNROLL for (int i = 0; i < TILE_M / 8; i++) {
        if (8 * i >= rows) break;
        const uint4* x = (uint4*)(dynamic_shared + inputs + (8 * i + lane / 4) * INPUT_PITCH) + 2 * run;
        UNROLL for (int j = 0; j < 2; j++) {
          VECTOR_OF(u16) v = {inside ? x[j] : uint4{}};
          UNROLL for (int h = 0; h < 4; h += 2) {
            u32 fragment[4] = {w[0][4 * j + h], w[1][4 * j + h], w[0][4 * j + h + 1], w[1][4 * j + h + 1]};
            mma(sum[i], fragment, v.word[h], v.word[h + 1]);
          }
        }
      }
    }
    group_barrier();
  }
  UNROLL for (int i = 0; i < TILE_M / 2; i++) {
    u32 row = top + i / 4 * 8 + lane % 4 * 2 + i % 2, column = left + own + i / 2 % 2 * 8;
    if (row < p.m && column < p.n) partial[partial_offset(&p, split, row, column)] = sum[i / 4][i % 4];
  }
}
