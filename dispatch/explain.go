package dispatch

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/tensor"
)

// A Report says how a call would run.
type Report struct {
	Op       string
	Device   *device.Device   // where the outputs would end
	Kernel   string           // the winner; "" if there is none, or nothing to compute
	Fallback bool             // the winner is the host's, because the device has none
	Outputs  []*tensor.Tensor // as from tensor.Spec

	Candidates []Candidate // the device's kernels, and the host's if none of those serves
	Copies     []string    // each copy that the dispatcher would make, in words
	Scratch    int         // the bytes of temporary memory that the kernel declares
}

// A Candidate is a kernel that was considered for a call.
type Candidate struct {
	Name, Platform string
	Priority       int
	Eligible       bool   // it could run the call
	BytesMoved     int    // between host and device, if it did
	Reason         string // why it won or lost
}

// Explain answers, without running it, how a call of [Run] would go. Inputs may be from tensor.Spec,
// unless the output's shape depends on their values. Bad data, such as an index out of range, is not looked for.
// If the call would fail with [ErrNoKernel] or [ErrStrict] once its device is known, there is a report beside the error.
func Explain(op string, inputs []*tensor.Tensor, attrs map[string]any, opts ...Option) (*Report, error) {
	c, err := callByName(op, inputs, attrs)
	if err != nil {
		return nil, err
	}
	defer c.finish()
	c.slow, c.explaining = true, true
	if err = c.resolve(opts); c.device == nil {
		return nil, err
	}
	if err := c.stream.Enter(); err != nil {
		return nil, c.failed(err)
	}
	c.stream.Leave()
	return c.report(), err
}

// report puts a call's record into words.
func (c *Call) report() *Report {
	r := &Report{Op: c.op.name, Device: (*device.Device)(c.device), Fallback: c.fallsBack(), Scratch: c.scratch}
	for _, result := range c.results {
		r.Outputs = append(r.Outputs, (*tensor.Tensor)(view.NewSpec(new(result.View().Like(c.device)))))
	}
	if c.kernel != nil {
		r.Kernel = c.kernel.name
	}
	if !c.nothingToCompute() {
		r.Candidates = c.candidates()
	}
	for _, step := range c.copies {
		if step.counts() {
			r.Copies = append(r.Copies, c.describe(step))
		}
	}
	return r
}

// String lays the report out over several lines.
func (r *Report) String() string {
	if r == nil {
		return "<nil>"
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%s on %v: ", r.Op, r.Device)
	switch {
	case r.Fallback:
		text.WriteString("falls back to the host's kernel " + r.Kernel)
	case r.Kernel != "":
		text.WriteString("kernel " + r.Kernel)
	case slices.ContainsFunc(r.Outputs, func(t *tensor.Tensor) bool { return t.Len() > 0 }):
		text.WriteString("no kernel")
	default:
		text.WriteString("the output is empty, so no kernel runs")
	}
	for _, output := range r.Outputs {
		fmt.Fprintf(&text, "\n  output %v%v", output.DType(), output.Shape())
	}
	text.WriteString(listCandidates(r.Candidates))
	for _, description := range r.Copies {
		text.WriteString("\n  copy: " + description)
	}
	if r.Scratch > 0 {
		fmt.Fprintf(&text, "\n  scratch: %d bytes", r.Scratch)
	}
	return text.String()
}

func listCandidates(candidates []Candidate) string {
	var text strings.Builder
	for _, k := range candidates {
		fmt.Fprintf(&text, "\n  %s (%s, priority %d): %s", k.Name, k.Platform, k.Priority, k.Reason)
	}
	return text.String()
}

func (c *Call) candidateList() string {
	return listCandidates(c.candidates()) + c.unlinkedHint()
}

// unlinkedHint notices a platform whose devices are linked without its kernels.
func (c *Call) unlinkedHint() string {
	platform := c.device.Platform()
	if slices.ContainsFunc(c.registry().kernelsOf(c.op), func(k *kernel) bool { return k.platform == platform }) {
		return ""
	}
	hint := fmt.Sprintf("\n  no kernel of %s is registered for platform %s", c.op.name, platform)
	if !c.registry().serves(platform) {
		hint += machine.ImportHint(platform)
	}
	return hint
}

func (c *Call) fallbackReason() string {
	ofDevice := slices.DeleteFunc(c.candidates(), func(k Candidate) bool { return k.Platform != c.device.Platform() })
	return strings.ReplaceAll(strings.TrimSpace(listCandidates(ofDevice)+c.unlinkedHint()), "\n ", ";")
}

func (c *Call) errNoKernel() error {
	wanted := "no kernel"
	if c.hasKernel {
		wanted = fmt.Sprintf("no kernel named %q", c.kernelName)
	}
	return c.failed(errs.Newf(errs.ErrNoKernel, "%s takes %s on %s:%s", wanted, c.signature(), c.device, c.candidateList()))
}

// candidates judges the kernels again, after chooseKernel, this time saying why.
func (c *Call) candidates() []Candidate {
	devices := []*machine.Device{c.device}
	if c.device != host && (c.kernel == nil || c.fallsBack()) {
		devices = append(devices, host)
	}
	var all []Candidate
	for _, d := range devices {
		for _, k := range c.registry().kernelsOf(c.op) {
			if k.platform != d.Platform() {
				continue
			}
			candidate := Candidate{Name: k.name, Platform: k.platform, Priority: k.priority, Reason: c.objection(k, d)}
			if candidate.Reason == "" {
				candidate.Eligible, candidate.BytesMoved = true, c.bytesMoved(k, d.Stream())
				candidate.Reason = c.verdict(k, d, candidate.BytesMoved)
			}
			all = append(all, candidate)
		}
	}
	return all
}

// objection says why a kernel of a device cannot run the call, or returns "".
func (c *Call) objection(k *kernel, d *machine.Device) string {
	if missing := k.missingFeatures(d); len(missing) > 0 {
		return fmt.Sprintf("needs %s, which %s lacks", strings.Join(missing, ", "), d)
	}
	if i := c.mismatchedVariable(k); i >= 0 {
		if p := c.op.promotion; c.op.variables[i].name == p.From && k.unpromoted.Has(c.types[i]) {
			return fmt.Sprintf("does not name %s in its Types, so it cannot give %v from %v", p.To, p.DType(c.types[i]), c.types[i])
		}
		return fmt.Sprintf("takes %s in %v, not %v", c.op.variables[i].name, k.types[i], c.types[i])
	}
	if c.hasKernel && k.name != c.kernelName {
		return fmt.Sprintf("the call asks for %q", c.kernelName)
	}
	if k.accepts != nil {
		if reason := c.declined(k, d); reason != nil {
			return "declines: " + reason.Error()
		}
	}
	return ""
}

// verdict says why an eligible kernel won or lost.
func (c *Call) verdict(k *kernel, d *machine.Device, moved int) string {
	winner := c.kernel
	switch {
	case k == winner:
		return fmt.Sprintf("wins, moving %d bytes", moved)
	case winner == nil || winner.platform != k.platform:
		return "was registered during the call"
	}
	switch least := c.bytesMoved(winner, d.Stream()); {
	case moved > least:
		return fmt.Sprintf("would move %d bytes, against %d", moved, least)
	case k.priority < winner.priority:
		return "has a lower priority than " + winner.name
	}
	return "ties with " + winner.name + ", which is first by name"
}
