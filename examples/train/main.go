// Train teaches a two-layer network with dropout to tell three spirals apart, on the best device.
// A whole step is one plan: the forward pass, the gradients and Adam's update.
//
//	go run ./examples/train
package main

import (
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"slices"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/ops"
	_ "github.com/tenon/tenon/ops/cuda"
	_ "github.com/tenon/tenon/ops/opencl"
	"github.com/tenon/tenon/ops/plan"
	"github.com/tenon/tenon/tensor"
)

const (
	count, classes, width = 600, 3, 128
	steps, dropout        = 600, 0.1

	rate, beta1, beta2, epsilon = 0.02, 0.9, 0.999, 1e-8
)

type tensors = []*tensor.Tensor

func number(v float32) *tensor.Tensor { return tensor.Scalar(v) }

func key(a, b uint64) *tensor.Tensor { return tensor.Vector([]uint64{a, b}) }

func main() {
	if _, err := run(os.Stdout, device.Best()); err != nil {
		log.Fatal(err)
	}
}

// run trains the network, and returns the share of new points that it gets right.
func run(out io.Writer, d *device.Device) (accuracy float32, err error) {
	var s tensor.Scope
	defer s.Close()
	do, on := s.Track, ops.On(d.Stream())
	x, labels := spirals(&s, key(1, 0), on)

	// The two layers' weights and biases are followed by Adam's two moments of each.
	var state tensors
	for i, shape := range slices.Repeat([][]int{{width, 2}, {width}, {classes, width}, {classes}}, 3) {
		if state = append(state, do(tensor.ZerosOn(d, tensor.F32, shape...))); i == 0 || i == 2 {
			do(ops.Mul(do(ops.Normal(key(2, uint64(i)), shape, tensor.F32, on)), number(0.1), ops.Into(state[i])))
		}
	}
	// The dropout's key counts the steps. It is an argument, so that each run of the plan draws a new mask.
	args := append(tensors{x, labels, do(key(3, 0).To(d))}, state...)
	if err := s.Err(); err != nil {
		return 0, err
	}
	p, err := plan.New(step, args...)
	if err != nil {
		return 0, err
	}
	defer p.Close()
	loss := do(tensor.ZerosOn(d, tensor.F32))
	for i := 1; i <= steps; i++ {
		if _, err := p.Run(args, ops.Into(loss)); err != nil {
			return 0, err
		}
		if i == 1 || i%100 == 0 {
			fmt.Fprintf(out, "step %3d: loss %.3f\n", i, loss)
		}
	}

	x, labels = spirals(&s, key(1, 1), on)
	logits := do(ops.Linear(do(ops.Linear(x, state[0], state[1], ops.Activation("relu"))), state[2], state[3]))
	right := do(ops.Mean(do(ops.Cast(do(ops.Equal(do(ops.ArgMax(logits, 1)), labels)), tensor.F32))))
	if err := s.Err(); err != nil {
		return 0, err
	}
	fmt.Fprintf(out, "accuracy on new points, on %s: %.3f\n", d, right)
	return tensor.Item[float32](right)
}

// spirals returns points [count, 2], and the number of the arm that each lies on.
func spirals(s *tensor.Scope, key *tensor.Tensor, on ops.Option) (points, labels *tensor.Tensor) {
	do := s.Track
	labels = do(ops.Remainder(do(ops.Arange(tensor.Scalar[int64](0), tensor.Scalar[int64](1), count, on)), tensor.Scalar[int64](classes)))
	radius := do(ops.Uniform(key, []int{count, 1}, tensor.F32, on))
	arm := do(ops.Mul(do(do(ops.Cast(labels, tensor.F32)).Reshape(count, 1)), number(2*math.Pi/classes)))
	angle := do(ops.Add(arm, do(ops.Mul(radius, number(5)))))
	return do(ops.Mul(radius, do(ops.Concat(tensors{do(ops.Cos(angle)), do(ops.Sin(angle))}, 1)))), labels
}

// step updates the key and the state in place, and returns the loss.
func step(args tensors) (tensors, error) {
	var s tensor.Scope
	defer s.Close()
	do := s.Track
	x, labels, key, weights, means, squares := args[0], args[1], args[2], args[3:7], args[7:11], args[11:]
	steps := do(key.Select(0, 1))
	do(ops.Add(steps, tensor.Scalar[uint64](1), ops.Into(steps)))

	loss, gradients := differentiate(&s, x, labels, key, weights)

	// The moments start at 0, and these make up for that.
	t := do(ops.Cast(steps, tensor.F32))
	meanShare, squareShare := do(ops.Sub(number(1), do(ops.Pow(number(beta1), t)))), do(ops.Sub(number(1), do(ops.Pow(number(beta2), t))))
	average := func(moment, value *tensor.Tensor, beta float32) {
		do(ops.Add(do(ops.Mul(moment, number(beta))), do(ops.Mul(value, number(1-beta))), ops.Into(moment)))
	}
	for i, g := range gradients {
		average(means[i], g, beta1)
		average(squares[i], do(ops.Mul(g, g)), beta2)
		spread := do(ops.Add(do(ops.Sqrt(do(ops.Div(squares[i], squareShare)))), number(epsilon)))
		change := do(ops.Div(do(ops.Div(means[i], meanShare)), spread))
		do(ops.Sub(weights[i], do(ops.Mul(change, number(rate))), ops.Into(weights[i])))
	}
	return tensors{s.Keep(loss)}, s.Err()
}

// differentiate returns the mean cross-entropy, and its gradient for each of the weights.
func differentiate(s *tensor.Scope, x, labels, key *tensor.Tensor, weights tensors) (loss *tensor.Tensor, gradients tensors) {
	do := s.Track
	sums := do(ops.Linear(x, weights[0], weights[1]))
	kept := do(ops.GreaterEqual(do(ops.Uniform(key, []int{count, width}, tensor.F32)), number(dropout)))
	slopes := do(ops.Where(do(ops.And(kept, do(ops.Greater(sums, number(0))))), number(1/(1-dropout)), number(0))) // ReLU and dropout
	hidden := do(ops.Mul(sums, slopes))
	logs := do(ops.LogSoftmax(do(ops.Linear(hidden, weights[2], weights[3])), 1))
	labels = do(labels.Reshape(count, 1))
	loss = do(ops.Neg(do(ops.Mean(do(ops.TakeAlong(logs, labels, 1))))))

	// The gradient of the logits is each class's probability, less 1 for the right one.
	minusOnes := do(ops.Fill(number(-1), []int{count, 1}))
	dLogits := do(ops.Div(do(ops.PutAlong(do(ops.Exp(logs)), labels, minusOnes, 1, ops.Combine("add"))), number(count)))
	dSums := do(ops.Mul(do(ops.MatMul(dLogits, weights[2])), slopes))
	return loss, tensors{
		do(ops.MatMul(do(dSums.Permute(1, 0)), x)), do(ops.Sum(dSums, ops.Axes(0))),
		do(ops.MatMul(do(dLogits.Permute(1, 0)), hidden)), do(ops.Sum(dLogits, ops.Axes(0))),
	}
}
