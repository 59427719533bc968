// Threads that wait, in the way that the argument names.
#define _GNU_SOURCE
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define ROLE(name) __attribute__((noinline)) void *name(void *unused)

pthread_mutex_t left = PTHREAD_MUTEX_INITIALIZER, right = PTHREAD_MUTEX_INITIALIZER;
pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
pthread_barrier_t both;
sem_t tickets;
struct account { long balance; pthread_mutex_t lock; } *account;
pthread_mutex_t *between_processes;
volatile int done, is_joining;

static pthread_t start(void *(*role)(void *)) { pthread_t thread; pthread_create(&thread, 0, role, 0); return thread; }
static void meet(void) { pthread_barrier_wait(&both); }
static void ready(void) { close(creat("ready", 0600)); }

ROLE(left_first) { pthread_mutex_lock(&left); meet(); pthread_mutex_lock(&right); done = 1; return 0; }
ROLE(right_first) { pthread_mutex_lock(&right); meet(); pthread_mutex_lock(&left); done = 2; return 0; }
ROLE(patient) {
  struct timespec limit = {time(0) + 3600};
  pthread_mutex_lock(&right); meet(); pthread_mutex_timedlock(&left, &limit); done = 3; return 0;
}
ROLE(writer) { pthread_rwlock_wrlock(&table); meet(); pthread_mutex_lock(&left); done = 4; return 0; }
ROLE(reader) { pthread_mutex_lock(&left); meet(); pthread_rwlock_rdlock(&table); done = 5; return 0; }
ROLE(second_writer) { pthread_mutex_lock(&left); meet(); pthread_rwlock_wrlock(&table); done = 6; return 0; }
ROLE(printer) { pthread_mutex_lock(&left); meet(); puts("done"); done = 12; return 0; }
ROLE(leaver) { pthread_mutex_lock(&left); return 0; }
ROLE(wants_left) { pthread_mutex_lock(&left); done = 7; return 0; }
ROLE(idle) { pthread_mutex_lock(&right); while (!done) pthread_cond_wait(&changed, &right); return 0; }
ROLE(woken) { pthread_mutex_lock(&left); meet(); pthread_cond_wait(&changed, &left); done = 8; return 0; }
ROLE(sleeper) { sleep(3600); done = 9; return 0; }
ROLE(counted) { sem_wait(&tickets); done = 10; return 0; }
ROLE(listener) { int ends[2]; char byte; done = pipe(ends) + read(ends[0], &byte, 1); return 0; }
ROLE(slow) { pthread_mutex_lock(&left); meet(); listener(0); done = 11; return 0; }
ROLE(dozer) { done = poll(0, 0, 3600000); return 0; }
ROLE(watchdog) {
  do usleep(300000); while (*(volatile int *)&left != 2 || (!is_joining && *(volatile int *)&right != 2));
  usleep(300000);
  if (done) abort();
  return *(void **)unused;
}
ROLE(pay) {
  struct account *payer = account;
  pthread_mutex_lock(&payer->lock); ready(); pthread_mutex_lock(&payer->lock); return payer;
}

static void with_attribute(pthread_mutex_t *lock, int (*set)(pthread_mutexattr_t *, int), int value) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  set(&attributes, value);
  pthread_mutex_init(lock, &attributes);
}

int main(int count, char **arguments) {
#define IS(name) (!strcmp(arguments[1], name))
  int i;
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  pthread_barrier_init(&both, 0, 2);
  if IS("recursive") with_attribute(&left, pthread_mutexattr_settype, PTHREAD_MUTEX_RECURSIVE);
  if IS("robust") with_attribute(&left, pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
  if IS("inheriting") with_attribute(&left, pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT);
  if (IS("cycle") || IS("recursive") || IS("robust") || IS("inheriting") || IS("fault") || IS("watched"))
    start(left_first), start(right_first);
  if (IS("fault") || IS("watched")) done = IS("watched"), start(watchdog);
  if IS("timed") start(left_first), start(patient);
  if IS("reader") start(writer), start(reader);
  if IS("writers") start(writer), start(second_writer);
  if IS("abandoned") pthread_join(start(leaver), 0), start(wants_left);
  if IS("watched-join") done = is_joining = 1, start(watchdog);
  if (IS("join") || is_joining) { pthread_mutex_lock(&left); ready(); pthread_join(start(wants_left), 0); }
  if IS("relock") {
    pthread_t thread = start(woken);
    meet(); pthread_mutex_lock(&left); pthread_cond_signal(&changed); ready(); pthread_join(thread, 0);
  }
  if IS("heap") account = calloc(1, sizeof *account), pay(0);
  if IS("slow") { start(slow); meet(); for (i = 0; i < 5; i++) start(wants_left); }
  if IS("idle") { for (i = 0; i < 20; i++) start(idle); start(sleeper), start(dozer), start(counted), start(listener); }
  if IS("both-inheriting") {
    with_attribute(&left, pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT);
    with_attribute(&right, pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT);
    start(left_first), start(right_first);
  }
  if IS("stream") { flockfile(stdout); start(printer); meet(); ready(); wants_left(0); }
  if (IS("fork") || IS("fork-and-go-on")) {
    pthread_mutex_lock(&left);
    if (fork()) pause();
    prctl(PR_SET_PDEATHSIG, 9);
    if IS("fork") ready(), wants_left(0);
    start(wants_left);
  }
  if IS("write") { static char text[1 << 20]; ready(); return write(1, text, sizeof text) < 0; }
  if IS("flock") { flock(creat("lock", 0600), LOCK_EX); ready(); return flock(creat("lock", 0600), LOCK_EX); }
  if IS("epoll") {
    struct epoll_event event;
    ready();
    return epoll_wait(epoll_create1(0), &event, 1, -1);
  }
  if IS("shared") {
    between_processes = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    with_attribute(between_processes, pthread_mutexattr_setpshared, PTHREAD_PROCESS_SHARED);
    int ends[2]; char byte; done = pipe(ends);
    if (!fork()) { prctl(PR_SET_PDEATHSIG, 9); pthread_mutex_lock(between_processes); done = write(ends[1], "", 1); pause(); }
    done = read(ends[0], &byte, 1); ready(); pthread_mutex_lock(between_processes);
  }
  ready();
  pause();
}
