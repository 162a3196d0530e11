package bench

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"testing"
	"time"

	"github.com/tenon/tenon/bench/internal/workload"
	"github.com/tenon/tenon/device"
)

var serveOn = flag.String("serve", "", "run no tests, but answer the requests of compare.py on this `device`")

func TestMain(m *testing.M) {
	if flag.Parse(); *serveOn == "" {
		m.Run()
	} else if err := serve(*serveOn, os.Stdin, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

// A request either prepares a workload, or times some calls of the last one prepared.
type request struct {
	Prepare *workload.Row `json:"prepare"`
	Calls   int           `json:"calls"`
	Limit   string        `json:"limit"` // "copy", "peak" or "channels-last" times that in the call's place
}

type reply struct {
	Model     string         `json:"model,omitempty"`
	Workloads []workload.Row `json:"workloads,omitempty"`

	Kernel     string  `json:"kernel,omitempty"`
	Bytes      int64   `json:"bytes,omitempty"`
	Flops      int64   `json:"flops,omitempty"`
	LongRows   bool    `json:"long_rows,omitempty"`
	TwoLayouts bool    `json:"two_layouts,omitempty"`
	Seconds    float64 `json:"seconds,omitempty"` // for one call
	Amount     float64 `json:"amount,omitempty"`  // of a limit

	Error   string `json:"error,omitempty"`
	Skipped bool   `json:"skipped,omitempty"`
}

// serve describes the device and its workloads, then answers each line of JSON with another.
func serve(name string, requests io.Reader, replies io.Writer) error {
	d, err := device.Open(name)
	if err != nil {
		return err
	}
	rows, err := loadWorkloads(*listName)
	if err != nil {
		return err
	}
	greeting := reply{Model: d.Info().Model}
	for _, w := range rows {
		if w.On == classOf(d) {
			greeting.Workloads = append(greeting.Workloads, w)
		}
	}
	s := server{device: d}
	return workload.Serve(requests, replies, greeting, func(r request) reply {
		answer, err := s.answer(r)
		if err != nil {
			return reply{Error: err.Error(), Skipped: errors.Is(err, errSkipped)}
		}
		return answer
	})
}

type server struct {
	device *device.Device
	job    *job
	limits map[string]limit // the job's, made on demand
}

func (s *server) answer(r request) (reply, error) {
	if r.Prepare != nil {
		return s.prepare(*r.Prepare)
	}
	if s.job == nil || r.Calls < 1 {
		return reply{}, errors.New("nothing to time")
	}
	timed, err := s.choose(r.Limit)
	if err != nil {
		return reply{}, err
	}
	// The other side has had the device and its caches since the last request.
	warmUp := 1
	if s.device == device.Host() {
		warmUp += r.Calls / 2
	}
	if err := repeat(s.device, timed.call, warmUp); err != nil {
		return reply{}, err
	}
	start := time.Now()
	err = repeat(s.device, timed.call, r.Calls)
	return reply{Seconds: time.Since(start).Seconds() / float64(r.Calls), Amount: timed.amount}, err
}

func (s *server) choose(name string) (l limit, err error) {
	switch known, ok := s.limits[name]; {
	case ok:
		return known, nil
	case name == "channels-last":
		l.call, err = s.job.channelsLast()
	case name == "copy":
		l, err = s.job.plainCopy()
	case name == "peak" && s.device == device.Host():
		l = cpuPeak(s.job.kernel, s.job.outputs[0].DType())
	case name == "peak" && s.device.Info().Platform == "opencl":
		l, err = openCLPeak(s.device, &s.job.scope)
	default:
		err = fmt.Errorf("%w: %s has no limit named %q", errSkipped, s.device, name)
	}
	if err == nil {
		s.limits[name] = l
	}
	return l, err
}

func (s *server) prepare(w workload.Row) (_ reply, err error) {
	if s.job != nil {
		s.job.close()
	}
	if s.job, err = prepare(w, s.device); err != nil {
		return reply{}, err
	}
	s.limits = map[string]limit{"": {call: s.job.call}}
	return reply{Kernel: s.job.kernel, Bytes: s.job.traffic(), Flops: s.job.flops(), LongRows: hasLongRows(w), TwoLayouts: hasTwoLayouts(w)}, nil
}
