//go:build (!unix && !windows) || aix

package hostmem

func canMap(int) bool { return true }
