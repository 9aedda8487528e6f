// A small JIT for x86-64 that announces its code in one of the three common ways.
//
//     jit MODE SCRIPT SECONDS
//
// MODE is none, jitdump, buffered (a jitdump that is flushed at exit), perfmap or gdb.
// SCRIPT is one of:
//     chain   main calls outer, middle and inner, of which only middle has a frame pointer
//     churn   run_a and run_b put jit_a and jit_b at one address in turn; run_moved moves jit_a
//     twins   the same, with equal instructions and no moves
//     wait    as chain, but inner calls back to print a line and wait for ever
//     tables  main calls twisted, whose frame only its unwind record can describe
#define _GNU_SOURCE
#include <elf.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noclone))

typedef void (*code_t)(void (*callback)(void));
static const char *mode;
static FILE *out;
static uint8_t *arena, *next;

static int is(const char *a, const char *b) { return strcmp(a, b) == 0; }

static uint64_t now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1000000000ull + t.tv_nsec;
}

static void put32(uint32_t value) { fwrite(&value, 4, 1, out); }
static void put64(uint64_t value) { fwrite(&value, 8, 1, out); }

static void begin_record(uint32_t id, size_t size) {
    put32(id), put32(16 + size), put64(now());
}

static int dumping(void) { return is(mode, "jitdump") || is(mode, "buffered"); }

static void flush(void) {
    if (out && !is(mode, "buffered")) fflush(out);
}

static void open_output(void) {
    char path[64];
    if (is(mode, "perfmap")) {
        sprintf(path, "/tmp/perf-%d.map", getpid());
        out = fopen(path, "w");
    } else if (dumping()) {
        static char buffer[1 << 20];
        sprintf(path, "jit-%d.dump", getpid());
        out = fopen(path, "w+");
        setvbuf(out, buffer, _IOFBF, sizeof buffer);
        mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(out), 0);
        put32(0x4a695444), put32(1), put32(40), put32(EM_X86_64), put32(0), put32(getpid()), put64(now()), put64(0);
    }
}

struct jit_code_entry {
    struct jit_code_entry *next, *prev;
    const void *symfile;
    uint64_t size;
};
struct {
    uint32_t version, action;
    struct jit_code_entry *relevant, *first;
} __jit_debug_descriptor = {1};

// The object has a symbol and nothing else, and replaces the one for the same address.
static void list_object(const char *name, uint8_t *code, size_t size) {
    struct object {
        struct jit_code_entry entry;
        Elf64_Ehdr header;
        Elf64_Shdr sections[4];
        Elf64_Sym symbols[2];
        char names[32];
    } *o = (struct object *)__jit_debug_descriptor.first;
    if (o && o->sections[1].sh_addr == (uint64_t)code) {
        __jit_debug_descriptor.first = o->entry.next;
        if (o->entry.next) o->entry.next->prev = NULL;
        free(o);
    }
#define AT(field) (offsetof(struct object, field) - offsetof(struct object, header))
    o = malloc(sizeof *o);
    *o = (struct object){
        .entry = {__jit_debug_descriptor.first, NULL, &o->header, sizeof *o - sizeof o->entry},
        .header = {{0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, 1}, ET_REL, EM_X86_64, 1, .e_shoff = AT(sections),
                   .e_shentsize = sizeof(Elf64_Shdr), .e_shnum = 4, .e_shstrndx = 3},
        .sections = {{0},
                     {0, SHT_NOBITS, SHF_ALLOC | SHF_EXECINSTR, (uint64_t)code, 0, size},
                     {0, SHT_SYMTAB, 0, 0, AT(symbols), sizeof o->symbols, 3, 1, 8, sizeof(Elf64_Sym)},
                     {0, SHT_STRTAB, 0, 0, AT(names), sizeof o->names}},
        .symbols = {{0}, {1, ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), 0, 1, 0, size}},
    };
    strcpy(o->names + 1, name);
    if (o->entry.next) o->entry.next->prev = &o->entry;
    __jit_debug_descriptor.action = 1;
    __jit_debug_descriptor.relevant = __jit_debug_descriptor.first = &o->entry;
}

// The first byte is on the given line of script.toy, and the rest on the next.
static code_t announce(const char *name, uint8_t *code, int line) {
    size_t size = next - code;
    if (is(mode, "perfmap")) {
        fprintf(out, "%lx %zx %s\n", (unsigned long)code, size, name);
    } else if (is(mode, "gdb")) {
        list_object(name, code, size);
    } else if (dumping()) {
        static uint64_t index;
        begin_record(2, 16 + 16 + sizeof "script.toy" + 16 + 2);
        put64((uint64_t)code), put64(2);
        put64((uint64_t)code), put32(line), put32(0), fwrite("script.toy", sizeof "script.toy", 1, out);
        put64((uint64_t)code + 1), put32(line + 1), put32(0), fwrite("\xff", 2, 1, out);
        begin_record(0, 40 + strlen(name) + 1 + size);
        put32(getpid()), put32(getpid()), put64((uint64_t)code), put64((uint64_t)code), put64(size), put64(index++);
        fwrite(name, strlen(name) + 1, 1, out), fwrite(code, size, 1, out);
    }
    flush();
    return (code_t)code;
}

