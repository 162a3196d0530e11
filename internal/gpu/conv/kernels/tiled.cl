// Convolution as a matrix product: weights [output channel][term] by pixels [term][place], where a term is one tap of
// one input channel. The second matrix exists only DEPTH terms at a time, in shared memory.
//
// A group makes TILE_CHANNELS × GROUP_SIZE outputs, and each work-item OWN_CHANNELS × OWN_PLACES of them.
// POINTWISE is for a 1×1 filter with no padding, whose terms are just channels.
// CHANNELS_LAST is for images and weights in that layout. Terms then go tap by tap, and neighbouring work-items fetch neighbouring terms.

#include "finish.h"

#define DEPTH (WIDTH == 8 ? 8 : 16)
#define OWN_CHANNELS 8
#define OWN_PLACES LESSER(8, GROUP_SIZE)
#define TILE_CHANNELS (OWN_CHANNELS * OWN_PLACES)
#define COLUMNS (GROUP_SIZE / OWN_PLACES)  // work-items that have the same channels
#define RUN LESSER(4, OWN_PLACES)          // places that a work-item reads from shared memory at once
#define FETCHED_WEIGHTS (TILE_CHANNELS * DEPTH / GROUP_SIZE)
#define WEIGHT_PITCH (TILE_CHANNELS + 4)  // spreads the transposing stores over the banks
#define PIXEL_PITCH (GROUP_SIZE + 4 * CHANNELS_LAST)

typedef struct {
  Layer layer;
  Divisor channel_tiles, groups, splits, inputs;
  u32 terms, split_terms, places, out_vectors;
} TiledParams;

// A Term is how far a term's pixel lies from the window's first. It is the same for the whole group.
// With CHANNELS_LAST the group lists where the window of each place starts instead.
typedef struct ALIGNED(16) { u32 offset, y, x, exists; } Term;

INLINE void list_terms(LOCAL Term* terms, const Layer* l, u32 first, u32 end) {
  if (POINTWISE || CHANNELS_LAST) return;
  for (u32 i = local_id(); i < DEPTH; i += GROUP_SIZE) {
    u32 channel = first + i, x = divmod(&channel, l->x.taps) * l->x.dilation, y = divmod(&channel, l->y.taps) * l->y.dilation;
    Term term = {(u32)offset_in(l->in, 0, channel, y, x), y, x, first + i < end};
    terms[i] = term;
  }
}

// term_at returns a term in the order of CHANNELS_LAST.
INLINE Term term_at(const TiledParams* p, u32 n, u32 end) {
  const Layer* l = &p->layer;
  u32 y = n, channel = divmod(&y, p->inputs), x = divmod(&y, l->x.taps) * l->x.dilation;
  y *= l->y.dilation;
  Term term = {(u32)offset_in(l->in, 0, channel, y, x), y, x, n < end};
  return term;
}

// slot_of returns where shared memory holds a work-item's i'th place, which is number column + i * COLUMNS of the tile.
INLINE u32 slot_of(u32 column, u32 i) { return (i / RUN * COLUMNS + column) * RUN + i % RUN; }

// store_channels stores the first count of a work-item's channels of one place.
INLINE void store_channels(GLOBAL T* out, u32 offset, const V* values, i32 count, const TiledParams* p) {
  union { uint4 vectors[OWN_CHANNELS * WIDTH / 16]; T at[OWN_CHANNELS]; } all;
  UNROLL for (int j = 0; j < OWN_CHANNELS; j++) all.at[j] = narrow(values[j]);
  if (p->out_vectors && count >= OWN_CHANNELS) {
    UNROLL for (int j = 0; j < OWN_CHANNELS * WIDTH / 16; j++) store16(out + (i32)offset + j * 16 / WIDTH, all.vectors[j]);
    return;
  }
  UNROLL for (int j = 0; j < OWN_CHANNELS; j++) {
    if (j < count) out[(i32)(offset + j * p->layer.out.channel)] = all.at[j];
  }
}

