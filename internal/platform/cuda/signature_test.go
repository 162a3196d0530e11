package cuda

import (
	"reflect"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/ptx"
)

func TestParameterSizes(t *testing.T) {
	got := parameterSizes(`
		// .entry commented(.param .u32 a) {
		.file 1 "kernels/a.cu"
		.func (.param .b32 result) helper(.param .b64 a) { ret; }
		.visible .entry mixed(
			.param .u64 .ptr .global .align 16 out, // a comment, with (punctuation)
			.param .f32 /* , */ scale,
			.param .align 8 .b8 params[ 72 ],
			.param .s8 small
		)
		.maxntid 256, 1, 1
		{ call (r), helper, (a); }
		.entry empty() { ret; }
		.entry bare .maxntid 32 { call helper, (a); }
		.entry texture(.param .texref t, .param .surfref s) { ret; }`)
	want := map[string][]int{"mixed": {8, 4, 72, 1}, "empty": nil, "bare": nil}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestParameterSizesOfEmbeddedKernels(t *testing.T) {
	for _, module := range gpu.Modules() {
		text, err := ptx.Text(module.Name)
		if err != nil {
			t.Fatal(err)
		}
		if got, want := len(parameterSizes(text)), strings.Count(text, ".entry"); got != want {
			t.Errorf("%s: understood %d kernels of %d", module.Name, got, want)
		}
	}
}
