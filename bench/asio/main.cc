// Timeouts under Boost.Asio, beside Asio's own. It prints raw samples, from which
// bench/report/asio_tables.py makes the tables.

#include <boost/version.hpp>
#include <cstdio>
#include <string_view>

#include "bench/asio/common.h"

int main(int argc, char** argv) {
  namespace bench = timer_thread::asio_bench;
  const std::string_view flag = argc == 2 ? argv[1] : "";
  const bool smoke = flag == "--smoke";
  const bool all = argc == 1 || smoke;
  bench::Require(all || flag == "--cost" || flag == "--firing" || flag == "--lateness",
                 "usage: asio_bench [--cost | --firing | --lateness | --smoke]");
  if (all || flag == "--cost") bench::MeasureCost(smoke);
  if (all || flag == "--firing") bench::MeasureFiring(smoke);
  if (all || flag == "--lateness") bench::MeasureLateness(smoke);
  std::printf(R"({"table": "asio", "setting": "timer_thread %s, Boost %d.%d, GCC %s"})"
              "\n",
              OUR_VERSION, BOOST_VERSION / 100000, BOOST_VERSION / 100 % 1000, __VERSION__);
}
