package hostmem

import (
	"testing"
	"testing/fstest"
)

func TestCgroupLimit(t *testing.T) {
	const (
		version2  = "42 36 0:38 / /cg/two rw,relatime shared:9 - cgroup2 cgroup2 rw\n"
		version1  = "37 36 0:33 / /cg/cpu rw - cgroup cgroup rw,cpu\n40 36 0:36 / /cg/one rw - cgroup cgroup rw,memory,hugetlb\n"
		container = "40 36 0:36 /docker/id /cg/one/c ro - cgroup cgroup rw,memory\n"
	)
	files := fstest.MapFS{}
	for name, content := range map[string]string{
		"two/a/memory.max": "5000\n", "two/a/b/memory.max": "max\n", "two/a/b/c/memory.max": "7000\n", "two/a/d/memory.max": "4000\n",
		"one/memory.limit_in_bytes": "9223372036854771712\n", "one/c/memory.limit_in_bytes": "3000\n", "one/c/d/memory.limit_in_bytes": "2000\n",
		"cpu/c/memory.limit_in_bytes": "1\n",
	} {
		files["cg/"+name] = &fstest.MapFile{Data: []byte(content)}
	}
	for _, c := range []struct {
		mounts, groups string
		want           int64
	}{
		{version2, "0::/a/b/c\n", 5000},
		{version2, "0::/a/d\n", 4000},
		{version2, "0::/\n", 9000},
		{version1, "3:cpu:/c\n2:memory,hugetlb:/c/e\n", 3000},
		{version1, "3:cpu:/c\n2:memory,hugetlb:/\n", 9000},
		{version1 + version2, "2:memory,hugetlb:/\n0::/a\n", 5000},
		{container, "2:memory:/docker/id\n", 3000},
		{container, "2:memory:/docker/id/d\n", 2000},
		{"", "", 9000},
	} {
		files["proc/self/mountinfo"], files["proc/self/cgroup"] = &fstest.MapFile{Data: []byte(c.mounts)}, &fstest.MapFile{Data: []byte(c.groups)}
		if got := cgroupLimit(files, 9000); got != c.want {
			t.Errorf("the limit for %q in %q is %d, want %d", c.groups, c.mounts, got, c.want)
		}
	}
}
