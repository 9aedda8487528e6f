package golang

// HeapName implements vm.Collector.
func (Runtime) HeapName() string { return "Go" }
