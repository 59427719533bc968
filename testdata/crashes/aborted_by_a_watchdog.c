// only: x86_64
// kind: killed
// signal: SIGABRT
// stack: spin
#include <pthread.h>
#include <signal.h>
#include "keep.h"
static volatile long turns;
KEEP void *spin(void *unused) { for (;;) turns++; }
int main(void) {
  pthread_t worker;
  pthread_create(&worker, 0, spin, 0);
  while (!turns) {}
  pthread_kill(worker, SIGABRT);
  return pthread_join(worker, 0);
}
