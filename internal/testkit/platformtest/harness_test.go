package platformtest

import (
	_ "embed"
	"encoding/binary"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/cuda"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/device/opencl"
	"github.com/tenon/tenon/device/sycl"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/tensor"
)

// A platform holds the functions that packages cuda, opencl and sycl have. SYCL has no blobs.
type platform struct {
	streamHandle   func(*device.Stream) (uintptr, error)
	memoryHandle   func(*device.Buffer) (uintptr, error)
	adoptStream    func(*device.Device, uintptr) (*device.Stream, error)
	exportPrograms func(*device.Device) ([]byte, error)
	importPrograms func(*device.Device, []byte) error
	compiles       func(*device.Device) int
}

var platforms = map[string]platform{
	"cuda":   {cuda.Stream, cuda.Pointer, cuda.AdoptStream, cuda.ExportPrograms, cuda.ImportPrograms, cuda.CompileCount},
	"opencl": {opencl.Queue, opencl.Mem, opencl.AdoptQueue, opencl.ExportPrograms, opencl.ImportPrograms, opencl.CompileCount},
	"sycl":   {streamHandle: sycl.Queue, memoryHandle: sycl.Pointer, adoptStream: sycl.AdoptQueue},
}

func platformOf(d *device.Device) platform { return platforms[d.Info().Platform] }

// childVariable is set in the processes that tests start.
const childVariable = "TENON_TEST_CHILD"

func isChild() bool { return os.Getenv(childVariable) != "" }

func TestMain(m *testing.M) {
	if !isChild() {
		os.Setenv("TENON_CACHE_DIR", "off")
	}
	os.Exit(m.Run())
}

// open returns a platform's first device. Without one it skips the test, or fails it if TENON_REQUIRE names the platform.
func open(tb testing.TB, platform string) *device.Device {
	tb.Helper()
	d, err := device.Open(platform)
	check.Need(tb, platform, err)
	return d
}

func eachPlatform(t *testing.T, test func(t *testing.T, d *device.Device)) {
	eachPlatformWithBlobs(t, test)
	t.Run("sycl", func(t *testing.T) { test(t, open(t, "sycl")) })
}

func eachPlatformWithBlobs(t *testing.T, test func(t *testing.T, d *device.Device)) {
	for _, name := range []string{"cuda", "opencl"} {
		t.Run(name, func(t *testing.T) { test(t, open(t, name)) })
	}
}

// runChild runs the tests that match pattern in a new process, with more environment variables. None may skip.
func runChild(t *testing.T, pattern string, env ...string) {
	t.Helper()
	skipIfShort(t)
	child := exec.CommandContext(t.Context(), check.Must(os.Executable()), "-test.v", "-test.timeout=2m", "-test.run="+pattern)
	child.Env = slices.Concat(os.Environ(), []string{childVariable + "=1"}, env)
	output, err := child.CombinedOutput()
	if text := string(output); err != nil || !strings.Contains(text, "--- PASS") || strings.Contains(text, "--- SKIP") {
		t.Errorf("with %q: %v\n%s", env, err, output)
	}
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts other processes")
	}
}

// rerun runs the calling test again, in a process where isChild is true.
func rerun(t *testing.T, env ...string) {
	t.Helper()
	runChild(t, "^"+strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^")+"$", env...)
}

// inOwnProcess runs test in a new process, for what cannot be undone or must come first.
func inOwnProcess(t *testing.T, test func(), env ...string) {
	t.Helper()
	if isChild() {
		test()
	} else {
		rerun(t, env...)
	}
}

func newStream(tb testing.TB, d *device.Device) *device.Stream {
	s := check.Must(d.NewStream())
	tb.Cleanup(func() { check.OK(tb, s.Close()) })
	return s
}

var (
	//go:embed testdata/kernels.ptx
	kernelsPTX string
	//go:embed testdata/kernels.cl
	kernelsCL string

	kernels = driver.Source{Name: "kernels", PTX: kernelsPTX, OpenCL: kernelsCL}
)

// busyRounds keeps scramble on a few words running for some tens of milliseconds.
const busyRounds = 3_000_000

func word(v uint32) driver.Arg { return driver.Arg{Value: binary.NativeEndian.AppendUint32(nil, v)} }

// sequence returns n words that differ for each seed.
func sequence(n int, seed uint32) []uint32 {
	words := make([]uint32, n)
	for i := range words {
		words[i] = seed<<24 + uint32(i)
	}
	return words
}

// scrambled returns what the scramble kernel makes of words.
func scrambled(words []uint32, rounds int) []uint32 {
	result := slices.Clone(words)
	for range rounds {
		for i, x := range result {
			x = x*1664525 + 1013904223
			result[i] = x ^ x>>15
		}
	}
	return result
}

func upload(s *device.Stream, words []uint32) *tensor.Tensor {
	return check.Must(tensor.Vector(words).ToStream(s))
}

func wantWords(tb testing.TB, x *tensor.Tensor, want []uint32) {
	tb.Helper()
	got, err := tensor.Values[uint32](x)
	if err != nil || len(got) != len(want) {
		tb.Errorf("got %d words and error %v, want %d words", len(got), err, len(want))
		return
	}
	for i := range got {
		if got[i] != want[i] {
			tb.Errorf("on %v, word %d of %d is %#x, want %#x", x.Device(), i, len(got), got[i], want[i])
			return
		}
	}
}
