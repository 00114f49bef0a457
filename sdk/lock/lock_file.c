#include "sdk/lock/lock_file.h"

#include <errno.h>
#include <sha2.h>
#include <unistd.h>

#include "sdk/common/processor.h"
#include "sdk/lock/calls_file.h"

enum { KERNEL_WORDS = 3 };

static const char *const verbs[] = {[OD_RULE_EXCLUDE] = "exclude",
                                    [OD_RULE_PIN] = "use",
                                    [OD_RULE_KEEP] = "keep",
                                    [OD_RULE_UNFUSED] = "unfuse"};

static od_status parse_kernel(arena *memory, char *const *words, od_kernel_rule *out) {
  int64_t priority;
  if (!parse_integer(words[2], INT32_MIN, INT32_MAX, &priority))
    return DAMAGED("'%s' is not a priority", words[2]);
  out->plugin = word_text(memory, words[0]);
  out->cpu_features = word_text(memory, words[1]);
  out->priority = (int32_t)priority;
  return out->plugin && out->cpu_features ? OD_OK : od_out_of_memory();
}

static od_status require_listed(const lock_file *self, const char *device, const char *plugin) {
  int64_t at = 0;
  while (at < self->device_count && strcmp(self->devices[at].kind, device) != 0) at++;
  if (at == self->device_count) return DAMAGED("no earlier line describes the device '%s'", device);
  for (at = 0; at < self->plugin_count; at++) {
    if (strcmp(self->plugins[at].name, plugin) == 0) return OD_OK;
  }
  return DAMAGED("no earlier line has the hash of the plugin '%s'", plugin);
}

// VERB DEVICE OP INPUTS ATTRIBUTES -> PLUGIN FEATURES PRIORITY
static od_status parse_choice(arena *memory, const word_line *line, lock_file *self) {
  keyed_rule *added = &self->rules[self->rule_count];
  char *const *words = line->words;
  const int64_t arrow = line->count - KERNEL_WORDS - 1;
  if (arrow < 3 || strcmp(words[arrow], "->") != 0)
    return DAMAGED("a choice ends with '-> PLUGIN FEATURES PRIORITY'");
  recorded_call call;
  OD_TRY(recorded_call_parse(memory, words + 2, arrow - 2, &call));
  OD_TRY(parse_kernel(memory, words + arrow + 1, &added->rule));
  od_shape *shapes = ARENA_NEW(memory, od_shape, call.input_count);
  const int64_t first_attr = 3 + call.input_count;
  const char *device = word_text(memory, words[1]),
             *attrs = join_words(memory, words, first_attr, arrow);
  added->key = attrs
                   ? arena_format(memory, "%s %s%s%s", words[1], words[2], *attrs ? " " : "", attrs)
                   : NULL;
  self->inputs[self->rule_count] = join_words(memory, words, 3, first_attr);
  if (!shapes || !device || !added->key || !self->inputs[self->rule_count])
    return od_out_of_memory();
  for (int64_t i = 0; i < call.input_count; i++) shapes[i] = call.inputs[i].shape;
  added->op = call.op;
  added->rule.shapes = shapes;
  added->rule.shape_count = call.input_count;
  return require_listed(self, device, added->rule.plugin);
}

static od_status parse_rule(arena *memory, const word_line *line, int32_t kind, lock_file *self) {
  keyed_rule *added = &self->rules[self->rule_count];
  added->rule = (od_kernel_rule){.struct_size = sizeof(od_kernel_rule), .kind = kind};
  if (kind != OD_RULE_EXCLUDE) {
    OD_TRY(parse_choice(memory, line, self));
  } else {
    if (line->count != 2 + KERNEL_WORDS)
      return DAMAGED("it must be 'exclude OP PLUGIN FEATURES PRIORITY'");
    added->op = added->key = word_text(memory, line->words[1]);
    OD_TRY(added->op ? parse_kernel(memory, line->words + 2, &added->rule) : od_out_of_memory());
  }
  self->rule_count++;
  return OD_OK;
}

static od_status parse_plugin(arena *memory, const word_line *line, lock_file *self) {
  char *const *words = line->words;
  if (line->count != 4 || strlen(words[2]) != HASH_TEXT_SIZE - 1 ||
      words[2][strspn(words[2], "0123456789abcdef")]) {
    return DAMAGED("it must be 'plugin NAME SHA-256 FILE', with 64 hexadecimal digits");
  }
  const locked_plugin added = {word_text(memory, words[1]), words[2], word_text(memory, words[3])};
  if (!added.name || !added.file_name) return od_out_of_memory();
  for (int64_t i = 0; i < self->plugin_count; i++) {
    if (strcmp(self->plugins[i].name, added.name) == 0)
      return DAMAGED("the plugin '%s' has two hashes", added.name);
  }
  self->plugins[self->plugin_count++] = added;
  return OD_OK;
}

