// The tuner, which `opdock tune` and `opdock bench --op` start with their own arguments. The first
// of those is the command's name.
#include "sdk/cli/text.h"
#include "sdk/tune/bench.h"
#include "sdk/tune/mishaps.h"
#include "sdk/tune/tune.h"

int main(int argc, char **argv) {
  static cli_options options;
  const bool is_tune = argc > 0 && strcmp(argv[0], "tune") == 0;
  setvbuf(stderr, NULL, _IOLBF, 0);
  od_status status =
      options_parse(argc - 1, argv + 1, is_tune ? TUNE_FLAGS : BENCH_FLAGS, &options);
  if (!status && !(is_tune ? options.lock : options.op)) {
    status = od_errorf(OD_INVALID_ARGUMENT, "use 'opdock tune' or 'opdock bench --op'");
  }
  return status ? exit_code_of(status)
                : mishaps_supervise(is_tune ? command_tune : command_bench_op, &options);
}
