package elementwise

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu/ptx"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/tensor"
)

var targets = map[string]*driver.Info{"sm_75": {}, "sm_90": {Features: []string{"sm_80"}}}

// ptxOf returns the kernel of a large launch.
func ptxOf(c *Chain, target string) string {
	b := c.wholeBox()
	w := b.walk()
	s := c.structureOf(w)
	c.chooseLanes(s, b, w)
	s.chooseDepth(b, maxLanes)
	return check.Must(s.ptx(targets[target], ptx.Text))
}

// The driver may contract a multiply and an add only if neither names its rounding.
func TestFormulasCannotBeContracted(t *testing.T) {
	names := []string{formulaModule, formulaModuleSM80}
	for _, m := range modules {
		names = append(names, m.name())
	}
	loose := regexp.MustCompile(`\b(mul|add|sub|mad)(\.ftz|\.sat)*\.f(32|64).*`)
	for _, name := range names {
		if instruction := loose.FindString(check.Must(ptx.Text(name))); instruction != "" {
			t.Errorf("%s has %s", name, instruction)
		}
	}
}

func TestEveryFormulaIsCompiled(t *testing.T) {
	for target, info := range targets {
		formulas := check.Must(loadFormulas(info, ptx.Text))
		for serial := range allFormulas {
			if body := formulas.bodies[fmt.Sprint("formula_", serial)]; !regexp.MustCompile(`(?s)out_0.*bra done;`).MatchString(body) {
				t.Fatalf("for %s, %s is %q", target, allFormulas[serial].source(serial), body)
			}
		}
	}
}

func TestChainsAssemble(t *testing.T) {
	ptxas, err := exec.LookPath("ptxas")
	if err != nil || testing.Short() {
		t.Skip("it needs ptxas on the PATH, as from pip's nvidia-cuda-nvcc-cu12, and takes many builds")
	}
	var chains []*Chain
	for _, dt := range tensor.AllTypes.List() {
		for _, c := range rowDrafts(dt) {
			chains = append(chains, c.overDense(1<<20))
		}
	}
	random := rand.New(rand.NewPCG(5, 6))
	for _, dt := range slices.Repeat(unsigned.List(), 10) {
		shape, arrays := randomArrays(random)
		if arrays[0].isOutput {
			arrays[0] = arrays[4]
		}
		chains = append(chains, mixedDraft(dt).over(shape, arrays))
	}
	const mostSpilled = 32 // bytes; CUDA 13 spills a few registers by choice, where that fits one more group on a unit
	file, spillStores := filepath.Join(t.TempDir(), "chain.ptx"), regexp.MustCompile(`(\d+) bytes spill stores`)
	for i, c := range chains {
		for target := range targets {
			check.OK(t, os.WriteFile(file, []byte(ptxOf(c, target)), 0o644))
			log, err := exec.Command(ptxas, "--warning-as-error", "-v", "-arch", target, "-o", file+".cubin", file).CombinedOutput()
			spills := spillStores.FindSubmatch(log)
			if err != nil || spills == nil || check.Must(strconv.Atoi(string(spills[1]))) > mostSpilled {
				t.Errorf("chain %d for %s: %v\n%.1000s", i, target, err, log)
			}
		}
	}
}
