// Package ptrace halts a Linux process, or one of its threads, for a moment, without its noticing.
//
// The process must survive whatever happens to us. So no signal is ever sent to it, and no stop is
// ever collected with wait: a signal that a thread was about to take then stays with the thread,
// and the kernel delivers it if we die.
//
// Stopping a thread ends some system calls, such as epoll_wait, with EINTR. A thread that sleeps in
// one is read where it is. If that does not give its stack, it is stopped, and the call is restarted
// where that lengthens no timeout.
package ptrace
