package plan_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/ops/plan"
	"github.com/tenon/tenon/profile"
	"github.com/tenon/tenon/tensor"
)

func TestEachMistakeSaysWhatToDo(t *testing.T) {
	state, weights := tensor.Vector([]int64{0, 0}), tensor.Vector([]int64{1, 1})
	var kept *tensor.Tensor
	p := newPlan(t, func(s *tensor.Scope, args tensors) tensors {
		x := args[0]
		kept = check.Must(ops.Add(x, weights))
		for advice, errs := range map[string][]error{
			"read Run's result": {
				check.ErrOf(tensor.Values[int64](x)), check.ErrOf(tensor.Data[int64](kept)), check.ErrOf(x.Bytes()),
				check.ErrOf(x.Storage(x.Device().Stream())),
			},
			"make a plan for each":      {check.ErrOf(ops.Call("Slice", tensors{state, vector[int64](device.Host(), 0), s.Track(x.Narrow(0, 0, 1))}, nil))},
			"pass state as an argument": {check.ErrOf(ops.Add(x, x, ops.Into(state)))},
			"close the plan first":      {check.ErrOf(ops.Neg(state, ops.Into(weights))), check.ErrOf(ops.Neg(state, ops.Into(s.Track(weights.Flip()))))},
			"stand-in of another plan": {check.ErrOf(plan.New(func(inner tensors) (tensors, error) {
				return nil, check.ErrOf(ops.Add(inner[0], x))
			}, x))},
		} {
			for _, err := range errs {
				check.Fails(t, err, tensor.ErrArgument, advice)
			}
		}
		check.Equal(t, "a stand-in's text", fmt.Sprint(x), "<stand-in int64[2] on cpu>")
		return tensors{kept}
	}, state)
	for _, err := range []error{
		check.ErrOf(ops.Neg(kept)), check.ErrOf(ops.Neg(state, ops.Into(kept))), check.ErrOf(kept.Flip()), check.ErrOf(kept.To(device.Host())),
		check.ErrOf(p.Run(tensors{kept})), check.ErrOf(plan.Zeros(kept, tensor.F32)),
	} {
		check.Fails(t, err, tensor.ErrArgument, "after plan.New returned")
	}
	writer := newPlan(t, func(s *tensor.Scope, args tensors) tensors { s.Track(ops.Neg(args[0], ops.Into(args[0]))); return nil }, state)
	check.Fails(t, check.ErrOf(writer.Run(tensors{weights})), tensor.ErrArgument, "constant of a plan")
	check.Fails(t, check.ErrOf(p.Run(tensors{state}, ops.Into(weights))), tensor.ErrArgument, "constant of a plan")
	check.Values[int64](t, check.Must(p.Run(tensors{state}))[0], 1, 1)

	check.OK(t, p.Close())
	check.Must(writer.Run(tensors{weights}))
	check.Values[int64](t, weights, -1, -1)
	check.Fails(t, check.ErrOf(p.Run(tensors{state})), device.ErrClosed)
}

func TestAFailedNewLetsGoOfItsConstants(t *testing.T) {
	weights, failure := tensor.Vector([]float32{1}), errors.New("no")
	for _, fail := range []func() error{func() error { return failure }, func() error { panic(failure) }} {
		func() {
			defer func() { _ = recover() }()
			check.Fails(t, check.ErrOf(plan.New(func(args tensors) (tensors, error) {
				check.Must(ops.Add(args[0], weights))
				return nil, fail()
			}, weights)), failure)
		}()
		check.Must(ops.Neg(weights, ops.Into(weights)))
	}
}

func TestBadCalls(t *testing.T) {
	d, _ := fake.New(t, fake.Full)
	x, released := tensor.Vector([]float32{1, 2}), tensor.Vector([]float32{1, 2})
	released.Release()
	p := newPlan(t, func(s *tensor.Scope, args tensors) tensors { return tensors{s.Track(ops.Neg(args[0])), args[0]} }, x)
	returning := func(result *tensor.Tensor) plan.Func {
		return func(tensors) (tensors, error) { return tensors{result}, nil }
	}
	for phrase, err := range map[string]error{
		"got 0 arguments, want 1":    check.ErrOf(p.Run(nil)),
		"argument 0 is nil":          check.ErrOf(p.Run(tensors{nil})),
		"is float32[1] on cpu, want": check.ErrOf(p.Run(tensors{tensor.Vector([]float32{1})})),
		"is float64[2]":              check.ErrOf(p.Run(tensors{tensor.Vector([]float64{1, 2})})),
		"on " + d.Name():             check.ErrOf(p.Run(tensors{vector[float32](d, 1, 2)})),
		"has 1 destinations, want 2": check.ErrOf(p.Run(tensors{x}, ops.Into(x))),
		"results 0 and 1 overlap":    check.ErrOf(p.Run(tensors{x}, ops.Into(x, x))),
		"broadcast view":             check.ErrOf(p.Run(tensors{x}, ops.Into(x, check.Must(tensor.Scalar[float32](0).BroadcastTo(2))))),
		"a device that the plan":     check.ErrOf(p.Run(tensors{x}, ops.On(d.Stream()))),
		"stream from NewStream":      check.ErrOf(p.Run(tensors{x}, ops.Deferred())),
		"Into, On and Deferred":      check.ErrOf(p.Run(tensors{x}, ops.Strict())),
		"not from New":               check.ErrOf(new(plan.Plan).Run(nil)),
		"the function is nil":        check.ErrOf(plan.New(nil)),
		"result 0 is nil":            check.ErrOf(plan.New(returning(nil))),
	} {
		check.Fails(t, err, tensor.ErrArgument, phrase)
	}
	check.Fails(t, check.ErrOf(p.Run(tensors{released})), tensor.ErrReleased)
	check.Fails(t, check.ErrOf(plan.New(returning(released))), tensor.ErrReleased)
}

