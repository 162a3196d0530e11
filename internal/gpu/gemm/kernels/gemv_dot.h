// The products of one stage. Each function adds to a work-item's two sums, whose rows start at two offsets in the ring.

typedef struct {
  WeightBytes ring;
  u32 at[2];
  u32 first, runs;  // the first of the stage's runs in the staged x, and their number
  u32 piece;        // the work-item's first
} Step;

#if QUANTIZED
// add_pair takes runs 2·pair and 2·pair + 1 of the block at a byte offset. x_run is the first one's place in x.
INLINE void add_pair(u32 format, float* sums, Step s, Staged x, u32 offset, u32 pair, u32 x_run) {
  float4 steps = *(LOCAL float4*)(x.steps + x_run);
  float step[2] = {steps.x, steps.z}, total[2] = {steps.y, steps.w};
  UNROLL for (int row = 0; row < 2; row++) {
    float dot[2];
    UNROLL for (int h = 0; h < 2; h++) {
      u32 codes[4];
      load_codes(format, s.ring, s.at[row] + offset, pair << 1 | h, 0, 4, codes);
      uint4 v = ((LOCAL uint4*)x.values)[x_run + h];
      dot[h] = dot_bytes(codes[0], v.x, dot_bytes(codes[1], v.y, dot_bytes(codes[2], v.z, dot_bytes(codes[3], v.w, 0))));
      if (zero_code(format)) dot[h] = fma(total[h], (float)-zero_code(format), dot[h]);
    }
    UNROLL for (int h = 0; h < (scales_each_run(format) ? 2 : 1); h++) {
      Scaling scaling = load_scaling(format, s.ring, s.at[row] + offset, pair << 1 | h);
      float codes = dot[h] * step[h], ones = total[h] * step[h];
      if (!scales_each_run(format)) codes = fma(dot[1], step[1], codes), ones = fma(total[1], step[1], ones);
      sums[row] = fma(scaling.scale, codes, sums[row]);
      if (has_minimum(format)) sums[row] = fma(-scaling.minimum, ones, sums[row]);
    }
  }
}
#define EACH_PAIR UNROLL
#else
INLINE float dot_run(Staged x, u32 run, const float* weights) {
  float dot = 0;
  UNROLL for (int i = 0; i < RUN; i += 4) {
    float4 v = ((LOCAL float4*)x.values)[4 * run + i / 4];
    dot = fma(weights[i], v.x, fma(weights[i + 1], v.y, fma(weights[i + 2], v.z, fma(weights[i + 3], v.w, dot))));
  }
  return dot;
}

INLINE void add_pair(u32 format, float* sums, Step s, Staged x, u32 offset, u32 pair, u32 x_run) {
  UNROLL for (int h = 0; h < 2; h++) {
    UNROLL for (int row = 0; row < 2; row++) {
      u32 codes[4];
      load_codes(format, s.ring, s.at[row] + offset, pair << 1 | h, 0, 4, codes);
      Scaling scaling = load_scaling(format, s.ring, s.at[row] + offset, pair << 1 | h);
      // A minimum is taken from each weight, since a sum of them could cancel. Any other scale waits for the sum.
      float w[RUN];
      UNROLL for (int i = 0; i < RUN; i++) {
        w[i] = has_minimum(format) ? weight_value(format, scaling, codes[i / 4], i % 4) : code_value(format, codes[i / 4], i % 4);
      }
      sums[row] = fma(dot_run(x, x_run + h, w), has_minimum(format) ? 1 : scaling.scale, sums[row]);
    }
  }
}
#define EACH_PAIR NO_UNROLL

// add_floats takes one run at a time.
INLINE void add_floats(u32 format, int size, float* sums, Step s, Staged x) {
  NO_UNROLL for (u32 run = s.piece; run < s.runs; run += PIECES) {
    UNROLL for (int row = 0; row < 2; row++) {
      uint4 raw[4];
      float w[RUN];
      UNROLL for (int i = 0; i < size; i++) raw[i] = ((WEIGHT_SPACE uint4*)(s.ring + s.at[row]))[run * size + i];
      widen_run(format, raw, w);
      sums[row] += dot_run(x, s.first + run, w);
    }
  }
}
#endif

// add_blocks takes pieces of four runs. Those of a k-quant are the ones that share their bytes.
// Neighbouring pieces are of different blocks, which spreads them over the banks.
INLINE void add_blocks(u32 format, float* sums, Step s, Staged x) {
  u32 piece = s.piece;
  if (block_length(format) == 32) {
    NO_UNROLL for (u32 block = 2 * piece; 2 * block < s.runs; block += block % 2 ? 2 * PIECES - 1 : 1) {
      add_pair(format, sums, s, x, block * block_size(format), 0, s.first + 2 * block);
    }
    return;
  }
  const u32 blocks = GREATER(PIECES / 4, 1), quarter = piece / blocks & 3;
  NO_UNROLL for (u32 block = piece % blocks; RUN * block < s.runs; block += blocks) {
    EACH_PAIR for (u32 i = 0; i < 2; i++) {
      u32 pair = format == Q6_K ? (quarter & 2) << 1 | (quarter & 1) | i << 1 : quarter << 1 | i;
      add_pair(format, sums, s, x, block * block_size(format), pair, s.first + RUN * block + 2 * pair);
    }
  }
}

BULKY void add_step(u32 format, float* sums, Step s, Staged x) {
#if IS_CUDA
  asm volatile("" : "+r"(s.piece));  // or the offsets for every format are worked out ahead, and fill the registers
#endif
  switch (format) {
#define ADD_BLOCKS(format, length, size) case format: add_blocks(format, sums, s, x); break;
    EACH_BLOCK_FORMAT(ADD_BLOCKS)
#if !QUANTIZED
    case DTYPE_F32: add_floats(DTYPE_F32, 4, sums, s, x); break;
    case DTYPE_F16: add_floats(DTYPE_F16, 2, sums, s, x); break;
    case DTYPE_BF16: add_floats(DTYPE_BF16, 2, sums, s, x); break;
    case F8E4M3: add_floats(F8E4M3, 1, sums, s, x); break;
    case F8E5M2: add_floats(F8E5M2, 1, sums, s, x); break;
#endif
  }
}
