package main

import (
	"os"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/testkit/check"
)

func TestTheFilesAreCurrent(t *testing.T) {
	for path, text := range files {
		if strings.ReplaceAll(string(check.Must(os.ReadFile(path))), "\r\n", "\n") != text() {
			t.Errorf("%s differs from the registry; run go generate ./internal/kernels/gen", path)
		}
	}
}
