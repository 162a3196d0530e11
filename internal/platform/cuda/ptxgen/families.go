package main

// Importing a family of kernels declares its modules.
import (
	_ "github.com/tenon/tenon/internal/gpu/attention"
	_ "github.com/tenon/tenon/internal/gpu/conv"
	_ "github.com/tenon/tenon/internal/gpu/elementwise"
	_ "github.com/tenon/tenon/internal/gpu/gemm"
	_ "github.com/tenon/tenon/internal/gpu/quant"
	_ "github.com/tenon/tenon/internal/gpu/random"
	_ "github.com/tenon/tenon/internal/gpu/reduce"
	_ "github.com/tenon/tenon/internal/gpu/rope"
	_ "github.com/tenon/tenon/internal/testkit/gputest"
)
