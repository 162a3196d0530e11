package kernelcache

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"
	"testing"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/testkit/check"
)

// formatOne holds source, compiled for target. Users have such blobs stored, so it must always open.
var formatOne, _ = hex.DecodeString("54454e4f4e505247010000000600000000000000646576696365638fbf32d5f83d4d82ca1b4e265a92574c2bc59b85b7ddc075cf" +
	"0af34dcb13eb0600000000000000544558542d4fa1a432af988524c9f5d860f48337d633237bd7153d2869ef195b03294bbf5106")

// damages returns every truncation of data, and a change to each of its bytes.
func damages(data []byte) (all [][]byte) {
	for i := range data {
		changed := bytes.Clone(data)
		changed[i] ^= 0x40
		all = append(all, data[:i], changed)
	}
	return all
}

func withNoDisk(t *testing.T, compiler Compiler, target Target) *Cache {
	t.Setenv("TENON_CACHE_DIR", "off")
	return New(compiler, target)
}

func TestExportWritesFormatOne(t *testing.T) {
	loaded, imported := withNoDisk(t, capitalizer{}, target), withNoDisk(t, capitalizer{}, target)
	wantCompiles(t, loaded, source, 1)
	check.OK(t, imported.Import(formatOne))
	for _, c := range []*Cache{loaded, imported} {
		if got, err := c.Export(); err != nil || !bytes.Equal(got, formatOne) {
			t.Errorf("got %x, %v", got, err)
		}
	}
}

func TestImport(t *testing.T) {
	c := withNoDisk(t, capitalizer{}, Target{Device: "device", Driver: "newer"})
	data := bytes.Clone(formatOne)
	check.OK(t, c.Import(data))
	clear(data)
	wantCompiles(t, c, source, 0)
	wantCompiles(t, c, driver.Source{OpenCL: "changed since"}, 1)

	refusing := withNoDisk(t, capitalizer{refuse: true}, target)
	check.OK(t, refusing.Import(formatOne))
	wantCompiles(t, refusing, source, 1)

	err := withNoDisk(t, capitalizer{}, Target{Device: "another"}).Import(formatOne)
	if !errors.Is(err, errs.ErrArgument) || !strings.Contains(err.Error(), `"device"`) || !strings.Contains(err.Error(), "another") {
		t.Errorf("on another device, got %v", err)
	}
}

func TestImportRefusesDamage(t *testing.T) {
	c := withNoDisk(t, capitalizer{}, target)
	for _, damaged := range damages(formatOne) {
		if err := c.Import(damaged); !errors.Is(err, errs.ErrArgument) {
			t.Errorf("%x gives %v", damaged, err)
		}
	}
}

// With a right checksum, damage reaches the parser.
func FuzzDecode(f *testing.F) {
	for _, body := range damages(formatOne[:len(formatOne)-sha256.Size]) {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		sum := sha256.Sum256(body)
		data := append(bytes.Clone(body), sum[:]...)
		if b, err := decode(data); err == nil && len(b.programs) <= 1 && len(b.encode()) > len(data) {
			t.Errorf("%x decodes to more than it holds: %v", data, b)
		}
	})
}
