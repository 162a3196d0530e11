// What gemv.cl's parts share. gemv_plan.go fills in these structs.

#define STAGED_WEIGHTS 1
#include "dot.h"
#include "quant.h"

// A group takes TILE_ROWS rows of weights at a time. Each work-item has a piece of two of them, HALF_TILE apart.
#define TILE_ROWS 16
#define HALF_TILE 8
#define PIECES (GROUP_SIZE / HALF_TILE)

typedef struct {
  i64 weights, pitch;  // in bytes
  i64 out, out_line, out_step, bias, bias_step;
  u32 format, n, activation, combine;
  u32 first_group, rows;   // the rows of each of its groups
  u32 row_bytes;
  u32 step, step_bytes;    // the weights of a row in one stage
  u32 chunk_steps;         // the steps in a chunk
  u32 stages, stage_pitch;
} Layer;

typedef struct {
  Layer layer[3];
  i64 x, x_line, scale;
  i64 other;  // its origin less that of the first layer's result, whose strides it has
  i64 up;     // if gated, the origin of the second layer's weights
  u32 dtype, m, k;
  u32 chunk;     // the most elements of x that are staged at once
  u32 gated;     // a tile's second half is from the second layer, whose sums multiply the first's
  u32 frozen;    // no kernel of the graph writes the weights
  u32 sums, ring;  // places in shared memory
  float epsilon;
} Gemv;

// A run of x is staged as floats, or with QUANTIZED as bytes. Then its step and the sum of its bytes follow all of those.
typedef struct {
  LOCAL u8* values;
  LOCAL float2* steps;
} Staged;

INLINE float load_element(GLOBAL const void* p, u32 dtype, i64 i) {
  if (dtype == DTYPE_F32) return ((GLOBAL const float*)p)[i];
  u16 h = ((GLOBAL const u16*)p)[i];
  return dtype == DTYPE_F16 ? f16_to_f32(h) : bf16_to_f32(h);
}

// widen_run takes a run of floats or float8s as memory has it.
INLINE void widen_run(u32 dtype, const uint4* raw, float* x) {
  UNROLL for (int i = 0; i < RUN; i++) {
    int size = dtype == DTYPE_F32 ? 4 : dtype == DTYPE_F16 || dtype == DTYPE_BF16 ? 2 : 1;
    VECTOR_OF(u8) v;
    v.whole = raw[i * size / 16];
    u32 word = v.word[i * size / 4 % 4], bits = word >> i * size % 4 * 8;
    x[i] = dtype == DTYPE_F32    ? f32_from_bits(word)
           : dtype == DTYPE_BF16 ? f32_from_bits(i % 2 ? word & 0xffff0000 : word << 16)
           : dtype == DTYPE_F16  ? f16_to_f32(bits)
                                 : float8_value(dtype, bits);
  }
}

// As in sums.h, but not static: PoCL loses the address of shared memory once the compiler has folded it into such a function.
#if !IS_CUDA && (defined(__x86_64__) || defined(__aarch64__))
#define BULKY __attribute__((noinline))
#else
#define BULKY INLINE
#endif
