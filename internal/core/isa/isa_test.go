package isa

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/klauspost/cpuid/v2"
)

func TestCeilingOnlyRemovesFeatures(t *testing.T) {
	for _, c := range []struct {
		setting, arch, feature string
		want                   bool
	}{
		{"", "amd64", "AVX512F", true},
		{"avx512", "amd64", "AVX512VBMI", true},
		{"AVX2", "amd64", "FMA3", true},
		{"avx2", "amd64", "AVX512F", false},
		{"generic", "amd64", "AVX2", false},
		{"neon", "amd64", "AVX2", false},
		{"neon", "arm64", "ASIMD", true},
		{"generic", "arm64", "ASIMD", false},
		{"", "amd64", "AMXBF16", true},
		{"avx512", "amd64", "AMXBF16", false},
		{"avx512", "amd64", "AVX512BF16", false},
		{"avx2", "amd64", "AVXVNNI", false},
		{"neon", "arm64", "I8MM", false},
		{"avx2+vnni", "amd64", "AVXVNNI", true},
		{"avx2+vnni", "amd64", "AVX512VNNI", false},
		{"AVX512+VNNI+bf16", "amd64", "AVX512BF16", true},
		{"avx512+vnni+bf16", "amd64", "AVXVNNI", true},
		{"avx512+vnni+bf16", "amd64", "AMXTILE", false},
		{"avx512+amxint8", "amd64", "AMXTILE", true},
		{"avx512+amxint8", "amd64", "AMXBF16", false},
		{"neon+bf16", "arm64", "BF16", true},
	} {
		ceiling, err := parseCeiling(c.setting)
		if got := ceiling.allows(c.arch, c.feature); err != nil || got != c.want {
			t.Errorf("%+v: got %v, %v", c, got, err)
		}
	}
	for _, setting := range []string{"avx3", "avx2+bf16", "avx512+", "generic+vnni", "neon+amxint8"} {
		if _, err := parseCeiling(setting); err == nil || !strings.Contains(err.Error(), `"`+setting+`"`) {
			t.Errorf("the ceiling %s gives %v", setting, err)
		}
	}
}

func TestNEONNeedsNoDetection(t *testing.T) {
	for arch, want := range map[string]bool{"arm64": true, "amd64": false} {
		if info := withBaseline(cpuid.CPUInfo{}, arch); info.Supports(tiers[NEON].needs...) != want {
			t.Errorf("with no feature detected on %s, NEON is usable: %v", arch, !want)
		}
	}
}

func TestTilesNeedAPaletteAndPermission(t *testing.T) {
	usual := palette{tiles: 8, rows: 16, rowBytes: 64, saved: true}
	for _, c := range []struct {
		palette palette
		answer  error
		want    string
	}{
		{usual, nil, "<nil>"},
		{usual, errors.New("no space left"), "the system refuses the use of AMX: no space left"},
		{palette{saved: true}, nil, "the CPU has no AMX palette of 8 tiles of 16 by 64 bytes"},
		{palette{tiles: 8, rows: 16, rowBytes: 64}, nil, "the system does not save AMX's tiles"},
	} {
		if got := fmt.Sprint(enableTiles(c.palette, func() error { return c.answer })); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
