// The formulas of a chain, each on one element, which is held as words of 32 bits. chain_program.go writes the rest.
//
//   FORMULAS  a FORMULA for each, within IF_FP64 if it needs that
//   CHAIN     for OpenCL, the kernel that calls them

#include "half.h"

#if __CUDA_ARCH__ >= 800
// A chain rounds after every step, so it needs the instruction. That gives the bits of f32_to_bf16.
INLINE u32 round_to_bf16(float x) {
  u32 bits;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(0.0f), "f"(x));
  return bits;
}
#define f32_to_bf16 round_to_bf16
#endif

#if __CUDA_ARCH__ >= 800 || HAS_PTX && defined(SM_80)
// The assembler of driver 580 joins single conversions into pairs, and in some chains then loses one half of a pair.
INLINE u16 round_to_f16(float x) {
  u32 bits;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(0.0f), "f"(x));
  return (u16)bits;
}
#define f32_to_f16 round_to_f16
#endif

#define INPUTS 3
#include "formula.h"

#if IS_CUDA
// These kernels are never launched. chain_ptx.go copies their bodies, and passes words in the registers named here.
#define READ(T, k, w) \
  if (4 * w < sizeof(T)) asm volatile("mov.b32 %0, in" #k "_" #w ";" : "=r"(in[k].word[w]));
#define WRITE(T, k, w) \
  if (4 * w < sizeof(T)) asm volatile("mov.b32 out_" #w ", %0;" ::"r"(result.word[w]));
#define EACH_WORD(move, T, k) move(T, k, 0) move(T, k, 1) move(T, k, 2) move(T, k, 3)

#define FORMULA(number, output, first, A, others, Value, Unsigned, expression)  \
  extern "C" __global__ void formula_##number() {                               \
    asm volatile(".reg .b32 in0_<4>, in1_<4>, in2_<4>, out_<4>;");              \
    Pack in[INPUTS] = {}, result = {};                                          \
    bool ignored = false, *faulted = &ignored;                                  \
    EACH_WORD(READ, A, 0) EACH_WORD(READ, Value, 1) EACH_WORD(READ, Value, 2)   \
    EVALUATE(0, output, first, A, others, Value, Unsigned, expression)          \
    EACH_WORD(WRITE, get_##output(&result, 0), 0)                               \
  }
#else
// rounded returns a float32 or float64 as it is. NVIDIA's assembler contracts the last multiply of a library function with
// the add of the next formula, whatever the pragma says, but never with an add that names its rounding.
INLINE Pack rounded(Pack p, int width) {
#if HAS_PTX
  if (width == 4) asm("add.rn.f32 %0, %0, 0f80000000;" : "+r"(p.word[0]));
  if (width == 8) {
    asm("{ .reg .f64 x; mov.b64 x, {%0, %1}; add.rn.f64 x, x, 0d8000000000000000; mov.b64 {%0, %1}, x; }" : "+r"(p.word[0]), "+r"(p.word[1]));
  }
#endif
  return p;
}

#define FORMULA(number, output, first, A, others, Value, Unsigned, expression) \
  INLINE Pack formula_##number(const Pack* in) {                               \
    Pack result = empty_pack();                                                \
    bool ignored = false, *faulted = &ignored;                                 \
    EVALUATE(0, output, first, A, others, Value, Unsigned, expression)         \
    return result;                                                             \
  }
#endif

FORMULAS

#ifdef CHAIN
CHAIN
#endif
