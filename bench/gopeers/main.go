// Command gopeers runs the benchmark's rows with gonum, gorgonia/tensor and gomlx/compute, for compare.py.
//
// It names its libraries, then answers each line of JSON with another. gomlx/compute is at its best
// when built by Go 1.27 with GOEXPERIMENT=simd, as make compare does. That build adds its CUDA backend.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/tenon/tenon/bench/internal/workload"
)

// A request either prepares a row, or times one of a peer's ways to run the last row prepared.
type request struct {
	Prepare *workload.Row `json:"prepare"`
	Peer    string        `json:"peer"`
	Way     int           `json:"way"`
	Calls   int           `json:"calls"`
}

type reply struct {
	Model   string            `json:"model,omitempty"`
	Ways    map[string]int    `json:"ways,omitempty"`   // how many each peer has
	Faults  map[string]string `json:"faults,omitempty"` // why a peer that took the row on has none
	Seconds float64           `json:"seconds,omitempty"`
	Error   string            `json:"error,omitempty"`
}

func main() {
	replies := os.Stdout
	os.Stdout, _ = os.OpenFile(os.DevNull, os.O_WRONLY, 0) // gomlx/compute prints its settings
	if err := workload.Serve(os.Stdin, replies, reply{Model: versions()}, new(problem).answer); err != nil {
		log.Fatal(err)
	}
}

func (p *problem) answer(r request) (answer reply) {
	var err error
	if r.Prepare != nil {
		answer, err = p.prepare(*r.Prepare)
	} else {
		answer, err = p.time(r)
	}
	if err != nil {
		return reply{Error: err.Error()}
	}
	return answer
}

func (p *problem) time(r request) (_ reply, err error) {
	if r.Way < 0 || r.Way >= len(p.ways[r.Peer]) || r.Calls < 1 {
		return reply{}, errors.New("nothing to time")
	}
	defer catch(&err)
	call := p.ways[r.Peer][r.Way]
	for range r.Calls/2 + 1 { // another side has had the caches
		call()
	}
	start := time.Now()
	for range r.Calls {
		call()
	}
	return reply{Seconds: time.Since(start).Seconds() / float64(r.Calls)}, nil
}

func versions() string {
	info, _ := debug.ReadBuildInfo()
	names := map[string]string{
		"gonum.org/v1/gonum": "gonum", "gorgonia.org/tensor": "gorgonia/tensor",
		"github.com/gomlx/compute": "gomlx/compute", "github.com/gomlx/compute-cuda": "gomlx/compute-cuda",
	}
	var found []string
	for _, module := range info.Deps {
		if name, ok := names[module.Path]; ok {
			found = append(found, name+" "+module.Version)
		}
	}
	return fmt.Sprintf("%s (%s)", strings.Join(found, ", "), info.GoVersion)
}
