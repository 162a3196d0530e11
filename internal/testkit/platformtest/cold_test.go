package platformtest

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// firstCalls each need a module of their own. Their inputs are small, so that the time is the compiler's.
var firstCalls = []struct {
	op     string
	dtype  tensor.DType
	shapes [][]int
	attrs  map[string]any
}{
	{"Transpose", tensor.F32, [][]int{{128, 128}}, nil},
	{"Add", tensor.F32, [][]int{{64, 64}, {64}}, nil},
	{"Add", tensor.U8, [][]int{{64, 64}, {64}}, nil},
	{"GELU", tensor.BF16, [][]int{{64, 64}}, nil},
	{"Sum", tensor.F32, [][]int{{64, 64}}, nil},
	{"ArgMax", tensor.BF16, [][]int{{64, 64}}, map[string]any{"axis": 1}},
	{"CumSum", tensor.F32, [][]int{{64, 64}}, map[string]any{"axis": 1}},
	{"TopK", tensor.F32, [][]int{{2, 4000}}, map[string]any{"axis": 1, "k": 50}},
	{"Softmax", tensor.F32, [][]int{{64, 64}}, map[string]any{"axis": 1}},
	{"LayerNorm", tensor.F32, [][]int{{32, 384}, {384}, {384}}, map[string]any{"epsilon": 1e-5}},
	{"Linear", tensor.F32, [][]int{{32, 384}, {64, 384}, {64}}, nil},
	{"MatMul", tensor.BF16, [][]int{{64, 64}, {64, 64}}, nil},
	{"Conv2D", tensor.F32, [][]int{{1, 3, 16, 16}, {32, 3, 3, 3}}, nil},
	{"Attention", tensor.F32, [][]int{{1, 2, 32, 32}, {1, 2, 32, 32}, {1, 2, 32, 32}}, nil},
	{"Attention", tensor.BF16, [][]int{{1, 2, 32, 64}, {1, 2, 32, 64}, {1, 2, 32, 64}}, nil},
}

const coldPlatform = "TENON_TEST_COLD"

// BenchmarkFirstCall times the first calls of a process whose caches are all empty. The first two are a trivial
// kernel's: once with the start of the driver's compiler, and once as the floor under all the others.
func BenchmarkFirstCall(b *testing.B) {
	if platform := os.Getenv(coldPlatform); platform != "" {
		printFirstCalls(b, open(b, platform))
		return
	}
	benchEachPlatform(b, func(b *testing.B, d *device.Device) {
		var output []byte
		for b.Loop() {
			child := exec.CommandContext(b.Context(), check.Must(os.Executable()), "-test.run=^$", "-test.bench=^BenchmarkFirstCall$", "-test.benchtime=1x")
			child.Env = append(os.Environ(), coldPlatform+"="+d.Info().Platform, "CUDA_CACHE_DISABLE=1", "POCL_CACHE_DIR="+b.TempDir())
			var err error
			if output, err = child.CombinedOutput(); err != nil {
				b.Fatalf("%v\n%s", err, output)
			}
		}
		b.ReportMetric(0, "ns/op")
		for _, line := range regexp.MustCompile(`first (\S+) (\d+)`).FindAllStringSubmatch(string(output), -1) {
			b.ReportMetric(float64(check.Must(strconv.Atoi(line[2]))), "ms/"+line[1])
		}
	})
}

func printFirstCalls(b *testing.B, d *device.Device) {
	timed := func(name string, call func() error) {
		check.OK(b, d.Stream().Sync())
		begun := time.Now()
		check.OK(b, call())
		check.OK(b, d.Stream().Sync())
		fmt.Println("first", name, time.Since(begun).Milliseconds())
	}
	words := upload(d.Stream(), sequence(16, 1))
	for _, name := range []string{"start", "floor"} {
		timed(name, func() error {
			src := driver.Source{Name: name, PTX: kernelsPTX + "// " + name + "\n", OpenCL: kernelsCL + "constant int " + name + "_mark = 0;\n"}
			f := check.Must(check.Must(d.Driver().(driver.Loader).Load(src)).Function("scramble"))
			return launcher(d).Launch(f, driver.Grid{GroupSize: [3]int{16}}, []driver.Arg{pointerTo(words), word(1)})
		})
	}
	for _, c := range firstCalls {
		var inputs []*tensor.Tensor
		for _, shape := range c.shapes {
			inputs = append(inputs, check.Must(check.Must(tensor.Zeros(c.dtype, shape...)).To(d)))
		}
		timed(fmt.Sprint(c.op, "-", c.dtype), func() error { return check.ErrOf(ops.Call(c.op, inputs, c.attrs)) })
	}
}
