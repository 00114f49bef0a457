#include "sdk/conformance/cases/cases_file.h"

#include <errno.h>
#include <math.h>

#include "sdk/cli/text.h"

enum { FORMAT_VERSION = 1 };

#define REFUSAL(...) od_errorf(OD_INVALID_ARGUMENT, __VA_ARGS__)

// Python's json writes these words. Of -Infinity, Jansson quotes only the sign.
static bool is_bare_special(const json_error_t *error) {
  return strstr(error->text, "near 'NaN'") || strstr(error->text, "near 'Infinity'") ||
         strstr(error->text, "near '-'");
}

// Some editors start a file with a byte-order mark, which Jansson refuses.
static od_status read_json(const char *path, json_t **out_root) {
  FILE *in = fopen(path, "re");
  if (!in) return file_error(errno, "read", path);
  char start[4] = "";
  if (fread(start, 1, 3, in) != 3 || strcmp(start, "\xEF\xBB\xBF") != 0) rewind(in);
  json_error_t error;
  *out_root = json_loadf(in, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
  fclose(in);
  if (*out_root) return OD_OK;
  return REFUSAL("%s:%d: %s%s", path, error.line, error.text,
                 is_bare_special(&error) ? ". JSON has no NaN, Infinity or -Infinity: write "
                                           "\"nan\", \"inf\" and \"-inf\", with the quotes"
                                         : "");
}

static od_status require_reason(const char *reason) {
  return reason[strspn(reason, " \t\r\n")] ? OD_OK : REFUSAL("its \"reason\" is empty");
}

static od_status parse_waiver(json_t *written, waiver *out) {
  const char *name;
  json_error_t error;
  *out = (waiver){0};
  if (json_unpack_ex(written, &error, JSON_STRICT, "{s:s, s?s, s:s}", "check", &name, "op",
                     &out->op, "reason", &out->reason) != 0) {
    return REFUSAL("%s", error.text);
  }
  while (out->check < CHECK_COUNT && strcmp(check_table[out->check].name, name) != 0) out->check++;
  if (out->check == CHECK_COUNT) return REFUSAL("there is no check '%s'", name);
  if (!check_is_waivable(out->check)) {
    return REFUSAL(
        "'%s' cannot be waived, since a plugin that fails it gives wrong results or harms its host",
        name);
  }
  return require_reason(out->reason);
}

// NaN if it is not a bound.
static double bound_of(const json_t *written) {
  const char *text = json_string_value(written);
  if (json_is_number(written)) return json_number_value(written);
  return text && (strcmp(text, "inf") == 0 || strcmp(text, "-inf") == 0) ? strtod(text, NULL) : NAN;
}

bool domain_range(const domain *self, const char *name, double *out_low, double *out_high) {
  const json_t *range = json_object_get(self->ranges, name);
  *out_low = bound_of(json_array_get(range, 0));
  *out_high = bound_of(json_array_get(range, 1));
  return json_array_size(range) == 2 && *out_low <= *out_high;
}

static od_status parse_domain(json_t *written, domain *out) {
  int is_finite = 0, is_generated_only = 0;
  json_int_t largest_size = 0;
  json_error_t error;
  *out = (domain){0};
  if (json_unpack_ex(written, &error, JSON_STRICT, "{s:s, s:s, s?o, s?b, s?b, s?I, s?F, s?F}", "op",
                     &out->op, "reason", &out->reason, "ranges", &out->ranges, "finite", &is_finite,
                     "generated_only", &is_generated_only, "largest_size", &largest_size, "atol",
                     &out->absolute, "rtol", &out->relative) != 0) {
    return REFUSAL("%s", error.text);
  }
  out->is_finite = is_finite;
  out->is_generated_only = is_generated_only;
  out->largest_size = largest_size;
  if (largest_size < 0 || out->absolute < 0 || out->relative < 0) {
    return REFUSAL("a size or a tolerance is negative");
  }
  if (out->ranges && !json_is_object(out->ranges)) return REFUSAL("\"ranges\" must be an object");
  const char *name;
  json_t *range;
  json_object_foreach(out->ranges, name, range) {
    double low, high;
    if (domain_range(out, name, &low, &high)) continue;
    return REFUSAL("the range of '%s' must be [lowest, highest]", name);
  }
  return require_reason(out->reason);
}

waiver cases_file_waiver(const cases_file *self, size_t index) {
  waiver found;
  od_status_free(parse_waiver(json_array_get(self->waivers, index), &found));
  return found;
}

domain cases_file_domain(const cases_file *self, size_t index) {
  domain found;
  od_status_free(parse_domain(json_array_get(self->domains, index), &found));
  return found;
}

static od_status parse_file(json_t *root, cases_file *out) {
  json_t *version = json_object_get(root, "version");
  if (json_integer_value(version) != FORMAT_VERSION) {
    return REFUSAL("it must have \"version\": %d, the only one that this opdock reads",
                   FORMAT_VERSION);
  }
  json_error_t error;
  const char *comment;
  if (json_unpack_ex(root, &error, JSON_STRICT, "{s:o, s?o, s?o, s?o, s?s}", "version", &version,
                     "examples", &out->examples, "waivers", &out->waivers, "domains", &out->domains,
                     "comment", &comment) != 0) {
    return REFUSAL("%s", error.text);
  }
  if ((out->examples && !json_is_array(out->examples)) ||
      (out->waivers && !json_is_array(out->waivers)) ||
      (out->domains && !json_is_array(out->domains))) {
    return REFUSAL("\"examples\", \"waivers\" and \"domains\" must be arrays");
  }
  for (size_t i = 0; i < json_array_size(out->waivers); i++) {
    OD_TRY(od_status_prefix(parse_waiver(json_array_get(out->waivers, i), &(waiver){0}),
                            "waiver %zu", i + 1));
  }
  for (size_t i = 0; i < json_array_size(out->domains); i++) {
    domain parsed;
    OD_TRY(od_status_prefix(parse_domain(json_array_get(out->domains, i), &parsed), "domain %zu",
                            i + 1));
    if (cases_file_domain_of(out, parsed.op).op != parsed.op) {
      return REFUSAL("%s has two domains", parsed.op);
    }
  }
  return OD_OK;
}

// The JSON is kept for as long as the process lives.
od_status cases_file_read(const char *path, cases_file *out) {
  json_t *root = NULL;
  cases_file parsed = {0};
  OD_TRY(read_json(path, &root));
  OD_TRY(od_status_prefix(parse_file(root, &parsed), "%s", path));
  *out = parsed;
  return OD_OK;
}

uint64_t cases_file_waivers(const cases_file *self, const char *op) {
  uint64_t checks = 0;
  for (size_t i = 0; i < json_array_size(self->waivers); i++) {
    const waiver each = cases_file_waiver(self, i);
    if (!each.op || (op && strcmp(each.op, op) == 0)) checks |= (uint64_t)1 << each.check;
  }
  return checks;
}

domain cases_file_domain_of(const cases_file *self, const char *op) {
  for (size_t i = 0; i < json_array_size(self->domains); i++) {
    const domain each = cases_file_domain(self, i);
    if (each.op && strcmp(each.op, op) == 0) return each;
  }
  return (domain){0};
}
