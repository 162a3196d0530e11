package isa

import (
	"errors"
	"fmt"
	"sync"
)

// tilesEnabled is lazy because permission has a price: Linux then refuses a signal stack too small for the tiles' 8 KiB,
// which a C library may ask for. Go's own have 32 KiB.
var tilesEnabled = sync.OnceValue(func() error { return enableTiles(readPalette(), requestTiles) })

// A palette describes AMX's tile registers. A hypervisor may list AMX's features and leave this empty.
type palette struct {
	tiles, rows, rowBytes int
	saved                 bool // whether the system keeps the tiles when it switches threads
}

func enableTiles(p palette, request func() error) error {
	switch {
	case !p.saved:
		return errors.New("the system does not save AMX's tiles")
	case p.tiles < 8 || p.rows < 16 || p.rowBytes < 64:
		return errors.New("the CPU has no AMX palette of 8 tiles of 16 by 64 bytes")
	}
	if err := request(); err != nil {
		return fmt.Errorf("the system refuses the use of AMX: %w", err)
	}
	return nil
}
