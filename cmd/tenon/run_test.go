package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/gputest"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/tensor/npy"
	"github.com/tenon/tenon/tensor/safetensors"
)

// gives wants the outputs of a call, each as its dtype and its values in JSON.
func gives(t *testing.T, call, want string) {
	t.Helper()
	var got []string
	for _, output := range decode[struct {
		Outputs []struct {
			DType  string
			Values json.RawMessage
		}
	}](t, exitOK, "run "+call).Outputs {
		got = append(got, output.DType, string(output.Values))
	}
	check.Equal(t, call, strings.Join(got, " "), want)
}

func TestRun(t *testing.T) {
	inFolder(t)
	check.OK(t, os.Link("x.npy", "axis=1")) // which must not hide the attribute
	check.OK(t, os.Link("x.npy", "lr=1"))
	check.OK(t, os.Link("layer.safetensors", "0f:3a"))
	for call, want := range map[string]string{
		"Slice x.npy begin=0,1 size=2,-1":          "float32 [[1,2],[4,5]]",
		"slice size=[1,1] one.npz 1,2":             "float32 [[5]]",
		"Slice x.npy 0,0 2,0":                      "float32 [[],[]]",
		"Mul -2 ints.npy":                          "int32 [0,-2,-4,-6]",
		"Sum x.npy axes=-1 keepdims=true":          "float32 [[3],[12]]",
		"Sum lr=1":                                 "float32 15",
		"TopK x.npy axis=1 k=1":                    "float32 [[2],[5]] int64 [[2],[2]]",
		"Split ints.npy axis=0 sizes=1,3":          "int32 [0] int32 [1,2,3]",
		"Concat 7, ints.npy 8,9 axis=0":            "int32 [7,0,1,2,3,8,9]",
		"Gather [[1,2],[3,4]] -1, axis=0":          "float32 [[3,4]]",
		"Where true,false 1 2":                     "float32 [1,2]",
		"Not false":                                "bool true",
		"Cast 1.5,300 to=uint8":                    "uint8 [1,255]",
		"Div 1,-1,0,-0 0,0,0,1":                    `float32 ["Infinity","-Infinity","NaN",-0]`,
		"Mul 1+2j 1j":                              "complex64 [-2,1]",
		"Linear x.npy layer.npz:fc.weight":         "float32 [[5,14],[14,50]]",
		"Linear x.npy 0f:3a:fc.weight -":           "float32 [[5,14],[14,50]]",
		"Neg -device fake x.npy@bare:1":            "float32 [[-0,-1,-2],[-3,-4,-5]]",
		"LayerNorm 1,3 1,1 epsilon=0":              "float32 [-1,1]",
		"Pad 1,2 before=1 after=0 mode=edge":       "float32 [1,1,2]",
		"Pad true, before=1 after=0 value=false":   "bool [false,true]",
		"Fill uint64:18446744073709551615 shape=1": "uint64 [18446744073709551615]",

		"Pad int64:1, before=0 after=1 value=9007199254740993":                    "int64 [1,9007199254740993]",
		"Linear bias=layer.npz:fc.bias x.npy layer.npz:fc.weight activation=relu": "float32 [[6,0],[15,0]]",
	} {
		gives(t, call, want)
	}
	for _, dt := range (tensor.AllTypes &^ tensor.SetOf(tensor.Bool)).List() {
		want := "[3,100]"
		if tensor.ComplexTypes.Has(dt) {
			want = "[[3,0],[100,0]]"
		}
		gives(t, fmt.Sprintf("Add %v:1,98 2", dt), fmt.Sprint(dt, " ", want))
	}
	prints(t, "run Add -inf -1@cpu --device=cpu -strict", "-inf\n")
	prints(t, "run -- Neg -inf,1", "output: float32[2] on cpu\n[inf -1.]\n")
}

func TestRunOnGPUs(t *testing.T) {
	inFolder(t)
	for _, platform := range []string{"cuda", "opencl"} {
		t.Run(platform, func(t *testing.T) {
			gputest.Need(t, platform)
			prints(t, "run -strict -device "+platform+" Slice x.npy 1,1 1,2", "on "+platform+":0\n[[4. 5.]]")
		})
	}
}

func TestRunSaves(t *testing.T) {
	inFolder(t)
	const call = "run -device fake TopK x.npy axis=1 k=1 "
	prints(t, call+"-o v.npy -o i.NPY", "values: float32[2 1], saved in v.npy", "indices: int64[2 1], saved in i.NPY")
	prints(t, call+"-o top.npz")
	prints(t, call+"-o=top.safetensors -json", `"file":"top.safetensors"`)
	for _, saved := range []map[string]*tensor.Tensor{
		{"values": check.Must(npy.Load("v.npy")), "indices": check.Must(npy.Load("i.NPY"))},
		check.Must(npy.LoadArchive("top.npz")),
		check.Must(safetensors.Load("top.safetensors")),
	} {
		check.Values[float32](t, saved["values"], 2, 5)
		check.Values[int64](t, saved["indices"], 2, 2)
	}
	prints(t, "run Neg top.safetensors:values -o top.safetensors") // over the file that is mapped
	gives(t, "Copy top.safetensors", "float32 [[-2],[-5]]")
}

func TestRunRefuses(t *testing.T) {
	inFolder(t)
	for call, phrase := range map[string]string{
		"":                                  "needs an op",
		"Add x.npy":                         "argument b is missing\nThe op is: Add a b -> output",
		"Add x.npy -":                       "argument b is missing",
		"Exp x.npy x.npy":                   "one input too many",
		"Add a=1 a=2":                       "given twice",
		"Softmax x.npy":                     "attribute axis is missing",
		"Softmax x.npy axis=1.5":            "want an integer",
		"Sum x.npy axes=a":                  "want integers",
		"Sum x.npy keepdims=maybe":          "want true or false",
		"Exp float32[2]":                    "only 'tenon explain'",
		"Exp [[1,2],[3]]":                   "not an array",
		"Exp [1,2":                          "not an array",
		"Exp ]":                             "not an array",
		"Exp [1],[2]":                       "not an array",
		"Add ints.npy 1.5":                  "1.5 is not a value of int32",
		"Neg int8:128":                      "128 is not a value of int8",
		"Exp x.npy:a":                       "single array",
		"Exp x.npy -o y.txt":                "ends in .npy",
		"Exp x.npy -o":                      "needs an argument",
		"Exp x.npy -o y.npz -o z.npy":       "the only -o",
		"Exp x.npy -o y.npy -o y.npy":       "given twice",
		"TopK x.npy axis=1 k=1 -o only.npy": "2 outputs for 1 .npy file",
	} {
		refuses(t, exitUsage, "run "+call, phrase)
	}
	for call, phrase := range map[string]string{
		"Exp missing.npy":                    "argument input: npy: open missing.npy",
		"Exp ints.npy":                       "int32",
		"Div -device fake ints.npy 0":        "Div: ",
		"Softmax x.npy axis=2":               "axis",
		"Exp -strict -device bare x.npy":     "Strict",
		"Exp x.npy -o missing/y.npy":         "missing/y.npy",
		"Cast x.npy to=bfloat16 -o half.npy": "NumPy has no bfloat16",
	} {
		refuses(t, exitFailed, "run "+call, phrase)
	}
}
