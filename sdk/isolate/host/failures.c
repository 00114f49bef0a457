// What the host is told when a worker fails, and saving the call for `opdock check --replay`.
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "sdk/isolate/host/stand_in.h"

static od_status write_requests(failure failed, region *temporary, FILE *file) {
  (void)fputs(SAVED_CALL_HEADING, file);
  for (int index = 0;; index++) {
    wire out = wire_writer(temporary, 0);
    failed.write_request(failed.argument, index, &out);
    OD_TRY(wire_finish(&out));
    if (!out.at) break;
    (void)fwrite(&out.at, sizeof out.at, 1, file);
    (void)fwrite(temporary->latest->base, 1, out.at, file);
  }
  return fflush(file) == 0 && !ferror(file) ? OD_OK : shortage("write it");
}

// Only its owner may read the file, since it has the call's data.
static od_status save_call(failure failed, char *path) {
  const int descriptor = mkostemps(path, strlen(".call"), O_CLOEXEC);
  if (descriptor < 0) return shortage("make a file");
  FILE *file = fdopen(descriptor, "w");
  region temporary = {-1, NULL};
  od_status status = file ? region_create(&temporary) : od_out_of_memory();
  if (!status) status = write_requests(failed, &temporary, file);
  region_close(&temporary);
  (void)(file ? fclose(file) : close(descriptor));
  if (status) unlink(path);
  return status;
}

static const char *saving_note(arena *memory, const stand_in *self, failure failed) {
  const char *folder = self->options.crash_folder;
  if (!folder) return "";
  char *path = (char *)arena_format(memory, "%s/%.100s-XXXXXX.call", folder, failed.op);
  od_status status = path ? save_call(failed, path) : od_out_of_memory();
  const char *note =
      status
          ? arena_format(memory, ". The call could not be saved in %s: %s", folder, status->message)
          : arena_format(
                memory, ". The call is saved in %s, for `opdock check PLUGIN --replay FILE`", path);
  od_status_free(status);
  return note ? note : "";
}

od_status failure_explain(stand_in *self, failure failed, od_status cause) {
  arena memory = {0};
  od_status status =
      od_errorf(cause->code, "while %s %s, the worker of plugin '%s' %s%s", failed.doing, failed.op,
                self->name, cause->message, saving_note(&memory, self, failed));
  arena_free(&memory);
  od_status_free(cause);
  return status;
}

od_status failure_if_set_aside(stand_in *self) {
  if (!pool_is_set_aside(&self->workers)) return OD_OK;
  od_status status = od_errorf(OD_UNAVAILABLE,
                               "the plugin '%s' is set aside until it is reloaded, since its "
                               "worker failed %d times in a row",
                               self->name, MOST_FAILURES_IN_A_ROW);
  if (self->options.warn && !atomic_flag_test_and_set(&self->has_warned_of_setting_aside))
    self->options.warn(self->options.user_data, status->message);
  return status;
}

void failure_warn_of_hand_over(const stand_in *self, od_status status) {
  if (!self->options.warn) return;
  od_status warning =
      od_errorf(status->code, "%s. The next kernel takes the call", status->message);
  self->options.warn(self->options.user_data, warning->message);
  od_status_free(warning);
}
