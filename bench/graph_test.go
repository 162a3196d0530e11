package bench

import (
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/platform/cuda"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/ops/plan"
	"github.com/tenon/tenon/tensor"
)

// smallChain returns a function of so many small ops, none of which can fuse with the next, and an argument for it.
func smallChain(b *testing.B, d *device.Device, length int) (plan.Func, []*tensor.Tensor) {
	x, err := tensor.ZerosOn(d, tensor.F32, 32, 128)
	check(b, err)
	return func(args []*tensor.Tensor) ([]*tensor.Tensor, error) {
		y := args[0]
		for i := range length {
			next, err := ops.Softmax(y, -1)
			if i > 0 {
				y.Release()
			}
			if y = next; err != nil {
				return nil, err
			}
		}
		return []*tensor.Tensor{y}, nil
	}, []*tensor.Tensor{x}
}

// BenchmarkSmallKernels times the gaps between kernels. On CUDA, "full-edges" is a plan with no dependent launch.
func BenchmarkSmallKernels(b *testing.B) {
	const kernels = 200
	eachDevice(b, func(b *testing.B, d *device.Device) {
		chain, args := smallChain(b, d, kernels)
		report := func(b *testing.B, call func() error) {
			b.ReportAllocs()
			measure(b, d, call)
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*kernels), "ns/kernel")
		}
		b.Run("eager", func(b *testing.B) {
			report(b, func() error {
				results, err := chain(args)
				if err == nil {
					results[0].Release()
				}
				return err
			})
		})
		planned := func(b *testing.B) {
			p, err := plan.New(chain, args...)
			check(b, err)
			defer p.Close()
			results, err := p.Run(args)
			check(b, err)
			run := func() error {
				_, err := p.Run(args, ops.Into(results[0]))
				return err
			}
			report(b, run)
		}
		b.Run("plan", planned)
		if d.Info().Platform == "cuda" {
			defer cuda.DisableDependentLaunch()()
			b.Run("full-edges", planned)
		}
	})
}

// BenchmarkPlanNew times plans of 500 ops whose kernels are loaded, alone and with the first run, which builds the graph.
// The ops of one plan stay apart, and those of the other fuse.
func BenchmarkPlanNew(b *testing.B) {
	eachDevice(b, func(b *testing.B, d *device.Device) {
		timeNew := func(kind string, fn plan.Func, args []*tensor.Tensor) {
			for runs, name := range []string{"new", "new-and-run"} {
				b.Run(kind+"/"+name, func(b *testing.B) {
					measure(b, d, func() error {
						p, err := plan.New(fn, args...)
						check(b, err)
						for range runs {
							results, err := p.Run(args)
							check(b, err)
							for _, result := range results {
								result.Release()
							}
						}
						return p.Close()
					})
				})
			}
		}
		chain, args := smallChain(b, d, 500)
		timeNew("apart", chain, args)

		var s tensor.Scope
		defer s.Close()
		f := formula{length: 1000, vectors: 4, scalars: 2, scratch: 2, compute: func(e *firstError, args, scratch []*tensor.Tensor) {
			for range 39 {
				adam(e, args, scratch)
			}
		}}
		args, _ = f.operands(&s, d)
		timeNew("fused", f.record, args)
	})
}
