package isa

import (
	"fmt"
	"slices"
	"strings"

	"github.com/klauspost/cpuid/v2"
)

// A ceiling is a value of TENON_MAX_ISA: a tier, and the matrix units that stay.
type ceiling struct {
	tier Tier
	kept []cpuid.FeatureID
}

const noCeiling Tier = Count

func parseCeiling(setting string) (ceiling, error) {
	if setting == "" {
		return ceiling{tier: noCeiling}, nil
	}
	var c ceiling
	names := strings.Split(strings.ToLower(setting), "+")
	for c.tier < Count && tiers[c.tier].name != names[0] {
		c.tier++
	}
	if c.tier == Count {
		return ceiling{}, fmt.Errorf("TENON_MAX_ISA is %q, want generic, avx2, avx512 or neon", setting)
	}
	for _, name := range names[1:] {
		before := len(c.kept)
		for _, u := range units {
			if u.name == name && u.tier <= c.tier && tiers[u.tier].arch == tiers[c.tier].arch {
				c.kept = append(c.kept, u.needs...)
			}
		}
		if len(c.kept) == before {
			return ceiling{}, fmt.Errorf("TENON_MAX_ISA is %q, but %s has no matrix unit %q", setting, c.tier, name)
		}
	}
	return c, nil
}

// allows reports whether c leaves a feature, named as cpuid names it, in place.
func (c ceiling) allows(arch, feature string) bool {
	if c.tier == noCeiling {
		return true
	}
	if tiers[c.tier].arch != arch {
		return false
	}
	named := func(id cpuid.FeatureID) bool { return id.String() == feature }
	for _, u := range units {
		if slices.ContainsFunc(u.needs, named) {
			return slices.ContainsFunc(c.kept, named)
		}
	}
	above := [Count][]string{NEON: {"SVE", "SME"}, AVX2: {"AVX512", "AVX10", "AMX"}, AVX512: {"AMX"}}
	return !slices.ContainsFunc(above[c.tier], func(prefix string) bool { return strings.HasPrefix(feature, prefix) })
}
