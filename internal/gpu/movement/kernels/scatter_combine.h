// The arithmetic of a scatter: a sum or a maximum. A minimum is the maximum of flipped elements.

#include "lanes.h"
#include "scatter.h"

INLINE Wide decode(Element e, const ScatterParams* p) { return widen(e ^ (Bits)p->flip); }
INLINE Element encode(Wide x, const ScatterParams* p) { return narrow(x) ^ (Bits)p->flip; }

#if FORMAT == INTEGER
INLINE Wide identity(const ScatterParams* p) { return 0; }
INLINE bool is_identity(Wide x, const ScatterParams* p) { return x == 0; }
INLINE Wide combine(Wide a, Wide b, const ScatterParams* p) { return p->adds ? a + b : GREATER(a, b); }
#else
INLINE Wide identity(const ScatterParams* p) { return p->adds ? -0.0f : -INFINITY; }
INLINE bool is_identity(Wide x, const ScatterParams* p) { return x == identity(p) && f32_bits((float)x) >> 31; }
INLINE Wide combine(Wide a, Wide b, const ScatterParams* p) { return p->adds ? a + b : b > a || b != b ? b : a; }
#endif
