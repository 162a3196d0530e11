package opstest_test

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/ops/opstest"
	"github.com/tenon/tenon/tensor"
)

func TestRightKernelsPass(t *testing.T) {
	for name, config := range map[string]opstest.Config{
		"Neg":       negThen(nil),
		"Exp":       expOffBy(func() uint32 { return 2 }),
		"Sum":       sumWith(pairwise),
		"ArgMax":    argMaxWith(func(v, best float32) bool { return v > best }),
		"Softmax":   softmaxWith(slices.Max[[]float32]),
		"LayerNorm": layerNormWith(func(mean float32) float32 { return mean }),
	} {
		t.Run(name, func(t *testing.T) { check.OK(t, opstest.TestDevice(device.Host(), config)) })
	}
}

var reproducer = regexp.MustCompile(`Only: "(.*)"`)

// wantFault also wants the fault's own line to reproduce it.
func wantFault(t *testing.T, d *device.Device, config opstest.Config, phrase string) {
	t.Helper()
	err := opstest.TestDevice(d, config)
	if err == nil {
		t.Fatal("the fault was not found")
	}
	check.Contains(t, err.Error(), phrase, "Only: ")
	config.Only = reproducer.FindStringSubmatch(err.Error())[1]
	again := opstest.TestDevice(d, config)
	if again == nil {
		t.Fatalf("%s does not reproduce\n%v", config.Only, err)
	}
	_, arguments, _ := strings.Cut(again.Error(), "\n")
	check.Contains(t, again.Error(), phrase)
	check.Contains(t, err.Error(), arguments)
}

func TestPlantedFaults(t *testing.T) {
	type operand = *dispatch.Operand
	negative := func(stride int) bool { return stride < 0 }
	var calls atomic.Uint32
	const wrongValue, strayWrite = "values are wrong", "wrote outside its destinations"
	for name, c := range map[string]struct {
		config opstest.Config
		phrase string
	}{
		"a tail":                {wrongIf(func(x, _ operand) bool { return x.Len() > 16 && x.Len()%16 == 1 }), wrongValue},
		"rank 0":                {wrongIf(func(x, _ operand) bool { return x.Rank() == 0 }), wrongValue},
		"rank 8":                {wrongIf(func(x, _ operand) bool { return x.Rank() == 8 }), wrongValue},
		"a large call":          {wrongIf(func(x, _ operand) bool { return x.Len() > 1<<16 }), wrongValue},
		"a misaligned input":    {wrongIf(func(x, _ operand) bool { return x.Dense() && uintptr(x.Pointer())%16 != 0 }), wrongValue},
		"a flipped input":       {wrongIf(func(x, _ operand) bool { return hasStride(x, negative) }), wrongValue},
		"a flipped destination": {wrongIf(func(_, y operand) bool { return hasStride(y, negative) }), wrongValue},
		"a broadcast input":     {wrongIf(func(x, _ operand) bool { return hasStride(x, func(s int) bool { return s == 0 }) }), wrongValue},
		"a stepped input":       {wrongIf(func(x, _ operand) bool { return x.Rank() > 0 && slices.Min(x.Strides()) > 1 }), wrongValue},
		"in place":              {wrongIf(func(x, y operand) bool { return x.Pointer() == y.Pointer() }), wrongValue},

		"nothing written": {plant(opdef.Neg, dispatch.Kernel[opdef.ElementwiseParams]{
			Run: func(*dispatch.Call, *opdef.ElementwiseParams) error { return nil },
		}), wrongValue},
		"a write to the input": {negThen(func(x, y operand) {
			if x.Buffer() != y.Buffer() {
				*element(x, 0) = 12345
			}
		}), strayWrite},
		"a write between rows": {negThen(func(_, y operand) {
			if span, _ := dispatch.Span[float32](y); y.Rank() == 2 && y.Strides()[1] == 1 && y.Strides()[0] > y.Shape()[1] && len(span) > y.Len() {
				span[y.Shape()[1]] = 0
			}
		}), strayWrite},
		"a write past the end": {negThen(func(_, y operand) {
			if y.Dense() && y.Offset() > 0 && 4*(y.Offset()+y.Len()) < y.Buffer().Size() {
				*pastEnd(y) = 0
			}
		}), strayWrite},
		"a panic": {negThen(func(operand, operand) { panic("planted") }), "panic: planted"},
		"an error": {plant(opdef.Neg, dispatch.Kernel[opdef.ElementwiseParams]{
			Run: func(*dispatch.Call, *opdef.ElementwiseParams) error { return errors.New("no luck") },
		}), "no luck"},

		"the sign of zero": {mapWith(opdef.Neg, func(v float32) float32 { return 0 - v }, nil), "want -0"},
		"a lost NaN": {mapWith(opdef.ReLU, func(v float32) float32 {
			if v > 0 {
				return v
			}
			return 0
		}, nil), "want NaN"},
		"flushed subnormals": {mapWith(opdef.Neg, func(v float32) float32 {
			if math.Abs(float64(v)) < 0x1p-126 {
				return -v * 0
			}
			return -v
		}, nil), wrongValue},
		"a saturated integer": {plant(opdef.Neg, dispatch.Kernel[opdef.ElementwiseParams]{
			Types: dispatch.Types{"T": tensor.SetOf(tensor.I64)},
			Run: func(c *dispatch.Call, _ *opdef.ElementwiseParams) error {
				for i, v := range dispatch.Data[int64](c.Input(0)) {
					dispatch.Data[int64](c.Output(0))[i] = -max(v, -math.MaxInt64)
				}
				return nil
			},
		}), "want -9223372036854775808"},
		"five ulps":             {expOffBy(func() uint32 { return 5 }), wrongValue},
		"never quite 0":         {mapWith(opdef.Exp, func(v float32) float32 { return max(exp(v), math.SmallestNonzeroFloat32) }, nil), "want 0"},
		"the last of equals":    {argMaxWith(func(v, best float32) bool { return v >= best }), wrongValue},
		"a missing term":        {sumWith(func(x []float32) float32 { return pairwise(x[len(x)/1000:]) }), wrongValue},
		"one accumulator":       {sumWith(inOrder), wrongValue},
		"an unshifted softmax":  {softmaxWith(func([]float32) float32 { return 0 }), wrongValue},
		"a cancelling variance": {layerNormWith(func(float32) float32 { return 0 }), wrongValue},
		"other bits each time": {mapWith(opdef.Exp, exp, func(_, y operand) {
			if v := element(y, 0); *v > 0.1 && *v < 10 {
				*v = math.Float32frombits(math.Float32bits(*v) + calls.Add(1)%2)
			}
		}), "other bits"},
	} {
		t.Run(name, func(t *testing.T) { wantFault(t, device.Host(), c.config, c.phrase) })
	}
}

