//go:build (!unix && !windows) || aix

package hostmem

import (
	"errors"
	"os"
)

func canMap(int) bool { return true }

// MapFile fails: this system maps no files.
func MapFile(*os.File, int) (data []byte, unmap func() error, err error) {
	return nil, nil, errors.ErrUnsupported
}
