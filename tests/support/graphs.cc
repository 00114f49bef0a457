#include "tests/support/graphs.h"

namespace odtest {
namespace {

template <typename T>
int64_t Count(const std::vector<T> &items) {
  return static_cast<int64_t>(items.size());
}

}  // namespace

Graph::Graph(const Context &context) {
  od_graph *graph = nullptr;
  Require(od_graph_create(context.get(), &graph));
  graph_.reset(graph, od_graph_release);
}

od_status Graph::TryAdd(const std::string &name, const char *op, const Outputs &inputs,
                        const Attrs &attrs, uint32_t flags) {
  const od_operation_def def = {sizeof def,    flags,         name.c_str(), op,
                                inputs.data(), Count(inputs), attrs.data(), Count(attrs)};
  return od_graph_add(get(), &def, nullptr);
}

od_output Graph::Add(const std::string &name, const char *op, const Outputs &inputs,
                     const Attrs &attrs, uint32_t flags) {
  Require(TryAdd(name, op, inputs, attrs, flags));
  return Find(name);
}

od_output Graph::Placeholder(const std::string &name, const Dims &dims, od_dtype dtype) {
  return Add(name, "Placeholder", {},
             {od_attr_type("dtype", dtype), od_attr_shape("shape", ShapeOf(dims))});
}

od_output Graph::Const(const std::string &name, const Tensor &value) {
  return Add(name, "Const", {},
             {od_attr_type("dtype", value->dtype), od_attr_tensor("value", value.get())});
}

od_output Graph::Find(const std::string &name) const {
  od_output output;
  Require(od_graph_find_output(get(), name.c_str(), &output));
  return output;
}

std::string Graph::Infer(od_output output) {
  od_tensor_spec spec;
  Require(od_graph_infer(get(), output, &spec));
  return std::string(od_dtype_name(spec.dtype)) + od_shape_format(spec.shape).text;
}

od_status Session::Create(const Graph &graph, const Outputs &feeds, const Outputs &fetches,
                          od_session_options options) {
  options.struct_size = sizeof options;
  options.feeds = feeds.data();
  options.feed_count = Count(feeds);
  options.fetches = fetches.data();
  options.fetch_count = Count(fetches);
  od_session *session = nullptr;
  OD_TRY(od_session_create(graph.get(), &options, &session));
  session_.reset(session, od_session_release);
  fetch_count_ = fetches.size();
  return OD_OK;
}

od_status Session::TryRun(const std::vector<Tensor> &feeds, std::vector<Tensor> *fetches,
                          const od_run_options *options) const {
  std::vector<const od_tensor *> borrowed;
  borrowed.reserve(feeds.size());
  for (const Tensor &feed : feeds) borrowed.push_back(feed.get());
  std::vector<od_tensor *> results(fetch_count_);
  OD_TRY(od_session_run(get(), options, borrowed.data(), results.data()));
  std::vector<Tensor> owned;
  owned.reserve(results.size());
  for (od_tensor *result : results) owned.push_back(Own(result));
  if (fetches) *fetches = owned;
  return OD_OK;
}

std::vector<Tensor> Session::Run(const std::vector<Tensor> &feeds) const {
  std::vector<Tensor> fetches;
  Require(TryRun(feeds, &fetches));
  return fetches;
}

std::vector<std::string> Session::Trace(const std::vector<Tensor> &feeds) const {
  std::vector<std::string> words;
  od_run_options options = {sizeof options};
  options.user_data = &words;
  options.observe = [](void *list, const od_trace_event *event) {
    const char *const names[] = {"", event->name, "upload", "download", "copy", "wait"};
    static_cast<std::vector<std::string> *>(list)->emplace_back(names[event->kind]);
  };
  Require(TryRun(feeds, nullptr, &options));
  return words;
}

Prepared Prepare(const Context &context, const char *op, const std::vector<od_tensor_spec> &inputs,
                 const Attrs &attrs, od_stream *stream) {
  const od_op_call call = {sizeof call, 0, op, attrs.data(), Count(attrs), stream};
  od_prepared *prepared = nullptr;
  Require(od_prepare(context.get(), &call, inputs.data(), Count(inputs), &prepared));
  return {prepared, od_prepared_release};
}

}  // namespace odtest
