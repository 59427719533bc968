// kind: null-dereference
// access: read
// address: 0x8
// culprit: buffer | stream->buffer | parser->stream->buffer
// stack: length remaining parse main
#include "keep.h"
#define INLINE static inline __attribute__((always_inline))
struct buffer { char *data; long length; };
struct stream { long offset; struct buffer *buffer; };
struct parser { int depth; struct stream *stream; };
INLINE long length(struct buffer *buffer) {
  return OPAQUE(buffer->length); // FAULT
}
INLINE long remaining(struct stream *stream) { return 3 * length(stream->buffer) - stream->offset; }
KEEP long parse(struct parser *parser) { return remaining(parser->stream) * parser->depth; }
int main(void) {
  struct stream stream = {4, 0};
  struct parser parser = {2, &stream};
  return parse(OPAQUE(&parser)) + 1;
}
