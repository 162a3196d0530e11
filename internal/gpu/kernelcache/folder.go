package kernelcache

import (
	"encoding/hex"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/file/atomicfile"
)

// A folder is the cache on disk, which processes share with no lock. Each file is a blob of one program.
// The cache only saves time, so any fault in it is a miss.
type folder struct {
	path  string
	limit int64 // bytes, beyond which the oldest files go
}

var noFolder folder

const (
	folderLimit = 512 << 20
	fileSuffix  = ".tenonprg"
)

func chooseFolder(target Target) folder {
	path := os.Getenv("TENON_CACHE_DIR")
	switch path {
	case "off":
		return noFolder
	case "":
		base, err := os.UserCacheDir()
		if err != nil || target.DriverCaches {
			return noFolder
		}
		path = filepath.Join(base, "tenon")
	}
	return folder{path, folderLimit}
}

func (f folder) file(name digest) string {
	return filepath.Join(f.path, hex.EncodeToString(name[:])+fileSuffix)
}

// read returns the code stored under name, or nil.
func (f folder) read(name digest) []byte {
	if f == noFolder {
		return nil
	}
	data, err := os.ReadFile(f.file(name))
	if err != nil {
		return nil
	}
	b, err := decode(data)
	if err != nil {
		return nil
	}
	return b.programs[name]
}

// write stores code if it can. Readers see the whole file or none of it.
// Asking a driver for code can be slow, so that waits until there is somewhere to put it.
func (f folder) write(name digest, code func() ([]byte, error)) {
	if f == noFolder || os.MkdirAll(f.path, 0o700) != nil {
		return
	}
	_ = atomicfile.Write(f.file(name), func(w io.Writer) error { // a failure is a miss next time
		data, err := code()
		if err == nil {
			_, err = w.Write(blob{"cache", map[digest][]byte{name: data}}.encode())
		}
		return err
	})
	f.prune()
}

// prune keeps the newest files that fit in the limit.
func (f folder) prune() {
	entries, _ := os.ReadDir(f.path)
	var files []fs.FileInfo
	for _, e := range entries {
		if info, err := e.Info(); err == nil && (strings.HasSuffix(e.Name(), fileSuffix) || atomicfile.IsTemporary(e.Name())) {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for _, file := range files {
		if total += file.Size(); total > f.limit {
			os.Remove(filepath.Join(f.path, file.Name()))
		}
	}
}
