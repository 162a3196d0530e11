package platformtest

import (
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/cuda"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/record"
	cudadriver "github.com/tenon/tenon/internal/platform/cuda"
	"github.com/tenon/tenon/internal/platform/dynlib"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/ops/plan"
	"github.com/tenon/tenon/tensor"
)

// A graphStep queues some work on a recording.
type graphStep = func(driver.Stream) error

func recordGraph(d *device.Device, steps ...graphStep) record.Graph {
	return check.Must(d.Stream().Driver().(record.Grapher).RecordGraph(func(s driver.Stream) (err error) {
		for _, step := range steps {
			err = errors.Join(err, step(s))
		}
		return err
	}))
}

// settled returns words on a device, where a graph, which does not order itself, can use them on any stream.
func settled(d *device.Device, words []uint32) *tensor.Tensor {
	x := upload(d.Stream(), words)
	check.Must(0, d.Stream().Sync())
	return x
}

// scrambleStep spoils its arguments once it has launched, so the graph must have copied them.
func scrambleStep(x *tensor.Tensor, rounds uint32) graphStep {
	return func(s driver.Stream) error {
		args := []driver.Arg{pointerTo(x), word(rounds)}
		defer clear(args)
		defer clear(args[1].Value)
		grid := driver.Grid{Groups: [3]int{x.Len() / 64}, GroupSize: [3]int{64}}
		return s.(driver.Launcher).Launch(function(x.Device(), "scramble"), grid, args)
	}
}

func fillStep(x *tensor.Tensor, length int) graphStep {
	return func(s driver.Stream) error {
		return s.(driver.StridedCopier).Fill(word(7).Value, []int{length}, driver.Region{Memory: pointerTo(x).Memory, Strides: []int{1}})
	}
}

// libraryStep copies as a CUDA library would, by a call of the driver that Tenon does not see.
func libraryStep(dst, src *tensor.Tensor) graphStep {
	memcpy := dynlib.Proc{Name: "cuMemcpyDtoDAsync_v2"}
	check.Must(0, check.Must(dynlib.Open("libcuda.so.1")).Bind(&memcpy))
	address := func(x *tensor.Tensor) uintptr { return pointerTo(x).Memory.(*cudadriver.Memory).Pointer() }
	return func(s driver.Stream) error {
		return cudadriver.Enqueue(s, func(stream uintptr) error {
			if int32(memcpy.Call(address(dst), address(src), uintptr(4*src.Len()), stream)) != 0 {
				return errors.New("the library's copy failed")
			}
			return nil
		})
	}
}

func TestGraphReplaysOnAnyStream(t *testing.T) {
	eachPlatform(t, func(t *testing.T, d *device.Device) {
		x, owner := settled(d, sequence(128, 1)), newStream(t, d)
		defer x.Release()
		adopted := check.Must(platformOf(d).adoptStream(d, check.Must(platformOf(d).streamHandle(owner))))
		g := recordGraph(d, scrambleStep(x, 1), scrambleStep(x, 2))
		check.Equal(t, "the launches", g.Launches(), 2)
		wantWords(t, x, sequence(128, 1))
		for i, s := range []*device.Stream{d.Stream(), owner, adopted} {
			check.OK(t, errors.Join(g.Launch(s.Driver()), s.Sync()))
			wantWords(t, x, scrambled(sequence(128, 1), 3*(i+1)))
		}
		check.OK(t, errors.Join(adopted.Close(), g.Free()))
		check.Fails(t, g.Launch(owner.Driver()), device.ErrClosed)
	})
}

func TestGraphIsFreedWhileQueued(t *testing.T) {
	eachPlatform(t, func(t *testing.T, d *device.Device) {
		x, s := settled(d, sequence(64, 1)), newStream(t, d)
		defer x.Release()
		running, held := recordGraph(d, scrambleStep(x, 100_000)), recordGraph(d, scrambleStep(x, 2))
		check.OK(t, errors.Join(running.Launch(s.Driver()), running.Free(), s.Sync()))
		release := check.Hold(t, s)
		check.OK(t, errors.Join(held.Launch(s.Driver()), held.Launch(s.Driver()), held.Free()))
		wantWords(t, x, scrambled(sequence(64, 1), 100_000))
		release()
		check.OK(t, s.Sync())
		wantWords(t, x, scrambled(sequence(64, 1), 100_004))
	})
}

func TestGraphRefusesBadWork(t *testing.T) {
	eachPlatform(t, func(t *testing.T, d *device.Device) {
		_, err := d.Stream().Driver().(record.Grapher).RecordGraph(driver.Stream.Sync)
		check.Fails(t, err, tensor.ErrArgument, "can only launch")
		g := recordGraph(d, func(s driver.Stream) error {
			return s.(driver.Launcher).Launch(function(d, "scramble"), driver.Grid{}, nil)
		})
		check.Fails(t, g.Launch(d.Stream().Driver()), tensor.ErrArgument, "takes 2 arguments")
		check.OK(t, g.Free())
	})
}

