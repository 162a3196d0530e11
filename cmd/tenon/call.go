package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/tensor"
)

const callHelp = `Inputs come in the order that 'tenon kernels op' shows, or by name, as in bias=b.npy. An input is one of:

  x.npy, x.npz:name, x.safetensors:name   a tensor in a file; an archive of one needs no name
  x.safetensors.index.json:name           a tensor of a sharded model
  x.gguf:name                             a tensor of a GGUF file, or of the split model that it starts
  2.5   1,2,3   3,   [[1,2],[3,4]]        numbers, in the dtype of the inputs that they must match,
                                          or else float32 (int64 for indices); int8:1,2 names the dtype
  -                                       an optional input that is left out

Files go to the device and numbers stay on the host, unless a suffix such as @cpu or @cuda:0 says otherwise.
An attribute is name=value, such as axis=-1, axes=0,2, keepdims=true or to=float16.`

// callFlags are those that run and explain share.
func callFlags() []cli.Flag {
	return []cli.Flag{
		deviceFlag(),
		&cli.StringFlag{Name: "kernel", Usage: "use the kernel with this `name`, or fail"},
		&cli.BoolFlag{Name: "strict", Usage: "fail instead of falling back to the host or copying an operand"},
	}
}

// A call is an op and its arguments, from a command line.
type call struct {
	op      dispatch.OpInfo
	device  *device.Device
	inputs  []*tensor.Tensor
	attrs   map[string]any
	options []ops.Option

	takesShapes bool // an input may be a dtype and shape with no values

	scope tensor.Scope
	files tensorFiles
}

func (c *call) close() {
	c.scope.Close()
	c.files.close()
}

func (c *call) parse(flags *cli.Command, args []string) (err error) {
	if len(args) == 0 {
		return usagef("it needs an op; 'tenon kernels' lists them")
	}
	if c.op, err = findOp(args[0]); err != nil {
		return err
	}
	inputs, err := c.sortArguments(args[1:])
	if err != nil {
		return fmt.Errorf("%w\nThe op is: %s", err, signature(c.op))
	}
	if c.device, err = openDevice(flags.String("device")); err != nil {
		return err
	}
	c.options = []ops.Option{ops.On(c.device.Stream())}
	if flags.Bool("strict") {
		c.options = append(c.options, ops.Strict())
	}
	if flags.String("kernel") != "" {
		name, err := findKernel(flags.String("kernel"), c.device, c.op)
		if err != nil {
			return err
		}
		c.options = append(c.options, ops.Kernel(name))
	}
	return c.loadInputs(inputs)
}

const omitted = "-"

var namedArgument = regexp.MustCompile(`^(\w+)=(.*)$`)

