// Merges each few neighbouring runs of a line into one of at most k candidates. A work-item finds
// one candidate's rank by counting, with a binary search, those that precede it in each other run.

#include "topk.h"

typedef struct {
  Lines lines;  // its tasks are the lines
  i64 k;
  i64 stretch;           // elements of the line behind each run
  i64 room, merged_room;  // candidates that a run has space for, before and after
  i64 first;             // the number of this launch's first work-item
  u32 runs;              // in each line
  u32 fan_bits;          // 2^fan_bits runs become one
  u32 width, unused;     // of an element
} MergeParams;

INLINE i64 run_length(const MergeParams* p, u32 run) {
  i64 left = p->lines.length - run * p->stretch;
  return LESSER(left, p->room);
}

INLINE i64 count_preceding(GLOBAL const Candidate* run, i64 length, Candidate f) {
  i64 low = 0;
  NO_UNROLL while (low < length) {
    i64 middle = (low + length) >> 1;
    if (precedes(run[middle], f)) {
      low = middle + 1;
    } else {
      length = middle;
    }
  }
  return low;
}

// If merged is null, one run is left of each line, and the results are final.
KERNEL void merge_runs(GLOBAL u8* RESTRICT dst, GLOBAL const u8* RESTRICT src, GLOBAL i64* RESTRICT indices,
                       GLOBAL Candidate* RESTRICT merged, GLOBAL const Candidate* RESTRICT runs, MergeParams p) {
  i64 item = p.first + global_id(), number = item / p.room, rank = item - number * p.room;
  u32 lines = p.lines.count.value;
  if (number >= (i64)p.runs * lines) return;
  u32 own = (u32)number, line = divmod(&own, p.lines.count);
  if (rank >= run_length(&p, own)) return;

  Candidate f = runs[item];
  u32 family = own >> p.fan_bits, end = min((family + 1) << p.fan_bits, p.runs);
  NO_UNROLL for (u32 other = family << p.fan_bits; other < end && rank < p.k; other++) {
    if (other != own) rank += count_preceding(runs + ((i64)other * lines + line) * p.room, run_length(&p, other), f);
  }
  if (rank >= p.k) return;
  if (merged) {
    merged[((i64)family * lines + line) * p.merged_room + rank] = f;
    return;
  }
  Task task = find_task(line, &p.lines);
  switch (p.width) {
    case 1: STORE_RANK(u8, dst, src, indices, task, p.lines, rank, f.index); break;
    case 2: STORE_RANK(u16, dst, src, indices, task, p.lines, rank, f.index); break;
    case 4: STORE_RANK(u32, dst, src, indices, task, p.lines, rank, f.index); break;
    default: STORE_RANK(u64, dst, src, indices, task, p.lines, rank, f.index);
  }
}
