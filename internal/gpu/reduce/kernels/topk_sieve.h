// top_by_sieve gives a contiguous chunk to a group, which reads nearly all of it only once.
//
// It first deals the chunk's vectors into buckets, and finds the best of each. The k'th best of those is a bar that
// every result must reach, and few other elements do. They go into a pool, which is sorted. Should the pool overflow,
// its k'th entry is a higher bar to try again with. So k must be at most half the pool, unless the chunk fits in it.

#define POOL (POOL_BYTES / sizeof(Entry))

// sort_pool puts the first count entries in descending order, by a bitonic network whose comparators
// all point one way, so that those beyond count can be left out.
INLINE void sort_pool(LOCAL Entry* pool, u32 count) {
  u32 size = 2, reach = 1;
  NO_UNROLL while (size < 2 * count) {
    NO_UNROLL for (u32 pair = local_id();; pair += GROUP_SIZE) {
      u32 low = 2 * pair - (pair & (reach - 1)), high = low ^ (2 * reach == size ? size - 1 : reach);
      if (low >= count) break;
      if (high >= count) continue;
      Entry a = pool[low], b = pool[high];
      if (above(b, a)) {
        pool[low] = b;
        pool[high] = a;
      }
    }
    group_barrier();
    reach = reach == 1 ? size : reach / 2;
    size = reach == size ? 2 * size : size;
  }
}

// A Survey is what a work-item has learnt of its vectors.
typedef struct {
  Entry best;      // the greatest key, at the last place of the first vector that has it
  Bits runner_up;  // the greatest key in any other vector
} Survey;

INLINE void load_vectors(Vector* held, GLOBAL const Element* chunk, Cover cover, u32 first, u32 stride) {
  UNROLL for (int i = 0; i < DEPTH; i++) {
    held[i] = zero_vector();
    if (first + i * stride < cover.vectors) held[i] = load_vector(chunk + vector_place(cover, first + i * stride));
  }
}

INLINE Bits greatest_key(Vector v, const TopParams* p) {
  Bits key = 0;
  UNROLL for (int j = 0; j < LANES; j++) key = max(key, key_of(lane_of(v, j), p));
  return key;
}

// survey_own also leaves the best of each bucket in the pool. A bucket belongs to one work-item.
INLINE Survey survey_own(LOCAL Entry* pool, GLOBAL const Element* chunk, Cover cover, const TopParams* p) {
  Survey s = {no_entry(), 0};
  NO_UNROLL for (u32 bucket = local_id(); bucket < p->buckets; bucket += GROUP_SIZE) pool[bucket] = no_entry();
  NO_UNROLL for (u32 first = local_id(); first < cover.vectors; first += DEPTH * GROUP_SIZE) {
    Vector held[DEPTH];
    load_vectors(held, chunk, cover, first, GROUP_SIZE);
    UNROLL for (int i = 0; i < DEPTH; i++) {
      u32 vector = first + i * GROUP_SIZE, bucket = vector & (p->buckets - 1);
      Entry e = entry_of(greatest_key(held[i], p), vector_place(cover, vector) + LANES - 1);
      if (vector >= cover.vectors) break;
      s.runner_up = max(s.runner_up, min(key_in(e), key_in(s.best)));
      s.best = higher(s.best, e);
      if (p->buckets > GROUP_SIZE && above(e, pool[bucket])) pool[bucket] = e;
    }
  }
  if (p->buckets == GROUP_SIZE) pool[local_id()] = s.best;
  return s;
}

typedef struct {
  Entry pool[POOL];
  u32 offered;
  u32 suspect_count;
  u32 suspects[GROUP_SIZE];  // the work-items of which more than one vector may reach the bar
} Sieve;

// offer puts those of some elements that reach the bar in the pool.
INLINE void offer(LOCAL Sieve* sieve, Entry bar, GLOBAL const Element* chunk, u32 first, u32 count, const TopParams* p) {
  NO_UNROLL for (u32 place = first; place < first + count; place++) {
    Entry e = entry_of(key_of(chunk[place], p), place);
    if (above(bar, e)) continue;
    u32 slot = atomic_add_u32(&sieve->offered, 1u);
    if (slot < POOL) sieve->pool[slot] = e;
  }
}

// offer_own deals with a work-item's edges and best vector, or else makes it a suspect.
INLINE void offer_own(LOCAL Sieve* sieve, Entry bar, GLOBAL const Element* chunk, Cover cover, Survey s, const TopParams* p) {
  if (s.runner_up >= key_in(bar)) {
    sieve->suspects[atomic_add_u32(&sieve->suspect_count, 1u)] = local_id();
  } else if (key_in(s.best) >= key_in(bar)) {
    offer(sieve, bar, chunk, place_in(s.best) - (LANES - 1), LANES, p);
  }
  NO_UNROLL for (u32 edge = local_id(); edge < cover.edges; edge += GROUP_SIZE) offer(sieve, bar, chunk, edge_place(cover, edge), 1, p);
}

// offer_suspects reads the suspects' vectors again, shared out over the whole group.
INLINE void offer_suspects(LOCAL Sieve* sieve, Entry bar, GLOBAL const Element* chunk, Cover cover, const TopParams* p) {
  u32 count = sieve->suspect_count, bits = 32 - leading_zeros(max(count, 1u) - 1), suspect = local_id() & ((1 << bits) - 1);
  if (suspect >= count) return;
  u32 stride = (GROUP_SIZE >> bits) * GROUP_SIZE;
  NO_UNROLL for (u32 first = sieve->suspects[suspect] + (local_id() >> bits) * GROUP_SIZE; first < cover.vectors; first += DEPTH * stride) {
    Vector held[DEPTH];
    load_vectors(held, chunk, cover, first, stride);
    UNROLL for (int i = 0; i < DEPTH; i++) {
      u32 vector = first + i * stride, place = vector_place(cover, vector);
      if (vector < cover.vectors && !above(bar, entry_of(greatest_key(held[i], p), place))) offer(sieve, bar, chunk, place, LANES, p);
    }
  }
}

// If runs is null the chunk is the whole line, and the results are final.
KERNEL void top_by_sieve(TOP_POINTERS, TopParams p) {
  SHARED Sieve sieve;
  LOCAL Entry* pool = sieve.pool;
  Task task = find_task(group_id(), &p.lines);
  GLOBAL const Element* chunk = src + chunk_at(&task, &p.lines, SRC);
  Cover cover = cover_run(chunk, task.length);
  Survey survey = survey_own(pool, chunk, cover, &p);

  // The first round sorts the buckets, and each later one what has reached the bar.
  u32 count = p.buckets;
  bool complete = false;
  NO_UNROLL for (;;) {
    group_barrier();
    sort_pool(pool, count);
    if (complete) break;
    Entry bar = no_entry();
    if (count > 0) bar = pool[p.k - 1];
    if (local_id() == 0) sieve.offered = sieve.suspect_count = 0;
    group_barrier();
    offer_own(&sieve, bar, chunk, cover, survey, &p);
    group_barrier();
    offer_suspects(&sieve, bar, chunk, cover, &p);
    group_barrier();
    complete = sieve.offered <= POOL;
    count = min(sieve.offered, (u32)POOL);
  }

  NO_UNROLL for (u32 rank = local_id(); rank < min(p.k, task.length); rank += GROUP_SIZE) {
    Finalist f = {key_in(pool[rank]), task.start + place_in(pool[rank])};
    if (runs) {
      runs[(i64)group_id() * p.k + rank] = f;
    } else {
      STORE_RANK(Element, dst, src, places, task, p.lines, rank, f.place);
    }
  }
}
