#include "sdk/conformance/host/python_server.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "sdk/cli/installation.h"
#include "sdk/cli/text.h"

// The socket is in the abstract namespace, so it leaves no file.
static struct sockaddr_un address = {.sun_family = AF_UNIX};
static socklen_t address_size;
static FILE *requests, *replies;

static _Noreturn void be_server(const cli_options *options, const char *script, int listener) {
  const char **words = calloc((size_t)options->references.count + 4, sizeof *words);
  char descriptor[16];
  snprintf(descriptor, sizeof descriptor, "%d", dup(listener));
  if (!words) _exit(1);
  words[0] = options->python ? options->python : "python3";
  words[1] = script;
  words[2] = descriptor;
  memcpy(words + 3, options->references.names, (size_t)options->references.count * sizeof *words);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(STDERR_FILENO, STDOUT_FILENO);  // What a reference prints must not get into the report.
  execvp(words[0], (char **)words);
  _exit(exit_code_of(
      od_status_prefix(file_error(errno, "start", words[0]), "--python names another Python")));
}

od_status python_server_start(const cli_options *options) {
  const char *name = getenv("OPDOCK_REFERENCE_SOCKET");
  if (name && !options->references.count) {
    const size_t length = strnlen(name, sizeof address.sun_path - 1);
    memcpy(address.sun_path + 1, name, length);
    address_size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
  }
  if (!options->references.count) return OD_OK;
  char script[PATH_MAX];
  OD_TRY(installed_path("_references.py", script));
  const int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  address_size = sizeof address;
  // With no name to bind to, Linux picks one.
  if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof(sa_family_t)) != 0 ||
      listen(listener, SOMAXCONN) != 0 ||
      getsockname(listener, (struct sockaddr *)&address, &address_size) != 0) {
    return file_error(errno, "make", "a socket for the references");
  }
  const pid_t server = fork();
  if (!server) be_server(options, script, listener);
  close(listener);
  return server < 0 ? file_error(errno, "start", "Python") : OD_OK;
}

bool python_server_exists(void) { return address_size; }

static od_status lost(void) {
  return od_errorf(OD_UNAVAILABLE, "the Python process that has the references has ended");
}

static od_status connect_once(void) {
  if (requests) return OD_OK;
  const int link = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (link < 0) return file_error(errno, "make", "a socket for the references");
  if (connect(link, (struct sockaddr *)&address, address_size) != 0) {
    close(link);
    return lost();
  }
  replies = fdopen(fcntl(link, F_DUPFD_CLOEXEC, 0), "r");
  requests = fdopen(link, "w");
  return requests && replies ? OD_OK : od_out_of_memory();
}

od_status python_server_ask(json_t *message, const od_string *parts, int part_count,
                            json_t **out_reply) {
  od_status status = connect_once();
  const bool is_sent =
      !status && json_dumpf(message, requests, JSON_COMPACT) == 0 && fputc('\n', requests) != EOF;
  json_decref(message);
  OD_TRY(status);
  for (int i = 0; is_sent && i < part_count; i++) fwrite(parts[i].data, 1, parts[i].size, requests);
  char *line = NULL;
  size_t capacity = 0;
  const bool is_answered =
      is_sent && fflush(requests) == 0 && getline(&line, &capacity, replies) > 0;
  *out_reply = is_answered ? json_loads(line, 0, NULL) : NULL;
  free(line);
  return *out_reply ? OD_OK : lost();
}

od_status python_server_read(void *memory, size_t bytes) {
  return fread(memory, 1, bytes, replies) == bytes ? OD_OK : lost();
}

void python_server_disconnect(void) {
  if (requests) fclose(requests);
  if (replies) fclose(replies);
  requests = replies = NULL;
}
