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

// declareMovers declares a module for each width that depths has an entry for. The part of name
// before any "-" names both its source and its kernel.
func declareMovers(name string, depths []int, defines ...string) *moversByWidth {
	var movers moversByWidth
	entry, _, _ := strings.Cut(name, "-")
	for i, depth := range depths {
		width := strconv.Itoa(1 << i)
		module := Declare(Module{
			Name: name + "-" + width, Files: moveSources, Source: "kernels/" + entry + ".cl",
			Defines: append([]string{"WIDTH=" + width, "DEPTH=" + strconv.Itoa(depth)}, defines...),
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
