// Classify prints the five ImageNet classes that ResNet-18 finds likeliest for each of some JPEG or PNG files.
//
//	go run ./classify photo.jpg
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"example.com/models/internal/cli"
	"example.com/models/resnet"

	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

const (
	top = 5
	// timm's repository has no names for the classes, so they come from another ImageNet model's.
	namesRepository = "microsoft/resnet-50"
)

func main() { cli.Main("classify [flags] image...", run) }

func run(out io.Writer, settings cli.Settings, paths []string) error {
	var s tensor.Scope
	defer s.Close()
	images := make([]*tensor.Tensor, len(paths))
	for i, path := range paths {
		img, err := resnet.LoadImage(path)
		if err != nil {
			return err
		}
		images[i] = s.Track(resnet.Preprocess(img))
	}
	if err := s.Err(); err != nil {
		return err
	}
	model, err := cli.Load(settings, resnet.Repository, resnet.New)
	if err != nil {
		return err
	}
	defer model.Close()
	names, err := classNames(settings)
	if err != nil {
		return err
	}

	logits := s.Track(model.Logits(s.Track(ops.Concat(images, 0))))
	probabilities := s.Track(ops.Softmax(s.Track(ops.Cast(logits, tensor.F32)), -1))
	best, indices := s.Track2(ops.TopK(probabilities, -1, top))
	if err := s.Err(); err != nil {
		return err
	}
	chances, err1 := tensor.Values[float32](best)
	classes, err2 := tensor.Values[int64](indices)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	for i, class := range classes {
		if i%top == 0 {
			fmt.Fprintln(out, paths[i/top])
		}
		fmt.Fprintf(out, "%6.1f%%  %3d  %s\n", 100*chances[i], class, names[class])
	}
	return nil
}

// classNames is empty for a user's folder that has no names.
func classNames(settings cli.Settings) (map[int64]string, error) {
	path, err := settings.Path(namesRepository, "config.json")
	if err != nil {
		return nil, err
	}
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var config struct {
		Names map[int64]string `json:"id2label"`
	}
	if err := json.Unmarshal(content, &config); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return config.Names, nil
}
