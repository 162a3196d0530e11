package fused

import "github.com/tenon/tenon/tensor"

// A Window is a call of Conv2D, plain or fused, or of a pool.
type Window struct {
	DType         tensor.DType
	Input, Output [4]int // NCHW
	Weight        [4]int // zeros for a pool
}

// ChannelsLast is how a kernel tells plans what it gains when the channels of its images are innermost in memory.
// The kernel must still take every mixture of layouts, since a plan changes only its own temporaries.
type ChannelsLast struct {
	// Gain estimates the time that the layout saves a call, which is negative if it costs time. Its unit is the time to
	// transpose one element. A chain of calls gets the layout if their gains add up to more than 0.
	Gain func(w Window) float64

	// Weights asks for a copy of constant weights that has its channels last too. A plan makes it if it has room.
	Weights bool
}

var channelsLast = map[string]ChannelsLast{}

// PreferChannelsLast is called from an init function, with the name of a kernel of Conv2D or of the pools.
// A plan asks the kernel that a call would get with its channels last. It leaves alone a chain in which one has not answered.
func PreferChannelsLast(kernel string, c ChannelsLast) { channelsLast[kernel] = c }

// ChannelsLastOf returns what a kernel has said. Gain is nil if it has not.
func ChannelsLastOf(kernel string) ChannelsLast { return channelsLast[kernel] }
