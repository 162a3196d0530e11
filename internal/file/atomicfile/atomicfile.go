// Package atomicfile replaces files so that a reader, or a crash, finds the old content or the new and nothing between.
package atomicfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const temporaryPrefix, temporarySuffix = ".tenon-", ".tmp"

// IsTemporary reports whether a file's name is one that Write uses until it is done. A crash leaves such a file.
func IsTemporary(name string) bool {
	return strings.HasPrefix(name, temporaryPrefix) && strings.HasSuffix(name, temporarySuffix)
}

// Write replaces the file at path with what write produces. If anything fails, the old file is intact.
// It follows a symbolic link, and keeps the old file's permissions. It calls write only if that file and the folder are writable.
func Write(path string, write func(io.Writer) error) error {
	mode := fs.FileMode(0o666)
	old, statErr := os.Stat(path)
	switch {
	case statErr != nil:
		if path == "" || !errors.Is(statErr, fs.ErrNotExist) {
			return statErr
		}
	case !old.Mode().IsRegular():
		return errors.New("it exists and is not a regular file")
	case old.Mode().Perm()&0o222 == 0: // which a rename would ignore
		return fmt.Errorf("it is read-only: %w", fs.ErrPermission)
	default:
		mode = old.Mode()
	}
	path = followLinks(path)
	folder, _ := filepath.Split(path)
	temporary := folder + temporaryPrefix + strconv.FormatUint(rand.Uint64(), 36) + temporarySuffix
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode.Perm())
	if err != nil {
		return &fs.PathError{Op: "create a file in", Path: filepath.Dir(path), Err: errors.Unwrap(err)}
	}
	defer os.Remove(temporary) // after the rename there is none
	defer file.Close()

	buffered := bufio.NewWriterSize(file, 64<<10)
	if err := write(buffered); err != nil {
		return err
	}
	if statErr == nil {
		_ = file.Chmod(mode.Perm()) // undoes the umask, on the file systems that have permissions
	}
	if err := errors.Join(buffered.Flush(), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}

// followLinks differs from filepath.EvalSymlinks in that the last link's target need not exist.
// It cleans no path, since a ".." after a linked folder is not what it seems.
func followLinks(path string) string {
	const mostLinks = 40
	for range mostLinks {
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if folder, _ := filepath.Split(path); !filepath.IsAbs(target) {
			target = folder + target
		}
		path = target
	}
	return path
}
