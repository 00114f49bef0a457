#include "sdk/tune/peers.h"

#include <jansson.h>

typedef struct peer {
  int64_t index;
  const char *call;
} peer;

static const json_t *described(const char *key) {
  static json_t *all;
  const char *text = getenv("OPDOCK_BENCH_PEERS");
  if (!all && text) all = json_loads(text, 0, NULL);
  return json_object_get(all, key);
}

int64_t peer_count(void) { return (int64_t)json_array_size(described("names")); }

const char *peer_name(int64_t index) {
  const char *name = json_string_value(json_array_get(described("names"), (size_t)index));
  return name ? name : "?";
}

static od_status run(void *untyped, int64_t calls, int64_t *out_ns) {
  static FILE *replies;
  const peer *self = untyped;
  const int link = (int)json_integer_value(described("socket"));
  if (!replies) replies = fdopen(link, "r");
  char line[32];
  if (!replies ||
      dprintf(link, "%lld %lld %s\n", (long long)self->index, (long long)calls, self->call) < 0 ||
      !fgets(line, sizeof line, replies)) {
    return od_errorf(OD_ABORTED, "Python did not time '%s'", peer_name(self->index));
  }
  *out_ns = strtoll(line, NULL, 10);
  return OD_OK;
}

od_status peer_enter(arena *memory, int64_t index, const recorded_call *call,
                     entrant *out_entrant) {
  peer *self = ARENA_NEW(memory, peer, 1);
  if (!self) return od_out_of_memory();
  *self = (peer){index, call->text};
  *out_entrant = (entrant){.run = run, .user_data = self};
  return OD_OK;
}
