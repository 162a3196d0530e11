package main

import (
	"fmt"
	"math"
	"runtime"
	"unsafe"

	"github.com/tenon/tenon/bench/internal/workload"
	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/ops"
	_ "github.com/tenon/tenon/ops/cuda"
	"github.com/tenon/tenon/tensor"
)

// A way runs a row once, and returns its first output in row-major order, valid until the next call.
// One on a GPU returns it only while its problem is checking. It panics if the peer fails.
type way func() []byte

// peers holds, for each class of device and each peer, the makers of its ways to run a row. A maker may panic too.
var peers = map[string]map[string]func(*problem) []func() way{
	"cpu": {"gonum": gonumWays, "gorgonia": gorgoniaWays, "gomlx": gomlxWays},
	"gpu": {"gomlx": gomlxWays},
}

// A problem is a row with its inputs and Tenon's result, which the benchmark checks against the reference kernel.
type problem struct {
	workload.Row
	inputs   []*tensor.Tensor
	data     [][]byte
	want     *tensor.Tensor
	ways     map[string][]way
	checking bool
	cleanups []func()
}

func (p *problem) prepare(row workload.Row) (_ reply, err error) {
	defer catch(&err)
	for _, cleanup := range p.cleanups {
		cleanup()
	}
	*p = problem{Row: row, ways: map[string][]way{}, checking: true}
	d := device.Host()
	if row.On == "gpu" {
		d = must(device.Open("cuda"))
	}
	for i, in := range row.Inputs {
		p.inputs = append(p.inputs, must(in.Create(d, i)))
		p.cleanups = append(p.cleanups, p.inputs[i].Release)
		p.data = append(p.data, must(p.inputs[i].Bytes()))
	}
	p.want = must(ops.Call(row.Op, p.inputs, row.Attrs))[0]
	p.cleanups = append(p.cleanups, p.want.Release)
	answer := reply{Ways: map[string]int{}, Faults: map[string]string{}}
	for name, makers := range peers[row.On] {
		for _, maker := range makers(p) {
			if call, err := p.try(maker); err != nil {
				answer.Faults[name] = fmt.Sprintf("%.200s", err)
			} else {
				p.ways[name] = append(p.ways[name], call)
			}
		}
		if count := len(p.ways[name]); count > 0 {
			answer.Ways[name] = count
			delete(answer.Faults, name)
		}
	}
	p.checking = false
	runtime.GC() // so that no collector runs during another side's turn
	return answer, nil
}

// try returns a way if its result is right.
func (p *problem) try(maker func() way) (call way, err error) {
	defer catch(&err)
	call = maker()
	var s tensor.Scope
	defer s.Close()
	result := s.Track(tensor.FromBytes(p.want.DType(), call(), p.want.Shape()...))
	got := s.Track(ops.Cast(s.Track(result.To(p.want.Device())), tensor.F64))
	want := s.Track(ops.Cast(p.want, tensor.F64))
	largest := func(t *tensor.Tensor) float64 {
		value, _ := tensor.Item[float64](s.Track(ops.Max(s.Track(ops.Abs(t)))))
		return value
	}
	tolerance := map[tensor.DType]float64{tensor.F16: 0x1p-7, tensor.BF16: 0x1p-5, tensor.F32: 1e-3, tensor.F64: 1e-9}[p.want.DType()]
	off, scale := largest(s.Track(ops.Sub(got, want))), largest(want)
	if s.Err() == nil && (off > tolerance*scale || math.IsNaN(off)) {
		return nil, fmt.Errorf("wrong by %.3g in values up to %.3g", off, scale)
	}
	return call, s.Err()
}

// A run is the elements that a Slice or StridedSlice takes along an axis, from the lowest to the highest.
type run struct {
	start, end, step int
	reversed         bool
}

func (p *problem) runs() (runs []run) {
	for axis, dim := range p.inputs[0].Shape() {
		start, step := p.Inputs[1].Values[axis], 1
		if p.Op == "StridedSlice" {
			step = p.Inputs[3].Values[axis]
		}
		if start < 0 {
			start += dim
		}
		last := start + (p.want.Dim(axis)-1)*step
		runs = append(runs, run{min(start, last), max(start, last) + 1, max(step, -step), step < 0})
	}
	return runs
}

// list returns an attribute that is a list, or else its default.
func (p *problem) list(name string, absent ...int) []int {
	if values := workload.List(p.Attrs, name); values != nil {
		return values
	}
	return absent
}

func (p *problem) axis() int { return workload.Axis(p.Attrs, p.inputs[0].Rank()) }

func (p *problem) reducedAxes() []int {
	return p.list("axes", []int{0, 1, 2, 3, 4, 5, 6, 7}[:p.inputs[0].Rank()]...)
}

func (p *problem) permutation() []int {
	return p.list("perm", []int{7, 6, 5, 4, 3, 2, 1, 0}[8-p.inputs[0].Rank():]...)
}

// as reinterprets memory.
func as[To, From any](values []From) []To {
	var from From
	var to To
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(values))), uintptr(len(values))*unsafe.Sizeof(from)/unsafe.Sizeof(to))
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// catch turns a panic into an error: the peers report by both.
func catch(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
}
