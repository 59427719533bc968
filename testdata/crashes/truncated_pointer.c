// flags: -g0
// kind: unmapped-address
// stack: byte_at main
#include "keep.h"
KEEP int byte_at(char *bytes, long index) { return bytes[index]; }
int main(void) { return byte_at(OPAQUE((char *)0x5a3412a0), OPAQUE(5L)) + 1; }
