package bench

import (
	"encoding/binary"
	"errors"
	"unsafe"

	"github.com/tenon/tenon/bench/internal/workload"
	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/parallel"
	"github.com/tenon/tenon/internal/simd/gemm"
	"github.com/tenon/tenon/internal/simd/gemm/qgemm"
	"github.com/tenon/tenon/internal/simd/matrix"
	"github.com/tenon/tenon/tensor"
)

// A limit is a call that does nothing but move bytes or multiply, as fast as the machine can.
type limit struct {
	call   func() error
	amount float64 // of bytes read and written, or of multiplications and additions
}

// plainCopy moves as many bytes as the job without any kernel of Tenon's: by Go's copy on every thread, or the driver's.
func (j *job) plainCopy() (limit, error) {
	size := int(j.traffic() / 2)
	from := j.scope.Track(workload.Input{DType: "uint8", Shape: []int{size}}.Create(j.device, 0))
	to := j.scope.Track(tensor.ZerosOn(j.device, tensor.U8, size))
	if j.device != device.Host() {
		stream := j.device.Stream()
		src, srcErr := from.Storage(stream)
		dst, dstErr := to.Storage(stream)
		return limit{func() error {
			return stream.Driver().Copy(dst.Buffer.Driver(), 0, src.Buffer.Driver(), 0, size)
		}, 2 * float64(size)}, errors.Join(j.scope.Err(), srcErr, dstErr)
	}
	source, srcErr := tensor.Data[uint8](from)
	target, dstErr := tensor.Data[uint8](to)
	return limit{func() error {
		parallel.For(size, max(size/parallel.Threads()+1, 64<<10), func(lo, hi int) { copy(target[lo:hi], source[lo:hi]) })
		return nil
	}, 2 * float64(size)}, errors.Join(j.scope.Err(), srcErr, dstErr)
}

// cpuPeak multiplies and adds on every thread, with the instructions of a kernel's matrix unit if it has one.
func cpuPeak(kernel string, dt tensor.DType) limit {
	const turns = 8
	spin, count := tierSpin(dt), turns*parallel.Threads()
	for unit := range isa.Unit(isa.UnitCount) {
		if unit.Built() && kernel == "cpu/"+unit.String() {
			spin = unitSpin(unit)
		}
	}
	return limit{func() error {
		parallel.For(count, 1, func(lo, hi int) {
			for range hi - lo {
				spin()
			}
		})
		return nil
	}, 2 * float64(count) * float64(spin())}
}

const spinSteps = 1 << 14

// tierSpin returns a loop that multiplies in registers, and returns how many products it took.
func tierSpin(dt tensor.DType) func() int {
	kernels := gemm.For(isa.Best(), dt)
	return func() int {
		kernels.Spin(&gemm.Tile{Depth: spinSteps})
		return spinSteps * kernels.MR * kernels.NR
	}
}

// unitSpin is tierSpin for a matrix unit. One for int8 runs its microkernel in the first-level cache.
func unitSpin(unit isa.Unit) func() int {
	if kernels := matrix.For(unit); kernels != nil {
		return func() int {
			kernels.Spin(&matrix.Tile{Depth: spinSteps})
			return spinSteps * matrix.PerWord * kernels.BlockRows * kernels.BlockCols
		}
	}
	const rows, depth = 96 << 5, 512
	kernels := qgemm.For(unit.Tier(), unit)
	return func() int {
		memory := make([]byte, 64<<10) // large enough to start on a cache line
		zeros, sums := unsafe.Pointer(&memory[0]), unsafe.Pointer(&memory[depth*kernels.NR])
		kernels.Multiply(&qgemm.Tile{Rows: rows, Depth: depth, A: zeros, Panel: zeros, Factors: zeros, C: sums}, unsafe.Add(sums, 1<<10))
		return rows * depth * kernels.NR
	}
}

const spinSource = `
#define EIGHT(s) s s s s s s s s
__kernel void spin(__global float *out, uint rounds) {
	float k = 1 - 1e-6f * get_local_id(0), a = 1, b = 2, c = 3, d = 4;
	for (uint i = 0; i < rounds; i++) {
		EIGHT(EIGHT(a = fma(a, k, k); b = fma(b, k, k); c = fma(c, k, k); d = fma(d, k, k);))
	}
	out[get_global_id(0)] = a + b + c + d;
}`

// openCLPeak multiplies and adds float32 in registers on every compute unit.
func openCLPeak(d *device.Device, s *tensor.Scope) (limit, error) {
	const rounds, perRound = 128, 2 * 8 * 8 * 4
	program, err := d.Driver().(driver.Loader).Load(driver.Source{Name: "peak", OpenCL: spinSource})
	if err != nil {
		return limit{}, err
	}
	spin, err := program.Function("spin")
	if err != nil {
		return limit{}, err
	}
	grid := driver.Grid{Groups: [3]int{32 * d.Info().ComputeUnits}, GroupSize: [3]int{min(256, spin.MaxGroupSize())}}
	items := grid.Groups[0] * grid.GroupSize[0]
	out, err := s.Track(tensor.ZerosOn(d, tensor.F32, items)).Storage(d.Stream())
	if err != nil {
		return limit{}, err
	}
	args := []driver.Arg{{Memory: out.Buffer.Driver()}, {Value: binary.NativeEndian.AppendUint32(nil, rounds)}}
	launcher := d.Stream().Driver().(driver.Launcher)
	return limit{func() error { return launcher.Launch(spin, grid, args) }, rounds * perRound * float64(items)}, nil
}
