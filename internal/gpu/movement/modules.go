package movement

import (
	"embed"
	"math/bits"
	"strconv"
	"strings"

	"github.com/tenon/tenon/internal/gpu"
)

//go:embed kernels
var sources embed.FS

// A kernel is an entry point whose work-items each take depth positions.
type kernel struct {
	*gpu.Kernel
	depth int
}

// kernelsByWidth holds a kernel for elements of 1, 2, 4, 8 and 16 bytes, or for the first few of those.
type kernelsByWidth [5]kernel

func (k *kernelsByWidth) of(width int) kernel { return k[bits.TrailingZeros(uint(width))] }

// A family is a module for each of several widths.
type family struct {
	name      string // up to any "-", it names both the source and the kernel
	depths    []int  // for each width, from 1 byte up
	groupSize int
	defines   []string
}

func declare(f family) *kernelsByWidth {
	var kernels kernelsByWidth
	entry, _, _ := strings.Cut(f.name, "-")
	for i, depth := range f.depths {
		module := gpu.Declare(gpu.Module{
			Name: f.name + "-" + strconv.Itoa(1<<i), Files: sources, Source: "kernels/" + entry + ".cl",
			Defines:   append([]string{gpu.Define("WIDTH", 1<<i), gpu.Define("DEPTH", depth)}, f.defines...),
			GroupSize: f.groupSize,
		})
		kernels[i] = kernel{module.Kernel(entry), depth}
	}
	return &kernels
}

// sibling returns another entry point of the same modules.
func (k *kernelsByWidth) sibling(entry string) *kernelsByWidth {
	siblings := *k
	for i, own := range k {
		siblings[i].Kernel = own.Module.Kernel(entry)
	}
	return &siblings
}
