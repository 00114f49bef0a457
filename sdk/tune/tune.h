// `opdock tune`.
#ifndef SDK_TUNE_TUNE_H_
#define SDK_TUNE_TUNE_H_

#include "sdk/cli/options.h"

od_status command_tune(const cli_options *options);

#endif  // SDK_TUNE_TUNE_H_
