package hostmem

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// systemCapacity returns the machine's memory and swap, or its cgroup's limit if that is less.
func systemCapacity() int64 {
	var info syscall.Sysinfo_t
	if syscall.Sysinfo(&info) != nil {
		return 0
	}
	return cgroupLimit(os.DirFS("/"), (int64(info.Totalram)+int64(info.Totalswap))*int64(info.Unit))
}

// cgroupLimit returns the lowest memory limit on this process's groups and their ancestors, or limit if that is lower.
func cgroupLimit(root fs.FS, limit int64) int64 {
	read := func(name ...string) string {
		text, _ := fs.ReadFile(root, path.Join(name...)[1:]) // without the file there is no limit
		return strings.TrimSpace(string(text))
	}
	groups := read("/proc/self/cgroup")
	for mount := range strings.Lines(read("/proc/self/mountinfo")) {
		before, after, _ := strings.Cut(mount, " - ")
		place, system := strings.Fields(before), strings.Fields(after)
		if len(place) < 5 || len(system) < 3 {
			continue
		}
		var group, file string
		switch {
		case system[0] == "cgroup2":
			group, file = groupOf(groups, ""), "memory.max"
		case system[0] == "cgroup" && lists(system[2], "memory"):
			group, file = groupOf(groups, "memory"), "memory.limit_in_bytes"
		default:
			continue
		}
		// A container's mount shows only its own part of the tree.
		shown, mountPoint := place[3], place[4]
		for group = path.Join("/", strings.TrimPrefix(group, shown)); ; group = path.Dir(group) {
			if bytes, err := strconv.ParseInt(read(mountPoint, group, file), 10, 64); err == nil {
				limit = min(limit, bytes)
			}
			if group == "/" {
				break
			}
		}
	}
	return limit
}

// groupOf finds a controller's group in the text of /proc/self/cgroup. In version 2 the controller is "".
func groupOf(groups, controller string) string {
	for line := range strings.Lines(groups) {
		if fields := strings.SplitN(strings.TrimSpace(line), ":", 3); len(fields) == 3 && lists(fields[1], controller) {
			return fields[2]
		}
	}
	return "/"
}

func lists(names, name string) bool { return slices.Contains(strings.Split(names, ","), name) }

// AdviseHugePages cuts the page faults and TLB misses of a large array. Failing costs only speed.
func AdviseHugePages(data []byte) {
	const madvHugePage = 14
	_ = syscall.Madvise(data, madvHugePage)
}
