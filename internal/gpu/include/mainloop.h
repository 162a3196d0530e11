// The main loop of products on Hopper. Package wgmma declares its modules and fills in its structs.
//
// A group computes one tile of TILE_M × TILE_N sums after another. Its last warps, the producer, fill a ring of stages
// with 64 steps of k of each factor. One or two warp groups, the consumers, each multiply 64 rows, and hand their sums to an epilogue.
// The groups of a cluster may be neighbours that share their loads, and may divide k among themselves.
//
// A kernel calls run_tiles with its own producer and epilogue:
//
//   struct Producer {
//     static constexpr u32 ARRIVALS;                      // on a stage's full barrier
//     static constexpr u32 REGISTERS;                     // that it keeps, in variants that trade registers
//     void prefetch(const Tile& first, const Pipeline&);  // before earlier kernels have finished
//     void produce(const Tile&, Pipeline&);               // acquires and fills a stage for each step
//   };
//   struct Epilogue {
//     void begin(const Tile&, u32 consumer);
//     void finish(const Tile&, u32 consumer, Sums& sum);
//     void drain();
//   };
//
// The producer's functions are called by one thread if ARRIVALS is 1, and else by all of its threads.

#include "index.h"
#include "wgmma.h"

// One PTX serves every tile, layout and half type: package wgmma writes a variant's settings into it, and cuts its wgmmas
// to their width. The driver's compiler then takes a setting as a constant, and drops the code and registers that it leaves unused.
#define DEFINE_SETTING(name)                          \
  INLINE u32 name(void) {                             \
    u32 x;                                            \
    asm("mov.u32 %0, 0; /*" #name "*/" : "=r"(x));    \
    return x;                                         \
  }
DEFINE_SETTING(consumers)
DEFINE_SETTING(tile_width)
DEFINE_SETTING(stages)
DEFINE_SETTING(own_bytes)
DEFINE_SETTING(a_across)
DEFINE_SETTING(b_across)

#define TILE_M (64 * consumers())
#define TILE_N tile_width()
#define CONSUMER_THREADS (consumers() * WARP_GROUP)
constexpr u32 DEPTH = 64, LINE_BYTES = 2 * DEPTH, SQUARE_BYTES = 64 * LINE_BYTES;

// Sums has room for the widest tile. EACH_SUM visits those in use, so many at a time, with a constant i.
typedef float Sums[128];
#define EACH_SUM(i, count) \
  UNROLL for (int JOIN(i, _first) = 0; JOIN(i, _first) < 128; JOIN(i, _first) += 16) \
    if (2 * JOIN(i, _first) < TILE_N) UNROLL for (int i = JOIN(i, _first); i < JOIN(i, _first) + 16; i += count)

// A stage holds a's lines and then b's. If a factor runs across, it has a square for each 64 lines: see descriptor_across.
#ifndef A_BYTES
#define A_BYTES (TILE_M * LINE_BYTES)
#endif
#define STAGE_BYTES (A_BYTES + TILE_N * LINE_BYTES)

// Shared memory has own_bytes() for the producer and the epilogue, the stages, and two barriers for each stage.
extern __shared__ ALIGNED(1024) u8 tile_memory[];
INLINE u32 own_shared(void) { return shared_address(tile_memory); }

typedef struct {
  u32 count;                 // the clusters' turns, each a block of tiles
  Divisor per_batch, per_band, batch[2];
  u32 down, across, band;    // in blocks
  u32 down_bits, across_bits;  // a block has 2^down_bits × 2^across_bits tiles
  u32 splits;                // of k; if there are several, a cluster has one turn
  u32 steps;
  u32 awaits;
} Schedule;

// When a kernel waits for the one before it. These are the values of wgmma.Await.
enum : u32 { BEFORE_LOADS, BEFORE_STORES, BEFORE_END };

struct Tile {
  u32 row, column;
  u32 first_step, steps;
  i32 batch[3];  // innermost first
};

struct Pipeline {
  const Schedule& schedule;
  u32 down, across, split;  // the group's place in its cluster
  u32 stage = 0, parity = 0;

  __device__ Pipeline(const Schedule& s) : schedule(s) {
    u32 rank = cluster_rank();
    down = rank & (1 << s.down_bits) - 1, rank >>= s.down_bits;
    across = rank & (1 << s.across_bits) - 1, split = rank >> s.across_bits;
  }

  __device__ u32 sharers() const { return 1 << schedule.down_bits + schedule.across_bits; }
  __device__ u32 a() const { return own_shared() + own_bytes() + stage * STAGE_BYTES; }
  __device__ u32 b() const { return a() + A_BYTES; }
  __device__ u32 full_at(u32 i) const { return own_shared() + own_bytes() + stages() * STAGE_BYTES + i * 16; }
  __device__ u32 full() const { return full_at(stage); }
  __device__ u32 empty() const { return full() + 8; }

  // acquire waits until the stage is free in every group that shares loads with this one.
  __device__ void acquire() const { mbarrier_wait(empty(), parity ^ 1); }
  __device__ void advance() {
    if (++stage == stages()) stage = 0, parity ^= 1;
  }

  // tile_at deals out blocks in bands, so that those which run together share their factors in the cache.
  __device__ Tile tile_at(u32 turn) const {
    const Schedule& s = schedule;
    u32 band = divmod(&turn, s.per_batch), place = divmod(&band, s.per_band);
    u32 rows = min(s.band, s.down - band * s.band), column = place / rows, row = band * s.band + place - column * rows;
    if (band % 2) column = s.across - 1 - column;
    Tile t;
    t.row = ((row << s.down_bits) + down) * TILE_M, t.column = ((column << s.across_bits) + across) * TILE_N;
    t.first_step = s.steps * split / s.splits, t.steps = s.steps * (split + 1) / s.splits - t.first_step;
    t.batch[0] = divmod(&turn, s.batch[0]), t.batch[1] = divmod(&turn, s.batch[1]), t.batch[2] = turn;
    return t;
  }
};

// cluster_meet is cluster_sync without the cost of ordering memory.
INLINE void cluster_meet(void) { asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory"); }

// A Releaser frees a consumer's stages, in every group that loads into them. It runs one stage behind, as the products do.
struct Releaser {
  u32 rank, barrier = 0;
  bool signals;

  __device__ Releaser(const Pipeline& pipe) : rank(pipe.split * pipe.sharers() + local_id() % 32), signals(local_id() % 32 < pipe.sharers()) {}
  __device__ void release() const {
    if (signals) mbarrier_arrive_at(barrier, rank);
  }
  __device__ void advance(Pipeline& pipe, bool holds_one) {
    if (holds_one) release();
    barrier = pipe.empty();
    pipe.advance();
  }
};

// A Multiplier consumes a stage for each step. The products of one run while the next is awaited.
// A kernel whose a is not in the stages defines A_BYTES as 0, and has its own.
struct Multiplier {
  __device__ static void multiply(Sums& sum, Pipeline& pipe, const Tile& t, u32 consumer) { multiply(sum, pipe, t, consumer, [] {}); }

  // meanwhile is called while each step's products run, and must leave the sums alone.
  template <class Work> __device__ static void multiply(Sums& sum, Pipeline& pipe, const Tile& t, u32 consumer, Work meanwhile) {
    u32 a_step = a_across() ? 2048 / 16 : 32 / 16, b_step = b_across() ? 2048 / 16 : 32 / 16;
    Releaser releaser(pipe);
    NO_UNROLL for (u32 step = 0; step < t.steps; step++) {
      // A descriptor's pitch is ignored for a factor that runs along.
      u64 a = descriptor_across(pipe.a() + consumer * SQUARE_BYTES, SQUARE_BYTES), b = descriptor_across(pipe.b(), SQUARE_BYTES);
      mbarrier_wait(pipe.full(), pipe.parity);
      wgmma_fence();
      UNROLL for (int i = 0; i < 4; i++) wgmma<0, 0>(sum, a + i * a_step, b + i * b_step, true);
      wgmma_commit();
      WGMMA_WAIT(1);
      releaser.advance(pipe, step > 0);
      meanwhile();
    }
    WGMMA_WAIT(0);
    releaser.release();
  }
};

// join_splits adds up a consumer's sums in one group of the cluster, in a fixed order, and reports whether it is this one.
// The others leave theirs in their stages, which are no longer needed.
INLINE bool join_splits(Sums& sum, const Pipeline& pipe, u32 consumer) {
  u32 pitch = CONSUMER_THREADS * 16;
  bool joins = pipe.split == consumer;
  u32 place = own_shared() + own_bytes() + local_id() * 16, sharers = pipe.sharers();
  named_sync(1, CONSUMER_THREADS);
  if (!joins) {
    EACH_SUM(i, 4) {
      asm volatile("st.shared.v4.f32 [%0], {%1,%2,%3,%4};"
                   :: "r"(place + i / 4 * pitch), "f"(sum[i]), "f"(sum[i + 1]), "f"(sum[i + 2]), "f"(sum[i + 3]) : "memory");
    }
  }
  cluster_sync();
  NO_UNROLL for (u32 split = 0; joins && split < pipe.schedule.splits; split++) {
    if (split == pipe.split) continue;
    u32 from = peer_address(place, split * sharers + cluster_rank() % sharers);
    EACH_SUM(i, 4) {
      float4 x;
      asm volatile("ld.shared::cluster.v4.f32 {%0,%1,%2,%3}, [%4];"
                   : "=f"(x.x), "=f"(x.y), "=f"(x.z), "=f"(x.w) : "r"(from + i / 4 * pitch));
      sum[i] += x.x, sum[i + 1] += x.y, sum[i + 2] += x.z, sum[i + 3] += x.w;
    }
  }
  return joins;
}

template <class Producer, class Epilogue, class Consumer = Multiplier>
INLINE void run_tiles(const Schedule& s, Producer& producer, Epilogue& epilogue, Consumer multiplier = {}) {
  Pipeline pipe(s);
  u32 warp = warp_index(), first, clusters;
  asm("mov.u32 %0, %%clusterid.x; mov.u32 %1, %%nclusterid.x;" : "=r"(first), "=r"(clusters));
  if (local_id() < stages()) {
    mbarrier_init(pipe.full_at(local_id()), Producer::ARRIVALS);
    mbarrier_init(pipe.full_at(local_id()) + 8, CONSUMER_THREADS / 32 * pipe.sharers());
    publish_mbarriers();
  }
  if (pipe.sharers() > 1) {
    cluster_meet();
  } else {
    group_barrier();
  }
  bool outlives_peers = pipe.sharers() * s.splits > 1;  // they reach into its shared memory

  if (warp >= CONSUMER_THREADS / 32) {
    RELEASE_REGISTERS(Producer::REGISTERS);
    if (Producer::ARRIVALS > 1 || warp == CONSUMER_THREADS / 32 && elect_one()) {
      if (s.awaits == BEFORE_LOADS) {
        producer.prefetch(pipe.tile_at(first), pipe);
        await_earlier_kernels();
      }
      NO_UNROLL for (u32 turn = first; turn < s.count; turn += clusters) producer.produce(pipe.tile_at(turn), pipe);
    }
    __syncwarp();
    if (s.splits > 1) cluster_sync();
    if (outlives_peers) cluster_meet();
  } else {
    constexpr u32 GROUPS = GROUP_SIZE / WARP_GROUP, REGISTERS = 65536 / GROUP_SIZE / 8 * 8 * GROUPS;
    CLAIM_REGISTERS((REGISTERS - (GROUPS - 2) * Producer::REGISTERS) / 16 * 8);
    u32 consumer = warp / 4;
    if (s.awaits == BEFORE_LOADS) await_earlier_kernels();
    admit_next_kernel();
    NO_UNROLL for (u32 turn = first; turn < s.count; turn += clusters) {
      Tile tile = pipe.tile_at(turn);
      Sums sum = {};
      epilogue.begin(tile, consumer);
      pin_registers(sum);
      multiplier.multiply(sum, pipe, tile, consumer);
      pin_registers(sum);
      if (s.splits > 1 && !join_splits(sum, pipe, consumer)) break;
      if (s.awaits == BEFORE_STORES) await_earlier_kernels();
      epilogue.finish(tile, consumer, sum);
    }
    epilogue.drain();
    if (outlives_peers) cluster_meet();
    if (s.awaits == BEFORE_END && group_id() == 0) await_earlier_kernels();  // so that the end of this kernel implies theirs
  }
}
