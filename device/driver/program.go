package driver

// Source is the text of a program. A platform takes the form that it understands.
type Source struct {
	Name    string // for error messages
	PTX     string
	OpenCL  string // OpenCL C
	Options string // for the OpenCL compiler
}

// A Loader is a [Device] that runs programs. Its streams must be [Launcher]s.
type Loader interface {
	// Load compiles a program or finds it compiled. A failed build's error holds the compiler's log.
	// Callers keep the result, which stays valid until the device is closed.
	Load(src Source) (Program, error)
}

// A Program is a loaded [Source].
type Program interface {
	Function(name string) (Function, error)
}

// A Function is an entry point of a [Program].
type Function interface {
	// MaxGroupSize returns the most work-items in a group that can run this function.
	MaxGroupSize() int
}

// A Grid sizes a launch, along up to three axes. A count of 0 means 1.
type Grid struct {
	Groups    [3]int // CUDA's blocks, OpenCL's work-groups
	GroupSize [3]int // threads or work-items in each

	// SharedMemory is the size in bytes of a CUDA kernel's extern __shared__ array.
	SharedMemory int
}

// An Arg is one argument of a launch: the bytes of a value if Value is not nil,
// or else a pointer to the start of Memory, which is null if Memory is nil.
type Arg struct {
	Memory Memory
	Value  []byte
}

// A Launcher is a [Stream] that runs functions.
type Launcher interface {
	// Launch queues f, a function of this device.
	Launch(f Function, grid Grid, args []Arg) error
}
