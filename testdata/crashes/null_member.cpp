// kind: null-dereference
// culprit: this->tray
// stack: Printer::sheets main
#include "keep.h"
struct Tray { long sheets; };
struct Printer {
  Tray *tray = nullptr;
  KEEP virtual long sheets() const {
    return tray->sheets; // FAULT
  }
};
int main() { Printer printer; return OPAQUE(&printer)->sheets() + 1; }
