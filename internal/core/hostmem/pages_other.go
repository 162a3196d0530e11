//go:build !linux

package hostmem

// AdviseHugePages does nothing on this system.
func AdviseHugePages([]byte) {}
