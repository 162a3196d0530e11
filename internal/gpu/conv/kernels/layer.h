// What every kernel of the family knows of a call. layer.go fills in these structs.

#include "index.h"
#include "real.h"

typedef Element T;
typedef Wide V;

// Images is an array with the axes NCHW, in any layout.
typedef struct { i64 offset; u32 image, channel, row, column; } Images;

// offset_in is unsigned inside, so that a place far out in the padding wraps harmlessly.
INLINE i32 offset_in(Images a, u32 image, u32 channel, u32 y, u32 x) {
  return (i32)(image * a.image + channel * a.channel + y * a.row + x * a.column);
}

// A WindowAxis is the window's path along one axis of size pixels.
typedef struct {
  Divisor places, taps;
  u32 size, stride, dilation, pad;
} WindowAxis;

// start_of returns the pixel under the first tap. One in the padding is, as an unsigned number, at least size.
INLINE u32 start_of(WindowAxis s, u32 place) { return place * s.stride - s.pad; }

typedef struct {
  Images in, out;
  i64 weights, bias;  // offsets; the weights are dense
  i64 bias_stride;
  i64 residual;  // its offset; it has out's strides, and may be out itself
  WindowAxis y, x;
  Divisor channels;       // of the output
  Divisor group_outputs;  // output channels in a group
  u32 group_inputs, images;
  u32 activation;
  u32 first_group;  // of this launch, where a layer takes several
} Layer;

INLINE u32 layer_group(const Layer* l) { return l->first_group + group_id(); }
INLINE u32 layer_item(const Layer* l) { return layer_group(l) * GROUP_SIZE + local_id(); }
