package gpu

import (
	"errors"
	"sync/atomic"
	"unsafe"

	"github.com/tenon/tenon/device/driver"
)

// HopperFeature is the feature of the devices that can load a module whose Capability is [Hopper].
// Other kernels must serve the rest, later GPUs included.
const HopperFeature = "sm_90a"

// Hopper is the Capability of a module that uses include/hopper.h. Only compute capability 9.0 can load it.
const Hopper = 90

var hopperForced atomic.Bool

// ForceHopper makes Hopper's kernels take all that they can, however slowly, until restore is called.
// Tests and tenon check reach them so with small calls.
func ForceHopper() (restore func()) {
	old := hopperForced.Swap(true)
	return func() { hopperForced.Store(old) }
}

// HopperForced reports whether [ForceHopper] is in effect.
func HopperForced() bool { return hopperForced.Load() }

// A TensorMap is the driver's description of an array for TMA. It mirrors the struct in include/hopper.h.
// It holds an address, as do the launches of a graph, which is recorded again when a tensor moves.
type TensorMap [16]uint64

// LaunchMapped is [LaunchShared] for a kernel that takes maps, as one argument, between its pointers and its struct.
func LaunchMapped[P any](q *Queue, f *Function, groups, shared int, maps []TensorMap, params *P, memory ...driver.Memory) error {
	return q.launch(f, groups, shared, unsafe.Slice((*byte)(unsafe.Pointer(&maps[0])), len(maps)*int(unsafe.Sizeof(maps[0]))), bytesOf(params), memory)
}

// MaxMapRank is the most axes of a [Tiling].
const MaxMapRank = 5

// A Tiling is an array in device memory, and the box of it that one TMA instruction copies. Axes are listed
// innermost first. Loads give zeros outside the array, and stores skip those elements,
// except for the rest of a vector in which the innermost axis ends.
type Tiling struct {
	Memory driver.Memory
	Offset int // in bytes, of the first element, which must be aligned to [VectorBytes]
	Width  int // of an element: 1, 2 or 4 bytes
	Rank   int

	Shape   [MaxMapRank]int // each from 1 to 2³¹
	Strides [MaxMapRank]int // in elements; the first is taken as 1, and the others must satisfy [MappableStride]
	Box     [MaxMapRank]int // each at most 256; the first spans a multiple of 16 bytes, and at most Swizzle
	Steps   [MaxMapRank]int // the box takes every so many indices, up to 8; 0 is 1

	Swizzle int // the bytes of shared memory within which chunks are permuted: 0, 32, 64 or 128

	// Im2col makes the box Box[0] channels of Box[1] pixels, in an array such as (C, W, H, N). The pixels are those
	// from Lower to the last index plus Upper, along each of the axes between the first and the last.
	Im2col       bool
	Lower, Upper [MaxMapRank - 2]int
}

// MappableStride reports whether TMA can step by so many bytes.
func MappableStride(bytes int) bool {
	return bytes >= 0 && int64(bytes) < 1<<40 && bytes%VectorBytes == 0
}

// A TensorMapper is a [driver.Loader] whose device may have TMA.
type TensorMapper interface {
	MapTensor(t Tiling) (TensorMap, error)
}

// MapTensor fills m. It calls the driver, and allocates nothing.
func (q *Queue) MapTensor(m *TensorMap, t *Tiling) (err error) {
	mapper, ok := q.library.loader.(TensorMapper)
	if !ok {
		return errors.ErrUnsupported
	}
	*m, err = mapper.MapTensor(*t)
	return err
}

// MaxCluster is the most groups in a cluster.
const MaxCluster = 8

// A Clusterer is a [driver.Function] whose groups can run in clusters.
type Clusterer interface {
	// InClusters returns a function that is launched so, and how many of its clusters the device holds at once.
	InClusters(size, groupSize, shared int) (f driver.Function, resident int, err error)
}

// A Clustered is a function whose groups run in clusters. The size of its grids must be a multiple of theirs.
type Clustered struct {
	Function
	Resident int // the clusters that the device holds at once, which may be 0
}

type clusterCache [MaxCluster + 1]atomic.Pointer[Clustered]

// InClusters returns f for clusters of so many consecutive groups, from 1 to [MaxCluster].
// shared is the dynamic shared memory of a group, and is the same in every call for one f.
func (f *Function) InClusters(size, shared int) (*Clustered, error) {
	if c := f.clusters[size].Load(); c != nil {
		return c, nil
	}
	clusterer, ok := f.native.(Clusterer)
	if !ok {
		return nil, errors.ErrUnsupported
	}
	native, resident, err := clusterer.InClusters(size, f.GroupSize, shared)
	if err != nil {
		return nil, err
	}
	c := &Clustered{Function{GroupSize: f.GroupSize, native: native}, resident}
	f.clusters[size].Store(c)
	return c, nil
}
