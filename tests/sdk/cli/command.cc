#include "tests/sdk/cli/command.h"

#include <sys/wait.h>

#include <filesystem>

namespace odtest {

std::string FloatsNpy(const std::string &shape, const std::vector<float> &values) {
  return NpyFile("{'descr': '<f4', 'fortran_order': False, 'shape': " + shape + ", }",
                 BytesOf(values));
}

static std::string IndexNpy(int32_t index) {
  return NpyFile("{'descr': '<i4', 'fortran_order': False, 'shape': (), }",
                 BytesOf<int32_t>({index}));
}

CommandTest::CommandTest() {
  // In a graph from an old producer, an empty shape would mean an unknown one.
  const std::string versions = BytesField(4, NumberField(1, 2000));
  Write("model.pb", versions + PlaceholderDef("x", OD_FLOAT32, {-1}) +
                        PlaceholderDef("i", OD_INT32, {}) + ConstDef("ten", Floats({1}, {10})) +
                        NodeDef("sum", "AddV2", {"x", "ten"}) + NodeDef("y", "Neg", {"sum"}) +
                        NodeDef("picked", "Gather", {"sum", "i"}));
  Write("x.npy", FloatsNpy("(2,)", {1, 2}));
  Write("good.npy", IndexNpy(1));
  Write("bad.npy", IndexNpy(7));
}

std::string CommandTest::DataPath(const std::string &path) {
  return std::filesystem::absolute(path);
}

Outcome CommandTest::Shell(const std::string &script) const {
  const std::string leaks = "suppressions=" + DataPath("tests/plugins/vulkan/leaks.supp");
  const std::string whole = "cd '" + folder_ + "' && export HOME=. LSAN_OPTIONS='" + leaks +
                            ":print_suppressions=0' PATH='" + DataPath("prefix/bin") +
                            "':$PATH && (" + script + ") >'" + logs_ + "/out' 2>'" + logs_ +
                            "/err'";
  const int status = std::system(whole.c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, ReadFile(logs_ + "/out"),
          ReadFile(logs_ + "/err")};
}

std::string CommandTest::Printed(const std::string &script) const {
  const Outcome outcome = Shell(script);
  EXPECT_EQ(outcome.code, 0) << script << "\n" << outcome.err;
  return outcome.out;
}

testing::AssertionResult CommandTest::Exits(int code, const std::string &script,
                                            const std::vector<std::string> &fragments) const {
  const Outcome outcome = Shell(script);
  bool holds = outcome.code == code && outcome.err.find("Sanitizer") == std::string::npos;
  for (const std::string &fragment : fragments) {
    holds = holds && outcome.err.find(fragment) != std::string::npos;
  }
  return testing::AssertionResult(holds) << "exit code " << outcome.code << ": " << outcome.err;
}

std::set<std::string> CommandTest::Files() const {
  std::set<std::string> names;
  for (const auto &entry : std::filesystem::directory_iterator(folder_)) {
    names.insert(entry.path().filename());
  }
  return names;
}

std::vector<float> CommandTest::Elements(const std::string &npy) {
  const size_t header_end = npy.find('\n', npy.find('}'));
  if (npy.rfind("\x93NUMPY", 0) != 0 || header_end == std::string::npos) return {};
  std::vector<float> values((npy.size() - header_end - 1) / sizeof(float));
  npy.copy(reinterpret_cast<char *>(values.data()), values.size() * sizeof(float), header_end + 1);
  return values;
}

}  // namespace odtest
