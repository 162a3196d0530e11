package conv

import (
	"github.com/tenon/tenon/internal/core/numeric"
	simd "github.com/tenon/tenon/internal/simd/conv"
)

// A clustering is the outputs of a band, sorted by which of their taps lie inside the image.
type clustering struct {
	clusters   []simd.Cluster
	runs       [2][]simd.Run // for a whole piece, and for the last
	runsInBand int           // that all the clusters take for one piece
}

func (c *clustering) arrange(p *panelPlan, b band) {
	c.clusters, c.runs[0], c.runs[1] = c.clusters[:0], c.runs[0][:0], c.runs[1][:0]
	c.runsInBand = 0
	for down, rowTaps := range p.rows.zones(b.down) {
		for across, columnTaps := range p.columns.zones(span{0, p.columns.outputs}) {
			clusters, runs := len(c.clusters), len(c.runs[0])
			c.addClusters(p, b, down, across, runs)
			for i, channels := range p.pieceSizes() {
				c.runs[i] = p.appendRuns(c.runs[i], channels, rowTaps, columnTaps)
			}
			c.runsInBand += (len(c.clusters) - clusters) * (len(c.runs[0]) - runs - 1)
		}
	}
	c.clusters = append(c.clusters, simd.Cluster{})
}

// appendRuns appends the runs of a rectangle of taps, for a piece of some channels.
func (p *panelPlan) appendRuns(runs []simd.Run, channels int, down, across span) []simd.Run {
	pixelBytes, taps := channels*p.laneSize, 1
	if p.columns.dilation == 1 {
		taps = across.count
	}
	for y := down.first; y < down.first+down.count; y++ {
		for x := across.first; x < across.first+across.count; x += taps {
			pixel, tap := y*p.rows.dilation*p.columns.pixels+x*p.columns.dilation, y*p.Kernel[1]+x
			runs = append(runs, simd.Run{Pixels: pixel * pixelBytes, Weights: tap * pixelBytes * p.width, Bytes: taps * pixelBytes})
		}
	}
	return append(runs, simd.Run{})
}

// addClusters divides a rectangle of each of the band's images evenly among clusters, since small ones are slow.
func (c *clustering) addClusters(p *panelPlan, b band, down, across span, firstRun int) {
	left := b.batch.count * down.count * across.count
	parts := numeric.CeilDiv(left, p.cluster)
	size, larger := left/parts, left%parts
	cluster := simd.Cluster{FirstRun: firstRun}
	for image := range b.batch.count {
		for y := down.first; y < down.first+down.count; y++ {
			corner := (image*b.seen.count+y*p.rows.stride-p.rows.pad-b.seen.first)*p.columns.pixels - p.columns.pad
			output := (image*b.down.count + y - b.down.first) * p.columns.outputs
			for x := across.first; x < across.first+across.count; x++ {
				cluster.Corners[cluster.Size], cluster.Outputs[cluster.Size] = corner+x*p.columns.stride, output+x
				if cluster.Size++; cluster.Size > size || cluster.Size == size && larger <= 0 {
					c.clusters = append(c.clusters, cluster)
					cluster.Size, larger = 0, larger-1
				}
			}
		}
	}
}
