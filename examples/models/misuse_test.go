package models

import (
	"errors"
	"image"
	"maps"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"example.com/models/minilm"
	"example.com/models/resnet"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/tensor"
)

func TestAnotherModelsWeightsAreRefused(t *testing.T) {
	_, err1 := minilm.New(randomResNet(), device.Host(), tensor.F32)
	_, err2 := resnet.New(randomMiniLM(), device.Host(), tensor.F32)
	for _, err := range []error{err1, err2} {
		if err == nil || !strings.Contains(err.Error(), "the weights have no tensor") {
			t.Errorf("the error is %v, want one that names a missing tensor", err)
		}
	}
}

// MiniLM-L12 and ResNet-34 have all the tensors of these models, in the same shapes.
func TestADeeperModelsWeightsAreRefused(t *testing.T) {
	with := func(file randomFile, name string) randomFile {
		file = maps.Clone(file)
		file.add(name, 0, 1, 1)
		return file
	}
	const layer, block = "encoder.layer.6.output.dense.bias", "layer1.2.bn1.bias"
	_, err1 := minilm.New(with(randomMiniLM(), layer), device.Host(), tensor.F32)
	_, err2 := resnet.New(with(randomResNet(), block), device.Host(), tensor.F32)
	for name, err := range map[string]error{layer: err1, block: err2} {
		if err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("the error is %v, want one that names %s", err, name)
		}
	}
}

func TestBadInputIsRefused(t *testing.T) {
	embedder := must(minilm.New(randomMiniLM(), device.Host(), tensor.F32))
	for what, tokens := range map[string][]int32{"an unknown token": {1, vocabulary}, "too many tokens": make([]int32, 513)} {
		if _, err := embedder.Embed([][]int32{tokens}); !errors.Is(err, tensor.ErrArgument) {
			t.Errorf("%s gives %v, want tensor.ErrArgument", what, err)
		}
	}
	classifier := must(resnet.New(randomResNet(), device.Host(), tensor.F32))
	for what, images := range map[string]*tensor.Tensor{"nil": nil, "one channel": uniform(0, 0, 1, 1, 1, 32, 32)} {
		if _, err := classifier.Logits(images); !errors.Is(err, tensor.ErrArgument) {
			t.Errorf("%s gives %v, want tensor.ErrArgument", what, err)
		}
	}
	if _, err := resnet.Preprocess(image.NewGray(image.Rect(0, 0, 0, 5))); err == nil {
		t.Error("an empty image was taken")
	}
}

func TestAFlatImageOfAnyShapeStaysFlat(t *testing.T) {
	black := func(width, height int) *tensor.Tensor {
		return must(resnet.Preprocess(image.NewGray(image.Rect(3, 4, 3+width, 4+height))))
	}
	want := black(235, 235)
	for _, size := range [][2]int{{1, 1}, {1, 3000}, {3000, 2}} {
		wantClose(t, "pixels", black(size[0], size[1]), want, 0)
	}
}

func TestPaddingChangesNoResult(t *testing.T) {
	model := must(minilm.New(randomMiniLM(), device.Host(), tensor.F32))
	defer model.Close()
	sentences := randomSentences(rand.New(rand.NewPCG(5, 6)), 8, 33, 2, 2, 2, 2, 2, 0, 5)
	together := must(model.Embed(sentences))
	for _, i := range []int{0, 7, 8} {
		wantClose(t, "embeddings", must(together.Narrow(0, i, 1)), must(model.Embed(sentences[i:i+1])), embeddingTolerance)
	}
	if none := must(model.Embed(nil)); none.Dim(0) != 0 {
		t.Errorf("no sentences give the shape %v", none.Shape())
	}
}

func TestGoroutinesShareAModel(t *testing.T) {
	model := must(minilm.New(randomMiniLM(), device.Host(), tensor.F32))
	var got [4]*tensor.Tensor
	sentences := func(i int) [][]int32 { return randomSentences(rand.New(rand.NewPCG(uint64(i), 0)), 3+i, 9) }
	var group sync.WaitGroup
	for i := range got {
		group.Go(func() { got[i] = must(model.Embed(sentences(i))) })
	}
	group.Wait()
	for i := range got {
		wantClose(t, "embeddings", got[i], must(model.Embed(sentences(i))), 0)
	}
}
