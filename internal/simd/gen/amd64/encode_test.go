package amd64

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// instance gives a form random operands.
func instance(name string, random *rand.Rand) Inst {
	f, inst, tiles := forms[name], Inst{Name: name}, random.Perm(8)
	registers, bytes := 16, 16<<random.IntN(2)
	if f.evex {
		registers, bytes = 32, 16<<random.IntN(3)
	}
	isVector := strings.HasSuffix(f.layout, "vm")
	for at, field := range f.layout {
		var operand any = Tile(tiles[at])
		switch {
		case field == 's' || f.layout == "m" || field == 'm' && isVector && random.IntN(3) > 0:
			m := Memory{Base: random.IntN(16), Index: random.IntN(16), Offset: (random.IntN(41) - 20) << random.IntN(12)}
			if f.evex && random.IntN(2) == 0 {
				m.Broadcast = bytes / 4
			}
			operand = m
		case isVector:
			operand = Vector{random.IntN(registers), bytes}
		}
		inst.Operands = append(inst.Operands, operand)
	}
	return inst
}

func TestEveryFormMatchesBinutils(t *testing.T) {
	if _, err := exec.LookPath("as"); err != nil || runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("it needs GNU binutils for amd64")
	}
	random, text := rand.New(rand.NewPCG(1, 2)), ".intel_syntax noprefix\n"
	var insts []Inst
	for _, name := range slices.Sorted(maps.Keys(forms)) {
		for range 200 {
			insts = append(insts, instance(name, random))
			text += insts[len(insts)-1].String() + "\n"
		}
	}
	source, object := filepath.Join(t.TempDir(), "a.s"), filepath.Join(t.TempDir(), "a.o")
	if err := os.WriteFile(source, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.Command("as", "-o", object, source).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%.2000s", err, out)
	}
	listing, err := exec.Command("objdump", "-d", "--insn-width=16", object).Output()
	lines := regexp.MustCompile(`(?m)^ +\w+:\t(\w\w(?: \w\w)*)`).FindAllSubmatch(listing, -1)
	if err != nil || len(lines) != len(insts) {
		t.Fatalf("objdump lists %d of %d instructions: %v", len(lines), len(insts), err)
	}
	for i, inst := range insts {
		if got, want := fmt.Sprintf("% x", inst.Encode()), string(lines[i][1]); got != want {
			t.Errorf("%v is %s, want %s", inst, got, want)
		}
	}
}

func ExampleInst_Go() {
	fmt.Println(Inst{"tdpbf16ps", []any{Tile(0), Tile(4), Tile(6)}}.Go())
	// Output: LONG $0x5c4ae2c4; BYTE $0xc4 // tdpbf16ps tmm0, tmm4, tmm6
}
