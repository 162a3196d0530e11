// Elements whose width, up to 8 bytes, is known only at run time. One small module then serves every dtype.

INLINE u64 load_any(GLOBAL const u8* data, i64 index, u32 width) {
  data += index * width;
  return width == 4 ? *(GLOBAL const u32*)data : width == 8 ? *(GLOBAL const u64*)data : width == 2 ? *(GLOBAL const u16*)data : *data;
}

INLINE void store_any(GLOBAL u8* data, i64 index, u32 width, u64 bits) {
  data += index * width;
  if (width == 1) *data = (u8)bits;
  if (width == 2) *(GLOBAL u16*)data = (u16)bits;
  if (width == 4) *(GLOBAL u32*)data = (u32)bits;
  if (width == 8) *(GLOBAL u64*)data = bits;
}
