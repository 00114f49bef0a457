// `run` and `bench`.
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "tests/sdk/cli/command.h"

namespace odtest {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;

using RunCommand = CommandTest;

TEST_F(RunCommand, ComputesOutputsQuietly) {
  const Outcome outcome =
      Shell(kRun + "--input i=good.npy --output y=y.npy --output picked:0=p.npy");
  EXPECT_EQ(outcome.code, 0);
  EXPECT_EQ(outcome.out + outcome.err, "");
  EXPECT_THAT(Elements(Read("y.npy")), ElementsAre(-11, -12));
  EXPECT_THAT(Elements(Read("p.npy")), ElementsAre(12));
}

TEST_F(RunCommand, TakesEachFormOfFlag) {
  Printed(
      "opdock run --threads=1 --no-optimize --device cpu --no-fallback --output=y=a=b.npy "
      "model.pb --input x=x.npy i=good.npy --output picked=p.npy sum=s.npy");
  EXPECT_THAT(Elements(Read("a=b.npy")), ElementsAre(-11, -12));
  EXPECT_THAT(Elements(Read("s.npy")), ElementsAre(11, 12));
}

TEST_F(RunCommand, FeedsAnyTensorAndMayOverwriteItsFile) {
  Printed("opdock run model.pb --input sum=x.npy --output y=x.npy");
  EXPECT_THAT(Elements(Read("x.npy")), ElementsAre(-1, -2));
}

TEST_F(RunCommand, LeavesOutASummaryThatNeedsAFunctionAsAnOp) {
  const std::string library = BytesField(2, BytesField(1, BytesField(1, BytesField(1, "f"))));
  Write("calls.pb",
        Read("model.pb") + library + NodeDef("call", "f") + ConstDef("tag", Strings({}, {"loss"})) +
            NodeDef("loss", "ScalarSummary", {"tag", "call"}, {{"T", TypeAttr(OD_FLOAT32)}}));
  EXPECT_TRUE(Exits(0, "opdock run calls.pb --input x=x.npy --output y=y.npy --logdir logs",
                    {"not recording 'loss': no plugin provides 'f'"}));
  EXPECT_THAT(Elements(Read("y.npy")), ElementsAre(-11, -12));
}

// Nobody reads the pipe, so the run waits with its other files written but not yet in place.
TEST_F(RunCommand, ASignalLeavesEveryFileAsItWas) {
  Printed("mkfifo pipe && mkdir logs && echo old >y.npy");
  const std::set<std::string> before = Files();
  const std::string run = kRun + "--output y=y.npy sum=pipe --trace trace.json --logdir logs";
  const std::string until_it_waits = " & until [ -n \"$(ls logs)\" ]; do sleep 0.01; done; ";
  const std::string waiting = "env --default-signal " + run + until_it_waits;
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGRTMIN}) {
    const std::string stop = "kill -" + std::to_string(number) + " $!; wait $!";
    EXPECT_TRUE(Exits(128 + number, waiting + stop, {}));
    EXPECT_EQ(Files(), before);
    EXPECT_EQ(Printed("ls logs; cat y.npy"), "old\n");
  }
  Printed("env --ignore-signal=HUP " + run + until_it_waits + "kill -HUP $!; cat pipe; wait $!");
  EXPECT_THAT(Elements(Read("y.npy")), ElementsAre(-11, -12));
}

TEST_F(RunCommand, SaysWhatWasExpected) {
  const std::string run = "opdock run model.pb --output y=y.npy ";
  Write("matrix.npy", FloatsNpy("(1, 1)", {1}));
  EXPECT_TRUE(
      Exits(1, run + "--input x=good.npy", {"opdock: INVALID_ARGUMENT: ", "float32", "int32"}));
  EXPECT_TRUE(Exits(1, run + "--input x=matrix.npy", {"INVALID_ARGUMENT", "[?]", "[1,1]"}));
  EXPECT_TRUE(Exits(1, run + "--input image=x.npy", {"'image'", "inputs: x (float32 [?]), i"}));
  EXPECT_TRUE(Exits(1, kRun + "--output out=o.npy", {"'out'", "likely outputs: y"}));
  EXPECT_TRUE(Exits(1, run, {"INVALID_ARGUMENT", "'x'", "fed"}));
  EXPECT_TRUE(Exits(1, run + "--input x=absent.npy", {"NOT_FOUND", "--input x", "absent.npy"}));
  EXPECT_TRUE(Exits(1, "opdock run absent.pb --output y=y.npy", {"NOT_FOUND", "absent.pb"}));
  EXPECT_TRUE(Exits(1, kRun + "--output y=y.npy --device abacus", {"NOT_FOUND", "abacus"}));
  EXPECT_TRUE(Exits(1, kRun + "--output y=y.npy --prefer blas", {"NOT_FOUND", "'blas'"}));
  EXPECT_TRUE(Exits(1, kRun + "--output y=y.npy --plugin ./x.npy", {"x.npy"}));
  EXPECT_EQ(Files().count("y.npy"), 0);
}

