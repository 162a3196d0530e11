package bench

import (
	"errors"
	"sync"
	"testing"

	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// BenchmarkService shares calls among 64 goroutines that have the same weights. With -cpu 1,2,4 the time
// should halve at each step, and -mutexprofile should find nothing. The row "handle" calls no op: it only makes
// a view, which is as much garbage as a result, and so shows how far Go's collector lets "new" scale.
func BenchmarkService(b *testing.B) {
	const goroutines = 64
	for _, size := range []struct {
		name          string
		rows, columns int
	}{{"small", 4, 16}, {"medium", 61, 200}, {"large", 300, 250}} {
		var shared tensor.Scope
		weight, bias := shared.Track(tensor.Zeros(tensor.F32, size.columns, size.columns)), shared.Track(tensor.Zeros(tensor.F32, size.columns))
		check(b, shared.Err())
		for _, c := range []struct {
			name string
			call func(x, y *tensor.Tensor) error
		}{
			{"into", func(x, y *tensor.Tensor) error {
				_, err := ops.Add(x, bias, ops.Into(y))
				return err
			}},
			{"new", func(x, _ *tensor.Tensor) error {
				y, err := ops.Add(x, bias)
				y.Release()
				return err
			}},
			{"handle", func(x, _ *tensor.Tensor) error {
				_, err := x.Flip(0)
				return err
			}},
			{"request", func(x, _ *tensor.Tensor) error {
				var s tensor.Scope
				defer s.Close()
				h := s.Track(ops.LayerNorm(s.Track(ops.Linear(x, weight, bias)), bias, bias, 1e-5))
				h = s.Track(ops.Softmax(s.Track(ops.Transpose(s.Track(ops.Add(h, x)))), -1))
				s.Track(ops.Sum(s.Track(ops.Slice(h, []int{1, 0}, []int{-1, -1}))))
				return s.Err()
			}},
		} {
			if c.name == "handle" && size.name != "small" {
				continue
			}
			b.Run(size.name+"/"+c.name, func(b *testing.B) {
				b.ReportAllocs()
				var group sync.WaitGroup
				var failures [goroutines]error
				for g := range goroutines {
					group.Go(func() {
						var s tensor.Scope
						defer s.Close()
						x, y := s.Track(tensor.Zeros(tensor.F32, size.rows, size.columns)), s.Track(tensor.Zeros(tensor.F32, size.rows, size.columns))
						err := s.Err()
						for i := g; i < b.N && err == nil; i += goroutines {
							err = c.call(x, y)
						}
						failures[g] = err
					})
				}
				group.Wait()
				check(b, errors.Join(failures[:]...))
			})
		}
		shared.Close()
	}
}
