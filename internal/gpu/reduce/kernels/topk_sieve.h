// top_by_sieve gives a contiguous chunk to a group, which reads nearly all of it only once.
//
// Each work-item first finds the best of its own vectors. The k'th best of those is a bar that every result
// must reach, and few other elements do. They go into a pool, which is sorted. Should the pool overflow,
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

INLINE void load_own(Vector* held, GLOBAL const Element* chunk, Cover cover, u32 first, u32 end) {
  UNROLL for (int i = 0; i < DEPTH; i++) {
    held[i] = zero_vector();
    if (first + i * GROUP_SIZE < end) held[i] = load_vector(chunk + vector_place(cover, first + i * GROUP_SIZE));
  }
}

INLINE Bits greatest_key(Vector v, const TopParams* p) {
  Bits key = 0;
  UNROLL for (int j = 0; j < LANES; j++) key = max(key, key_of(lane_of(v, j), p));
  return key;
}

INLINE Survey survey_own(GLOBAL const Element* chunk, Cover cover, const TopParams* p) {
  Survey s = {no_entry(), 0};
  NO_UNROLL for (u32 first = local_id(); first < cover.vectors; first += DEPTH * GROUP_SIZE) {
    Vector held[DEPTH];
    load_own(held, chunk, cover, first, cover.vectors);
    UNROLL for (int i = 0; i < DEPTH; i++) {
      u32 vector = first + i * GROUP_SIZE;
      Bits key = greatest_key(held[i], p);
      if (vector >= cover.vectors) break;
      s.runner_up = max(s.runner_up, min(key, key_in(s.best)));
      s.best = higher(s.best, entry_of(key, vector_place(cover, vector) + LANES - 1));
    }
  }
  return s;
}

INLINE void offer(LOCAL Entry* pool, LOCAL u32* count, Entry bar, Entry e) {
  if (above(bar, e)) return;
  u32 slot = atomic_add_u32(count, 1u);
  if (slot < POOL) pool[slot] = e;
}

// sieve_own offers the pool those of a work-item's elements that the survey has not ruled out.
INLINE void sieve_own(LOCAL Entry* pool, LOCAL u32* count, Entry bar, GLOBAL const Element* chunk, Cover cover, Survey s,
                      const TopParams* p) {
  u32 first = local_id(), end = cover.vectors;
  if (s.runner_up < key_in(bar)) {
    first = (place_in(s.best) - cover.head) / LANES;
    end = key_in(s.best) < key_in(bar) ? 0 : first + 1;
  }
  NO_UNROLL for (; first < end; first += DEPTH * GROUP_SIZE) {
    Vector held[DEPTH];
    load_own(held, chunk, cover, first, end);
    UNROLL for (int i = 0; i < DEPTH; i++) {
      u32 vector = first + i * GROUP_SIZE, place = vector_place(cover, vector);
      if (vector >= end || above(bar, entry_of(greatest_key(held[i], p), place))) continue;
      NO_UNROLL for (u32 j = place; j < place + LANES; j++) offer(pool, count, bar, entry_of(key_of(chunk[j], p), j));
    }
  }
  NO_UNROLL for (u32 edge = local_id(); edge < cover.edges; edge += GROUP_SIZE) {
    u32 place = edge_place(cover, edge);
    offer(pool, count, bar, entry_of(key_of(chunk[place], p), place));
  }
}

// If runs is null the chunk is the whole line, and the results are final.
KERNEL void top_by_sieve(TOP_POINTERS, TopParams p) {
  SHARED Entry pool[POOL];
  SHARED u32 offered;
  Task task = find_task(group_id(), &p.lines);
  GLOBAL const Element* chunk = src + chunk_at(&task, &p.lines, SRC);
  Cover cover = cover_run(chunk, task.length);
  Survey survey = survey_own(chunk, cover, &p);

  // The first round sorts the work-items' bests, and each later one what has passed the bar.
  pool[local_id()] = survey.best;
  u32 count = p.k <= GROUP_SIZE ? GROUP_SIZE : 0;
  bool complete = false;
  NO_UNROLL for (;;) {
    group_barrier();
    sort_pool(pool, count);
    if (complete) break;
    Entry bar = no_entry();
    if (count > 0) bar = pool[p.k - 1];
    if (local_id() == 0) offered = 0;
    group_barrier();
    sieve_own(pool, &offered, bar, chunk, cover, survey, &p);
    group_barrier();
    complete = offered <= POOL;
    count = min(offered, (u32)POOL);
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
