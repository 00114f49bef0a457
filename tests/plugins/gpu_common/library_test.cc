// Where NVIDIA's libraries are looked for. The math library stands in for one, under a name that
// no library path has.
#include <dlfcn.h>

#include <filesystem>

#include "tests/support/support.h"

extern "C" {
#include "plugins/gpu_common/library.h"
}

namespace odtest {
namespace {

class Libraries : public testing::Test {
 protected:
  void TearDown() override {
    unsetenv("VIRTUAL_ENV");
    std::filesystem::remove_all(root_);
  }

  void Install() const {
    Dl_info math;
    ASSERT_TRUE(dladdr(dlsym(dlopen("libm.so.6", RTLD_NOW), "floor"), &math));
    const std::filesystem::path folder = packages_ + "/nvidia/cu13/lib";
    std::filesystem::create_directories(folder);
    std::filesystem::create_symlink(math.dli_fname, folder / "libstandin.so.1");
  }

  od_status Open(const std::string &plugin_path, const char *function = "floor") {
    const library_symbol symbols[] = {{function, 0}, {}};
    const library_def def = {"OPDOCK_STANDIN", "libstandin.so.1", "{cu13,standin}", symbols};
    return library_open(&def, plugin_path.c_str(), static_cast<void *>(&floor_));
  }

  const std::string root_ = MakeTempFolder();
  const std::string environment_ = root_ + "/my [env]";
  const std::string packages_ = environment_ + "/lib/python3.12/site-packages";
  double (*floor_)(double) = nullptr;
};

TEST_F(Libraries, AreFoundBesideTheWheel) {
  Install();
  ASSERT_OK(Open(packages_ + "/opdock/prefix/lib/opdock/plugins/cuda.so"));
  EXPECT_EQ(floor_(2.5), 2);
}

TEST_F(Libraries, AreFoundInTheActiveEnvironment) {
  Install();
  EXPECT_FAILS(Open("cuda.so"), OD_UNAVAILABLE, "OPDOCK_STANDIN is not set", "libstandin.so.1");
  setenv("VIRTUAL_ENV", environment_.c_str(), 1);
  EXPECT_OK(Open("cuda.so"));
  EXPECT_FAILS(Open("cuda.so", "absent"), OD_UNAVAILABLE, "cu13/lib/libstandin.so.1 has no absent");
}

}  // namespace
}  // namespace odtest
