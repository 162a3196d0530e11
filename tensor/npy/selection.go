package npy

import (
	"errors"
	"slices"

	"github.com/tenon/tenon/internal/core/errs"
)

// A selection picks the members of an archive that are to be read.
type selection func([]member) ([]member, error)

func everyArray(members []member) ([]member, error) { return members, nil }

func numericArrays(members []member) ([]member, error) {
	return slices.DeleteFunc(members, func(m member) bool {
		_, err := describeMember(m.File) // reading it reports any other fault
		return errors.Is(err, errOtherDType)
	}), nil
}

func namedArrays(members []member, names []string) ([]member, error) {
	wanted, present := make(map[string]bool, len(members)), make([]string, len(members))
	for i, m := range members {
		present[i] = m.arrayName()
		wanted[present[i]] = false
	}
	for _, name := range names {
		if _, found := wanted[name]; !found {
			return nil, errs.Argumentf("it has no array %q, but has %d, such as %.200q", name, len(present), present[:min(len(present), 10)])
		}
		wanted[name] = true
	}
	return slices.DeleteFunc(members, func(m member) bool { return !wanted[m.arrayName()] }), nil
}
