// The order in which tensor cores take the terms of a sum.
//
// A block is 8 input channels, as in the nChw8c layout, with zeros for those past the group's last.
// A unit is one tap of one block, and units are numbered block by block.
// A step is two units: the depth of one mma.

#include "layer.h"
#include "mma.h"

#define TILE_CHANNELS 64
#define FRAGMENTS (TILE_CHANNELS / 16)  // of weights, in one step
