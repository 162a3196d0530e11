//go:build (!unix && !windows) || aix

package mmap

import (
	"errors"
	"os"
)

// Map fails: this system maps no files.
func Map(*os.File, int) ([]byte, error) { return nil, errors.ErrUnsupported }

// Unmap has nothing to free.
func Unmap([]byte) error { return errors.ErrUnsupported }
