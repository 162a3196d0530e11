//go:build !purego

package parallel

// pause lends the core to its other hardware thread for a moment.
func pause()

// prefetch brings some bytes into the second-level cache.
func prefetch(address uintptr, size int)
