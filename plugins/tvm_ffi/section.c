#include "plugins/tvm_ffi/section.h"

#include <errno.h>
#include <locale.h>

static bool is_keyword(const name *taken, TVMFFIAny *out) {
  const bool is_true = same(taken->text, "true"),
             is_boolean = is_true || same(taken->text, "false");
  *out = (TVMFFIAny){is_boolean ? kTVMFFIBool : kTVMFFINone, 0, is_true};
  return is_boolean || same(taken->text, "none");
}

od_status constant_parse(const char **text, TVMFFIAny *out) {
  if (starts_name(peek(text))) {
    name taken;
    OD_TRY(take_name(text, "a value", &taken));
    return is_keyword(&taken, out)
               ? OD_OK
               : MISTAKE("expected a number, true or false, not '%s'", taken.text);
  }
  // The host's locale must not decide what a decimal point is.
  const locale_t neutral = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  if (!neutral) return od_out_of_memory();
  char *real_end, *integer_end;
  const double real = strtod_l(*text, &real_end, neutral);
  freelocale(neutral);
  errno = 0;
  const int64_t integer = strtoll(*text, &integer_end, 10);
  if (real_end == *text) return unexpected(text, "a name or a number");
  *out = integer_end == real_end && !errno ? (TVMFFIAny){kTVMFFIInt, 0, integer}
                                           : any_of(kTVMFFIFloat, &real, sizeof real);
  *text = real_end;
  return OD_OK;
}

static od_status parse_words(const char *text, section *out) {
  out->word_count = 0;
  for (bool has_more = peek(&text); has_more; has_more = take(&text, ',')) {
    if (out->word_count == MAX_ARGUMENTS)
      return MISTAKE("there are over %d arguments", MAX_ARGUMENTS);
    word *added = &out->words[out->word_count++];
    const bool is_name = starts_name(peek(&text));
    OD_TRY(is_name ? take_name(&text, "a name", &added->name)
                   : constant_parse(&text, &added->constant));
    if (is_name && is_keyword(&added->name, &added->constant)) *added->name.text = '\0';
  }
  return expect_end(&text);
}

static od_status parse_rule(const char *key, const char *value, bool is_rank, section *out) {
  if (out->rule_count == MAX_RULES)
    return MISTAKE("there are over %d ranks and requirements", MAX_RULES);
  rule *added = &out->rules[out->rule_count++];
  OD_TRY(take_name(&key, "one of the op's names", &added->name));
  OD_TRY(expect_end(&key));
  added->rank = is_rank ? *value - '0' : -1;
  if (is_rank)
    return is_digit(*value) && !value[1] && added->rank <= MAX_RANK
               ? OD_OK
               : MISTAKE("a rank is a number up to %d", MAX_RANK);
  if (!*value || strlen(value) >= MAX_TEXT)
    return MISTAKE("a requirement needs a value, of under %d characters", MAX_TEXT);
  memcpy(added->required, value, strlen(value) + 1);
  return OD_OK;
}

static od_status parse_entry(const entry *item, section *out, section_keys *keys) {
  const struct {
    const char *key;
    const entry **slot;
  } known[] = {{"function", &keys->function},
               {"signature", &keys->signature},
               {"constraints", &keys->constraints},
               {"device", &keys->device},
               {"doc", &keys->doc},
               {"gradient", &keys->gradient},
               {"alignment", &keys->alignment},
               {"arguments", &keys->arguments}};
  const char *key = item->key;
  name first;
  OD_TRY(take_name(&key, "a key", &first));
  if (same(first.text, "rank") || same(first.text, "require"))
    return parse_rule(key, item->value, same(first.text, "rank"), out);
  for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
    if (!same(known[i].key, item->key)) continue;
    if (*known[i].slot) return MISTAKE("line %d has '%s' too", (*known[i].slot)->line, item->key);
    *known[i].slot = item;
    return item == keys->arguments ? parse_words(item->value, out) : OD_OK;
  }
  return MISTAKE(
      "'%.60s' is not a key; those are function, signature, arguments, constraints, device, rank, "
      "require, alignment, gradient and doc",
      item->key);
}

od_status section_parse(const entry *entries, int count, section *out, section_keys *out_keys,
                        int *line) {
  out_keys->heading = entries;
  out->word_count = -1;
  for (const entry *item = entries + 1; item < entries + count; item++) {
    *line = item->line;
    OD_TRY(parse_entry(item, out, out_keys));
  }
  const entry *device = out_keys->device;
  *line = device ? device->line : entries->line;
  if (device && !same(device->value, "cpu") && !same(device->value, "cuda"))
    return MISTAKE("the device is cpu or cuda, not '%.40s'", device->value);
  *line = entries->line;
  return out_keys->function && *out_keys->function->value
             ? OD_OK
             : MISTAKE("it needs a line such as 'function = add_one'");
}
