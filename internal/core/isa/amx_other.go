//go:build purego || !(linux && amd64)

package isa

import "errors"

// Only Linux is known to deliver signals safely to a goroutine that has tiles in use.

func readPalette() palette { return palette{} }

func requestTiles() error { return errors.ErrUnsupported }