// Each step needs the whole of the one before it, and overwrites what that one read.
func TestCopiesAndFillsInAGraphKeepTheirOrder(t *testing.T) {
	eachPlatform(t, func(t *testing.T, d *device.Device) {
		const n = 1 << 14
		want := sequence(n, 1)
		x, y := settled(d, want), settled(d, want)
		defer x.Release()
		defer y.Release()
		rotate := func(s driver.Stream) error {
			from, to := pointerTo(x).Memory, pointerTo(y).Memory
			return errors.Join(s.Copy(to, 0, from, 4*999, 4*(n-999)), s.Copy(to, 4*(n-999), from, 0, 4*999), s.Copy(from, 0, to, 0, 4*n))
		}
		g := recordGraph(d, slices.Repeat([]graphStep{rotate, rotate, fillStep(x, 3), rotate, scrambleStep(x, 1)}, 5)...)
		for range 10 {
			check.OK(t, g.Launch(d.Stream().Driver()))
		}
		for range 10 * 5 {
			want = slices.Concat([]uint32{7, 7, 7}, want[2*999+3:], want[:2*999])
			want = scrambled(slices.Concat(want[999:], want[:999]), 1)
		}
		wantWords(t, x, want)
		check.OK(t, g.Free())
	})
}

func TestGraphCapturesALibraryAmongOtherGoroutines(t *testing.T) {
	d := open(t, "cuda")
	var done atomic.Bool
	var others sync.WaitGroup
	others.Go(func() {
		for !done.Load() {
			settled(d, sequence(1000, 3)).Release()
			check.OK(t, d.Trim())
			runtime.GC()
		}
	})
	x, y := settled(d, sequence(64, 1)), settled(d, sequence(64, 2))
	for range 100 {
		g := recordGraph(d, scrambleStep(x, 1), libraryStep(y, x), scrambleStep(y, 2), libraryStep(x, y))
		check.OK(t, errors.Join(g.Launch(d.Stream().Driver()), g.Launch(d.Stream().Driver()), g.Free()))
	}
	done.Store(true)
	others.Wait()
	wantWords(t, x, scrambled(sequence(64, 1), 100*2*3))
}

// fakeGraphs asks the fake driver about its graphs.
type fakeGraphs struct{ foreign }

func (f fakeGraphs) live() (count int32) {
	f.call("fakeLiveGraphs", uintptr(unsafe.Pointer(&count)))
	return count
}

// failAfter makes one of the graph functions fail after so many calls, and reports whether the previous fault happened.
func (f fakeGraphs) failAfter(calls int, code uintptr) bool {
	var left int32
	f.call("fakeFailAfter", uintptr(calls), code, uintptr(unsafe.Pointer(&left)))
	return left < 0
}

// shapes describes the graphs that have been instantiated since it was last called, in the letters of fakegraph.c.
func (f fakeGraphs) shapes() string {
	var text [256]byte
	f.call("fakeTakeShapes", uintptr(unsafe.Pointer(&text)))
	return dynlib.Text(text[:])
}

const idleKernels = "FAKE_CUDA_IDLE_KERNELS=1"

var hopper = []string{idleKernels, "FAKE_CUDA_CAPABILITY=90", "FAKE_CUDA_VERSION=12030"}

func TestFakeCUDAGraphEdges(t *testing.T) {
	const full = "k|k|k|k|c|k|k|k|k"
	for name, c := range map[string]struct {
		env  []string
		want string
	}{
		"hopper":     {hopper, "w>w|k>w|c|w|k>w>w"},
		"old driver": {[]string{idleKernels, "FAKE_CUDA_CAPABILITY=90"}, full},
		"old GPU":    {[]string{idleKernels, "FAKE_CUDA_VERSION=12030"}, full},
	} {
		t.Run(name, func(t *testing.T) {
			withFakeDriver(t, func() {
				f := fakeGraphs{foreignCode(t, "libcuda.so.1")}
				shapes := func(d *device.Device) string {
					x, y := settled(d, sequence(64, 1)), settled(d, sequence(64, 1))
					own, long := fillStep(x, 64), fillStep(x, 1<<28) // the fake's kernels write nothing
					g := recordGraph(d, own, own, scrambleStep(x, 1), own, libraryStep(y, x), own, long, own, own)
					check.Equal(t, "the graphs before a launch", f.live(), 0)
					check.OK(t, errors.Join(g.Launch(d.Stream().Driver()), g.Launch(d.Stream().Driver()), g.Free()))
					return f.shapes()
				}
				check.Equal(t, "the graph", shapes(open(t, "cuda:0")), c.want)
				defer cudadriver.DisableDependentLaunch()()
				check.Equal(t, "the graph with no dependent launch", shapes(open(t, "cuda:0")), full)

				watched := open(t, "cuda:1")
				g := recordGraph(watched, slices.Repeat([]graphStep{scrambleStep(settled(watched, sequence(64, 1)), 1)}, 10)...)
				check.Fails(t, g.Launch(open(t, "cuda:0").Stream().Driver()), tensor.ErrArgument, "another device")
				foreign := foreignCUDA(t, open(t, "cuda:0"))
				check.OK(t, errors.Join(g.Launch(watched.Stream().Driver()), g.Free()))
				check.Equal(t, "the graphs under a watchdog", f.shapes(), strings.Repeat("k|", 7)+"k k|k")
				var current uintptr
				foreign.call("cuCtxGetCurrent", uintptr(unsafe.Pointer(&current)))
				check.Equal(t, "the thread's context", current, check.Must(cuda.Context(open(t, "cuda:0"))))
			}, c.env...)
		})
	}
}

