// Package clock reads the clock that samples and records of mappings carry: CLOCK_MONOTONIC.
package clock
