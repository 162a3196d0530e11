// The tiles of hopper.cu, their order, and their loads.
//
// A tile has up to ROWS rows: s.pack heads that share their keys, for each of s.tile_queries queries. A call without pages
// is described as one with a page for each batch, whose tables have no memory.

#include "hopper.h"
#include "pages.h"

#define ROWS (64 * CONSUMERS)

// Rows in shared memory are cut into panels of 64 columns, which the 128-byte swizzle spans.
#define PANELS (HEAD / 64)
#define QUERY_BYTES (ROWS * HEAD * WIDTH)
#define KEY_BYTES (KEYS * HEAD * WIDTH)

typedef struct { TensorMap q, k, v; } Maps;

// hopper.go fills this in. A pack is the heads of one tile, and a unit here is a pack of one batch.
typedef struct {
  Divisor pack, packs, tile_queries;
  u32 tiles, units, band;
  u32 box_keys;  // that one copy brings, all from one page
} Schedule;

typedef struct {
  Params call;
  Schedule schedule;
} HopperParams;

typedef struct ALIGNED(16) {
  i32 steps;  // of KEYS keys; 0 after the group's last tile
  i32 keys, reach, first_query;
  i32 end_query, first_head, batch, sequence;
} Tile;

// A tile is described until its output is stored, which is after the next has begun.
#define DESCRIBED_TILES (QUERY_STAGES + 2)

typedef struct { u64 full, empty; } Stage;

// modules.go knows the size of this.
typedef struct {
  u8 query_rows[QUERY_STAGES][QUERY_BYTES], key_rows[2][STAGES][KEY_BYTES];  // keys, then values
  Tile tiles[DESCRIBED_TILES];
  Stage queries[QUERY_STAGES], keys[2][STAGES];
  u64 ragged_values;
} Shared;

// The shuffle keeps the address in a register. The compiler would read it from a slow special one at each use.
INLINE Shared* find_shared(void) { return (Shared*)__cvta_shared_to_generic(__shfl_sync(~0u, aligned_shared(), 0)); }

// Each warp gives back the keys. Each work-item gives back the queries, and with them the descriptions of earlier tiles.
INLINE void init_stage(Stage* stage, u32 readers) {
  mbarrier_init(shared_address(&stage->full), 1);
  mbarrier_init(shared_address(&stage->empty), readers);
}

INLINE bool has_tables(const Params* p) { return p->starts.words != 0; }

// find_tile reports whether tile number n has any rows. Under a causal mask the tiles' lengths change slowly with n,
// and end with the shortest. So that keys stay in the cache, only a band of units goes through its blocks at a time.
INLINE bool find_tile(Tile* tile, TABLES, const Params* p, const Schedule* s, u32 n) {
  u32 blocks = p->blocks.value, band_tiles = s->band * blocks, from_end = s->tiles - 1 - n;
  u32 band = from_end / band_tiles, width = min(s->band, s->units - band * s->band), within = from_end - band * band_tiles;
  u32 block = band % 2 ? blocks - 1 - within / width : within / width, unit = band * s->band + within % width;
  tile->first_head = divmod(&unit, s->packs) * s->pack.value;
  tile->batch = unit;
  Sequence found = {(i32)unit, 0, p->queries, p->keys};
  if (has_tables(p)) {
    found = find_sequence(pages, starts, lengths, p, block, s->tile_queries.value * p->gqa_ratio.value);
    block -= first_block(p, found.number, found.start, s->tile_queries.value * p->gqa_ratio.value);
  }
  tile->sequence = found.number;
  tile->first_query = found.start + min(block, divide(p->queries, s->tile_queries) + 1) * s->tile_queries.value;
  tile->end_query = min(found.end, tile->first_query + (i32)s->tile_queries.value);
  tile->keys = found.length;
  tile->reach = p->causal ? found.length - (found.end - 1) : found.length;
  tile->steps = (u32)(max(min(tile->end_query - 1 + tile->reach, tile->keys), 1) + KEYS - 1) / KEYS;
  return tile->first_query < tile->end_query;
}

// clear_rows has count work-items, numbered from 0, zero some rows of a tile in shared memory.
INLINE void clear_rows(u32 tile, i32 rows, i32 first, i32 end, i32 number, i32 count) {
  NO_UNROLL for (i32 n = first * 8 + number; n < end * 8; n += count) {
    UNROLL for (int panel = 0; panel < PANELS; panel++) {
      asm volatile("st.shared.v4.u32 [%0], {0, 0, 0, 0};" ::"r"(tile + panel * rows * 128 + n * 16) : "memory");
    }
  }
  fence_async();
}

