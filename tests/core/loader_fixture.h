// What the loader's tests share.
#ifndef TESTS_CORE_LOADER_FIXTURE_H_
#define TESTS_CORE_LOADER_FIXTURE_H_

#include <filesystem>
#include <thread>

#include "tests/support/host_ops.h"

namespace odtest {

inline std::string Sample(const std::string &name) { return "tests/fixtures/" + name + ".so"; }

// Copies are named by their position, which is then their sorted order.
inline std::string FolderWith(const std::vector<std::string> &samples,
                              std::string folder = MakeTempFolder()) {
  for (size_t i = 0; i < samples.size(); i++) {
    WriteFile(folder + "/" + std::to_string(i) + samples[i] + ".so", ReadFile(Sample(samples[i])));
  }
  return folder;
}

inline bool IsMapped(const std::string &folder, const std::string &file) {
  const std::string tail = folder.substr(folder.rfind('/')) + "/" + file;
  return ReadFile("/proc/self/maps").find(tail) != std::string::npos;
}

inline int32_t Who(const Context &context, const char *op = "Who") {
  return Values<int32_t>(RunOp(context, op, {}))[0];
}

// "name: state: reason"
inline std::vector<std::string> Listing(const Context &context, uint32_t flags = 0) {
  od_list *list = nullptr;
  Require(od_context_list_plugins(context.get(), flags, &list));
  std::vector<std::string> lines;
  for (int64_t i = 0; i < list->count; i++) {
    const auto *info = static_cast<const od_plugin_info *>(list->items[i]);
    const char *const states[] = {"discovered", "ready", "unavailable", "refused", "unloaded"};
    lines.push_back(std::string(info->name) + ": " + states[info->state] +
                    (*info->reason ? ": " : "") + info->reason);
  }
  od_list_free(list);
  return lines;
}

// Every plugin here has its trial, and each test has a cache of its own.
class Loader : public testing::Test {
 protected:
  Loader() {
    setenv("OPDOCK_TRIAL_PROGRAM", std::filesystem::absolute("core/opdock-trial").c_str(), 1);
    setenv("LD_LIBRARY_PATH", std::filesystem::absolute("core").c_str(), 1);
    setenv("XDG_CACHE_HOME", cache_.c_str(), 1);
    setenv("SAMPLE_MARKS", marks_.c_str(), 1);
    WriteFile(marks_, "");
  }

  // How often a sample that leaves marks has been mapped, in any process, since the last call.
  size_t TakeMarks() const {
    const size_t count = ReadFile(marks_).size();
    WriteFile(marks_, "");
    return count;
  }

  // A verdict is not kept for a file that changed in the present tick of the clock.
  static std::string Settled(std::string folder) {
    std::this_thread::sleep_for(std::chrono::milliseconds(25));
    return folder;
  }

  const std::string cache_ = MakeTempFolder();
  const std::string marks_ = MakeTempFolder() + "/marks";
};

}  // namespace odtest

#endif  // TESTS_CORE_LOADER_FIXTURE_H_
