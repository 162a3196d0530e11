package opstest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/tensor"
)

const (
	reference = "reference"
	fallback  = "fallback" // stands for a kernel's name where the device has none
)

// A suite is the cases of one op in one dtype, or of one sample, and the kernels that get them.
type suite struct {
	op, variant string
	dtype       tensor.DType
	second      tensor.DType // of the op's [pairing], or 0
	family
	first, end int // the cases' numbers
	targets    []*target
}

// A target is a kernel, and how it has done in a suite.
type target struct {
	kernel   string
	accepted bool
	exempt   bool   // Config.Types leaves it no generated case, so it need not take a sample either
	failed   []int  // the cases' numbers
	problem  string // of the first
}

// caseName is all that a case is generated from.
func (s *suite) caseName(number int) string { return fmt.Sprint(s.op, "/", s.variant, "/", number) }

func (s *suite) faults(d *device.Device) (faults []error) {
	for _, t := range s.targets {
		if len(t.failed) == 0 {
			continue
		}
		text := fmt.Sprintf("%s: kernel %s on %s: %s\n\treproduce with opstest.Config{Only: \"%s@%s\"}",
			s.op, t.kernel, d, t.problem, s.caseName(t.failed[0]), t.kernel)
		if len(t.failed) > 1 {
			text += fmt.Sprint("\n\tthese cases fail too: ", t.failed[1:])
		}
		faults = append(faults, errors.New(text))
	}
	return faults
}

// plan returns the suites that a config asks for, and says what it cannot check.
func plan(d *device.Device, config Config) ([]*suite, error) {
	if config.Only != "" {
		return planOnly(d, config)
	}
	all := dispatch.Ops()
	if config.Registry != nil {
		all = config.Registry.Ops()
	}
	var suites []*suite
	var problems []error
	for i, op := range all {
		if len(config.Ops) > 0 && !slices.Contains(config.Ops, op.Name) {
			continue
		}
		kernels, candidates := kernelsFor(d, op, config.Kernels), suitesOf(op, config)
		switch {
		case len(candidates) == 0 && families[op.Name].generate == nil && slices.ContainsFunc(kernels, isTuned):
			problems = append(problems, fmt.Errorf("opstest: op %s has kernels, but Config.Samples has no call of it", op.Name))
		case len(candidates) > 0 && len(kernels) == 0 && len(config.Kernels) == 0:
			// Falling back is the same in any dtype.
			s := candidates[i%len(candidates)]
			s.targets = []*target{{kernel: fallback}}
		}
		for _, s := range candidates {
			for _, k := range kernels {
				if types := dataTypes(k.Types); s.dtype == 0 || types.Has(s.dtype) && s.suits(k) {
					_, paired := pairings[op.Name]
					exempt := config.Types != 0 && (paired || types != 0 && types&config.Types == 0)
					s.targets = append(s.targets, &target{kernel: k.Name, exempt: exempt})
				}
			}
			if len(s.targets) > 0 {
				suites = append(suites, s)
			}
		}
	}
	return suites, errors.Join(append(problems, unmatched(d, config, all, suites))...)
}

const everyType = tensor.AllTypes | tensor.PackedTypes

// suits reports whether a kernel takes the suite's second dtype, if there is one.
func (s *suite) suits(k dispatch.KernelInfo) bool {
	return s.second == 0 || k.Types[pairings[s.op].variable].Has(s.second)
}

func isTuned(k dispatch.KernelInfo) bool { return k.Name != reference }

// kernelsFor returns an op's kernels that a device can run. The reference is left out if there is another.
func kernelsFor(d *device.Device, op dispatch.OpInfo, names []string) (kernels []dispatch.KernelInfo) {
	info := d.Info()
	for _, k := range op.Kernels {
		lacks := slices.ContainsFunc(k.Features, func(f string) bool { return !slices.Contains(info.Features, f) })
		if k.Platform == info.Platform && !lacks && (len(names) == 0 || slices.Contains(names, k.Name)) {
			kernels = append(kernels, k)
		}
	}
	if len(names) == 0 && slices.ContainsFunc(kernels, isTuned) {
		kernels = slices.DeleteFunc(kernels, func(k dispatch.KernelInfo) bool { return !isTuned(k) })
	}
	return kernels
}

