package cuda

import (
	"fmt"
	"unsafe"

	"github.com/tenon/tenon/device/driver"
)

// launchAttribute mirrors CUlaunchAttribute.
type launchAttribute struct {
	id, _ uint32
	value [16]uint32
}

// launchConfig mirrors CUlaunchConfig, and is followed by the attributes that it points to.
type launchConfig struct {
	grid       [7]uint32 // in the order of cuLaunchKernel's arguments
	stream     uintptr
	first      *launchAttribute
	count      uint32
	attributes [2]launchAttribute
}

func (c *launchConfig) add(a launchAttribute) {
	c.attributes[c.count] = a
	c.first = &c.attributes[0]
	c.count++
}

func clusterAttribute(size int) launchAttribute {
	return launchAttribute{id: launchClusterDimension, value: [16]uint32{uint32(size), 1, 1}}
}

// InClusters implements gpu.Clusterer.
func (f *function) InClusters(size, groupSize, shared int) (driver.Function, int, error) {
	if err := f.allowShared(shared); err != nil {
		return nil, 0, err
	}
	config := &launchConfig{grid: [7]uint32{uint32(size), 1, 1, uint32(groupSize), 1, 1, uint32(shared)}}
	config.add(clusterAttribute(size))
	var resident int32
	err := f.device.call(&cuOccupancyMaxActiveClusters, uintptr(unsafe.Pointer(&resident)), f.handle, uintptr(unsafe.Pointer(config)))
	if err != nil {
		return nil, 0, fmt.Errorf("counting the clusters of %d that fit for %s: %w", size, f.name, err)
	}
	return &function{entry: f.entry, cluster: size}, int(resident), nil
}

// extend turns the arguments of cuLaunchKernel into those of cuLaunchKernelEx, which takes attributes.
func (fr *frame) extend(f *function) []uintptr {
	c := &fr.config
	c.stream, c.count = fr.args[8], 0
	for i := range c.grid {
		c.grid[i] = uint32(fr.args[1+i])
	}
	if f.cluster > 1 {
		c.add(clusterAttribute(f.cluster))
	}
	if f.waits && !dependentLaunchOff.Load() {
		c.add(launchAttribute{id: launchDependent, value: [16]uint32{1}})
	}
	return append(fr.args[:0], uintptr(unsafe.Pointer(c)), f.handle, fr.args[9], 0)
}
