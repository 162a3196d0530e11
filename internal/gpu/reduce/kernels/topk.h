// What the TopK kernels share.

#include "lines.h"

// A Candidate is an element that may be among the greatest of its line. Keys order as the elements do.
// A run is a sorted list of those from one stretch of a line; runs are stored by the number of their task.
typedef struct {
  u64 key;
  i64 index;
} Candidate;

INLINE bool precedes(Candidate a, Candidate b) { return a.key > b.key || (a.key == b.key && a.index < b.index); }

// STORE_RANK writes one result, whose value is a T. That is fetched afresh,
// because a key forgets the sign of zero and the bits of a NaN.
#define STORE_RANK(T, dst, src, indices, task, lines, rank, index)                   \
  do {                                                                               \
    ((GLOBAL T*)(dst))[(task).line_at[DST] + (rank) * (lines).step[DST]] =           \
        ((GLOBAL const T*)(src))[(task).line_at[SRC] + (index) * (lines).step[SRC]]; \
    (indices)[(task).line_at[INDICES] + (rank) * (lines).step[INDICES]] = (index);   \
  } while (0)
