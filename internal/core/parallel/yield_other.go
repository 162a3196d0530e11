//go:build !linux

package parallel

func yieldCPU() {}
