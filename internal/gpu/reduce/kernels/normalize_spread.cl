// Softmax and the norms on rows that several groups hold between them, a chunk each, so that they are read once.
//
// Each group publishes its chunk's summary in a workspace and waits for the others'. Nothing promises that those
// groups are running, so after POLLS polls a group computes for itself whatever is missing. The bits are the same.

#include "normalize.h"

#define POLLS 256  // the most times that a work-item looks for a summary before its group computes it

// The workspace starts as zeros. A summary is published 16 bits to a word, each marked as present, and so needs no fence.
#define PRESENT 0x10000
#define PARTS (sizeof(Summary) / 2)
typedef union { Summary whole; u32 word[PARTS / 2]; } SummaryWords;

INLINE Summary join_parts(const u32* parts) {
  SummaryWords words;
  UNROLL for (u32 i = 0; i < PARTS / 2; i++) words.word[i] = (parts[2 * i] & 0xffff) | parts[2 * i + 1] << 16;
  return words.whole;
}

// publish returns what was published first. In place, a later summary may be of a chunk that already holds results.
INLINE Summary publish(GLOBAL u32* entry, Summary s) {
  SummaryWords words;
  words.whole = s;
  u32 parts[PARTS];
  UNROLL for (u32 i = 0; i < PARTS; i++) {
    u32 part = (words.word[i / 2] >> i % 2 * 16 & 0xffff) | PRESENT, earlier = atomic_cas_u32(entry + i, 0, part);
    parts[i] = earlier ? earlier : part;
  }
  return join_parts(parts);
}

INLINE bool await(LOCAL Summary* s, volatile GLOBAL const u32* entry, u32 polls) {
  NO_UNROLL for (; polls > 0; polls--) {
    u32 parts[PARTS], all = PRESENT;
    UNROLL for (u32 i = 0; i < PARTS; i++) all &= parts[i] = entry[i];
    if (all) {
      *s = join_parts(parts);
      return true;
    }
  }
  return false;
}

INLINE u32 lesser(u32 a, u32 b) { return min(a, b); }
DEFINE_FOLD(least, u32, lesser)

#if defined(BY_CHANNEL) && WIDTH == 4
#define SPREAD_KERNEL KERNEL_RESIDENT(4)
#else
#define SPREAD_KERNEL KERNEL
#endif

// summaries is the workspace. Work-item i handles chunk i, so a row has at most GROUP_SIZE.
SPREAD_KERNEL void normalize_spread(NORMALIZE_POINTERS, NormalizeParams p) {
  SHARED Scratch scratch;
  SHARED Summary table[GROUP_SIZE];
  SHARED u32 chunks[FOLD_SCRATCH];
  Subgroup subgroup = find_subgroup(p.lines.lane_bits, 0);
  // The groups of a row are neighbours, and so start together.
  u32 row = group_id() / p.chunks, own_chunk = group_id() % p.chunks;
  GLOBAL u32* entry = (GLOBAL u32*)summaries + ((i64)row * p.chunks + min(subgroup.lane, p.chunks - 1)) * PARTS;

  Task task;
  Tile tile;
  Wide held[HELD];
  Summary own;
  bool known = subgroup.lane >= p.chunks;
  NO_UNROLL for (u32 chunk = own_chunk, polls = POLLS;; polls = 1) {
    task = find_task(chunk * p.lines.count.value + row, &p.lines);
    tile = find_tile(dst + chunk_at(&task, &p.lines, DST), task.length, subgroup);
    load_tile(held, tile, src + chunk_at(&task, &p.lines, SRC), 1);
    own = summarize(held, tile, task.length, &p.formula, &scratch);
    if (!known && subgroup.lane == chunk) {
      table[chunk] = publish(entry, own);
      known = true;
    }
    group_barrier();  // or a work-item that waits could hold up the one that publishes
    if (!known) known = await(table + subgroup.lane, entry, polls);
    u32 missing = least(known ? GROUP_SIZE : subgroup.lane, GROUP_SIZE, chunks);
    if (missing == GROUP_SIZE && chunk == own_chunk) break;
    chunk = missing == GROUP_SIZE ? own_chunk : missing;
  }

  NO_UNROLL for (u32 left = p.chunks; left > 1; left -= left / 2) {
    group_barrier();
    if (subgroup.lane < left / 2) table[subgroup.lane] = merge_summary(table[subgroup.lane], table[subgroup.lane + left - left / 2]);
  }
  group_barrier();
  store_tile(dst + chunk_at(&task, &p.lines, DST), held, tile, scaling_of(own, table[0], &p.formula), scale, bias, weights_start(&task, &p), &p);
}
