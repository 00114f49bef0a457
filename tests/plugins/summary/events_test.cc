// The event-file writer. tests/frameworks checks the summaries' bytes, and reads with TensorBoard.
#include <sys/resource.h>

#include <csignal>
#include <filesystem>

#include "opdock/model.h"
#include "opdock/sdk/crc32c.h"
#include "opdock/sdk/wire.h"
#include "opdock/summary.h"
#include "tests/plugins/child.h"
#include "tests/support/graphs.h"

namespace odtest {
namespace {

using Texts = std::vector<std::string>;

// Follows fields down through nested messages.
std::string Field(const std::string &message, const std::vector<uint32_t> &path) {
  od_string bytes = {message.data(), message.size()};
  for (const uint32_t field : path) bytes = od_wire_find(bytes, field).bytes;
  return {bytes.data, bytes.size};
}

// Throws unless the whole file is sound records.
Texts ReadEvents(const std::string &path) {
  const std::string file = ReadFile(path);
  size_t at = 0;
  const auto take_checked = [&](size_t size) {
    std::string bytes = file.substr(at, size);
    const uint32_t checksum = od_crc32c_mask(od_crc32c(0, bytes.data(), bytes.size()));
    if (file.substr(at + size, 4) != std::string(reinterpret_cast<const char *>(&checksum), 4))
      throw std::runtime_error("a damaged record");
    at += size + 4;
    return bytes;
  };
  Texts events;
  while (at < file.size()) {
    uint64_t size;
    memcpy(&size, take_checked(sizeof size).data(), sizeof size);
    events.push_back(take_checked(size));
  }
  return events;
}

class Events : public testing::Test {
 protected:
  Events() {
    od_tensor *writer, *path;
    Require(od_event_writer_open(context_.get(), (folder_ + "/a/b").c_str(), &writer, &path));
    writer_ = Own(writer);
    path_ = StringValues(Own(path))[0];
  }

  od_status Write(const char *tag, const Tensor &tensor,
                  const od_tensor_summary_options *options = nullptr) {
    od_tensor *summary;
    OD_TRY(od_tensor_summary(context_.get(), tensor.get(), options, &summary));
    const od_summary_note note = od_summary_note_for_call(tag, options);
    return od_event_writer_write(context_.get(), writer_.get(), 300, Own(summary).get(), &note, 1);
  }

  Texts Tags() const {
    const Texts events = ReadEvents(path_);
    EXPECT_EQ(Field(events.at(0), {3}), "brain.Event:2");
    Texts tags;
    for (size_t i = 1; i < events.size(); i++) tags.push_back(Field(events[i], {5, 1, 1}));
    return tags;
  }

