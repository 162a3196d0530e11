package resnet

import (
	"errors"
	"image"
	"math"

	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
	"github.com/tenon/tenon/tensor/imageconv"
)

const (
	// Side is the height and the width of the images that the model was trained on.
	Side = 224
	// The shorter side is scaled to this, and the middle is cut out.
	scaledSide = 235
)

// Preprocess scales, crops and normalises an image as timm does. The result is float32 [1, 3, Side, Side].
func Preprocess(img image.Image) (*tensor.Tensor, error) {
	width, height := img.Bounds().Dx(), img.Bounds().Dy()
	shorter := min(width, height)
	if shorter <= 0 {
		return nil, errors.New("the image is empty")
	}
	var s tensor.Scope
	defer s.Close()
	x := s.Track(imageconv.ToTensor(img, tensor.U8, 3)) // [height, width, 3]
	both := func(x *tensor.Tensor, first, second int) *tensor.Tensor {
		return s.Track(resample(s.Track(resample(x, first)), second))
	}
	// timm scales with Pillow, which rounds to bytes after each axis. So their order matters, and this is Pillow 13's.
	newWidth, newHeight := scaledSide*width/shorter, scaledSide*height/shorter
	if height-newHeight > max(2*(width-newWidth), 0) {
		x = s.Track(both(s.Track(x.Permute(2, 1, 0)), newHeight, newWidth).Permute(0, 2, 1))
	} else {
		x = both(s.Track(x.Permute(2, 0, 1)), newWidth, newHeight)
	}

	mean := s.Track(tensor.FromSlice([]float64{255 * 0.485, 255 * 0.456, 255 * 0.406}, 1, 3, 1, 1))
	deviation := s.Track(tensor.FromSlice([]float64{255 * 0.229, 255 * 0.224, 255 * 0.225}, 1, 3, 1, 1))
	x = s.Track(ops.Div(s.Track(ops.Sub(x, mean)), deviation))
	return s.Keep(s.Track(ops.Cast(x, tensor.F32))), s.Err()
}

// resample scales the rows of x [3, rows, n] to a length, and keeps the middle of each.
// It returns them as columns, in float64 [3, Side, rows], so a second call does the other axis and restores the order.
func resample(x *tensor.Tensor, length int) (*tensor.Tensor, error) {
	var s tensor.Scope
	defer s.Close()
	y := s.Track(tensor.Zeros(tensor.F64, 3, Side, x.Dim(1)))
	margin := int(math.RoundToEven(float64(length-Side) / 2))
	for i := range Side {
		first, taps := bicubic(margin+i, length, x.Dim(2))
		window := s.Track(ops.Cast(s.Track(x.Narrow(2, first, len(taps))), tensor.F64))
		s.Track(ops.MatMul(window, tensor.Vector(taps), ops.Into(s.Track(y.Select(1, i)))))
		window.Release()
	}
	y = s.Track(ops.Floor(s.Track(ops.Add(y, tensor.Scalar(0.5)))))
	return s.Keep(s.Track(ops.Clip(y, tensor.Scalar(0.0), tensor.Scalar(255.0)))), s.Err()
}

// bicubic returns the weights that make one of length pixels from a row of n, and the first pixel that they apply to.
func bicubic(pixel, length, n int) (first int, taps []float64) {
	step := float64(n) / float64(length)
	centre, spread := (float64(pixel)+0.5)*step, max(step, 1) // a shrinking filter widens, against aliasing
	first = max(int(centre-2*spread+0.5), 0)
	total := 0.0
	for i := first; i < min(int(centre+2*spread+0.5), n); i++ {
		tap := catmullRom(math.Abs(float64(i)+0.5-centre) / spread)
		taps, total = append(taps, tap), total+tap
	}
	const unit = 1 << 22 // Pillow's weights are in fixed point
	for i := range taps {
		taps[i] = math.Round(taps[i]/total*unit) / unit
	}
	return first, taps
}

func catmullRom(distance float64) float64 {
	if distance < 1 {
		return 1 - distance*distance*(2.5-1.5*distance)
	}
	rest := max(2-distance, 0)
	return rest * rest * (rest - 1) / 2
}
