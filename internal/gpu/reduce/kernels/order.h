// The order of Sort and SearchSorted. An element's key is an unsigned integer, and keys are in the elements' order.

#include "any_width.h"

typedef struct {
  u64 sign;      // the sign bit, if there is one
  u64 infinity;  // the bits of +Inf, if there is one
  u64 flip;      // the bits to invert in a key, which reverses the order
  u32 width, padding;
} Order;

// DEFINE_KEY defines name(bits, order), which makes the two zeros equal, and every NaN equal and greatest.
#define DEFINE_KEY(name, T)                                                               \
  INLINE T name(T bits, const Order* order) {                                             \
    T sign = (T)order->sign, magnitude = bits & ~sign;                                    \
    T of_float = magnitude > (T)order->infinity ? sign | (sign - 1) : bits & sign ? sign - magnitude : sign + magnitude; \
    return (order->infinity ? of_float : bits ^ sign) ^ (T)order->flip;                   \
  }

DEFINE_KEY(short_key, u32)
DEFINE_KEY(long_key, u64)

// DEFINE_ELEMENT defines name(&bits, key, order), which undoes that. It reports false for the key of a zero or a NaN.
#define DEFINE_ELEMENT(name, T)                                                                   \
  INLINE bool name(T* bits, T key, const Order* order) {                                          \
    T sign = (T)order->sign, twos = key ^ (T)order->flip ^ sign, magnitude = twos & sign ? -twos & (sign - 1) : twos; \
    *bits = order->infinity ? (twos & sign) | magnitude : twos;                                   \
    return !order->infinity || magnitude - 1 < (T)order->infinity;                                \
  }

DEFINE_ELEMENT(short_element, u32)
DEFINE_ELEMENT(long_element, u64)

// key_at is for the modules that serve elements of every width.
INLINE u64 key_at(GLOBAL const u8* data, i64 index, const Order* order) {
  u64 bits = load_any(data, index, order->width);
  return order->width == 8 ? long_key(bits, order) : short_key((u32)bits, order);
}
