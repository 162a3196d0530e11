// The activation that a layer applies to its sums. epilogue.go numbers them.

#include "activation.h"

#define NO_ACTIVATION 0
#define RELU 1
#define GELU 2
#define GELU_TANH 3
#define SILU 4

// DEFINE_ACTIVATE defines
//
//   void name(T* x, int count, u32 activation)
//
// which works in place. count must be a constant. Each use holds count copies of every activation, so keep uses few.
#define DEFINE_ACTIVATE(name, T, gelu, gelu_tanh)                               \
  INLINE void name(T* x, int count, u32 activation) {                           \
    if (activation == NO_ACTIVATION) return;                                    \
    if (activation == RELU) {                                                   \
      UNROLL for (int i = 0; i < count; i++) x[i] = x[i] < 0 ? 0 : x[i];        \
    } else if (activation == GELU) {                                            \
      UNROLL for (int i = 0; i < count; i++) x[i] = gelu(x[i]);                 \
    } else if (activation == GELU_TANH) {                                       \
      UNROLL for (int i = 0; i < count; i++) x[i] = gelu_tanh(x[i]);            \
    } else {                                                                    \
      UNROLL for (int i = 0; i < count; i++) x[i] = gate_##T(x[i], x[i], 0);    \
    }                                                                           \
  }

DEFINE_ACTIVATE(activate_float, float, gelu_float, gelu_tanh_float)
// activate_half is for floats that are about to be rounded to a half type.
DEFINE_ACTIVATE(activate_half, float, fast_gelu, fast_gelu_tanh)
#if HAS_FP64
DEFINE_ACTIVATE(activate_double, double, gelu_double, gelu_tanh_double)
#endif
