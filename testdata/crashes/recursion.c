// kind: stack-overflow
// stack: parse_list parse_value main
#include "keep.h"
KEEP long parse_value(long depth);
KEEP long parse_list(long depth) { return OPAQUE(parse_value(depth + 1)) + 1; }
KEEP long parse_value(long depth) { return OPAQUE(parse_list(depth + 1)) + 2; }
int main(void) { return parse_value(0) + 1; }
