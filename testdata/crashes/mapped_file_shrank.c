// signal: SIGBUS
// kind: past-end-of-file
// access: read
// culprit: records
// stack: read_record main
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#include "keep.h"
KEEP long read_record(long *records) {
  return records[1024]; // FAULT
}
int main(void) {
  int fd = open("records.bin", O_RDWR | O_CREAT, 0600);
  if (ftruncate(fd, 1 << 16)) return 2;
  long *records = mmap(0, 1 << 16, PROT_READ, MAP_SHARED, fd, 0);
  if (ftruncate(fd, 100)) return 2;
  return read_record(records) + 1;
}
