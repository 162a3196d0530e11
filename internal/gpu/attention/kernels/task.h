// How a call is partitioned among groups. plan.go fills in these structs.

#include "element.h"
#include "index.h"

// A View is an operand of rank 4. Its strides count elements.
typedef struct {
  i64 offset, batch, head, row, column;
  i32 columns;
  u16 in_chunks;  // every row is made of whole, aligned chunks
  u8 width, is_bf16;
} View;

// Indices is a vector whose elements have one or two words, in which its offset and step count. With no words it has
// no memory, and each element is its own offset.
typedef struct { i64 offset, step; u32 words, unused; } Indices;

#define MASK_NONE 0
#define MASK_BOOL 1
#define MASK_ADDED 2

typedef struct {
  View out, q, k, v, mask;
  u64 scale;                              // the bits of a Wide
  Divisor slices, band, blocks, splits;   // the digits of a group's number, lowest first
  Divisor key_heads, gqa_ratio;           // gqa_ratio is the number of query heads for each key head
  i32 rows, keys, split_keys;
  i32 reach;                              // the number of keys that query 0 sees
  u32 mask_kind;
  u32 subgroup;                           // for stream.cl
  i32 unit_rows;                          // the same as rows, but pages.h does not change it
  u32 first_group;                        // of this launch, where a call takes several
#if PAGED
  // The views of k and v have a batch for each page. pages.h explains what else differs.
  Indices pages, starts, lengths;
  i64 table_step;  // between the sequences' pages
  Divisor page_size;
  i32 sequences, page_count, capacity;
  i32 first_query, queries, all_queries;  // this launch's part of the call's queries
  u32 causal;
#endif
} Params;

#define OPERANDS                                                                                  \
  GLOBAL Element* RESTRICT out, GLOBAL Wide* RESTRICT partials, GLOBAL const Element* RESTRICT q, \
  GLOBAL const Element* RESTRICT k, GLOBAL const Element* RESTRICT v, GLOBAL const u8* RESTRICT mask

// A Task is a block of one unit's rows against a split of its keys, for a slice of the output's columns.
typedef struct {
  u32 unit, batch, key_head, split, slice;
  u32 splits;  // of these rows' keys
  i32 first_row, first_key, end_key;
#if PAGED
  GLOBAL const i32* pages;
  i64 table;  // the offset of the sequence's pages
#endif
} Task;

INLINE Wide scale_of(const Params* p) { return real_from_bits(p->scale); }

// Rows past the end of a unit repeat its last row, so only the stores need to check the bounds.
INLINE u32 existing_row(const Params* p, i32 row) { return min(row, p->rows - 1); }

// keys_seen is the end of the keys that a row sees. It may be negative.
INLINE i32 keys_seen(const Params* p, i32 row) {
  return min((i32)divide(existing_row(p, row), p->gqa_ratio) + p->reach, p->keys);
}

INLINE void set_unit(Task* t, const Params* p, u32 unit) {
  t->unit = t->batch = unit;
  t->key_head = divmod(&t->batch, p->key_heads);
}

// find_task takes the last blocks first, since under a causal mask they are the longest.
INLINE Task find_task(const Params* p, i32 block_rows) {
  Task t;
  u32 rest = p->first_group + group_id();
  t.slice = divmod(&rest, p->slices);
  u32 in_band = divmod(&rest, p->band);
  t.first_row = (p->blocks.value - 1 - divmod(&rest, p->blocks)) * block_rows;
  t.split = divmod(&rest, p->splits);
  t.splits = p->splits.value;
  set_unit(&t, p, rest * p->band.value + in_band);
  t.first_key = t.split * p->split_keys;
  t.end_key = min(t.first_key + p->split_keys, keys_seen(p, t.first_row + block_rows - 1));
  return t;
}

// row_offset locates a row of q, the mask or the output.
INLINE i64 row_offset(const View* view, const Params* p, const Task* t, i32 row) {
  u32 query = existing_row(p, row);
  u32 head = t->key_head * p->gqa_ratio.value + divmod(&query, p->gqa_ratio);
  return view->offset + t->batch * view->batch + head * view->head + query * view->row;
}

