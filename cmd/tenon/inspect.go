package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/file/tensorfile"
)

var inspectCommand = &command{
	name:      "inspect",
	arguments: "file...",
	summary:   "list the tensors in .npy, .npz, .safetensors and .gguf files",
	help: `List the names, dtypes, shapes and metadata in .npy, .npz, .safetensors and .gguf files. For a model in several files,
give its index or its first part. Of a long array in the metadata, it shows the start.
It reads only headers, so it is quick at any size, and does not test an archive's checksums.
To see values: tenon run Copy file:name`,
	action: inspect,
}

type fileResult struct {
	Path     string            `json:"path"`
	Format   string            `json:"format,omitempty"`
	Tensors  []entryResult     `json:"tensors,omitzero"`
	Metadata map[string]string `json:"metadata,omitempty"`
	Error    string            `json:"error,omitempty"`
}

type entryResult struct {
	Name  string  `json:"name"`
	DType string  `json:"dtype"`
	Shape []int64 `json:"shape"`
	Bytes int64   `json:"bytes"`
	Note  string  `json:"note,omitempty"`
}

func inspect(out *output, _ *cli.Command, paths []string) error {
	if len(paths) == 0 {
		return usagef("it needs a file")
	}
	var results []fileResult
	var failures []error
	for _, path := range paths {
		result, err := inspectFile(path)
		if results = append(results, result); err != nil {
			failures = append(failures, err)
		} else {
			result.print(out)
		}
	}
	out.result(map[string]any{"files": results})
	return errors.Join(failures...)
}

func inspectFile(path string) (fileResult, error) {
	format, listFile := formatOf(path), tensorfile.ListArray
	switch format {
	case formatNpz:
		listFile = tensorfile.ListArchive
	case formatSafetensors:
		listFile = tensorfile.ListSafetensors
	case formatGGUF:
		listFile = tensorfile.ListGGUF
	}
	listing, err := listFile(path)
	if err != nil {
		return fileResult{Path: path, Error: err.Error()}, err
	}
	result := fileResult{Path: path, Format: format, Tensors: []entryResult{}, Metadata: listing.Metadata}
	for _, e := range listing.Entries {
		if e.DType != "" {
			e.Shape = list(e.Shape)
		}
		result.Tensors = append(result.Tensors, entryResult(e))
	}
	return result, nil
}

func (r *fileResult) print(out *output) {
	var rows [][]string
	var total int64
	for _, e := range r.Tensors {
		row := []string{"", printable(e.Name), printable(e.DType), fmt.Sprint(e.Shape), numeric.FormatBytes(e.Bytes), e.Note}
		if e.DType == "" {
			row[2], row[3] = "?", "?"
		}
		if r.Format == formatNpy {
			row = slices.Delete(row, 1, 2)
		}
		rows, total = append(rows, row), total+e.Bytes
	}
	out.printf("%s: %s, %s, %s\n", r.Path, r.Format, count(len(r.Tensors), "tensor"), numeric.FormatBytes(total))
	out.table(rows)
	for _, key := range slices.Sorted(maps.Keys(r.Metadata)) {
		out.printf("  metadata %s: %s\n", printable(key), printable(r.Metadata[key]))
	}
}