func TestFakeCUDAGraphCallsCanFail(t *testing.T) {
	withFakeDriver(t, func() {
		const outOfMemory, captureInvalidated, launchCall = 2, 901, 9
		d, f := open(t, "cuda"), fakeGraphs{foreignCode(t, "libcuda.so.1")}
		for _, code := range []uintptr{outOfMemory, captureInvalidated} {
			for n := range launchCall + 2 {
				x, y := settled(d, sequence(64, 1)), settled(d, sequence(64, 2))
				g, runs := recordGraph(d, scrambleStep(x, 1), fillStep(x, 64), libraryStep(y, x), scrambleStep(y, 2)), 1
				f.failAfter(n, code)
				err := g.Launch(d.Stream().Driver())
				check.Equal(t, "whether the fault happened", f.failAfter(-1, 0), n <= launchCall)
				switch {
				case n > launchCall, code == captureInvalidated && n < launchCall: // the steps ran one by one
					check.OK(t, err)
					runs++
				case code == outOfMemory:
					check.Fails(t, err, device.ErrOutOfMemory)
				}
				check.OK(t, errors.Join(g.Launch(d.Stream().Driver()), g.Free()))
				wantWords(t, y, scrambled(sequence(64, 1), runs+2))
				check.Equal(t, "the live graphs", f.live(), 0)
			}
		}

		const notSupported, edgeCall = 801, 3
		fill := fillStep(settled(d, sequence(64, 1)), 64)
		g := recordGraph(d, fill, fill)
		f.shapes()
		f.failAfter(edgeCall, notSupported)
		check.OK(t, errors.Join(g.Launch(d.Stream().Driver()), g.Launch(d.Stream().Driver()), g.Free()))
		check.Equal(t, "the graph after a refused edge", f.shapes(), "k|k")

		g = recordGraph(d, func(s driver.Stream) error {
			return s.(driver.Launcher).Launch(function(d, "scramble"), driver.Grid{}, []driver.Arg{{}, word(1)})
		})
		check.OK(t, g.Launch(d.Stream().Driver()))
		for _, err := range []error{d.Stream().Sync(), g.Launch(d.Stream().Driver()), g.Free()} {
			check.Fails(t, err, device.ErrUnavailable, "fatal")
		}
	}, hopper...)
}

func TestFakeCUDARunsAPlanWithNoAllocation(t *testing.T) {
	check.SkipUnderRace(t)
	withFakeDriver(t, func() {
		d, f := open(t, "cuda"), fakeGraphs{foreignCode(t, "libcuda.so.1")}
		x, out := check.Must(tensor.ZerosOn(d, tensor.F32, 512, 512)), check.Must(tensor.ZerosOn(d, tensor.F32, 1, 512))
		args := []*tensor.Tensor{x, check.Must(tensor.ZerosOn(d, tensor.I32, 1)), tensor.Vector(make([]float32, 512))}
		p := check.Must(plan.New(func(args []*tensor.Tensor) ([]*tensor.Tensor, error) {
			product := check.Must(ops.MatMul(args[0], args[0]))
			return []*tensor.Tensor{check.Must(ops.Add(check.Must(ops.Gather(product, args[1], 0)), args[2]))}, nil
		}, args...))
		check.Equal(t, "the allocations", testing.AllocsPerRun(50, func() { check.Must(p.Run(args, ops.Into(out))) }), 0)
		check.Equal(t, "the graph", f.shapes(), "c|w>w")
		check.OK(t, p.Close())
		check.Equal(t, "the live graphs", f.live(), 0)
	}, append(hopper, "TENON_CUBLASLT=")...)
}

// Small uploads share staging memory, which must not be written again while a held stream has yet to read it.
func TestHeldStreamHasManySmallUploads(t *testing.T) {
	eachPlatform(t, func(t *testing.T, d *device.Device) {
		s := newStream(t, d)
		release := check.Hold(t, s)
		var held []*tensor.Tensor
		for i := range uint32(200) {
			held = append(held, upload(s, sequence(1+int(i), i)))
			other := upload(d.Stream(), sequence(250, i))
			wantWords(t, other, sequence(250, i))
			other.Release()
		}
		release()
		for i, x := range held {
			wantWords(t, x, sequence(1+i, uint32(i)))
			x.Release()
		}
	})
}
