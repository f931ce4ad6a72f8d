#pragma once

#include <version>

// Errors are exceptions that derive from std::runtime_error, and one process cannot throw them with
// libstdc++ and catch them with libc++.
#ifdef _LIBCPP_VERSION
#error "pbricks: the library uses libstdc++; compile and link this file without -stdlib=libc++"
#endif

/// Marks what the shared library exports. Everything else in it is hidden.
#define PBRICKS_API __attribute__((visibility("default")))
