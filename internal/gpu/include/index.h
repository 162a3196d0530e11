// Index arithmetic in 32 bits, without division. index.go fills in these structs.

#define MAX_RANK 8

typedef struct { u32 value, magic, shift; } Divisor;

// divide returns n / d, for n under 2^31.
INLINE u32 divide(u32 n, Divisor d) { return (mul_hi_u32(n, d.magic) + n) >> d.shift; }

// divmod returns *n % d and leaves *n / d.
INLINE u32 divmod(u32* n, Divisor d) {
  u32 quotient = divide(*n, d), rest = *n - quotient * d.value;
  *n = quotient;
  return rest;
}

// Axes and Strides list the innermost axis first.
typedef struct { u32 rank; Divisor size[MAX_RANK]; } Axes;
typedef struct { i32 along[MAX_RANK]; } Strides;

// locate sets offsets[k] to operand k's offset at the position'th index of axes.
// operands must be a constant, so that everything stays in registers.
INLINE void locate(u32 position, const Axes* axes, const Strides* strides, int operands, i32* offsets) {
  UNROLL for (int k = 0; k < operands; k++) offsets[k] = 0;
  UNROLL for (int axis = 0; axis < MAX_RANK; axis++) {
    i32 index = divmod(&position, axes->size[axis]);
    UNROLL for (int k = 0; k < operands; k++) offsets[k] += index * strides[k].along[axis];
    if (axis + 1 >= axes->rank) break;
  }
}
