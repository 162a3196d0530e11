// Package isa names the CPU's tiers and matrix units, and says which of them this process may use.
package isa

import (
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
	cpu             = withBaseline(cpuid.CPU, runtime.GOARCH)
	limit, errLimit = parseCeiling(os.Getenv("TENON_MAX_ISA"))
	best            = slices.Max(Usable())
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
func (t Tier) Features() []string { return featureNames(tiers[t].needs) }

func featureNames(ids []cpuid.FeatureID) []string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = strings.ToLower(id.String())
	}
	return names
}

// Err reports a misspelt TENON_MAX_ISA.
func Err() error { return errLimit }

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
	return slices.DeleteFunc(Built(), func(t Tier) bool { return !hasAll(tiers[t].needs) })
}

func hasAll(ids []cpuid.FeatureID) bool {
	return !slices.ContainsFunc(ids, func(id cpuid.FeatureID) bool { return !Has(id) })
}

// Has reports whether the CPU has a feature and TENON_MAX_ISA allows it.
func Has(id cpuid.FeatureID) bool {
	return cpu.Has(id) && limit.allows(runtime.GOARCH, id.String())
}

// Features returns the lower-case names of all the features for which Has is true.
func Features() []string {
	var names []string
	for _, name := range cpu.FeatureSet() {
		if limit.allows(runtime.GOARCH, name) {
			names = append(names, strings.ToLower(name))
		}
	}
	return names
}
