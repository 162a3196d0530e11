// The order in which tensor cores take the terms of a sum.
//
// An octet is 8 input channels, with zeros for those past the group's last. A unit is one tap of one octet,
// and units are numbered octet by octet. A step is two units: the depth of one mma.

#include "layer.h"
#include "mma.h"

#define TILE_CHANNELS 64
#define FRAGMENTS (TILE_CHANNELS / 16)  // of weights, in one step
