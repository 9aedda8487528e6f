package runtimes_test

import (
	"testing"

	"github.com/truestack-dev/truestack/internal/profile/profiletest"
	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestHotChainsWhenSeveralCoresWalk(t *testing.T) {
	java := append(testprog.JVM(t, testprog.Need(t, "java")), "-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints", "Chain", "600")
	node := []string{testprog.Need(t, "node"), script("chain.js"), "600"}
	stacks := testprog.Folded{}
	for _, path := range testprog.RecordCrowd(t, testprog.Scaled(50_000, 300_000), java, node) {
		for folded, count := range foldByThread(profiletest.Open(t, path)) {
			stacks[folded] += count
		}
	}
	stacks.With("Chain.leaf").Exact().WantShare(t, "Chain.main;Chain.spin;Chain.outer;Chain.middle;Chain.inner;Chain.leaf", 1)
	stacks.With("leaf").Exact().WantShare(t, "Module._compile;(anonymous);main;outer;middle;leaf", 1)
	stacks.With("Chain.main").WantShare(t, "Chain.leaf", 0.5)
	stacks.With("main;outer").WantShare(t, "leaf", 0.5)
}
