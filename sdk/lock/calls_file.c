#include "sdk/lock/calls_file.h"

#include "opdock/sdk/dims.h"

enum { MOST_IDS = 1 << 20 };

static const int64_t most_count = INT64_C(1) << 62;

static od_dtype dtype_named(const char *name) {
  for (od_dtype dtype = 1; dtype < OD_DTYPE_END; dtype++) {
    if (od_dtype_kind_of(dtype) != OD_KIND_NONE && strcmp(od_dtype_name(dtype), name) == 0)
      return dtype;
  }
  return OD_DTYPE_UNKNOWN;
}

static od_status parse_shape(arena *memory, char *sizes, od_shape *out_shape) {
  int64_t *dims = ARENA_NEW(memory, int64_t, OD_DIMS_MAX_RANK), rank = 0, count;
  if (!dims) return od_out_of_memory();
  if (!*sizes) sizes = NULL;
  for (const char *size; (size = strsep(&sizes, ","));) {
    if (rank == OD_DIMS_MAX_RANK) return DAMAGED("it has more than %d axes", OD_DIMS_MAX_RANK);
    if (!parse_integer(size, 0, INT64_MAX, &dims[rank++]))
      return DAMAGED("'%s' is not a size", size);
  }
  *out_shape = od_shape_of(rank, dims);
  return od_shape_count(*out_shape, &count);
}

static od_status parse_values(arena *memory, char *values, recorded_input *out) {
  const int64_t count = od_shape_product(out->shape, 0, out->shape.rank);
  const od_dtype_kind kind = od_dtype_kind_of(out->dtype);
  if (kind == OD_KIND_STRING || kind == OD_KIND_COMPLEX || kind == OD_KIND_OBJECT)
    return DAMAGED("only real numbers can be given");
  int64_t given = 0;
  out->values = ARENA_NEW(memory, const char *, strlen(values) + 1);
  if (!out->values) return od_out_of_memory();
  for (const char *value; (value = strsep(&values, ","));) {
    char *end;
    (void)strtod(value, &end);
    if (!*value || *end) return DAMAGED("'%s' is not a number", value);
    out->values[given++] = value;
  }
  return given == count
             ? OD_OK
             : DAMAGED("it has %lld values for %lld elements", (long long)given, (long long)count);
}

// [const:]DTYPE[SIZES][{VALUES}], which it takes apart.
static od_status parse_input(arena *memory, char *rest, recorded_input *out) {
  out->is_constant = strncmp(rest, "const:", strlen("const:")) == 0;
  if (out->is_constant) rest += strlen("const:");
  const char *name = strsep(&rest, "[");
  char *sizes = strsep(&rest, "]");
  if (!rest) return DAMAGED("an input is written as float32[8,768]");
  out->dtype = dtype_named(name);
  if (!out->dtype) return DAMAGED("there is no dtype '%s'", name);
  OD_TRY(parse_shape(memory, sizes, &out->shape));
  if (!*rest) return OD_OK;
  if (*rest != '{' || rest[strlen(rest) - 1] != '}')
    return DAMAGED("values are written as int32[2]{1,0}");
  rest[strlen(rest) - 1] = '\0';
  return parse_values(memory, rest + 1, out);
}

// Gives the word without its id in `*out_own`, unless it only belongs to a group.
static od_status parse_word(arena *memory, char *word, recorded_call *call, char **out_own) {
  char *copy = (char *)arena_format(memory, "%s", word);
  if (!copy) return od_out_of_memory();
  *out_own = *word == '>' ? NULL : word;
  if (*word == '>')
    return parse_integer(word + 1, 0, MOST_IDS, &call->first_output_id)
               ? OD_OK
               : DAMAGED("it is not an id");
  if (word[strcspn(word, "=[")] == '=') {
    call->attr_names[call->attr_count] = strsep(&copy, "=");
    call->attr_values[call->attr_count] = word_text(memory, copy);
    return call->attr_values[call->attr_count++] ? OD_OK : od_out_of_memory();
  }
  recorded_input *input = &call->inputs[call->input_count];
  *input = (recorded_input){
      .dtype = OD_DTYPE_ABSENT, .shape = od_shape_unknown(), .id = call->input_count++};
  if (strcmp(word, "-") == 0) return OD_OK;
  char *id = copy;
  strsep(&id, "@");
  if (id && !parse_integer(id, 0, MOST_IDS, &input->id)) return DAMAGED("'%s' is not an id", id);
  *out_own = (char *)arena_format(memory, "%s", copy);
  return *out_own ? parse_input(memory, copy, input) : od_out_of_memory();
}

