//go:build !((linux || darwin) && !android && !ios && (amd64 || arm64))

package dynlib

// KeepSignals has no handlers to protect on this system.
func KeepSignals() (restore func()) { return func() {} }
