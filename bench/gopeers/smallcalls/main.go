// Command smallcalls times Tenon's calls on 16 floats beside gorgonia/tensor's Add with reuse.
//
// The calls take turns in short bursts, so that all meet the same noise, and the medians are compared.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"testing"
	"time"

	gorgonia "gorgonia.org/tensor"

	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

const (
	burst     = 500
	yardstick = "gorgonia Add/reuse"
)

// A rival makes one call, and says what that should leave in its output.
type rival struct {
	name   string
	call   func() error
	output func() []float32
	want   []float32
}

// A timing is what compare.py reads for each rival.
type timing struct {
	Seconds     float64 `json:"seconds"`
	Allocations float64 `json:"allocations"`
}

func main() {
	duration := flag.Duration("time", time.Second, "how long to measure")
	asJSON := flag.Bool("json", false, "print JSON")
	flag.Parse()
	all, err := rivals()
	if err != nil {
		log.Fatal(err)
	}
	timings, err := alternate(all, *duration)
	if err != nil {
		log.Fatal(err)
	}
	if *asJSON {
		if err := json.NewEncoder(os.Stdout).Encode(timings); err != nil {
			log.Fatal(err)
		}
		return
	}
	for _, r := range all {
		t := timings[r.name]
		fmt.Printf("%-20s %6.1f ns  %.0f allocations  %.3f of gorgonia's time\n", r.name, t.Seconds*1e9, t.Allocations, t.Seconds/timings[yardstick].Seconds)
	}
}

func rivals() ([]rival, error) {
	var values, sum, window []float32
	for i := range 24 {
		values = append(values, float32(i))
		if i < 16 {
			sum = append(sum, float32(2*i+8))
		}
		if column := i % 6; column >= 1 && column <= 4 {
			window = append(window, float32(i))
		}
	}
	out, reused := make([]float32, 16), make([]float32, 16)
	wide, wideErr := tensor.FromSlice(values, 4, 6)
	a, aErr := tensor.FromSlice(values[:16], 4, 4)
	b, bErr := tensor.FromSlice(values[8:], 4, 4)
	y, yErr := tensor.FromSlice(out, 4, 4)
	dense := func(data []float32) *gorgonia.Dense {
		return gorgonia.New(gorgonia.WithShape(4, 4), gorgonia.WithBacking(data))
	}
	ga, gb, gy := dense(values[:16]), dense(values[8:]), dense(reused)

	slice := func() (*tensor.Tensor, error) { return ops.Slice(wide, []int{0, 1}, []int{4, 4}) }
	add := func() (*tensor.Tensor, error) { return ops.Add(a, b) }
	written := func() []float32 { return out }
	return []rival{
		{yardstick, func() error { return errorOf(gorgonia.Add(ga, gb, gorgonia.WithReuse(gy))) }, func() []float32 { return reused }, sum},
		{"Add/into", func() error { return errorOf(ops.Add(a, b, ops.Into(y))) }, written, sum},
		{"Slice/into", func() error { return errorOf(ops.Slice(wide, []int{0, 1}, []int{4, 4}, ops.Into(y))) }, written, window},
		{"Add/new", func() error { return released(add()) }, valuesOf(add), sum},
		{"Slice/new", func() error { return released(slice()) }, valuesOf(slice), window},
	}, errors.Join(wideErr, aErr, bErr, yErr)
}

func errorOf[T any](_ T, err error) error { return err }

func released(t *tensor.Tensor, err error) error {
	t.Release()
	return err
}

// valuesOf leaves an error for the timed call to report.
func valuesOf(call func() (*tensor.Tensor, error)) func() []float32 {
	return func() []float32 {
		t, _ := call()
		values, _ := tensor.Values[float32](t)
		return values
	}
}

func alternate(all []rival, duration time.Duration) (map[string]timing, error) {
	for _, r := range all {
		if err := r.call(); err != nil {
			return nil, fmt.Errorf("%s: %w", r.name, err)
		}
		if got := r.output(); !slices.Equal(got, r.want) {
			return nil, fmt.Errorf("%s gives %v, want %v", r.name, got, r.want)
		}
	}
	bursts := make([][]time.Duration, len(all))
	for start := time.Now(); len(bursts[0]) == 0 || time.Since(start) < duration; {
		for i, r := range all {
			begun := time.Now()
			for range burst {
				if err := r.call(); err != nil {
					return nil, fmt.Errorf("%s: %w", r.name, err)
				}
			}
			bursts[i] = append(bursts[i], time.Since(begun))
		}
	}
	timings := map[string]timing{}
	for i, r := range all {
		slices.Sort(bursts[i])
		timings[r.name] = timing{bursts[i][len(bursts[i])/2].Seconds() / burst, testing.AllocsPerRun(burst, func() { _ = r.call() })}
	}
	return timings, nil
}