TEST_F(RunCommand, KeepsToATimeoutAndABudget) {
  const std::map<std::string, std::string> frame = {{"frame_name", StringAttr("loop")}};
  Write("endless.pb", ConstDef("yes", MakeTensor<uint8_t>(OD_BOOL, {}, {1})) +
                          NodeDef("enter", "Enter", {"yes"}, frame) +
                          NodeDef("merge", "Merge", {"enter", "next"}) +
                          NodeDef("switch", "Switch", {"merge", "merge"}) +
                          NodeDef("next", "NextIteration", {"switch:1"}) +
                          NodeDef("y", "Exit", {"switch"}));
  const std::string endless = "opdock run endless.pb --output y=y.npy --timeout ";
  EXPECT_TRUE(Exits(1, endless + "0.05", {"DEADLINE_EXCEEDED", "0.05 s"}));
  for (const char *wrong : {"0", "-1", "nan", "1s"})
    EXPECT_TRUE(Exits(2, endless + wrong, {"seconds"}));
  Write("fill.pb", ConstDef("size", Ints({1}, {1000000})) + ConstDef("one", Floats({}, {1})) +
                       NodeDef("y", "Fill", {"size", "one"}));
  const std::string fill = "opdock run fill.pb --output y=y.npy --memory-budget ";
  EXPECT_TRUE(Exits(1, fill + "3", {"RESOURCE_EXHAUSTED", "node 'y'", "budget of 3145728"}));
  EXPECT_TRUE(Exits(1, fill + "4 --signature s", {"only a SavedModel"}));
  EXPECT_EQ(Files().count("y.npy"), 0);
  Printed(fill + "4");
}

TEST_F(RunCommand, VerboseNamesThePluginAndVariant) {
  const Outcome outcome =
      Shell(kRun + "--output y=y.npy --verbose --disable-cpu-features avx512f,avx2");
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err,
              AllOf(ContainsRegex("s +AddV2 +cpu +cpu +- +sum\n"), HasSubstr("2 operations in ")));
}

TEST_F(RunCommand, TraceHasAnEventForEachOperation) {
  Printed(kRun + "--output y=y.npy --no-optimize --trace t.json");
  EXPECT_THAT(Read("t.json"),
              AllOf(HasSubstr(R"("traceEvents": [)"),
                    HasSubstr(R"("cat": "compute", "name": "AddV2", "args": {"node": "sum")"),
                    HasSubstr(R"("name": "Neg")"), testing::EndsWith("}}\n]}\n")));
}

TEST_F(RunCommand, BenchReportsTheMedian) {
  const std::string bench = "opdock bench model.pb --input x=x.npy --runs 7 ";
  EXPECT_THAT(
      Printed(bench + "--output y sum --json"),
      testing::MatchesRegex(R"(\{"runs": 7, "device": "cpu", "median_ms": [0-9.]+, .*\}.)"));
  EXPECT_THAT(Printed(bench + "--output y=y.npy"), ContainsRegex("median +[0-9.]+ .?s\n"));
  EXPECT_THAT(Elements(Read("y.npy")), ElementsAre(-11, -12));
}

class OutputFiles : public CommandTest {
 protected:
  OutputFiles() {
    Write("old.npy", "old");
    Write("old.json", "old");
  }

  // Runs `script` with two files to replace and one to make, and expects none of that to happen.
  void ExpectNothingChanges(const std::string &script, const std::vector<std::string> &fragments) {
    const std::set<std::string> before = Files();
    EXPECT_TRUE(Exits(1, script + " --trace old.json", fragments));
    EXPECT_EQ(Read("old.npy") + Read("old.json"), "oldold");
    EXPECT_EQ(Files(), before);
  }

