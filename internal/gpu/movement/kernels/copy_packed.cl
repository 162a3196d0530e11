// Copies narrow elements from short or scattered rows to a dense destination,
// which it writes in aligned packs of PACK bytes.

#include "copy.h"

// With 16 single bytes each, a warp's loads would spread over too many cache lines.
#if WIDTH == 1
#define PACK 8
typedef uint2 Whole;
#else
#define PACK 16
typedef uint4 Whole;
#endif
#define PACKED (PACK / WIDTH)
typedef union { Whole whole; Element lane[PACKED]; } Pack;

// A plane is the two innermost axes. Within one, the next element is found by adding.
typedef struct {
  Origins origins;
  u32 count;
  i32 lead;  // elements between the last aligned address and the destination
  Divisor row, plane;
  i32 step, row_step;
  u32 row_marks;  // has a bit set for each multiple of the row's length
  Axes planes;
  Strides strides;
} PackedParams;

typedef struct { i32 offset, column, left_in_plane; } Place;

INLINE Place find_place(u32 position, const PackedParams* p) {
  Place place;
  u32 in_plane = divmod(&position, p->plane);
  locate(position, &p->planes, &p->strides, 1, &place.offset);
  place.left_in_plane = p->plane.value - in_plane;
  place.column = divmod(&in_plane, p->row);
  place.offset += place.column * p->step + (i32)in_plane * p->row_step;
  return place;
}

KERNEL void copy_packed(COPY_POINTERS, PackedParams p) {
  dst += p.origins.dst;
  src += source_origin(p.origins, shift);
  i32 gap = p.row_step - (i32)p.row.value * p.step;
  Element held[DEPTH][PACKED];
  bool whole[DEPTH];
  UNROLL for (int i = 0; i < DEPTH; i++) {
    u32 first = item(i) * PACKED - p.lead;
    Place place = find_place(min(first, p.count - 1), &p);
    whole[i] = place.left_in_plane >= PACKED;
    if (!whole[i]) place.offset = place.column = 0;  // harmless loads, in place of a branch
    u32 row_ends = p.row_marks << min(p.row.value - 1 - place.column, 31u);
    UNROLL for (int j = 0; j < PACKED; j++) {
      held[i][j] = load_element(src + place.offset);
      place.offset += p.step;
      if (row_ends >> j & 1) place.offset += gap;
    }
  }
  UNROLL for (int i = 0; i < DEPTH; i++) {
    Pack pack;
    UNROLL for (int j = 0; j < PACKED; j++) pack.lane[j] = held[i][j];
    if (whole[i]) *(GLOBAL Whole*)(dst + (item(i) * PACKED - p.lead) * WIDTH) = pack.whole;
  }
  UNROLL for (int i = 0; i < DEPTH; i++) {
    if (whole[i]) continue;
    i32 first = item(i) * PACKED - p.lead;
    NO_UNROLL for (i32 at = max(first, 0); at < min(first + PACKED, (i32)p.count); at++) {
      store_element(dst + at * WIDTH, load_element(src + find_place(at, &p).offset));
    }
  }
}
