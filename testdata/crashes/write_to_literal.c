// kind: protection-violation
// access: write
// culprit: word
// stack: capitalise main
#include "keep.h"
KEEP void capitalise(char *word) {
  word[0] = 'H'; // FAULT
}
int main(void) { capitalise(OPAQUE((char *)"hello")); return 1; }
