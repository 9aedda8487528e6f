package wait

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/stack"
)

// Code is a function, as far as that tells whose it is.
type Code struct {
	Name, File string
	Module     *stack.Module
	Kind       stack.Kind
}

var (
	systemLibrary = regexp.MustCompile(`^(/usr)?/lib(32|64)?/.*\.so|/(libc|libpthread|libstdc\+\+|libc\+\+|libgcc_s|libgomp|libomp|ld-[\w-]+|` +
		`libjvm|libjava|libjli|libnio|libnet|libnode|libuv|libjemalloc|libtcmalloc\w*|libruby|libpython[\w.]*|libstd-\w+)[-.\d]*\.so|/lib-dynload/`)
	cLibrary       = regexp.MustCompile(`/(libc|ld-musl-\w+)\.so`)
	runtimeProgram = regexp.MustCompile(`^(python|ruby|php|php-fpm|node|java)[\d.]*t?$`)
	standardSource = regexp.MustCompile(`^(node:|<frozen |<internal:|/usr/include/|/rustc/)|/include/c\+\+/|` +
		`/lib(64)?/python[\d.]+t?/((asyncio|concurrent/futures|multiprocessing|http|urllib|logging)/)?\w+\.py$|/lib/ruby/[\d.]+/`)

	// A static program holds its libraries, which only their names tell apart.
	nativePrefixes = strings.Fields(`_ std:: core:: alloc:: <std:: <core:: <alloc:: pthread_ sem_ futex_ lll_ cnd_ mtx_ thrd_ epoll_
		tokio:: mio:: parking_lot rayon_core:: crossbeam operator`)
	nativeNames = strings.Fields(`start start_thread threadentry crosscall1 crosscall_amd64 clone clone3 libc_start_main_stage2 syscall sccp read readv pread pread64 write writev pwrite pwrite64
		open open64 openat close fsync fdatasync flock fcntl poll ppoll select pselect accept accept4 connect recv recvfrom recvmsg send sendto
		sendmsg sleep usleep nanosleep clock_nanosleep pause sigwait sigsuspend sigtimedwait wait wait4 waitpid waitid system sched_yield fread
		fgets fwrite fflush getline printf malloc calloc realloc reallocarray free memalign posix_memalign aligned_alloc valloc strdup strndup mmap mmap64 mremap`)
	goPrefixes = strings.Fields(`runtime. runtime/ sync. sync/ syscall. internal/ os. os/ net. net/ time. io. io/ bufio. bytes. context. crypto/
		database/sql encoding/ fmt. log. log/ reflect. testing. golang.org/x/sys/ golang.org/x/sync/`)
	javaPrefixes = strings.Fields(`java. javax. jdk. sun. com.sun.`)
)

// IsOwn reports whether the code is a program's own, and not that of the kernel, a system library, a
// language's runtime or its standard library.
func (c Code) IsOwn() bool {
	switch {
	case c.Module == nil || standardSource.MatchString(c.File):
		return false
	case c.Kind == stack.KindGo:
		return strings.Contains(c.Name, ".") && !startsWithAny(c.Name, goPrefixes)
	case c.Kind == stack.KindJIT || c.Kind == stack.KindInterpreted:
		return !startsWithAny(c.Name, javaPrefixes) && !marks.IsUnknown(c.Name)
	case c.Kind != stack.KindNative || strings.HasPrefix(c.Module.Path, "["):
		return false
	case systemLibrary.MatchString(c.Module.Path) || runtimeProgram.MatchString(path.Base(c.Module.Path)):
		return false
	}
	return !c.IsPlumbing()
}

// IsPlumbing reports whether the code is the kernel's or the C library's, which says nothing of why it was called.
func (c Code) IsPlumbing() bool {
	return c.Kind == stack.KindKernel || c.Module != nil && cLibrary.MatchString(c.Module.Path) ||
		c.Kind == stack.KindNative && (startsWithAny(c.Name, nativePrefixes) || slices.Contains(nativeNames, c.Name))
}

var (
	asksForWork = regexp.MustCompile(`^_*(pthread_cond_|cnd_(timed)?wait|accept4?$|libc_accept|epoll_p?wait)|condition_variable|Condvar::wait|Receiver<.*>::recv|` +
		`^(Queue\.get|SimpleQueue\.get|Condition\.wait|socket\.accept|(Thread::)?(Sized)?Queue#(pop|shift|deq)|runtime\.(chanrecv|selectgo)|sync\.\(\*Cond\)\.Wait)|` +
		`^java\..*(Queue\.(take|poll)|Deque\.take|ConditionObject\.await|Object\.wait|ServerSocket\.accept)`)
	takesLock = regexp.MustCompile(`(?i)(mutex|rwlock)\w*lock|lll_lock_wait|take_gil`)
)

// AsksForWork reports whether the function is one with which a pool's threads wait for their next job.
func (c Code) AsksForWork() bool { return asksForWork.MatchString(c.Name) }

// TakesLock reports whether the function waits for a lock that another thread holds.
func (c Code) TakesLock() bool { return c.Kind != stack.KindKernel && takesLock.MatchString(c.Name) }
