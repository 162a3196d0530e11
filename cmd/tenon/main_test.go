package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/testkit/check"
	_ "github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/profile"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/tensor/npy"
	"github.com/tenon/tenon/tensor/safetensors"
)

type absentPlatform struct{ driver.Platform }

func (absentPlatform) Count() (int, error) { return 0, fmt.Errorf("no driver: it is not installed") }

func TestMain(m *testing.M) {
	slog.SetLogLoggerLevel(slog.LevelError) // the fake devices fall back by design
	device.Register("absent", absentPlatform{})
	os.Exit(m.Run())
}

// tenon runs a command line, and wants an exit status. Success must be silent on stderr, and failure must not.
func tenon(t *testing.T, status int, line string) (stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	if got := run(strings.Fields(line), &out, &errs); got != status || (errs.Len() == 0) != (status == exitOK) {
		t.Errorf("tenon %s: the status is %d, want %d\nstdout: %s\nstderr: %s", line, got, status, &out, &errs)
	}
	return out.String(), errs.String()
}

func prints(t *testing.T, line string, phrases ...string) {
	t.Helper()
	stdout, _ := tenon(t, exitOK, line)
	check.Contains(t, stdout, phrases...)
}

func refuses(t *testing.T, status int, line string, phrases ...string) {
	t.Helper()
	stdout, stderr := tenon(t, status, line)
	check.Equal(t, "stdout of "+line, stdout, "")
	check.Contains(t, stderr, phrases...)
	check.Equal(t, "a line of source in "+stderr, strings.Contains(stderr, ".go:"), false)
}

func decode[T any](t *testing.T, status int, line string) (result T) {
	t.Helper()
	stdout, _ := tenon(t, status, line+" -json")
	check.OK(t, json.Unmarshal([]byte(stdout), &result))
	return result
}

// inFolder moves the test to a folder with some tensor files.
func inFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	x := check.Iota[float32](2, 3)
	layer := map[string]*tensor.Tensor{"fc.weight": check.Iota[float32](2, 3), "fc.bias": tensor.Vector([]float32{1, -100})}
	check.OK(t, npy.Save("x.npy", x))
	check.OK(t, npy.Save("ints.npy", check.Iota[int32](4)))
	check.OK(t, npy.SaveArchive("one.npz", map[string]*tensor.Tensor{"x": x}))
	check.OK(t, npy.SaveArchive("layer.npz", layer))
	check.OK(t, safetensors.Save("layer.safetensors", layer, map[string]string{"format": "pt", "odd": "a\x1b[2J"}))
}

func write(t *testing.T, path, content string) {
	t.Helper()
	check.OK(t, os.WriteFile(path, []byte(content), 0o600))
}

func TestHelp(t *testing.T) {
	refuses(t, exitUsage, "", "Commands:")
	for _, c := range commands {
		for _, line := range []string{"help", "-h", "--help", "help -h"} {
			prints(t, line, c.name, c.summary)
		}
		for _, line := range []string{"help " + c.name, c.name + " -h", c.name + " x --help"} {
			prints(t, line, "Usage: tenon "+c.name, "-json")
		}
		refuses(t, exitUsage, c.name+" -bogus", "-bogus", "See 'tenon "+c.name+" -help'")
	}
}

func TestWrongNamesSayWhatWouldWork(t *testing.T) {
	inFolder(t)
	for line, phrase := range map[string]string{
		"inspcet":                             "did you mean inspect?",
		"help frob":                           "want one of devices, kernels",
		"kernels Slcie":                       "did you mean Slice?",
		"kernels conv":                        "did you mean Conv2D or ConvTranspose2D?",
		"run Einsum x.npy":                    "want one of Abs, Acos, Add",
		"run Sum x.npy axis=1":                "did you mean axes?",
		"run Exp x.npy -device gpu":           "want one of best, cpu",
		"run Exp x.npy -device cuda:x":        "want one of best, cpu",
		"run Exp x.npy@gpu":                   "want one of best, cpu",
		"run Exp x.npy -kernel referen":       "did you mean reference?",
		"run Cast x.npy to=half":              "want one of bool, int8",
		"run Exp flaot32:1":                   "did you mean float32?",
		"run Exp layer.npz":                   "layer.npz:name; want one of fc.bias, fc.weight",
		"run Exp layer.safetensors:fc.weihgt": "did you mean fc.weight?",
		"check -ops Add,Sun":                  "did you mean Sin or Sub or Sum?",
		"check -dtypes f":                     "want one of bool",
	} {
		refuses(t, exitUsage, line, phrase)
	}
	refuses(t, exitFailed, "run Exp x.npy -device cuda:99", "the devices are cpu")
}

