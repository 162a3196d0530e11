package isa

import (
	"slices"

	"github.com/klauspost/cpuid/v2"
)

// A Unit is a set of matrix instructions for one dtype. It adds microkernels to a tier, which supplies every other routine.
type Unit uint8

// The units. For one architecture and dtype, a later unit is faster.
const (
	NoUnit Unit = iota
	DotProd
	I8MM
	ArmBF16
	AVXVNNI
	AVX512VNNI
	AVX512BF16
	AMXInt8
	AMXBF16
	UnitCount = iota
)

var units = [UnitCount]struct {
	name  string
	tier  Tier
	needs []cpuid.FeatureID
}{
	DotProd:    {"dotprod", NEON, []cpuid.FeatureID{cpuid.ASIMDDP}},
	I8MM:       {"i8mm", NEON, []cpuid.FeatureID{cpuid.ASIMDDP, cpuid.I8MM}},
	ArmBF16:    {"bf16", NEON, []cpuid.FeatureID{cpuid.BF16}},
	AVXVNNI:    {"vnni", AVX2, []cpuid.FeatureID{cpuid.AVXVNNI}},
	AVX512VNNI: {"vnni", AVX512, []cpuid.FeatureID{cpuid.AVX512VNNI}},
	AVX512BF16: {"bf16", AVX512, []cpuid.FeatureID{cpuid.AVX512BF16}},
	AMXInt8:    {"amxint8", AVX512, []cpuid.FeatureID{cpuid.AVX512VNNI, cpuid.AMXTILE, cpuid.AMXINT8}},
	AMXBF16:    {"amxbf16", AVX512, []cpuid.FeatureID{cpuid.AVX512BF16, cpuid.AMXTILE, cpuid.AMXBF16}},
}

// String returns u as TENON_MAX_ISA spells it, such as "avx512+bf16".
func (u Unit) String() string { return u.Tier().String() + "+" + units[u].name }

// Tier returns the tier that u adds to.
func (u Unit) Tier() Tier { return units[u].tier }

// Features returns the names of the CPU features that u needs, its tier's included.
func (u Unit) Features() []string {
	return append(u.Tier().Features(), featureNames(units[u].needs)...)
}

// HasTiles reports whether u is a part of AMX.
func (u Unit) HasTiles() bool { return u == AMXInt8 || u == AMXBF16 }

// Built reports whether this binary has code for u.
func (u Unit) Built() bool { return u != NoUnit && slices.Contains(Built(), u.Tier()) }

// Enable must have returned nil before u's instructions run on a CPU that has its features.
// For AMX, the first call asks the system for permission, which holds for the whole process.
func (u Unit) Enable() error {
	if u.HasTiles() {
		return tilesEnabled()
	}
	return nil
}

// Usable reports whether u is built, the CPU has it, TENON_MAX_ISA allows it, and Enable succeeds.
func (u Unit) Usable() bool {
	return u.Built() && hasAll(tiers[u.Tier()].needs) && hasAll(units[u].needs) && u.Enable() == nil
}
