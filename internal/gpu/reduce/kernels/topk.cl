// Finds the k greatest elements of each chunk, in order.

#include "lanes.h"
#include "topk.h"

typedef struct {
  Lines lines;
  u64 sign;     // the sign bit of a signed integer, or else 0
  u32 k;        // at most a chunk's span
  u32 buckets;  // for top_by_filter: a multiple of GROUP_SIZE that is a power of two, or 0 for no threshold
} TopParams;

#define TOP_POINTERS \
  GLOBAL Element *RESTRICT dst, GLOBAL const Element *RESTRICT src, GLOBAL i64 *RESTRICT indices, GLOBAL Candidate *RESTRICT runs

// key_of orders elements as unsigned integers, with NaN on top and the zeros equal.
INLINE Bits key_of(Bits b, const TopParams* p) {
  if (FORMAT == INTEGER) return b ^ (Bits)p->sign;
  const int fraction = WIDTH == 8 ? 52 : WIDTH == 4 ? 23 : FORMAT == BF16 ? 7 : 10;
  const Bits sign = (Bits)1 << (8 * WIDTH - 1), infinity = (sign - 1) >> fraction % (8 * WIDTH) << fraction % (8 * WIDTH);
  Bits magnitude = b & (sign - 1);
  return magnitude > infinity ? ~(Bits)0 : b & sign ? sign - magnitude : sign + magnitude;
}

// An Entry is a key and an index in the chunk. No two are equal, which makes any sort stable.
#if WIDTH == 8
typedef struct { u64 key, inverted_index; } Entry;
INLINE Entry entry_of(Bits key, u32 index) {
  Entry e = {key, ~index};
  return e;
}
INLINE Bits key_in(Entry e) { return e.key; }
INLINE u32 index_in(Entry e) { return ~(u32)e.inverted_index; }
INLINE bool above(Entry a, Entry b) { return a.key > b.key || (a.key == b.key && a.inverted_index > b.inverted_index); }
#else
typedef u64 Entry;
INLINE Entry entry_of(Bits key, u32 index) { return (u64)key << 32 | ~index; }
INLINE Bits key_in(Entry e) { return (u32)(e >> 32); }
INLINE u32 index_in(Entry e) { return ~(u32)e; }
INLINE bool above(Entry a, Entry b) { return a > b; }
#endif

INLINE Entry no_entry(void) { return entry_of(0, ~0u); }

INLINE Entry higher(Entry a, Entry b) {
  bool first = above(a, b);
  return entry_of(first ? key_in(a) : key_in(b), first ? index_in(a) : index_in(b));
}

DEFINE_FOLD(subgroup_highest, Entry, higher)

// top_by_rounds suits short lines and a small k: a subgroup searches its whole line again for each result.
KERNEL void top_by_rounds(TOP_POINTERS, TopParams p) {
  SHARED Entry scratch[FOLD_SCRATCH];
  Subgroup subgroup = find_subgroup(p.lines.lane_bits, 0);
  Task task = find_task(subgroup.task, &p.lines);
  GLOBAL const Element* line = src + task.line_at[SRC];
  Entry last = no_entry();
  NO_UNROLL for (u32 rank = 0; rank < p.k; rank++) {
    Entry best = no_entry();
    NO_UNROLL for (u32 first = subgroup.lane; first < task.length; first += DEPTH * subgroup.lanes) {
      UNROLL for (int i = 0; i < DEPTH; i++) {
        u32 index = min(first + i * subgroup.lanes, task.length - 1);
        Entry e = entry_of(key_of(line[index * p.lines.step[SRC]], &p), index);
        if (rank == 0 || above(last, e)) best = higher(best, e);
      }
    }
    last = subgroup_highest(best, subgroup.lanes, scratch);
    if (subgroup.lane == 0 && task.length > 0) STORE_RANK(Element, dst, src, indices, task, p.lines, rank, index_in(last));
  }
}

#include "topk_filter.h"
