package linkage

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/testkit/check"
)

const module = "github.com/tenon/tenon"

const program = `package main

import (
	"fmt"
	"runtime"

	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

func main() {
	goroutines := runtime.NumGoroutine()
	x := tensor.Vector([]float32{1, 2, 3, 4})
	y, err := ops.Slice(x, []int{1}, []int{2})
	z, _ := ops.Mul(y, y)
	report, _ := ops.Explain("Mul", []*tensor.Tensor{y, y}, nil)
	fmt.Println(goroutines, z, err, report.Kernel)
}
`

func run(t *testing.T, folder string, command ...string) string {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Env = folder, append(os.Environ(), "GOWORK=off", "TENON_MAX_ISA=")
	var log strings.Builder
	cmd.Stderr = &log
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", command, err, &log)
	}
	return string(output)
}

func TestCPUOnlyProgramInAnotherModule(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it reads ELF files")
	}
	root, folder := check.Must(filepath.Abs("../../..")), t.TempDir()
	for name, content := range map[string]string{
		"main.go": program,
		"go.mod":  "module user\n\ngo 1.26.0\n\nrequire " + module + " v0.0.0\n\nreplace " + module + " => " + root + "\n",
		"go.sum":  string(check.Must(os.ReadFile(filepath.Join(root, "go.sum")))),
	} {
		check.OK(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600))
	}
	run(t, folder, "go", "build", "-mod=mod", "-o", "user")
	binary := filepath.Join(folder, "user")

	t.Run("is static", func(t *testing.T) {
		file := check.Must(elf.Open(binary))
		defer file.Close()
		if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP || p.Type == elf.PT_DYNAMIC }) {
			t.Error("the binary is linked dynamically")
		}
	})
	t.Run("starts no goroutine", func(t *testing.T) { check.Contains(t, run(t, folder, binary), "1 [4. 9.] <nil> cpu/") })
	t.Run("runs on older CPUs", func(t *testing.T) {
		qemu, err := exec.LookPath("qemu-x86_64")
		if err != nil || runtime.GOARCH != "amd64" {
			t.Skip("it needs qemu-x86_64")
		}
		for cpu, tier := range map[string]string{"Nehalem": "generic", "SandyBridge": "generic", "Haswell": "avx2"} {
			check.Contains(t, run(t, folder, qemu, "-cpu", cpu, binary), "[4. 9.] <nil> cpu/"+tier)
		}
	})
}

func TestOnlyTheGPUPackagesLinkPurego(t *testing.T) {
	const format = `{{if ne .Name "main"}}{{range .Deps}}{{if eq . "github.com/ebitengine/purego"}}{{$.ImportPath}}{{end}}{{end}}{{end}}`
	allowed := []string{"/device/cuda", "/device/opencl", "/ops/cuda", "/ops/opencl", "/device/sycl", "/ops/sycl", "/collective"}
	for path := range strings.FieldsSeq(run(t, "../../..", "go", "list", "-mod=readonly", "-f", format, "./...")) {
		if !strings.Contains(path, "/internal/") && !slices.Contains(allowed, strings.TrimPrefix(path, module)) {
			t.Errorf("%s links purego", path)
		}
	}
}
