package bench

import (
	"bytes"
	"embed"
	"encoding/json"
	"flag"
	"fmt"
	"os"

	"github.com/tenon/tenon/bench/internal/workload"
	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
)

var listName = flag.String("workloads", "standard", `the list of workloads: "standard", "irregular" or a file`)

//go:embed *.jsonl
var lists embed.FS

var listFiles = map[string]string{"standard": "workloads.jsonl", "irregular": "irregular.jsonl"}

func loadWorkloads(name string) ([]workload.Row, error) {
	read := os.ReadFile
	if file, ok := listFiles[name]; ok {
		read, name = lists.ReadFile, file
	}
	text, err := read(name)
	if err != nil {
		return nil, err
	}
	var rows []workload.Row
	for decoder := json.NewDecoder(bytes.NewReader(text)); decoder.More(); {
		var w workload.Row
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
