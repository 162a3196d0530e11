package main

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/ops/opdef"
)

// This kernel writes nothing, for check to find.
func init() {
	dispatch.Register(opdef.Tile, dispatch.Kernel[opdef.TileParams]{
		Name: "idle", Platform: fake.Bare, Run: func(*dispatch.Call, *opdef.TileParams) error { return nil },
	})
}

type checkReport struct {
	Passed, Failed int
	Results        []checkResult
}

func TestCheckRunsTheSuite(t *testing.T) {
	prints(t, "check -quick -ops slice,Not", "ok   Slice\nok   Not\n2 ops passed on cpu\n")
	prints(t, "check -calls 1 -ops Slice,Exp -dtypes int8", "ok   Slice\n1 op passed")
	prints(t, "check -quick -device fake -kernels fake/slice-on-host", "ok   Slice\n1 op passed on fake:0")
	refuses(t, exitFailed, "check -ops Exp -dtypes int8", "nothing to check")
	refuses(t, exitUsage, "check -calls -1", "invalid value", "-calls")
	prints(t, "check -only Abs/int8/0@reference", "1 case passed")
	for _, name := range []string{"bogus", "Bogus/int8/0@reference", "Abs/bogus/0@reference", "Abs/int8/0@bogus"} {
		refuses(t, exitUsage, "check -only "+name, "has no case")
	}

	const line = "check -quick -device bare -ops Tile,Abs -dtypes int8"
	stdout, stderr := tenon(t, exitFailed, line)
	check.Contains(t, stdout, "FAIL Tile\n", "kernel idle", "ok   Abs\n")
	check.Contains(t, stderr, "1 of 2 ops failed on bare:0")
	again, _ := tenon(t, exitFailed, regexp.MustCompile(`reproduce with tenon (.*)`).FindStringSubmatch(stdout)[1])
	check.Contains(t, again, "FAIL Tile/int8/", "kernel idle")
	report := decode[checkReport](t, exitFailed, line)
	check.Equal(t, "the counts", [3]int{report.Passed, report.Failed, len(report.Results[0].Faults)}, [3]int{1, 1, 1})
}

const (
	oneTwo     = `{"dtype":"int8","shape":[2],"data":"AQI="}`
	rightCases = `{"name":"same","op":"Abs","inputs":[` + oneTwo + `],"outputs":[` + oneTwo + `]}
{"name":"refused","op":"Exp","inputs":[` + oneTwo + `],"error":"argument"}
`
	wrongCase = `{"name":"negated","op":"Neg","inputs":[` + oneTwo + `],"outputs":[` + oneTwo + `]}`
)

func TestCheckRunsCaseFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	check.Must(io.WriteString(packer, rightCases))
	check.OK(t, packer.Close())
	check.OK(t, os.Mkdir("cases", 0o700))
	refuses(t, exitFailed, "check cases", "has no .jsonl")
	write(t, "cases/a.jsonl.gz", packed.String())
	write(t, "cases/b.jsonl", rightCases)
	write(t, "wrong.jsonl", rightCases+wrongCase)

	prints(t, "check cases", "a.jsonl.gz: 2 cases\n", "b.jsonl: 2 cases\n", "2 files passed on cpu")
	prints(t, "check -device bare cases/b.jsonl", "2 cases, 1 by fallback")
	prints(t, "check -ops Abs -kernels reference -dtypes int8 wrong.jsonl", ": 1 case\n")
	refuses(t, exitFailed, "check -kernels cpu/gonum -ops Abs,MatMul cases", "nothing to check")
	refuses(t, exitFailed, "check -dtypes bool cases", "nothing to check")
	refuses(t, exitFailed, "check missing.jsonl", "missing.jsonl")
	refuses(t, exitUsage, "check slice", "did you mean -ops Slice?")
	refuses(t, exitUsage, "check -quick cases", "not for case files")
	report := decode[checkReport](t, exitFailed, "check wrong.jsonl cases")
	check.Equal(t, "the counts", [2]int{report.Passed, report.Failed}, [2]int{2, 1})
	check.Contains(t, strings.Join(report.Results[0].Faults, "\n"), "negated, dense: output 0: element 0")

	for content, phrase := range map[string]string{
		"": "no case",
		`{"name":"typo","op":"Epx","inputs":[` + oneTwo + `],"error":"argument"}`: `no op "Epx"`,
		"<html>":                                    "case 1: invalid character",
		packed.String()[:packed.Len()-4]:            "unexpected EOF",
		rightCases + `{"op":"Abs"}`:                 "case 3: want",
		`{"op":"Abs","outputs":[null]}`:             "case 1: want",
		strings.Replace(wrongCase, "[2]", "[3]", 1): "bytes",
	} {
		write(t, "bad", content)
		stdout, _ := tenon(t, exitFailed, "check bad")
		check.Contains(t, stdout, "FAIL bad", phrase)
	}
}