// No copy fills the rows that a pack leaves over. What lay there would sway when a warp's peaks move, and so its rounding.
INLINE void clear_spare_queries(Shared* shared, const Schedule* s) {
  UNROLL for (int i = 0; i < QUERY_STAGES; i++) clear_rows(shared_address(shared->query_rows[i]), ROWS, s->tile_queries.value * s->pack.value, ROWS, local_id(), GROUP_SIZE);
}

// prefetch_queries brings a panel to the L2 cache, while shared memory still has those of the tile before.
INLINE void prefetch_queries(const Maps* maps, const Tile* tile, u32 panel) {
  asm volatile("cp.async.bulk.prefetch.tensor.4d.L2.global [%0, {%1,%2,%3,%4}];"
               :: "l"(&maps->q), "r"(64 * panel), "r"(tile->first_head), "r"(tile->first_query), "r"(tile->batch) : "memory");
}

enum { LOADS_KEYS, LOADS_VALUES, LOADS_QUERIES, LOADERS };

// load_tiles is run by a warp for each operand, so that none waits for room that another needs.
// Each lane copies a box of keys. One that is past the end comes from page -1, and so is 0.
INLINE void load_tiles(Shared* shared, const Maps* maps, TABLES, const Params* p, const Schedule* s, u32 role) {
  bool values = role == LOADS_VALUES;
  const TensorMap* map = values ? &maps->v : &maps->k;
  Ring<QUERY_STAGES> query_ring;
  Ring<STAGES> ring;
  u32 lane = local_id() % 32, described = 0, ragged_parity = 0;
  // The groups take the tiles to and fro, which evens out their lengths.
  NO_UNROLL for (u32 round = 0;; round++) {
    u32 n = round * group_count() + (round % 2 ? group_count() - 1 - group_id() : group_id());
    Tile tile = {};
    if (n < s->tiles && !find_tile(&tile, pages, starts, lengths, p, s, n)) continue;
    if (role == LOADS_QUERIES) {
      if (round > 0 && lane < PANELS && tile.steps) prefetch_queries(maps, &tile, lane);
      u32 full = shared_address(&shared->queries[query_ring.stage].full);
      mbarrier_wait(shared_address(&shared->queries[query_ring.stage].empty), query_ring.parity ^ 1);
      if (lane == 0) {
        shared->tiles[described] = tile;
        mbarrier_expect(full, tile.steps ? s->tile_queries.value * s->pack.value * HEAD * WIDTH : 0);
        NO_UNROLL for (int panel = 0; panel < PANELS && tile.steps; panel++) {
          tma_load_4d(shared_address(shared->query_rows[query_ring.stage]) + panel * ROWS * 128, &maps->q, full, 64 * panel, tile.first_head, tile.first_query, tile.batch, EVICT_FIRST);
        }
      }
      __syncwarp();
      query_ring.advance();
      described = (described + 1) % DESCRIBED_TILES;
    }
    if (tile.steps == 0) return;
    if (role == LOADS_QUERIES) continue;
    i32 key_head = divide(tile.first_head, p->gqa_ratio), row = lane * s->box_keys;
    NO_UNROLL for (i32 first = 0; first < tile.steps * KEYS; first += KEYS, ring.advance()) {
      u32 entry = first + row, slot = divmod(&entry, p->page_size);
      i32 page = -1, left = tile.keys - first;
      if (row < min(left, KEYS)) page = page_of(p, low_word(pages, &p->pages, p->pages.offset + tile.sequence * p->table_step + entry * p->pages.step));
      bool ragged = values && has_tables(p) && left < KEYS && left % s->box_keys != 0;
      Stage* stage = &shared->keys[values][ring.stage];
      u32 to = shared_address(shared->key_rows[values][ring.stage]), full = shared_address(&stage->full), landed = ragged ? shared_address(&shared->ragged_values) : full;
      mbarrier_wait(shared_address(&stage->empty), ring.parity ^ 1);
      if (lane == 0) mbarrier_expect(landed, KEY_BYTES);
      __syncwarp();
      if (row < KEYS) {
        UNROLL for (int panel = 0; panel < PANELS; panel++) tma_load_4d(to + (panel * KEYS + row) * 128, map, landed, 64 * panel, slot, key_head, page);
      }
      if (ragged) {  // A page's unused slots may hold NaN, which a weight of 0 does not hide.
        mbarrier_wait(landed, ragged_parity);
        ragged_parity ^= 1;
        clear_rows(to, KEYS, left, min(left + (i32)s->box_keys, KEYS), lane, 32);
        __syncwarp();
        if (lane == 0) mbarrier_arrive(full);
      }
    }
  }
}
