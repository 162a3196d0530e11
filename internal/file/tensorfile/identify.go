package tensorfile

import (
	"bytes"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/core/errs"
)

const resave = "load it in Python and save it with safetensors.torch.save_file"

// signatures are the first bytes of files that get mistaken for a tensor file. The first that matches counts.
var signatures = []struct {
	prefixes []string
	what     string
}{
	{[]string{"version https://git-lfs"}, "a Git LFS pointer, not the weights; fetch them with git lfs pull"},
	{[]string{"\x93NUMPY"}, "a single NumPy array, which npy.Load reads"},
	{[]string{"PK\x03\x04", "PK\x05\x06"}, "a zip archive, such as a .npz file, which npy.LoadArchive reads"},
	{[]string{"\x80\x02", "\x80\x03", "\x80\x04", "\x80\x05"}, "a Python pickle, such as an old PyTorch checkpoint; " + resave},
	{[]string{"GGUF"}, "a GGUF model, which gguf.Load reads"},
	{[]string{"lmgg", "fmgg", "tjgg"}, "a GGML model, of a format before GGUF, which Tenon does not read"},
	{[]string{"\x89HDF"}, "an HDF5 file, such as Keras weights, which Tenon does not read"},
	{[]string{"\x1f\x8b", "\x28\xb5\x2f\xfd", "\xfd7zXZ", "BZh"}, "compressed; decompress it first"},
	{[]string{"\xff\xfe{\x00", "\xfe\xff\x00{"}, "JSON in UTF-16; if it is the index of a sharded model, save it as UTF-8"},
	{[]string{"\x89PNG", "\xff\xd8\xff"}, "a picture"},
	{[]string{strings.Repeat("\x00", 16)}, "zeros at the start, as an unfinished download can be"},
}

// WrongFile returns the error for a file that does not start as one with the given extension does.
// Start is what has been read of it, and rest has what follows.
func WrongFile(extension string, start []byte, rest io.Reader) error {
	if len(start) == 0 {
		return errs.Argumentf("the file is empty (%w)", io.EOF)
	}
	var more [256]byte
	n, _ := rest.Read(more[:]) // just once, since a stream may never send more
	start = slices.Concat(start, more[:n])
	if what := identify(start); what != "" {
		return errs.Argumentf("it is not a %s file: it is %s", extension, what)
	}
	return errs.Argumentf("it is not a %s file: it starts with %q", extension, start[:min(len(start), 24)])
}

// Checkpoint describes what torch.save writes: a zip archive whose first member is data.pkl.
const Checkpoint = "a PyTorch checkpoint, which is a pickle; " + resave

var indexStart = regexp.MustCompile(`^\x{feff}?\s*\{(\s*"metadata"|[^\x00]*"(weight_map|total_size)")`)

// IsIndex reports whether a file starts as the index of a sharded model does.
func IsIndex(start []byte) bool { return indexStart.Match(start) }

func identify(start []byte) string {
	if bytes.HasPrefix(start, []byte("PK")) && bytes.Contains(start, []byte("data.pkl")) {
		return Checkpoint
	}
	if len(start) > 9 && string(start[4:10]) == "\x00\x00\x00\x00{\"" {
		return "a safetensors file, which safetensors.Load reads"
	}
	for _, s := range signatures {
		if slices.ContainsFunc(s.prefixes, func(prefix string) bool { return bytes.HasPrefix(start, []byte(prefix)) }) {
			return s.what
		}
	}
	switch text := strings.TrimLeft(string(start), "\ufeff \t\r\n"); {
	case strings.Contains(text, "\x00"):
	case strings.HasPrefix(text, "<"):
		return "a web page, not the weights; the download failed, or its address was that of the page about the file"
	case IsIndex(start):
		return "the JSON index of a sharded model, whose path safetensors.Load and Open take"
	case strings.HasPrefix(text, "{"):
		return "JSON text, such as a configuration or a server's error"
	}
	return ""
}
