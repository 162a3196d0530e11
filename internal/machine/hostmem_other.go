//go:build !linux

package machine

// hostCapacity returns 0, for unknown.
func hostCapacity() int64 { return 0 }

func adviseHugePages([]byte) {}
