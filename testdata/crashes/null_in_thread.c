// kind: null-dereference
// access: write
// address: 0x0
// culprit: job->result
// stack: finish worker
#include <pthread.h>
#include "keep.h"
struct job { int id; int *result; };
KEEP void finish(struct job *job) {
  *job->result = job->id; // FAULT
}
KEEP void *worker(void *job) { finish(job); return 0; }
int main(void) {
  struct job job = {4, 0};
  pthread_t thread;
  pthread_create(&thread, 0, worker, &job);
  return pthread_join(thread, 0);
}
