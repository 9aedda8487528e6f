// Crashes, and saves what a walk needs into the current folder: crash.stack and crash.maps.
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <ucontext.h>
#include <unistd.h>

// crash.stack starts with this. The stack follows, from its pointer on.
struct header {
	char cpu[8];
	uint64_t pc, sp, count;
	uint64_t registers[32]; // by DWARF number
};

static struct header header_of(const mcontext_t *context)
{
#ifdef __aarch64__
	struct header header = {"arm64", context->pc, context->sp, 32};
	for (int i = 0; i < 31; i++)
		header.registers[i] = context->regs[i];
	header.registers[31] = context->sp;
#else
	static const int order[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP,
				    REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
	struct header header = {"x86-64", context->gregs[REG_RIP], context->gregs[REG_RSP], 16};
	for (int i = 0; i < 16; i++)
		header.registers[i] = context->gregs[order[i]];
#endif
	return header;
}

// It calls only what is safe in a handler, and unwinds nothing.
static void save(int signal, siginfo_t *info, void *context)
{
	struct header header = header_of(&((ucontext_t *)context)->uc_mcontext);
	int out = creat("crash.stack", 0600);
	ssize_t n = write(out, &header, sizeof header);
	// At the end of the stack, write fails where a copy would fault.
	for (uint64_t at = header.sp; n > 0 && at < header.sp + (1 << 20); at += n)
		n = write(out, (const void *)at, 4096 - at % 4096);

	char text[512];
	int in = open("/proc/self/maps", O_RDONLY);
	out = creat("crash.maps", 0600);
	do
		n = read(in, text, sizeof text);
	while (n > 0 && write(out, text, n) == n);
	_exit(128 + signal);
}

static inline int peek(const volatile int *token) { return *token; }

__attribute__((noinline)) int parse(const int *token) { return peek(token) + 1; }

__attribute__((noinline)) int serve(const int *token) { return 2 * parse(token); }

const int *volatile next_token;

int main(void)
{
	static char spare[1 << 16];
	sigaltstack(&(stack_t){.ss_sp = spare, .ss_size = sizeof spare}, 0);
	sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = save, .sa_flags = SA_SIGINFO | SA_ONSTACK}, 0);
	return serve(next_token) == 7;
}
