#include <sys/stat.h>
#include <unistd.h>

#include <map>

#include "tests/support/host_ops.h"

namespace odtest {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string Sample(const std::string &name) { return "tests/fixtures/" + name + ".so"; }

// Copies are named by their position, which is then their sorted order.
std::string FolderWith(const std::vector<std::string> &samples,
                       std::string folder = MakeTempFolder()) {
  for (size_t i = 0; i < samples.size(); i++) {
    WriteFile(folder + "/" + std::to_string(i) + samples[i] + ".so", ReadFile(Sample(samples[i])));
  }
  return folder;
}

bool IsMapped(const std::string &folder, const std::string &file) {
  const std::string tail = folder.substr(folder.rfind('/')) + "/" + file;
  return ReadFile("/proc/self/maps").find(tail) != std::string::npos;
}

int32_t Who(const Context &context, const char *op = "Who") {
  return Values<int32_t>(RunOp(context, op, {}))[0];
}

// "name: state: reason"
std::vector<std::string> Listing(const Context &context, uint32_t flags = 0) {
  od_list *list = nullptr;
  Require(od_context_list_plugins(context.get(), flags, &list));
  std::vector<std::string> lines;
  for (int64_t i = 0; i < list->count; i++) {
    const auto *info = static_cast<const od_plugin_info *>(list->items[i]);
    const char *const states[] = {"discovered", "ready", "unavailable", "refused"};
    lines.push_back(std::string(info->name) + ": " + states[info->state] +
                    (*info->reason ? ": " : "") + info->reason);
  }
  od_list_free(list);
  return lines;
}

TEST(Loader, MapsAPluginOnlyWhenItIsNeeded) {
  const std::string folder = FolderWith({"first", "humble"});
  const Context context = MakeContext({folder});
  EXPECT_THAT(Listing(context), ElementsAre("first: discovered", "humble: discovered"));
  EXPECT_FALSE(IsMapped(folder, "0first.so"));
  EXPECT_EQ(Who(context), 1);
  EXPECT_TRUE(IsMapped(folder, "0first.so"));
  EXPECT_FALSE(IsMapped(folder, "1humble.so"));
}

TEST(Loader, OrdersByPreferenceThenPriorityThenDiscovery) {
  EXPECT_EQ(Who(MakeContext({FolderWith({"humble", "second", "first"})})), 2);
  EXPECT_EQ(Who(MakeContext({FolderWith({"first"}), FolderWith({"second"})})), 1);
  EXPECT_EQ(Who(MakeContext({FolderWith({"first", "humble"})}, {.preferred_plugin = "humble"})), 3);
}

TEST(Loader, SearchesTheHostsPathsTheEnvironmentAndTheUsersFolder) {
  const std::string data = MakeTempFolder();
  ASSERT_EQ(mkdir((data + "/opdock").c_str(), 0700), 0);
  ASSERT_EQ(mkdir((data + "/opdock/plugins").c_str(), 0700), 0);
  FolderWith({"humble"}, data + "/opdock/plugins");
  const std::string named = FolderWith({"second"});
  const std::string path = ":" + FolderWith({"first"}) + "::/no/such/folder:" + named + ":";
  const std::string working = FolderWith({"failing"});
  std::string before(4096, 0);
  ASSERT_TRUE(getcwd(before.data(), before.size()));
  setenv("XDG_DATA_HOME", data.c_str(), 1);
  setenv("OPDOCK_PLUGIN_PATH", path.c_str(), 1);
  ASSERT_EQ(chdir(working.c_str()), 0);
  const char *paths[] = {named.c_str()};
  const od_context_options options = {sizeof options, 0, paths, 1};
  od_context *context = nullptr;
  EXPECT_OK(od_context_create(&options, &context));
  ASSERT_EQ(chdir(before.c_str()), 0);
  EXPECT_THAT(Listing({context, od_context_release}),
              ElementsAre("second: discovered", "first: discovered", "humble: discovered"));
  EXPECT_THAT(Listing(MakeContext({})), testing::IsEmpty());
}

TEST(Loader, TriesAPluginWithoutAManifestOnlyWhenALookupWouldFail) {
  const std::string folder = FolderWith({"unannounced", "first"});
  const Context context = MakeContext({folder});
  EXPECT_EQ(Who(context), 1);
  EXPECT_FALSE(IsMapped(folder, "0unannounced.so"));
  EXPECT_EQ(Who(context, "Hidden"), 9);
  EXPECT_THAT(Listing(context), ElementsAre("unannounced: ready", "first: ready"));
}

TEST(Loader, PassesOverAPluginThatFailsToStart) {
  const std::string folder = FolderWith({"failing", "first"});
  const Context context = MakeContext({folder});
  EXPECT_EQ(Who(context), 1);
  EXPECT_EQ(Listing(context)[0], "failing: refused: the widget is unplugged");
  EXPECT_FALSE(IsMapped(folder, "0failing.so"));
}

TEST(Loader, RegistersAllOrNothing) {
  const Context context = MakeContext({});
  EXPECT_FAILS(od_context_load_plugin(context.get(), Sample("halfway").c_str()),
               OD_INVALID_ARGUMENT, "halfway.so", "the signature of Broken");
  EXPECT_FAILS(TryRun(context, "Halfway", {}), OD_NOT_FOUND, "halfway.so announces it");
  EXPECT_OK(AddOp(context, "Halfway", "(x: int8) -> ()"));
}

TEST(Loader, NamesBothFilesOfAConflict) {
  const Context context = MakeContext({Sample("first")});
  EXPECT_FAILS(od_context_load_plugin(context.get(), Sample("conflicting").c_str()),
               OD_ALREADY_EXISTS, "first.so", "conflicting.so", "op Who");
  EXPECT_EQ(Who(context), 1);
}

TEST(Loader, GivesEachPluginItsStateAndReason) {
  const std::string folder = FolderWith({"future", "needs_avx2", "unplugged"});
  EXPECT_THAT(Listing(MakeContext({folder}, {.disabled_cpu_features = "avx2"}), OD_LIST_LOAD_ALL),
              ElementsAre(HasSubstr("refused: it needs a newer ABI, 1.1, but this opdock has 1.0"),
                          "needs_avx2: unavailable: it needs the CPU feature avx2",
                          "unplugged: unavailable: the widget is unplugged"));
}

TEST(Loader, RefusesFilesThatAreNotSafeToMapAndStillFindsTheRest) {
  const std::string good = ReadFile(Sample("second"));
  std::string foreign = good;
  foreign[18] = static_cast<char>(243);
  const std::map<std::string, std::string> reasons = {
      {"", "it is empty"},
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
      {"#!/bin/sh\n", "not an ELF library"},
      {good.substr(0, 40), "truncated"},
      {good.substr(0, 2000), "truncated"},
      {foreign, "another architecture: RISC-V"},
  };
  for (const auto &[content, reason] : reasons) {
    const std::string folder = FolderWith({"first"});
    const std::string path = folder + "/0bad.so";
    WriteFile(path, content);
    const Context context = MakeContext({folder});
    EXPECT_EQ(Who(context), 1);
    EXPECT_THAT(Listing(context)[0], HasSubstr(reason));
    EXPECT_FAILS(od_context_load_plugin(context.get(), path.c_str()), OD_INVALID_ARGUMENT, path,
                 reason);
  }
}

TEST(Loader, RefusesWhatIsNotAFile) {
  const std::string folder = MakeTempFolder();
  ASSERT_EQ(mkdir((folder + "/a.so").c_str(), 0700), 0);
  ASSERT_EQ(symlink("nowhere", (folder + "/b.so").c_str()), 0);
  ASSERT_EQ(mkfifo((folder + "/c.so").c_str(), 0600), 0);
  const Context context = MakeContext({folder});
  EXPECT_THAT(Listing(context), ElementsAre(HasSubstr("a folder"), HasSubstr("a link"),
                                            HasSubstr("not a regular file")));
  EXPECT_FAILS(od_context_load_plugin(context.get(), "absent.so"), OD_NOT_FOUND, "absent.so");
}

TEST(Loader, TakesOneFileByTwoPathsAsOnePlugin) {
  const std::string folder = FolderWith({"first"});
  ASSERT_EQ(symlink("0first.so", (folder + "/alias.so").c_str()), 0);
  EXPECT_THAT(Listing(MakeContext({folder + "/alias.so", folder})), ElementsAre("first: ready"));
}

TEST(Loader, ATensorInAPluginsMemoryPinsIt) {
  const std::string folder = FolderWith({"second"});
  Context context = MakeContext({folder});
  const Context other = MakeContext({FolderWith({"first"})});
  Tensor number = RunOp(context, "Who", {});
  context.reset();
  EXPECT_THAT(Values<int32_t>(number), ElementsAre(2));
  EXPECT_TRUE(IsMapped(folder, "0second.so"));
  number.reset();
  EXPECT_FALSE(IsMapped(folder, "0second.so"));
  EXPECT_EQ(Who(other), 1);
}

}  // namespace
}  // namespace odtest
