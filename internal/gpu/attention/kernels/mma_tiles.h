// The tiles of mma.cl in shared memory: ROWS queries, and two stages of KEYS keys and KEYS values.
// Every row is padded with zeros to HEAD elements.

#include "mma.h"
#include "task.h"

// An odd number of chunks puts eight neighbouring rows in different banks. modules.go knows this too.
#define PITCH (HEAD * WIDTH + 16)
#define STAGE_BYTES (2 * KEYS * PITCH)

// ACROSS work-items move neighbouring chunks of a row.
#define ACROSS (HEAD % 64 == 0 ? 8 : 4)
#define DOWN (GROUP_SIZE / ACROSS)

// fetch_row starts to copy the work-item's chunks of a row that has some columns, and is in chunks.
INLINE void fetch_row(u8* to, const Element* row, i32 columns) {
  UNROLL for (int pass = 0; pass < HEAD / LANES / ACROSS; pass++) {
    i32 column = (pass * ACROSS + local_id() % ACROSS) * LANES;
    copy_async(shared_address(to) + column * WIDTH, row + column, column < columns ? 16 : 0);
  }
}

// gather_row is fetch_row for any view. It has finished when it returns.
INLINE void gather_row(u8* to, const Element* row, const View* view, i32 columns) {
  NO_UNROLL for (i32 column = local_id() % ACROSS * LANES; column < HEAD; column += ACROSS * LANES) {
    store16(to + column * WIDTH, gather_chunk(row + column * view->column, view->column, columns - column));
  }
}

INLINE void fetch_queries(u8* tile, const Element* q, const Params* p, const Task* t) {
  NO_UNROLL for (i32 r = local_id() / ACROSS; r < ROWS; r += DOWN) {
    const Element* row = q + row_offset(&p->q, p, t, t->first_row + r);
    if (PAGED || p->q.in_chunks) fetch_row(tile + r * PITCH, row, p->q.columns);
    else gather_row(tile + r * PITCH, row, &p->q, p->q.columns);
  }
}

// fetch_keys fills a tile from k or v. The keys past the task's end are 0.
INLINE void fetch_keys(u8* tile, const Element* head, const View* view, const Params* p, const Task* t, i32 first) {
  i32 key = first + local_id() / ACROSS, end = t->end_key;
  tile += local_id() / ACROSS * PITCH;
#if PAGED  // whose views are all in chunks
  i64 offsets[KEYS / DOWN];
  UNROLL for (int r = 0; r < KEYS; r += DOWN) offsets[r / DOWN] = key_offset(view, p, t, key + r);
  UNROLL for (int r = 0; r < KEYS; r += DOWN) fetch_row(tile + r * PITCH, head + offsets[r / DOWN], key + r < end ? view->columns : 0);
#else
  const Element* row = head + key * view->row;
  if (view->in_chunks && view->columns == HEAD && first + KEYS <= end) {
    UNROLL for (int r = 0; r < KEYS; r += DOWN) fetch_row(tile + r * PITCH, row + r * view->row, HEAD);
    return;
  }
  NO_UNROLL for (int r = 0; r < KEYS; r += DOWN, row += DOWN * view->row) {
    i32 columns = key + r < end ? view->columns : 0;
    if (view->in_chunks) fetch_row(tile + r * PITCH, row, columns);
    else gather_row(tile + r * PITCH, row, view, columns);
  }
#endif
}

// store_rows has a warp write its WARP_ROWS rows of the output from a tile.
INLINE void store_rows(Element* out, const u8* tile, const Params* p, const Task* t, i32 first_row) {
  u32 lane = local_id() % 32;
  NO_UNROLL for (i32 r = lane / ACROSS; r < min(WARP_ROWS, p->rows - first_row); r += 32 / ACROSS) {
    Element* row = out + row_offset(&p->out, p, t, first_row + r);
    const Element* from = (const Element*)(tile + r * PITCH);
    if (p->out.in_chunks) {
      NO_UNROLL for (i32 c = lane % ACROSS * LANES; c < p->out.columns; c += ACROSS * LANES) store16(row + c, load16(from + c));
    } else {
      NO_UNROLL for (i32 c = lane % ACROSS; c < p->out.columns; c += ACROSS) row[c * p->out.column] = from[c];
    }
  }
}
