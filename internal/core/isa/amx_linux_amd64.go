//go:build !purego

package isa

import "syscall"

// The bits of AMX's two parts in the state that XSAVE keeps.
const tileConfigBit, tileDataBit = 17, 18

func readCPUID(leaf, subleaf uint32) (a, b, c uint32)

// savedState returns the low half of XCR0.
func savedState() uint32

// readPalette needs a CPU with XGETBV, as any with AVX-512 is.
func readPalette() palette {
	const tileLeaf, both = 0x1d, 1<<tileConfigBit | 1<<tileDataBit
	p := palette{saved: savedState()&both == both}
	if lastLeaf, _, _ := readCPUID(0, 0); lastLeaf >= tileLeaf {
		_, b, c := readCPUID(tileLeaf, 1)
		p.tiles, p.rowBytes, p.rows = int(b>>16), int(b&0xffff), int(c&0xffff)
	}
	return p
}

func requestTiles() error {
	const requestPermission = 0x1023 // ARCH_REQ_XCOMP_PERM
	if _, _, errno := syscall.RawSyscall(syscall.SYS_ARCH_PRCTL, requestPermission, tileDataBit, 0); errno != 0 {
		return errno
	}
	return nil
}
