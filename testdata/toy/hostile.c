// Looks like the toy to its reader, but its list of frames is as costly to follow as it can be made. It spins, and prints
// the typical length of a sample's interruption in nanoseconds, and the share of its CPU time that was left to it.
//
//   hostile sound SECONDS       one frame
//   hostile cycle SECONDS       two frames that call each other
//   hostile unmapped SECONDS    the same, and their functions are not mapped
//   hostile scattered SECONDS   more frames than a plan can follow, each on a page of its own
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>

#define KEPT __attribute__((noipa))

struct frame {
  struct frame *caller;
  const char *function;
  const void *owner;
  long line;
};

__thread struct frame *volatile toy_top;

enum { PAGE = 4096, PAGES = 1 << 14, MOST_GAPS = 1 << 18, SHORTEST_GAP = 1000 };
static const char name[32] = "inner";
static long gaps[MOST_GAPS];

static long now(clockid_t clock) {
  struct timespec t;
  clock_gettime(clock, &t);
  return t.tv_sec * 1000000000 + t.tv_nsec;
}

static int ascending(const void *a, const void *b) { return (*(long *)a > *(long *)b) - (*(long *)a < *(long *)b); }

// Half of the time that was lost lies in gaps no longer than this. A plain median would be one of the kernel's own short ticks.
static long typical_gap(long count) {
  qsort(gaps, count, sizeof *gaps, ascending);
  long total = 0, shorter = 0;
  for (long i = 0; i < count; i++) total += gaps[i];
  for (long i = 0; i < count; i++) {
    shorter += gaps[i];
    if (2 * shorter >= total) return gaps[i];
  }
  return 0;
}

static long preemptions(void) {
  struct rusage usage;
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nivcsw;
}

// Time in which another thread had the CPU is in neither figure.
KEPT void measure(double seconds) {
  long count = 0, own = 0, preempted = preemptions(), charged = now(CLOCK_THREAD_CPUTIME_ID);
  for (long last = now(CLOCK_MONOTONIC), end = last + seconds * 1e9; last < end;) {
    long next = now(CLOCK_MONOTONIC);
    if (next - last <= SHORTEST_GAP) {
      own += next - last;
      last = next;
      continue;
    }
    long earlier = preempted;
    preempted = preemptions();
    if (preempted == earlier && count < MOST_GAPS) gaps[count++] = next - last;
    last = now(CLOCK_MONOTONIC);
  }
  charged = now(CLOCK_THREAD_CPUTIME_ID) - charged;
  printf("%ld %f\n", typical_gap(count), (double)own / charged);
  fflush(stdout);
}

#ifndef LIBRARY
static struct frame *scatter(const void *owner) {
  char *pages = mmap(NULL, (long)PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  struct frame *top = NULL;
  for (long i = 0; i < PAGES; i++) {
    struct frame *frame = (struct frame *)(pages + i * 7919 % PAGES * PAGE);
    char *function = pages + i * 4099 % PAGES * PAGE + PAGE / 2;
    *frame = (struct frame){top, strcpy(function, name), owner, 1};
    top = frame;
  }
  return top;
}

KEPT void toy_run(const char *shape, double seconds) {
  char owner;
  const char *function = strcmp(shape, "unmapped") == 0 ? (char *)0x7000000000 : name;
  struct frame inner = {NULL, function, &owner, 1}, outer = {&inner, function, &owner, 1};
  if (strcmp(shape, "sound") != 0) inner.caller = &outer;
  toy_top = strcmp(shape, "scattered") == 0 ? scatter(&owner) : &inner;
  measure(seconds);
  toy_top = NULL;
}

int main(int argc, char **argv) {
  toy_run(argv[1], atof(argv[2]));
  return 0;
}
#endif
