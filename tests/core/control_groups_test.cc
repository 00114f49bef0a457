// The limits of control groups, read from trees that are laid out as Linux's are.
#include <filesystem>
#include <map>

#include "tests/support/support.h"

extern "C" {
#include "core/base/control_groups.h"
}

namespace odtest {
namespace {

// "PROCESSORS MEMORY", on a machine with 64 processors and a million bytes.
std::string LimitsIn(const std::map<std::string, std::string> &files) {
  const std::string root = MakeTempFolder();
  for (const auto &[path, content] : files) {
    std::filesystem::create_directories(std::filesystem::path(root + path).parent_path());
    WriteFile(root + path, content);
  }
  return std::to_string(control_groups_limit_processors(root.c_str(), 64)) + " " +
         std::to_string(control_groups_limit_memory(root.c_str(), 1000000));
}

TEST(ControlGroups, SetNoLimitIfThereAreNone) { EXPECT_EQ(LimitsIn({}), "64 1000000"); }

TEST(ControlGroups, OfVersion1BindAtEveryLevel) {
  EXPECT_EQ(
      LimitsIn({{"/proc/self/cgroup", "5:memory:/job/step\n4:cpu,cpuacct:/job/step\n3:cpuset:/\n"},
                {"/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
                {"/sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "250000\n"},
                {"/sys/fs/cgroup/cpu/job/cpu.cfs_period_us", "100000\n"},
                {"/sys/fs/cgroup/cpu/job/step/cpu.cfs_quota_us", "-1\n"},
                {"/sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n"},
                {"/sys/fs/cgroup/memory/job/memory.limit_in_bytes", "8000\n"},
                {"/sys/fs/cgroup/memory/job/step/memory.limit_in_bytes", "5000\n"}}),
      "3 5000");
}

TEST(ControlGroups, OfVersion1AreFoundBelowAContainersOwnMount) {
  EXPECT_EQ(
      LimitsIn({{"/proc/self/cgroup", "4:cpu,cpuacct:/docker/abc/inner\n"},
                {"/proc/self/mountinfo",
                 "30 25 0:26 /docker/abc /groups/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n"},
                {"/groups/cpu,cpuacct/inner/cpu.cfs_quota_us", "200000\n"},
                {"/groups/cpu,cpuacct/inner/cpu.cfs_period_us", "100000\n"}}),
      "2 1000000");
}

TEST(ControlGroups, OfVersion2BindAtEveryLevel) {
  EXPECT_EQ(LimitsIn({{"/proc/self/cgroup", "0::/slice/unit\n"},
                      {"/sys/fs/cgroup/slice/cpu.max", "400000 100000\n"},
                      {"/sys/fs/cgroup/slice/memory.max", "max\n"},
                      {"/sys/fs/cgroup/slice/unit/cpu.max", "max 100000\n"},
                      {"/sys/fs/cgroup/slice/unit/memory.max", "7000\n"}}),
            "4 7000");
}

}  // namespace
}  // namespace odtest