  const Context context_ = MakeContext({"plugins/summary/summary.so"});
  const std::string folder_ = MakeTempFolder();
  const Tensor one_ = Floats({}, {1});
  Tensor writer_;
  std::string path_;
};

// The values are those of RFC 3720, appendix B.4. Single bytes go through the table.
TEST(Crc32c, MatchesTheStandardWholeOrInPieces) {
  std::string rising;
  for (char byte = 0; byte < 32; byte++) rising += byte;
  const std::pair<std::string, uint32_t> cases[] = {{std::string(32, '\0'), 0x8a9136aa},
                                                    {std::string(32, '\xff'), 0x62a8ab43},
                                                    {rising, 0x46dd794e}};
  for (const auto &[bytes, checksum] : cases) {
    for (const size_t piece : {1, 11, 32}) {
      uint32_t so_far = 0;
      for (size_t at = 0; at < 32; at += piece)
        so_far = od_crc32c(so_far, &bytes[at], std::min(piece, 32 - at));
      EXPECT_EQ(so_far, checksum);
    }
  }
}

TEST_F(Events, AChildAndItsParentKeepEachOthersRecords) {
  EXPECT_TRUE(HoldsInChild([&] { return IsOk(Write("child", one_)); }));
  ASSERT_OK(Write("parent", one_));
  EXPECT_EQ(Tags(), Texts({"child", "parent"}));
}

TEST_F(Events, OptionsBecomeMetadataInEagerAndGraphAlike) {
  od_tensor_summary_options options = OD_TENSOR_SUMMARY_OPTIONS_INIT;
  const od_string label = {"label", 5};
  options = {"größer", &label, 1, "The loss"};
  ASSERT_OK(Write("loss", one_, &options));

  Graph graph(context_);
  od_operation *node;
  ASSERT_OK(
      od_graph_add_tensor_summary(graph.get(), "loss", graph.Const("one", one_), &options, &node));
  EXPECT_STREQ(od_operation_attr(node, "labels")->value.strings[0].data, "label");
  const od_summary_note note = od_summary_note_for_operation(node);
  const Tensor summary = Session(graph, {}, {{node, 0}}).Run({})[0];
  ASSERT_OK(od_event_writer_write(context_.get(), writer_.get(), 300, summary.get(), &note, 1));

  ASSERT_EQ(Tags(), Texts({"loss", "loss"}));
  for (const int index : {1, 2}) {
    const std::string event = ReadEvents(path_)[index];
    EXPECT_EQ(od_wire_find({event.data(), event.size()}, 2).number, 300u);
    EXPECT_EQ(Field(event, {5, 1, 9, 2}), "The loss");
    EXPECT_EQ(Field(event, {5, 1, 9, 3}), "größer");
  }
}

TEST_F(Events, WhatReadersCannotParseIsRefused) {
  for (const char *tag : {"\xff", "\xc3", "\xc0\x80", "\xed\xa0\x80"})
    EXPECT_FAILS(Write(tag, one_), OD_INVALID_ARGUMENT, "UTF-8");
  EXPECT_FAILS(od_event_writer_write(context_.get(), writer_.get(), 0,
                                     Strings({}, {"\x0a\x05"}).get(), nullptr, 0),
               OD_INVALID_ARGUMENT, "damaged");
  // One value, with the tag "t" and metadata whose description is the byte 0xff.
  const Tensor described = Strings({}, {"\x0a\x08\x0a\x01t\x4a\x03\x1a\x01\xff"});
  EXPECT_FAILS(od_event_writer_write(context_.get(), writer_.get(), 0, described.get(), nullptr, 0),
               OD_INVALID_ARGUMENT, "description", "UTF-8");
  EXPECT_FAILS(Write("handle", writer_), OD_INVALID_ARGUMENT, "resource");
  ASSERT_OK(od_event_writer_close(context_.get(), writer_.get()));
  EXPECT_FAILS(Write("late", one_), OD_FAILED_PRECONDITION, "closed");
  EXPECT_EQ(Tags(), Texts());
}

TEST_F(Events, AKilledWriterLeavesItsRecordsReadable) {
  const auto write_and_die = [&] {
    Require(Write("flushed", one_));
    Require(od_event_writer_flush(context_.get(), writer_.get()));
    Require(Write("not flushed", one_));
    raise(SIGKILL);
  };
  EXPECT_EXIT(write_and_die(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(Tags(), Texts({"flushed", "not flushed"}));
}

// A limit on the file's size cuts a write short, as a disk that fills up does.
TEST_F(Events, AFullDiskIsAnErrorThatTearsNoRecord) {
  ASSERT_OK(Write("before", one_));
  rlimit usual;
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit small = {1000, usual.rlim_max};
  const auto handler = signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
  od_status status = Write("too large", Floats({1000}, std::vector<float>(1000)));
  setrlimit(RLIMIT_FSIZE, &usual);
  signal(SIGXFSZ, handler);
  EXPECT_FAILS(status, OD_RESOURCE_EXHAUSTED, path_);
  EXPECT_EQ(Tags(), Texts({"before"}));
  ASSERT_OK(Write("after", one_));
  EXPECT_EQ(Tags(), Texts({"before", "after"}));
}

// The graph has the host's own key until it passes through a GraphDef.
TEST_F(Events, AModelCannotOpenAWriter) {
  const std::string target = folder_ + "/chosen";
  for (const char *name : {"open", "OpenEventWriter"}) {
    Graph built(context_);
    built.Add(name, "OpenEventWriter", {built.Const("folder", Strings({}, {target}))},
              {od_attr_float("host_key", 1 + 0x1p-40)});
    od_tensor *exported;
    ASSERT_OK(od_graphdef_export(built.get(), &exported));
    const std::string bytes = StringValues(Own(exported))[0];
    od_graph *imported;
    ASSERT_OK(od_graphdef_import(context_.get(), bytes.data(), bytes.size(), &imported));
    const Graph model(imported);
    for (const uint32_t flags : {0u, uint32_t{OD_SESSION_NO_OPTIMIZATION}}) {
      EXPECT_FAILS(Session().Create(model, {}, {model.Find(name)}, {0, flags}),
                   OD_PERMISSION_DENIED, "a model cannot open a file");
    }
  }
  EXPECT_FALSE(std::filesystem::exists(target));
}

}  // namespace
}  // namespace odtest
