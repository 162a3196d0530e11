package safetensors

import "github.com/tenon/tenon/internal/file/tensorfile"

func init() {
	tensorfile.ListSafetensors = func(path string) (*tensorfile.Listing, error) { return tensorfile.Load(format, path, describe) }
}

func describe(s *tensorfile.Source) (*tensorfile.Listing, error) {
	h, err := readHeader(s)
	if err != nil {
		return nil, err
	}
	listing := &tensorfile.Listing{Metadata: h.metadata}
	for _, e := range h.entries {
		listed := tensorfile.Entry{Name: e.name, DType: e.dtype.String(), Bytes: e.end - e.begin}
		for _, dim := range e.storedShape {
			listed.Shape = append(listed.Shape, int64(dim))
		}
		if e.unsupported != nil {
			listed.DType, listed.Note = e.code, "Tenon cannot load it"
		}
		listing.Entries = append(listing.Entries, listed)
	}
	return listing, nil
}
