package npy

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/tenon/tenon/internal/core/errs"
)

// A scanner reads the little of Python's syntax that a header has. After an error it reads nothing.
type scanner struct {
	rest string
	err  error
}

// parseHeader reads text such as {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }.
func parseHeader(text string) (header, error) {
	var h header
	// Its \n has become \r\n, and so has any in the data. NumPy reads such a file one byte out.
	if strings.HasSuffix(text, "\r") {
		return h, errs.Argumentf("it is damaged: its line endings were converted, as a transfer in text mode does")
	}
	s, seen := scanner{rest: text}, map[string]bool{}
	s.list("{", "}", func() {
		key := s.quoted()
		s.expect(":")
		seen[key] = true
		switch key {
		case "descr":
			s.fail(h.setType(s.descr()))
		case "fortran_order":
			if h.fortranOrder = s.take("True"); !h.fortranOrder {
				s.expect("False")
			}
		case "shape":
			h.shape = nil
			s.list("(", ")", func() { h.shape = append(h.shape, s.dimension()) })
		default:
			s.fail(errs.Argumentf("its header has the unknown key %.40q", key))
		}
	})
	if strings.Trim(s.rest, " \t\r\n\x00") != "" {
		s.unexpected("the end")
	}
	if len(seen) != 3 {
		s.fail(errs.Argumentf("its header lacks one of descr, fortran_order and shape"))
	}
	return h, s.err
}

func (s *scanner) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *scanner) unexpected(want string) {
	s.fail(errs.Argumentf("its header is damaged: want %s at %.20q", want, s.rest))
}

func (s *scanner) take(token string) (found bool) {
	if s.err == nil {
		s.rest, found = strings.CutPrefix(strings.TrimLeft(s.rest, " \t\r\n"), token)
	}
	return found
}

func (s *scanner) expect(token string) {
	if !s.take(token) {
		s.unexpected(token)
	}
}

// list reads items between brackets. A comma parts them, and may follow the last.
func (s *scanner) list(open, end string, item func()) {
	s.expect(open)
	for s.err == nil && !s.take(end) {
		item()
		if !s.take(",") {
			s.expect(end)
			return
		}
	}
}

var scalarPair = regexp.MustCompile(`^\s*\(\s*['"]([^'"]*)['"]\s*,\s*\(\s*\)\s*\)`)

// descr reads a dtype: a string, or a pair of one and an empty shape.
func (s *scanner) descr() string {
	if match := scalarPair.FindStringSubmatch(s.rest); match != nil {
		s.rest = s.rest[len(match[0]):]
		return match[1]
	}
	if s.take("[") || s.take("(") {
		s.fail(errs.Argumentf("it has a structured dtype (records), which is %w", errOtherDType))
	}
	return s.quoted()
}

func (s *scanner) quoted() string {
	s.take("u") // Python 2's prefix
	for _, quote := range []string{"'", `"`} {
		if s.take(quote) {
			if text, rest, closed := strings.Cut(s.rest, quote); closed {
				s.rest = rest
				return text
			}
		}
	}
	s.unexpected("a string")
	return ""
}

func (s *scanner) dimension() int {
	s.take("")
	rest := strings.TrimLeft(s.rest, "0123456789")
	dim, err := strconv.Atoi(s.rest[:len(s.rest)-len(rest)])
	if err != nil {
		s.unexpected("a dimension that fits an int")
	}
	s.rest = strings.TrimPrefix(rest, "L") // Python 2's suffix
	return dim
}
