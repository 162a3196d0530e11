// What the kernels for running sums share.

#include "lanes.h"
#include "lines.h"

#define WHOLE 0
#define SUMMARIZE 1
#define APPLY 2

#if IS_HALF
typedef float Total;
#define TOTAL(x) (x)
#define FROM_TOTAL(t) (t)
#else
typedef Element Total;
#define TOTAL narrow
#define FROM_TOTAL widen
#endif

typedef struct {
  Lines lines;
  u32 stage;
  u32 rounds;  // the same for every team, since they share barriers
} ScanParams;

// dst may be the very same view as src.
#define SCAN_POINTERS GLOBAL Element *dst, GLOBAL const Element *src, GLOBAL Total *totals