func TestAReadPastTheEnd(t *testing.T) {
	if runtime.GOOS != "linux" && runtime.GOOS != "darwin" {
		t.Skip("there are no inaccessible pages here")
	}
	wantFault(t, device.Host(), negThen(func(x, _ *dispatch.Operand) {
		if x.Dense() && x.Offset() > 0 {
			atomic.LoadUint32((*uint32)(unsafe.Pointer(pastEnd(x))))
		}
	}), "touched memory outside its operands")
}

func TestIgnoredBadData(t *testing.T) {
	d, _ := fake.New(t, fake.Bare)
	config := plant(opdef.Gather, dispatch.Kernel[opdef.GatherParams]{
		Platform: fake.Bare, ChecksData: true,
		Run: func(*dispatch.Call, *opdef.GatherParams) error { return nil },
	})
	// The kernel is wrong in every case, so look at those with bad data alone. It sees the ones on the device.
	var faults []error
	for number := 5; number < 64; number += 8 {
		config.Only = fmt.Sprintf("Gather/float32/%d@planted", number)
		faults = append(faults, opstest.TestDevice(d, config))
	}
	check.Contains(t, fmt.Sprint(errors.Join(faults...)), "bad data gave no error")
}

func TestHostScalarsReachADevicesKernel(t *testing.T) {
	d, _ := fake.New(t, fake.Bare)
	config := plant(opdef.Fill, dispatch.Kernel[opdef.FillParams]{
		Platform: fake.Bare, ScalarsByValue: true, HostMemory: []string{"output"},
		Accepts: func(c *dispatch.Call, _ *opdef.FillParams) error {
			if !c.Input(0).OnHost() {
				return errors.New("the value is on the device")
			}
			return nil
		},
		Run: func(*dispatch.Call, *opdef.FillParams) error { panic("a scalar by value") },
	})
	wantFault(t, d, config, "panic: a scalar by value")
}
