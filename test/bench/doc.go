// Package bench holds the benchmarks of sledctl's speed targets, one for each. They time whole processes on a simulated
// host, and may use the product only through its command line and its ledger.
//
//	make bench
//	go test -timeout 0 -run '^$' -bench ColdBoot -benchtime 1x ./test/bench
//	go test -timeout 0 -run '^$' -bench 'NothingToDo/zones=100$' -benchtime 1x ./test/bench
//	test/openzfs/run.sh ./test/bench -test.run '^$' -test.bench CollectLeaks -test.benchtime 1x
//
// Each prints its medians, with the least and the most in brackets, and whether the target is met. A missed target does
// not fail the benchmark; a run that does the wrong thing does. Where sledctl has a rival, their runs alternate, and so
// does which goes first. Times under the gimlet latency model are a model's, and are labelled so. Memory and CPU are
// read from Linux's /proc.
//
//	SLEDCTL_BENCH_REPEATS=N     repeats, in place of each benchmark's own number; also the flag -repeats N
//	SLEDCTL_BENCH_JITTER=false  makes the baseline's pauses double exactly
package bench
