// Package e2e holds the tests that run the real sledctl binary on a simulated host. It has no code of its own: the
// harness and the checker are in test/testhost/rig.
//
// By default the crash sweep, the races, the model and the soak run a small seeded share. These variables widen it:
//
//	SLEDCTL_TORTURE=all   every case of the sweep, and longer races and models
//	SLEDCTL_TORTURE=N     about N cases of the sweep
//	SLEDCTL_SEED=N        another share
//	SLEDCTL_CASE=REGEXP   the sweep's cases whose names match
//	SLEDCTL_SOAK=N        N rounds of launch, stop and rm
package e2e
