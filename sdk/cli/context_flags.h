// Makes the context that the command line describes.
#ifndef SDK_CLI_CONTEXT_FLAGS_H_
#define SDK_CLI_CONTEXT_FLAGS_H_

#include "opdock/opdock.h"
#include "sdk/cli/options.h"

// `hooks`, unless null, take the place of any lock. It says on stderr if the lock
// is from another kind of device.
OD_MUST_USE od_status open_context(const cli_options *options, const od_dispatch_hooks *hooks,
                                   od_context **out_context);

static inline const char *chosen_device(const cli_options *options) {
  return options->device ? options->device : OD_DEVICE_CPU;
}

#endif  // SDK_CLI_CONTEXT_FLAGS_H_
