package packing

import (
	"fmt"
	"strings"
	"testing"
)

func TestRoundTrip(t *testing.T) {
	text := ".reg .b32 %r<9>;\n$L__BB0_12:\n\tadd.s32 %r7, %r0, %r007;\n\tmov.u32 %r5, %tid.x;\n\t@%p1 bra $L__BB0_12;\n" +
		"\tmad %r400, %r7, %r12345678901, %rd3_x;\n%r5"
	var unrolled strings.Builder
	for i := 1; i < 2000; i++ {
		fmt.Fprintf(&unrolled, "\tfma.rn.f32 %%f%d, %%f%d, %%f1;\n", i+1, i)
	}
	for _, text := range []string{"", text, unrolled.String()} {
		packed, err := Pack(text)
		if err != nil || len(packed) > 500 {
			t.Errorf("%.40q packs into %d bytes, with error %v", text, len(packed), err)
		}
		if got, err := Unpack(packed); got != text || err != nil {
			t.Errorf("%.200q came back as %.200q, with error %v", text, got, err)
		}
	}
}
