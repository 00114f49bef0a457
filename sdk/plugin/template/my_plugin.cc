#include <opdock/opdock.hpp>

namespace {

// The constructor runs once for each use of the op. Calls may overlap, since operator() is const.
class Scaling {
 public:
  explicit Scaling(od::Node node) : factor_(node.attr<float>("factor")) {}

  void operator()(od::Call call) const {
    const auto x = call.input<float>(0);
    const auto y = call.output<float>(0);
    call.parallel_for(x.size(), 1 << 16, [&](int64_t i) { y[i] = factor_ * x[i]; });
  }

 private:
  float factor_;
};

}  // namespace

OD_OP("MyPlugin", "(x: float32[...]; factor: float = 2.0) -> (y: float32[...])");
OD_KERNEL_CLASS("MyPlugin", "cpu", "", OD_PRIORITY_DEFAULT, Scaling);
OD_PLUGIN("my_plugin", "0.1.0");
