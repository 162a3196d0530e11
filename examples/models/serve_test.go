package models

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"example.com/models/minilm"
	"example.com/models/resnet"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/tensor/npy"
	"github.com/tenon/tenon/tensor/safetensors"
)

var serveOn = flag.String("serve", "", "run no tests, but answer the requests of bench/models.py on this `device`")

func TestMain(m *testing.M) {
	if flag.Parse(); *serveOn != "" {
		serve(*serveOn)
		return
	}
	m.Run()
}

// A request loads a model, or takes an input and runs it once, or times some more runs.
type request struct {
	Model, Weights string
	Input          string // a .npy file
	Calls          int
}

type reply struct {
	Model   string    `json:"model,omitempty"` // the device's
	Output  []float32 `json:"output,omitempty"`
	Seconds float64   `json:"seconds,omitempty"` // for one call
	Error   string    `json:"error,omitempty"`
}

// serve names the device, and then answers each line of JSON with another.
func serve(name string) {
	send := func(answer reply, err error) {
		if err != nil {
			answer = reply{Error: err.Error()}
		}
		fmt.Printf("%s\n", must(json.Marshal(answer)))
	}
	d, err := device.Open(name)
	if err != nil {
		send(reply{}, err)
		return
	}
	send(reply{Model: d.Info().Model}, nil)
	var forward model
	var input *tensor.Tensor
	for requests := json.NewDecoder(os.Stdin); requests.More(); {
		var r request
		var answer reply
		switch must(&r, requests.Decode(&r)); {
		case r.Model != "":
			forward, err = load(r.Model, must(safetensors.Load(r.Weights)), d)
		case r.Input != "":
			input = must(npy.Load(r.Input))
			answer.Output, err = forward.call(input)
		default:
			answer.Seconds, err = forward.time(input, r.Calls)
		}
		send(answer, err)
	}
}

// A model takes tokens or pixels on the host.
type model struct {
	run func(input *tensor.Tensor) (*tensor.Tensor, error)
	fmt.Stringer
}

func load(name string, file map[string]*tensor.Tensor, d *device.Device) (model, error) {
	if name == "resnet" {
		m, err := resnet.New(file, d, tensor.F32)
		return model{m.Logits, m}, err
	}
	m, err := minilm.New(file, d, tensor.F32)
	return model{func(ids *tensor.Tensor) (*tensor.Tensor, error) {
		return m.Embed(slices.Collect(slices.Chunk(must(tensor.Data[int32](ids)), ids.Dim(1))))
	}, m}, err
}

// call ends with the result on the host.
func (m model) call(input *tensor.Tensor) ([]float32, error) {
	output, err := m.run(input)
	if err != nil {
		return nil, err
	}
	defer output.Release()
	return tensor.Values[float32](output)
}

// time warms a short call up first, since another side has had the device and its caches.
func (m model) time(input *tensor.Tensor, calls int) (seconds float64, err error) {
	const longCall = 200 * time.Millisecond
	start := time.Now()
	if _, err = m.call(input); time.Since(start) > longCall && calls == 1 {
		return time.Since(start).Seconds(), err
	}
	for i := -calls / 2; i < calls && err == nil; i++ {
		if i == 0 {
			start = time.Now()
		}
		_, err = m.call(input)
	}
	return time.Since(start).Seconds() / float64(calls), err
}

// warmCalls are enough for a plan to have made its graph.
const warmCalls = 3

// BenchmarkModels is for profiling: it times what bench/models.py does, with random weights.
func BenchmarkModels(b *testing.B) {
	for _, platform := range everywhere {
		for _, name := range []string{"minilm", "resnet"} {
			for _, batch := range []int{1, 32} {
				b.Run(fmt.Sprintf("%s/%s/batch=%d", platform, name, batch), func(b *testing.B) {
					d, err := device.Open(platform)
					if err != nil {
						b.Skip(err)
					}
					file, input := randomResNet, uniform(0, 0, 2, batch, 3, resnet.Side, resnet.Side)
					if name == "minilm" {
						ids := make([]int32, batch*32)
						for i := range ids {
							ids[i] = int32(i * 29 % vocabulary)
						}
						file, input = randomMiniLM, must(tensor.FromSlice(ids, batch, 32))
					}
					forward := must(load(name, file(), d))
					for range warmCalls {
						must(forward.call(input))
					}
					for b.ReportAllocs(); b.Loop(); {
						must(forward.call(input))
					}
					if *steps > 0 {
						fmt.Println(forward.Stringer)
						forward.printSteps(input, *steps)
					}
				})
			}
		}
	}
}
