//go:build (!unix && !windows) || aix

package tensorfile

import (
	"errors"
	"os"
)

// mapFile fails: this system maps no files.
func mapFile(*os.File, int) (data []byte, unmap func() error, err error) {
	return nil, nil, errors.ErrUnsupported
}
