#include "sdk/frameworks/onnxruntime/provider/group.h"

#include "opdock/tensor.h"
#include "sdk/frameworks/onnxruntime/runtime.h"

static od_status make_session(builder *b, const onnx_node *fused, group *self) {
  od_output *feeds = NEW(b, od_output, fused->input_count);
  od_output *fetches = NEW(b, od_output, fused->output_count);
  for (int64_t i = 0; feeds && i < fused->input_count; i++) {
    const term *input = fused->inputs[i] ? fused->inputs[i]->term : NULL;
    if (!input || input->value) continue;
    self->fed_inputs[self->feed_count] = (size_t)i;
    feeds[self->feed_count++] = input->output;
  }
  for (; fetches && self->fetch_count < fused->output_count; self->fetch_count++)
    fetches[self->fetch_count] = output_of(b, fused->outputs[self->fetch_count]->term);
  OD_TRY(take_error(b));
  self->keeps_inputs = b->has_state;
  const od_session_options options = {.struct_size = sizeof options,
                                      .feeds = feeds,
                                      .feed_count = self->feed_count,
                                      .fetches = fetches,
                                      .fetch_count = self->fetch_count,
                                      .stream = b->target->stream};
  return od_session_create(b->graph, &options, &self->session);
}

static od_status compile(builder *b, report *log, onnx_graph *model, const OrtNode *handle,
                         group **out_group) {
  onnx_node fused;
  OD_TRY(onnx_node_read(model, handle, &fused));
  OD_TRY(translate_group(b, model));
  group *self = *out_group = calloc(1, sizeof *self + (size_t)fused.input_count * sizeof(size_t));
  if (!self) return od_out_of_memory();
  OD_TRY(make_session(b, &fused, self));
  return report_steps(log, model, b->graph, self->session);
}

od_status group_create(target *where, report *log, const OrtGraph *graph, const OrtNode *fused,
                       group **out_group) {
  *out_group = NULL;
  onnx_graph model;
  builder b = builder_begin(where, false);
  od_status status = onnx_graph_read(graph, &model);
  if (!status) status = compile(&b, log, &model, fused, out_group);
  builder_end(&b);
  onnx_graph_free(&model);
  if (status) {
    group_destroy(*out_group);
    *out_group = NULL;
  }
  return status;
}

void group_destroy(group *self) {
  if (self) od_session_release(self->session);
  free(self);
}

// If ONNX Runtime fails to run them, the core does the loop on this thread.
static void run_workers(void *call, size_t count, od_worker_fn work, void *loop) {
  OrtStatus *error = ort->KernelContext_ParallelFor(call, work, count, 0, loop);
  if (error) ort->ReleaseStatus(error);
}

static od_status read_feed(const group *self, OrtKernelContext *call, int64_t index,
                           od_tensor **out_feed) {
  const OrtValue *value = NULL;
  OD_TRY(ort_check(ort->KernelContext_GetInput(call, self->fed_inputs[index], &value)));
  OD_TRY(borrow_ort_value(value, out_feed));
  if (!self->keeps_inputs) return OD_OK;
  od_tensor *lent = *out_feed;
  od_status status = od_tensor_from_data(lent->dtype, od_tensor_shape(lent), lent->data, out_feed);
  od_tensor_release(lent);
  return status;
}

static od_status write_output(OrtKernelContext *call, int64_t index, const od_tensor *result) {
  OrtValue *value = NULL;
  void *data = NULL;
  OD_TRY(ort_check(ort->KernelContext_GetOutput(call, (size_t)index, result->dims,
                                                (size_t)result->rank, &value)));
  if (!value || !result->count) return OD_OK;
  OD_TRY(ort_check(ort->GetTensorMutableData(value, &data)));
  // A caller may bind an output to the memory of an input, and the result may be a view of that.
  memmove(data, result->data, od_tensor_bytes(result));
  return OD_OK;
}

static od_status run(const group *self, OrtKernelContext *call, od_tensor **tensors) {
  od_tensor **fetches = tensors + self->feed_count;
  for (int64_t i = 0; i < self->feed_count; i++) OD_TRY(read_feed(self, call, i, &tensors[i]));
  OD_TRY(od_session_run(self->session, NULL, (const od_tensor *const *)tensors, fetches));
  for (int64_t i = 0; i < self->fetch_count; i++) OD_TRY(write_output(call, i, fetches[i]));
  return OD_OK;
}

od_status group_run(const group *self, OrtKernelContext *call) {
  const int64_t count = self->feed_count + self->fetch_count;
  arena_buffer buffer;
  arena memory = arena_in(&buffer);
  od_tensor **tensors = ARENA_NEW(&memory, od_tensor *, count);
  if (!tensors) return od_out_of_memory();
  const od_thread_lender lender = {sizeof lender, run_workers, call};
  const od_thread_lender *earlier = od_lend_threads(&lender);
  od_status status = run(self, call, tensors);
  od_lend_threads(earlier);
  for (int64_t i = 0; i < count; i++) od_tensor_release(tensors[i]);
  arena_free(&memory);
  return status;
}
