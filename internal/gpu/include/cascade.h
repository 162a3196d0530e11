// Sums of up to 2³² terms in which no accumulator takes more than CHAIN.

#define CHAIN 256  // gpu.Chain

// DEFINE_CASCADE defines a Cascade, which holds the earlier terms of count sums and starts as {0}, and
//
//   void carry(Cascade* c, T* sums)    takes over the sums, of at most CHAIN terms, and leaves them 0
//   void settle(Cascade* c, T* sums)   adds all that was carried to the sums
#define DEFINE_CASCADE(T, count)                                \
  typedef struct { u32 carries; T level[3][count]; } Cascade;   \
  INLINE void pour(T* into, T* from) {                          \
    UNROLL for (int i = 0; i < count; i++) {                    \
      into[i] += from[i];                                       \
      from[i] = 0;                                              \
    }                                                           \
  }                                                             \
  INLINE void carry(Cascade* c, T* sums) {                      \
    pour(c->level[0], sums);                                    \
    if (++c->carries % CHAIN != 0) return;                      \
    pour(c->level[1], c->level[0]);                             \
    if (c->carries % (CHAIN * CHAIN) != 0) return;              \
    pour(c->level[2], c->level[1]);                             \
  }                                                             \
  INLINE void settle(Cascade* c, T* sums) {                     \
    if (c->carries == 0) return;                                \
    pour(c->level[0], sums);                                    \
    pour(c->level[1], c->level[0]);                             \
    pour(c->level[2], c->level[1]);                             \
    pour(sums, c->level[2]);                                    \
  }

// DEFINE_SUM_OF_PARTS defines sum_of_parts(first, step, count), which always adds in the same order.
#define DEFINE_SUM_OF_PARTS(T)                                                           \
  DEFINE_CASCADE(T, 1)                                                                   \
  INLINE T sum_of_parts(GLOBAL const T* first, u32 step, u32 count) {                    \
    Cascade earlier = {0};                                                               \
    T sum = 0;                                                                           \
    NO_UNROLL for (u32 begin = 0; begin < count; begin += CHAIN) {                       \
      if (begin > 0) carry(&earlier, &sum);                                              \
      for (u32 i = begin; i < LESSER(begin + CHAIN, count); i++) sum += first[i * step]; \
    }                                                                                    \
    settle(&earlier, &sum);                                                              \
    return sum;                                                                          \
  }
