package tensorfile

// A Listing is what a file's headers say.
type Listing struct {
	Entries  []Entry // in the file's order
	Metadata map[string]string
}

// An Entry describes a tensor in a file.
type Entry struct {
	Name  string
	DType string // the file's own name for one that Tenon lacks; "" if it and the shape were not read
	Shape []int64
	Bytes int64
	Note  string // how it is stored, if that is unusual, or why it cannot be loaded
}

// These read no element. Packages npy, safetensors and gguf set them for the command tenon, and so need not export them.
var (
	ListArray       func(path string) (*Listing, error)
	ListArchive     func(path string) (*Listing, error)
	ListGGUF        func(path string) (*Listing, error)
	ListSafetensors func(path string) (*Listing, error)
)
