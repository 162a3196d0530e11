module example.com/plugin

go 1.26.0

require github.com/tenon/tenon v0.0.0

require (
	github.com/KimMachineGun/automemlimit v1.0.2 // indirect
	github.com/ebitengine/purego v0.11.3 // indirect
	github.com/klauspost/cpuid/v2 v2.4.2 // indirect
	github.com/pbnjay/memory v0.0.0-20210728143218-7b4eea64cf58 // indirect
	golang.org/x/exp v0.0.0-20260908205506-85c1c2202aba // indirect
	golang.org/x/sys v0.51.0 // indirect
	gonum.org/v1/gonum v0.18.0 // indirect
)

replace github.com/tenon/tenon => ../..
