package collective_test

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"math"
	"testing"

	"github.com/tenon/tenon/collective"
	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

var huge = flag.Bool("huge", false, "try tensors of more than 2³¹ elements")

var combine = map[collective.Reduction]func(a, b *tensor.Tensor, opts ...ops.Option) (*tensor.Tensor, error){
	collective.Sum: ops.Add, collective.Max: ops.Maximum, collective.Min: ops.Minimum,
}

// sample returns a rank's host tensor. Integers span their range. Floats are whole, so that their sums are exact, or else special.
func sample(rank int, dt tensor.DType, shape ...int) *tensor.Tensor {
	count := check.Must(tensor.Spec(device.Host(), dt, shape...)).Len()
	hash := func(i int) uint32 { return uint32(i+1) * uint32(i+7+1000*rank) * 2654435761 }
	if !(tensor.FloatTypes | tensor.ComplexTypes).Has(dt) {
		data := make([]byte, count/dt.BlockLen()*dt.Size())
		for i := range data {
			if data[i] = byte(hash(i) >> 24); dt == tensor.Bool {
				data[i] &= 1
			}
		}
		return check.Must(tensor.FromBytes(dt, data, shape...))
	}
	part := map[tensor.DType]tensor.DType{tensor.C64: tensor.F32, tensor.C128: tensor.F64}[dt]
	if part != 0 {
		return check.Must(tensor.FromBytes(dt, check.Must(sample(rank, part, 2*count).Bytes()), shape...))
	}
	values := make([]float32, count)
	for i := range values {
		values[i] = float32(hash(i)>>26) - 32
	}
	if count > 8 {
		values[rank], values[count-1-rank] = float32(math.NaN()), float32(math.Inf(rank-1))
	}
	return check.Must(ops.Cast(check.Must(tensor.FromSlice(values, shape...)), dt))
}

// reduced returns what one process makes of all ranks' samples.
func reduced(ranks int, how collective.Reduction, dt tensor.DType, shape ...int) *tensor.Tensor {
	op := combine[how]
	if dt == tensor.Bool {
		if op = ops.Or; how == collective.Min {
			op = ops.And
		}
	}
	total := sample(0, dt, shape...)
	for rank := 1; rank < ranks; rank++ {
		total = check.Must(op(total, sample(rank, dt, shape...)))
	}
	return total
}

func partOf(g *collective.Group, x *tensor.Tensor, rank int) *tensor.Tensor {
	rows := x.Dim(0) / g.Size()
	return check.Must(x.Narrow(0, rank*rows, rows))
}

// same wants equal dtypes, shapes and bits, but for those of a NaN.
func same(t *testing.T, what string, got, want *tensor.Tensor) {
	t.Helper()
	check.Equal(t, what+": the dtype", got.DType(), want.DType())
	check.Shape(t, got, want.Shape()...)
	got = check.Must(got.To(device.Host()))
	if !bytes.Equal(check.Must(got.Bytes()), check.Must(want.Bytes())) && (got.Len() > 999 || fmt.Sprintf("%+v", got) != fmt.Sprintf("%+v", want)) {
		t.Errorf("%s is\n%v, want\n%v", what, got, want)
	}
}

func TestRanksReduceEveryDType(t *testing.T) {
	eachDevice(t, func(t *testing.T, g *collective.Group, d *device.Device) {
		for _, dt := range tensor.AllTypes.List() {
			for how := collective.Sum; how <= collective.Min; how++ {
				x := check.Must(sample(g.Rank(), dt, 6, 23).To(d))
				got, err := g.AllReduce(t.Context(), x, how)
				if dt == tensor.Bool && how == collective.Sum || tensor.ComplexTypes.Has(dt) && how != collective.Sum {
					check.Fails(t, err, tensor.ErrArgument, dt.String())
					continue
				}
				check.OK(t, err)
				check.Equal(t, "the device", got.Device(), d)
				want := reduced(g.Size(), how, dt, 6, 23)
				same(t, fmt.Sprint(how, " of ", dt), got, want)
				same(t, fmt.Sprint("a part of ", how, " of ", dt), check.Must(g.ReduceScatter(context.Background(), x, how)), partOf(g, want, g.Rank()))
				same(t, "x", x, sample(g.Rank(), dt, 6, 23))
			}
		}
	})
}

func TestRanksSumHalvesInFloat32(t *testing.T) {
	x := tensor.ScalarOf(tensor.BF16, []float64{256, 1, 1}[world.Rank()%3])
	got := check.Must(world.AllReduce(t.Context(), x, collective.Sum))
	if want := []float64{256, 256, 258}; world.Size() <= len(want) {
		check.Values(t, got, tensor.NewBFloat16(want[world.Size()-1]))
	}
}

