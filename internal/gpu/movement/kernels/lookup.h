// Looking up one coordinate of the source in an array of indices.

typedef struct {
  i64 origin;       // in the indices' memory
  i64 dim, stride;  // of the source's axis
  u32 index_width, padding;
} Lookup;

#define GATHER_POINTERS \
  GLOBAL u8* RESTRICT dst, GLOBAL const u8* RESTRICT src, GLOBAL const u8* RESTRICT indices, GLOBAL u32* fault

INLINE i64 load_index(GLOBAL const u8* at, u32 width) { return width == 4 ? *(GLOBAL const i32*)at : *(GLOBAL const i64*)at; }

// resolve makes *index count from the start. A bad one becomes 0, and clears *good.
INLINE void resolve(i64* index, const Lookup* lookup, bool* good) {
  if (*index < 0) *index += lookup->dim;
  if ((u64)*index >= (u64)lookup->dim) *index = 0, *good = false;
}

INLINE void raise_fault(GLOBAL u32* fault) {
  if (fault) atomic_or_u32(fault, 1);
}
