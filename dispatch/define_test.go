package dispatch_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/tensor"
)

type echoParams struct {
	Count  int          `attr:"count"`
	List   []int        `attr:"list,optional"`
	Rate   float64      `attr:"rate,optional"`
	Flag   bool         `attr:"flag,optional"`
	Text   string       `attr:"text,optional"`
	DType  tensor.DType `attr:"dtype,optional"`
	Number any          `attr:"number,optional"`
}

func echoDefinition(name string) dispatch.Definition[echoParams] {
	return dispatch.Definition[echoParams]{
		Name:     name,
		Inputs:   []dispatch.Argument{{Name: "x", Type: "T"}},
		Outputs:  []dispatch.Argument{{Name: "y", Type: "T"}},
		Types:    dispatch.Types{"T": tensor.FloatTypes},
		Defaults: echoParams{Rate: 0.5, DType: tensor.F32},
		Check:    func(_ *dispatch.Check, p *echoParams) error { return fmt.Errorf("%v", *p) },
	}
}

// echo refuses every call, with its parameters as the reason.
var echo = dispatch.Define(echoDefinition("TestEcho"))

func runEcho(attrs map[string]any, opts ...dispatch.Option) error {
	return check.ErrOf(dispatch.Run(echo.Name(), []*tensor.Tensor{tensor.Scalar[float32](0)}, attrs, opts...))
}

func TestAttributesAsGoAndJSONGiveThem(t *testing.T) {
	const text = `{"count": 3, "list": [1, -2], "rate": 2, "flag": true, "text": "a", "dtype": "int8", "number": 7}`
	var floats, numbers map[string]any
	check.OK(t, json.Unmarshal([]byte(text), &floats))
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	check.OK(t, decoder.Decode(&numbers))
	native := map[string]any{"count": uint8(3), "list": []int32{1, -2}, "rate": float32(2), "flag": true, "text": "a", "dtype": tensor.I8, "number": 7}
	for _, attrs := range []map[string]any{floats, numbers, native} {
		check.Fails(t, runEcho(attrs), tensor.ErrArgument, "TestEcho: {3 [1 -2] 2 true a int8 7}")
	}
	check.Fails(t, runEcho(map[string]any{"count": 1, "number": json.Number("18446744073709551615")}), tensor.ErrArgument,
		"{1 [] 0.5 false  float32 18446744073709551615}")
	check.Fails(t, runEcho(native, dispatch.ListAttribute("list", 9), dispatch.ListAttribute("list", 1, 2, 3, 4, 5),
		dispatch.Attribute("rate", 3), dispatch.Attribute("dtype", "bool"), dispatch.Option{}), tensor.ErrArgument, "{3 [1 2 3 4 5] 3 true a bool 7}")
}

func TestOptionsKeepTheirValues(t *testing.T) {
	count := map[string]any{"count": 1}
	for _, list := range [][]int{{}, {-1}, {32767, -32768, -1, 0}, {32768}, {1, -32769}, {65537}, {math.MinInt, math.MaxInt}} {
		check.Fails(t, runEcho(count, dispatch.ListAttribute("list", list...)), tensor.ErrArgument, fmt.Sprint("{1 ", list, " 0.5"))
	}
	for want, option := range map[string]dispatch.Option{
		"[] -Inf false":          dispatch.Attribute("rate", math.Inf(-1)),
		"0.5 true  float32":      dispatch.Attribute("flag", true),
		"0.5 false  float32":     dispatch.Attribute("flag", false),
		"false é b float32":      dispatch.Attribute("text", "é b"),
		"false  float32 <nil>":   dispatch.Attribute("text", ""),
		"float32 -7}":            dispatch.Attribute("number", -7),
		"float32 (1+2i)}":        dispatch.Attribute("number", 1+2i),
		"list is 3, want a list": dispatch.Attribute("list", 3),
		"rate is []int{1, -2}":   dispatch.ListAttribute("rate", 1, -2),
	} {
		check.Fails(t, runEcho(count, option), tensor.ErrArgument, want)
	}
}

func TestBadAttributesAndInputs(t *testing.T) {
	x := tensor.Scalar[float32](0)
	count := map[string]any{"count": 1}
	for phrase, err := range map[string]error{
		"count is missing":              runEcho(nil),
		`no attribute "cuont"`:          runEcho(map[string]any{"cuont": 1}),
		"count is 1.5, want an integer": runEcho(map[string]any{"count": 1.5}),
		"count is 1e+30":                runEcho(map[string]any{"count": 1e30}),
		"count is <nil>":                runEcho(map[string]any{"count": nil}),
		"a *tensor.Float16, want an":    runEcho(map[string]any{"count": (*tensor.Float16)(nil)}),
		"want a list of integers":       runEcho(map[string]any{"count": 1, "list": []any{1, "2"}}),
		"want a dtype":                  runEcho(map[string]any{"count": 1, "dtype": "float"}),
		"want true or false":            runEcho(count, dispatch.Attribute("flag", 1)),
		`no optional attribute "count"`: runEcho(count, dispatch.Attribute("count", 1)),
		`no op "Echo"`:                  check.ErrOf(dispatch.Run("Echo", nil, nil)),
		"got 2 inputs, want x":          check.ErrOf(dispatch.Run(echo.Name(), []*tensor.Tensor{x, x}, count)),
		"x is nil":                      check.ErrOf(dispatch.Run(echo.Name(), []*tensor.Tensor{nil}, count)),
		"x is bool, want one of float":  check.ErrOf(dispatch.Run(echo.Name(), []*tensor.Tensor{tensor.Scalar(true)}, count)),
		"extra is uint8, want int8":     check.ErrOf(newWorld().shift(tensor.Scalar[int8](0), tensor.Scalar[uint8](0))),
	} {
		check.Fails(t, err, tensor.ErrArgument, phrase)
	}
}

