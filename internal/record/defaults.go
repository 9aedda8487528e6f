package record

// What the command and the library take where the user has made no choice.
const (
	DefaultHz           = 999
	DefaultMemoryBudget = 1 << 30
)

// MaxHz is the highest rate of sampling.
const MaxHz = 100_000
