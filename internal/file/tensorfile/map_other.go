//go:build (!unix && !windows) || aix

package tensorfile

import (
	"errors"
	"os"
)

// Map fails: this system maps no files.
func Map(*os.File, int) (data []byte, unmap func() error, err error) {
	return nil, nil, errors.ErrUnsupported
}
