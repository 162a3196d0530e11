package jpeg

import (
	"bytes"
	"image/png"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"example.com/models/internal/modeltest"
)

var (
	sequential  = modeltest.Must(os.ReadFile("testdata/sequential.jpg"))
	progressive = modeltest.Must(os.ReadFile("testdata/progressive.jpg"))
)

// compareFolder wants each JPEG in a folder to have the pixels of the PNG beside it.
func compareFolder(t *testing.T, folder string) {
	paths := modeltest.Must(filepath.Glob(filepath.Join(folder, "*.jpg")))
	if t.Log(len(paths), "files"); len(paths) == 0 {
		t.Fail()
	}
files:
	for _, path := range paths {
		want := modeltest.Must(png.Decode(bytes.NewReader(modeltest.Must(os.ReadFile(strings.TrimSuffix(path, "jpg") + "png")))))
		got, err := Decode(modeltest.Must(os.ReadFile(path)))
		if err != nil || got.Bounds() != want.Bounds() {
			t.Errorf("%s: want an image of %v; the error is %v", path, want.Bounds(), err)
			continue
		}
		for i := range len(got.Pix) / 4 {
			if x, y := i%got.Rect.Dx(), i/got.Rect.Dx(); got.At(x, y) != want.At(x, y) {
				t.Errorf("%s: pixel (%d, %d) is %v, want %v", path, x, y, got.At(x, y), want.At(x, y))
				continue files
			}
		}
	}
}

func TestSamplesArePillows(t *testing.T) { compareFolder(t, "testdata") }

func TestEveryKindIsPillows(t *testing.T) {
	folder := t.TempDir()
	modeltest.Python(t, "PIL", "testdata/files.py", folder)
	compareFolder(t, folder)
}

func TestAFileCutAnywhereIsRefused(t *testing.T) {
	// A sequential file has no need of its last marker.
	for _, file := range [][]byte{sequential[:len(sequential)-2], progressive} {
		if _, err := Decode(file); err != nil {
			t.Error(err)
		}
		for n := len(Signature); n < len(file); n++ {
			if _, err := Decode(file[:n]); err != errCutShort { //nolint:errorlint // it is never wrapped
				t.Fatalf("with %d of %d bytes the error is %v", n, len(file), err)
			}
		}
	}
}

func markerAt(file []byte, marker byte) int { return bytes.Index(file, []byte{0xff, marker}) }

// patched overwrites a copy of a file, at an offset from the first of some marker.
func patched(file []byte, marker byte, offset int, with ...byte) []byte {
	file = slices.Clone(file)
	copy(file[markerAt(file, marker)+offset:], with)
	return file
}

func TestRefusalsNameTheCauseAndTakeLittleMemory(t *testing.T) {
	lastScan := progressive[bytes.LastIndex(progressive, []byte{0xff, startOfScan}):][:10]
	endOfAllBlocks := slices.Concat([]byte("\xff\xc4\x00\x14\x10\x01"), make([]byte, 15), []byte{0x40}, lastScan, make([]byte, 80))
	for _, c := range []struct {
		cause string
		file  []byte
	}{
		{"not a JPEG", []byte("GIF89a")},
		{"ends before its pixels", []byte("\xff\xd8\xff\xd9")},
		{"arithmetic", patched(sequential, baselineFrame, 1, 0xc9)},
		{"12 bits", patched(sequential, baselineFrame, 4, 12)},
		{"19×0 pixels", patched(sequential, baselineFrame, 5, 0, 0)},
		{"65535×65535 pixels", patched(sequential, baselineFrame, 5, 255, 255, 255, 255)},
		{"cannot be decoded", patched(progressive, progressiveFrame, 5, 50, 0, 50, 0)},
		{"out of range", patched(sequential, baselineFrame, 11, 0)},
		{"fraction", patched(sequential, baselineFrame, 14, 0x31)},
		{"frame header", patched(sequential, baselineFrame, 9, 2)},
		{"quantization table", patched(sequential, quantizerTables, 4, 4)},
		{"Huffman table", patched(sequential, huffmanTables, 5, 3)},
		{"lacks a table", patched(sequential, huffmanTables, 1, jfifHeader)},
		{"out of place", patched(sequential, huffmanTables, 1, 0x02)},
		{"scan's header", patched(sequential, startOfScan, 5, 9)},
		{"scan's header", patched(progressive, startOfScan, 12, 64)},
		{"restart marker", patched(sequential, firstRestart, 1, lastRestart)},
		{"more than 500 scans", slices.Concat(progressive[:len(progressive)-2], bytes.Repeat(endOfAllBlocks, maxScans))},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Decode(c.file)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; err == nil || !strings.Contains(err.Error(), c.cause) || used > 2<<20 {
			t.Errorf("the error is %v, after allocating %d bytes; want one with %q", err, used, c.cause)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(sequential)
	f.Add(progressive)
	f.Fuzz(func(t *testing.T, file []byte) {
		// Each block of 64 pixels takes a bit at least, and a tile has at most 16 blocks' worth for each that it stores.
		if img, err := Decode(file); err == nil && (img.Rect.Empty() || img.Rect.Dx()*img.Rect.Dy() > len(file)*8*64*16) {
			t.Errorf("%d bytes give an image of %v", len(file), img.Rect)
		}
	})
}