// sortArguments sets the attributes, and returns the text of each input in the op's order.
func (c *call) sortArguments(args []string) ([]string, error) {
	var names, unnamed []string
	for _, a := range c.op.Inputs {
		names = append(names, a.Name)
	}
	for _, a := range c.op.Attributes {
		names = append(names, a.Name)
	}
	inputs := make([]string, len(c.op.Inputs))
	c.attrs = map[string]any{}
	for _, arg := range args {
		match := namedArgument.FindStringSubmatch(arg)
		if match == nil || !slices.Contains(names, match[1]) && exists(arg) {
			unnamed = append(unnamed, arg)
			continue
		}
		name, err := choose("input or attribute", match[1], names, itself)
		if err != nil {
			return nil, err
		}
		switch i := slices.Index(names, name); {
		case i >= len(inputs):
			if c.attrs[name], err = parseAttribute(c.op.Attributes[i-len(inputs)], match[2]); err != nil {
				return nil, err
			}
		case c.op.Inputs[i].Variadic:
			unnamed = append(unnamed, match[2])
		case inputs[i] != "":
			return nil, usagef("argument %s is given twice", name)
		default:
			inputs[i] = match[2]
		}
	}
	for i, a := range c.op.Inputs {
		if inputs[i] == "" && len(unnamed) > 0 {
			inputs[i], unnamed = unnamed[0], unnamed[1:]
		}
		if inputs[i] == "" {
			inputs[i] = omitted
		}
		if inputs[i] == omitted && !a.Optional {
			return nil, usagef("argument %s is missing", a.Name)
		}
	}
	if len(unnamed) > 0 && !c.op.Inputs[len(inputs)-1].Variadic {
		return nil, usagef("%q is one input too many", unnamed[0])
	}
	for _, a := range c.op.Attributes {
		if _, given := c.attrs[a.Name]; !given && !a.Optional {
			return nil, usagef("attribute %s is missing", a.Name)
		}
	}
	return append(inputs, unnamed...), nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (c *call) argument(input int) dispatch.Argument {
	return c.op.Inputs[min(input, len(c.op.Inputs)-1)]
}

// loadInputs takes numbers without a dtype last, since they follow the other inputs.
func (c *call) loadInputs(texts []string) error {
	c.inputs = make([]*tensor.Tensor, len(texts))
	c.files.expect(texts)
	for _, bare := range []bool{false, true} {
		for i, text := range texts {
			text, place := cutDevice(text)
			if text == omitted || isNumbers(text) != bare {
				continue
			}
			if err := c.loadInput(i, text, place); err != nil {
				return fmt.Errorf("argument %s: %w", c.argument(i).Name, err)
			}
		}
	}
	return nil
}

var deviceSuffix = regexp.MustCompile(`^(.+)@([a-z]+(:\d+)?)$`)

func cutDevice(text string) (input, place string) {
	if match := deviceSuffix.FindStringSubmatch(text); match != nil && !exists(text) {
		return match[1], match[2]
	}
	return text, ""
}

var (
	shapeOnly    = regexp.MustCompile(`^(\w+)(\[.*\])$`)
	typedNumbers = regexp.MustCompile(`^(\w+):(.+)$`)
)

func (c *call) loadInput(i int, text, place string) (err error) {
	d := c.device
	shaped, typed := shapeOnly.FindStringSubmatch(text), typedNumbers.FindStringSubmatch(text)
	numbers := isNumbers(text) || typed != nil && isNumbers(typed[2])
	if place != "" {
		if d, err = openDevice(place); err != nil {
			return err
		}
	} else if numbers {
		d = device.Host()
	}
	var t *tensor.Tensor
	switch {
	case isNumbers(text):
		t, err = parseNumbers(text, c.dtypeFor(i, text))
	case numbers:
		var dt tensor.DType
		if dt, err = findDType(typed[1]); err == nil {
			t, err = parseNumbers(typed[2], dt)
		}
	case shaped != nil:
		if !c.takesShapes {
			return usagef("%s has no values, which only 'tenon explain' can do without", text)
		}
		c.inputs[i], err = parseSpec(d, shaped[1], shaped[2])
		return err
	default:
		t, err = c.files.load(text)
	}
	if c.scope.Track(t, err); err != nil {
		return err
	}
	placed, err := t.To(d)
	c.inputs[i] = c.scope.Track(placed, err)
	return err
}

// dtypeFor picks the dtype of an input that is bare numbers.
func (c *call) dtypeFor(input int, text string) tensor.DType {
	variable := c.argument(input).Type
	for i, t := range c.inputs {
		if t != nil && c.argument(i).Type == variable {
			return t.DType()
		}
	}
	allowed, wanted := c.op.Types[variable], []tensor.DType{tensor.F32, tensor.I64}
	for _, t := range slices.Backward(c.inputs) { // Linear's weight need not match its input, but usually does
		if tensor.FloatTypes.Has(t.DType()) {
			wanted = slices.Insert(wanted, 0, t.DType())
		}
	}
	if strings.Contains(text, "true") || strings.Contains(text, "false") {
		wanted = []tensor.DType{tensor.Bool}
	} else if strings.Contains(text, "j") {
		wanted = []tensor.DType{tensor.C64}
	}
	wanted = append(wanted, allowed.List()...)
	return wanted[slices.IndexFunc(wanted, allowed.Has)]
}

func parseSpec(d *device.Device, dtype, shape string) (*tensor.Tensor, error) {
	dt, err := findDType(dtype)
	if err != nil {
		return nil, err
	}
	dims, err := parseInts(shape)
	if err != nil {
		return nil, usagef("the shape %s is not a list of integers", shape)
	}
	return tensor.Spec(d, dt, dims...)
}

// outputName names the i'th output of the call.
func (c *call) outputName(i int) string {
	last := len(c.op.Outputs) - 1
	if a := c.op.Outputs[min(i, last)]; a.Variadic {
		return fmt.Sprint(a.Name, ".", i-last)
	}
	return c.op.Outputs[i].Name
}
