package isa

import (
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
	} {
		ceiling, err := parseCeiling(c.setting)
		if got := allows(ceiling, c.arch, c.feature); err != nil || got != c.want {
			t.Errorf("%+v: got %v, %v", c, got, err)
		}
	}
	if _, err := parseCeiling("avx3"); err == nil || !strings.Contains(err.Error(), `"avx3"`) {
		t.Errorf("a misspelt ceiling gives %v", err)
	}
}

func TestNEONNeedsNoDetection(t *testing.T) {
	for arch, want := range map[string]bool{"arm64": true, "amd64": false} {
		if info := withBaseline(cpuid.CPUInfo{}, arch); info.Supports(tiers[NEON].needs...) != want {
			t.Errorf("with no feature detected on %s, NEON is usable: %v", arch, !want)
		}
	}
}
