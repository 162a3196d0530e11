package kernelcache

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/testkit/check"
)

// A capitalizer compiles text to capitals.
type capitalizer struct{ refuse bool }

type text struct {
	driver.Program
	code string
}

func (p text) Binary() ([]byte, error) { return []byte(p.code), nil }
func (text) Close() error              { return nil }

func (capitalizer) Compile(src driver.Source) (Program, bool, error) {
	return text{code: strings.ToUpper(src.PTX + src.OpenCL + src.Options)}, true, nil
}

func (c capitalizer) Restore(_ driver.Source, code []byte) (Program, error) {
	if c.refuse {
		return nil, errors.New("refused")
	}
	return text{code: string(code)}, nil
}

var (
	source = driver.Source{OpenCL: "text", Options: "-o"}
	target = Target{Device: "device", Driver: "driver"}

	homeVariables = []string{"HOME", "XDG_CACHE_HOME", "LocalAppData"}
)

// wantCompiles loads src, and checks the code and how many compiles that took.
func wantCompiles(t *testing.T, c *Cache, src driver.Source, want int) {
	t.Helper()
	before := c.Compiles()
	got, err := c.Load(src)
	if fresh, _, _ := c.compiler.Compile(src); err != nil || got.(*entry).program != fresh {
		t.Errorf("got %v, %v, want %v", got, err, fresh)
	}
	if got := c.Compiles() - before; got != want {
		t.Errorf("%+v took %d compiles, want %d", src, got, want)
	}
}

func useFolder(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "new")
	t.Setenv("TENON_CACHE_DIR", path)
	return path
}

func TestKeyHoldsAllThatAffectsTheCode(t *testing.T) {
	useFolder(t)
	wantCompiles(t, New(capitalizer{}, target), source, 1)
	c := New(capitalizer{}, target)
	wantCompiles(t, c, driver.Source{Name: "renamed", OpenCL: "text", Options: "-o"}, 0)
	wantCompiles(t, c, driver.Source{OpenCL: "other", Options: "-o"}, 1)
	wantCompiles(t, c, driver.Source{OpenCL: "text", Options: "-p"}, 1)
	wantCompiles(t, c, driver.Source{OpenCL: "text-", Options: "o"}, 1)
	wantCompiles(t, New(capitalizer{}, Target{Device: "other", Driver: "driver"}), source, 1)
	wantCompiles(t, New(capitalizer{}, Target{Device: "device", Driver: "other"}), source, 1)
	for range 2 {
		wantCompiles(t, New(capitalizer{}, target), driver.Source{OpenCL: "\n # include \"changing.h\""}, 1)
	}
}

func TestDefaultFolderGivesWayToTheDrivers(t *testing.T) {
	t.Setenv("TENON_CACHE_DIR", "")
	for _, home := range homeVariables {
		t.Setenv(home, t.TempDir())
	}
	caching := Target{Device: "device", Driver: "driver", DriverCaches: true}
	for _, want := range []int{1, 0} {
		wantCompiles(t, New(capitalizer{}, target), source, want)
		wantCompiles(t, New(capitalizer{}, caching), source, 1)
	}
	useFolder(t)
	for _, want := range []int{1, 0} {
		wantCompiles(t, New(capitalizer{}, caching), source, want)
	}
}

func TestConcurrentLoadsCompileOnce(t *testing.T) {
	useFolder(t)
	c := New(capitalizer{}, target)
	var group sync.WaitGroup
	for range 16 {
		group.Go(func() {
			if _, err := c.Load(source); err != nil {
				t.Error(err)
			}
		})
	}
	if group.Wait(); c.Compiles() != 1 {
		t.Errorf("compiled %d times", c.Compiles())
	}
}

func TestDamagedEntryIsRebuilt(t *testing.T) {
	path := useFolder(t)
	wantCompiles(t, New(capitalizer{}, target), source, 1)
	names, _ := filepath.Glob(filepath.Join(path, "*"))
	good, err := os.ReadFile(names[0])
	check.OK(t, err)
	for _, damaged := range damages(good) {
		check.OK(t, os.WriteFile(names[0], damaged, 0o600))
		wantCompiles(t, New(capitalizer{}, target), source, 1)
	}
	wantCompiles(t, New(capitalizer{}, target), source, 0)
	wantCompiles(t, New(capitalizer{refuse: true}, target), source, 1)
}

func TestRunsWithNoUsableFolder(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	check.OK(t, os.WriteFile(file, nil, 0o600))
	settings := []string{"off", "", filepath.Join(file, "below")}
	if readOnly := t.TempDir(); os.Chmod(readOnly, 0o500) == nil && os.Mkdir(filepath.Join(readOnly, "probe"), 0o700) != nil {
		settings = append(settings, readOnly) // root writes there all the same
	}
	for _, home := range homeVariables {
		t.Setenv(home, "")
	}
	for _, setting := range settings {
		t.Setenv("TENON_CACHE_DIR", setting)
		for range 2 {
			wantCompiles(t, New(capitalizer{}, target), source, 1)
		}
	}
}

func TestFolderDropsItsOldestFiles(t *testing.T) {
	f := folder{t.TempDir(), 2500}
	unrelated := filepath.Join(f.path, "unrelated")
	check.OK(t, os.WriteFile(unrelated, make([]byte, 5000), 0o600))
	for i := range byte(4) {
		f.write(digest{i}, func() ([]byte, error) { return make([]byte, 1000), nil })
		check.OK(t, os.Chtimes(f.file(digest{i}), time.Time{}, time.Unix(int64(i)*10+10, 0)))
	}
	for i := range byte(4) {
		if kept := f.read(digest{i}) != nil; kept != (i >= 2) {
			t.Errorf("file %d: kept is %v", i, kept)
		}
	}
	_, err := os.Stat(unrelated)
	check.OK(t, err)
}
