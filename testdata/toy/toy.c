// An interpreter that has just what makes real ones hard to unwind. Its frames are a linked list on the
// heap, one native call of toy_run runs many of them, C calls back into it, and functions are freed.
//
//   toy spin SECONDS        two threads run a known chain of calls
//   toy reuse SECONDS       two functions take turns at one address
//   toy DEPTH SECONDS       a recursion of that depth
//   toy wait                both threads print their own traces, and block
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))

struct function;
typedef void native(const struct function *argument);

struct instruction {
  enum { CALL, RECURSE, NATIVE, COUNT, RETURN } op;
  long line;
  const struct function *function;
  native *native;
};

struct function {
  char name[32];
  struct instruction code[4];
};

struct frame {
  struct frame *caller;
  const struct function *function;
  const void *owner; // is on the stack of the toy_run that runs it
  long line;
  const struct instruction *next;
  long depth;
};

__thread struct frame *toy_top;
static long recursion_depth;
static double end_time;
static pthread_barrier_t printed;

// A frame is whole for as long as it is on the list.
static inline void publish(struct frame *frame) {
  atomic_signal_fence(memory_order_seq_cst);
  toy_top = frame;
  atomic_signal_fence(memory_order_seq_cst);
}

static inline void push(const struct function *function, const void *owner, long depth) {
  struct frame *frame = malloc(sizeof *frame);
  *frame = (struct frame){toy_top, function, owner, function->code[0].line, function->code, depth};
  publish(frame);
}

KEPT void toy_run(const struct function *function) {
  char owner;
  push(function, &owner, 1);
  while (toy_top && toy_top->owner == &owner) {
    struct frame *frame = toy_top;
    const struct instruction *i = frame->next++;
    frame->line = i->line;
    atomic_signal_fence(memory_order_seq_cst);
    switch (i->op) {
    case CALL:
      push(i->function, &owner, 1);
      break;
    case RECURSE:
      if (frame->depth < recursion_depth) {
        frame->next++; // only the innermost runs the next instruction
        push(frame->function, &owner, frame->depth + 1);
      }
      break;
    case NATIVE:
      i->native(i->function);
      break;
    case COUNT:
      for (volatile int n = 0; n < 50; n++) {}
      break;
    case RETURN:
      publish(frame->caller);
      free(frame);
    }
  }
}

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec + t.tv_nsec / 1e9;
}

KEPT void each(const struct function *callback) {
  for (volatile int n = 0; n < 3; n++) toy_run(callback);
}

KEPT void repeat(const struct function *body) {
  while (now() < end_time)
    for (volatile int n = 0; n < 100; n++) toy_run(body);
}

KEPT void burn(const struct function *unused) {
  for (volatile int n = 0; n < 50; n++) {}
}

KEPT void with_copy(const struct function *function) {
  struct function *copy = malloc(sizeof *copy);
  *copy = *function;
  toy_run(copy);
  free(copy);
}

KEPT void block(const struct function *unused) {
  flockfile(stdout);
  for (struct frame *f = toy_top; f; f = f->caller) printf("%s:%ld%c", f->function->name, f->line, f->caller ? ' ' : '\n');
  funlockfile(stdout);
  if (pthread_barrier_wait(&printed) == PTHREAD_BARRIER_SERIAL_THREAD) {
    puts("ready");
    fflush(stdout);
  }
  for (;;) pause();
}

static const struct function
    leaf = {"leaf", {{COUNT, 11}, {NATIVE, 12, NULL, burn}, {RETURN, 13}}},
    callback = {"callback", {{CALL, 21, &leaf}, {RETURN, 22}}},
    middle = {"middle", {{COUNT, 31}, {NATIVE, 32, &callback, each}, {RETURN, 33}}},
    outer = {"outer", {{CALL, 41, &middle}, {RETURN, 42}}},
    spin = {"spin", {{NATIVE, 51, &outer, repeat}, {RETURN, 52}}},

    apple = {"apple", {{COUNT, 61}, {RETURN, 62}}},
    berry = {"berry", {{COUNT, 71}, {RETURN, 72}}},
    via_apple = {"via_apple", {{NATIVE, 81, &apple, with_copy}, {RETURN, 82}}},
    via_berry = {"via_berry", {{NATIVE, 91, &berry, with_copy}, {RETURN, 92}}},
    both = {"both", {{CALL, 101, &via_apple}, {CALL, 102, &via_berry}, {RETURN, 103}}},
    reuse = {"reuse", {{NATIVE, 111, &both, repeat}, {RETURN, 112}}},

    descend = {"descend", {{RECURSE, 121}, {NATIVE, 122, &leaf, repeat}, {RETURN, 123}}},

    sleeper = {"sleeper", {{COUNT, 131}, {NATIVE, 132, NULL, block}, {RETURN, 133}}},
    drowsy = {"drowsy", {{CALL, 141, &sleeper}, {RETURN, 142}}},
    nap = {"nap", {{NATIVE, 151, &drowsy, each}, {RETURN, 152}}},
    rest = {"rest", {{CALL, 161, &nap}, {RETURN, 162}}};

KEPT void *second_thread(void *function) {
  toy_run(function);
  return NULL;
}

int main(int argc, char **argv) {
  end_time = now() + atof(argv[argc - 1]);
  recursion_depth = atol(argv[1]);
  pthread_barrier_init(&printed, NULL, 2);
  pthread_t thread;
  if (recursion_depth > 0) {
    toy_run(&descend);
  } else if (strcmp(argv[1], "reuse") == 0) {
    toy_run(&reuse);
  } else if (strcmp(argv[1], "spin") == 0) {
    pthread_create(&thread, NULL, second_thread, (void *)&spin);
    toy_run(&spin);
    pthread_join(thread, NULL);
  } else {
    pthread_create(&thread, NULL, second_thread, (void *)&nap);
    toy_run(&rest);
  }
  return 0;
}
