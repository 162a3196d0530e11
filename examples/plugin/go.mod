module example.com/plugin

go 1.26.0

require github.com/tenon/tenon v0.0.0

require (
	github.com/ebitengine/purego v0.11.3 // indirect
	github.com/klauspost/cpuid/v2 v2.4.2 // indirect
	golang.org/x/exp v0.0.0-20260908205506-85c1c2202aba // indirect
	golang.org/x/sys v0.51.0 // indirect
	gonum.org/v1/gonum v0.18.0 // indirect
)

replace github.com/tenon/tenon => ../..
