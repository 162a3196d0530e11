package vec

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// samples use what the elementwise routines, which have tests of their own, do not. testdata/sample_test.go runs them.
var samples = []Routine{
	{Name: "scaledMax", Fallback: "nil", Signature: "(scale, x *float32, n int)", Body: func(f *Func) {
		x, lowest := f.Arg("x"), f.Const(F32, -1e30)
		largest := f.Var(lowest)
		f.Sweep(f.Arg("n"), f.Lanes(F32), 2, func(i int, s Span) {
			f.Set(largest, f.Max(largest, f.Pad(f.Load(F32, x.At(i*f.Bytes()), s), s, lowest)))
		}, func(elements int) { f.Advance(Imm(4*elements), x) })
		scale := f.Arg("scale").At(0)
		f.Store(scale, Whole(1), f.Mul(f.Fold(largest, f.Max), f.Broadcast(F32, scale)))
	}},
	{Name: "sumBytes", Fallback: "nil", Signature: "(sum, x *uint8, offset, n int)", Body: func(f *Func) {
		v := f.Load(U8, f.Arg("x").At(1).Plus(f.Arg("offset")), f.First(f.Arg("n"), 16))
		f.Store(f.Arg("sum").At(0), Whole(1), f.Fold(v, f.Add))
	}},
	{Name: "horner", Fallback: "nil", Signature: "(c *float64, n int, negate bool, x *float64)", Body: func(f *Func) {
		c, x, sum := f.Arg("c"), f.Broadcast(F64, f.Arg("x").At(0)), f.Var(f.Zero(F64))
		f.Repeat(f.Arg("n"), func() {
			f.Set(sum, f.MulAdd(sum, x, f.Broadcast(F64, c.At(0))))
			f.Advance(Imm(8), c)
		})
		f.IfElse(f.Arg("negate").HasBit(0).Not(), func() {}, func() { f.Set(sum, f.Neg(sum)) })
		f.Store(f.Arg("x").At(0), Whole(1), f.High(sum))
	}},
	{Name: "fibonacci", Fallback: "nil", Signature: "(pair *[2]int, n int)", Body: func(f *Func) {
		pair := f.Arg("pair")
		a, b := f.LoadInt(pair.At(0)), f.LoadInt(pair.At(8))
		f.Repeat(f.Arg("n"), func() {
			next := f.AddInt(a, b) // must not be computed straight into b, which is still needed
			f.SetInt(a, b)
			f.SetInt(b, next)
		})
		f.StoreInt(pair.At(8), f.AndInt(f.ShrInt(f.MulInt(b, Imm(6)), 1), Imm(0xff)))
		f.StoreInt(pair.At(0), f.SubInt(a, Imm(1<<40)))
	}},
}

func TestSamplesRun(t *testing.T) {
	root, err := filepath.Abs("../../../..")
	if err != nil {
		t.Fatal(err)
	}
	dir := filepath.Join(t.TempDir(), "sample")
	if err := os.CopyFS(dir, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	p := Package{Dir: dir, Generator: "a test"}
	for _, err := range []error{
		p.Write(Group{"sample", samples}),
		p.write("go.mod", []byte("module github.com/tenon/tenon/internal/sample\ngo 1.26.0\n")),
		p.write("go.work", fmt.Appendf(nil, "go 1.26.0\nuse .\nuse %q\n", root)),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	run := func(t *testing.T, arch string, flags ...string) {
		cmd := exec.Command("go", append([]string{"test", "-mod=readonly", "-vet=asmdecl"}, flags...)...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOARCH="+arch, "GOWORK=")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, out)
		}
	}
	t.Run("native", func(t *testing.T) { run(t, runtime.GOARCH) })
	t.Run("emulated", func(t *testing.T) {
		if _, err := exec.LookPath("qemu-aarch64"); err != nil {
			t.Skip(err)
		}
		run(t, "arm64", "-exec=qemu-aarch64")
	})
}

func TestMisusePanics(t *testing.T) {
	for want, body := range map[string]func(f *Func){
		"operands are F32 and F64": func(f *Func) { f.Sub(f.Zero(F32), f.Zero(F64)) },
		"do not fit a register":    func(f *Func) { f.Convert(F64, f.Var(f.Zero(F32))) },
		"no argument n":            func(f *Func) { f.Arg("n") },
		"out of registers": func(f *Func) {
			live := make([]Vec, f.Registers()+1)
			for i := range live {
				live[i] = f.Var(f.Zero(F32))
			}
			for _, v := range live {
				f.Neg(v)
			}
		},
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("panicked with %q, want %q", got, want)
				}
			}()
			assembleARM("a test", []Routine{{Name: "bad", Signature: "()", Body: body}})
		}()
	}
}
