package ops_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

// filled returns a dense tensor that holds one value.
func (g target) filled(dt tensor.DType, value float64, shape ...int) *tensor.Tensor {
	return check.Must(ops.Fill(tensor.ScalarOf(dt, value), shape, ops.On(g.device.Stream())))
}

func float64s(x *tensor.Tensor) []float64 {
	return check.Must(tensor.Values[float64](check.Must(ops.Cast(check.Must(x.To(device.Host())), tensor.F64))))
}

// Equal terms round the same way again and again, so a running total's error grows with their number:
// to 1e-2 of a million, or to 4e-5 if it adds them up in blocks of 256.
func TestLongSumsOfProducts(t *testing.T) {
	const term, bound = float64(float32(0.1)), 256 * 0x1p-24
	eachTarget(t, func(t *testing.T, g target) {
		side := 1024
		if g.name == "reference" || testing.Short() || g.device != device.Host() && g.device.Info().Kind != driver.GPU {
			side = 136 // still so long that a device cuts its sums
		}
		n := side * side
		terms := func(shape ...int) *tensor.Tensor { return g.filled(tensor.F32, term, shape...) }
		ones := func(shape ...int) *tensor.Tensor { return g.filled(tensor.F32, 1, shape...) }
		near := func(name string, want float64) func(*tensor.Tensor, error) {
			return func(y *tensor.Tensor, err error) {
				check.OK(t, err)
				for i, got := range float64s(y) {
					if !(math.Abs(got-want) <= bound*want) {
						t.Errorf("%s: element %d is %v, want %v", name, i, got, want)
						return
					}
				}
			}
		}
		total := term * float64(n)
		near("dot product", total)(ops.MatMul(terms(n), ones(n), g.products(tensor.F32)))
		near("MatMul", total)(ops.MatMul(terms(5, n), ones(n, 9), g.products(tensor.F32)))
		near("Linear of one row", total)(ops.Linear(terms(n), ones(3, n), nil, g.products(tensor.F32)))
		near("Linear", total)(ops.Linear(terms(9, n), ones(5, n), nil, g.products(tensor.F32)))

		near("Conv2D of many channels", total)(ops.Conv2D(terms(1, n/4, 3, 3), ones(9, n/4, 2, 2), nil, g.force))
		near("pointwise Conv2D", total)(ops.Conv2D(terms(1, n, 2, 2), ones(3, n, 1, 1), nil, g.force))
		near("Conv2D of a large window", total)(ops.Conv2D(terms(1, 4, side/2+1, side/2+2), ones(2, 4, side/2, side/2), nil, g.force))
		near("depthwise Conv2D", total)(ops.Conv2D(terms(1, 2, side+1, side+2), ones(2, 1, side, side), nil, ops.Groups(2), g.force))
		near("Conv2D of one long row", total)(ops.Conv2D(terms(1, 1, 1, n+8), ones(1, 1, 1, n), nil, g.force))

		near("AvgPool2D of whole images", term)(ops.AvgPool2D(terms(1, 2, side, side), []int{side, side}, g.force))
		near("AvgPool2D", term)(ops.AvgPool2D(terms(1, 1, 48, 48), []int{32, 32}, g.force))

		for _, queries := range []int{1, 9} {
			near(fmt.Sprint("Attention of ", queries), term)(ops.Attention(ones(1, 1, queries, 2), ones(1, 1, n, 2), terms(1, 1, n, 3), nil, g.force))
		}
		// The first key's score is a long sum, and the second's is the same number in one term.
		depth := n / 16
		keys, values := make([]float32, 2*depth), check.Must(tensor.FromSlice([]float32{1, 0}, 1, 1, 2, 1))
		for i := range depth {
			keys[i] = float32(term)
		}
		keys[depth] = float32(term * float64(depth))
		for _, queries := range []int{1, 9} {
			near(fmt.Sprint("deep Attention of ", queries), 0.5)(ops.Attention(ones(1, 1, queries, depth),
				g.put(check.Must(tensor.FromSlice(keys, 1, 1, 2, depth))), g.put(values), nil, ops.Scale(16/float64(depth)), g.force))
		}
	})
}

func TestHiddenKeysNeverReachAttention(t *testing.T) {
	const keys, depth = 150, 16
	eachTarget(t, func(t *testing.T, g target) {
		for _, dt := range []tensor.DType{tensor.F32, tensor.F16} {
			// along returns a tensor whose elements depend on their index along the third axis.
			along := func(rows, columns int, value func(row int) float64) *tensor.Tensor {
				data := make([]float64, rows*columns)
				for i := range data {
					data[i] = value(i / columns)
				}
				return g.put(check.Must(ops.Cast(check.Must(tensor.FromSlice(data, 1, 1, rows, columns)), dt)))
			}
			// cache holds ones, and a spoilt value at some keys.
			cache := func(spoilt float64, at func(key int) bool) *tensor.Tensor {
				return along(keys, depth, func(key int) float64 { return map[bool]float64{false: 1, true: spoilt}[at(key)] })
			}
			// masks returns a mask of each kind that hides some keys.
			masks := func(hides func(key int) bool) []*tensor.Tensor {
				added := check.Must(along(keys, 1, func(key int) float64 { return map[bool]float64{true: math.Inf(-1)}[hides(key)] }).Reshape(keys))
				return []*tensor.Tensor{added, check.Must(ops.Equal(added, tensor.ScalarOf(dt, 0)))}
			}
			expect := func(name string, rows int, want float64, y *tensor.Tensor) {
				for i, got := range float64s(y)[:rows*depth] {
					if !(math.Abs(got-want) <= 1e-5*want) {
						t.Errorf("%s, %v, shape %v: element %d is %v, want %v", name, dt, y.Shape(), i, got, want)
						return
					}
				}
			}
			for _, queries := range []int{1, 3, 40} {
				q, clean := g.filled(dt, 1, 1, 1, queries, depth), g.filled(dt, 1, 1, 1, keys, depth)
				for _, spoilt := range []float64{math.NaN(), math.Inf(1)} {
					for name, hides := range map[string]func(int) bool{
						"padding": func(key int) bool { return key > 100 }, "holes": func(key int) bool { return key%7 == 0 },
					} {
						kv := cache(spoilt, hides)
						for _, mask := range masks(hides) {
							expect(fmt.Sprint(name, " of ", spoilt, " under ", mask.DType()), queries, 1, check.Must(ops.Attention(q, kv, kv, mask, g.force)))
						}
					}
					kv := cache(spoilt, func(key int) bool { return key == keys-1 })
					expect(fmt.Sprint("a later ", spoilt), queries-1, 1, check.Must(ops.Attention(q, kv, kv, nil, ops.Causal(), g.force)))
					if y := float64s(check.Must(ops.Attention(q, clean, kv, nil, ops.Causal(), g.force))); y[len(y)-1] < math.Inf(1) {
						t.Errorf("a value of %v that is seen gives %v", spoilt, y[len(y)-1])
					}
				}
				for _, mask := range masks(func(int) bool { return true }) {
					nans := g.filled(dt, math.NaN(), 1, 1, queries, depth)
					expect(fmt.Sprint("a NaN query with no key under ", mask.DType()), queries, 0, check.Must(ops.Attention(nans, clean, clean, mask, g.force)))
				}
			}
		}
	})
}
