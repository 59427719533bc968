/* Preloaded, it acts as Breakpad's handler does: it says where the crash was, and waits to be dumped. */
#define _GNU_SOURCE
#include <signal.h>
#include <sys/prctl.h>
#include <ucontext.h>
#include <unistd.h>

static void report(int signal, siginfo_t *info, void *context) {
  long words[4 + NGREG] = {gettid(), signal, info->si_code, (long)info->si_addr};
  for (int index = 0; index < NGREG; index++) words[4 + index] = ((ucontext_t *)context)->uc_mcontext.gregs[index];
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  write(1, words, sizeof words);
  for (;;) pause();
}

__attribute__((constructor)) static void install(void) {
  static char stack[1 << 16];
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, 0);
  for (int signal = SIGILL; signal <= SIGSEGV; signal++)
    sigaction(signal, &(struct sigaction){.sa_sigaction = report, .sa_flags = SA_SIGINFO | SA_ONSTACK}, 0);
}
