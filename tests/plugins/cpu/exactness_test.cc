// What must come out exactly at every level, fused or not.
#include "tests/plugins/gpu_common/exactness.h"

#include "tests/plugins/cpu/levels.h"

namespace odtest {
namespace {

class Exactness : public LevelTest {
 protected:
  static uint32_t Seeds() { return GetParam() == Level::kAvx512Emulated ? 60 : 600; }
};
INSTANTIATE_AT_LEVELS(Exactness);

TEST_P(Exactness, Convolutions) {
  EXPECT_TRUE(HoldsForSeeds(ConvolutionIsExact, Seeds(), context_));
}

TEST_P(Exactness, MatMul) { EXPECT_TRUE(HoldsForSeeds(MatMulIsExact, Seeds(), context_)); }

TEST_P(Exactness, Epilogues) { EXPECT_TRUE(HoldsForSeeds(EpilogueIsExact, 4 * Seeds(), context_)); }

}  // namespace
}  // namespace odtest
