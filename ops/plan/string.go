package plan

import (
	"fmt"
	"strings"

	"github.com/tenon/tenon/internal/core/record"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/tensor"
)

// String lists each step with its kernel and the ops that were fused into it, then the launches and the bytes of workspace.
func (p *Plan) String() string {
	if p == nil || p.state == nil {
		return "<nil>"
	}
	p.state.inUse.RLock()
	defer p.state.inUse.RUnlock()
	if p.state.closed {
		return "a closed plan"
	}
	return p.state.optimized.String()
}

func (p *program) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s from %s", plural(len(p.steps), "step"), plural(len(p.tape.steps), "recorded call"))
	names, launches, graphs, bytes := operandNames{}, 0, 0, 0
	for _, g := range p.segments {
		if launches += g.launches; g.device != nil {
			graphs++
		}
		for i := g.from; i < g.to; i++ {
			fmt.Fprintf(&text, "\n%4d  %s", i+1, names.describe(p.steps[i]))
		}
	}
	for _, b := range p.workspace.blocks {
		bytes += b.size
	}
	text.WriteString("\n" + plural(launches, "launch"))
	if graphs > 0 {
		text.WriteString(" in " + plural(graphs, "graph"))
	}
	fmt.Fprintf(&text, ", %d bytes of workspace", bytes)
	return text.String()
}

func plural(n int, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "ch"):
		noun += "es"
	default:
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// operandNames numbers the temporaries in the order in which they appear.
type operandNames map[*storage]int

func (n operandNames) describe(s *step) string {
	switch s.kind {
	case checkStep:
		return fmt.Sprintf("check %s for %s on %s", n.list(s.guarded(), false), s.call.Op(), host)
	case copyStep:
		from, to, verb := s.inputs[0].View().Device, s.outputs[0].View().Device, "copy on "
		if from != to {
			verb = "transfer from " + from.Name() + " to "
		}
		return fmt.Sprintf("%s = %s: %s%s", n.list(s.outputs, true), n.list(s.inputs, false), verb, to)
	}
	text := fmt.Sprintf("%s = %s(%s): ", n.list(s.outputs, true), strings.TrimPrefix(s.call.Op(), record.FusedPrefix), n.list(s.inputs, false))
	switch r := s.resolution; {
	case r.Kernel == "":
		text += "nothing to compute"
	case r.RunsOn != s.call.Device():
		text += fmt.Sprintf("fallback from %s to the host's kernel %s", s.call.Device(), r.Kernel)
	default:
		text += "kernel " + r.Kernel
	}
	if len(s.fused) > 0 {
		text += ", fused from " + strings.Join(s.fused, ", ")
	}
	return text
}

func (n operandNames) list(operands []*view.Handle, withShapes bool) string {
	var names []string
	for _, h := range operands {
		st, name := storageOf(h), "const"
		switch {
		case h == nil:
			continue
		case st == nil:
		case st.isArgument():
			name = fmt.Sprint("arg", st.external)
		case st.external >= 0:
			name = fmt.Sprint("result", st.external-len(st.args))
		default:
			if n[st] == 0 {
				n[st] = len(n) + 1
			}
			name = fmt.Sprint("t", n[st])
		}
		if withShapes {
			name += fmt.Sprintf(" %v%v", tensor.DType(h.View().DType), h.View().Dims())
			if v := h.View(); v.Rank == 4 && hasLayout(v) && v.Strides[1] == 1 {
				name += " channels last"
			}
		}
		names = append(names, name)
	}
	return strings.Join(names, ", ")
}
