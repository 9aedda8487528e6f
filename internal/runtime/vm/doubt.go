package vm

// A Doubt is a warning that names may be wrong, and not just missing. A recording saves it with its profile.
type Doubt string

func (d Doubt) Error() string { return string(d) }
