package bench

import (
	"bytes"
	"embed"
	"encoding/json"
	"flag"
	"fmt"
	"os"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
)

var listName = flag.String("workloads", "standard", `the list of workloads: "standard", "irregular" or a file`)

//go:embed *.jsonl
var lists embed.FS

var listFiles = map[string]string{"standard": "workloads.jsonl", "irregular": "irregular.jsonl"}

// A workload is one row of a list: a call to time.
type workload struct {
	On     string         `json:"on"` // "cpu" or "gpu"
	Group  string         `json:"group"`
	Name   string         `json:"name"`
	Op     string         `json:"op"`
	Inputs []input        `json:"inputs"`
	Attrs  map[string]any `json:"attrs,omitempty"`
}

// An input is a host vector of Values, or random indices Below a bound, or else random data.
type input struct {
	DType  string `json:"dtype"`
	Shape  []int  `json:"shape,omitempty"`
	Values []int  `json:"values,omitempty"`
	Below  int    `json:"below,omitempty"`
}

func loadWorkloads(name string) ([]workload, error) {
	read := os.ReadFile
	if file, ok := listFiles[name]; ok {
		read, name = lists.ReadFile, file
	}
	text, err := read(name)
	if err != nil {
		return nil, err
	}
	var rows []workload
	for decoder := json.NewDecoder(bytes.NewReader(text)); decoder.More(); {
		var w workload
		if err := decoder.Decode(&w); err != nil {
			return nil, fmt.Errorf("%s, row %d: %w", name, len(rows)+1, err)
		}
		rows = append(rows, w)
	}
	return rows, nil
}

// classOf returns the On of the workloads that are sized for d.
func classOf(d *device.Device) string {
	if d.Info().Kind == driver.GPU {
		return "gpu"
	}
	return "cpu"
}

// axisAttr returns the attribute named axis, counted from the start.
func axisAttr(attrs map[string]any, rank int) int {
	return (int(attrs["axis"].(float64)) + rank) % rank
}

// listAttr returns a copy of an attribute that is a list, or nil if it is absent.
func listAttr(attrs map[string]any, name string) (values []int) {
	switch list := attrs[name].(type) {
	case []int:
		return append(values, list...)
	case []any:
		for _, v := range list {
			values = append(values, int(v.(float64)))
		}
	}
	return values
}
