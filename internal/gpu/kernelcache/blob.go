package kernelcache

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/tenon/tenon/internal/core/errs"
)

// A blob is a set of compiled programs. docs/gpu.md gives its encoding, which every later release must read.
type blob struct {
	device   string
	programs map[digest][]byte
}

const (
	blobMagic   = "TENONPRG"
	blobVersion = 1
)

// Export returns a blob of every program that has been loaded or imported.
func (c *Cache) Export() ([]byte, error) {
	c.mu.Lock()
	b := blob{c.target.Device, maps.Clone(c.imported)}
	c.mu.Unlock()
	for key, program := range c.loaded() {
		code, err := program.Binary()
		if err != nil {
			return nil, err
		}
		b.programs[key] = code
	}
	return b.encode(), nil
}

// Import offers a blob's programs to later loads. It does not keep data.
func (c *Cache) Import(data []byte) error {
	b, err := decode(bytes.Clone(data))
	if err != nil {
		return err
	}
	if b.device != c.target.Device {
		return errs.Argumentf("the blob was made for %q, and this device is %q", b.device, c.target.Device)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.Copy(c.imported, b.programs)
	return nil
}

func (b blob) encode() []byte {
	data := binary.LittleEndian.AppendUint32([]byte(blobMagic), blobVersion)
	data = appendField(data, []byte(b.device))
	for _, key := range slices.SortedFunc(maps.Keys(b.programs), func(x, y digest) int { return bytes.Compare(x[:], y[:]) }) {
		data = appendField(append(data, key[:]...), b.programs[key])
	}
	sum := sha256.Sum256(data)
	return append(data, sum[:]...)
}

func appendField(data, field []byte) []byte {
	return append(binary.LittleEndian.AppendUint64(data, uint64(len(field))), field...)
}

// decode returns a blob that points into data.
func decode(data []byte) (blob, error) {
	const headerSize = len(blobMagic) + 4
	damaged := errs.Argumentf("the blob of programs is damaged")
	if !bytes.HasPrefix(data, []byte(blobMagic)) {
		return blob{}, errs.Argumentf("not a blob of programs")
	}
	if len(data) < headerSize+sha256.Size {
		return blob{}, damaged
	}
	if version := binary.LittleEndian.Uint32(data[len(blobMagic):]); version != blobVersion {
		return blob{}, errs.Argumentf("the blob has format %d, and this release reads format %d", version, blobVersion)
	}
	body, sum := data[:len(data)-sha256.Size], digest(data[len(data)-sha256.Size:])
	device, rest, ok := cutField(body[headerSize:])
	if !ok || sha256.Sum256(body) != sum {
		return blob{}, damaged
	}
	b := blob{string(device), map[digest][]byte{}}
	for len(rest) > 0 {
		if len(rest) < sha256.Size {
			return blob{}, damaged
		}
		key := digest(rest)
		if b.programs[key], rest, ok = cutField(rest[sha256.Size:]); !ok {
			return blob{}, damaged
		}
	}
	return b, nil
}

// cutField splits off a field, which is never empty.
func cutField(data []byte) (field, rest []byte, ok bool) {
	if len(data) < 8 {
		return nil, nil, false
	}
	size, data := binary.LittleEndian.Uint64(data), data[8:]
	if size == 0 || size > uint64(len(data)) {
		return nil, nil, false
	}
	return data[:size], data[size:], true
}
