// Cascade summation: sums of up to 2³² terms in which no accumulator takes more than ACCUM_LENGTH.

#define ACCUM_LENGTH 256  // gpu.AccumLength

// DEFINE_CASCADE defines a Cascade, which holds the earlier terms of count sums and starts as {0}, and
//
//   void cascade_push(Cascade* c, T* sums)     takes over the sums, of at most ACCUM_LENGTH terms, and leaves them 0
//   void cascade_finish(Cascade* c, T* sums)   adds all that was pushed to the sums
#define DEFINE_CASCADE(T, count)                                \
  typedef struct { u32 pushes; T level[3][count]; } Cascade;    \
  INLINE void add_and_clear(T* into, T* from) {                 \
    UNROLL for (int i = 0; i < count; i++) {                    \
      into[i] += from[i];                                       \
      from[i] = 0;                                              \
    }                                                           \
  }                                                             \
  INLINE void cascade_push(Cascade* c, T* sums) {               \
    add_and_clear(c->level[0], sums);                           \
    if (++c->pushes % ACCUM_LENGTH != 0) return;                \
    add_and_clear(c->level[1], c->level[0]);                    \
    if (c->pushes % (ACCUM_LENGTH * ACCUM_LENGTH) != 0) return; \
    add_and_clear(c->level[2], c->level[1]);                    \
  }                                                             \
  INLINE void cascade_finish(Cascade* c, T* sums) {             \
    if (c->pushes == 0) return;                                 \
    add_and_clear(c->level[0], sums);                           \
    add_and_clear(c->level[1], c->level[0]);                    \
    add_and_clear(c->level[2], c->level[1]);                    \
    add_and_clear(sums, c->level[2]);                           \
  }

// DEFINE_SUM_OF_SPLITS defines sum_of_splits(first, step, count), which always adds in the same order.
#define DEFINE_SUM_OF_SPLITS(T)                                                                 \
  DEFINE_CASCADE(T, 1)                                                                          \
  INLINE T sum_of_splits(GLOBAL const T* first, u32 step, u32 count) {                          \
    Cascade earlier = {0};                                                                      \
    T sum = 0;                                                                                  \
    NO_UNROLL for (u32 begin = 0; begin < count; begin += ACCUM_LENGTH) {                       \
      if (begin > 0) cascade_push(&earlier, &sum);                                              \
      for (u32 i = begin; i < LESSER(begin + ACCUM_LENGTH, count); i++) sum += first[i * step]; \
    }                                                                                           \
    cascade_finish(&earlier, &sum);                                                             \
    return sum;                                                                                 \
  }