func TestOnlyArgumentsAreLive(t *testing.T) {
	gputest.On(t, everywhere, func(t *testing.T, d *device.Device) {
		table, offset := check.Must(check.Iota[float32](4, 2).To(d)), []float32{100}
		arguments := func(scale float32, row int64) tensors {
			return tensors{tensor.Scalar(scale), tensor.Vector([]int64{row, 0}), vector(d, row)}
		}
		p := newPlan(t, func(s *tensor.Scope, args tensors) tensors {
			rows := s.Track(ops.Add(s.Track(ops.SliceAt(table, args[1], []int{1, 2})), s.Track(ops.Gather(table, args[2], 0))))
			return tensors{s.Track(ops.Add(s.Track(ops.Mul(rows, args[0])), tensor.Vector(offset)))}
		}, arguments(0, 0)...)
		offset[0] = -1
		table.Release()
		same := arguments(0, 0)
		for i := range 4 {
			fresh := arguments(float32(i), int64(i))
			for j := range same {
				check.Must(ops.Copy(fresh[j], ops.Into(same[j])))
			}
			for _, args := range []tensors{fresh, same} {
				check.Values(t, check.Must(p.Run(args))[0], float32(100+4*i*i), float32(100+(4*i+2)*i))
			}
		}
	})
}

func TestResultsAreNewAndZerosAreZeroAtEachRun(t *testing.T) {
	gputest.On(t, everywhere, func(t *testing.T, d *device.Device) {
		x, constant := vector[int32](d, 1, 2), vector[int32](d, 7, 8)
		p := newPlan(t, func(s *tensor.Scope, args tensors) tensors {
			sum := s.Track(plan.Zeros(args[0], tensor.I32, 2))
			s.Track(ops.Add(sum, args[0], ops.Into(sum)))
			empty := s.Track(plan.Zeros(s.Track(args[0].Narrow(0, 0, 0)), tensor.I32, 0))
			return tensors{sum, sum, args[0], constant, s.Track(ops.Neg(empty, ops.Into(empty)))}
		}, x)
		for range 3 {
			results := check.Must(p.Run(tensors{x}))
			for i, want := range [][]int32{{1, 2}, {1, 2}, {1, 2}, {7, 8}, {}} {
				check.Values(t, results[i], want...)
				check.Must(ops.Neg(results[i], ops.Into(results[i])))
			}
		}
	})
}

func TestArgumentsThatCannotBeReshapedAreCopied(t *testing.T) {
	gputest.On(t, everywhere, func(t *testing.T, d *device.Device) {
		whole := check.Must(check.Iota[int32](2, 3).To(d))
		x := check.Must(whole.Permute(1, 0))
		p := newPlan(t, func(s *tensor.Scope, args tensors) tensors {
			middle := s.Track(s.Track(args[0].Reshape(6)).Narrow(0, 1, 3))
			return tensors{s.Track(s.Track(ops.Neg(middle, ops.Into(middle))).Reshape(3, 1)), s.Track(s.Track(ops.Neg(args[1])).Reshape(2, 3))}
		}, x, x)
		dst := check.Must(check.Must(tensor.ZerosOn(d, tensor.I32, 3, 2)).Permute(1, 0))
		results := check.Must(p.Run(tensors{x, check.Must(check.Iota[int32](3, 2).To(d))}, ops.Into(check.Must(tensor.Zeros(tensor.I32, 3, 1)), dst)))
		check.Values[int32](t, results[0], -3, -1, -4)
		check.Values[int32](t, dst, 0, -1, -2, -3, -4, -5)
		check.Values[int32](t, whole, 0, -1, 2, -3, -4, 5)
		check.Fails(t, check.ErrOf(p.Run(tensors{x, x})), tensor.ErrArgument, "pass a dense tensor")
	})
}

