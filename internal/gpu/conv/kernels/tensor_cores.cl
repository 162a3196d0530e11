// Convolution of half types on tensor cores. A group makes TILE_CHANNELS channels of a tile of places, and each of its
// warps all those channels of WARP_PLACES places. The pixels come from a patch, staged some blocks at a time.
// The weights are already packed as fragments, and come straight from the cache.

#include "finish.h"
#include "patch.h"

#define PLACE_FRAGMENTS (WARP_PLACES / 8)
#define SUM_PITCH (WARP_PLACES + 8)

typedef struct {
  Layer layer;
  Patch patch;
  Divisor channel_tiles, groups, splits;
  u32 steps;                      // in a whole sum
  u32 split_inputs, stage_inputs;  // multiples of 16, unless they are all there is
  u32 zero_cell;                  // follows the patch, and is followed by the sources and the units' distances
  u32 in_vectors, out_vectors;    // the channels are last, in aligned vectors
  u32 unused;
} TensorCoreParams;

typedef float Sums[FRAGMENTS][PLACE_FRAGMENTS][4];

// The Factors of one step.
typedef struct {
  uint4 weights[FRAGMENTS];
  u32 pixels[PLACE_FRAGMENTS / 2][4];
} Factors;

// A Reader is a lane's way through the steps of a stage.
typedef struct {
  const uint4* weights;
  const u32* distances;
  u32 step, last_step;
  u32 unit, units;
  u32 addresses[PLACE_FRAGMENTS / 2], zero_address;
} Reader;

// read_step may be called past the end, and an odd unit has no partner. Both read the zero cell.
INLINE Factors read_step(Reader* r) {
  Factors f;
  const uint4* weights = r->weights + min(r->step++, r->last_step) * (32 * FRAGMENTS);
  UNROLL for (int m = 0; m < FRAGMENTS; m++) f.weights[m] = __ldg(weights + 32 * m);
  u32 distance = r->unit < r->units ? r->distances[r->unit] : r->zero_address;
  r->unit += 2;
  UNROLL for (int n = 0; n < PLACE_FRAGMENTS / 2; n++) load_matrices(f.pixels[n], min(r->addresses[n] + distance, r->zero_address), false);
  return f;
}

INLINE void multiply(Sums sums, const Factors* f) {
  UNROLL for (int n = 0; n < PLACE_FRAGMENTS; n++) {
    UNROLL for (int m = 0; m < FRAGMENTS; m++) {
      u32 a[4] = {f->weights[m].x, f->weights[m].y, f->weights[m].z, f->weights[m].w};
      mma(sums[m][n], a, f->pixels[n / 2][n % 2 * 2], f->pixels[n / 2][n % 2 * 2 + 1]);
    }
  }
}

// multiply_stage reads each step while the one before is multiplied.
INLINE void multiply_stage(Sums sums, Reader* r) {
  u32 steps = (r->units + 1) / 2;
  Factors even = read_step(r);
  NO_UNROLL for (; steps >= 2; steps -= 2) {
    Factors odd = read_step(r);
    multiply(sums, &even);
    even = read_step(r);
    multiply(sums, &odd);
  }
  if (steps > 0) multiply(sums, &even);
}

// store_vector finishes 8 channels of one place.
INLINE void store_vector(T* out, const T* residual, const float* sums, u32 activation) {
  float values[8];
  UNROLL for (int i = 0; i < 8; i++) values[i] = sums[i * SUM_PITCH];
  if (residual) {
    UNROLL for (int i = 0; i < 8; i++) values[i] += widen(residual[i]);
  }
  activate(values, 8, activation);
  VECTOR_OF(T) v;
  UNROLL for (int i = 0; i < 4; i++) v.word[i] = pack_halves(values[2 * i], values[2 * i + 1]);
  store16(out, v.whole);
}

