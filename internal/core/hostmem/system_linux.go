package hostmem

import (
	"syscall"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// systemCapacity returns the machine's memory and swap, or its cgroup's limit if that is less.
func systemCapacity() int64 {
	var info syscall.Sysinfo_t
	if syscall.Sysinfo(&info) != nil {
		return 0
	}
	capacity := (uint64(info.Totalram) + uint64(info.Totalswap)) * uint64(info.Unit) //nolint:unconvert // narrower on 386
	if limit, err := memlimit.FromCgroup(); err == nil {
		capacity = min(capacity, limit)
	}
	return int64(capacity)
}

// AdviseHugePages cuts the page faults and TLB misses of a large array. Failing costs only speed.
func AdviseHugePages(data []byte) { _ = syscall.Madvise(data, syscall.MADV_HUGEPAGE) }
