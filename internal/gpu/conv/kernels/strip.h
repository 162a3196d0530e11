// A strip is the task of one work-item when channels are last: a vector of channels, at STRIP places one above the other.
// A group takes a slab of neighbouring vectors, for strips that lie side by side.
//
// The includer defines TAKE(result, pixel, weight) as for square.h, and MOST_SLAB if there are weights.

#include "layer.h"
#include "prefetch.h"

#define LANES (16 / WIDTH)
#define STRIP (32 / LANES)
#define MOST_SIDE 3
#define MOST_ROWS (STRIP - 1 + MOST_SIDE)

typedef union { uint4 whole; u32 word[4]; } Vector;

INLINE V lane_of(Vector v, int lane) {
  u32 word = v.word[lane * WIDTH / 4];
  if (WIDTH == 4) return f32_from_bits(word);
  return IS_BF16 ? f32_from_bits(lane % 2 ? word & 0xffff0000 : word << 16) : f16_to_f32(word >> lane % 2 * 16);
}

typedef struct {
  Layer layer;
  Divisor slab, slabs;  // vectors in a slab, and slabs in a pixel
  Divisor down;         // strips in a column of an image
  u32 group_strips;
} StripParams;

typedef struct { u32 image, first_channel, vector, channel, y, x; bool exists; } Strip;

INLINE Strip find_strip(const StripParams* p) {
  Strip s;
  u32 turn = layer_group(&p->layer), own = local_id();
  s.first_channel = divmod(&turn, p->slabs) * p->slab.value * LANES;
  s.vector = divmod(&own, p->slab);
  s.channel = s.first_channel + s.vector * LANES;
  s.image = turn * p->group_strips + own;
  s.x = divmod(&s.image, p->layer.x.places);
  s.y = divmod(&s.image, p->down) * STRIP;
  s.exists = own < p->group_strips && s.image < p->layer.images && s.channel < p->layer.channels.value;
  return s;
}

// take_rows takes side rows of the window, from row first on, for places whose windows start one such row apart.
// side is a constant, so each pixel is read once for all its places. With a side of 1 it serves any window.
// A tap's weights are MOST_SLAB vectors apart.
INLINE void take_rows(V* results, GLOBAL const T* in, LOCAL const uint4* weights, T padding, const Layer* l, Strip s, u32 first, const int side) {
  const int rows = STRIP - 1 + side;
  u32 top = start_of(l->y, s.y) + first * l->y.dilation, x = start_of(l->x, s.x), apart = l->y.stride;
  NO_UNROLL for (u32 kx = 0; kx < l->x.taps.value; kx++, x += l->x.dilation) {
    Vector pixels[MOST_ROWS];
    u32 offset = offset_in(l->in, s.image, s.channel, top, x), height = x < l->x.size ? l->y.size : 0;
    UNROLL for (int i = 0; i < rows; i++, offset += apart * l->in.row) {
      UNROLL for (int j = 0; j < 4; j++) pixels[i].word[j] = WIDTH == 2 ? (u32)padding * 0x10001 : f32_bits(padding);
      if (top + i * apart < height) pixels[i].whole = load16(in + (i32)offset);
    }
    Vector taps[MOST_SIDE] = {0};
#ifdef MOST_SLAB
    UNROLL for (int ky = 0; ky < side; ky++) taps[ky].whole = weights[((first + ky * apart) * l->x.taps.value + kx) * MOST_SLAB];
#endif
    UNROLL for (int j = 0; j < LANES; j++) {
      V column[MOST_ROWS];
      UNROLL for (int i = 0; i < rows; i++) column[i] = lane_of(pixels[i], j);
      UNROLL for (int ky = 0; ky < side; ky++) {
        V weight = lane_of(taps[ky], j);
        UNROLL for (int i = 0; i < STRIP; i++) results[i * LANES + j] = TAKE(results[i * LANES + j], column[i + ky], weight);
      }
    }
  }
}

// take_strip takes together the rows of an undilated window that are a stride apart.
INLINE void take_strip(V* results, GLOBAL const T* in, LOCAL const uint4* weights, T padding, const Layer* l, Strip s) {
  u32 height = l->y.taps.value, apart = l->y.dilation == 1 ? LESSER(l->y.stride, height) : height;
  NO_UNROLL for (u32 phase = 0; phase < apart; phase++) {
    NO_UNROLL for (u32 ky = phase; ky < height;) {
      if (ky + 2 * apart < height) {
        take_rows(results, in + l->in.offset, weights, padding, l, s, ky, 3);
        ky += 3 * apart;
      } else if (ky + apart < height) {
        take_rows(results, in + l->in.offset, weights, padding, l, s, ky, 2);
        ky += 2 * apart;
      } else {
        take_rows(results, in + l->in.offset, weights, padding, l, s, ky, 1);
        break;
      }
    }
  }
}

// prefetch_strip starts to fetch the pixels that are level with the middle of the windows. Neighbours ask for the others.
INLINE void prefetch_strip(GLOBAL const T* in, const Layer* l, Strip s) {
  u32 x = start_of(l->x, s.x) + l->x.taps.value / 2 * l->x.dilation, y = start_of(l->y, s.y) + l->y.taps.value / 2 * l->y.dilation;
  UNROLL for (int i = 0; i < STRIP; i++, y += l->y.stride) {
    if (s.exists && x < l->x.size && y < l->y.size) prefetch_l1(in + l->in.offset + offset_in(l->in, s.image, s.channel, y, x));
  }
}

INLINE void store_place(GLOBAL T* out, const Layer* l, Strip s, u32 y, const V* values) {
  VECTOR_OF(T) v;
  UNROLL for (int j = 0; j < LANES; j++) v.lane[j] = narrow(values[j]);
  store16(out + l->out.offset + offset_in(l->out, s.image, s.channel, y, s.x), v.whole);
}

// next_place moves the results of the places below to the front, so that the code that finishes them is held once.
INLINE void next_place(V* results) {
  UNROLL for (int i = LANES; i < STRIP * LANES; i++) results[i - LANES] = results[i];
}
