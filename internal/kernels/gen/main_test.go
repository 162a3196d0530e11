package main

import (
	"os"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/testkit/check"
)

func TestThePageIsCurrent(t *testing.T) {
	if strings.ReplaceAll(string(check.Must(os.ReadFile(path))), "\r\n", "\n") != page() {
		t.Error("docs/kernels.md differs from the registry; run go generate ./internal/kernels/gen")
	}
}
