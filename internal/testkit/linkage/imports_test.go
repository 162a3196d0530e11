package linkage

import (
	"slices"
	"strings"
	"testing"
)

// importsOf returns the module's packages, each with those that it imports, as paths within the module.
func importsOf(t *testing.T) map[string][]string {
	imports := map[string][]string{}
	for line := range strings.Lines(run(t, "../../..", "go", "list", "-mod=readonly", "-f", `{{if ne .Name "main"}}{{.ImportPath}} {{join .Imports " "}}{{end}}`, "./...")) {
		if paths := strings.Fields(strings.ReplaceAll(line, module+"/", "")); len(paths) > 0 {
			imports[paths[0]] = paths[1:]
		}
	}
	return imports
}

func TestPublicPackagesImportOneWay(t *testing.T) {
	layers := []string{"/device/driver", "/device", "/tensor", "/dispatch", "/ops/opdef", "/ops", "/ops/plan"}
	for i, layer := range layers[:len(layers)-1] {
		imports := strings.Fields(run(t, ".", "go", "list", "-mod=readonly", "-deps", module+layer))
		for _, above := range layers[i+1:] {
			if slices.Contains(imports, module+above) {
				t.Errorf("%s imports %s", layer, above)
			}
		}
	}
}

func TestInternalFoldersImportOneWay(t *testing.T) {
	below := map[string][]string{
		"core":     nil,
		"file":     {"core"},
		"simd":     {"core"},
		"cpu":      {"core", "simd"},
		"gpu":      {"core", "file"},
		"platform": {"core", "gpu"},
		"kernels":  {"core", "simd", "cpu", "gpu"},
		"testkit":  {"core", "gpu", "platform", "kernels"},
	}
	folderOf := func(path string) string {
		if rest, ok := strings.CutPrefix(path, "internal/"); ok {
			return strings.Split(rest, "/")[0]
		}
		return ""
	}
	for path, imports := range importsOf(t) {
		from := folderOf(path)
		allowed, known := below[from]
		if from != "" && !known {
			t.Errorf("%s is in none of the eight folders", path)
		}
		for _, imported := range imports {
			to := folderOf(imported)
			// A copy between views is part of what a tensor is, and on the host that is the CPU's movement family.
			isHostCopy := from == "core" && imported == "internal/cpu/movement"
			dispatches := slices.Contains([]string{"dispatch", "ops", "ops/opdef"}, imported)
			switch {
			case from != "" && to != "" && to != from && !slices.Contains(allowed, to) && !isHostCopy,
				from != "" && from != "kernels" && from != "testkit" && dispatches,
				from != "platform" && imported == "github.com/ebitengine/purego":
				t.Errorf("%s imports %s", path, imported)
			}
		}
	}
}
