// Package isa names the CPU tiers and says which of them this process may use.
package isa

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/klauspost/cpuid/v2"
)

// A Tier is a set of CPU features that a family of kernels is written for.
type Tier uint8

// The tiers. On one architecture, a later tier is faster.
const (
	Generic Tier = iota
	NEON
	AVX2
	AVX512
	Count = iota
)

var tiers = [Count]struct {
	name, arch string
	needs      []cpuid.FeatureID
}{
	Generic: {name: "generic"},
	NEON:    {"neon", "arm64", []cpuid.FeatureID{cpuid.ASIMD}},
	AVX2:    {"avx2", "amd64", []cpuid.FeatureID{cpuid.AVX2, cpuid.FMA3, cpuid.F16C}},
	AVX512: {"avx512", "amd64", []cpuid.FeatureID{
		cpuid.AVX2, cpuid.FMA3, cpuid.F16C, cpuid.BMI2,
		cpuid.AVX512F, cpuid.AVX512BW, cpuid.AVX512DQ, cpuid.AVX512VL,
	}},
}

var (
	cpu                 = withBaseline(cpuid.CPU, runtime.GOARCH)
	ceiling, errCeiling = parseCeiling(os.Getenv("TENON_MAX_ISA"))
	best                = slices.Max(Usable())
)

// withBaseline adds the features that Go itself requires. On arm64, cpuid finds none under Windows and most BSDs.
func withBaseline(detected cpuid.CPUInfo, arch string) cpuid.CPUInfo {
	if arch == "arm64" {
		detected.Enable(cpuid.FP, cpuid.ASIMD)
	}
	return detected
}

func (t Tier) String() string { return tiers[t].name }

// Features returns the names of the CPU features that t needs.
func (t Tier) Features() []string {
	names := make([]string, len(tiers[t].needs))
	for i, id := range tiers[t].needs {
		names[i] = strings.ToLower(id.String())
	}
	return names
}

// Err reports a misspelt TENON_MAX_ISA.
func Err() error { return errCeiling }

// Best returns the fastest usable tier.
func Best() Tier { return best }

// Built returns the tiers that this binary has code for, slowest first.
func Built() []Tier {
	built := []Tier{Generic}
	for t := Generic + 1; t < Count; t++ {
		if hasAssembly && tiers[t].arch == runtime.GOARCH {
			built = append(built, t)
		}
	}
	return built
}

// Usable returns the built tiers that the CPU has and TENON_MAX_ISA allows, slowest first.
func Usable() []Tier {
	return slices.DeleteFunc(Built(), func(t Tier) bool {
		return slices.ContainsFunc(tiers[t].needs, func(id cpuid.FeatureID) bool { return !Has(id) })
	})
}

// Has reports whether the CPU has a feature and TENON_MAX_ISA allows it.
func Has(id cpuid.FeatureID) bool {
	return cpu.Has(id) && allows(ceiling, runtime.GOARCH, id.String())
}

// Features returns the lower-case names of all the features for which Has is true.
func Features() []string {
	var names []string
	for _, name := range cpu.FeatureSet() {
		if allows(ceiling, runtime.GOARCH, name) {
			names = append(names, strings.ToLower(name))
		}
	}
	return names
}

const noCeiling Tier = Count

func parseCeiling(name string) (Tier, error) {
	if name == "" {
		return noCeiling, nil
	}
	for t := range tiers {
		if strings.EqualFold(name, tiers[t].name) {
			return Tier(t), nil
		}
	}
	return Generic, fmt.Errorf("TENON_MAX_ISA is %q, want generic, avx2, avx512 or neon", name)
}

// allows reports whether a ceiling leaves a feature, named as cpuid names it, in place.
func allows(ceiling Tier, arch, feature string) bool {
	if ceiling == noCeiling {
		return true
	}
	if tiers[ceiling].arch != arch {
		return false
	}
	above := [Count][]string{NEON: {"SVE", "SME"}, AVX2: {"AVX512", "AVX10", "AMX"}, AVX512: {"AMX"}}
	return !slices.ContainsFunc(above[ceiling], func(prefix string) bool { return strings.HasPrefix(feature, prefix) })
}
