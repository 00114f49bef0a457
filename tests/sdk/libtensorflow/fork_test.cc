// The child of a fork gets an error from an object that another thread was using, and never hangs.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "tensorflow/c/kernels.h"
#include "tensorflow/c/ops.h"
#include "tests/sdk/libtensorflow/support.h"

namespace tftest {
namespace {

// The op "Pause" can stop its thread in its shape function, or in its kernel's constructor.
enum Place { kNowhere, kShapeFunction, kConstructor };
std::atomic<Place> pause_in;
std::atomic<bool> has_paused;

void PauseIfIn(Place place) {
  if (pause_in != place || has_paused.exchange(true)) return;
  while (pause_in == place) std::this_thread::yield();
}

class OpdockOnlyFork : public ApiTest {
 protected:
  static void SetUpTestSuite() {
    TF_Status *status = TF_NewStatus();
    TF_OpDefinitionBuilder *op = TF_NewOpDefinitionBuilder("Pause");
    TF_OpDefinitionBuilderAddInput(op, "x: T");
    TF_OpDefinitionBuilderAddOutput(op, "y: T");
    TF_OpDefinitionBuilderAddAttr(op, "T: type");
    TF_OpDefinitionBuilderSetShapeInferenceFunction(
        op, [](TF_ShapeInferenceContext *, TF_Status *) { PauseIfIn(kShapeFunction); });
    TF_RegisterOpDefinition(op, status);
    const auto create = [](TF_OpKernelConstruction *) -> void * {
      PauseIfIn(kConstructor);
      return nullptr;
    };
    const auto compute = [](void *, TF_OpKernelContext *) {};
    TF_RegisterKernelBuilder("Pause", TF_NewKernelBuilder("Pause", "CPU", create, compute, nullptr),
                             status);
    TF_DeleteStatus(status);
  }

  // Forks while `work` is paused on another thread. The child runs `check`, and then the cleanups.
  void CheckInChild(Place place, const std::function<void()> &work,
                    const std::function<void()> &check) {
    has_paused = false;
    pause_in = place;
    std::thread worker(work);
    while (!has_paused) std::this_thread::yield();
    (void)fflush(stdout);
    const pid_t child = fork();
    pause_in = kNowhere;
    if (child == 0) {
      alarm(30);
      check();
      for (; !cleanups_.empty(); cleanups_.pop_back()) cleanups_.back()();
      (void)fflush(stdout);
      _exit(HasFailure());
    }
    worker.join();
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
};

TEST_F(OpdockOnlyFork, AGraphThatWasBeingExtended) {
  const TF_Output x = Placeholder("x");
  CheckInChild(
      kShapeFunction, [&] { Add("Pause", "pause", {x}); },
      [&] {
        Add("Neg", "y", {x});
        EXPECT_CODE(TF_FAILED_PRECONDITION);
        TF_GraphToGraphDef(graph_, Buffer(), status_);
        EXPECT_CODE(TF_FAILED_PRECONDITION);
        Fetch(x, {x}, {Vector({1})});
        EXPECT_CODE(TF_FAILED_PRECONDITION);
        EXPECT_EQ(Named("x").oper, nullptr);
        EXPECT_EQ(Result(Op("Neg", {Handle(Vector({1}))})), Floats{-1});
      });
  EXPECT_NE(Named("pause").oper, nullptr);
}

TEST_F(OpdockOnlyFork, ASessionThatWasPlanningARun) {
  const TF_Output x = Placeholder("x"), y = Add("Neg", "y", {x});
  const TF_Output pause = Add("Pause", "pause", {x});
  CheckInChild(
      kConstructor, [&] { Fetch(pause, {x}, {Vector({1})}); },
      [&] {
        Fetch(y, {x}, {Vector({1})});
        EXPECT_CODE(TF_FAILED_PRECONDITION);
        session_ = NewSession();
        EXPECT_EQ(Run(y, {x}, {Vector({1})}), Floats{-1});
      });
  EXPECT_EQ(Run(y, {x}, {Vector({2})}), Floats{-2});
}

TEST_F(OpdockOnlyFork, AContextThatWasPlanningAFunction) {
  const std::string function = UnaryFunction("Pausing", "Pause");
  TFE_ContextAddFunctionDef(Context(), function.data(), function.size(), status_);
  TFE_Op *call = Op("Pausing", {Handle(Vector({1}))});
  CheckInChild(
      kConstructor, [&] { Execute(call); },
      [&] {
        TFE_ContextRemoveFunction(context_, "Pausing", status_);
        EXPECT_CODE(TF_FAILED_PRECONDITION);
        TFE_ContextClearCaches(context_);
        EXPECT_EQ(Result(Op("Neg", {Handle(Vector({1}))})), Floats{-1});
      });
  EXPECT_TRUE(TFE_ContextHasFunction(context_, "Pausing"));
}

}  // namespace
}  // namespace tftest
