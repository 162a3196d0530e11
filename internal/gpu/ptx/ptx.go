// Package ptx holds the modules of package gpu, compiled for CUDA and compressed with gzip.
// Only the CUDA driver imports it. generate.sh rebuilds them.
package ptx

import (
	"compress/gzip"
	"embed"
	"fmt"
	"io"
	"io/fs"
	"strings"
)

// Suffix follows a module's name in the name of its file.
const Suffix = ".ptx.gz"

//go:embed modules
var modules embed.FS

// Text returns the embedded PTX of the named module.
func Text(module string) (string, error) { return Read(modules, "modules/"+module+Suffix) }

// Read returns the PTX in a compressed file.
func Read(files fs.FS, path string) (string, error) {
	file, err := files.Open(path)
	if err != nil {
		return "", fmt.Errorf("no PTX was generated: %w", err)
	}
	defer file.Close()
	r, err := gzip.NewReader(file)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	_, err = io.Copy(&text, r)
	return text.String(), err
}
