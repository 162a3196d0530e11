// Finding a group's task where the sequences' queries, lengths and pages are on the device, and may be bad.
//
// A unit is a key head, and its rows are those of all the sequences. A group looks up its sequence, and then changes
// rows, keys and reach in its own copy of the parameters to describe it, so that the other headers need not know.
// Every index is clamped where it is used. Only check_tables reports a bad one.

#include "task.h"

#if PAGED
#define TABLES GLOBAL const i32* RESTRICT pages, GLOBAL const i32* RESTRICT starts, GLOBAL const i32* RESTRICT lengths
#define ARGUMENTS OPERANDS, TABLES, GLOBAL u32* fault, Params p

// whole_index returns an element that has memory, or a negative number if it does not fit 31 bits.
INLINE i32 whole_index(GLOBAL const i32* data, const Indices* x, i64 offset) { return x->words == 2 && data[offset + 1] != 0 ? -1 : data[offset]; }

// check_tables divides the starts among the groups, from the last, which most often have no other work.
// Some work-items of each group call it, numbered from 0 to count - 1.
INLINE void check_tables(TABLES, GLOBAL u32* fault, const Params* p, i32 number, i32 count) {
  if (!fault) return;
  NO_UNROLL for (u32 b = group_count() - 1 - group_id(); b <= p->sequences; b += group_count()) {
    i64 at = p->starts.offset + b * p->starts.step, table = p->pages.offset + b * p->table_step;
    u32 start = whole_index(starts, &p->starts, at), end = p->all_queries, length = 0;
    if (b < p->sequences) {
      end = whole_index(starts, &p->starts, at + p->starts.step);
      length = whole_index(lengths, &p->lengths, p->lengths.offset + b * p->lengths.step);
    }
    bool bad = start > end || length > p->capacity;
    i32 used = bad ? 0 : divide(length + p->page_size.value - 1, p->page_size);
    NO_UNROLL for (i32 entry = number; entry < used; entry += count) {
      bad |= (u32)whole_index(pages, &p->pages, table + entry * p->pages.step) >= p->page_count;
    }
    if (bad) atomic_or_u32(fault, 1);
  }
}

// A Sequence has the queries from start to end, counted from the launch's first. The queries before the first real
// sequence and after the last are the sequences numbered -1 and p->sequences, which have no keys.
typedef struct { i32 number, start, end, length; } Sequence;

INLINE i32 boundary(TABLES, const Params* p, i32 sequence) {
  u32 start = low_word(starts, &p->starts, p->starts.offset + min(max(sequence, 0), p->sequences) * p->starts.step);
  return (sequence < 0 ? 0 : sequence > p->sequences ? p->all_queries : (i32)min(start, (u32)p->all_queries)) - p->first_query;
}

INLINE Sequence sequence_at(TABLES, const Params* p, i32 number) {
  u32 length = low_word(lengths, &p->lengths, p->lengths.offset + max(min(number, p->sequences - 1), 0) * p->lengths.step);
  Sequence s = {number, boundary(pages, starts, lengths, p, number), boundary(pages, starts, lengths, p, number + 1), 0};
  if ((u32)number < (u32)p->sequences) s.length = min(length, (u32)p->keys);
  return s;
}

// first_row_of is the first of a unit's rows in this launch, from a query on.
INLINE i32 first_row_of(const Params* p, i32 query) { return min(max(query, 0), p->queries) * p->gqa_ratio.value; }

// Blocks are numbered with room for a ragged one in each sequence, so their count does not depend on the starts.
INLINE i32 first_block(const Params* p, i32 number, i32 start, i32 block_rows) { return (u32)first_row_of(p, start) / block_rows + number + 1; }

// find_sequence returns the one that has a block of rows, or a query if block_rows is 0.
INLINE Sequence find_sequence(TABLES, const Params* p, i32 place, i32 block_rows) {
  // In decoding, each sequence has one query. The guess saves the search's trips to memory.
  Sequence s = sequence_at(pages, starts, lengths, p, block_rows ? 0 : min(p->first_query + place, p->sequences - 1));
  if (block_rows ? (first_block(p, 0, s.start, block_rows) <= place) & (place < first_block(p, 1, s.end, block_rows)) : (s.start <= place) & (place < s.end)) return s;
  i32 low = -1, high = p->sequences + 1;
  NO_UNROLL while (high - low > 1) {
    i32 middle = low + (high - low) / 2, start = boundary(pages, starts, lengths, p, middle);
    if ((block_rows ? first_block(p, middle, start, block_rows) : start) <= place) low = middle;
    else high = middle;
  }
  return sequence_at(pages, starts, lengths, p, low);
}

// splits_of returns how many of the launch's splits a sequence uses: one for each p->split_keys of its keys.
INLINE u32 splits_of(const Params* p, i32 length) { return length <= p->split_keys ? 1 : min((u32)(length - 1) / p->split_keys + 1, p->splits.value); }

// find_block starts a group's task, and returns the number of its block of rows. In a kernel that goes by query,
// p->blocks counts the queries and p->slices the blocks of each.
INLINE i32 find_block(Task* t, const Params* p) {
  u32 rest = p->first_group + group_id();
  t->split = divmod(&rest, p->splits);
  t->slice = divmod(&rest, p->slices);
  t->unit = t->key_head = divmod(&rest, p->key_heads);
  t->batch = 0;
  return p->blocks.value - 1 - rest;
}

// finish_task reports whether the group has any work in the block's sequence. Splits have a multiple of grain keys.
INLINE bool finish_task(Task* t, GLOBAL const i32* pages, Params* p, Sequence s, i32 place, i32 block_rows, bool by_query, u32 grain) {
  if (by_query) t->first_row = first_row_of(p, place) + t->slice * block_rows;
  else t->first_row = first_row_of(p, s.start) + min(place - first_block(p, s.number, s.start, block_rows), p->unit_rows / block_rows + 1) * block_rows;
  p->rows = first_row_of(p, by_query ? place + 1 : s.end);
  p->keys = s.length;
  p->reach = p->causal ? s.length - (s.end - 1) : s.length;
  p->mask_kind = MASK_NONE;
  t->pages = pages;
  t->table = p->pages.offset + s.number * p->table_step;
  t->splits = splits_of(p, s.length);
  if (t->first_row >= p->rows || t->split >= t->splits) return false;
  i32 split_keys = t->splits == 1 ? s.length : ((u32)(s.length - 1) / (t->splits * grain) + 1) * grain;
  t->first_key = t->split * split_keys;
  t->end_key = min(t->first_key + split_keys, keys_seen(p, t->first_row + block_rows - 1));
  return true;
}

// START_TASK declares t in a kernel that takes ARGUMENTS, and ends a group that has none.
#define START_TASK(t, block_rows, by_query)                                \
  check_tables(pages, starts, lengths, fault, &p, local_id(), GROUP_SIZE); \
  Task t;                                                                  \
  i32 place = find_block(&t, &p);                                          \
  if (!finish_task(&t, pages, &p, find_sequence(pages, starts, lengths, &p, place, by_query ? 0 : block_rows), place, block_rows, by_query, 64)) return
#else
#define ARGUMENTS OPERANDS, Params p
#define START_TASK(t, block_rows, by_query) Task t = find_task(&p, block_rows)
#endif
