package models

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"example.com/models/internal/modeltest"
	"example.com/models/minilm"
	"example.com/models/plans"
	"example.com/models/resnet"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/tensor"
)

// These tests use random weights, so they need no files.

var deviceDType = flag.String("dtype", "float32", "what the devices compute in when they are compared with the CPU's float32")

// precision returns that dtype, and how many times float32's tolerance it has.
func precision() (tensor.DType, float64) {
	dt := must(tensor.ParseDType(*deviceDType))
	return dt, max(map[tensor.DType]float64{tensor.F16: 50, tensor.BF16: 400}[dt], 1)
}

// traffic is all that a device has exchanged with the host, and all that the dispatcher has done unasked.
type traffic struct {
	Uploaded, Downloaded               int64
	Downloads, LayoutCopies, Fallbacks int64
}

// staysOn runs a model, and wants nothing but its input to go to the device and nothing to come back.
func staysOn(t *testing.T, d *device.Device, inputBytes int, run func() (*tensor.Tensor, error)) *tensor.Tensor {
	t.Helper()
	measure := func() traffic {
		stats, counts := d.Stats(), dispatch.Counts()
		return traffic{stats.Uploaded, stats.Downloaded, counts.Downloads, counts.LayoutCopies, counts.Fallbacks}
	}
	want := measure()
	want.Uploaded += int64(inputBytes)
	result := must(run())
	if got := measure(); got != want || result.Device() != d {
		t.Errorf("the result is on %v after %+v, want %v and %+v", result.Device(), got, d, want)
	}
	return result
}

func TestMiniLMOnADeviceMatchesTheCPU(t *testing.T) {
	modeltest.On(t, gpus, func(t *testing.T, d *device.Device) {
		dt, slack := precision()
		onHost, model := must(minilm.New(randomMiniLM(), device.Host(), tensor.F32)), must(minilm.New(randomMiniLM(), d, dt))
		defer model.Close()
		batches := [][]int{{32}, {5}, {19, 2, 11}}
		if !isEmulated(d) {
			batches = append(batches, slices.Repeat([]int{32, 7, 20, 31}, 8), []int{minilm.MaxTokens, 100})
		}
		for _, lengths := range batches {
			sentences := randomSentences(rand.New(rand.NewPCG(1, 2)), lengths...)
			const tokenAndMask = 4 + 1
			padded := plans.Bucket(len(lengths)) * plans.Bucket(slices.Max(lengths))
			got := staysOn(t, d, tokenAndMask*padded, func() (*tensor.Tensor, error) { return model.Embed(sentences) })
			wantClose(t, fmt.Sprintf("%d of %d tokens", len(lengths), lengths[0]), got, must(onHost.Embed(sentences)), slack*embeddingTolerance)
		}
	})
}

func TestResNetOnADeviceMatchesTheCPU(t *testing.T) {
	modeltest.On(t, gpus, func(t *testing.T, d *device.Device) {
		dt, slack := precision()
		onHost, model := must(resnet.New(randomResNet(), device.Host(), tensor.F32)), must(resnet.New(randomResNet(), d, dt))
		defer model.Close()
		batches := []int{1}
		if !isEmulated(d) {
			batches = append(batches, 32)
		}
		for _, batch := range batches {
			images := uniform(batch, 0, 2, batch, 3, resnet.Side, resnet.Side)
			got := staysOn(t, d, 4*images.Len(), func() (*tensor.Tensor, error) { return model.Logits(images) })
			wantClose(t, fmt.Sprintf("%d images", batch), got, must(onHost.Logits(images)), slack*logitTolerance)
		}
	})
}
