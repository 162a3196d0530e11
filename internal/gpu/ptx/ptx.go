// Package ptx holds the modules of package gpu, compiled for CUDA. Only the CUDA driver imports it.
// generate.sh rebuilds them.
package ptx

import (
	"embed"
	"fmt"

	"github.com/tenon/tenon/internal/gpu/ptx/packing"
)

//go:embed modules
var modules embed.FS

// Text returns the PTX of the named module.
func Text(module string) (string, error) {
	packed, err := modules.ReadFile("modules/" + module + ".ptx.gz")
	if err != nil {
		return "", fmt.Errorf("no PTX was generated: %w", err)
	}
	return packing.Unpack(packed)
}
