package safetensors

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/file/tensorfile"
	"github.com/tenon/tenon/tensor"
)

// An index is a sharded model: a JSON file whose weight_map gives the file that holds each tensor.
type index struct {
	header // of the whole model, with only the tensors that the weight_map lists
	shards []shard
}

type shard struct {
	path  string
	names []string
}

// withHeader calls one function for a file of tensors, or another for an index.
func withHeader[T any](path string, single func(*tensorfile.Source, *header) (T, error), sharded func(*index) (T, error)) (T, error) {
	return tensorfile.Load(format, path, func(s *tensorfile.Source) (none T, err error) {
		text, err := indexText(s)
		if err != nil {
			return none, err
		}
		if text == nil {
			h, err := readHeader(s)
			if err != nil {
				return none, err
			}
			return single(s, h)
		}
		folder, _ := filepath.Split(path)
		x, err := readIndex(text, folder)
		if err != nil {
			return none, err
		}
		return sharded(x)
	})
}

// withShard is withHeader for a file that must not be an index.
func withShard[T any](path string, single func(*tensorfile.Source, *header) (T, error)) (T, error) {
	return tensorfile.Load("shard", path, func(s *tensorfile.Source) (none T, err error) {
		h, err := readHeader(s)
		if err != nil {
			return none, err
		}
		return single(s, h)
	})
}

// indexText returns the content of a file if it starts as an index does, and otherwise nil. It leaves s where it was.
func indexText(s *tensorfile.Source) ([]byte, error) {
	size, known := s.Left()
	if !known { // a pipe has no folder for shards
		return nil, nil
	}
	file, start := s.Reader.(*os.File), make([]byte, min(size, 4096))
	if _, err := file.ReadAt(start, 0); err != nil || !tensorfile.IsIndex(start) {
		return nil, err
	}
	if size > maxHeaderSize {
		return nil, errs.Argumentf("it is an index of %d bytes, want at most %d", size, maxHeaderSize)
	}
	text, err := io.ReadAll(io.NewSectionReader(file, 0, size))
	return bytes.TrimPrefix(text, []byte("\ufeff")), err
}

// readIndex reads the header of every shard, so that a fault in the last is found before the first is loaded.
func readIndex(text []byte, folder string) (*index, error) {
	x := new(index)
	byFile, metadata, err := parseIndex(text)
	if err != nil {
		return nil, errs.Argumentf("the index of the sharded model is damaged: %s", err.Error())
	}
	x.addMetadata(metadata)
	for _, file := range slices.Sorted(maps.Keys(byFile)) {
		if !filepath.IsLocal(file) {
			return nil, errs.Argumentf("the index names the shard %.200q, which is not inside its folder", file)
		}
		h, err := withShard(folder+file, func(_ *tensorfile.Source, h *header) (*header, error) { return h, nil })
		if errors.Is(err, fs.ErrNotExist) {
			return nil, errs.Argumentf("a shard is missing: %w", errors.Unwrap(err))
		} else if err != nil {
			return nil, err
		}
		x.addMetadata(h.metadata)
		entries := h.byName()
		for _, name := range byFile[file] {
			e, found := entries[name]
			if !found {
				return nil, fmt.Errorf("the index does not match the shard %s: %w", file, missing(name, entries, x.metadata))
			}
			e.shard = file
			x.entries, x.dataSize = append(x.entries, e), x.dataSize+e.end-e.begin
		}
		x.shards = append(x.shards, shard{folder + file, byFile[file]})
	}
	return x, nil
}

// parseIndex returns the names of each shard's tensors, and the values of the metadata that are strings.
func parseIndex(text []byte) (byFile map[string][]string, metadata map[string]string, err error) {
	var whole struct {
		Metadata  map[string]any
		WeightMap json.RawMessage `json:"weight_map"`
	}
	if err := json.Unmarshal(text, &whole); err != nil {
		return nil, nil, err
	}
	if whole.WeightMap == nil {
		return nil, nil, errors.New("it has no weight_map")
	}
	byFile, metadata = map[string][]string{}, map[string]string{}
	for key, value := range whole.Metadata {
		if text, ok := value.(string); ok {
			metadata[key] = text
		}
	}
	d := json.NewDecoder(bytes.NewReader(whole.WeightMap))
	return byFile, metadata, members(d, func(name string) error {
		var file string
		err := d.Decode(&file)
		byFile[file] = append(byFile[file], name)
		return err
	})
}

func (x *index) addMetadata(metadata map[string]string) {
	if x.metadata == nil && len(metadata) > 0 {
		x.metadata = map[string]string{}
	}
	maps.Copy(x.metadata, metadata)
}

func (x *index) load() (map[string]*tensor.Tensor, error) {
	if err := x.checkLoadable(true); err != nil {
		return nil, err
	}
	tensors := make(map[string]*tensor.Tensor, len(x.entries))
	for _, shard := range x.shards {
		_, err := withShard(shard.path, func(s *tensorfile.Source, h *header) (_ any, err error) {
			entries := h.byName()
			for _, name := range shard.names {
				e := entries[name]
				data := io.NewSectionReader(s.Reader.(*os.File), s.Offset()+e.begin, e.end-e.begin)
				if tensors[name], err = e.read(tensorfile.Sized(data, data.Size())); err != nil {
					break
				}
			}
			return nil, err
		})
		if err != nil {
			tensorfile.Release(tensors)
			return nil, err
		}
	}
	return tensors, nil
}

func (x *index) open(path string) (*File, error) {
	f := newFile(path, &x.header)
	for _, shard := range x.shards {
		_, err := withShard(shard.path, func(s *tensorfile.Source, h *header) (any, error) { return nil, f.add(s, h, shard.names) })
		if err != nil {
			return nil, errors.Join(err, f.Close())
		}
	}
	return f, nil
}
