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
	path    string
	file    *os.File
	regular bool   // it is no pipe or terminal
	size    int64  // without the closing bracket
	closed  []byte // scratch for the text and that bracket
}

// Write is not called again after an error.
func (f *traceFile) Write(text []byte) (int, error) {
	if err := f.write(text); err != nil {
		fmt.Fprintln(os.Stderr, "tenon: TENON_PROFILE: the trace stops here:", err)
		return 0, err
	}
	return len(text), nil
}

// write ends a regular file with a bracket, which the next text overwrites. So it is JSON whenever the program ends.
func (f *traceFile) write(text []byte) (err error) {
	if f.file == nil {
		if f.file, err = os.Create(f.path); err != nil {
			return err
		}
		info, err := f.file.Stat()
		f.regular = err == nil && info.Mode().IsRegular()
	}
	if !f.regular {
		_, err = f.file.Write(text)
		return err
	}
	f.closed = append(append(f.closed[:0], text...), ']')
	_, err = f.file.WriteAt(f.closed, f.size)
	f.size += int64(len(text))
	return err
}