od_status recorded_call_parse(arena *memory, char *const *words, int64_t count,
                              recorded_call *out) {
  if (!count) return DAMAGED("a call has no op");
  *out = (recorded_call){.op = word_text(memory, words[0]),
                         .inputs = ARENA_NEW(memory, recorded_input, count),
                         .attr_names = ARENA_NEW(memory, const char *, count),
                         .attr_values = ARENA_NEW(memory, const char *, count),
                         .first_output_id = count};
  char **own = ARENA_NEW(memory, char *, count);
  if (!out->op || !out->inputs || !out->attr_names || !out->attr_values || !own)
    return od_out_of_memory();
  int64_t own_count = 1;
  own[0] = words[0];
  for (int64_t i = 1; i < count; i++) {
    OD_TRY(od_status_prefix(parse_word(memory, words[i], out, &own[own_count]), "'%s'", words[i]));
    own_count += own[own_count] != NULL;
  }
  out->text = join_words(memory, own, 0, own_count);
  return out->text ? OD_OK : od_out_of_memory();
}

// The words are those after the count.
static od_status parse_step(arena *memory, char *const *words, int64_t count, recorded_step *out) {
  const bool is_dynamic = count > 2 && strcmp(words[1], "dynamic") == 0;
  if (count < 3 || (!is_dynamic && strcmp(words[1], "static") != 0)) {
    return DAMAGED("a line is written as COUNT DEVICE static OP INPUTS ATTRIBUTES");
  }
  *out = (recorded_step){.device = word_text(memory, words[0]),
                         .is_dynamic = is_dynamic,
                         .calls = ARENA_NEW(memory, recorded_call, count / 2)};
  if (!out->device || !out->calls) return od_out_of_memory();
  for (int64_t first = 2, end = 2; first <= count; first = ++end) {
    while (end < count && strcmp(words[end], ";") != 0) end++;
    OD_TRY(recorded_call_parse(memory, words + first, end - first, &out->calls[out->call_count]));
    out->call_count++;
  }
  return OD_OK;
}

static od_status read_line(arena *memory, const word_line *line, counted_text *out) {
  if (!parse_integer(line->words[0], 1, most_count, &out->count))
    return DAMAGED("'%s' is not a count of calls", line->words[0]);
  arena temporary = {0};
  od_status status = parse_step(&temporary, line->words + 1, line->count - 1, &(recorded_step){0});
  arena_free(&temporary);
  OD_TRY(status);
  out->text = join_words(memory, line->words, 1, line->count);
  return out->text ? OD_OK : od_out_of_memory();
}

static int compare_texts(const void *a, const void *b) {
  return strcmp(((const counted_text *)a)->text, ((const counted_text *)b)->text);
}

od_status record_read_lines(arena *memory, const char *path, counted_text **out_lines,
                            int64_t *out_count) {
  word_file file;
  OD_TRY(word_file_read(memory, path, "calls", &file));
  counted_text *lines = *out_lines = ARENA_NEW(memory, counted_text, file.count);
  if (!lines) return od_out_of_memory();
  for (int64_t i = 0; i < file.count; i++)
    OD_TRY(at_line(read_line(memory, &file.lines[i], &lines[i]), path, &file.lines[i]));
  qsort(lines, (size_t)file.count, sizeof *lines, compare_texts);
  int64_t count = 0;
  for (int64_t i = 0; i < file.count; i++) {
    if (!count || compare_texts(&lines[count - 1], &lines[i]) != 0) {
      lines[count++] = lines[i];
    } else if (lines[count - 1].count < most_count - lines[i].count) {
      lines[count - 1].count += lines[i].count;
    }
  }
  *out_count = count;
  return OD_OK;
}

od_status record_read(arena *memory, const char *path, call_record *out) {
  counted_text *lines;
  OD_TRY(record_read_lines(memory, path, &lines, &out->step_count));
  out->steps = ARENA_NEW(memory, recorded_step, out->step_count);
  if (!out->steps) return od_out_of_memory();
  for (int64_t i = 0; i < out->step_count; i++) {
    word_line line;
    OD_TRY(word_line_split(memory, (char *)lines[i].text, &line));
    OD_TRY(parse_step(memory, line.words, line.count, &out->steps[i]));
    out->steps[i].count = lines[i].count;
  }
  return OD_OK;
}
