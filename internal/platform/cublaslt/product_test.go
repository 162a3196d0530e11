package cublaslt

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/gemm"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/tensor"
)

// A described device has only its Info, so a product that passes every other test ends with errForeign.
type described struct {
	driver.Device
	info driver.Info
}

func (d described) Info() driver.Info { return d.info }

var h100 = described{info: driver.Info{ComputeUnits: 132, Features: []string{"sm_75", "sm_80"}}}

// layer returns a batch of three dense products, as Linear lays them out.
func layer(dt tensor.DType, m, n, k int) gemm.Product {
	p := gemm.Product{DType: dt, M: m, N: n, K: k}
	p.Batch.Reset([]int{3})
	for operand := range p.Matrices {
		lines, steps := p.Size(operand)
		p.Matrices[operand] = gemm.Matrix{Line: steps, Step: 1}
		p.Batch.Add([]int{3}, []int{lines * steps}, 0)
	}
	return p
}

func TestProductsBecomeColumnMajor(t *testing.T) {
	p := layer(tensor.F32, 2, 3, 5)
	want := problem{dtype: tensor.F32, batch: 3, transposed: [2]bool{true, false}, layouts: [3]layout{{5, 3, 5, 15}, {5, 2, 5, 10}, {3, 2, 3, 6}}}
	check.Equal(t, "a layer", check.Must(problemOf(&p)), want)

	p.Matrices[gemm.B] = gemm.Matrix{Line: 1, Step: 4}
	want.transposed[0], want.layouts[0] = false, layout{3, 5, 4, 15}
	check.Equal(t, "a row-major right factor", check.Must(problemOf(&p)), want)

	p.Matrices[gemm.Out] = gemm.Matrix{Line: 1, Step: 2}
	want.transposed, want.layouts = [2]bool{true, true}, [3]layout{{5, 2, 5, 10}, {3, 5, 4, 15}, {2, 3, 2, 6}}
	check.Equal(t, "a transposed result", check.Must(problemOf(&p)), want)
}

func TestReasonsToDecline(t *testing.T) {
	for _, c := range []struct {
		change func(p *gemm.Product)
		want   error
	}{
		{func(p *gemm.Product) { p.Matrices[gemm.A].Step = 2 }, errStrides},
		{func(p *gemm.Product) { p.Matrices[gemm.A].Line = 0 }, errStrides},
		{func(p *gemm.Product) { p.Matrices[gemm.B].Line = -p.K }, errStrides},
		{func(p *gemm.Product) { p.Matrices[gemm.A].Line = 1 << 22 }, errHuge},
		{func(p *gemm.Product) { *p = layer(tensor.F64, 5, 4096, 4096); p.Matrices[gemm.A].Line = 1 << 28 }, errHuge},
		{func(p *gemm.Product) { *p = layer(tensor.F64, 5, 4096, 4096); p.Matrices[gemm.A].Line = 1<<28 - 1 }, errForeign},
		{func(p *gemm.Product) { p.Batch.Strides[gemm.B][0] = -1 }, errBatch},
		{func(p *gemm.Product) { p.HasBias, p.Bias.Step = true, 2 }, errBias},
		{func(p *gemm.Product) { p.DType, p.HasBias, p.Bias.Step, p.BiasOrigin = tensor.BF16, true, 1, 4 }, errRounds},
		{func(p *gemm.Product) { p.K = 0 }, errSmall},
		{func(p *gemm.Product) { *p = layer(tensor.F32, 16, 1536, 384) }, errSmall},
		{func(p *gemm.Product) { *p = layer(tensor.F32, 64, 64, 20000) }, errLong},
		{func(p *gemm.Product) { *p = layer(tensor.F32, 1, 4096, 4096) }, errSkinny},
		{func(p *gemm.Product) { *p = layer(tensor.F16, 1024, 1024, 1023) }, errUnaligned},
		{func(p *gemm.Product) { p.DType, p.Activation = tensor.BF16, gpu.ReLU }, errShallow},
	} {
		p := layer(tensor.F32, 512, 512, 256)
		c.change(&p)
		if err := (Library{}).Accepts(h100, p); !errors.Is(err, c.want) {
			t.Errorf("got %v, want %v", err, c.want)
		}
	}
}

func TestVersion12GetsNoBiasOfHalves(t *testing.T) {
	for _, dt := range tensor.FloatTypes.List() {
		p := layer(dt, 512, 512, 256)
		check.OK(t, suitsVersion(&p, 12))
		p.HasBias = true
		check.OK(t, suitsVersion(&p, 13))
		check.Equal(t, "whether it declines "+dt.String(), suitsVersion(&p, 12) != nil, dt.Size() == 2)
	}
}

func TestFewRowsOfALargeLayerAreWorthwhile(t *testing.T) {
	p := layer(tensor.F16, 3, 4096, 1024)
	check.OK(t, worthwhile(&p, &h100.info))
}

func TestHalvesAreWorthwhileWhereOnlyTheLibraryHasTensorCores(t *testing.T) {
	t4 := &driver.Info{Features: []string{"sm_75"}}
	shallow := layer(tensor.F16, 2048, 2048, 512)
	shallow.Activation = gpu.ReLU
	for _, p := range []gemm.Product{shallow, layer(tensor.F16, 256, 256, 256)} {
		check.OK(t, worthwhile(&p, t4))
		check.Equal(t, "whether an H100 declines", worthwhile(&p, &h100.info) != nil, true)
	}
}

func TestAWatchdogKeepsLongProductsFromTheLibrary(t *testing.T) {
	desktop := described{info: driver.Info{ComputeUnits: 46, Watchdog: true}}
	check.Equal(t, "float64", Library{}.Accepts(desktop, layer(tensor.F64, 8192, 8192, 8192)), errWatchdog)
	check.Equal(t, "float32", Library{}.Accepts(desktop, layer(tensor.F32, 4096, 4096, 4096)), errForeign)
}

func TestSettingsThatLoadNothing(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "absent")
	for setting, phrase := range map[string]string{"off": "TENON_CUBLASLT is off", missing: missing} {
		err := open(setting, 13)
		if err == nil {
			t.Fatalf("%s loaded a library", setting)
		}
		check.Contains(t, err.Error(), phrase)
	}
}
