// What the commands show of a device, its copies and its fallbacks.
#include "tests/sdk/cli/command.h"

namespace odtest {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;

class OnDevice : public CommandTest {
 protected:
  const std::string plugin_ = " --plugin " + DataPath("tests/sdk/cli/toy_device.so");
  const std::string device_ = plugin_ + " --device toy ";
};

TEST_F(OnDevice, DevicesListsItsMemory) {
  EXPECT_THAT(Printed("opdock devices" + plugin_), ContainsRegex("\ntoy:0 +1.00 GiB  A \"toy\"\n"));
  EXPECT_THAT(Printed("opdock devices --json" + plugin_),
              HasSubstr(R"("description": "A \"toy\"", "memory_bytes": 1073741824})"));
}

TEST_F(OnDevice, FallbacksAreSummarisedOrRefused) {
  EXPECT_TRUE(Exits(0, kRun + device_ + "--output y=y.npy",
                    {"CPU fallback for 1 of 2 operations", "toy:0", "\n  1  AddV2\n"}));
  EXPECT_THAT(Elements(Read("y.npy")), ElementsAre(-11, -12));
  EXPECT_TRUE(Exits(1, kRun + device_ + "--output y=y.npy --no-fallback", {"AddV2", "toy"}));
  const Outcome whole =
      Shell("opdock run model.pb --input sum=x.npy --output y=y.npy --no-fallback" + device_);
  EXPECT_EQ(whole.code, 0);
  EXPECT_EQ(whole.err, "");
}

TEST_F(OnDevice, CopiesAreTraced) {
  EXPECT_TRUE(Exits(0, kRun + device_ + "--output y=y.npy --trace t.json --verbose",
                    {"cpu (fallback)", "(upload 8 B)", "(download 8 B)"}));
  EXPECT_THAT(Read("t.json"),
              AllOf(HasSubstr(R"("name": "upload", "args": {"node": "sum", "bytes": 8})"),
                    HasSubstr(R"("name": "download", "args": {"node": "y", "bytes": 8})"),
                    HasSubstr(R"("fallback": true)"), HasSubstr(R"("args": {"name": "toy:0"})")));
}

TEST_F(OnDevice, ShowDrawsPlacementAndCopies) {
  const std::string show = "opdock show model.pb --output y" + device_;
  EXPECT_THAT(Printed(show + "--dot"),
              AllOf(HasSubstr(R"(AddV2\ncpu (fallback))"), HasSubstr(R"(Neg\ntoy:0)"),
                    HasSubstr(R"("op sum" -> "op y" [label="upload")"),
                    HasSubstr(R"("op y" -> "result 0" [label="download")")));
  EXPECT_THAT(Printed(show), HasSubstr("each run: 2\n  1  cpu\n  1  toy:0\n"));
}

TEST_F(OnDevice, ExplainAsksAboutThatDevice) {
  EXPECT_THAT(Printed("opdock explain Neg --attr T=float32" + device_),
              HasSubstr("Neg on toy:0 gets a kernel from toy."));
}

}  // namespace
}  // namespace odtest
