// The arithmetic of a scatter: a sum or a maximum. A minimum is the maximum of flipped elements.

#include "lanes.h"
#include "scatter.h"

#ifdef ONLY_SUMS
#define ADDS true
#define FLIP 0
#else
#define ADDS p->adds
#define FLIP (Bits)p->flip
#endif

INLINE Wide decode(Element e, const ScatterParams* p) { return widen(e ^ FLIP); }
INLINE Element encode(Wide x, const ScatterParams* p) { return narrow(x) ^ FLIP; }

#if FORMAT == INTEGER
INLINE Wide identity(const ScatterParams* p) { return 0; }
INLINE bool is_identity(Wide x, const ScatterParams* p) { return x == 0; }
INLINE Wide combine(Wide a, Wide b, const ScatterParams* p) { return ADDS ? a + b : GREATER(a, b); }
#else
INLINE Wide identity(const ScatterParams* p) { return ADDS ? -0.0f : -INFINITY; }
INLINE bool is_identity(Wide x, const ScatterParams* p) { return x == identity(p) && f32_bits((float)x) >> 31; }
INLINE Wide combine(Wide a, Wide b, const ScatterParams* p) { return ADDS ? a + b : b > a || b != b ? b : a; }
#endif
