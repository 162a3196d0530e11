package wgmma

import "math"

// The figures in this file were fitted to timings of about a thousand plans on an H200. Times are in microseconds.

// time estimates a plan that gives a compute unit so many tiles on average, each of so many steps.
func (m *Menu) time(p *Plan, s *Shape, tiles float64, steps, units int) float64 {
	const unitBytesInTime = 32e3
	bytes := float64(s.Rows)*float64(s.K)*m.ABytes + float64(s.Columns)*float64(s.K+s.Rows)*halfBytes
	memory := float64(s.batches()) * bytes / (unitBytesInTime * float64(units))
	work, overhead := m.work(p, s, tiles, steps), p.overhead()
	if m.Streams {
		const lateStart, halfIdle = 1.5, 2
		memory = max(memory, p.streaming(s, tiles, steps))
		if !p.startsEarly(tiles) {
			overhead += lateStart
		}
		if s.Rows <= min(32, s.Columns/2) || max(s.Columns, 16) <= p.Width/2 { // a few lines are best as a narrow tile's columns
			overhead += halfIdle
		}
	}
	return overhead + max(work, memory) + min(work, memory)/8
}

// startsEarly reports whether the groups fit on the device beside as many of the kernel before.
func (t *Tile) startsEarly(tiles float64) bool { return 2*tiles <= float64(t.Resident) }

// area is 1 for the largest tile.
func (t *Tile) area() float64 { return float64(t.Height*t.Width) / (128 * 256) }

// work returns the time for which a compute unit is busy, if memory keeps up.
func (m *Menu) work(p *Plan, s *Shape, tiles float64, steps int) float64 {
	const products, sharedLine, issue, latency = 0.64, 0.000124, 0.167, 1.16
	most, line := math.Ceil(tiles), 0.00103
	if m.Streams && p.area() > 0.25 {
		line = 0.0013 // as measured on an H100, where tiles of a middle size lose more
	}
	rows, columns := float64(min(p.Height, s.Rows))*m.ABytes/halfBytes, float64(min(p.Width, s.Columns))
	step := max(products*p.area(), line*(rows+columns), max(issue, latency/float64(p.Stages))/min(most, float64(p.Resident)))
	if decoding := m.Decoding * float64(p.Height/64); decoding > 0 {
		step = max(step, decoding) + min(step, decoding)/4
	}
	step += sharedLine * (rows + columns/float64(p.Down)) // the cache serves the other units too

	// Power limits the clock, so units that idle give back part of their time.
	return (0.8*most + 0.2*tiles) * (float64(steps)*step + 1.25*p.area() + 0.65)
}

// streaming returns the time that the busiest GPC takes to read its part of the larger factor: a GPC has only its share of
// the memory's speed. Groups that start early spread evenly, and others fill the first GPCs to be free.
func (p *Plan) streaming(s *Shape, tiles float64, steps int) float64 {
	const line, sharedPart, leastLoad = 0.0032, 0.65, 0.6 // the last is for the limit of one compute unit
	lines, shared := float64(min(p.Height, s.Rows)), s.Columns > p.Width
	if s.Columns > s.Rows {
		lines, shared = float64(min(p.Width, s.Columns))/float64(p.Down), s.Rows > p.Height*p.Down
	}
	if shared {
		lines *= sharedPart
	}
	if !p.startsEarly(tiles) {
		tiles = math.Ceil(tiles)
	}
	return max(tiles, leastLoad) * float64(steps) * lines * line
}

// overhead returns the time that it takes to start a kernel, and to join its splits.
func (p *Plan) overhead() float64 {
	switch {
	case p.Splits > 1:
		return 3 + p.area()*(1+1.9*float64(p.Splits))
	case p.Down > 1:
		return 2.9
	}
	return 2
}
