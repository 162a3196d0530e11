package dispatch

import (
	"cmp"
	"maps"
	"slices"
)

// OpInfo describes an op and the kernels that are registered for it.
type OpInfo struct {
	Name            string
	Inputs, Outputs []Argument
	Types           Types
	Attributes      []AttributeInfo
	Kernels         []KernelInfo // by falling priority
}

// AttributeInfo describes an attribute.
type AttributeInfo struct {
	Name     string
	Type     string // in Go, such as "[]int"
	Optional bool
}

// KernelInfo describes a kernel. Its fields are those of [Kernel], with every type variable in Types.
type KernelInfo struct {
	Name, Platform string
	Priority       int
	Types          Types
	HostMemory     []string
	Features       []string
	Strided        bool
}

// Ops describes every op, in order of name, with its kernels in the global registry.
func Ops() []OpInfo { return global.Ops() }

// Ops describes every op, in order of name, with its kernels in r.
func (r *Registry) Ops() []OpInfo {
	defined.RLock()
	all := slices.SortedFunc(maps.Values(defined.byName), func(a, b *op) int { return cmp.Compare(a.name, b.name) })
	defined.RUnlock()
	infos := make([]OpInfo, len(all))
	for i, o := range all {
		infos[i] = o.info(r.kernelsOf(o))
	}
	return infos
}

func (o *op) info(kernels []*kernel) OpInfo {
	info := OpInfo{Name: o.name, Types: Types{}}
	for _, a := range o.inputs {
		info.Inputs = append(info.Inputs, a.Argument)
	}
	for _, a := range o.outputs {
		info.Outputs = append(info.Outputs, a.Argument)
	}
	for _, v := range o.variables {
		info.Types[v.name] = v.allowed
	}
	for _, a := range o.attributes {
		info.Attributes = append(info.Attributes, AttributeInfo{a.name, attributeKinds[a.kind].goType.String(), a.optional})
	}
	for _, k := range kernels {
		types := Types{}
		for i, v := range o.variables {
			types[v.name] = k.types[i]
		}
		info.Kernels = append(info.Kernels, KernelInfo{
			Name: k.name, Platform: k.platform, Priority: k.priority, Types: types,
			HostMemory: append(k.hostInputs.names(o.inputs), k.hostOutputs.names(o.outputs)...),
			Features:   slices.Clone(k.features), Strided: k.strided,
		})
	}
	return info
}

// serves reports whether any op has a kernel for a platform.
func (r *Registry) serves(platform string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, kernels := range r.kernels {
		if slices.ContainsFunc(kernels, func(k *kernel) bool { return k.platform == platform }) {
			return true
		}
	}
	return false
}