func TestAFailedWriteIsAFailure(t *testing.T) {
	reader, writer := io.Pipe()
	reader.Close()
	for _, line := range []string{"help", "kernels", "kernels -json"} {
		check.Equal(t, "the status of "+line, run(strings.Fields(line), writer, io.Discard), exitFailed)
	}
}

func TestDevices(t *testing.T) {
	prints(t, "devices", "cpu  ", "fake:1", "features: fp64", "missing: no driver: it is not installed", "(best)")
	result := decode[struct {
		Best    string
		Devices []deviceResult
		Missing []missingResult
	}](t, exitOK, "devices")
	infos, _ := device.List()
	check.Equal(t, "the best", result.Best, device.Best().Name())
	check.Equal(t, "the number of devices", len(result.Devices), len(infos))
	check.Equal(t, "the host's features", fmt.Sprint(result.Devices[0].Features), fmt.Sprint(infos[0].Features))
	check.Equal(t, "the first absence", result.Missing[0], missingResult{"absent", "no driver: it is not installed"})
	refuses(t, exitUsage, "devices cpu", "no argument")
}

func TestKernels(t *testing.T) {
	prints(t, "kernels", "Abs ", "Where ", "reference")
	prints(t, "kernels slice", "Slice input begin size -> output", "cuda/slice-on-host", "T only int32", "begin size")
	prints(t, "kernels Linear", "Linear input weight [bias] [activation=string]")
	prints(t, "kernels Pad", "before=ints", "[value=number]")
	prints(t, "kernels Cast", "to=dtype")
	type result struct{ Ops []opResult }
	check.Equal(t, "the number of ops", len(decode[result](t, exitOK, "kernels").Ops), len(dispatch.Ops()))
	check.Equal(t, "the kernels of a bare device", len(decode[result](t, exitOK, "kernels Slice -device bare").Ops[0].Kernels), 0)
	check.Equal(t, "the platform", decode[result](t, exitOK, "kernels Slice -device fake").Ops[0].Kernels[0].Platform, "fake")
	refuses(t, exitUsage, "kernels Add Sub", "at most one")
}

func TestExplain(t *testing.T) {
	inFolder(t)
	prints(t, "explain MatMul float16[64,128] float16[128,32]", "MatMul on cpu: kernel ", "output float16[64 32]", "wins")
	prints(t, "explain Exp float32[1000000,1000000] -kernel reference", "kernel reference")
	prints(t, "explain Exp float32[]", "output float32[]")
	prints(t, "explain -device fake Slice int32[4] 1, 2,", "kernel fake/slice\n")
	prints(t, "explain -device fake Slice ints.npy@cpu 1, 2,", "kernel fake/slice-on-host")
	prints(t, "explain -device fake Slice ints.npy int32[1] 2,", "kernel fake/slice-device-offset")
	result := decode[explainResult](t, exitOK, "explain -device bare Exp x.npy")
	if !result.Fallback || len(result.Copies) != 2 || result.Device != "bare:0" || !strings.Contains(fmt.Sprint(result.Candidates), "wins") {
		t.Errorf("got %+v, want a fallback with two copies", result)
	}
	check.Equal(t, "the fallback that -strict refuses", decode[explainResult](t, exitFailed, "explain -strict -device bare Exp x.npy").Fallback, true)
	refuses(t, exitFailed, "explain MatMul float32[2,3] float32[4,5]", "MatMul: ")
	refuses(t, exitUsage, "explain Exp float32[a]", "not a list of integers")
}

func TestProfile(t *testing.T) {
	inFolder(t)
	var trace bytes.Buffer
	p := profile.Start(&trace)
	prints(t, "run -device bare Exp x.npy")
	summary := check.Must(p.Stop())
	write(t, "trace.json", strings.TrimSuffix(trace.String(), "\n]\n"))
	prints(t, "profile trace.json", summary.String(), "fallbacks: 1 in")
	check.Equal(t, "the first row", decode[profile.Summary](t, exitOK, "profile trace.json").Rows[0], summary.Rows[0])
	refuses(t, exitFailed, "profile x.npy", "x.npy", "not a trace")
	refuses(t, exitFailed, "profile missing.json", "missing.json")
	refuses(t, exitUsage, "profile", "one trace")
}

// make test-install checks the version of an installed command.
func TestVersion(t *testing.T) {
	result := decode[versionResult](t, exitOK, "version")
	check.Equal(t, "the Go release", result.Go, runtime.Version())
	check.Equal(t, "whether it is a version", result.Version == "(devel)" || strings.HasPrefix(result.Version, "v"), true)
	prints(t, "version", "tenon "+result.Version+" "+result.Go+" "+runtime.GOOS)
	refuses(t, exitUsage, "version 2", "no argument")
}
