/* Faults on purpose and carries on, as a garbage collector's barrier does. */
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

static char *page;
static void unprotect(int number) { mprotect(page, 4096, PROT_READ | PROT_WRITE); }

int main(void) {
  page = mmap(0, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  signal(SIGSEGV, unprotect);
  *(volatile char *)page = 1;
  return puts("survived") < 0;
}
