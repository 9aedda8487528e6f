// Package ptrace halts all threads of a Linux process for a moment, without its noticing.
//
// The process must survive whatever happens to us. So no signal is ever sent to it, and no stop is
// ever collected with wait: a signal that a thread was about to take then stays with the thread,
// and the kernel delivers it if we die.
package ptrace
