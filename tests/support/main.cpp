#if __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_session.hpp>
#else
#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
#endif

#include <cstdlib>

int main(int argc, char** argv) {
  setenv("PBRICKS_VERIFY", "1", 0);
  Catch::Session session;
  // Version 3 shuffles the tests, and differently on each MPI rank.
#if __has_include(<catch2/catch_session.hpp>)
  session.configData().runOrder = Catch::TestRunOrder::Declared;
#endif
  return session.run(argc, argv);
}
