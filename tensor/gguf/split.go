package gguf

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/file/tensorfile"
)

// A model is the headers of one file, or of all the parts of a split model.
type model struct {
	first   *tensorfile.Source // open, and just past its header
	parts   []*part
	entries map[string]*entry
}

type part struct {
	*header
	path string
}

// withModel reads the header of every part, so that a fault in the last is found before the first is loaded.
func withModel[T any](path string, use func(*model) (T, error)) (T, error) {
	return tensorfile.Load(format, path, func(s *tensorfile.Source) (none T, err error) {
		h, err := readHeader(s, nil)
		if err != nil {
			return none, err
		}
		m := &model{first: s, entries: make(map[string]*entry, len(h.entries))}
		if err := cmp.Or(m.add(path, h), m.addLaterParts(path, h)); err != nil {
			return none, err
		}
		return use(m)
	})
}

func (m *model) add(path string, h *header) error {
	for _, e := range h.entries {
		if other := m.entries[e.name]; other != nil {
			return errs.Argumentf("tensor %s is in both %s and %s", shown(e.name), m.parts[other.part].path, path)
		}
		m.entries[e.name], e.part = e, len(m.parts)
	}
	m.parts = append(m.parts, &part{h, path})
	return nil
}

// position returns which part of how many a file is, counted from 1. A file that was merged again says 0 parts.
func (h *header) position() (number, count int64, err error) {
	number, numberErr := h.number("split.no", 0)
	count, countErr := h.number("split.count", 1)
	return number + 1, max(count, 1), cmp.Or(numberErr, countErr)
}

// partLabel is what the name of a part has before its extension.
func partLabel(number, count int64) string { return fmt.Sprintf("-%05d-of-%05d", number, count) }

func ordinal(n int64) string {
	if words := []string{"second", "third", "fourth", "fifth"}; n-2 < int64(len(words)) {
		return "its " + words[n-2] + " part"
	}
	return fmt.Sprint("its part ", n)
}

func (m *model) addLaterParts(path string, first *header) error {
	number, count, err := first.position()
	if err != nil || count == 1 {
		return err
	}
	folder, name := filepath.Split(path)
	label := partLabel(1, count)
	at := strings.LastIndex(name, label)
	switch {
	case number != 1:
		return errs.Argumentf("it is part %d of a split model; give the first, whose name ends in %s.gguf", number, label)
	case at < 0:
		return errs.Argumentf("it is the first of %d parts of a split model, so its name must end in %s.gguf for the others to be found", count, label)
	}
	for number := int64(2); number <= count; number++ {
		path := folder + name[:at] + partLabel(number, count) + name[at+len(label):]
		h, err := tensorfile.Load(ordinal(number), path, func(s *tensorfile.Source) (*header, error) { return readPart(s, first, number, count) })
		if errors.Is(err, fs.ErrNotExist) {
			return errs.Argumentf("%s is missing: %w", ordinal(number), errors.Unwrap(err))
		}
		if err == nil {
			err = m.add(path, h)
		}
		if err != nil {
			return err
		}
	}
	found := int64(len(m.entries))
	total, err := first.number("split.tensors.count", found)
	if err == nil && total != found {
		return errs.Argumentf("its parts have %d tensors in all, want %d; they may be of different models", found, total)
	}
	return err
}

func readPart(s *tensorfile.Source, first *header, number, count int64) (*header, error) {
	h, err := readHeader(s, first)
	if err != nil {
		return nil, err
	}
	ownNumber, ownCount, err := h.position()
	if err == nil && (ownNumber != number || ownCount != count) {
		return nil, errs.Argumentf("its header says that it is part %d of %d, want %d of %d", ownNumber, ownCount, number, count)
	}
	h.metadata = nil // only the first part's is kept
	return h, err
}

// eachPart calls visit with each file, which has been read no further than its header.
func (m *model) eachPart(visit func(*tensorfile.Source, *part) error) error {
	err := visit(m.first, m.parts[0])
	for i := 1; i < len(m.parts) && err == nil; i++ {
		_, err = tensorfile.Load(ordinal(int64(i+1)), m.parts[i].path, func(s *tensorfile.Source) (any, error) { return nil, visit(s, m.parts[i]) })
	}
	return err
}
