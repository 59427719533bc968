// only: x86_64
// signal: SIGSEGV
// kind: killed
// stack: serve main
#include <signal.h>
#include <unistd.h>
#include "keep.h"
KEEP int serve(void) {
  pid_t server = getpid();
  if (fork() == 0) { usleep(50000); _exit(kill(server, SIGSEGV)); }
  return pause() + 1;
}
int main(void) { return serve() + 1; }
