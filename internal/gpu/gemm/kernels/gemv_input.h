// How a group stages a row of x in shared memory.

// A Raw is a run of x or of the norm's scale, as memory has it.
typedef struct { uint4 vector[4]; } Raw;

INLINE void load_raw(Raw* raw, GLOBAL const u8* row, u32 dtype, u32 run) {
  row += run * (dtype == DTYPE_F32 ? 4 * RUN : 2 * RUN);
  UNROLL for (int i = 0; i < 4; i++) {
    if (i < 2 || dtype == DTYPE_F32) raw->vector[i] = load16(row + 16 * i);
  }
}

BULKY void widen_raw(const Raw* raw, u32 dtype, float* x) {
  if (dtype == DTYPE_BF16) {
    widen_run(DTYPE_BF16, raw->vector, x);
  } else if (dtype == DTYPE_F16) {
    widen_run(DTYPE_F16, raw->vector, x);
  } else {
    widen_run(DTYPE_F32, raw->vector, x);
  }
}

#if QUANTIZED
// store_run rounds to multiples of a step. That of a run with a NaN or an infinity is not finite, and spoils every sum.
BULKY void store_run(Staged staged, u32 run, float* x) {
  u32 greatest = 0;
  UNROLL for (int i = 0; i < RUN; i++) greatest = max(greatest, f32_bits(x[i]) & 0x7fffffff);
  float reach = f32_from_bits(greatest), step = reach * (1.0f / 127);
  if (reach < 0x1p-64f) {  // its inverse could overflow
    reach = greatest ? reach * 0x1p64f : 1;
    UNROLL for (int i = 0; i < RUN; i++) x[i] *= 0x1p64f;
  }
  float factor = 127 / reach;
  u32 words[4];
  i32 sum = 0;
  UNROLL for (int i = 0; i < 4; i++) {
    u32 rounded[4];  // in their low bytes
    UNROLL for (int j = 0; j < 4; j++) rounded[j] = f32_bits(fma(x[4 * i + j], factor, 0x1.8p23f));
    words[i] = permute_bytes(permute_bytes(rounded[0], rounded[1], 0x40), permute_bytes(rounded[2], rounded[3], 0x40), 0x5410);
    sum = dot_bytes(words[i], 0x01010101, sum);
  }
  ((LOCAL uint4*)staged.values)[run] = make_uint4(words[0], words[1], words[2], words[3]);
  staged.steps[run] = make_float2(step, sum);
}
#else
INLINE void store_run(Staged staged, u32 run, float* x) {
  UNROLL for (int i = 0; i < RUN; i += 4) ((LOCAL float4*)staged.values)[4 * run + i / 4] = make_float4(x[i], x[i + 1], x[i + 2], x[i + 3]);
}
#endif

// stage_input stages so many runs of x. With a scale it stages x · shrink · scale, and returns this work-item's
// part of the sum of the squares of x · shrink.
INLINE float stage_input(Staged staged, GLOBAL const u8* x, GLOBAL const u8* scale, u32 dtype, u32 runs, float shrink) {
  float squares = 0;
  Raw next, next_scale;
  if (local_id() < runs) {
    load_raw(&next, x, dtype, local_id());
    if (scale) load_raw(&next_scale, scale, dtype, local_id());
  }
  NO_UNROLL for (u32 run = local_id(); run < runs; run += GROUP_SIZE) {
    float values[RUN], scales[RUN];
    widen_raw(&next, dtype, values);
    if (run + GROUP_SIZE < runs) load_raw(&next, x, dtype, run + GROUP_SIZE);
    if (scale) {
      widen_raw(&next_scale, dtype, scales);
      if (run + GROUP_SIZE < runs) load_raw(&next_scale, scale, dtype, run + GROUP_SIZE);
      UNROLL for (int i = 0; i < RUN; i++) {
        values[i] *= shrink;
        squares = fma(values[i], values[i], squares);
        values[i] *= scales[i];
      }
    }
    store_run(staged, run, values);
  }
  return squares;
}
