package v8

// HeapName implements vm.Collector.
func (Runtime) HeapName() string { return "V8" }
