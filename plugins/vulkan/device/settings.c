#include "plugins/vulkan/device/settings.h"

#include <ctype.h>

static bool is_switched_on(const char *name) {
  const char *value = secure_getenv(name);
  return value && *value && strcmp(value, "0") != 0;
}

// Reads the "NAME=NUMBER" at `*text`, and moves past it and its comma.
static bool read_limit(const char **text, vulkan_settings *settings) {
  const struct {
    const char *prefix;
    uint64_t *value;
    uint64_t lowest;
  } limits[] = {
      {"groups=", &settings->max_groups, 1},           {"range=", &settings->max_binding_bytes, 4},
      {"allocations=", &settings->max_allocations, 0}, {"cost=", &settings->max_submit_cost, 1},
      {"alignment=", &settings->binding_alignment, 1}, {"features=", &settings->feature_mask, 0}};
  for (size_t i = 0; i < sizeof limits / sizeof *limits; i++) {
    const size_t length = strlen(limits[i].prefix);
    if (strncmp(*text, limits[i].prefix, length) != 0) continue;
    if (!isdigit((unsigned char)(*text)[length])) return false;
    char *end;
    *limits[i].value = strtoull(*text + length, &end, 10);
    *text = *end == ',' ? end + 1 : end;
    return (*end == ',' || !*end) && *limits[i].value >= limits[i].lowest;
  }
  return false;
}

od_status settings_read(vulkan_settings *out) {
  *out = (vulkan_settings){.validates = is_switched_on("OPDOCK_VULKAN_VALIDATE"),
                           .forces_flushes = is_switched_on("OPDOCK_VULKAN_STAGING"),
                           .max_groups = UINT64_MAX,
                           .max_binding_bytes = UINT64_MAX,
                           .max_allocations = UINT64_MAX,
                           .max_submit_cost = UINT64_MAX,
                           .binding_alignment = 1,
                           .feature_mask = UINT64_MAX};
  const char *limits = secure_getenv("OPDOCK_VULKAN_LIMITS");
  bool valid = true;
  for (const char *rest = limits; valid && rest && *rest;) valid = read_limit(&rest, out);
  if (valid && out->binding_alignment <= 256 && 256 % out->binding_alignment == 0) return OD_OK;
  return od_errorf(OD_INVALID_ARGUMENT,
                   "OPDOCK_VULKAN_LIMITS is '%s', but must be a list such as "
                   "groups=64,range=65536,allocations=8,alignment=256,features=0",
                   limits);
}
