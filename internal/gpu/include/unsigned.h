// Element is any value of WIDTH bytes, held as its bits.

#if WIDTH == 1
typedef u8 Element;
#elif WIDTH == 2
typedef u16 Element;
#elif WIDTH == 4
typedef u32 Element;
#elif WIDTH == 8
typedef u64 Element;
#else
typedef uint4 Element;
#endif

#define LANES (16 / WIDTH)
