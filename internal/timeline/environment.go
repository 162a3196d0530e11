package timeline

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

func init() {
	path := os.Getenv("TENON_PROFILE")
	on, err := strconv.ParseBool(path)
	switch {
	case on:
		path = "tenon-trace.json"
	case path == "" || err == nil:
		return
	}
	Add(NewTrace(&traceFile{path: strings.ReplaceAll(path, "%p", strconv.Itoa(os.Getpid()))}))
}

// A traceFile has no buffer and is never closed, because Go tells nobody that a program is ending.
// It is created at the first write, so a program that runs no op, such as one that reads the trace, leaves it alone.
type traceFile struct {
	path string
	file *os.File
}

// Write is not called again after an error.
func (f *traceFile) Write(text []byte) (n int, err error) {
	if f.file == nil {
		f.file, err = os.Create(f.path)
	}
	if err == nil {
		n, err = f.file.Write(text)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "tenon: TENON_PROFILE: the trace stops here:", err)
	}
	return n, err
}