KERNEL_RESIDENT(WIDTH == 8 ? 2 : 3)
void convolve(GLOBAL T* out, GLOBAL const T* RESTRICT in, GLOBAL const T* RESTRICT weights, GLOBAL const T* bias,
              GLOBAL const T* residual, GLOBAL V* splits, TiledParams p) {
  SHARED V weight_tile[DEPTH * WEIGHT_PITCH] ALIGNED(16);
  SHARED V pixel_tile[DEPTH * PIXEL_PITCH] ALIGNED(16);
  SHARED Term terms[CHANNELS_LAST ? GROUP_SIZE : DEPTH];
  const Layer* l = &p.layer;

  u32 tile = layer_group(&p.layer), first_output = divmod(&tile, p.channel_tiles) * TILE_CHANNELS;
  u32 group = divmod(&tile, p.groups), split = divmod(&tile, p.splits);
  u32 outputs = l->group_outputs.value - first_output, first_channel = group * l->group_outputs.value + first_output;
  u32 begin = split * p.split_terms, end = LESSER(begin + p.split_terms, p.terms);
  u32 column = local_id() % COLUMNS, own_channel = local_id() / COLUMNS * OWN_CHANNELS;

  // Each work-item fetches the pixels of one place.
  u32 image = LESSER(tile * GROUP_SIZE + local_id(), p.places - 1);
  u32 left = start_of(l->x, divmod(&image, l->x.places)), top = start_of(l->y, divmod(&image, l->y.places));
  u32 window = offset_in(l->in, image, group * l->group_inputs, top, left);
  if (CHANNELS_LAST) {
    Term start = {window, top, left, 1};
    terms[slot_of(column, local_id() / COLUMNS)] = start;
  }
  in += l->in.offset;
  weights += l->weights + first_channel * p.terms;

  V sums[OWN_PLACES][OWN_CHANNELS];
  UNROLL for (int i = 0; i < OWN_PLACES; i++) {
    UNROLL for (int j = 0; j < OWN_CHANNELS; j++) sums[i][j] = 0;
  }
  list_terms(terms, l, begin, end);
  group_barrier();

  // A round fetches the terms from next on, while it multiplies those of the round before.
  NO_UNROLL for (u32 next = begin;; next += DEPTH) {
    T new_pixels[DEPTH], new_weights[FETCHED_WEIGHTS];
    UNROLL for (int k = 0; k < DEPTH; k++) {
      if (CHANNELS_LAST) {
        u32 n = k * GROUP_SIZE + local_id();
        Term term = term_at(&p, next + n % DEPTH, end), start = terms[n / DEPTH];
        bool inside = (term.exists != 0) & (start.y + term.y < l->y.size) & (start.x + term.x < l->x.size);
        new_pixels[k] = inside ? in[(i32)(start.offset + term.offset)] : 0;
      } else if (POINTWISE) {
        new_pixels[k] = next + k < end ? in[(i32)(window + (next + k) * l->in.channel)] : 0;
      } else {
        Term term = terms[k];
        bool inside = (term.exists != 0) & (top + term.y < l->y.size) & (left + term.x < l->x.size);
        new_pixels[k] = inside ? in[(i32)(window + term.offset)] : 0;
      }
    }
    UNROLL for (int i = 0; i < FETCHED_WEIGHTS; i++) {
      u32 n = i * GROUP_SIZE + local_id(), channel = n / DEPTH, term = next + n % DEPTH;
      new_weights[i] = channel < outputs && term < end ? weights[channel * p.terms + term] : 0;
    }
    if (next != begin) {
      UNROLL for (int k = 0; k < DEPTH; k++) {
        V own_weights[OWN_CHANNELS];
        UNROLL for (int j = 0; j < OWN_CHANNELS; j++) own_weights[j] = weight_tile[k * WEIGHT_PITCH + own_channel + j];
        UNROLL for (int i = 0; i < OWN_PLACES; i++) {
          V pixel = pixel_tile[k * PIXEL_PITCH + slot_of(column, i)];
          UNROLL for (int j = 0; j < OWN_CHANNELS; j++) sums[i][j] = fma(pixel, own_weights[j], sums[i][j]);
        }
      }
    }
    if (next >= end) break;
    group_barrier();
    UNROLL for (int k = 0; k < DEPTH; k++) {
      u32 n = k * GROUP_SIZE + local_id();
      pixel_tile[CHANNELS_LAST ? n % DEPTH * PIXEL_PITCH + n / DEPTH : k * PIXEL_PITCH + slot_of(column, local_id() / COLUMNS)] = widen(new_pixels[k]);
    }
    UNROLL for (int i = 0; i < FETCHED_WEIGHTS; i++) {
      u32 n = i * GROUP_SIZE + local_id();
      weight_tile[n % DEPTH * WEIGHT_PITCH + n / DEPTH] = widen(new_weights[i]);
    }
    list_terms(terms, l, next + DEPTH, end);
    group_barrier();
  }

  u32 channel = first_channel + own_channel;
  V shifts[OWN_CHANNELS];
  UNROLL for (int j = 0; j < OWN_CHANNELS; j++) shifts[j] = own_channel + j < outputs ? bias_of(bias, l, channel + j) : 0;
  // The sums move down to sums[0] in turn, so that the code holds the activations only once.
  NO_UNROLL for (u32 n = column; n < GROUP_SIZE && tile * GROUP_SIZE + n < p.places; n += COLUMNS) {
    image = tile * GROUP_SIZE + n;
    u32 x = divmod(&image, l->x.places), y = divmod(&image, l->y.places);
    if (splits) {
      UNROLL for (int j = 0; j < OWN_CHANNELS; j++) {
        if (own_channel + j < outputs) splits[offset_in_split(l, split, image, channel + j, y, x)] = sums[0][j];
      }
    } else {
      UNROLL for (int j = 0; j < OWN_CHANNELS; j++) sums[0][j] += shifts[j];
      if (residual) {
        UNROLL for (int j = 0; j < OWN_CHANNELS; j++) {
          if (own_channel + j < outputs) sums[0][j] += widen(residual[l->residual + offset_in(l->out, image, channel + j, y, x)]);
        }
      }
      activate(sums[0], OWN_CHANNELS, l->activation);
      store_channels(out + l->out.offset, offset_in(l->out, image, channel, y, x), sums[0], (i32)(outputs - own_channel), &p);
    }
    UNROLL for (int i = 1; i < OWN_PLACES; i++) {
      UNROLL for (int j = 0; j < OWN_CHANNELS; j++) sums[i - 1][j] = sums[i][j];
    }
  }
}
