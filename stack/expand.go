package stack

// Symbolize names every location of the trace and expands inlined calls.
func (t Trace) Symbolize() Stack {
	frames := make([]Frame, 0, len(t.Locations))
	for i := range t.Locations {
		l := &t.Locations[i]
		frames = l.AppendFrames(frames, l.Symbols())
	}
	return Stack{Frames: frames, End: t.End}
}

// Symbols asks the location's module for its names.
func (l *Location) Symbols() []Symbol {
	if l.Module == nil || l.Module.Symbols == nil {
		return nil
	}
	return l.Module.Symbols.Symbols(l.ModulePC().Lookup(), l.Token)
}

// AppendFrames appends one logical frame for each of the location's symbols, or a single unnamed
// frame if it has none.
func (l *Location) AppendFrames(frames []Frame, symbols []Symbol) []Frame {
	if len(symbols) == 0 {
		return append(frames, Frame{Location: *l, Guessed: l.Via == ViaGuess})
	}
	for i, symbol := range symbols {
		frame := Frame{Location: *l, Symbol: symbol, Inlined: i < len(symbols)-1, Guessed: i == 0 && l.Via == ViaGuess}
		if i > 0 { // these describe the step from the callee
			frame.LostTailCalls = false
			frame.Async = false
			frame.AsyncEnd = 0
		}
		if symbol.Wrapper {
			frame.Kind = KindTrampoline
		}
		frames = append(frames, frame)
	}
	return frames
}
