#include "sdk/frameworks/onnxruntime/provider/provider.h"

#include "opdock/stream.h"
#include "sdk/frameworks/onnxruntime/provider/group.h"
#include "sdk/frameworks/onnxruntime/provider/options.h"
#include "sdk/frameworks/onnxruntime/provider/partition.h"
#include "sdk/frameworks/onnxruntime/runtime.h"

typedef struct provider {
  OrtEp callbacks;
  arena memory;
  provider_options options;
  target target;
  report report;
} provider;

static const char *get_name(const OrtEp *self) { return (void)self, PROVIDER_NAME; }

static od_status claim_groups(onnx_graph *model, int64_t end, OrtEpGraphSupportInfo *claims) {
  // The sessions copy the weights that they need, so ONNX Runtime can free its own.
  const OrtNodeFusionOptions options = {ORT_API_VERSION, .drop_constant_initializers = true};
  const OrtNode **nodes = ARENA_NEW(&model->values.memory, const OrtNode *, model->node_count);
  if (!nodes) return od_out_of_memory();
  for (int64_t number = 0; number < end; number++) {
    size_t count = 0;
    for (int64_t i = 0; i < model->node_count; i++) {
      if (model->nodes[i].group == number) nodes[count++] = model->nodes[i].handle;
    }
    if (!count) continue;
    OD_TRY(ort_check(
        ort->GetEpApi()->EpGraphSupportInfo_AddNodesToFuse(claims, nodes, count, &options)));
  }
  return OD_OK;
}

// Planning keeps to this thread, so that the context never starts threads of its own.
static OrtStatus *get_capability(OrtEp *callbacks, const OrtGraph *graph,
                                 OrtEpGraphSupportInfo *claims) {
  provider *self = (provider *)callbacks;
  const int64_t thread_limit = od_limit_threads(1);
  onnx_graph model;
  int64_t end = 0;
  od_status status = onnx_graph_read(graph, &model);
  if (!status) status = translate_on_trial(&self->target, &model);
  if (!status) status = partition(&model, !self->options.has_cpu_fallback, &end);
  if (!status) status = report_refusals(&self->report, &model);
  if (!status) status = claim_groups(&model, end, claims);
  onnx_graph_free(&model);
  od_limit_threads(thread_limit);
  return to_ort_error(status);
}

// A group's session is ready since it was compiled, and needs no other state. That ONNX Runtime
// asks for some shows that all groups are compiled.
static OrtStatus *create_state(OrtNodeComputeInfo *kernel, OrtNodeComputeContext *node,
                               void **out_state) {
  (void)node;
  provider *self = ((group *)kernel)->owner;
  name_map_clear(&self->target.facts);
  report_close(&self->report);
  *out_state = NULL;
  return NULL;
}

static OrtStatus *compute(OrtNodeComputeInfo *kernel, void *state, OrtKernelContext *call) {
  (void)state;
  return to_ort_error(group_run((group *)kernel, call));
}

static void release_state(OrtNodeComputeInfo *kernel, void *state) { (void)kernel, (void)state; }

static void release_groups(OrtEp *self, OrtNodeComputeInfo **kernels, size_t count) {
  (void)self;
  for (size_t i = 0; i < count; i++) {
    group_destroy((group *)kernels[i]);
    kernels[i] = NULL;
  }
}

static OrtStatus *compile(OrtEp *callbacks, const OrtGraph **graphs, const OrtNode **fused_nodes,
                          size_t count, OrtNodeComputeInfo **out_kernels, OrtNode **out_nodes) {
  (void)out_nodes;
  provider *self = (provider *)callbacks;
  const int64_t thread_limit = od_limit_threads(1);
  od_status status = OD_OK;
  for (size_t i = 0; !status && i < count; i++) {
    group *made = NULL;
    status = group_create(&self->target, &self->report, graphs[i], fused_nodes[i], &made);
    if (status) {
      release_groups(callbacks, out_kernels, i);
      break;
    }
    made->callbacks = (OrtNodeComputeInfo){ORT_API_VERSION, create_state, compute, release_state};
    made->owner = self;
    out_kernels[i] = &made->callbacks;
  }
  od_limit_threads(thread_limit);
  return to_ort_error(status);
}

// Runs that shared a device's stream would see each other's deferred errors.
static OrtStatus *is_concurrent(OrtEp *callbacks, bool *out_is_concurrent) {
  *out_is_concurrent = !((provider *)callbacks)->target.stream;
  return NULL;
}

static void warn(void *logger, const char *message) {
  od_status_free(ort_check(ort->Logger_LogMessage(logger, ORT_LOGGING_LEVEL_WARNING, message,
                                                  "opdock", 0, "OpdockExecutionProvider")));
}

static od_status set_up(provider *self, const OrtSessionOptions *options, const OrtLogger *logger) {
  OD_TRY(options_read(options, &self->memory, &self->options));
  self->target.preferred_plugin = self->options.prefer;
  self->options.isolation.warn = warn;
  self->options.isolation.user_data = (void *)logger;
  OD_TRY(options_make_context(&self->options, &self->target.context));
  OD_TRY(od_context_load_locked_plugins(self->target.context));
  OD_TRY(od_context_stream(self->target.context, self->options.device, &self->target.stream));
  const char *mismatch = od_context_lock_mismatch(self->target.context, self->target.stream);
  if (mismatch) warn((void *)logger, mismatch);
  return report_open(logger, self->options.report, &self->report);
}

od_status provider_create(const OrtSessionOptions *options, const OrtLogger *logger,
                          OrtEp **out_provider) {
  provider *self = calloc(1, sizeof *self);
  if (!self) return od_out_of_memory();
  self->callbacks = (OrtEp){.ort_version_supported = ORT_API_VERSION,
                            .GetName = get_name,
                            .GetCapability = get_capability,
                            .Compile = compile,
                            .ReleaseNodeComputeInfos = release_groups,
                            .IsConcurrentRunSupported = is_concurrent};
  od_status status = set_up(self, options, logger);
  *out_provider = status ? NULL : &self->callbacks;
  if (status) provider_destroy(&self->callbacks);
  return status;
}

void provider_destroy(OrtEp *callbacks) {
  provider *self = (provider *)callbacks;
  if (!self) return;
  report_close(&self->report);
  name_map_clear(&self->target.facts);
  od_context_release(self->target.context);
  arena_free(&self->memory);
  free(self);
}
