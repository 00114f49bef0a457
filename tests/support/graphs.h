// Building and running graphs in tests.
#ifndef TESTS_SUPPORT_GRAPHS_H_
#define TESTS_SUPPORT_GRAPHS_H_

#include "tests/support/support.h"

namespace odtest {

using Outputs = std::vector<od_output>;

class Graph {
 public:
  explicit Graph(const Context &context);
  // Takes the graph over, unless `release` does nothing.
  explicit Graph(od_graph *graph, void (*release)(od_graph *) = od_graph_release)
      : graph_(graph, release) {}

  od_graph *get() const { return graph_.get(); }

  od_status TryAdd(const std::string &name, const char *op, const Outputs &inputs,
                   const Attrs &attrs = {}, uint32_t flags = 0);

  // These return output 0.
  od_output Add(const std::string &name, const char *op, const Outputs &inputs,
                const Attrs &attrs = {}, uint32_t flags = 0);
  od_output Placeholder(const std::string &name, const Dims &dims, od_dtype dtype = OD_FLOAT32);
  od_output Const(const std::string &name, const Tensor &value);

  od_output Find(const std::string &name) const;

  // "float32[2,?]"
  std::string Infer(od_output output);

 private:
  std::shared_ptr<od_graph> graph_;
};

class Session {
 public:
  Session() = default;
  Session(const Graph &graph, const Outputs &feeds, const Outputs &fetches,
          od_session_options options = {}) {
    Require(Create(graph, feeds, fetches, options));
  }

  od_status Create(const Graph &graph, const Outputs &feeds, const Outputs &fetches,
                   od_session_options options = {});

  od_session *get() const { return session_.get(); }

  od_status TryRun(const std::vector<Tensor> &feeds, std::vector<Tensor> *fetches = nullptr,
                   const od_run_options *options = nullptr) const;
  std::vector<Tensor> Run(const std::vector<Tensor> &feeds) const;

  // One word for each event of a run: a step's name, or "upload", "download", "copy" or "wait".
  std::vector<std::string> Trace(const std::vector<Tensor> &feeds) const;

 private:
  std::shared_ptr<od_session> session_;
  size_t fetch_count_ = 0;
};

using Prepared = std::shared_ptr<od_prepared>;

Prepared Prepare(const Context &context, const char *op, const std::vector<od_tensor_spec> &inputs,
                 const Attrs &attrs = {}, od_stream *stream = nullptr);

}  // namespace odtest

#endif  // TESTS_SUPPORT_GRAPHS_H_