func TestRanksMoveEveryKindOfDType(t *testing.T) {
	eachDevice(t, func(t *testing.T, g *collective.Group, d *device.Device) {
		for _, dt := range []tensor.DType{tensor.Bool, tensor.BF16, tensor.C128, tensor.F8E4M3, tensor.Q8_0, tensor.MXFP4} {
			for _, shape := range [][]int{{3, 64}, {32}, {0, 32}} {
				x := check.Must(sample(g.Rank(), dt, shape...).To(d))
				all := check.Must(g.AllGather(t.Context(), x))
				for rank := range g.Size() {
					same(t, fmt.Sprint("a part of ", dt), partOf(g, all, rank), sample(rank, dt, shape...))
				}
				root := g.Size() - 1
				if g.Rank() != root {
					x = check.Must(tensor.Spec(d, dt, shape...))
				}
				same(t, fmt.Sprint("a broadcast of ", dt), check.Must(g.Broadcast(t.Context(), x, root)), sample(root, dt, shape...))
			}
		}
	})
}

// collectives returns each collective, and what it makes of samples of a shape.
func collectives(g *collective.Group, dt tensor.DType, shape ...int) (calls []func(*tensor.Tensor, ...ops.Option) (*tensor.Tensor, error), wants []*tensor.Tensor) {
	ctx, total := context.Background(), reduced(g.Size(), collective.Sum, dt, shape...)
	var parts []*tensor.Tensor
	for rank := range g.Size() {
		parts = append(parts, sample(rank, dt, shape...))
	}
	calls = append(calls,
		func(x *tensor.Tensor, o ...ops.Option) (*tensor.Tensor, error) {
			return g.AllReduce(ctx, x, collective.Sum, o...)
		},
		func(x *tensor.Tensor, o ...ops.Option) (*tensor.Tensor, error) {
			return g.ReduceScatter(ctx, x, collective.Sum, o...)
		},
		func(x *tensor.Tensor, o ...ops.Option) (*tensor.Tensor, error) { return g.AllGather(ctx, x, o...) },
		func(x *tensor.Tensor, o ...ops.Option) (*tensor.Tensor, error) { return g.Broadcast(ctx, x, 0, o...) })
	return calls, []*tensor.Tensor{total, partOf(g, total, g.Rank()), check.Must(ops.Concat(parts, 0)), parts[0]}
}

func TestRanksTakeAnyViewsAndOverlaps(t *testing.T) {
	layouts := []func(storage *tensor.Tensor, rows int) *tensor.Tensor{
		func(s *tensor.Tensor, rows int) *tensor.Tensor { return check.Must(s.Narrow(0, 0, rows)) },
		func(s *tensor.Tensor, rows int) *tensor.Tensor { return check.Must(s.Narrow(0, 1, rows)) },
		func(s *tensor.Tensor, rows int) *tensor.Tensor {
			return check.Must(check.Must(s.Narrow(0, 0, rows)).Flip(0, 1))
		},
	}
	eachDevice(t, func(t *testing.T, g *collective.Group, d *device.Device) {
		calls, wants := collectives(g, tensor.I32, 6, 5)
		for i, call := range calls {
			for n := range len(layouts) * len(layouts) {
				// The ranks need not have the same layouts.
				from, to := (n+g.Rank())%len(layouts), n/len(layouts)
				storage := check.Must(tensor.ZerosOn(d, tensor.I32, 6*g.Size()+1, 5))
				x, dst := layouts[from](storage, 6), layouts[to](storage, wants[i].Dim(0))
				check.Must(ops.Copy(check.Must(sample(g.Rank(), tensor.I32, 6, 5).To(d)), ops.Into(x)))
				check.Equal(t, "the result", check.Must(call(x, ops.Into(dst))), dst)
				same(t, fmt.Sprintf("collective %d from layout %d to %d", i, from, to), dst, wants[i])
			}
		}
	})
}

// The tensors take several of MPI's pieces, the last of them short.
func TestRanksMoveLargeTensors(t *testing.T) {
	eachDevice(t, func(t *testing.T, g *collective.Group, d *device.Device) {
		if d.Info().Platform == "fake" {
			return
		}
		calls, wants := collectives(g, tensor.I64, 6, 350_001)
		x := check.Must(sample(g.Rank(), tensor.I64, 6, 350_001).To(d))
		for i, call := range calls {
			same(t, fmt.Sprint("collective ", i), check.Must(call(x)), wants[i])
		}
	})
}

