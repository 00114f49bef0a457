// Declares the plugins' own ops to ONNX Runtime, which refuses a model that has an op it does not
// know. They are custom ops, so its CPU provider can run the nodes that this provider declines.
#include <stdatomic.h>
#include <sys/stat.h>

#include "opdock/inspect.h"
#include "sdk/frameworks/onnxruntime/overloads.h"
#include "sdk/frameworks/onnxruntime/provider/options.h"
#include "sdk/frameworks/onnxruntime/runtime.h"

// ONNX Runtime never says when it is done with a domain. So each lasts as long as the process, and
// serves all the options that name the same builds of the same files.
typedef struct kept_domain {
  struct kept_domain *earlier;
  arena memory;
  const char *key;
  od_context *context;
  OrtCustomOpDomain *domain;
} kept_domain;

static _Atomic(kept_domain *) kept_domains;

// Null when out of memory.
static const char *key_of(const provider_options *options, arena *memory) {
  const od_isolation *isolation = &options->isolation;
  const char *key =
      arena_format(memory, "%s:%s:%d:%d:%jd", options->prefer, options->lock ? options->lock : "/",
                   isolation->mode, (int)isolation->flags, (intmax_t)isolation->call_timeout_ms);
  for (int64_t i = 0; key && i < options->plugin_count; i++) {
    struct stat file;
    if (stat(options->plugins[i], &file) != 0) file = (struct stat){0};
    key = arena_format(memory, "%s:%s:%ju:%jd.%ld", key, options->plugins[i],
                       (uintmax_t)file.st_ino, (intmax_t)file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
  }
  return key;
}

static od_status add_op(kept_domain *self, const char *name) {
  od_bridge_op *op;
  overloads *all;
  OD_TRY(od_bridge_op_create(self->context, name, "", 0, &op));
  OD_TRY(overloads_create(op, &all));
  OD_TRY(arena_own(&self->memory, free, all));
  return overloads_add(all, self->domain);
}

// Adds the ops that some plugin other than `std` defines.
static od_status add_ops(kept_domain *self, const od_list *names) {
  for (int64_t i = 0; i < names->count; i++) {
    const od_schema *schema;
    od_status missing = od_context_find_op(self->context, names->items[i], &schema);
    od_status_free(missing);
    if (!missing && strcmp(schema->plugin, "std") != 0) OD_TRY(add_op(self, schema->name));
  }
  return OD_OK;
}

static od_status fill_domain(kept_domain *self, const provider_options *options) {
  OD_TRY(options_make_context(options, &self->context));
  OD_TRY(ort_check(ort->CreateCustomOpDomain(CUSTOM_OP_DOMAIN, &self->domain)));
  for (int64_t i = 0; i < options->plugin_count; i++) {
    struct stat file;
    if (stat(options->plugins[i], &file) == 0 && S_ISDIR(file.st_mode)) continue;
    od_list *names;
    OD_TRY(od_context_list_plugin_ops(self->context, options->plugins[i], &names));
    od_status status = add_ops(self, names);
    od_list_free(names);
    OD_TRY(status);
  }
  return OD_OK;
}

// Sets `*out_found` to `fresh`, which is then kept, unless an earlier domain has the same key.
static od_status find_domain(const OrtSessionOptions *session, kept_domain *fresh,
                             const kept_domain **out_found) {
  provider_options options;
  OD_TRY(options_read(session, &fresh->memory, &options));
  if (!options.plugin_count) {
    return od_errorf(OD_FAILED_PRECONDITION,
                     "append the provider, with the option 'plugins', before registering its ops");
  }
  fresh->key = key_of(&options, &fresh->memory);
  if (!fresh->key) return od_out_of_memory();
  for (*out_found = kept_domains; *out_found; *out_found = (*out_found)->earlier) {
    if (strcmp((*out_found)->key, fresh->key) == 0) return OD_OK;
  }
  OD_TRY(fill_domain(fresh, &options));
  while (!atomic_compare_exchange_weak(&kept_domains, &fresh->earlier, fresh)) continue;
  *out_found = fresh;
  return OD_OK;
}

// What ONNX Runtime calls in a library of custom ops.
OD_EXPORT OrtStatus *RegisterCustomOps(OrtSessionOptions *session, const OrtApiBase *base);

OrtStatus *RegisterCustomOps(OrtSessionOptions *session, const OrtApiBase *base) {
  OrtStatus *error = ort_connect(base);
  if (error) return error;
  kept_domain *fresh = calloc(1, sizeof *fresh);
  if (!fresh) return to_ort_error(od_out_of_memory());
  const kept_domain *found = NULL;
  od_status status = find_domain(session, fresh, &found);
  if (found != fresh) {
    if (fresh->domain) ort->ReleaseCustomOpDomain(fresh->domain);
    od_context_release(fresh->context);
    arena_free(&fresh->memory);
    free(fresh);
  }
  return status ? to_ort_error(status) : ort->AddCustomOpDomain(session, found->domain);
}
