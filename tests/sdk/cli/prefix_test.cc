// The installed tree, as plugin authors and host programs meet it.
#include "tests/sdk/cli/command.h"

namespace odtest {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class Prefix : public CommandTest {
 protected:
  const std::string root_ = "'" + DataPath("prefix") + "'";
  const std::string source_ = "'" + DataPath("tests/fixtures/off_by_hundred.c") + "'";
  const std::string sum_ = kRun + "--output sum=sum.npy";
};

TEST_F(Prefix, APluginFromPlainCcReplacesAStandardKernel) {
  Write("x.npy", FloatsNpy("(1,)", {1}));
  Printed("mkdir extra && OPDOCK_PLUGIN_PATH=extra " + sum_);
  EXPECT_THAT(Elements(Read("sum.npy")), ElementsAre(11));
  Printed("cc -shared -fPIC -I " + root_ + "/include " + source_ + " -o extra/mine.so");
  Printed("OPDOCK_PLUGIN_PATH=extra " + sum_);
  EXPECT_THAT(Elements(Read("sum.npy")), ElementsAre(111));
  Printed("OPDOCK_PLUGIN_PATH=extra " + sum_ + " --prefer cpu");
  EXPECT_THAT(Elements(Read("sum.npy")), ElementsAre(11));
  // The working directory is never searched.
  Printed("cp extra/mine.so . && " + sum_);
  EXPECT_THAT(Elements(Read("sum.npy")), ElementsAre(11));
}

TEST_F(Prefix, HeadersAreC99AndCxx11AndAPluginExportsOneSymbol) {
  for (const std::string compiler : {"cc -std=c99", "c++ -std=c++11 -x c++"}) {
    const std::string strict =
        compiler + " -pedantic -Wall -Wextra -Werror -I " + root_ + "/include ";
    Printed("for h in " + root_ + "/include/opdock/*.h; do echo 'int x;' | " + strict +
            (compiler[1] == 'c' ? "-x c" : "") + " -fsyntax-only -include \"$h\" - || exit; done");
    Printed(strict + "-shared -fPIC " + source_ + " -o mine.so");
    EXPECT_EQ(Printed("readelf -W --dyn-syms mine.so | awk '/GLOBAL +DEFAULT +[0-9]/ {print $8}'"),
              "od_plugin_entry\n");
  }
}

TEST_F(Prefix, TheCoreIsSmallAndNeedsOnlyTheCLibrary) {
  const std::string library = root_ + "/lib/libopdock.so.1";
  EXPECT_EQ(Printed("readelf -d " + library + " | grep -o 'Shared library.*' | grep -v libdl"),
            "Shared library: [libc.so.6]\n");
  Printed("strip -o stripped.so " + library);
  EXPECT_LE(Read("stripped.so").size(), 400000U);
}

TEST_F(Prefix, OpenBlasIsMappedOnlyWhenItsKernelIsChosen) {
  Write("model.pb", PlaceholderDef("x", OD_FLOAT32, {-1, 1}) + NodeDef("y", "MatMul", {"x", "x"}));
  Write("x.npy", FloatsNpy("(1, 1)", {3}));
  const auto mapped = [&](const std::string &flags) {
    std::string log = Printed("LD_DEBUG=files " + kRun + "--output y=y.npy " + flags + " 2>&1");
    EXPECT_THAT(Elements(Read("y.npy")), ElementsAre(9));
    return log;
  };
  EXPECT_THAT(mapped("--prefer cpu"), Not(HasSubstr("openblas")));
  EXPECT_THAT(mapped("--prefer openblas"), HasSubstr("libopenblas"));
  // Without the vectorised kernels it outranks the portable ones; with them it does not.
  EXPECT_THAT(mapped("--disable-cpu-features avx2"), HasSubstr("libopenblas"));
  const bool is_vectorised = Printed("grep -w avx2 /proc/cpuinfo | grep -cw fma || true") != "0\n";
  EXPECT_EQ(mapped("").find("openblas") == std::string::npos, is_vectorised);
}

TEST_F(Prefix, TheSampleModelReadsItsDigit) {
  const std::string demo = DataPath("sdk/model/examples/digits/demo.sh");
  const std::string shown = Printed("'" + demo + "' opdock");
  EXPECT_THAT(shown, HasSubstr("On cpu, the model reads 6,"));
  EXPECT_THAT(shown, HasSubstr("On vulkan:0, the model reads 6,"));
}

}  // namespace
}  // namespace odtest