#define EMIT(...) (next = mempcpy(next, (uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__})))

static void emit_call(code_t target) {
    int32_t distance = (uint8_t *)target - (next + 5);
    EMIT(0xe8);
    next = mempcpy(next, &distance, 4);
}

static void emit_loop(void) { EMIT(0xb9, 3, 0, 0, 0, 0xff, 0xc9, 0x75, 0xfc); } // mov ecx, 3; dec ecx; jnz

// Frames are built and taken down so often that many samples find one half done.
static code_t compile_chain(void) {
    uint8_t *code = next;
    EMIT(0x41, 0x54); // push r12
    emit_loop();
    EMIT(0x48, 0x85, 0xff, 0x74, 2, 0xff, 0xd7, 0x41, 0x5c, 0xc3); // test rdi, rdi; jz; call rdi; pop r12; ret
    code_t inner = announce("inner", code, 30);

    code = next;
    EMIT(0x55, 0x48, 0x89, 0xe5); // push rbp; mov rbp, rsp
    emit_call(inner);
    EMIT(0x5d, 0xc3); // pop rbp; ret
    code_t middle = announce("middle", code, 20);

    code = next;
    EMIT(0x53, 0x55, 0x48, 0x83, 0xec, 24, 0x31, 0xed); // push rbx; push rbp; sub rsp, 24; xor ebp, ebp
    emit_call(middle);
    EMIT(0x48, 0x83, 0xc4, 24, 0x5d, 0x5b, 0xc3); // add rsp, 24; pop rbp; pop rbx; ret
    return announce("outer", code, 10);
}

// It moves the stack pointer by a product, which no analysis of ours follows.
static code_t compile_twisted(void) {
    uint8_t *code = next;
    EMIT(0xb8, 4, 0, 0, 0, 0x6b, 0xc0, 6, 0x48, 0x29, 0xc4); // mov eax, 4; imul eax, eax, 6; sub rsp, rax
    emit_loop();
    EMIT(0x6b, 0xc0, 1, 0x48, 0x01, 0xc4, 0xc3); // imul eax, eax, 1; add rsp, rax; ret
    const uint8_t table[] = {
        20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1, 0, 0, // CIE
        20, 0, 0, 0, 28, 0, 0, 0, -64, -1, -1, -1, 27, 0, 0, 0, 0, 0x40 + 11, 0x0e, 32, 0x40 + 15, 0x0e, 8, 0, // FDE
    };
    if (dumping()) {
        begin_record(4, 24 + sizeof table);
        put64(sizeof table), put64(0), put64(0), fwrite(table, sizeof table, 1, out);
    }
    return announce("twisted", code, 40);
}

// The two have the same size, and frames of different sizes.
static code_t compile_at_start(const char *name, uint8_t frame) {
    next = arena;
    EMIT(0x48, 0x83, 0xec, frame, 0xb9, frame, 0x10, 0, 0, 0xff, 0xc9, 0x75, 0xfc, 0x48, 0x83, 0xc4, frame, 0xc3);
    return announce(name, arena, 50);
}

static inline __attribute__((always_inline)) void run_for(code_t code, double seconds) {
    for (uint64_t end = now() + seconds * 1e9; now() < end;)
        for (int i = 0; i < 200; i++) code(NULL);
}

static const double turn = 0.15;
KEEP static void run_a(void) { run_for(compile_at_start("jit_a", 8), turn); }
KEEP static void run_b(uint8_t frame) { run_for(compile_at_start("jit_b", frame), turn); }

// Each round has its own place. Equal code that is announced late at one address stays unnamed.
KEEP static void run_moved(void) {
    static unsigned round;
    uint8_t *to = arena + 256 + 32 * (round++ % 100);
    size_t size = next - arena;
    memcpy(to, arena, size);
    begin_record(1, 48);
    put32(getpid()), put32(getpid()), put64((uint64_t)to), put64((uint64_t)arena), put64((uint64_t)to), put64(size), put64(0);
    flush();
    run_for((code_t)to, turn);
}

KEEP static void wait_for_ever(void) {
    puts("ready");
    fflush(stdout);
    for (;;) pause();
}

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    const char *script = argv[2];
    double seconds = atof(argv[3]);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    mode = argv[1];
    next = arena = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    open_output();
    if (!is(script, "wait")) dprintf(STDOUT_FILENO, "%d\n", getpid());
    if (is(script, "chain")) run_for(compile_chain(), seconds);
    if (is(script, "tables")) run_for(compile_twisted(), seconds);
    if (is(script, "wait")) compile_chain()(wait_for_ever);
    for (uint64_t end = now() + seconds * 1e9; is(script, "churn") && now() < end;) {
        run_a();
        if (dumping()) run_moved();
        run_b(40);
    }
    for (uint64_t end = now() + seconds * 1e9; is(script, "twins") && now() < end;) {
        run_a();
        run_b(8);
    }
    return 0;
}
