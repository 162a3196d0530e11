package profile_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/ops/opdef"
	"github.com/tenon/tenon/profile"
	"github.com/tenon/tenon/tensor"
)

type event struct {
	Ph, Name string
	Pid, Tid int
	Ts, Dur  float64
	Flow     int  `json:"bind_id"`
	FlowIn   bool `json:"flow_in"`
	FlowOut  bool `json:"flow_out"`
	Args     struct{ Operands string }
}

// checkTrace wants what a viewer needs: threads with names, slices that do not overlap, and flows that lead forward.
func checkTrace(t *testing.T, events []event) {
	t.Helper()
	nanoseconds := func(microseconds float64) float64 { return math.Round(microseconds * 1e3) }
	ends, calls := map[[2]int]float64{}, map[int]float64{}
	for _, e := range slices.SortedStableFunc(slices.Values(events), func(a, b event) int {
		return cmp.Or(cmp.Compare(a.Ph, b.Ph), cmp.Compare(a.Ts, b.Ts))
	}) {
		thread := [2]int{e.Pid, e.Tid}
		calledAt, called := calls[e.Flow]
		switch end, named := ends[thread]; {
		case e.Ph == "M":
		case e.Ph != "X" || !named || e.Dur < 0 || nanoseconds(e.Ts) < end:
			t.Fatalf("%+v has no named thread, or starts before the slice that ends at %v ns", e, end)
		case e.FlowIn && (!called || e.Ts <= calledAt):
			t.Fatalf("%+v runs before its call", e)
		}
		ends[thread] = nanoseconds(e.Ts) + nanoseconds(e.Dur)
		if delete(calls, e.Flow); e.FlowOut {
			calls[e.Flow] = e.Ts
		}
	}
	check.Equal(t, "the number of flows that lead nowhere", len(calls), 0)
}

func TestAnyNameIsQuoted(t *testing.T) {
	const name = "a \"b\"\\\n\x01é"
	registry := dispatch.NewRegistry()
	dispatch.RegisterIn(registry, opdef.Copy, dispatch.Kernel[opdef.CopyParams]{
		Name: name, Platform: "cpu", Priority: 1000, Run: func(*dispatch.Call, *opdef.CopyParams) error { return nil },
	})
	summary, _ := record(t, func() { check.Must(ops.Copy(tensor.Scalar(1.0), dispatch.Using(registry))) })
	check.Equal(t, "the kernel", rowOf(t, summary, "Copy", profile.Kernel, 1).Kernel, name)
}

func TestAnEmptyProfile(t *testing.T) {
	summary, _ := record(t, func() {})
	check.Contains(t, summary.String(), "no op")
}

func TestATraceMayStopAnywhere(t *testing.T) {
	var trace bytes.Buffer
	p := profile.Start(&trace)
	slice(check.Iota[float32](4, 4))
	slice(check.Iota[float32](4, 4))
	check.Must(p.Stop())
	for length := 1; length <= trace.Len(); length++ {
		text, calls := trace.Bytes()[:length], 0
		for _, row := range check.Must(profile.Read(bytes.NewReader(text))).Rows {
			calls += int(row.Calls)
		}
		check.Equal(t, "the calls in "+string(text), calls, max(bytes.Count(text, []byte("}}"))-2, 0))
	}
}

func TestReadRefusesOtherText(t *testing.T) {
	for _, text := range []string{"", "{}", "<html>", `"x`, "[1]", "[{}]", `[{"ph":"X","name":"aten::add"}]`, `[{"ph":"M"} x`} {
		check.Fails(t, check.ErrOf(profile.Read(strings.NewReader(text))), tensor.ErrArgument, "not a trace")
	}
	errBroken := errors.New("broken")
	for _, text := range []string{"", "[", `[{"ph":"M"}`, `[{"ph"`} {
		check.Fails(t, check.ErrOf(profile.Read(io.MultiReader(strings.NewReader(text), iotest.ErrReader(errBroken)))), errBroken)
	}
}

const childEnding = "PROFILE_TEST_ENDING"

// runChild is a program that knows nothing of profiles. It ends with its last wait for the device.
func runChild(ending string) {
	switch ending {
	case "idle":
		return
	case "host stream":
		check.Must(tensor.Values[float32](slice(check.Iota[float32](4, 4), ops.On(check.Must(device.Host().NewStream())))))
		return
	}
	d := check.Must(device.Open(fake.Full))
	y := slice(check.Must(check.Iota[float32](4, 4).To(d)))
	switch ending {
	case "values":
		check.Must(tensor.Values[float32](y))
	case "sync":
		check.Must(0, d.Stream().Sync())
	case "event":
		check.Must(0, check.Must(d.Stream().Record()).Sync())
	}
}

func TestEnvironmentVariable(t *testing.T) {
	folder := t.TempDir()
	child := func(ending, name string) (output, path string) {
		cmd := exec.Command(check.Must(os.Executable()))
		cmd.Env = append(os.Environ(), childEnding+"="+ending, "TENON_PROFILE="+filepath.Join(folder, name))
		output = string(check.Must(cmd.CombinedOutput()))
		return output, filepath.Join(folder, strings.ReplaceAll(name, "%p", strconv.Itoa(cmd.Process.Pid)))
	}
	for ending, rows := range map[string]int{"values": 3, "sync": 2, "event": 2, "host stream": 1} {
		_, path := child(ending, "trace-%p.json")
		child("idle", filepath.Base(path)) // must leave the file alone
		trace := check.Must(os.ReadFile(path))
		check.Equal(t, "whether the file is JSON", json.Valid(trace), true)
		summary := check.Must(profile.Read(bytes.NewReader(trace)))
		check.Equal(t, "the untimed calls", rowOf(t, summary, "Slice", profile.Kernel, 1).Untimed, 0)
		check.Equal(t, "the number of rows after "+ending, len(summary.Rows), rows)
	}
	output, _ := child("values", filepath.Join("missing", "trace.json"))
	check.Equal(t, "the number of complaints", strings.Count(output, "TENON_PROFILE"), 1)
}

func TestEnvironmentVariableAsASwitch(t *testing.T) {
	for setting, want := range map[string]string{"0": "", "False": "", "1": "tenon-trace.json", "true": "tenon-trace.json"} {
		cmd := exec.Command(check.Must(os.Executable()))
		cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), childEnding+"=values", "TENON_PROFILE="+setting)
		check.OK(t, cmd.Run())
		files := ""
		for _, entry := range check.Must(os.ReadDir(cmd.Dir)) {
			files += entry.Name()
		}
		check.Equal(t, "the files after TENON_PROFILE="+setting, files, want)
	}
}
