// Times starting, one eager op and one graph node on whichever libtensorflow the dynamic linker
// finds.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <string>

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/eager/c_api.h"

namespace {

constexpr int kRounds = 11, kNodes = 1000;
constexpr int64_t kElements = 4;

TF_Status *const status = TF_NewStatus();

// Deletes the tensor.
void RequireAll(TF_Tensor *result, float expected) {
  const float *data = result ? static_cast<float *>(TF_TensorData(result)) : nullptr;
  if (!data || std::count(data, data + kElements, expected) != kElements) {
    fprintf(stderr, "a result is wrong: %s\n", TF_Message(status));
    exit(1);
  }
  TF_DeleteTensor(result);
}

template <typename Work>
double MedianNanoseconds(int repeats, const Work &work) {
  double times[kRounds];
  for (double &time : times) {
    const auto begun = std::chrono::steady_clock::now();
    for (int i = 0; i < repeats; i++) work();
    time =
        std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - begun).count();
  }
  std::sort(times, times + kRounds);
  return times[kRounds / 2] / repeats;
}

// Both count from the start of the process, so they include loading the library.
void PrintCostSoFar() {
  const double milliseconds = 1e3 * double(clock()) / CLOCKS_PER_SEC;
  std::ifstream facts("/proc/self/status");
  double kibibytes = 0;
  for (std::string word; facts >> word;) {
    if (word == "VmHWM:") facts >> kibibytes;
  }
  printf("%-20s first result %5.1f ms %5.1f MiB", TF_Version(), milliseconds, kibibytes / 1024);
}

double TimeEagerOp(TF_Tensor *ones) {
  TFE_Context *context = TFE_NewContext(TFE_NewContextOptions(), status);
  TFE_TensorHandle *x = TFE_NewTensorHandle(ones, status), *sum = nullptr;
  const auto add = [&] {
    TFE_DeleteTensorHandle(sum);
    TFE_Op *op = TFE_NewOp(context, "AddV2", status);
    for (int i = 0; i < 2; i++) TFE_OpAddInput(op, x, status);
    int room = 1;
    TFE_Execute(op, &sum, &room, status);
    TFE_DeleteOp(op);
  };
  add();
  RequireAll(TFE_TensorHandleResolve(sum, status), 2);
  PrintCostSoFar();
  const double time = MedianNanoseconds(10000, add);
  RequireAll(TFE_TensorHandleResolve(sum, status), 2);
  return time;
}

// Sums and products alternate, so that no optimiser can merge them.
double TimeGraphNode(TF_Tensor *ones) {
  TF_Graph *graph = TF_NewGraph();
  TF_OperationDescription *next = TF_NewOperation(graph, "Placeholder", "x");
  TF_SetAttrType(next, "dtype", TF_FLOAT);
  const TF_Output x = {TF_FinishOperation(next, status), 0};
  TF_Output y = x;
  for (int i = 0; i < kNodes; i++) {
    next = TF_NewOperation(graph, i % 2 ? "Mul" : "AddV2", ("y" + std::to_string(i)).c_str());
    for (TF_Output input : {y, x}) TF_AddInput(next, input);
    y.oper = TF_FinishOperation(next, status);
  }
  TF_Session *session = TF_NewSession(graph, TF_NewSessionOptions(), status);
  const double time = MedianNanoseconds(30, [&] {
    TF_Tensor *result;
    TF_SessionRun(session, nullptr, &x, &ones, 1, &y, &result, 1, nullptr, 0, nullptr, status);
    RequireAll(result, 1 + kNodes / 2.0F);
  });
  return time / kNodes;
}

}  // namespace

int main() {
  TF_Tensor *ones = TF_AllocateTensor(TF_FLOAT, &kElements, 1, kElements * sizeof(float));
  std::fill_n(static_cast<float *>(TF_TensorData(ones)), kElements, 1.0F);
  const double eager = TimeEagerOp(ones), node = TimeGraphNode(ones);
  printf(", eager op %5.0f ns, graph node %4.0f ns\n", eager, node);
}
