// Package mpi runs collectives on host memory through an MPI library with the ABI of MPICH or of Open MPI.
package mpi

import (
	"fmt"
	"os"
	"strconv"
	"unsafe"

	"github.com/tenon/tenon/internal/platform/dynlib"
	"github.com/tenon/tenon/tensor"
)

var (
	procs []*dynlib.Proc

	initThread         = declare("MPI_Init_thread")
	initialized        = declare("MPI_Initialized")
	queryThread        = declare("MPI_Query_thread")
	finalize           = declare("MPI_Finalize")
	errorString        = declare("MPI_Error_string")
	commDup            = declare("MPI_Comm_dup")
	commFree           = declare("MPI_Comm_free")
	commRank           = declare("MPI_Comm_rank")
	commSize           = declare("MPI_Comm_size")
	commSetErrhandler  = declare("MPI_Comm_set_errhandler")
	typeContiguous     = declare("MPI_Type_contiguous")
	typeCreateResized  = declare("MPI_Type_create_resized")
	typeCommit         = declare("MPI_Type_commit")
	typeFree           = declare("MPI_Type_free")
	test               = declare("MPI_Test")
	iallgather         = declare("MPI_Iallgather")
	allgather          = declare("MPI_Allgather")
	allreduce          = declare("MPI_Allreduce")
	reduceScatterBlock = declare("MPI_Reduce_scatter_block")
	bcast              = declare("MPI_Bcast")
	schedYield         = declare("sched_yield") // the C library's
)

func declare(name string) *dynlib.Proc {
	p := &dynlib.Proc{Name: name}
	procs = append(procs, p)
	return p
}

// A constant is a predefined handle: a number in MPICH's mpi.h, and the address of a symbol in Open MPI's.
type constant struct {
	value  uintptr
	symbol string
}

var (
	commWorld    = &constant{0x44000000, "ompi_mpi_comm_world"}
	errorsReturn = &constant{0x54000001, "ompi_mpi_errors_return"}
	byteType     = &constant{0x4c00010d, "ompi_mpi_byte"}

	datatypes = map[tensor.DType]*constant{
		tensor.I8:  {0x4c000137, "ompi_mpi_int8_t"},
		tensor.I16: {0x4c000238, "ompi_mpi_int16_t"},
		tensor.I32: {0x4c000439, "ompi_mpi_int32_t"},
		tensor.I64: {0x4c00083a, "ompi_mpi_int64_t"},
		tensor.F32: {0x4c00040a, "ompi_mpi_float"},
		tensor.F64: {0x4c00080b, "ompi_mpi_double"},
	}

	inPlace, statusIgnore = ^uintptr(0), uintptr(1) // MPICH's
)

// An Op is a reduction.
type Op struct{ *constant }

// The reductions.
var (
	Sum = Op{&constant{0x58000003, "ompi_mpi_op_sum"}}
	Max = Op{&constant{0x58000001, "ompi_mpi_op_max"}}
	Min = Op{&constant{0x58000002, "ompi_mpi_op_min"}}
)

const (
	threadMultiple = 3
	maxErrorString = 512
)

// A launcher is a program that starts ranks, known by a variable that it gives them.
type launcher struct {
	variable  string
	givesSize bool // the variable is the number of ranks
	libraries []string
}

var (
	openMPI   = []string{"libmpi.so.40"}
	mpich     = []string{"libmpich.so.12", "libmpi.so.12"}
	launchers = []launcher{
		{"OMPI_COMM_WORLD_SIZE", true, openMPI},
		{"PMI_SIZE", true, mpich}, // Hydra, Intel's mpirun, and srun --mpi=pmi2
		{"SLURM_STEP_NUM_TASKS", true, append(openMPI, mpich...)},
		{"PMIX_RANK", false, append(openMPI, mpich...)},
	}
)

// findLauncher returns what started this process, and the number of ranks: 1 if nothing did, and 0 if it is not known.
func findLauncher() (found launcher, size int) {
	for _, l := range launchers {
		if value := os.Getenv(l.variable); value != "" {
			if l.givesSize {
				size, _ = strconv.Atoi(value)
			}
			return l, size
		}
	}
	return launcher{}, 1
}

// Alone reports whether this process is the only rank of its job.
func Alone() bool {
	_, size := findLauncher()
	return size == 1
}

func load(names []string) error {
	if path := os.Getenv("TENON_MPI"); path != "" {
		names = []string{path}
	}
	library, err := dynlib.Open(names...)
	if err != nil {
		return fmt.Errorf("%w; install the launcher's MPI library, or set TENON_MPI to its path", err)
	}
	if err := library.Bind(procs...); err != nil {
		return err
	}
	if _, err := library.Symbol(commWorld.symbol); err != nil {
		return nil //nolint:nilerr // the ABI is MPICH's
	}
	inPlace, statusIgnore = 1, 0
	constants := []*constant{commWorld, errorsReturn, byteType, Sum.constant, Max.constant, Min.constant}
	for _, c := range datatypes {
		constants = append(constants, c)
	}
	for _, c := range constants {
		if c.value, err = library.Symbol(c.symbol); err != nil {
			return err
		}
	}
	return nil
}

// call calls a function of MPI. Pointers are passed as for [dynlib.Proc.Call].
// A handle that it returns takes half or all of a uintptr, which must start as zero.
//
//go:uintptrescapes
func call(p *dynlib.Proc, args ...uintptr) error {
	code := int32(p.Call(args...))
	if code == 0 {
		return nil
	}
	var text [maxErrorString]byte
	errorString.Call(uintptr(code), uintptr(unsafe.Pointer(&text)), uintptr(unsafe.Pointer(new(int32))))
	return fmt.Errorf("%s: %s", p.Name, dynlib.Text(text[:]))
}
