// From sums to outputs.

#include "epilogue.h"
#include "layer.h"

#if WIDTH == 2
#define activate activate_half
#elif WIDTH == 4
#define activate activate_float
#else
#define activate activate_double
#endif

INLINE V bias_of(GLOBAL const T* bias, const Layer* l, u32 channel) {
  return bias ? widen(bias[l->bias + channel * l->bias_stride]) : 0;
}

// A call with too few tiles to fill the device splits its sums (split-K) into partial ones, which sum_splits adds up.
// Each split is a dense array of V with the output's shape.
INLINE u32 plane_size(const Layer* l) { return l->y.places.value * l->x.places.value; }

INLINE u32 offset_in_split(const Layer* l, u32 split, u32 image, u32 channel, u32 y, u32 x) {
  return ((split * l->images + image) * l->channels.value + channel) * plane_size(l) + y * l->x.places.value + x;
}
