// SPDX-License-Identifier: MIT OR GPL-2.0-only
//
// The little of the kernel's interface that sample.c uses. The loader finds each field's real
// offset in the running kernel's BTF, so only the names have to be right.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long s64;
typedef _Bool bool;

#define true 1
#define false 0

#define SECTION(name) __attribute__((section(name), used))
#define INLINE static inline __attribute__((always_inline))
// The verifier checks a global function once, however often it is called.
#define CHECKED_ONCE __attribute__((noinline))

#define FIELD_EXISTS(field) __builtin_preserve_field_info(field, 2)

// A map's properties are given as the lengths of arrays. A hash map that a counter's program uses is
// allocated in full at the start: before Linux 6.1 it may use no other.
#define MAP_PROPERTY(name, value) int(*name)[value]

enum { MAP_TYPE_HASH = 1, MAP_TYPE_ARRAY = 2, MAP_TYPE_CGROUP_ARRAY = 8, MAP_TYPE_LRU_HASH = 9, MAP_TYPE_RINGBUF = 27 };
enum { RING_NO_WAKEUP = 1, RING_FORCE_WAKEUP = 2, RING_QUERY_UNREAD = 0, RING_QUERY_SIZE = 1, MAP_NO_PREALLOC = 1 };
enum { PF_IO_WORKER = 0x10, PF_FORKNOEXEC = 0x40, PF_KTHREAD = 0x200000, SIGNAL_GROUP_EXIT = 4 };

// As capture.UserState has them.
enum user_state { USER_CAPTURED, USER_GONE, USER_NONE, USER_FOREIGN, USER_X86 };

#ifdef __TARGET_ARCH_arm64
#include "arm64.h"
#else
#include "amd64.h"
#endif

struct bpf_perf_event_data {
	struct user_regs regs;
	u64 sample_period;
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
	u32 inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	u32 level;
	struct upid numbers[1];
};

struct mm_struct {
	unsigned long start_stack, stack_vm;
};

struct vm_area_struct {
	unsigned long vm_end;
};

typedef struct {
	int counter;
} atomic_t;

struct signal_struct {
	atomic_t live;
	u32 flags;
};

struct inode {
	u16 i_mode;
};

struct file {
	struct inode *f_inode;
};

struct fdtable {
	u32 max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct task_struct {
	void *stack;
	struct files_struct *files;
	u32 flags;
	int pid, tgid;
	struct mm_struct *mm;
	struct task_struct *group_leader, *real_parent;
	struct pid *thread_pid;
	struct signal_struct *signal;
	unsigned long sas_ss_sp, sas_ss_size;
	u64 start_time, self_exec_id;
	struct perf_event_context *perf_event_ctxp;
	struct thread_struct thread;
};

enum { SOFTWARE_CONTEXT = 1 };

struct task_struct___before_6_2 {
	struct perf_event_context *perf_event_ctxp[2];
};

#pragma clang attribute pop

static void *(*const map_lookup)(void *map, const void *key) = (void *)1;
static long (*const map_update)(void *map, const void *key, const void *value, u64 flags) = (void *)2;
static long (*const map_delete)(void *map, const void *key) = (void *)3;
static u64 (*const monotonic_time)(void) = (void *)5;
static u32 (*const random_number)(void) = (void *)7;
static u32 (*const current_cpu)(void) = (void *)8;
static u64 (*const current_thread)(void) = (void *)14;
static long (*const in_cgroup)(void *map, u32 index) = (void *)37;
static long (*const get_stack)(void *context, void *to, u32 size, u64 flags) = (void *)67;
static long (*const read_user)(void *to, u32 size, u64 from) = (void *)112;
static long (*const read_kernel)(void *to, u32 size, const void *from) = (void *)113;
static void *(*const ring_reserve)(void *ring, u64 size, u64 flags) = (void *)131;
static void (*const ring_submit)(void *record, u64 flags) = (void *)132;
static void (*const ring_discard)(void *record, u64 flags) = (void *)133;
static u64 (*const ring_query)(void *ring, u64 what) = (void *)134;
static struct task_struct *(*const current_task)(void) = (void *)158;
static u64 (*const attach_cookie)(void *context) = (void *)174;
static const void *(*const task_regs)(struct task_struct *task) = (void *)175;
static long (*const find_vma)(struct task_struct *task, u64 addr, void *callback, void *result, u64 flags) = (void *)180;
