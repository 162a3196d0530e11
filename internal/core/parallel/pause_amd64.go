//go:build !purego

package parallel

// pause lends the core to its other hardware thread for a moment.
func pause()
