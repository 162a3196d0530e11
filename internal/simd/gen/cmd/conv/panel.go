package main

import (
	"fmt"

	"github.com/tenon/tenon/internal/simd/gen/vec"
)

// These are the fields of conv.Panel, Cluster, Prefetch and Run. An array's later elements have no names.
var (
	panelFields    = []string{"Sums", "Source", "PixelBytes", "Weights", "Clusters", "Runs", "Start", "ReLU", "Ahead"}
	clusterFields  = []string{"Size", "FirstRun", "Corners", "", "", "", "", "", "Outputs", "", "", "", "", ""}
	prefetchFields = []string{"First", "Bytes", "Rows", "Row"}
	runFields      = []string{"Pixels", "Weights", "Bytes"}
)

// panelVectors and largestCluster are as conv.PanelShape says.
const panelVectors = 4

var largestCluster = map[vec.Tier]int{vec.AVX2: 3, vec.AVX512: 6}

func panelRoutine(lane vec.Type) vec.Routine {
	return vec.Routine{
		Name: fmt.Sprint("panel", lane), Signature: "(panel unsafe.Pointer)", Fallback: fmt.Sprintf("panelFallback[%s]", goTypes[lane]), X86Only: true,
		Body: func(f *vec.Func) {
			e := panelEmitter{Func: f, lane: lane, panel: record{f, f.Arg("panel"), panelFields}}
			e.eachCluster()
		},
	}
}

// A panelEmitter keeps the totals of a cluster in registers.
type panelEmitter struct {
	*vec.Func
	lane  vec.Type
	panel record
}

func (e *panelEmitter) eachCluster() {
	e.Loop(func() vec.Cond {
		for size := largestCluster[e.Tier()]; size > 0; size-- {
			e.If(e.cluster().get("Size").Equal(vec.Imm(size)), func() { e.finish(e.sum(size)) })
		}
		e.panel.add("Clusters", vec.Imm(8*len(clusterFields)))
		return e.cluster().get("Size").Greater(vec.Imm(0))
	})
}

// cluster returns the current cluster. No register can be spared to keep it.
func (e *panelEmitter) cluster() record {
	return record{e.Func, e.panel.get("Clusters"), clusterFields}
}

func (e *panelEmitter) load(a vec.Addr) vec.Vec { return e.Load(e.lane, a, vec.Whole(e.Lanes(e.lane))) }

// sum returns the totals of the cluster's runs, by pixel.
func (e *panelEmitter) sum(size int) [][]vec.Vec {
	cluster, source, pixelBytes := e.cluster(), e.panel.get("Source"), e.panel.get("PixelBytes")
	d := kLoop{panelEmitter: e, totals: make([][]vec.Vec, size)}
	for i := range size {
		d.corners = append(d.corners, e.AddInt(e.MulInt(cluster.element("Corners", i), pixelBytes), source))
		for range panelVectors {
			d.totals[i] = append(d.totals[i], e.Var(e.Zero(e.lane)))
		}
	}
	run := record{e.Func, e.AddInt(e.MulInt(cluster.get("FirstRun"), vec.Imm(8*len(runFields))), e.panel.get("Runs")), runFields}
	d.left = run.get("Bytes")
	e.While(d.left.Greater(vec.Imm(0)), func() {
		d.take(run)
		e.Advance(vec.Imm(8*len(runFields)), run.base)
		e.SetInt(d.left, run.get("Bytes"))
	})
	return d.totals
}

// A kLoop emits the loops that add a run to a cluster's totals.
type kLoop struct {
	*panelEmitter
	totals            [][]vec.Vec
	corners           []vec.Int
	at, left, weights vec.Int // the first two are in bytes of pixels
}

// take emits the loops. Unrolled further, they are slower on a core that runs two threads.
func (d kLoop) take(run record) {
	prefetch := record{d.Func, d.panel.get("Ahead"), prefetchFields}
	line, end := prefetch.get("First"), prefetch.get("Bytes")
	d.If(end.Greater(vec.Imm(0)), func() { d.useRow(prefetch, line) })
	d.weights = d.AddInt(run.get("Weights"), d.panel.get("Weights"))
	d.at = run.get("Pixels")
	d.If(end.Greater(vec.Imm(0)), func() { d.takePrefetching(line, end) })
	d.loop(unroll, func() {})
	d.loop(1, func() {})
}

// useRow advances the prefetch list by one row.
func (d kLoop) useRow(prefetch record, row vec.Int) {
	d.StoreInt(prefetch.address("First"), d.AddInt(prefetch.get("Row"), row))
	prefetch.add("Rows", vec.Imm(-1))
	d.If(prefetch.get("Rows").Less(vec.Imm(1)), func() { d.panel.add("Ahead", vec.Imm(8*len(prefetchFields))) })
}

// takePrefetching asks for some bytes, a few lines at a time, since many at once would stall the core.
func (d kLoop) takePrefetching(line, end vec.Int) {
	d.Advance(line, end)
	prefetch := func(lines int) {
		for i := range lines {
			d.Prefetch(line.At(i * vec.CacheLine))
		}
		d.Advance(vec.Imm(lines*vec.CacheLine), line)
	}
	d.loop(unroll, func() { d.If(line.Less(end), func() { prefetch(2) }) })
	d.While(line.Less(end), func() { prefetch(1) })
}

// loop emits a loop that takes some steps in each iteration, after calling before.
func (d kLoop) loop(steps int, before func()) {
	size, row := d.lane.Size(), panelVectors*d.Bytes()
	d.Chunks(d.left, steps*size, func() {
		before()
		for k := range steps {
			d.AddOuter(d.totals,
				func(i int) vec.Vec { return d.Broadcast(d.lane, d.corners[i].At(k*size).Plus(d.at)) },
				func(j int) vec.Vec { return d.load(d.weights.At(k*row + j*d.Bytes())) })
		}
		d.Advance(vec.Imm(steps*size), d.at)
		d.Advance(vec.Imm(steps*row), d.weights)
	})
}

func (e *panelEmitter) finish(totals [][]vec.Vec) {
	cluster, first := e.cluster(), e.panel.get("Sums")
	sums, start := make([]vec.Int, len(totals)), e.panel.get("Start")
	for i := range totals {
		sums[i] = e.AddInt(e.MulInt(cluster.element("Outputs", i), vec.Imm(panelVectors*e.Bytes())), first)
	}
	each := func(do func(i, at int, total vec.Vec)) {
		for i := range totals {
			for j, total := range totals[i] {
				do(i, j*e.Bytes(), total)
			}
		}
	}
	e.IfElse(start.Equal(vec.Imm(0)),
		func() { each(func(i, at int, total vec.Vec) { e.Set(total, e.Add(total, e.load(sums[i].At(at)))) }) },
		func() { each(func(_, at int, total vec.Vec) { e.Set(total, e.Add(total, e.load(start.At(at)))) }) })
	e.If(e.panel.get("ReLU").Greater(vec.Imm(0)), func() {
		zero := e.Var(e.Zero(e.lane))
		each(func(_, _ int, total vec.Vec) { e.Set(total, e.AtLeast(total, zero)) })
	})
	each(func(i, at int, total vec.Vec) { e.Store(sums[i].At(at), vec.Whole(e.Lanes(e.lane)), total) })
}
