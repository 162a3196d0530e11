// Package workload describes the calls that are timed, and makes their inputs.
package workload

// A Row is a call to time.
type Row struct {
	On     string         `json:"on"` // "cpu" or "gpu"
	Group  string         `json:"group"`
	Name   string         `json:"name"`
	Op     string         `json:"op"`
	Inputs []Input        `json:"inputs"`
	Attrs  map[string]any `json:"attrs,omitempty"`
}

// An Input is a host vector of Values, or random indices Below a bound, or else random data.
type Input struct {
	DType  string `json:"dtype"`
	Shape  []int  `json:"shape,omitempty"`
	Values []int  `json:"values,omitempty"`
	Below  int    `json:"below,omitempty"`
}

// Axis returns the attribute named axis, counted from the start.
func Axis(attrs map[string]any, rank int) int {
	return (int(attrs["axis"].(float64)) + rank) % rank
}

// List returns a copy of an attribute that is a list, or nil if it is absent.
func List(attrs map[string]any, name string) (values []int) {
	switch list := attrs[name].(type) {
	case []int:
		return append(values, list...)
	case []any:
		for _, v := range list {
			values = append(values, int(v.(float64)))
		}
	}
	return values
}
