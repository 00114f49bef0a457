#include "sdk/conformance/cases/combinations.h"

#include "sdk/conformance/cases/elements.h"

// Past this, the other attributes step through their dtypes together.
enum { MOST_PER_DTYPE = 32 };

static bool list_has(const od_attr *list, od_dtype dtype) {
  for (int64_t i = 0; i < list->count; i++) {
    if (list->value.types[i] == dtype) return true;
  }
  return false;
}

bool attr_allows(const od_attr_schema *attr, od_dtype dtype) {
  return !attr->allowed || list_has(attr->allowed, dtype);
}

static bool allows(const od_attr_schema *attr, const od_kernel_info *entry, od_dtype dtype) {
  for (int64_t i = 0; entry && i < entry->allowed_type_count; i++) {
    const od_attr *list = &entry->allowed_types[i];
    if (strcmp(list->name, attr->name) == 0 && !list_has(list, dtype)) return false;
  }
  return attr_allows(attr, dtype);
}

static bool is_listed(const od_attr_schema *attr, const od_kernel_info *entry) {
  for (int64_t i = 0; entry && i < entry->allowed_type_count; i++) {
    if (strcmp(entry->allowed_types[i].name, attr->name) == 0) return true;
  }
  return attr->allowed;
}

// The core gives code that was built for ABI 1.0 no newer dtype, and a kernel a packed dtype only
// if it is listed.
static bool is_offered(const rig *setup, const od_attr_schema *attr, const od_kernel_info *entry,
                       od_dtype dtype) {
  bool knows_it = !setup->entry || OD_HAS_FIELD(od_kernel_def, setup->entry, device_memory);
  for (const od_op_def *op = setup->plugin.ops; op < setup->plugin.ops + setup->plugin.op_count;
       op++) {
    if (strcmp(op->name, setup->op) == 0) knows_it &= OD_HAS_FIELD(od_op_def, op, gradient);
  }
  return od_dtype_bits(dtype) && (knows_it || !od_dtype_abi_minor(dtype)) &&
         (!od_dtype_is_packed(dtype) || is_listed(attr, entry));
}

// Objects can be made only by a generator that knows them, so they are a last resort.
static void add_attr(combinations *self, const rig *setup, const od_attr_schema *attr,
                     const od_kernel_info *entry) {
  int count = 0;
  od_dtype *options = self->options[self->attr_count];
  for (od_dtype dtype = 0; dtype < OD_DTYPE_END; dtype++) {
    if (is_offered(setup, attr, entry, dtype) && allows(attr, entry, dtype))
      options[count++] = dtype;
  }
  for (od_dtype dtype = OD_RESOURCE, had_none = !count; had_none && dtype <= OD_VARIANT; dtype++) {
    if (allows(attr, entry, dtype)) options[count++] = dtype;
  }
  if (!count) job_end(VERDICT_UNTESTED, "the op allows none of its dtypes for %s", attr->name);
  self->attrs[self->attr_count] = attr;
  self->option_counts[self->attr_count++] = count;
}

static bool is_type(const od_attr_schema *attr) {
  return (attr->kind & ~OD_ATTR_LIST) == OD_ATTR_TYPE;
}

// The first that is not just for indices.
static const od_attr_schema *main_attr(const od_schema *schema) {
  const od_attr_schema *first = NULL;
  for (int64_t i = 0; i < schema->attr_count; i++) {
    const od_attr_schema *attr = schema->attrs[i];
    if (!is_type(attr)) continue;
    if (attr_allows(attr, OD_FLOAT32)) return attr;
    if (!first) first = attr;
  }
  return first;
}

static void count_combinations(combinations *self) {
  int32_t product = 1, longest = 1;
  for (int i = 1; i < self->attr_count; i++) {
    if (product <= MOST_PER_DTYPE) product *= self->option_counts[i];
    if (self->option_counts[i] > longest) longest = self->option_counts[i];
  }
  self->per_dtype = product <= MOST_PER_DTYPE ? product : longest;
  self->count = self->per_dtype * (self->attr_count ? self->option_counts[0] : 1);
}

void combinations_of(const rig *setup, combinations *out) {
  const od_schema *schema = setup->schema;
  od_list *entries;
  must(od_context_list_kernels(setup->context, schema->name, &entries));
  const od_kernel_info *entry = NULL;
  for (int64_t i = 0; i < entries->count; i++) {
    const od_kernel_info *each = entries->items[i];
    if (strcmp(each->label, LABEL_SUBJECT) == 0) entry = each;
  }
  *out = (combinations){0};
  const od_attr_schema *first = main_attr(schema);
  if (first) add_attr(out, setup, first, entry);
  for (int64_t i = 0; i < schema->attr_count; i++) {
    if (!is_type(schema->attrs[i]) || schema->attrs[i] == first) continue;
    if (out->attr_count == MAX_TYPE_ATTRS) {
      job_end(VERDICT_UNTESTED, "the op has more than %d type attributes", MAX_TYPE_ATTRS);
    }
    add_attr(out, setup, schema->attrs[i], entry);
  }
  od_list_free(entries);
  if (!first || !attr_allows(first, OD_FLOAT32)) {
    if (schema->output_count) out->fixed = schema->outputs[0]->dtype;
    if (schema->input_count) out->fixed = schema->inputs[0]->dtype;
  }
  count_combinations(out);
}

combination combination_at(const combinations *all, int32_t index) {
  combination self = {.all = all, .main = all->fixed};
  if (!all->attr_count) return self;
  self.dtypes[0] = all->options[0][index / all->per_dtype];
  if (!self.main) self.main = self.dtypes[0];
  int32_t stride = 1;
  for (int i = 1; i < all->attr_count; i++) {
    const int count = all->option_counts[i];
    if (stride * count > all->per_dtype) stride = 1;
    self.dtypes[i] = all->options[i][index % all->per_dtype / stride % count];
    stride *= count;
  }
  return self;
}

od_dtype combination_dtype(const combination *self, const char *attr) {
  for (int i = 0; i < self->all->attr_count; i++) {
    if (strcmp(self->all->attrs[i]->name, attr) == 0) return self->dtypes[i];
  }
  return OD_DTYPE_UNKNOWN;
}
