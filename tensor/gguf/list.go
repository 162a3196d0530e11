package gguf

import (
	"fmt"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/tenon/tenon/internal/file/tensorfile"
)

func init() {
	tensorfile.ListGGUF = func(path string) (*tensorfile.Listing, error) { return withModel(path, (*model).list) }
}

func (m *model) list() (*tensorfile.Listing, error) {
	listing := &tensorfile.Listing{Metadata: map[string]string{}}
	for key, value := range m.parts[0].metadata {
		listing.Metadata[key] = summary(value)
	}
	for _, p := range m.parts {
		for _, e := range p.entries {
			listed := tensorfile.Entry{Name: e.name, DType: e.tensorType.name, Shape: e.dims, Bytes: e.size}
			switch {
			case e.unsupported != nil:
				listed.Note = "Tenon cannot load it"
			case len(m.parts) > 1:
				listed.Note = filepath.Base(p.path)
			}
			listing.Entries = append(listing.Entries, listed)
		}
	}
	return listing, nil
}

// summary prints a metadata value, and of a long array, such as a vocabulary, only the start.
func summary(value any) string {
	const shownValues = 8
	v := reflect.ValueOf(value)
	if v.Kind() != reflect.Slice {
		return fmt.Sprint(value)
	}
	var texts []string
	for i := range min(v.Len(), shownValues) {
		text := summary(v.Index(i).Interface())
		if v.Index(i).Kind() == reflect.String {
			text = fmt.Sprintf("%q", text)
		}
		texts = append(texts, text)
	}
	if v.Len() > shownValues {
		texts = append(texts, fmt.Sprintf("... (%d in all)", v.Len()))
	}
	return "[" + strings.Join(texts, " ") + "]"
}
