package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/tensor"
)

// choose returns the item with a name, in any case. Its error says what would work.
func choose[T any](noun, name string, items []T, nameOf func(T) string) (none T, err error) {
	names := make([]string, len(items))
	for i, item := range items {
		if names[i] = nameOf(item); strings.EqualFold(names[i], name) {
			return item, nil
		}
	}
	return none, usagef("there is no %s %q; %s", noun, name, suggest(name, names))
}

func itself(name string) string { return name }

// suggest offers the names that are nearest to a wrong one, or else all of them.
func suggest(wrong string, names []string) string {
	var nearest []string
	least := max(1, len(wrong)/3)
	for _, name := range names {
		a, b := strings.ToLower(wrong), strings.ToLower(name)
		distance := editDistance(a, b)
		if len(a) > 2 && strings.Contains(b, a) {
			distance = min(distance, 1)
		}
		if distance < least {
			least, nearest = distance, nil
		}
		if distance == least {
			nearest = append(nearest, name)
		}
	}
	if len(nearest) > 0 && len(nearest) <= 5 {
		return "did you mean " + strings.Join(nearest, " or ") + "?"
	}
	return offer(names)
}

func offer(names []string) string {
	const mostListed = 100
	switch {
	case len(names) == 0:
		return "there are none"
	case len(names) > mostListed:
		return fmt.Sprintf("want one of %s and %d more", strings.Join(names[:10], ", "), len(names)-10)
	}
	return "want one of " + strings.Join(names, ", ")
}

// editDistance counts the insertions, deletions, changes and swaps of neighbours that turn a into b.
func editDistance(a, b string) int {
	var twoAbove, above []int
	for i := range len(a) + 1 {
		row := make([]int, len(b)+1)
		for j := range row {
			switch {
			case i == 0 || j == 0:
				row[j] = i + j
			case a[i-1] == b[j-1]:
				row[j] = above[j-1]
			default:
				row[j] = 1 + min(above[j-1], above[j], row[j-1])
				if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
					row[j] = min(row[j], 1+twoAbove[j-2])
				}
			}
		}
		twoAbove, above = above, row
	}
	return above[len(b)]
}

func findOp(name string) (dispatch.OpInfo, error) {
	// A name from NumPy or PyTorch may follow its module's, and has underscores where Tenon has capitals.
	bare := foreignModule.ReplaceAllString(name, "")
	op, err := choose("op", strings.ReplaceAll(bare, "_", ""), dispatch.Ops(), func(op dispatch.OpInfo) string { return op.Name })
	// With its module, the foreign meaning comes first: np.mod is not Mod, nor torch.gather Gather.
	for _, f := range foreignNames {
		if (err != nil || bare != name) && slices.Contains(fields(f.names), strings.ToLower(bare)) {
			return dispatch.OpInfo{}, usagef("there is no op %q; what NumPy or PyTorch calls that is done by %s", name, f.use)
		}
	}
	if err == nil {
		return op, nil
	}
	return choose("op", name, dispatch.Ops(), func(op dispatch.OpInfo) string { return op.Name })
}

const everyType = tensor.AllTypes | tensor.PackedTypes

func findDType(name string) (tensor.DType, error) {
	return choose("dtype", name, everyType.List(), tensor.DType.String)
}

// findKernel returns the proper name of a kernel that one of some ops has for a device or for the host.
func findKernel(name string, d *device.Device, ops ...dispatch.OpInfo) (string, error) {
	var names []string
	for _, op := range ops {
		for _, k := range op.Kernels {
			if k.Platform == d.Info().Platform || k.Platform == device.Host().Info().Platform {
				names = append(names, k.Name)
			}
		}
	}
	slices.Sort(names)
	return choose("kernel for "+d.Name()+" named", name, slices.Compact(names), itself)
}

func deviceFlag() cli.Flag {
	return &cli.StringFlag{Name: "device", Value: "cpu", Usage: "the device: a `name` from 'tenon devices', or best"}
}

func openDevice(name string) (*device.Device, error) {
	if name == "best" {
		return device.Best(), nil
	}
	d, err := device.Open(name)
	if platform, _, _ := strings.Cut(name, ":"); err != nil {
		if errors.Is(err, tensor.ErrArgument) || !slices.Contains([]string{"cpu", "cuda", "opencl", "sycl"}, platform) {
			infos, _ := device.List()
			names := []string{"best"}
			for _, info := range infos {
				names = append(names, info.Name)
			}
			return nil, usagef("there is no device %q; want one of %s", name, strings.Join(names, ", "))
		}
	}
	return d, err
}

// findAll is find for each name in a list with commas.
func findAll[T any](names string, find func(string) (T, error)) ([]T, error) {
	var all []T
	for _, name := range fields(names) {
		item, err := find(name)
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, nil
}

func fields(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
}
