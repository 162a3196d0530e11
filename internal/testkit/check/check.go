// Package check has the small assertions that Tenon's tests share.
package check

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/tensor"
)

// Must returns v. It panics on an error, which fails the test with the line that made the call.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// OK stops the test on an error.
func OK(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// ErrOf drops a call's result.
func ErrOf[T any](_ T, err error) error { return err }

// Fails wants an error that matches kind and holds all the phrases.
func Fails(t testing.TB, err, kind error, phrases ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Errorf("the error is %q, want one that matches %q", fmt.Sprint(err), kind)
		return
	}
	Contains(t, err.Error(), phrases...)
}

// Contains wants text to hold all the phrases.
func Contains(t testing.TB, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("want %q in:\n%s", phrase, text)
		}
	}
}

// Equal wants got to be want.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %+v, want %+v", what, got, want)
	}
}

// AllocatesUnder wants fewer than limit bytes to be allocated until its result is called.
func AllocatesUnder(t testing.TB, limit uint64) (stop func()) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	return func() {
		t.Helper()
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; used >= limit {
			t.Errorf("%d bytes were allocated, want under %d", used, limit)
		}
	}
}

// Tensors wants the same names in both maps, with the same dtypes, shapes and bytes.
func Tensors(t testing.TB, got, want map[string]*tensor.Tensor) {
	t.Helper()
	Equal(t, "the number of tensors", len(got), len(want))
	for name, w := range want {
		if g := got[name]; g.DType() != w.DType() || !slices.Equal(g.Shape(), w.Shape()) || !slices.Equal(Must(g.Bytes()), Must(w.Bytes())) {
			t.Errorf("tensor %q is %+v, want %+v", name, g, w)
		}
	}
}

// Values wants x to hold exactly these values, in row-major order.
func Values[T tensor.Element](t testing.TB, x *tensor.Tensor, want ...T) {
	t.Helper()
	if got, err := tensor.Values[T](x); err != nil || !slices.Equal(got, want) {
		t.Errorf("the values are %v (error: %v), want %v", got, err, want)
	}
}

// Shape wants x to have a shape.
func Shape(t testing.TB, x *tensor.Tensor, want ...int) {
	t.Helper()
	if !slices.Equal(x.Shape(), want) {
		t.Errorf("the shape is %v, want %v", x.Shape(), want)
	}
}

// Hold stops s until the result is called, or the test ends.
func Hold(t testing.TB, s *device.Stream) (release func()) {
	t.Helper()
	released := make(chan struct{})
	OK(t, s.Callback(func() { <-released }))
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	return release
}

// Iota returns a host tensor that counts from 0.
func Iota[T int8 | uint8 | int32 | int64 | float32 | float64](shape ...int) *tensor.Tensor {
	x := Must(tensor.Zeros(tensor.DTypeOf[T](), shape...))
	for i, data := 0, Must(tensor.Data[T](x)); i < len(data); i++ {
		data[i] = T(i)
	}
	return x
}
