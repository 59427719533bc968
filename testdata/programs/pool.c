/* Link this in for 50 idle threads with the same stack. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { WORKERS = 50 };
static _Atomic int ids[WORKERS];

__attribute__((noinline)) static int wait_for_work(void) { return pause() + 1; }
static void *worker(void *id) { *(_Atomic int *)id = syscall(186 /* gettid */); return (void *)(long)wait_for_work(); }

static int is_asleep(int id) {
  char text[256] = "";
  snprintf(text, sizeof text, "/proc/self/task/%d/stat", id);
  FILE *file = fopen(text, "r");
  int asleep = file && fgets(text, sizeof text, file) && strstr(text, ") S ");
  if (file) fclose(file);
  return asleep;
}

__attribute__((constructor)) static void spawn(void) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 65536);
  for (int n = 0; n < WORKERS; n++) {
    pthread_create(&(pthread_t){0}, &small, worker, &ids[n]);
    while (!ids[n] || !is_asleep(ids[n])) usleep(100);
  }
}
