/* Prints its arguments in hex, its folder's name and three variables. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int count, char **arguments) {
  for (int n = 1; n < count; n++) {
    putchar('[');
    for (unsigned char *byte = (unsigned char *)arguments[n]; *byte; byte++) printf("%02x", *byte);
    putchar(']');
  }
  printf(" %s %s %s %s\n", strrchr(getcwd(0, 0), '/') + 1, getenv("RUST_LOG"), getenv("UNSAVED"), getenv("CARGO_MAKEFLAGS"));
  fflush(stdout);
  return *(volatile int *)0;
}
