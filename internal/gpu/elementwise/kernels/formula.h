// How a formula is evaluated, in a map and in a chain alike.
//
// The two must give the same bits, so the compiler may not choose which multiplies and adds to contract:
// a formula that wants an fma asks for it. For CUDA, the modules say so with NoContraction.

#if !IS_CUDA
#pragma OPENCL FP_CONTRACT OFF
#endif

#include "activation.h"
#include "arithmetic.h"
#include "dtypes.h"

#if HAS_FP64
#define IF_FP64(formula) formula
#else
#define IF_FP64(formula)
#endif

// EVALUATE sets lane j of result from the packs in. In a formula, a is the first input, as an A; b and c are the others, as a Value.
#define EVALUATE(j, output, first, A, others, Value, Unsigned, expression)        \
  {                                                                               \
    typedef Value V;                                                              \
    typedef Unsigned U;                                                           \
    A a = get_##first(&in[0], j);                                                 \
    V b = get_##others(&in[1 % INPUTS], j), c = get_##others(&in[2 % INPUTS], j); \
    put_##output(&result, j, expression);                                         \
  }
