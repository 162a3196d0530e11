// What the TopK kernels share.

#include "lines.h"

// A Finalist is an element that may be among the greatest of its line. Keys order as the elements do.
// A run is a sorted list of those from one stretch of a line; runs are stored by the number of their task.
typedef struct {
  u64 key;
  i64 place;
} Finalist;

INLINE bool precedes(Finalist a, Finalist b) { return a.key > b.key || (a.key == b.key && a.place < b.place); }

// STORE_RANK writes one result, whose value is a T. That is fetched afresh,
// because a key forgets the sign of zero and the bits of a NaN.
#define STORE_RANK(T, dst, src, places, task, lines, rank, place)                    \
  do {                                                                               \
    ((GLOBAL T*)(dst))[(task).line_at[DST] + (rank) * (lines).step[DST]] =           \
        ((GLOBAL const T*)(src))[(task).line_at[SRC] + (place) * (lines).step[SRC]]; \
    (places)[(task).line_at[PLACES] + (rank) * (lines).step[PLACES]] = (place);      \
  } while (0)
