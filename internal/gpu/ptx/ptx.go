// Package ptx holds the modules of package gpu, compiled for CUDA. Only the CUDA driver imports it.
// generate.sh rebuilds them.
package ptx

import (
	"compress/gzip"
	"embed"
	"fmt"
	"io"
	"strings"
)

//go:embed modules
var modules embed.FS

// Text returns the PTX of the named module.
func Text(module string) (string, error) {
	file, err := modules.Open("modules/" + module + ".ptx.gz")
	if err != nil {
		return "", fmt.Errorf("no PTX was generated: %w", err)
	}
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	_, err = io.Copy(&text, unpacked)
	return text.String(), err
}
