package machine

import (
	"os"
	"path"
	"strconv"
	"strings"
	"syscall"
)

// hostCapacity returns the most memory that this process could get: the machine's, or its cgroup's if less.
func hostCapacity() int64 {
	var info syscall.Sysinfo_t
	if syscall.Sysinfo(&info) != nil {
		return 0
	}
	capacity := (int64(info.Totalram) + int64(info.Totalswap)) * int64(info.Unit)
	groups, _ := os.ReadFile("/proc/self/cgroup") // without the file there is no limit
	return min(capacity, cgroupLimit("/sys/fs/cgroup", string(groups), capacity))
}

// cgroupLimit returns the lowest memory limit on the listed groups and their ancestors, or limit if that is lower.
func cgroupLimit(root, groups string, limit int64) int64 {
	for line := range strings.Lines(groups) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) != 3 || fields[1] != "" && fields[1] != "memory" {
			continue
		}
		file := "memory.max"
		if fields[1] == "memory" {
			file = "memory.limit_in_bytes"
		}
		for group := path.Join("/", fields[2]); ; group = path.Dir(group) {
			text, _ := os.ReadFile(path.Join(root, fields[1], group, file))
			if bytes, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
				limit = min(limit, bytes)
			}
			if group == "/" {
				break
			}
		}
	}
	return limit
}

// adviseHugePages cuts the page faults and TLB misses of a large array. Failing costs only speed.
func adviseHugePages(data []byte) {
	const madvHugePage = 14
	_ = syscall.Madvise(data, madvHugePage)
}
