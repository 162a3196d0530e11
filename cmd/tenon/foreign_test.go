package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/testkit/check"
)

// Each name in the manual's table must lead to what its row has. A few are also the names of ops, which then win.
func TestNamesFromNumPyAndPyTorchLeadToTheirOps(t *testing.T) {
	_, table, _ := strings.Cut(string(check.Must(os.ReadFile("../../docs/numpy.md"))), "|---|---|---|\n")
	table, _, _ = strings.Cut(table, "\n\n")
	plainName, lastWord, tried := regexp.MustCompile("`(\\w+)`"), regexp.MustCompile(`\w+$`), 0
	for row := range strings.Lines(table) {
		cells := strings.Split(row, "|")
		for _, name := range plainName.FindAllStringSubmatch(cells[1]+cells[2], -1) {
			if _, err := findOp(name[1]); err != nil {
				check.Contains(t, err.Error(), "is done by")
				check.Contains(t, cells[3], "."+lastWord.FindString(err.Error())+"`")
				tried++
			}
		}
	}
	listed := 0
	for _, f := range foreignNames {
		if listed += len(fields(f.names)); !strings.Contains(f.use, ".") {
			check.Equal(t, "the op", check.Must(findOp(f.use)).Name, f.use)
		}
	}
	check.Equal(t, "the names in the manual", tried, listed)
	refuses(t, exitUsage, "kernels argsort", "is done by Sort")
	refuses(t, exitUsage, "kernels np.argsort", "is done by Sort")
	prints(t, "kernels max_pool2d", "MaxPool2D")
}
