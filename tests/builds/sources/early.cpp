// Launches kernels of other files before main, and again in it.
#include <cstdio>

extern "C" int One();
extern "C" int Two();

static const int kEarly = 10 * One() + Two();

int main() { std::printf("%d %d %d\n", kEarly, One(), Two()); }
