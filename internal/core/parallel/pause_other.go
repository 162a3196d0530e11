//go:build purego || !amd64

package parallel

func pause() {}
