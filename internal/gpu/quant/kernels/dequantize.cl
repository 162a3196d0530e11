// Converts rows of a packed dtype to rows of floats. A work-item gives eight elements.

#define STAGED_WEIGHTS 0
#include "quant.h"
#include "index.h"

typedef struct {
  i64 src, src_line, src_step;  // in bytes; a step is from one block to the next
  i64 dst, dst_line;            // in elements
  u32 format, to, length, items;
  Divisor row_items;
} Params;

INLINE void decode(u32 format, WeightBytes row, i64 step, u32 first, float* x) {
  u32 within = first % block_length(format);
  load_weights(format, row + first / block_length(format) * step, 0, within / RUN, within % RUN / 4, 2, x);
}

KERNEL void dequantize(GLOBAL u8* RESTRICT dst, GLOBAL const u8* RESTRICT src, Params p) {
  u32 row = global_id();
  if (row >= p.items) return;
  u32 first = 8 * divmod(&row, p.row_items), count = min(p.length - first, 8u);
  src += p.src + row * p.src_line;
  float x[8];
  switch (p.format) {
#define DECODE(format, length, size) case format: decode(format, src, p.src_step, first, x); break;
    EACH_BLOCK_FORMAT(DECODE)
    default:
      UNROLL for (u32 i = 0; i < 8; i++) {
        u32 code = i < count ? src[(first + i) * p.src_step] : 0;
        x[i] = p.format == F8E4M3 ? float8_value(F8E4M3, code) : float8_value(F8E5M2, code);
      }
  }

  i64 place = p.dst + row * p.dst_line + first;
  if (p.to == DTYPE_F32) {
    GLOBAL float* out = (GLOBAL float*)dst + place;
    if (count == 8 && misalignment(out) == 0) {
      UNROLL for (int i = 0; i < 8; i += 4) *(GLOBAL float4*)(out + i) = make_float4(x[i], x[i + 1], x[i + 2], x[i + 3]);
      return;
    }
    UNROLL for (u32 i = 0; i < 8; i++) if (i < count) out[i] = x[i];
#if HAS_FP64
  } else if (p.to == DTYPE_F64) {
    UNROLL for (u32 i = 0; i < 8; i++) if (i < count) ((GLOBAL double*)dst)[place + i] = x[i];
#endif
  } else {
    GLOBAL u16* out = (GLOBAL u16*)dst + place;
    u32 h[8];
    if (p.to == DTYPE_F16) {
      UNROLL for (int i = 0; i < 8; i++) h[i] = f32_to_f16(x[i]);
    } else {
      UNROLL for (int i = 0; i < 8; i++) h[i] = f32_to_bf16(x[i]);
    }
    if (count == 8 && misalignment(out) == 0) {
      store16(out, make_uint4(h[0] | h[1] << 16, h[2] | h[3] << 16, h[4] | h[5] << 16, h[6] | h[7] << 16));
      return;
    }
    UNROLL for (u32 i = 0; i < 8; i++) if (i < count) out[i] = h[i];
  }
}