func TestBadDataGivesTheEagerError(t *testing.T) {
	gputest.On(t, everywhere, func(t *testing.T, d *device.Device) {
		table := vector[float32](d, 5, 6, 7)
		body := func(s *tensor.Scope, args tensors) tensors {
			s.Track(ops.Gather(table, s.Track(ops.Mul(args[0], tensor.Scalar[int64](100))), 0)) // dropped
			y := s.Track(ops.Gather(table, args[0], 0))
			s.Track(ops.Add(args[0], tensor.Scalar[int64](1), ops.Into(args[0])))
			return tensors{y}
		}
		stream := check.Must(d.NewStream())
		defer func() { check.OK(t, stream.Close()) }()
		for _, at := range []*device.Device{d, device.Host()} {
			position := vector[int64](at, 1)
			p := newPlan(t, body, position)
			check.Values[float32](t, check.Must(p.Run(tensors{position}))[0], 6)
			check.Values[float32](t, check.Must(p.Run(tensors{position}))[0], 7)
			err := check.ErrOf(p.Run(tensors{position}))
			check.Fails(t, err, tensor.ErrArgument)
			check.Equal(t, "the error", err.Error(), check.ErrOf(ops.Gather(table, vector[int64](at, 3), 0)).Error())
			check.Values[float32](t, check.Must(p.Run(tensors{vector[int64](at, 0)}))[0], 5)

			err = check.ErrOf(p.Run(tensors{vector[int64](at, 9)}, ops.On(stream), ops.Deferred()))
			if at == d && !strings.HasPrefix(d.Name(), fake.Bare) && !strings.HasPrefix(d.Name(), fake.Full) {
				check.OK(t, err)
			}
			check.Fails(t, errors.Join(err, stream.Sync()), tensor.ErrArgument, "Gather")
		}
	})
}

type scaleParams struct {
	By []int `attr:"by"`
}

var scale = dispatch.Define(dispatch.Definition[scaleParams]{
	Name:    "test.Scale",
	Inputs:  []dispatch.Argument{{Name: "x", Type: "T"}},
	Outputs: []dispatch.Argument{{Name: "y", Type: "T"}},
	Types:   dispatch.Types{"T": tensor.SetOf(tensor.I32)},
	Check: func(c *dispatch.Check, _ *scaleParams) error {
		c.AddOutput(c.Input(0).Shape()...)
		return nil
	},
})

func TestAnotherModulesKernelIsPreparedOnce(t *testing.T) {
	registry, prepared := dispatch.NewRegistry(), 0
	dispatch.RegisterIn(registry, scale, dispatch.Kernel[scaleParams]{
		Name: "reference", Platform: "cpu",
		Prepare: func(_ *dispatch.Call, p *scaleParams) (func(*dispatch.Call) error, error) {
			prepared++
			return func(c *dispatch.Call) error {
				scratch := dispatch.Data[int32](check.Must(c.Scratch(tensor.I32, c.Input(0).Len())))
				for i, x := range dispatch.Data[int32](c.Input(0)) {
					scratch[i] = x * int32(p.By[0])
				}
				copy(dispatch.Data[int32](c.Output(0)), scratch)
				return nil
			}, nil
		},
	})
	gputest.On(t, everywhere, func(t *testing.T, d *device.Device) {
		prepared = 0
		fallbacks := registry.Counts().Fallbacks
		p := newPlan(t, func(s *tensor.Scope, args tensors) tensors {
			for by := range 2 {
				args = s.TrackAll(ops.Call("test.Scale", args, map[string]any{"by": []int{2 + by}}, dispatch.Using(registry)))
			}
			return args
		}, vector[int32](d, 0, 0))
		for i := range int32(3) {
			check.Values(t, check.Must(p.Run(tensors{vector(d, i, 1)}))[0], 6*i, 6)
		}
		check.Equal(t, "the preparations", prepared, 2)
		if d != device.Host() {
			check.Equal(t, "the fallbacks", registry.Counts().Fallbacks-fallbacks, 6)
			check.Contains(t, p.String(), "fallback from "+d.Name(), "transfer from cpu to "+d.Name())
		}
	})
}

// softmaxes is a function whose steps cannot be fused.
func softmaxes(n int) func(*tensor.Scope, tensors) tensors {
	return func(s *tensor.Scope, args tensors) tensors {
		x := args[0]
		for i := range n {
			x = s.Track(ops.Softmax(x, i%2))
		}
		return tensors{x}
	}
}

func TestStringAndProfileShowEachStep(t *testing.T) {
	gputest.On(t, native, func(t *testing.T, d *device.Device) {
		x := check.Must(check.Iota[float32](16, 16).To(d))
		p := newPlan(t, softmaxes(10), x)
		check.Equal(t, "the steps", strings.Count(p.String(), "= Softmax("), 10)
		check.Contains(t, p.String(), "result0 float32[16 16] = Softmax(t9): kernel ", "10 launches", " 2048 bytes of workspace")
		check.Must(p.Run(tensors{x}))
		recording := profile.Start(nil)
		check.Must(p.Run(tensors{x}))
		calls := 0
		for _, row := range check.Must(recording.Stop()).Rows {
			calls += int(row.Calls)
		}
		check.Equal(t, "the calls in the profile", calls, 10)
	})
}
