package main

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/ebitengine/purego"
)

// nvrtc holds the functions of nvrtc.h that are needed. Each returns 0 on success.
type nvrtc struct {
	create           func(program *uintptr, source, name string, headers int32, texts, names uintptr) int32
	destroy          func(program *uintptr) int32
	build            func(program uintptr, count int32, options []*byte) int32
	ptxSize, logSize func(program uintptr, size *uintptr) int32
	ptx, log         func(program uintptr, text []byte) int32
}

func openNVRTC(folder string) (compiler, error) {
	// NVRTC opens its built-ins by bare name, which finds them only if they are already loaded.
	if _, err := purego.Dlopen(filepath.Join(folder, "libnvrtc-builtins.so.12.0"), purego.RTLD_NOW); err != nil {
		return nil, err
	}
	library, err := purego.Dlopen(filepath.Join(folder, "libnvrtc.so.12"), purego.RTLD_NOW)
	if err != nil {
		return nil, err
	}
	var n nvrtc
	for name, function := range map[string]any{
		"nvrtcCreateProgram": &n.create, "nvrtcDestroyProgram": &n.destroy, "nvrtcCompileProgram": &n.build,
		"nvrtcGetPTXSize": &n.ptxSize, "nvrtcGetPTX": &n.ptx,
		"nvrtcGetProgramLogSize": &n.logSize, "nvrtcGetProgramLog": &n.log,
	} {
		purego.RegisterLibFunc(function, library, name)
	}
	return n.compile, nil
}

func (n *nvrtc) compile(name, source string, options []string) (string, error) {
	var program uintptr
	if status := n.create(&program, source, name+".cu", 0, 0, 0); status != 0 {
		return "", fmt.Errorf("nvrtcCreateProgram: error %d", status)
	}
	defer n.destroy(&program)
	var pointers []*byte
	for _, option := range options {
		pointers = append(pointers, &append([]byte(option), 0)[0])
	}
	if status := n.build(program, int32(len(pointers)), pointers); status != 0 {
		log, _ := fetch(program, n.logSize, n.log)
		return "", fmt.Errorf("nvrtcCompileProgram: error %d\n%s", status, log)
	}
	return fetch(program, n.ptxSize, n.ptx)
}

func fetch(program uintptr, sizeOf func(uintptr, *uintptr) int32, get func(uintptr, []byte) int32) (string, error) {
	var size uintptr
	status := sizeOf(program, &size)
	text := make([]byte, size+1)
	if status == 0 {
		status = get(program, text)
	}
	if status != 0 {
		return "", fmt.Errorf("reading NVRTC's output: error %d", status)
	}
	return strings.TrimRight(string(text), "\x00"), nil
}
