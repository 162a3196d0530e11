package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/tenon/tenon/dispatch"
)

var kernelsCommand = &command{
	name:      "kernels",
	arguments: "[op]",
	summary:   "list the ops and their kernels, or describe one op",
	help: `List every op with its kernels, by falling priority. Given an op, give its arguments, and each kernel's dtypes,
the features that it needs and the arguments that it wants in host memory.

  tenon kernels
  tenon kernels -device opencl Slice`,
	flags: func() []cli.Flag {
		return []cli.Flag{&cli.StringFlag{Name: "device", Usage: "show only the kernels that the device with this `name` can run"}}
	},
	action: listKernels,
}

type opResult struct {
	Name       string              `json:"name"`
	Inputs     []argumentResult    `json:"inputs"`
	Outputs    []argumentResult    `json:"outputs"`
	Attributes []argumentResult    `json:"attributes"`
	Types      map[string][]string `json:"types"`
	Kernels    []kernelResult      `json:"kernels"`
}

type argumentResult struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Optional bool   `json:"optional"`
	Variadic bool   `json:"variadic"`
}

type kernelResult struct {
	Name       string              `json:"name"`
	Platform   string              `json:"platform"`
	Priority   int                 `json:"priority"`
	Types      map[string][]string `json:"types"`
	HostMemory []string            `json:"host_memory"`
	Features   []string            `json:"features"`
	Strided    bool                `json:"strided"`
}

func listKernels(out *output, flags *cli.Command, args []string) error {
	deviceName := flags.String("device")
	all := dispatch.Ops()
	if len(args) > 1 {
		return usagef("it takes at most one op, and got %d", len(args))
	} else if len(args) == 1 {
		op, err := findOp(args[0])
		if err != nil {
			return err
		}
		all = []dispatch.OpInfo{op}
	}
	if deviceName != "" {
		d, err := openDevice(deviceName)
		if err != nil {
			return err
		}
		for i := range all {
			all[i].Kernels = kernelsOn(d.Info().Platform, d.Info().Features, all[i])
		}
	}
	var results []opResult
	var rows [][]string
	for _, op := range all {
		var names []string
		for _, k := range op.Kernels {
			names = append(names, k.Name)
		}
		results, rows = append(results, newOpResult(op)), append(rows, []string{op.Name, strings.Join(names, " ")})
	}
	if len(args) == 1 {
		describeOp(out, all[0])
	} else {
		out.table(rows)
	}
	out.result(map[string]any{"ops": results})
	return nil
}

// kernelsOn returns those of an op's kernels that a device can run.
func kernelsOn(platform string, features []string, op dispatch.OpInfo) []dispatch.KernelInfo {
	return slices.DeleteFunc(slices.Clone(op.Kernels), func(k dispatch.KernelInfo) bool {
		return k.Platform != platform || slices.ContainsFunc(k.Features, func(f string) bool { return !slices.Contains(features, f) })
	})
}

func describeOp(out *output, op dispatch.OpInfo) {
	out.printf("%s\n", signature(op))
	variables := slices.Sorted(maps.Keys(op.Types))
	for _, v := range variables {
		var users []string
		for _, a := range slices.Concat(op.Inputs, op.Outputs) {
			if a.Type == v {
				users = append(users, a.Name)
			}
		}
		out.printf("  %s (%s): %v\n", v, strings.Join(users, ", "), op.Types[v])
	}
	rows := [][]string{{}, {"kernel", "platform", "priority", "layouts", "on the host", "needs", "dtypes"}}
	for _, k := range op.Kernels {
		var narrowed []string
		for _, v := range variables {
			switch lacks := op.Types[v] &^ k.Types[v]; {
			case lacks == 0:
			case len(lacks.List()) < len(k.Types[v].List()):
				narrowed = append(narrowed, fmt.Sprintf("%s not %v", v, lacks))
			default:
				narrowed = append(narrowed, fmt.Sprintf("%s only %v", v, k.Types[v]))
			}
		}
		layouts := "dense"
		if k.Strided {
			layouts = "strided"
		}
		rows = append(rows, []string{
			k.Name, k.Platform, fmt.Sprint(k.Priority), layouts,
			joinOr(k.HostMemory, " ", "-"), joinOr(k.Features, " ", "-"), joinOr(narrowed, "; ", "all"),
		})
	}
	out.table(rows)
}

func joinOr(words []string, separator, none string) string {
	if len(words) == 0 {
		return none
	}
	return strings.Join(words, separator)
}

// signature writes an op as a command line takes it.
func signature(op dispatch.OpInfo) string {
	words := []string{op.Name}
	add := func(word string, optional, variadic bool) {
		if variadic {
			word += "..."
		} else if optional {
			word = "[" + word + "]"
		}
		words = append(words, word)
	}
	for _, a := range op.Inputs {
		add(a.Name, a.Optional, a.Variadic)
	}
	for _, a := range op.Attributes {
		add(a.Name+"="+attributeType(a), a.Optional, false)
	}
	words = append(words, "->")
	for _, a := range op.Outputs {
		add(a.Name, false, a.Variadic)
	}
	return strings.Join(words, " ")
}

func attributeType(a dispatch.AttributeInfo) string {
	if name, ok := map[string]string{"[]int": "ints", "float64": "float", "tensor.DType": "dtype", "interface {}": "number"}[a.Type]; ok {
		return name
	}
	return a.Type
}

func newOpResult(op dispatch.OpInfo) opResult {
	r := opResult{Name: op.Name, Types: typeNames(op.Types), Attributes: []argumentResult{}, Kernels: []kernelResult{}}
	for _, a := range op.Inputs {
		r.Inputs = append(r.Inputs, argumentResult(a))
	}
	for _, a := range op.Outputs {
		r.Outputs = append(r.Outputs, argumentResult(a))
	}
	for _, a := range op.Attributes {
		r.Attributes = append(r.Attributes, argumentResult{Name: a.Name, Type: attributeType(a), Optional: a.Optional})
	}
	for _, k := range op.Kernels {
		r.Kernels = append(r.Kernels, kernelResult{k.Name, k.Platform, k.Priority, typeNames(k.Types), list(k.HostMemory), list(k.Features), k.Strided})
	}
	return r
}

func typeNames(types dispatch.Types) map[string][]string {
	names := map[string][]string{}
	for variable, set := range types {
		for _, dt := range set.List() {
			names[variable] = append(names[variable], dt.String())
		}
	}
	return names
}
