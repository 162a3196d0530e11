package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/testkit/cases"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

func (c *checker) runFiles(paths []string) error {
	var options []ops.Option
	if len(c.kernels) > 1 {
		return usagef("case files run with one kernel at a time, and -kernels names %d", len(c.kernels))
	} else if len(c.kernels) == 1 {
		options = append(options, ops.Kernel(c.kernels[0]))
	}
	files, err := caseFiles(paths)
	if err != nil {
		return err
	}
	runner := cases.NewRunner(c.device, options...)
	for _, file := range files {
		if result := c.runFile(runner, file); result.Cases > 0 || len(result.Faults) > 0 {
			c.add(result)
		}
	}
	return nil
}

// caseFiles replaces each folder with the case files in it.
func caseFiles(paths []string) (files []string, err error) {
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil {
			if op, unknown := findOp(path); unknown == nil {
				return nil, usagef("there is no file %q; did you mean -ops %s?", path, op.Name)
			}
			return nil, err
		} else if !info.IsDir() {
			files = append(files, path)
			continue
		}
		entries, err := os.ReadDir(path)
		if err != nil {
			return nil, err
		}
		before := len(files)
		for _, entry := range entries {
			if strings.HasSuffix(strings.TrimSuffix(entry.Name(), ".gz"), ".jsonl") {
				files = append(files, filepath.Join(path, entry.Name()))
			}
		}
		if len(files) == before {
			return nil, fmt.Errorf("%s has no .jsonl or .jsonl.gz file", path)
		}
	}
	return files, nil
}

func (c *checker) runFile(runner *cases.Runner, path string) checkResult {
	result := checkResult{Name: path}
	all, err := cases.Load(path)
	if err != nil {
		result.Faults = []string{err.Error()}
	}
	for i := range all {
		if !c.selects(&all[i]) {
			continue
		}
		fellBack, err := runner.Run(&all[i], i)
		if result.Cases++; fellBack {
			result.Fallbacks++
		}
		if err != nil {
			result.Faults = append(result.Faults, err.Error())
		}
	}
	return result
}

// selects goes by a case's op, and by the dtypes of its inputs.
func (c *checker) selects(call *cases.Case) bool {
	if len(c.kernels) == 1 && c.leavesToOthers(c.kernels[0], call) {
		return false
	}
	ofOp := len(c.ops) == 0 || slices.ContainsFunc(c.ops, func(op dispatch.OpInfo) bool { return op.Name == call.Op })
	return ofOp && (c.types == 0 || slices.ContainsFunc(call.Inputs, func(a *cases.Array) bool {
		return a != nil && slices.ContainsFunc(c.types.List(), func(dt tensor.DType) bool { return dt.String() == a.DType })
	}))
}

// leavesToOthers reports whether a case is a valid call that the named kernel does not take.
func (c *checker) leavesToOthers(kernel string, call *cases.Case) bool {
	inputs := make([]*tensor.Tensor, len(call.Inputs))
	for i, array := range call.Inputs {
		inputs[i], _ = array.Tensor() // running the case reports a bad array
	}
	_, err := ops.Explain(call.Op, inputs, call.Attrs, ops.On(c.device.Stream()), ops.Kernel(kernel))
	return errors.Is(err, dispatch.ErrNoKernel)
}
