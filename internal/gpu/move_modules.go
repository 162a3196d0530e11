package gpu

import (
	"embed"
	"math/bits"
	"strconv"
	"strings"
)

//go:embed kernels
var moveSources embed.FS

// A mover is a kernel whose work-items each take depth positions.
type mover struct {
	kernel *Kernel
	depth  int
}

// moversByWidth holds a mover for elements of 1, 2, 4, 8 and 16 bytes, or for the first few of those.
type moversByWidth [5]mover

func (m *moversByWidth) of(width int) mover { return m[bits.TrailingZeros(uint(width))] }

// A moverFamily is a module for each of several widths.
type moverFamily struct {
	name      string // up to any "-", it names both the source and the kernel
	depths    []int  // for each width, from 1 byte up
	groupSize int
	defines   []string
}

func declareMovers(family moverFamily) *moversByWidth {
	var movers moversByWidth
	entry, _, _ := strings.Cut(family.name, "-")
	for i, depth := range family.depths {
		width := strconv.Itoa(1 << i)
		module := Declare(Module{
			Name: family.name + "-" + width, Files: moveSources, Source: "kernels/" + entry + ".cl",
			Defines:   append([]string{"WIDTH=" + width, "DEPTH=" + strconv.Itoa(depth)}, family.defines...),
			GroupSize: family.groupSize,
		})
		movers[i] = mover{module.Kernel(entry), depth}
	}
	return &movers
}

// sibling returns another entry point of the same modules.
func (m *moversByWidth) sibling(entry string) *moversByWidth {
	siblings := *m
	for i, own := range m {
		siblings[i].kernel = own.kernel.module.Kernel(entry)
	}
	return &siblings
}
