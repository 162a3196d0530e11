package safetensors

import "github.com/tenon/tenon/internal/file/tensorfile"

func init() {
	tensorfile.ListSafetensors = func(path string) (*tensorfile.Listing, error) {
		return withHeader(path, describe, func(x *index) (*tensorfile.Listing, error) { return describe(nil, &x.header) })
	}
}

func describe(_ *tensorfile.Source, h *header) (*tensorfile.Listing, error) {
	listing := &tensorfile.Listing{Metadata: h.metadata}
	for _, e := range h.entries {
		listed := tensorfile.Entry{Name: e.name, DType: e.dtype.String(), Bytes: e.end - e.begin, Note: e.shard}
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
