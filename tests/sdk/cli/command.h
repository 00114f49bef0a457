// Runs the installed command in a shell, in a new folder that holds a small model.
#ifndef TESTS_SDK_CLI_COMMAND_H_
#define TESTS_SDK_CLI_COMMAND_H_

#include <set>

#include "tests/support/graphdef_writer.h"

namespace odtest {

struct Outcome {
  int code;
  std::string out;
  std::string err;
};

// The folder starts with these files:
//   model.pb   x: float32[?]; sum = x + [10]; y = -sum; picked = sum[i], for i: int32[]
//   x.npy      [1, 2]
//   good.npy   1, and bad.npy, 7: values for i
class CommandTest : public testing::Test {
 protected:
  CommandTest();

  // `opdock` is on the script's PATH.
  Outcome Shell(const std::string &script) const;

  // What the script prints to stdout. It must succeed.
  std::string Printed(const std::string &script) const;

  // Whether it exits with this code, and with these fragments on stderr.
  testing::AssertionResult Exits(int code, const std::string &script,
                                 const std::vector<std::string> &fragments) const;

  std::string Path(const std::string &name) const { return folder_ + "/" + name; }
  std::string Read(const std::string &name) const { return ReadFile(Path(name)); }
  void Write(const std::string &name, const std::string &content) const {
    WriteFile(Path(name), content);
  }
  std::set<std::string> Files() const;

  // The elements of a float32 .npy file.
  static std::vector<float> Elements(const std::string &npy);

  // The absolute path of a file among the test's data.
  static std::string DataPath(const std::string &path);

 private:
  std::string folder_ = MakeTempFolder();
  std::string logs_ = MakeTempFolder();
};

inline const std::string kRun = "opdock run model.pb --input x=x.npy ";

std::string FloatsNpy(const std::string &shape, const std::vector<float> &values);

}  // namespace odtest

#endif  // TESTS_SDK_CLI_COMMAND_H_
