// Ptxgen compiles every declared GPU module to compressed PTX. Run it through internal/gpu/ptx/generate.sh.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"runtime"
	"sync"

	"github.com/tenon/tenon/internal/gpu"
)

func main() {
	nvrtcFolder := flag.String("nvrtc", "", "the folder that holds NVRTC's libraries")
	out := flag.String("out", "", "the folder to write to")
	changed := flag.Bool("changed", false, "skip modules whose source has not changed")
	flag.Parse()
	log.SetFlags(0)
	if err := generate(*nvrtcFolder, folder(*out), *changed); err != nil {
		log.Fatal(err)
	}
}

func generate(nvrtcFolder string, out folder, onlyChanged bool) error {
	compile, err := openNVRTC(nvrtcFolder)
	if err != nil {
		return err
	}
	modules := gpu.Modules()
	failures := make([]error, len(modules))
	slots := make(chan struct{}, runtime.GOMAXPROCS(0))
	var running sync.WaitGroup
	for i, m := range modules {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			if err := update(m, out, compile, onlyChanged); err != nil {
				failures[i] = fmt.Errorf("%s: %w", m.Name, err)
			}
		})
	}
	running.Wait()
	orphans, err := out.orphans(modules)
	for _, path := range orphans {
		failures = append(failures, os.Remove(path))
	}
	return errors.Join(append(failures, err)...)
}

// This NVRTC defines its nv::target constants in every module, where they would take device memory.
var unusedGlobal = regexp.MustCompile(`(?m)^\.global .*2nv6target.*\n`)

// A compiler turns CUDA C++ into PTX.
type compiler func(name, source string, options []string) (string, error)

func update(m *gpu.Module, out folder, compile compiler, onlyChanged bool) error {
	r, err := recipeFor(m)
	if err != nil {
		return err
	}
	old, _ := out.read(m) // a missing or damaged file is merely out of date
	if onlyChanged && r.made(old) {
		return nil
	}
	body, err := compile(m.Name, r.source, r.options)
	if err != nil {
		return err
	}
	// Comparing texts keeps the files still when Go's compressor changes.
	if text := r.header() + unusedGlobal.ReplaceAllString(body, ""); text != old {
		return out.write(m, text)
	}
	return nil
}