// store_sums passes a warp's sums through shared memory, 16 channels at a time, so that each lane gets two
// neighbouring places and the warp writes whole runs of a channel. With out_vectors, a lane gets 8 channels of two places.
INLINE void store_sums(T* out, float* splits, const T* bias, const T* residual, Sums sums, const TensorCoreParams* p, Place first,
                       u32 split, u32 first_channel, u32 channels) {
  const Layer* l = &p->layer;
  const int at_once = 64 / WARP_PLACES, turns = 16 / at_once;
  u32 lane = local_id() % 32, warp = local_id() / 32, own_place = 2 * lane % WARP_PLACES, own_row = 2 * lane / WARP_PLACES;
  float* passing = (float*)dynamic_shared + warp * 16 * SUM_PITCH;
  i32 offsets[2];
  bool exists[2];
  UNROLL for (int i = 0; i < 2; i++) {
    Place at = place_in(&p->patch, warp * WARP_PLACES + (p->out_vectors ? lane / 2 + 16 * i : own_place + i));
    u32 image = first.image + at.image, y = first.y + at.y, x = first.x + at.x;
    exists[i] = at.image < p->patch.images && image < l->images && y < l->y.places.value && x < l->x.places.value;
    offsets[i] = splits ? offset_in_split(l, split, image, first_channel, y, x) : offset_in(l->out, image, first_channel, y, x);
  }
  out += l->out.offset;
  bool paired = exists[0] && exists[1] && offsets[1] == offsets[0] + 1 && (size_t)(out + offsets[0]) % 4 == 0 && l->out.channel % 2 == 0;

  NO_UNROLL for (u32 fragment = 0; fragment < FRAGMENTS && 16 * fragment < channels; fragment++) {
    float shifts[2];
    UNROLL for (int i = 0; i < 2; i++) {
      u32 channel = 16 * fragment + lane / 4 + 8 * i;
      shifts[i] = !splits && channel < channels ? bias_of(bias, l, first_channel + channel) : 0;
    }
    __syncwarp();
    UNROLL for (int m = 0; m < FRAGMENTS; m++) {
      if (m != fragment) continue;
      UNROLL for (int n = 0; n < PLACE_FRAGMENTS; n++) {
        UNROLL for (int i = 0; i < 2; i++) {
          *(float2*)&passing[(lane / 4 + 8 * i) * SUM_PITCH + 8 * n + lane % 4 * 2] =
              make_float2(sums[m][n][2 * i] + shifts[i], sums[m][n][2 * i + 1] + shifts[i]);
        }
      }
    }
    __syncwarp();
    if (p->out_vectors) {
      u32 row = lane % 2 * 8, channel = 16 * fragment + row;
      NO_UNROLL for (u32 i = 0; i < 2 && channel < channels; i++) {
        if (!(i ? exists[1] : exists[0])) continue;
        i32 offset = (i ? offsets[1] : offsets[0]) + channel;
        store_vector(out + offset, residual ? residual + l->residual + offset : 0, &passing[row * SUM_PITCH + lane / 2 + 16 * i], l->activation);
      }
      continue;
    }
    NO_UNROLL for (u32 turn = 0; turn < turns; turn += 4) {
      u32 row = turn * at_once + own_row, channel = 16 * fragment + row;
      float values[8];
      UNROLL for (int t = 0; t < 4; t++) {
        float2 pair = *(float2*)&passing[(row + t * at_once) * SUM_PITCH + own_place];
        values[2 * t] = pair.x, values[2 * t + 1] = pair.y;
      }
      if (splits) {
        UNROLL for (int i = 0; i < 8; i++) {
          u32 c = channel + i / 2 * at_once;
          if (exists[i % 2] && c < channels) splits[offsets[i % 2] + c * plane_size(l)] = values[i];
        }
        continue;
      }
      if (residual) {
        UNROLL for (int i = 0; i < 8; i++) {
          u32 c = channel + i / 2 * at_once;
          if (exists[i % 2] && c < channels) values[i] += widen(residual[l->residual + (i32)(offsets[i % 2] + c * l->out.channel)]);
        }
      }
      activate(values, 8, l->activation);
      if (paired) {
        UNROLL for (int t = 0; t < 4; t++) {
          u32 c = channel + t * at_once;
          if (c < channels) *(u32*)(out + (i32)(offsets[0] + c * l->out.channel)) = pack_halves(values[2 * t], values[2 * t + 1]);
        }
      } else {
        UNROLL for (int i = 0; i < 8; i++) {
          u32 c = channel + i / 2 * at_once;
          if (exists[i % 2] && c < channels) out[(i32)(offsets[i % 2] + c * l->out.channel)] = (T)pack_halves(values[i], 0);
        }
      }
    }
  }
}

