#include "keep.h"

KEEP void store(long *out, double scale) { *out = scale; }
KEEP long *find(int tag, long lost) { return OPAQUE((long *)0); }
/* Neither argument is in a register any more. The call site records that `tag` was a constant. */
KEEP long update(int tag, long lost) { store(find(tag, lost), 1.5); return 1; }
int main(void) { return update(42, (long)find(0, 0)) + 1; }
