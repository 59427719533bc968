#include <cstdlib>
#include <stdexcept>
#include <string>

void log_in(const char *token) {
  std::string header = std::string("Bearer ") + token;
  const char *level = getenv("RUST_LOG");
  throw std::runtime_error(std::string("refused: ") + token);
}

int main() { log_in(getenv("CARGO_REGISTRY_TOKEN")); }
