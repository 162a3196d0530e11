package gpu

import "cmp"

// ComputeUnits returns the number of the device's compute units, which is at least 1.
func (q *Queue) ComputeUnits() int { return max(q.library.info.ComputeUnits, 1) }

// ItemsToFill returns the number of work-items that the device holds at once.
// One that does not say is taken to be like the largest GPUs.
func (q *Queue) ItemsToFill() int { return q.ComputeUnits() * cmp.Or(q.library.info.UnitItems, 2048) }

// GroupsToFill returns the number of groups of f that fills the device, if each takes some bytes of dynamic shared memory.
// A compute unit gets the wanted number, or as many as it has room for. Registers need no check: KERNEL_RESIDENT
// fits the groups in 65,536 of them, which every CUDA device has.
func (q *Queue) GroupsToFill(f *Function, wanted, shared int) int {
	const reserved = 1 << 10 // CUDA's own shared memory in each group
	info := &q.library.info
	if info.UnitItems > 0 {
		wanted = min(wanted, info.UnitItems/f.GroupSize)
	}
	if info.UnitSharedMemory > 0 && shared > 0 {
		wanted = min(wanted, info.UnitSharedMemory/(shared+reserved))
	}
	return max(wanted, 1) * q.ComputeUnits()
}
