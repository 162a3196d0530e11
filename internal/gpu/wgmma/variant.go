// Package wgmma plans and launches the kernels that are built on Hopper's main loop, include/mainloop.h.
//
// A kernel is declared once, as a [Family], and has one PTX. A [Variant] of it is made from that text when it is first used.
package wgmma

import (
	"fmt"
	"maps"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
)

const (
	// Depth is the number of steps of k in a stage.
	Depth = 64

	warp         = 32
	warpGroup    = 4 * warp
	halfBytes    = 2
	lineBytes    = Depth * halfBytes
	blockColumns = 32 // in a block of include/tile_store.h
	blockBytes   = 64 * blockColumns * halfBytes
	barrierBytes = 16 // of a stage
)

// A Tile is the block of sums that a group computes, and the resources that the group has.
type Tile struct {
	Height   int // 64 for each consumer: 64 or 128
	Width    int // a multiple of 16, up to 256
	Stages   int
	Staged   int // the columns that are staged at once for a store: a multiple of 32
	Resident int // the groups that share a compute unit: 1, 2 up to a width of 128, or 4 up to 32
}

// A Variant has the settings of a kernel.
type Variant struct {
	Tile
	BF16             bool // or else float16
	AAcross, BAcross bool // the factor's dense axis is not k. For B the width must be a multiple of 64
	Transposed       bool // the result's dense axis runs down the tiles

	// These are for a kernel with its own producer.
	OwnBytes int  // its shared memory, after the staged blocks: a multiple of 1024
	Kind     int  // the value of the setting kind
	OnlyB    bool // the stages do not hold a
}

func (v *Variant) ownBytes() int { return v.Height/64*v.Staged/blockColumns*blockBytes + v.OwnBytes }

// Shared returns the bytes of a group's shared memory.
func (v *Variant) Shared() int {
	return v.ownBytes() + v.Stages*((v.Height*numeric.OneIf(!v.OnlyB)+v.Width)*lineBytes+barrierBytes)
}

// tradesRegisters reports whether the producer is whole warp groups, which give registers to the consumers.
func (v *Variant) tradesRegisters() bool { return v.Height == 128 && v.Resident == 1 }

func (f *Family) groupSize(v *Variant) int {
	if v.tradesRegisters() {
		return f.module.GroupSize
	}
	return 2*v.Height + f.producers
}

var wgmmaPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`m64n256k16(\S+) \{([^}]*)\}([^;]*);`) })

// specialize turns f's PTX into v's.
func (f *Family) specialize(ptx string, v *Variant) string {
	ptx = wgmmaPattern().ReplaceAllStringFunc(ptx, func(instruction string) string {
		m := wgmmaPattern().FindStringSubmatch(instruction)
		sums := strings.Join(strings.Split(m[2], ",")[:v.Width/2], ",")
		rest, bothShared := strings.CutSuffix(m[3], ", 0, 0")
		if bothShared {
			rest += fmt.Sprintf(", %d, %d", numeric.OneIf(v.AAcross), numeric.OneIf(v.BAcross))
		}
		return fmt.Sprintf("m64n%dk16%s {%s}%s;", v.Width, m[1], sums, rest)
	})
	changes := []string{
		fmt.Sprint(".maxntid ", f.module.GroupSize), fmt.Sprint(".maxntid ", f.groupSize(v)),
		".minnctapersm 1", fmt.Sprint(".minnctapersm ", v.Resident),
	}
	for name, value := range map[string]int{
		"consumers": v.Height / 64, "tile_width": v.Width, "stages": v.Stages, "own_bytes": v.ownBytes(),
		"staged_blocks": v.Staged / blockColumns, "kind": v.Kind,
		"a_across": numeric.OneIf(v.AAcross), "b_across": numeric.OneIf(v.BAcross), "transposed": numeric.OneIf(v.Transposed),
	} {
		changes = append(changes, "0; /*"+name+"*/", fmt.Sprint(value, ";"))
	}
	if !v.BF16 {
		changes = append(changes, ".bf16", ".f16")
	}
	if !v.tradesRegisters() {
		changes = append(changes, "setmaxnreg", "// setmaxnreg")
	}
	return strings.NewReplacer(changes...).Replace(ptx)
}

// A Family is a kernel in all its variants.
type Family struct {
	module    *gpu.Module
	entry     string
	producers int                                     // threads
	variants  atomic.Pointer[map[Variant]*gpu.Kernel] // replaced, never changed
	adding    sync.Mutex
}

// Declare declares a module whose one kernel is KERNEL_RESIDENT(1) and calls run_tiles.
// It is built for bfloat16, and must name that type only in instructions that float16 has too.
// Its producer has 1, 4 or 8 warps.
func Declare(m gpu.Module, entry string, producerWarps int) *Family {
	m.GroupSize = 2*warpGroup + max(producerWarps*warp, warpGroup)
	m.Capability, m.Defines = gpu.Hopper, append([]string{"IS_BF16=1"}, m.Defines...)
	f := &Family{module: gpu.Declare(m), entry: entry, producers: producerWarps * warp}
	f.variants.Store(&map[Variant]*gpu.Kernel{})
	return f
}

// Kernel returns a variant.
func (f *Family) Kernel(v Variant) *gpu.Kernel {
	if k := (*f.variants.Load())[v]; k != nil {
		return k
	}
	return f.add(v)
}

func (f *Family) add(v Variant) *gpu.Kernel {
	f.adding.Lock()
	defer f.adding.Unlock()
	variants := maps.Clone(*f.variants.Load())
	if variants[v] == nil {
		m := &gpu.Module{
			Name: fmt.Sprintf("%s-%dx%d", f.module.Name, v.Height, v.Width), GroupSize: f.groupSize(&v),
			Assemble: func(_ *driver.Info, embedded func(string) (string, error)) (string, error) {
				ptx, err := embedded(f.module.Name)
				return f.specialize(ptx, &v), err
			},
		}
		variants[v] = m.Kernel(f.entry)
		f.variants.Store(&variants)
	}
	return variants[v]
}
