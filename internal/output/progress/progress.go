// Package progress keeps a status line at the foot of a terminal that another program also writes to.
package progress

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/term"
)

const (
	saveCursor    = "\x1b7"
	restoreCursor = "\x1b8"
	clearLine     = "\x1b[2K"
	// Down and up again: this scrolls only if the cursor is on the last row, and keeps its column.
	makeRoom = "\x1bD\x1bM"

	redrawInterval = 200 * time.Millisecond
)

// A Line takes the last row out of the scrolling region, so the other program's output neither
// overwrites it nor mixes with it.
type Line struct {
	out      *os.File // nil if it is no terminal
	drawnAt  time.Time
	rows     int  // of the terminal when the row was taken; 0 if it is not taken
	isInline bool // it was last drawn at the cursor
}

// New returns a line on out, which draws nothing unless that is a capable terminal.
func New(out *os.File) *Line {
	if !term.IsTerminal(int(out.Fd())) || os.Getenv("TERM") == "dumb" {
		out = nil
	}
	return &Line{out: out, drawnAt: time.Now()}
}

// Update shows ASCII text, unless the line was drawn a moment ago.
func (l *Line) Update(text func() string) {
	if l.out == nil || time.Since(l.drawnAt) < redrawInterval {
		return
	}
	l.drawnAt = time.Now()
	columns, rows, err := term.GetSize(int(l.out.Fd()))
	status := text()
	if err != nil || rows < 2 || columns < 2 {
		// A serial line does not know its size, so there is no last row to take.
		fmt.Fprintf(l.out, "\r%s%s\r", clearLine, status)
		l.rows = 0
		l.isInline = true
		return
	}
	l.isInline = false
	setUp := ""
	if rows != l.rows {
		l.rows, setUp = rows, fmt.Sprintf("%s%s\x1b[1;%dr%s", makeRoom, saveCursor, rows-1, restoreCursor)
	}
	fmt.Fprintf(l.out, "%s%s\x1b[%d;1H%s%s%s", setUp, saveCursor, rows, clearLine, status[:min(len(status), columns-1)], restoreCursor)
}

// Close removes the line and gives its row back.
func (l *Line) Close() {
	if l.isInline {
		fmt.Fprint(l.out, clearLine)
	} else if l.rows > 0 {
		fmt.Fprintf(l.out, "%s\x1b[r\x1b[%d;1H%s%s", saveCursor, l.rows, clearLine, restoreCursor)
	}
	l.rows = 0
	l.isInline = false
}

// A Func is told how far a recording has come.
type Func = func(elapsed time.Duration, samples, complete, lost uint64)
