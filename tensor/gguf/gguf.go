// Package gguf reads the GGUF format, versions 2 and 3, in which llama.cpp keeps quantized models.
//
// [Load] reads a whole file into memory. [Open] maps it instead, which takes no time at any size, and gives
// its metadata too. Given the first file of a split model, such as model-00001-of-00003.gguf, both read all of them.
//
// Shapes are row-major, and so the reverse of the file's order. Quantized tensors keep their blocks, as one of
// tensor.BlockTypes. Tenon lacks the IQ formats other than IQ4_NL, the ternary ones and a few more: Load refuses
// a file that has one, and Open refuses only that tensor.
//
// A damaged or wrong file is refused before any large allocation, with an error that matches tensor.ErrArgument
// and names the cause. A header can have up to 100,000,000 bytes, 1,048,576 tensors and as many metadata keys.
// A name can have 65,535 bytes, and arrays can be nested 8 deep. Big-endian files are refused.
package gguf

import (
	"fmt"

	"github.com/tenon/tenon/internal/file/tensorfile"
	"github.com/tenon/tenon/tensor"
)

const format = "gguf"

// Load reads a file's tensors into dense host tensors, by name.
func Load(path string) (map[string]*tensor.Tensor, error) { return withModel(path, (*model).load) }

func (m *model) load() (map[string]*tensor.Tensor, error) {
	var total int64
	for _, p := range m.parts {
		for _, e := range p.entries {
			if e.unsupported != nil {
				return nil, fmt.Errorf("%w; Open can read the other tensors", e.unsupported)
			}
			total += e.size
		}
	}
	if _, sized := m.first.Left(); sized { // a stream's size is only a claim
		if err := tensorfile.Fits(total); err != nil {
			return nil, fmt.Errorf("%w; Open maps a file of any size", err)
		}
	}
	tensors := make(map[string]*tensor.Tensor, len(m.entries))
	err := m.eachPart(func(s *tensorfile.Source, p *part) (err error) {
		for _, e := range p.entries {
			if e.size > 0 {
				err = s.SkipTo(p.dataStart + e.offset)
			}
			if err == nil {
				tensors[e.name], err = s.Tensor(e.dtype, e.shape...)
			}
			if err != nil {
				return fmt.Errorf("tensor %s: %w", shown(e.name), err)
			}
		}
		return nil
	})
	if err != nil {
		tensorfile.Release(tensors)
		return nil, err
	}
	return tensors, nil
}
