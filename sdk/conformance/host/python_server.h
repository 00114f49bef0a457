// The process that runs the references which are written in Python. Each child connects to it for
// itself. sdk/python/opdock/_references.py is the other side, and describes the messages.
#ifndef SDK_CONFORMANCE_HOST_PYTHON_SERVER_H_
#define SDK_CONFORMANCE_HOST_PYTHON_SERVER_H_

#include <jansson.h>

#include "opdock/types.h"
#include "sdk/cli/options.h"

// Starts it for --reference, unless opdock.check has one already. It ends with this process.
od_status python_server_start(const cli_options *options);

bool python_server_exists(void);

// Sends a message, which it takes, and then the bytes of each part. The caller owns the reply, and
// reads the bytes that follow it.
od_status python_server_ask(json_t *message, const od_string *parts, int part_count,
                            json_t **out_reply);
od_status python_server_read(void *memory, size_t bytes);

// So that a child does not share the connection.
void python_server_disconnect(void);

#endif  // SDK_CONFORMANCE_HOST_PYTHON_SERVER_H_
