// Package bench holds Tenon's benchmarks. It exports nothing.
//
//	go test ./bench -run '^$' -bench 'Workloads/cpu/slice' -cpu 1,2
//	go test ./bench -run '^$' -bench 'Workloads/cuda' -workloads irregular
//	go test ./bench -run '^$' -bench 'Overhead|Service' -cpu 1,2
//	go test ./bench -run '^$' -bench 'Plans/cpu|PlanNew' -cpu 1,2
//
// BenchmarkWorkloads times each row of a list as device/group/name. The list "standard" is workloads.jsonl;
// "irregular" has less round shapes of the same kinds. A GPU runs the rows marked gpu, and any other device
// those marked cpu. GB/s counts the bytes that the op has to read and write, and GFLOP/s the
// multiplications and additions in its products.
//
// The script compare.py times the same rows against PyTorch, NumPy, the Go libraries in the module gopeers,
// and the machine's limits. publish.py makes the manual's tables from the runs saved in results.
// plan_peers.py, models.py and decoder.py compare plans, the example models and the decoder with their peers.
// The command cliffs sweeps the shapes between the rows.
package bench