func suitesOf(op dispatch.OpInfo, config Config) (suites []*suite) {
	cases := cmp.Or(config.Cases, defaultCases)
	if f, ok := families[op.Name]; ok {
		for _, dt := range (dataTypes(op.Types) & cmp.Or(config.Types, everyType)).List() {
			suites = append(suites, &suite{op: op.Name, variant: dt.String(), dtype: dt, family: f, end: cases})
		}
	}
	p := pairings[op.Name]
	for _, second := range (op.Types[p.variable] & p.types & cmp.Or(config.Types, everyType)).List() {
		floats := config.Types & tensor.FloatTypes
		if floats == 0 { // every pair would take too long
			floats = tensor.SetOf(tensor.F32, []tensor.DType{tensor.F16, tensor.BF16, tensor.F16, tensor.BF16, tensor.F64}[second%5])
		}
		for _, dt := range (floats &^ tensor.SetOf(second)).List() {
			suites = append(suites, &suite{op: op.Name, variant: fmt.Sprint(dt, "+", second), dtype: dt, second: second, family: p.family, end: cases})
		}
	}
	for i, sample := range config.Samples {
		if sample.Op == op.Name {
			suites = append(suites, &suite{op: op.Name, variant: fmt.Sprint("sample", i), family: sample.family(), end: cases})
		}
	}
	return suites
}

// unmatched keeps a misspelt name from passing as a clean result.
func unmatched(d *device.Device, config Config, all []dispatch.OpInfo, suites []*suite) error {
	var problems []error
	for _, sample := range config.Samples {
		if !slices.ContainsFunc(all, func(op dispatch.OpInfo) bool { return op.Name == sample.Op }) {
			problems = append(problems, fmt.Errorf("opstest: a sample calls op %q, which is not defined", sample.Op))
		}
	}
	for _, name := range config.Ops {
		if !slices.ContainsFunc(all, func(op dispatch.OpInfo) bool { return op.Name == name }) {
			problems = append(problems, fmt.Errorf("opstest: op %q is not defined", name))
		}
	}
	for _, name := range config.Kernels {
		if !slices.ContainsFunc(suites, func(s *suite) bool { return s.target(name) != nil }) {
			problems = append(problems, fmt.Errorf("opstest: %s has no kernel %q for these ops and dtypes", d, name))
		}
	}
	if len(suites) == 0 || config.Cases < 0 {
		problems = append(problems, fmt.Errorf("opstest: the config leaves nothing to check on %s", d))
	}
	return errors.Join(problems...)
}

func (s *suite) target(kernel string) *target {
	if i := slices.IndexFunc(s.targets, func(t *target) bool { return t.kernel == kernel }); i >= 0 {
		return s.targets[i]
	}
	return nil
}

func planOnly(d *device.Device, config Config) ([]*suite, error) {
	name, kernel, _ := strings.Cut(config.Only, "@")
	parts := strings.Split(name, "/")
	number, err := strconv.Atoi(parts[len(parts)-1])
	if err != nil || number < 0 || len(parts) != 3 || kernel == "" {
		return nil, errs.Argumentf("opstest: Only is %q, want op/dtype/number@kernel", config.Only)
	}
	narrowed := Config{Ops: parts[:1], Types: everyType, Samples: config.Samples, Registry: config.Registry}
	if kernel != fallback {
		narrowed.Kernels = []string{kernel}
	}
	suites, err := plan(d, narrowed)
	for _, s := range suites {
		if t := s.target(kernel); t != nil && s.variant == parts[1] {
			s.first, s.end, s.targets = number, number+1, []*target{t}
			return []*suite{s}, nil
		}
	}
	return nil, errors.Join(errs.Argumentf("opstest: %s has no case %q", d, config.Only), err)
}
