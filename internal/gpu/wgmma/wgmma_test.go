package wgmma

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/ptx"
	"github.com/tenon/tenon/internal/testkit/check"
)

func TestPlansKeepTheKernelsRules(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	length := func(bits int) int { return 1 + random.IntN(1<<random.IntN(bits)) }
	for i := range 5000 {
		s := Shape{Rows: length(15), Columns: length(15), K: length(17), Batch: [...]int{length(5), 1, 1}, Transposed: i%3 == 0}
		across, units := i%2 == 0, length(9)
		p, _ := []*Menu{&plain, &Products}[i/2%2].Choose(&s, across, units)
		v := Variant{Tile: p.Tile}
		var c Schedule
		c.Set(&p, &s)
		for rule, kept := range map[string]bool{
			"shared memory fits":                   v.Fits() && p.Stages >= 2 && p.Staged >= blockColumns,
			"the stages have room to join splits":  p.Splits == 1 || 4*p.Height*p.Width <= p.Stages*(p.Height+p.Width)*lineBytes,
			"every split has a step":               p.Splits <= numeric.CeilDiv(s.K, Depth),
			"splits all run at once":               p.Splits == 1 || int(c.count)*p.cluster() <= units,
			"the cluster is portable":              p.cluster() <= gpu.MaxCluster,
			"shared lines divide into eights":      p.Width/p.Down%8 == 0,
			"b has whole squares":                  !across || p.Width%64 == 0,
			"no block is stored on another's part": p.Width%blockColumns == 0 || s.Columns <= p.Width || s.Transposed,
			"the tiles cover the result":           int(c.down)*p.Down*p.Height >= s.Rows && int(c.across)*p.Across*p.Width >= s.Columns,
		} {
			if !kept {
				t.Fatalf("%+v on %d units has the plan %+v, against the rule that %s", s, units, p, rule)
			}
		}
	}
}

func TestPlansFillAnH100(t *testing.T) {
	for _, size := range [][3]int{{512, 14336, 4096}, {512, 4096, 14336}, {512, 1024, 4096}, {4096, 16, 14336}, {4096, 4096, 4096}} {
		const units = 132
		s := Shape{Rows: size[0], Columns: size[1], K: size[2], Batch: [...]int{1, 1, 1}}
		p, _ := Products.Choose(&s, false, units)
		down, across := p.blocks(&s)
		groups := down * across * p.cluster()
		if idle := numeric.RoundUp(groups, units) - groups; idle > groups/10 {
			t.Errorf("%v: %+v has %d groups, and %d idle places", size, p, groups, idle)
		}
	}
}

func TestOnlyWholeVectorsAreStoredByTMA(t *testing.T) {
	a := Array{Lines: 5, Length: 8, Pitch: 16, Step: 1}
	check.Equal(t, "Storable for lines of 8", a.Storable(), true)
	a.Length = 7
	check.Equal(t, "Mappable for lines of 7", a.Mappable(), true)
	check.Equal(t, "Storable for lines of 7", a.Storable(), false)
}

// A variant is made by editing text, which a new compiler could spell otherwise.
func TestVariantsHaveEverySetting(t *testing.T) {
	f := Family{module: &gpu.Module{GroupSize: 3 * warpGroup}, producers: warp}
	for module, ending := range map[string]string{"gemm-wgmma": "p, 1, 1, 1, 0;", "gemm-wgmma-joined": "p, 1, 1, 1, 0;", "gemm-wgmma-packed": "p, 1, 1, 0;"} {
		text := f.specialize(check.Must(ptx.Text(module)), &Variant{Tile: NewTile(64, 16, 2), AAcross: true})
		for _, left := range []string{"0; /*", "m64n256", "bf16", "\tsetmaxnreg"} {
			if strings.Contains(text, left) {
				t.Errorf("%s still has %q", module, left)
			}
		}
		for _, made := range []string{".maxntid 160", ".minnctapersm 2", "m64n16k16.f32.f16.f16", ending} {
			if !strings.Contains(text, made) {
				t.Errorf("%s lacks %q", module, made)
			}
		}
	}
}

// A narrow tile's groups start while the kernel before them runs, and so spread evenly.
func TestFewRowsGetNarrowTiles(t *testing.T) {
	for _, size := range [][3]int{{14336, 16, 4096}, {11008, 7, 4096}, {5120, 24, 13824}, {5120, 3, 13824}, {128256, 16, 4096}} {
		s := Shape{Rows: size[0], Columns: size[1], K: size[2], Batch: [...]int{1, 1, 1}, Transposed: true}
		p, time := Products.Choose(&s, false, 132)
		s.Transpose()
		if _, other := Products.Choose(&s, false, 132); other < time || p.Width >= 2*max(size[1], 16) || p.Resident == 1 {
			t.Errorf("%v: %+v should take %v µs, and the transposed product %v", size, p, time, other)
		}
	}
}

func (p *Plan) cluster() int { return p.Down * p.Across * p.Splits }
