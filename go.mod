module github.com/tenon/tenon

go 1.26.0

require (
	github.com/KimMachineGun/automemlimit v1.0.2
	github.com/ebitengine/purego v0.11.3
	github.com/klauspost/cpuid/v2 v2.4.2
	github.com/urfave/cli/v3 v3.16.0
	golang.org/x/exp v0.0.0-20260908205506-85c1c2202aba
	golang.org/x/sys v0.51.0
	gonum.org/v1/gonum v0.18.0
)

require github.com/pbnjay/memory v0.0.0-20210728143218-7b4eea64cf58 // indirect
