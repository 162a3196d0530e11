//go:build purego || !amd64

package parallel

func pause() {}

func prefetch(uintptr, int) {}
