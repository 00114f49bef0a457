#include "sdk/conformance/report/record.h"

#include <dirent.h>
#include <jansson.h>
#include <libgen.h>
#include <limits.h>
#include <sha2.h>
#include <string.h>
#include <sys/stat.h>

enum { MOST_REPORT_BYTES = 1 << 24 };

bool hash_file(const char *path, char out_text[SHA256_TEXT_SIZE]) {
  return SHA256File(path, out_text);
}

// A report of only some ops, calls or checks does not count. `hash` is the plugin's, once that is
// needed.
static bool is_passing_report(const char *path, const char *plugin, char hash[SHA256_TEXT_SIZE]) {
  struct stat facts;
  if (stat(path, &facts) != 0 || !S_ISREG(facts.st_mode) || facts.st_size > MOST_REPORT_BYTES)
    return false;
  json_t *report = json_load_file(path, 0, NULL);
  const char *result, *reported_hash;
  const bool passes = json_unpack(report, "{s:s, s:s, s:n}", "result", &result, "sha256",
                                  &reported_hash, "op") == 0 &&
                      !json_is_string(json_object_get(report, "calls")) &&
                      !json_is_true(json_object_get(report, "results_only")) &&
                      strcmp(result, "passed") == 0 && (*hash || hash_file(plugin, hash)) &&
                      strcmp(reported_hash, hash) == 0;
  json_decref(report);
  return passes;
}

bool record_says_passed(const char *plugin) {
  char copy[PATH_MAX], path[2 * PATH_MAX], hash[SHA256_TEXT_SIZE] = "";
  snprintf(copy, sizeof copy, "%s", plugin);
  const char *folder = dirname(copy);
  DIR *listing = opendir(folder);
  bool passes = false;
  for (const struct dirent *each; listing && !passes && (each = readdir(listing));) {
    const char *ending = strrchr(each->d_name, '.');
    snprintf(path, sizeof path, "%s/%s", folder, each->d_name);
    passes = ending && strcmp(ending, ".json") == 0 && is_passing_report(path, plugin, hash);
  }
  if (listing) closedir(listing);
  return passes;
}