#ifndef TABLE_LOAD
#define TABLE_LOAD "ld.global"
#endif

// low_word is all that a group reads of an index, since a bad one need only stay in bounds.
INLINE i32 low_word(GLOBAL const i32* data, const Indices* x, i64 offset) {
  i32 word = offset;
#if IS_CUDA  // With no branch between them, several loads overlap.
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p " TABLE_LOAD ".b32 %0, [%1]; }" : "+r"(word) : "l"(data + offset), "r"(x->words));
#else
  if (x->words) word = data[offset];
#endif
  return word;
}

// A key of k or v is at head_offset plus key_offset.
#if PAGED
INLINE i64 head_offset(const View* view, const Task* t) { return 0; }

// Keys past the end stand for the last, of which there must be one.
INLINE u32 existing_key(const Params* p, i32 key) { return min(key, p->keys - 1); }

INLINE u32 entry_of(const Params* p, const Task* t, i32 key) {
  return low_word(t->pages, &p->pages, t->table + divide(existing_key(p, key), p->page_size) * p->pages.step);
}

// A bad entry stands for the last page.
INLINE u32 page_of(const Params* p, u32 entry) { return min(entry, (u32)p->page_count - 1); }

INLINE u32 slot_of(const Params* p, i32 key) {
  u32 rest = existing_key(p, key);
  return divmod(&rest, p->page_size);
}

INLINE i64 key_offset(const View* view, const Params* p, const Task* t, i32 key) {
  return view->offset + t->key_head * view->head + page_of(p, entry_of(p, t, key)) * view->batch + slot_of(p, key) * view->row;
}
#else
INLINE i64 head_offset(const View* view, const Task* t) {
  return view->offset + t->batch * view->batch + t->key_head * view->head;
}

INLINE i64 key_offset(const View* view, const Params* p, const Task* t, i32 key) { return key * view->row; }
#endif

// Under ANY_FLOAT an operand need not have the module's dtype. Its view says which it has, and Wide holds that.
#ifdef ANY_FLOAT
INLINE Wide element_at(GLOBAL const Element* data, const View* view, i64 offset) {
#if WIDTH == 8
  if (view->width == 8) return data[offset];
#endif
  if (view->width == 4) return ((GLOBAL const float*)data)[offset];
  u16 bits = ((GLOBAL const u16*)data)[offset];
  return view->is_bf16 ? bf16_to_f32(bits) : f16_to_f32(bits);
}

INLINE void set_element(GLOBAL Element* data, const View* view, i64 offset, Wide x) {
  if (WIDTH == 8 && view->width == 8) ((GLOBAL Wide*)data)[offset] = x;
  else if (view->width == 4) ((GLOBAL float*)data)[offset] = x;
  else ((GLOBAL u16*)data)[offset] = view->is_bf16 ? f32_to_bf16(x) : f32_to_f16(x);
}
#else
INLINE Wide element_at(GLOBAL const Element* data, const View* view, i64 offset) { return widen(data[offset]); }
INLINE void set_element(GLOBAL Element* data, const View* view, i64 offset, Wide x) { data[offset] = narrow(x); }
#endif

// chunk_if keeps a work-item's own condition apart from a test of in_chunks, which holds for the whole group.
// PoCL 3 takes a loop to be uniform if it is under a condition that is uniform only in part.
INLINE uint4 chunk_if(bool exists, GLOBAL const Element* at) { return exists ? load16(at) : make_uint4(0, 0, 0, 0); }

// load_chunk reads from a column that is a multiple of LANES. Whatever is past the row's end is 0.
INLINE uint4 load_chunk(GLOBAL const Element* row, const View* view, i32 column) {
  if (view->in_chunks) return chunk_if(column < view->columns, row + column);
  return gather_chunk(row + column * view->column, view->column, view->columns - column);
}
