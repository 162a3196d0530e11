package main

import (
	"os"
	"testing"
	"testing/fstest"

	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/ptx"
)

const committed folder = "../../../gpu/ptx/modules"

func TestEmbeddedPTXIsCurrent(t *testing.T) {
	seen := map[string]bool{}
	for _, m := range gpu.Modules() {
		if seen[m.Name] {
			t.Errorf("two modules are named %s", m.Name)
		}
		seen[m.Name] = true
		r, err := recipeFor(m)
		if err != nil {
			t.Fatal(err)
		}
		if text, err := ptx.Text(m.Name); err != nil || !r.made(text) {
			t.Errorf("the PTX of %s is missing or stale: run make generate", m.Name)
		}
	}
	if orphans, err := committed.orphans(gpu.Modules()); err != nil || len(orphans) > 0 {
		t.Errorf("files of no module: %v (%v)", orphans, err)
	}
}

func TestEmbeddedPTXIsSmall(t *testing.T) {
	const budget = 6 << 20
	var total int64
	for _, m := range gpu.Modules() {
		file, err := os.Stat(committed.path(m))
		if err != nil {
			t.Fatal(err)
		}
		total += file.Size()
	}
	if total > budget {
		t.Errorf("the PTX takes %d bytes, want at most %d", total, budget)
	}
}

func TestOnlyChangedCodeIsRebuilt(t *testing.T) {
	out := folder(t.TempDir())
	for _, step := range []struct {
		header, define string
		rebuilt        bool
	}{
		{"int a;", "N=1", true},
		{"int a;", "N=1", false},
		{"// why\nint a;  // and how", "N=1", false},
		{"int b;", "N=1", true},
		{"int b;", "N=2", true},
	} {
		m := &gpu.Module{Name: "m", Source: "m.cl", Defines: []string{step.define}, Files: fstest.MapFS{
			"m.cl": {Data: []byte(`#include "m.h"`)},
			"m.h":  {Data: []byte(step.header)},
		}}
		rebuilt := false
		compile := func(string, string, []string) (string, error) {
			rebuilt = true
			return "ptx", nil
		}
		if err := update(m, out, compile, true); err != nil || rebuilt != step.rebuilt {
			t.Errorf("%+v: rebuilt = %v, error %v", step, rebuilt, err)
		}
	}
}
