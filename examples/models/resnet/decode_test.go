package resnet

import (
	"encoding/binary"
	"hash/crc32"
	"os"
	"slices"
	"strings"
	"testing"

	"example.com/models/internal/modeltest"
)

func TestRefusalsNameTheCause(t *testing.T) {
	png := modeltest.Must(os.ReadFile("../testdata/3-small-grey.png"))
	boast := slices.Clone(png)
	header := boast[12:29]
	binary.BigEndian.PutUint64(header[4:], 10_000<<32|10_000)
	binary.BigEndian.PutUint32(boast[29:], crc32.ChecksumIEEE(header))
	for cause, file := range map[string][]byte{
		`starts with ""`:            nil,
		`starts with "GIF89a"`:      []byte("GIF89a"),
		"JPEG is damaged":           []byte("\xff\xd8\xff"),
		"PNG is damaged":            png[:len(png)/2],
		"claims 10000×10000 pixels": boast,
	} {
		if _, err := decode(file); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("the error is %v, want one with %q", err, cause)
		}
	}
}
