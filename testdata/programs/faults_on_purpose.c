/* Like a garbage collector's barrier: the handler makes the page writable, and the program goes on to exit with 0. */
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>

static volatile char *page;
static void unprotect(int signal, siginfo_t *info, void *context) {
  if (info->si_code != SEGV_ACCERR || info->si_addr != page) _Exit(3);
  mprotect((void *)page, 4096, PROT_READ | PROT_WRITE);
}
int main(void) {
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = unprotect, .sa_flags = SA_SIGINFO}, 0);
  page = mmap(0, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  *page = 1;
  return *page - 1;
}
