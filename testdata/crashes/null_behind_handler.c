// kind: null-dereference
// access: read
// address: 0x0
// culprit: cache->head
// stack: oldest main
#include <signal.h>
#include "keep.h"
struct item { long age; };
struct cache { long size; struct item *head; };
static char handler_stack[1 << 16];
static void report(int number, siginfo_t *info, void *context) { signal(number, SIG_DFL); raise(number); }
KEEP long oldest(struct cache *cache) {
  return cache->head->age; // FAULT
}
int main(void) {
  sigaltstack(&(stack_t){.ss_sp = handler_stack, .ss_size = sizeof handler_stack}, 0);
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = report, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER}, 0);
  struct cache cache = {0, 0};
  return oldest(OPAQUE(&cache)) + 1;
}