func TestRanksCountPast31Bits(t *testing.T) {
	if !*huge {
		t.Skip("it needs -huge, under mpirun")
	}
	eachDevice(t, func(t *testing.T, g *collective.Group, d *device.Device) {
		if d.Info().Platform == "fake" {
			return
		}
		const count = min(1<<31+8, math.MaxInt)
		last := func(x *tensor.Tensor) *tensor.Tensor { return check.Must(x.Narrow(0, x.Len()-2, 2)) }
		x := check.Must(tensor.ZerosOn(d, tensor.I8, count))
		check.Must(ops.Copy(check.Must(tensor.Vector([]int8{int8(g.Rank() + 1), int8(-g.Rank() - 1)}).To(d)), ops.Into(last(x))))
		ranks := int8(g.Size())
		all := check.Must(g.AllGather(t.Context(), x))
		check.Values(t, last(all), ranks, -ranks)
		check.Values(t, last(check.Must(g.ReduceScatter(t.Context(), all, collective.Max))), int8(g.Rank()+1), int8(-g.Rank()-1))
		check.Values(t, last(check.Must(g.Broadcast(t.Context(), x, g.Size()-1))), ranks, -ranks)
		check.Values(t, last(check.Must(g.AllReduce(t.Context(), x, collective.Max, ops.Into(x)))), ranks, -1)
	})
}

// Each rank uses its streams in another order, and one stream is held until all the calls have been made.
func TestRanksAreOrderedWithStreams(t *testing.T) {
	eachDevice(t, func(t *testing.T, g *collective.Group, d *device.Device) {
		if d.Info().Platform == "fake" {
			return // it goes by way of the host, and so waits for its streams
		}
		streams := []*device.Stream{check.Must(d.NewStream()), check.Must(d.NewStream())}
		one, x := tensor.Scalar[float32](1), check.Must(tensor.ZerosOn(d, tensor.F32, 2))
		check.Must(g.AllReduce(t.Context(), x, collective.Sum)) // NCCL connects in the first call
		release := check.Hold(t, streams[0])
		var want float32
		var maxima []*tensor.Tensor
		for i := range 4 {
			own, other := ops.On(streams[(i+g.Rank())%2]), ops.On(streams[(i+g.Rank()+1)%2])
			ctx, cancel := context.WithCancel(t.Context())
			check.Must(ops.Add(x, one, ops.Into(x), other))
			check.Must(g.AllReduce(ctx, x, collective.Sum, ops.Into(x), own))
			unrelated := check.Must(tensor.Vector([]int32{int32(i + g.Rank())}).To(d))
			maxima = append(maxima, check.Must(g.AllReduce(ctx, unrelated, collective.Max, other)))
			unrelated.Release()
			cancel()
			want = (want + 1) * float32(g.Size())
		}
		release()
		check.Values(t, x, want, want)
		for i, got := range maxima {
			check.Values(t, got, int32(i+g.Size()-1))
		}
		for _, s := range streams {
			check.OK(t, s.Close())
		}
	})
}

// Freeing device memory waits for the whole GPU, and so for kernels that wait for other ranks.
func TestRanksFreeMemoryBetweenLaunches(t *testing.T) {
	eachDevice(t, func(t *testing.T, g *collective.Group, d *device.Device) {
		inUse := d.Stats().InUse
		for i := range 6 {
			x := check.Must(sample(g.Rank(), tensor.I16, 1000).To(d))
			first := check.Must(g.AllReduce(t.Context(), x, collective.Sum))
			check.Must(tensor.ZerosOn(d, tensor.U8, (i+1)<<20)).Release()
			if i%g.Size() == g.Rank() {
				check.OK(t, d.Trim())
			}
			second := check.Must(g.AllReduce(t.Context(), x, collective.Min))
			x.Release()
			same(t, "the sum", first, reduced(g.Size(), collective.Sum, tensor.I16, 1000))
			same(t, "the minimum", second, reduced(g.Size(), collective.Min, tensor.I16, 1000))
			first.Release()
			second.Release()
		}
		if grown := d.Stats().InUse - inUse; grown > 0 {
			t.Errorf("%d bytes were not released", grown)
		}
	})
}

// BenchmarkAllReduce is for running under mpirun, with -benchtime set to a count so that the ranks agree on it.
func BenchmarkAllReduce(b *testing.B) {
	for _, name := range []string{"cpu", "cuda"} {
		b.Run(name, func(b *testing.B) {
			g, d := openGroup(b, name)
			defer g.Close()
			for _, size := range []int{4, 4 << 20, 64 << 20} {
				x := check.Must(sample(g.Rank(), tensor.F32, size/4).To(d))
				check.Must(g.AllReduce(b.Context(), x, collective.Sum, ops.Into(x)))
				b.Run(fmt.Sprint(size), func(b *testing.B) {
					b.SetBytes(int64(size))
					check.OK(b, d.Stream().Sync())
					check.OK(b, g.Barrier(b.Context()))
					b.ResetTimer()
					for range b.N {
						check.Must(g.AllReduce(b.Context(), x, collective.Sum, ops.Into(x)))
					}
					check.OK(b, d.Stream().Sync())
				})
			}
		})
	}
}
