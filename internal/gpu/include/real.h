// The float that a module is built for: WIDTH bytes, and bfloat16 if IS_BF16 is 1.

#include "half.h"

// Element is what memory holds, and Wide what arithmetic is done in.
#if WIDTH == 2
typedef u16 Element;
typedef float Wide;
INLINE Wide widen(Element e) { return IS_BF16 ? bf16_to_f32(e) : f16_to_f32(e); }
INLINE Element narrow(Wide x) { return IS_BF16 ? f32_to_bf16(x) : f32_to_f16(x); }
#else
#if WIDTH == 4
typedef float Element;
#else
typedef double Element;
#endif
typedef Element Wide;
INLINE Wide widen(Element e) { return e; }
INLINE Element narrow(Wide x) { return x; }
#endif
