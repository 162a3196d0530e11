package dispatch

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"unsafe"

	"github.com/tenon/tenon/tensor"
)

type attributeKind uint8

const (
	intAttribute attributeKind = iota
	intsAttribute
	floatAttribute
	boolAttribute
	stringAttribute
	dtypeAttribute
	numberAttribute
)

var attributeKinds = [...]struct {
	goType      reflect.Type
	description string
}{
	intAttribute:    {reflect.TypeFor[int](), "an integer"},
	intsAttribute:   {reflect.TypeFor[[]int](), "a list of integers"},
	floatAttribute:  {reflect.TypeFor[float64](), "a real number"},
	boolAttribute:   {reflect.TypeFor[bool](), "true or false"},
	stringAttribute: {reflect.TypeFor[string](), "a string"},
	dtypeAttribute:  {reflect.TypeFor[tensor.DType](), "a dtype"},
	numberAttribute: {reflect.TypeFor[any](), "a number"},
}

// An attribute is a field of an op's parameters. Reflection finds it once, so that calls need none.
type attribute struct {
	name     string
	kind     attributeKind
	optional bool
	offset   uintptr
}

func attributesOf(params reflect.Type) ([]attribute, error) {
	if params.Kind() != reflect.Struct {
		return nil, fmt.Errorf("its parameters are a %v, want a struct", params)
	}
	var attributes []attribute
	for field := range params.Fields() {
		tag, ok := field.Tag.Lookup("attr")
		if !ok {
			continue
		}
		name, flag, _ := strings.Cut(tag, ",")
		a := attribute{name: name, optional: flag == "optional", offset: field.Offset}
		for int(a.kind) < len(attributeKinds) && attributeKinds[a.kind].goType != field.Type {
			a.kind++
		}
		if name == "" || flag != "" && !a.optional || int(a.kind) == len(attributeKinds) {
			return nil, fmt.Errorf("field %s has a bad attr tag, or a type that no attribute has", field.Name)
		}
		attributes = append(attributes, a)
	}
	return attributes, nil
}

func (o *op) attribute(name string) *attribute {
	for i := range o.attributes {
		if o.attributes[i].name == name {
			return &o.attributes[i]
		}
	}
	return nil
}

// attributeNames lists the optional attributes, and the required ones if asked.
func (o *op) attributeNames(withRequired bool) string {
	var names []string
	for _, a := range o.attributes {
		if a.optional || withRequired {
			names = append(names, a.name)
		}
	}
	if len(names) == 0 {
		return "it has none"
	}
	return "it has " + strings.Join(names, ", ")
}

func field[T any](c *Call, a *attribute) *T { return (*T)(unsafe.Add(c.params, a.offset)) }

// setAttributes takes attributes by name, as Go or encoding/json gives them.
func (c *Call) setAttributes(values map[string]any) error {
	for name := range values {
		if c.op.attribute(name) == nil {
			return c.badArgument("there is no attribute %q; %s", name, c.op.attributeNames(true))
		}
	}
	for i := range c.op.attributes {
		a := &c.op.attributes[i]
		value, given := values[a.name]
		if !given && !a.optional {
			return c.badArgument("attribute %s is missing, want %s", a.name, attributeKinds[a.kind].description)
		}
		if given {
			if err := c.setAttribute(a, value); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Call) setAttribute(a *attribute, value any) error {
	var ok bool
	switch a.kind {
	case intAttribute:
		*field[int](c, a), ok = asInt(value)
	case intsAttribute:
		*field[[]int](c, a), ok = c.asInts(value)
	case floatAttribute:
		*field[float64](c, a), ok = asFloat(value)
	case boolAttribute:
		*field[bool](c, a), ok = value.(bool)
	case stringAttribute:
		*field[string](c, a), ok = value.(string)
	case dtypeAttribute:
		*field[tensor.DType](c, a), ok = asDType(value)
	case numberAttribute:
		*field[any](c, a), ok = asNumber(value)
	}
	if !ok {
		return c.badArgument("attribute %s is %s, want %s", a.name, describeValue(value), attributeKinds[a.kind].description)
	}
	return nil
}

// describeValue shows a value for an error. Printing it whole would never end if it held itself.
func describeValue(value any) string {
	const longest = 16
	if v := reflect.ValueOf(value); v.Kind() == reflect.Slice && v.Len() <= longest {
		plain := true
		for i := range v.Len() {
			plain = plain && isPlain(v.Index(i).Interface())
		}
		if plain {
			return fmt.Sprintf("%#v", value)
		}
	}
	if isPlain(value) {
		return fmt.Sprintf("%#v", value)
	}
	return fmt.Sprintf("a %T", value)
}

// isPlain reports whether a value is nil, a bool, a number or a string.
func isPlain(value any) bool {
	kind := reflect.ValueOf(value).Kind()
	return kind <= reflect.Complex128 || kind == reflect.String
}

// asNumber returns a bool, int64, uint64, float64 or complex128.
func asNumber(value any) (any, bool) {
	switch value := value.(type) {
	case bool, int64, uint64, float64, complex128:
		return value, true
	case tensor.Float16:
		return float64(value.Float32()), true
	case tensor.BFloat16:
		return float64(value.Float32()), true
	case json.Number:
		if n, err := value.Int64(); err == nil && value != "-0" {
			return n, true
		}
		if n, err := strconv.ParseUint(string(value), 10, 64); err == nil {
			return n, true
		}
		f, err := value.Float64()
		return f, err == nil
	}
	switch v := reflect.ValueOf(value); {
	case v.CanInt():
		return v.Int(), true
	case v.CanUint():
		return v.Uint(), true
	case v.CanFloat():
		return v.Float(), true
	case v.CanComplex():
		return v.Complex(), true
	}
	return nil, false
}

func asInt(value any) (int, bool) {
	number, _ := asNumber(value)
	switch n := number.(type) {
	case int64:
		return int(n), int64(int(n)) == n
	case uint64:
		return int(n), n <= math.MaxInt
	case float64:
		return int(n), n == math.Trunc(n) && n >= math.MinInt && n < -math.MinInt
	}
	return 0, false
}

func asFloat(value any) (float64, bool) {
	number, _ := asNumber(value)
	switch n := number.(type) {
	case int64:
		return float64(n), true
	case uint64:
		return float64(n), true
	case float64:
		return n, true
	}
	return 0, false
}

func (c *Call) asInts(value any) ([]int, bool) {
	if list, ok := value.([]int); ok {
		return c.keepInts(list), true
	}
	v := reflect.ValueOf(value)
	if v.Kind() != reflect.Slice && v.Kind() != reflect.Array {
		return nil, false
	}
	if v.Len() > 0 && v.Type().Elem().Size() == 0 {
		return nil, false // such a list takes no memory, however long it is
	}
	list := c.newInts(v.Len())
	for i := range list {
		var ok bool
		if list[i], ok = asInt(v.Index(i).Interface()); !ok {
			return nil, false
		}
	}
	return list, true
}

func asDType(value any) (tensor.DType, bool) {
	if name, ok := value.(string); ok {
		dt, err := tensor.ParseDType(name)
		return dt, err == nil
	}
	dt, ok := value.(tensor.DType)
	return dt, ok
}
