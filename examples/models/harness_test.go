package models

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"example.com/models/internal/modeltest"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/ops"
	_ "github.com/tenon/tenon/ops/cuda"
	_ "github.com/tenon/tenon/ops/opencl"
	"github.com/tenon/tenon/tensor"
)

var (
	gpus       = []string{"cuda", "opencl"}
	everywhere = []string{"cpu", "cuda", "opencl"}
)

const embeddingTolerance, logitTolerance = 1e-4, 1e-3

func must[T any](v T, err error) T { return modeltest.Must(v, err) }

// isEmulated reports whether d runs GPU kernels on a CPU, as PoCL does. It gets less work.
func isEmulated(d *device.Device) bool { return d != device.Host() && d.Info().Kind == driver.CPU }

// wantClose fails unless no two elements differ by more than the tolerance.
func wantClose(t *testing.T, what string, got, want *tensor.Tensor, tolerance float64) {
	t.Helper()
	if !slices.Equal(got.Shape(), want.Shape()) {
		t.Fatalf("%s: the shape is %v, want %v", what, got.Shape(), want.Shape())
	}
	values := func(x *tensor.Tensor) []float64 {
		return must(tensor.Values[float64](must(ops.Cast(must(x.To(want.Device())), tensor.F64))))
	}
	worst, wanted := 0.0, values(want)
	for i, value := range values(got) {
		worst = max(worst, math.Abs(value-wanted[i]))
	}
	if t.Logf("%s: the largest difference is %.2g", what, worst); !(worst <= tolerance) {
		t.Errorf("%s: want at most %g", what, tolerance)
	}
}

// A randomFile has seeded weights in a real model's shapes, for machines that cannot download any.
type randomFile map[string]*tensor.Tensor

func uniform(seed int, centre, radius float64, shape ...int) *tensor.Tensor {
	x, rng := must(tensor.Zeros(tensor.F32, shape...)), rand.New(rand.NewPCG(uint64(seed), 1))
	for i, data := 0, must(tensor.Data[float32](x)); i < len(data); i++ {
		data[i] = float32(centre + radius*(2*rng.Float64()-1))
	}
	return x
}

func (f randomFile) add(name string, centre, radius float64, shape ...int) {
	f[name] = uniform(len(f), centre, radius, shape...)
}

// linear keeps the variance of its input.
func (f randomFile) linear(name string, out, in int) {
	f.add(name+".weight", 0, math.Sqrt(3/float64(in)), out, in)
	f.add(name+".bias", 0, 0.2, out)
}

func (f randomFile) norm(name string, width int) {
	f.add(name+".weight", 1, 0.3, width)
	f.add(name+".bias", 0, 0.2, width)
}

func (f randomFile) conv(name, norm string, out, in, side int) {
	f.add(name+".weight", 0, math.Sqrt(3/float64(in*side*side)), out, in, side, side)
	f.norm(norm, out)
	f.add(norm+".running_mean", 0, 0.2, out)
	f.add(norm+".running_var", 1, 0.3, out)
}

const vocabulary = 30522

var randomMiniLM = sync.OnceValue(func() randomFile {
	f := randomFile{}
	f.add("embeddings.word_embeddings.weight", 0, 1, vocabulary, 384)
	f.add("embeddings.position_embeddings.weight", 0, 1, 512, 384)
	f.add("embeddings.token_type_embeddings.weight", 0, 1, 2, 384)
	f.norm("embeddings.LayerNorm", 384)
	for i := range 6 {
		at := fmt.Sprintf("encoder.layer.%d.", i)
		for _, name := range []string{"self.query", "self.key", "self.value", "output.dense"} {
			f.linear(at+"attention."+name, 384, 384)
		}
		f.linear(at+"intermediate.dense", 1536, 384)
		f.linear(at+"output.dense", 384, 1536)
		f.norm(at+"attention.output.LayerNorm", 384)
		f.norm(at+"output.LayerNorm", 384)
	}
	return f
})

var randomResNet = sync.OnceValue(func() randomFile {
	f, in := randomFile{}, 64
	f.conv("conv1", "bn1", in, 3, 7)
	for i := range 8 {
		at, out := fmt.Sprintf("layer%d.%d.", i/2+1, i%2), 64<<(i/2)
		f.conv(at+"conv1", at+"bn1", out, in, 3)
		f.conv(at+"conv2", at+"bn2", out, out, 3)
		if out != in {
			f.conv(at+"downsample.0", at+"downsample.1", out, in, 1)
		}
		in = out
	}
	f.linear("fc", 1000, in)
	return f
})

func randomSentences(rng *rand.Rand, lengths ...int) [][]int32 {
	sentences := make([][]int32, len(lengths))
	for i, length := range lengths {
		for range length {
			sentences[i] = append(sentences[i], rng.Int32N(vocabulary))
		}
	}
	return sentences
}
