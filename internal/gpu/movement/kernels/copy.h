// What the copy kernels share.

#include "element.h"
#include "index.h"

typedef struct {
  i64 dst, src;           // where index 0 lies in each operand's memory
  i32 src_low, src_high;  // the source's span, from there
} Origins;

// If shift is not null, an earlier kernel has put a further offset into the source there.
#define COPY_POINTERS GLOBAL u8* RESTRICT dst, GLOBAL const u8* RESTRICT src, GLOBAL const i64* RESTRICT shift

INLINE i64 source_origin(Origins origins, GLOBAL const i64* shift) { return origins.src + (shift ? *shift : 0); }
