package hotspot

// HeapName implements vm.Collector.
func (Runtime) HeapName() string { return "the JVM" }
