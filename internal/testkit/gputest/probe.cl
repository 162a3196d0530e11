// Each kernel applies some of the shared headers' helpers to its inputs, for a test to check.

#include "bytes.h"
#include "fold.h"
#include "half.h"
#include "index.h"

typedef struct {
  u32 count, lanes;
  Divisor divisor;
} ProbeParams;

KERNEL void probe_divide(GLOBAL u32* out, GLOBAL const u32* in, ProbeParams p) {
  if (global_id() < p.count) out[global_id()] = divide(in[global_id()], p.divisor);
}

KERNEL void probe_permute(GLOBAL u32* out, GLOBAL const u32* in, ProbeParams p) {
  if (global_id() < p.count) out[global_id()] = permute_bytes(0x13121110, 0x17161514, in[global_id()]);
}

KERNEL void probe_widen(GLOBAL uint2* out, GLOBAL const u32* in, ProbeParams p) {
  if (global_id() >= p.count) return;
  u16 h = in[global_id()];
  out[global_id()] = make_uint2(f32_bits(f16_to_f32(h)), f32_bits(bf16_to_f32(h)));
}

KERNEL void probe_narrow(GLOBAL uint2* out, GLOBAL const float* in, ProbeParams p) {
  if (global_id() >= p.count) return;
  out[global_id()] = make_uint2(f32_to_f16(in[global_id()]), f32_to_bf16(in[global_id()]));
}

INLINE u64 add(u64 a, u64 b) { return a + b; }
DEFINE_FOLD(fold_sum, u64, add)

KERNEL void probe_fold(GLOBAL u64* out, GLOBAL const u64* in, ProbeParams p) {
  SHARED u64 scratch[FOLD_SCRATCH];
  u64 sum = fold_sum(in[global_id()], p.lanes, scratch);
  out[global_id()] = fold_sum(sum, p.lanes, scratch);
}
