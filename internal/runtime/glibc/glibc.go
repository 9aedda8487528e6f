// Package glibc reads the locks of the GNU C library, from version 2.25 on.
//
// A futex is only a word, so the waiter's stack says what it is a part of. The layouts of the locks are
// fixed by their static initializers. A stripped library still exports the functions that a program
// calls, and their jumps lead to the ones that it does not export.
package glibc

import (
	"slices"

	"github.com/truestack-dev/truestack/internal/runtime/vm"
	"github.com/truestack-dev/truestack/internal/symbols/symtab"
)

// Library is the vm.Library of glibc.
type Library struct{}

// An operation is what a program has asked for.
type operation int

const (
	lockMutex operation = iota
	lockForReading
	lockForWriting
	join
	awaitCondition
	awaitSemaphore
)

var operations = map[string]operation{
	"pthread_mutex_lock": lockMutex, "pthread_mutex_timedlock": lockMutex, "pthread_mutex_clocklock": lockMutex,
	"pthread_rwlock_rdlock": lockForReading, "pthread_rwlock_timedrdlock": lockForReading, "pthread_rwlock_clockrdlock": lockForReading,
	"pthread_rwlock_wrlock": lockForWriting, "pthread_rwlock_timedwrlock": lockForWriting, "pthread_rwlock_clockwrlock": lockForWriting,
	"pthread_join": join, "pthread_timedjoin_np": join, "pthread_clockjoin_np": join,
	"pthread_cond_wait": awaitCondition, "pthread_cond_timedwait": awaitCondition, "pthread_cond_clockwait": awaitCondition,
	"sem_wait": awaitSemaphore, "sem_timedwait": awaitSemaphore, "sem_clockwait": awaitSemaphore,
}

type function struct {
	vm.Span
	operation operation
}

// A build is one file that holds the library. Addresses are the file's own.
type build struct {
	layout
	functions []function
}

// Load implements vm.Library.
func (Library) Load(file vm.File) vm.FutexLocks {
	if !hasABITag(file) {
		return nil
	}
	b := &build{layout: layoutOf(file)}
	native := vm.NewNative(file)
	for name, span := range native.Functions() {
		if operation, ok := operations[string(name)]; ok {
			b.add(native, function{span, operation})
		}
	}
	return b
}

// hasABITag tells glibc, and a program that is linked with it, from musl, whose locks have the same names.
func hasABITag(file vm.File) bool {
	const abiTag = 1
	for note := range file.ELF.Notes() {
		if note.Owner == "GNU" && note.Type == abiTag {
			return true
		}
	}
	return false
}

// add also adds the functions that take the place of one on the stack, by a tail call.
func (b *build) add(native *vm.Native, f function) {
	const mostFunctions = 256
	if _, known := b.operationAt(f.Start); known || len(b.functions) == mostFunctions {
		return
	}
	b.functions = append(b.functions, f)
	var targets []uint64
	for _, inst := range native.Instructions(f.Span) {
		isJump := inst.Flow.IsJump()
		if isJump && !inst.Indirect && !f.Contains(inst.Target) && !symtab.InStubs(native.ELF, inst.Target) {
			targets = append(targets, inst.Target)
		}
	}
	for _, target := range targets {
		for _, span := range native.Around(target) {
			b.add(native, function{span, f.operation})
		}
	}
}

func (b *build) operationAt(addr uint64) (operation, bool) {
	i := slices.IndexFunc(b.functions, func(f function) bool { return f.Contains(addr) })
	if i < 0 {
		return 0, false
	}
	return b.functions[i].operation, true
}

// LockOf implements vm.FutexLocks.
func (b *build) LockOf(futex *vm.Futex, frames []uint64, threads *vm.Threads) (vm.Lock, bool) {
	for _, addr := range frames {
		if operation, ok := b.operationAt(addr); ok {
			return b.lockOf(operation, futex, threads)
		}
	}
	return vm.Lock{}, false
}
