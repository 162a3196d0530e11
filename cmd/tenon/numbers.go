package main

import (
	"encoding/binary"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/tensor"
)

// numberToken is a bracket or an element.
var numberToken = regexp.MustCompile(`[\[\]]|[^\[\], ]+`)

// isNumbers tells numbers from a file's name or a flag.
func isNumbers(text string) bool {
	tokens := numberToken.FindAllString(text, -1)
	return len(tokens) > 0 && !slices.ContainsFunc(tokens, func(token string) bool {
		_, err := parseComplex(token)
		return token != "[" && token != "]" && token != "true" && token != "false" && errors.Is(err, strconv.ErrSyntax)
	})
}

// parseComplex takes Python's j, as Tenon prints it.
func parseComplex(text string) (complex128, error) {
	if before, found := strings.CutSuffix(text, "j"); found {
		text = before + "i"
	}
	return strconv.ParseComplex(text, 128)
}

// parseNumbers reads a scalar, a vector with commas, or nested lists in brackets.
func parseNumbers(text string, dt tensor.DType) (*tensor.Tensor, error) {
	if tensor.PackedTypes.Has(dt) {
		return nil, usagef("numbers cannot be given as %v; a packed tensor comes from a file, or from Cast", dt)
	}
	tokens := numberToken.FindAllString(text, -1)
	if tokens[0] != "[" && (len(tokens) > 1 || strings.Contains(text, ",")) {
		tokens = slices.Concat([]string{"["}, tokens, []string{"]"})
	}
	shape, rest, ok := shapeOf(tokens)
	if !ok || len(rest) > 0 {
		return nil, usagef("%s is not an array: its brackets must match, and its rows be of one length", text)
	}
	var data []byte
	for _, token := range tokens {
		if token == "[" || token == "]" {
			continue
		}
		var err error
		if data, err = appendElement(data, token, dt); err != nil {
			return nil, usagef("%s is not a value of %v; a prefix such as float64: names another dtype", token, dt)
		}
	}
	return tensor.FromBytes(dt, data, shape...)
}

// shapeOf returns the shape of the element or list that tokens start with, and the tokens after it.
func shapeOf(tokens []string) (shape []int, rest []string, ok bool) {
	if tokens[0] != "[" {
		return nil, tokens[1:], tokens[0] != "]"
	}
	length := 0
	for rest = tokens[1:]; len(rest) > 0; length++ {
		if rest[0] == "]" {
			return append([]int{length}, shape...), rest[1:], true
		}
		var row []int
		if row, rest, ok = shapeOf(rest); !ok || length > 0 && !slices.Equal(row, shape) {
			break
		}
		shape = row
	}
	return nil, nil, false
}

func appendElement(data []byte, text string, dt tensor.DType) ([]byte, error) {
	var element any
	var err error
	switch dt {
	case tensor.Bool:
		element, err = strconv.ParseBool(text)
	case tensor.I8, tensor.I16, tensor.I32, tensor.I64:
		element, err = strconv.ParseInt(text, 10, 8*dt.Size())
	case tensor.U8, tensor.U16, tensor.U32, tensor.U64:
		element, err = strconv.ParseUint(text, 10, 8*dt.Size())
	case tensor.C64, tensor.C128:
		var z complex128
		z, err = parseComplex(text)
		if element = z; dt == tensor.C64 {
			element = complex64(z)
		}
	default:
		value, err := strconv.ParseFloat(text, 64)
		rounded, _ := tensor.ScalarOf(dt, value).Bytes() // a host scalar can be read
		return append(data, rounded...), err
	}
	if err != nil {
		return nil, err
	}
	wide, err := binary.Append(data, binary.LittleEndian, element)
	return wide[:len(data)+dt.Size()], err
}

func parseInts(text string) ([]int, error) {
	return findAll(strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"), strconv.Atoi)
}

func parseAttribute(a dispatch.AttributeInfo, text string) (value any, err error) {
	var want string
	switch attributeType(a) {
	case "string":
		return text, nil
	case "dtype":
		return findDType(text)
	case "int":
		want = "an integer"
		value, err = strconv.Atoi(text)
	case "ints":
		want = "integers with commas between"
		value, err = parseInts(text)
	case "float":
		want = "a real number"
		value, err = strconv.ParseFloat(text, 64)
	case "bool":
		want = "true or false"
		value, err = strconv.ParseBool(text)
	default:
		want = "a number"
		value, err = parseExactly(text)
	}
	if err != nil {
		return nil, usagef("attribute %s is %q, want %s", a.Name, text, want)
	}
	return value, nil
}

// parseExactly reads a number of any dtype, and loses no digit of a large integer.
func parseExactly(text string) (any, error) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && text != "-0" {
		return n, nil
	}
	if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		return n, nil
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil {
		return f, nil
	}
	if truth, err := strconv.ParseBool(text); err == nil {
		return truth, nil
	}
	return parseComplex(text)
}
