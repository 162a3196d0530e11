package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/testkit/check"
)

// Each name in the manual's table must lead to what its row has.
func TestNamesFromNumPyAndPyTorchLeadToTheirOps(t *testing.T) {
	_, table, _ := strings.Cut(string(check.Must(os.ReadFile("../../docs/numpy.md"))), "|---|---|---|\n")
	table, _, _ = strings.Cut(table, "\n\n")
	plainName, lastWord, tried := regexp.MustCompile("`(\\w+)`"), regexp.MustCompile(`\w+$`), 0
	for row := range strings.Lines(table) {
		cells := strings.Split(row, "|")
		for _, name := range plainName.FindAllStringSubmatch(cells[1]+cells[2], -1) {
			op, err := findOp("np." + name[1])
			use := op.Name
			if err != nil {
				check.Contains(t, err.Error(), "is done by")
				use = lastWord.FindString(err.Error())
				tried++
			}
			check.Contains(t, cells[3], "."+use+"`")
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
	refuses(t, exitUsage, "kernels torch.gather", "is done by TakeAlong")
	refuses(t, exitUsage, "kernels np.add.at", "is done by Scatter")
	prints(t, "kernels mod", "Mod a b")
	prints(t, "kernels max_pool2d", "MaxPool2D")
}
