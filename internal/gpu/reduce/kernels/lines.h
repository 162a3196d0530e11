// Partitioning lines. Each is cut into chunks, and a subgroup of work-items takes one chunk as its task.

#include "fold.h"
#include "index.h"

#define DST 0
#define SRC 1
#define INDICES 2
#define OPERANDS 3

// The stages of a kernel whose chunks depend on the rest of their line: see lines.go.
enum { WHOLE, SUMMARIZE, APPLY };

// lines.go fills this in. Everything counts elements.
typedef struct {
  i64 origin[OPERANDS], step[OPERANDS];
  i64 length;
  u32 span;  // of a chunk
  u32 tasks;
  u32 lane_bits;     // a subgroup has 2^lane_bits work-items,
  u32 spacing_bits;  // whose ids are 2^spacing_bits apart
  Divisor count;
  Axes axes;
  Strides strides[OPERANDS];
} Lines;

typedef struct {
  u32 lane, lanes, spacing;
  u32 task;
} Subgroup;

// find_subgroup locates this work-item. spacing_bits is 0, unless the subgroup's work-items fill the group's height.
INLINE Subgroup find_subgroup(u32 lane_bits, u32 spacing_bits) {
  Subgroup t;
  t.lanes = 1 << lane_bits;
  t.spacing = 1 << spacing_bits;
  t.lane = local_id() >> spacing_bits & (t.lanes - 1);
  t.task = group_id() * (GROUP_SIZE >> lane_bits) + (local_id() >> (lane_bits + spacing_bits)) + (local_id() & (t.spacing - 1));
  return t;
}

typedef struct {
  i64 line_at[OPERANDS];  // where the line starts in each operand
  i64 start;              // of the chunk in the line
  u32 line, chunk;
  u32 length;  // 0 for the idle subgroups of the last group
} Task;

// find_task numbers tasks by chunk and then by line, so neighbouring subgroups take neighbouring lines.
INLINE Task find_task(u32 number, const Lines* lines) {
  Task t;
  t.chunk = min(number, lines->tasks - 1);
  t.line = divmod(&t.chunk, lines->count);
  i32 offsets[OPERANDS];
  locate(t.line, &lines->axes, lines->strides, OPERANDS, offsets);
  UNROLL for (int k = 0; k < OPERANDS; k++) t.line_at[k] = lines->origin[k] + offsets[k];
  t.start = (i64)t.chunk * lines->span;
  t.length = number < lines->tasks ? (u32)LESSER(lines->length - t.start, (i64)lines->span) : 0;
  return t;
}

INLINE i64 chunk_at(const Task* t, const Lines* lines, int operand) {
  return t->line_at[operand] + t->start * lines->step[operand];
}

// DEFINE_EXCHANGE defines name(value, mask, scratch), which returns the value of the work-item whose id
// differs by mask. The whole group must call it. scratch holds GROUP_SIZE values.
#define DEFINE_EXCHANGE(name, T)                                                                       \
  INLINE T name(T value, u32 mask, LOCAL T* scratch) {                                                 \
    union { T whole; u32 word[sizeof(T) / 4]; } other;                                                 \
    other.whole = value;                                                                               \
    if (WARP_SIZE > 1 && mask < WARP_SIZE) {                                                           \
      UNROLL for (u32 i = 0; i < sizeof(T) / 4; i++) other.word[i] = shuffle_xor(other.word[i], mask); \
      return other.whole;                                                                              \
    }                                                                                                  \
    scratch[local_id()] = value;                                                                       \
    group_barrier();                                                                                   \
    value = scratch[local_id() ^ mask];                                                                \
    group_barrier();                                                                                   \
    return value;                                                                                      \
  }