static od_status parse_line(arena *memory, const word_line *line, lock_file *self) {
  const char *verb = line->words[0];
  for (int32_t kind = OD_RULE_EXCLUDE; kind <= OD_RULE_UNFUSED; kind++) {
    if (strcmp(verb, verbs[kind]) == 0) return parse_rule(memory, line, kind, self);
  }
  if (strcmp(verb, "plugin") == 0) return parse_plugin(memory, line, self);
  if (strcmp(verb, "device") != 0 || line->count < 3)
    return DAMAGED("'%s' does not start a line of a lock", verb);
  const char *description = join_words(memory, line->words, 2, line->count);
  const locked_device added = {word_text(memory, line->words[1]), description};
  self->devices[self->device_count++] = added;
  return added.kind && description ? OD_OK : od_out_of_memory();
}

od_status lock_file_read(arena *memory, const char *path, lock_file *out) {
  word_file file;
  OD_TRY(word_file_read(memory, path, "lock", &file));
  const word_line *last = &file.lines[file.count - 1];
  if (last->count != 1 || strcmp(last->words[0], "end") != 0) {
    return od_errorf(OD_DATA_LOSS, "%s: its last line is not 'end', so it may be cut short", path);
  }
  *out = (lock_file){.devices = ARENA_NEW(memory, locked_device, file.count),
                     .plugins = ARENA_NEW(memory, locked_plugin, file.count),
                     .rules = ARENA_NEW(memory, keyed_rule, file.count),
                     .inputs = ARENA_NEW(memory, const char *, file.count)};
  if (!out->devices || !out->plugins || !out->rules || !out->inputs) return od_out_of_memory();
  for (const word_line *line = file.lines; line < last; line++)
    OD_TRY(at_line(parse_line(memory, line, out), path, line));
  return OD_OK;
}

static void print_words(FILE *out, const char *first, const char *second) {
  fputc(' ', out);
  print_word(out, first);
  fputc(' ', out);
  print_word(out, second);
}

static void write_rule(const keyed_rule *each, const char *inputs, FILE *out) {
  fprintf(out, "%s ", verbs[each->rule.kind]);
  if (each->rule.kind == OD_RULE_EXCLUDE) {
    print_word(out, each->op);
  } else {
    const char *op = strchr(each->key, ' ') + 1, *attrs = op + strcspn(op, " ");
    fprintf(out, "%.*s%s%s%s ->", (int)(attrs - each->key), each->key, *inputs ? " " : "", inputs,
            attrs);
  }
  print_words(out, each->rule.plugin, each->rule.cpu_features);
  fprintf(out, " %d\n", each->rule.priority);
}

void lock_file_write(const lock_file *self, FILE *out) {
  fputs("opdock lock 1\n", out);
  for (int64_t i = 0; i < self->device_count; i++) {
    fputs("device ", out);
    print_word(out, self->devices[i].kind);
    fprintf(out, " %s\n", self->devices[i].description);
  }
  for (const locked_plugin *each = self->plugins; each < self->plugins + self->plugin_count;
       each++) {
    fputs("plugin", out);
    print_words(out, each->name, each->hash);
    fputc(' ', out);
    print_word(out, each->file_name);
    fputc('\n', out);
  }
  for (int64_t i = 0; i < self->rule_count; i++) write_rule(&self->rules[i], self->inputs[i], out);
  fputs("end\n", out);
}

// A virtual machine's name for its processor may be the same for several generations. The result is
// printable words with one space between each two, as reading a line gives them.
const char *describe_device(const od_stream *stream, char text[DEVICE_TEXT_SIZE]) {
  char name[PROCESSOR_TEXT_SIZE], family[PROCESSOR_TEXT_SIZE], model[PROCESSOR_TEXT_SIZE];
  if (stream) {
    snprintf(text, DEVICE_TEXT_SIZE, "%s", stream->device->description);
  } else {
    const char *first = processor_fact("cpu family", family),
               *second = processor_fact("model", model);
    if (!first) first = processor_fact("CPU implementer", family);
    if (!second) second = processor_fact("CPU part", model);
    snprintf(text, DEVICE_TEXT_SIZE, "%.200s (family %.20s, model %.20s)",
             describe_processor(name).description, first ? first : "?", second ? second : "?");
  }
  char *next = text;
  for (const char *at = text; *at; at++) {
    if (*at > ' ' && *at <= '~') {
      *next++ = *at;
    } else if (next > text && next[-1] != ' ') {
      *next++ = ' ';
    }
  }
  if (next > text && next[-1] == ' ') next--;
  *next = '\0';
  return *text ? text : "unnamed";
}

od_status hash_descriptor(int file, char out_text[HASH_TEXT_SIZE]) {
  SHA2_CTX state;
  uint8_t block[16384];
  ssize_t count;
  SHA256Init(&state);
  for (off_t done = 0; (count = pread(file, block, sizeof block, done)) > 0; done += count) {
    SHA256Update(&state, block, (size_t)count);
  }
  if (count < 0) return od_errorf(OD_FAILED_PRECONDITION, "it cannot be read: %s", strerror(errno));
  SHA256End(&state, out_text);
  return OD_OK;
}