func panics(t *testing.T, phrase string, f func()) {
	t.Helper()
	defer func() { check.Contains(t, fmt.Sprint(recover()), phrase) }()
	f()
}

func TestMalformedKernelsPanic(t *testing.T) {
	for phrase, k := range map[string]kernel{
		"needs a Name":      {Platform: "cpu"},
		"registered twice":  {Name: "first", Platform: "cpu"},
		"type variables":    {Name: "k", Platform: "cpu", Types: dispatch.Types{"U": tensor.AllTypes}},
		"none of the dtype": {Name: "k", Platform: "cpu", Types: dispatch.Types{"T": tensor.FloatTypes}},
		`names "z"`:         {Name: "k", Platform: "cpu", HostMemory: []string{"z"}},
		`InPlace names "y"`: {Name: "k", Platform: "cpu", InPlace: []string{"y"}},
	} {
		panics(t, phrase, func() { newWorld().on("cpu", "first", 0).add(k) })
	}
}

func TestMalformedDefinitionsPanic(t *testing.T) {
	for phrase, change := range map[string]func(*dispatch.Definition[echoParams]){
		"name is taken":       func(d *dispatch.Definition[echoParams]) { d.Name = echo.Name() },
		"and a Check":         func(d *dispatch.Definition[echoParams]) { d.Check = nil },
		"empty or repeated":   func(d *dispatch.Definition[echoParams]) { d.Outputs[0].Name = "x" },
		"has no dtypes":       func(d *dispatch.Definition[echoParams]) { d.Inputs[0].Type = "U" },
		"every type variable": func(d *dispatch.Definition[echoParams]) { d.Types["U"] = tensor.AllTypes },
		"its guard":           func(d *dispatch.Definition[echoParams]) { d.Guard.Input = "z" },
		"nothing gives":       func(d *dispatch.Definition[echoParams]) { d.Outputs[0].Type, d.Types["U"] = "U", tensor.AllTypes },
	} {
		def := echoDefinition("TestMalformed")
		change(&def)
		panics(t, phrase, func() { dispatch.Define(def) })
	}
}

func TestOpsDescribesTheRegistry(t *testing.T) {
	w := newWorld().add(kernel{Name: "k", Platform: "fake", Priority: 3, HostMemory: []string{"y", "x"}})
	named := func(info dispatch.OpInfo) bool { return info.Name == shift.Name() }
	private, global := w.Ops(), dispatch.Ops()
	info := private[slices.IndexFunc(private, named)]
	check.Equal(t, "the op", fmt.Sprint(info.Attributes, info.Kernels), "[{by int true}] [{k fake 3 map[T:int8, uint8] [x y] [] false}]")
	check.Equal(t, "the global kernels", len(global[slices.IndexFunc(global, named)].Kernels), 0)
}

// The environment is read once, so each setting needs a process of its own.
func TestEnvironment(t *testing.T) {
	if os.Getenv("TENON_TEST_CHILD") != "" {
		w := newWorld().on("cpu", "plain", 0)
		for _, feature := range []string{"avx2", "asimd"} {
			w.add(kernel{Name: feature, Platform: "cpu", Priority: 1, Features: []string{feature}})
		}
		_, err := w.shift(tensor.Vector([]int8{1}), nil)
		fmt.Println(w.ran, err)
		return
	}
	for setting, want := range map[string]string{
		"TENON_MAX_ISA=generic": "[plain] <nil>",
		"TENON_MAX_ISA=avx3":    `[] TestShift: TENON_MAX_ISA is "avx3", want generic, avx2, avx512 or neon`,
		"TENON_VERBOSE=1":       "tenon: dispatch op=TestShift kernel=",
	} {
		child := exec.Command(check.Must(os.Executable()), "-test.run=^TestEnvironment$")
		child.Env = append(os.Environ(), "TENON_TEST_CHILD=1", setting)
		output, err := child.CombinedOutput()
		if child.Process == nil {
			t.Skip("this binary cannot start itself, as under an emulator:", err)
		}
		check.Contains(t, string(output), want)
	}
}

type keptParams struct{ Values []int }

// kept returns the values that its shape rule read of its first input.
var kept = dispatch.Define(dispatch.Definition[keptParams]{
	Name:    "TestKept",
	Inputs:  []dispatch.Argument{{Name: "values", Type: "T"}, {Name: "other", Type: "T"}},
	Outputs: []dispatch.Argument{{Name: "y", Type: "Y"}},
	Types:   dispatch.Types{"T": tensor.SetOf(tensor.I32, tensor.I64), "Y": tensor.SetOf(tensor.I64)},
	Check: func(c *dispatch.Check, p *keptParams) (err error) {
		p.Values, err = c.Ints(0)
		c.AddOutput(len(p.Values))
		return err
	},
})

func TestIntsOutlastTheNarrowingOfALiteral(t *testing.T) {
	registry := dispatch.NewRegistry()
	dispatch.RegisterIn(registry, kept, dispatch.Kernel[keptParams]{
		Name: "reference", Platform: "cpu",
		Run: func(c *dispatch.Call, p *keptParams) error {
			for i, value := range p.Values {
				dispatch.Data[int64](c.Output(0))[i] = int64(value)
			}
			return nil
		},
	})
	for _, other := range []*tensor.Tensor{tensor.Scalar[int64](0), tensor.Scalar[int32](0), tensor.Scalar[int64](0)} {
		r := kept.NewRequest()
		r.InputInts([]int{1, -2, 3})
		r.Input(other)
		check.Values[int64](t, check.Must(r.Run([]dispatch.Option{dispatch.Using(registry)})), 1, -2, 3)
	}
}
