package machine

import (
	"os"
	"path/filepath"
	"testing"
)

func TestCgroupLimit(t *testing.T) {
	root := t.TempDir()
	for name, content := range map[string]string{
		"a/memory.max": "5000\n", "a/b/memory.max": "max\n", "memory/c/memory.limit_in_bytes": "3000\n",
	} {
		path := filepath.Join(root, name)
		if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(content), 0o600) != nil {
			t.Fatal("cannot write", path)
		}
	}
	for groups, want := range map[string]int64{"0::/a/b\n": 5000, "3:cpu:/a\n2:memory:/c\n": 3000, "0::/\n": 9000, "": 9000} {
		if got := cgroupLimit(root, groups, 9000); got != want {
			t.Errorf("the limit for %q is %d, want %d", groups, got, want)
		}
	}
}
