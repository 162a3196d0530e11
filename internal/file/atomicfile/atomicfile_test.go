package atomicfile_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/tenon/tenon/internal/file/atomicfile"
	"github.com/tenon/tenon/internal/testkit/check"
)

func text(content string) func(io.Writer) error {
	return func(w io.Writer) error { return check.ErrOf(io.WriteString(w, content)) }
}

func TestFailureMidwayLeavesOnlyTheOldFile(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, "file")
	check.OK(t, atomicfile.Write(path, text("old")))
	failure := errors.New("the disk is full")
	check.Fails(t, atomicfile.Write(path, func(w io.Writer) error {
		check.Must(w.Write(make([]byte, 1<<20)))
		check.Equal(t, "the file meanwhile", string(check.Must(os.ReadFile(path))), "old")
		check.Equal(t, "IsTemporary", atomicfile.IsTemporary(check.Must(os.ReadDir(folder))[0].Name()), true)
		return failure
	}), failure)
	func() {
		defer func() { check.Equal(t, "the panic", recover(), any("stop")) }()
		check.OK(t, atomicfile.Write(path, func(io.Writer) error { panic("stop") }))
	}()
	check.Equal(t, "the file", string(check.Must(os.ReadFile(path))), "old")
	check.Equal(t, "the number of files", len(check.Must(os.ReadDir(folder))), 1)
}

func TestKeepsLinksAndPermissions(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has neither for an ordinary user")
	}
	folder := t.TempDir()
	link, target := filepath.Join(folder, "link"), filepath.Join(folder, "target")
	check.OK(t, os.Symlink("target", link))
	check.OK(t, atomicfile.Write(link, text("old")))
	check.OK(t, os.Chmod(target, 0o660))
	check.OK(t, atomicfile.Write(link, text("new")))
	check.Equal(t, "the target", string(check.Must(os.ReadFile(target))), "new")
	check.Equal(t, "its mode", check.Must(os.Stat(target)).Mode(), 0o660)
}

// refusal returns Write's error, which must come before any work.
func refusal(t *testing.T, path string) error {
	return atomicfile.Write(path, func(io.Writer) error {
		t.Errorf("%q was written", path)
		return nil
	})
}

func TestKeepsAReadOnlyFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	check.OK(t, os.WriteFile(path, []byte("old"), 0o444))
	check.Fails(t, refusal(t, path), fs.ErrPermission, "read-only")
	check.Equal(t, "the file", string(check.Must(os.ReadFile(path))), "old")
}

func TestRefusesPathsThatLeadToNoFile(t *testing.T) {
	check.Fails(t, refusal(t, ""), fs.ErrNotExist)
	if runtime.GOOS != "linux" {
		t.Skip("the rest needs Linux's links")
	}
	loop := filepath.Join(t.TempDir(), "loop")
	check.OK(t, os.Symlink("loop", loop))
	check.Contains(t, fmt.Sprint(refusal(t, loop)), "symbolic links")
	r, w, err := os.Pipe()
	check.OK(t, err)
	defer r.Close()
	defer w.Close()
	check.Contains(t, fmt.Sprint(refusal(t, fmt.Sprint("/proc/self/fd/", w.Fd()))), "not a regular file") // as /dev/stdout can be
}

func TestNamesTheFolderAtFault(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	check.Fails(t, atomicfile.Write(filepath.Join(missing, "file"), text("")), fs.ErrNotExist, missing+":")
	check.Contains(t, atomicfile.Write(t.TempDir(), text("")).Error(), "not a regular file")
}