KERNEL_RESIDENT(RESIDENT)
void convolve(T* out, const T* RESTRICT in, const uint4* RESTRICT packed, const T* bias, const T* residual, float* splits, TensorCoreParams p) {
  const Layer* l = &p.layer;
  const Patch* patch = &p.patch;
  u32 lane = local_id() % 32, warp = local_id() / 32, taps = l->y.taps.value * l->x.taps.value;
  u32 tile = layer_group(&p.layer), channel_tile = divmod(&tile, p.channel_tiles), group = divmod(&tile, p.groups), split = divmod(&tile, p.splits);
  Place first;
  first.x = divmod(&tile, patch->x.tiles) * patch->x.tile.value;
  first.y = divmod(&tile, patch->y.tiles) * patch->y.tile.value;
  first.image = tile * patch->images;

  uint4* cells = (uint4*)dynamic_shared;
  i32* sources = (i32*)(cells + p.zero_cell + 1);
  u32* distances = (u32*)sources + patch->cells.value;
  list_sources(sources, patch, l, first);
  list_units(distances, p.stage_inputs / 8 * taps, patch, l);
  if (local_id() == 0) cells[p.zero_cell] = make_uint4(0, 0, 0, 0);

  // Of the four matrices in a load, the odd ones are the step's second unit, and the last two the next 8 places.
  Reader reader;
  reader.weights = packed + (group * p.channel_tiles.value + channel_tile) * p.steps * (32 * FRAGMENTS) + lane;
  reader.distances = distances;
  reader.last_step = p.steps - 1;
  reader.zero_address = shared_address(cells + p.zero_cell);
  UNROLL for (int n = 0; n < PLACE_FRAGMENTS / 2; n++) {
    Place at = place_in(patch, warp * WARP_PLACES + 16 * n + lane / 16 * 8 + lane % 8);
    reader.addresses[n] = shared_address(cells + min(cell_at(patch, at.image, at.y, at.x), p.zero_cell));
  }
  bool has_places = place_in(patch, warp * WARP_PLACES).image < patch->images;

  u32 begin = split * p.split_inputs, end = min(begin + p.split_inputs, l->group_inputs);
  in += l->in.offset + offset_in(l->in, 0, group * l->group_inputs, 0, 0);
  Sums sums = {};
  NO_UNROLL for (u32 input = begin; input < end; input += p.stage_inputs) {
    u32 inputs = min(p.stage_inputs, end - input);
    group_barrier();
    if (p.in_vectors) {
      copy_patch(cells, in + input, inputs, sources, patch);
    } else {
      stage_patch(cells, in + (i32)(input * l->in.channel), inputs, sources, patch, l);
    }
    group_barrier();
    reader.step = input / 16 * taps;
    reader.unit = lane / 8 % 2;
    reader.units = (inputs + 7) / 8 * taps;
    if (has_places) multiply_stage(sums, &reader);
  }
  group_barrier();
  u32 first_output = channel_tile * TILE_CHANNELS;
  if (has_places) {
    store_sums(out, splits, bias, residual, sums, &p, first, split, group * l->group_outputs.value + first_output, l->group_outputs.value - first_output);
  }
}
