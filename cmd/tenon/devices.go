package main

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/numeric"
)

var devicesCommand = &command{
	name:    "devices",
	summary: "list the devices and their features, and say why a platform has none",
	help:    "List the devices and their features, and say why a platform has none.\nThe best is the one that device.Best and -device best pick.",
	action:  listDevices,
}

type deviceResult struct {
	Name          string   `json:"name"`
	Platform      string   `json:"platform"`
	Kind          string   `json:"kind"`
	Model         string   `json:"model"`
	Driver        string   `json:"driver"`
	Features      []string `json:"features"`
	Memory        int64    `json:"memory"`
	MaxAllocation int64    `json:"max_allocation"`
	ComputeUnits  int      `json:"compute_units"`
	MaxGroupSize  int      `json:"max_group_size"`
	SharedMemory  int      `json:"shared_memory"`
	Error         string   `json:"error,omitempty"` // why it does not open
}

type missingResult struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

func listDevices(out *output, _ *cli.Command, args []string) error {
	if len(args) > 0 {
		return usagef("it takes no argument, and got %q", args[0])
	}
	infos, absences := device.List()
	result := struct {
		Best    string          `json:"best"`
		Devices []deviceResult  `json:"devices"`
		Missing []missingResult `json:"missing"`
	}{Best: device.Best().Name(), Missing: []missingResult{}}
	var rows [][]string
	for _, info := range infos {
		d := deviceResult{
			Name: info.Name, Platform: info.Platform, Kind: string(info.Kind), Model: info.Model, Driver: info.Driver,
			Features: list(info.Features), Memory: info.Memory, MaxAllocation: info.MaxAllocation,
			ComputeUnits: info.ComputeUnits, MaxGroupSize: info.MaxGroupSize, SharedMemory: info.SharedMemory,
		}
		if _, err := device.Open(info.Name); err != nil {
			d.Error = err.Error()
		}
		result.Devices, rows = append(result.Devices, d), append(rows, d.rows(d.Name == result.Best)...)
	}
	for _, absence := range causes(absences) {
		name, reason, _ := strings.Cut(absence.Error(), ": ")
		reason = strings.TrimPrefix(reason, name+": ")
		result.Missing = append(result.Missing, missingResult{name, reason})
		rows = append(rows, []string{name, "missing: " + strings.ReplaceAll(reason, "\n", "; ")})
	}
	out.table(rows)
	out.result(result)
	return isa.Err()
}

func (d *deviceResult) rows(best bool) [][]string {
	title := d.Model
	if best {
		title += " (best)"
	}
	sizes := []string{d.Kind, count(d.ComputeUnits, "compute unit")}
	if d.Memory > 0 {
		sizes = append(sizes, numeric.FormatBytes(d.Memory))
	}
	if d.MaxGroupSize > 0 {
		sizes = append(sizes, fmt.Sprintf("groups of up to %d with %s shared", d.MaxGroupSize, numeric.FormatBytes(int64(d.SharedMemory))))
	}
	rows := [][]string{{d.Name, title}, {"", strings.Join(sizes, ", ")}}
	for _, line := range [][2]string{{"driver", d.Driver}, {"features", strings.Join(d.Features, " ")}, {"does not open", d.Error}} {
		if line[1] != "" {
			rows = append(rows, []string{"", line[0] + ": " + line[1]})
		}
	}
	return rows
}
