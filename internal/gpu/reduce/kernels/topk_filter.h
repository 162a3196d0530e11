// top_by_filter gives a contiguous chunk to a group, which reads nearly all of it only once.
//
// It first divides the chunk's vectors into buckets, and finds the best of each. The k'th best of those is a threshold
// that every result must reach, and few other elements do. They go into a pool, which is sorted. If the pool overflows,
// its k'th entry is a higher threshold to try again with. So k must be at most half the pool, unless the chunk fits in it.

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

// A TopTwo describes the best two of a work-item's vectors.
typedef struct {
  Entry best;      // the greatest key, at the last index of the first vector that has it
  Bits runner_up;  // the greatest key in any other vector
} TopTwo;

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

// find_top_two also leaves the best of each bucket in the pool. A bucket belongs to one work-item.
INLINE TopTwo find_top_two(LOCAL Entry* pool, GLOBAL const Element* chunk, Cover cover, const TopParams* p) {
  TopTwo s = {no_entry(), 0};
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
  u32 rescan_count;
  u32 rescans[GROUP_SIZE];  // the work-items of which more than one vector may reach the threshold
} Filter;

// offer puts those of some elements that reach the threshold in the pool.
INLINE void offer(LOCAL Filter* filter, Entry threshold, GLOBAL const Element* chunk, u32 first, u32 count, const TopParams* p) {
  NO_UNROLL for (u32 index = first; index < first + count; index++) {
    Entry e = entry_of(key_of(chunk[index], p), index);
    if (above(threshold, e)) continue;
    u32 slot = atomic_add_u32(&filter->offered, 1u);
    if (slot < POOL) filter->pool[slot] = e;
  }
}

// offer_own deals with a work-item's edges and best vector, or else lists it for a rescan.
INLINE void offer_own(LOCAL Filter* filter, Entry threshold, GLOBAL const Element* chunk, Cover cover, TopTwo s, const TopParams* p) {
  if (s.runner_up >= key_in(threshold)) {
    filter->rescans[atomic_add_u32(&filter->rescan_count, 1u)] = local_id();
  } else if (key_in(s.best) >= key_in(threshold)) {
    offer(filter, threshold, chunk, index_in(s.best) - (LANES - 1), LANES, p);
  }
  NO_UNROLL for (u32 edge = local_id(); edge < cover.edges; edge += GROUP_SIZE) offer(filter, threshold, chunk, edge_place(cover, edge), 1, p);
}

// offer_rescans reads the listed work-items' vectors again, divided among the whole group.
INLINE void offer_rescans(LOCAL Filter* filter, Entry threshold, GLOBAL const Element* chunk, Cover cover, const TopParams* p) {
  u32 count = filter->rescan_count, bits = 32 - leading_zeros(max(count, 1u) - 1), rescan = local_id() & ((1 << bits) - 1);
  if (rescan >= count) return;
  u32 stride = (GROUP_SIZE >> bits) * GROUP_SIZE;
  NO_UNROLL for (u32 first = filter->rescans[rescan] + (local_id() >> bits) * GROUP_SIZE; first < cover.vectors; first += DEPTH * stride) {
    Vector held[DEPTH];
    load_vectors(held, chunk, cover, first, stride);
    UNROLL for (int i = 0; i < DEPTH; i++) {
      u32 vector = first + i * stride, index = vector_place(cover, vector);
      if (vector < cover.vectors && !above(threshold, entry_of(greatest_key(held[i], p), index))) offer(filter, threshold, chunk, index, LANES, p);
    }
  }
}

// If runs is null the chunk is the whole line, and the results are final.
KERNEL void top_by_filter(TOP_POINTERS, TopParams p) {
  SHARED Filter filter;
  LOCAL Entry* pool = filter.pool;
  Task task = find_task(group_id(), &p.lines);
  GLOBAL const Element* chunk = src + chunk_at(&task, &p.lines, SRC);
  Cover cover = cover_run(chunk, task.length);
  TopTwo top_two = find_top_two(pool, chunk, cover, &p);

  // The first round sorts the buckets, and each later one what has reached the threshold.
  u32 count = p.buckets;
  bool complete = false;
  NO_UNROLL for (;;) {
    group_barrier();
    sort_pool(pool, count);
    if (complete) break;
    Entry threshold = no_entry();
    if (count > 0) threshold = pool[p.k - 1];
    if (local_id() == 0) filter.offered = filter.rescan_count = 0;
    group_barrier();
    offer_own(&filter, threshold, chunk, cover, top_two, &p);
    group_barrier();
    offer_rescans(&filter, threshold, chunk, cover, &p);
    group_barrier();
    complete = filter.offered <= POOL;
    count = min(filter.offered, (u32)POOL);
  }

  NO_UNROLL for (u32 rank = local_id(); rank < min(p.k, task.length); rank += GROUP_SIZE) {
    Candidate f = {key_in(pool[rank]), task.start + index_in(pool[rank])};
    if (runs) {
      runs[(i64)group_id() * p.k + rank] = f;
    } else {
      STORE_RANK(Element, dst, src, indices, task, p.lines, rank, f.index);
    }
  }
}