  mode_t Mode(const std::string &name) const {
    struct stat status = {};
    lstat(Path(name).c_str(), &status);
    return status.st_mode;
  }

  const std::string run_ = kRun + "--output y=old.npy --output sum=new.npy ";
};

TEST_F(OutputFiles, SurviveAFailedRun) {
  ExpectNothingChanges(run_ + "--input i=bad.npy --output picked=p.npy", {"'picked'", "7"});
}

TEST_F(OutputFiles, SurviveAnotherOutputsFailure) {
  ExpectNothingChanges(run_ + "--output x=absent/x.npy", {"NOT_FOUND", "absent/x.npy"});
  ExpectNothingChanges(run_ + "--output x=.", {"directory"});
  ExpectNothingChanges(run_ + "--output x=/dev/full", {"RESOURCE_EXHAUSTED", "/dev/full"});
  ExpectNothingChanges(run_ + "--output x=/dev/stdout >/dev/full", {"RESOURCE_EXHAUSTED"});
  ExpectNothingChanges(
      "opdock bench model.pb --input x=x.npy --output y=old.npy --runs 1 >/dev/full", {"output"});
}

TEST_F(OutputFiles, TakeTheEventFileWithThemWhenTheyFail) {
  EXPECT_TRUE(Exits(1, run_ + "--logdir logs --output x=/dev/full", {"RESOURCE_EXHAUSTED"}));
  EXPECT_EQ(Printed("ls -A logs"), "");
  EXPECT_THAT(Printed(run_ + "--logdir logs && ls -A logs"), HasSubstr("events.out.tfevents."));
}

TEST_F(OutputFiles, SurviveAWriteThatStopsHalfway) {
  Write("x.npy", FloatsNpy("(9000,)", std::vector<float>(9000)));
  ExpectNothingChanges("ulimit -f 8; " + run_, {"RESOURCE_EXHAUSTED", "old.npy"});
}

TEST_F(OutputFiles, MustDiffer) {
  Printed("ln -s new.npy link.npy");
  ExpectNothingChanges(run_ + "--output x=./old.npy", {"same file"});
  ExpectNothingChanges(run_ + "--output x=link.npy", {"same file"});
  ExpectNothingChanges(run_ + "--output x=old.json", {"same file"});
  Printed(kRun + "--output y=/dev/null --output sum=/dev/null");
}

TEST_F(OutputFiles, AreNotReplacedIfReadOnly) {
  if (geteuid() == 0) GTEST_SKIP() << "root may write any file";
  Printed("chmod 444 old.npy");
  ExpectNothingChanges(run_, {"PERMISSION_DENIED", "old.npy"});
}

TEST_F(OutputFiles, KeepPermissionsAndLeaveNoTemporary) {
  std::set<std::string> expected = Files();
  Printed("chmod 604 old.npy; umask 027; " + run_);
  EXPECT_THAT(Elements(Read("old.npy")), ElementsAre(-11, -12));
  EXPECT_EQ(Mode("old.npy") & 0777, 0604);
  EXPECT_EQ(Mode("new.npy") & 0777, 0640);
  expected.insert("new.npy");
  EXPECT_EQ(Files(), expected);
}

TEST_F(OutputFiles, AreWrittenThroughLinks) {
  Printed("mkdir d; ln -s ../old.npy d/live; ln -s made.npy d/dangling; " + kRun +
          "--output y=d/live --output sum=d/dangling");
  EXPECT_TRUE(S_ISLNK(Mode("d/live")) && S_ISLNK(Mode("d/dangling")));
  EXPECT_THAT(Elements(Read("old.npy")), ElementsAre(-11, -12));
  EXPECT_THAT(Elements(Read("d/made.npy")), ElementsAre(11, 12));
}

TEST_F(OutputFiles, MayBeStandardStreams) {
  EXPECT_THAT(Elements(Printed(kRun + "--output y=/dev/stdout | opdock run model.pb "
                                      "--input x=/dev/stdin --output sum=/dev/stdout")),
              ElementsAre(-1, -2));
  Printed(kRun + "--output y=/dev/stdout >>old.npy");
  EXPECT_THAT(Read("old.npy"), testing::StartsWith("old\x93NUMPY"));
}

}  // namespace
}  // namespace odtest
