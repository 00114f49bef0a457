#include "opdock/npy.h"

#include "tests/support/graphdef_writer.h"

namespace odtest {
namespace {

using testing::ElementsAre;

std::string Header(const std::string &descr, const std::string &shape, bool fortran = false) {
  return "{'descr': '" + descr + "', 'fortran_order': " + (fortran ? "True" : "False") +
         ", 'shape': " + shape + ", }";
}

od_status TryParse(const std::string &file, Tensor *out = nullptr) {
  od_tensor *tensor = nullptr;
  // An exact copy, so that the sanitizer sees a read past the end.
  const std::vector<char> bytes(file.begin(), file.end());
  OD_TRY(od_npy_parse(bytes.data(), bytes.size(), &tensor));
  const Tensor owned = Own(tensor);
  if (out) *out = owned;
  return OD_OK;
}

Tensor Parse(const std::string &dictionary, const std::string &data, int version = 1) {
  Tensor tensor;
  Require(TryParse(NpyFile(dictionary, data, version), &tensor));
  return tensor;
}

std::string Written(const Tensor &tensor) {
  const std::string path = MakeTempFolder() + "/out.npy";
  FILE *file = fopen(path.c_str(), "wb");
  Require(od_npy_write(tensor.get(), file));
  fclose(file);
  return ReadFile(path);
}

TEST(Npy, ReadsEveryVersionAndSpelling) {
  const std::string data = BytesOf<int32_t>({7, 8});
  for (int version : {1, 2, 3}) {
    EXPECT_THAT(Values<int32_t>(Parse(Header("<i4", "(2,)"), data, version)), ElementsAre(7, 8));
  }
  EXPECT_THAT(DimsOf(Parse("{\"shape\":(1L,2L),\"fortran_order\":False,\"descr\":\"=i4\"}", data)),
              ElementsAre(1, 2));
  EXPECT_EQ(Parse(Header("|b1", "()"), "\1")->dtype, OD_BOOL);
  EXPECT_EQ(Parse(Header("<V2", "(0, 3)"), "")->dtype, OD_BFLOAT16);
}

TEST(Npy, ReadsFortranOrderAndBigEndianTogether) {
  const std::string data("\0\1\0\4\0\2\0\5\0\3\1\6", 12);
  EXPECT_THAT(Values<int16_t>(Parse(Header(">i2", "(2, 3)", true), data)),
              ElementsAre(1, 2, 3, 4, 5, 262));
  EXPECT_THAT(Values<float>(Parse(Header(">c8", "(1,)", true), {"\x3f\x80\0\0\xc0\0\0\0", 8})),
              ElementsAre(1, -2));
}

TEST(Npy, ReadsBytesAndText) {
  EXPECT_THAT(StringValues(Parse(Header("|S3", "(2,)"), {"ab\0xyz", 6})), ElementsAre("ab", "xyz"));
  const std::string points = BytesOf<uint32_t>({'a', 0xe9, 0x20ac, 0x1f600, 0});
  EXPECT_THAT(StringValues(Parse(Header("<U5", "()"), points)),
              ElementsAre("a\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80"));
}

TEST(Npy, WritesWhatNumPyDoes) {
  std::string dictionary = Header("<f4", "(2,)");
  dictionary.resize(117, ' ');
  EXPECT_EQ(Written(Floats({2}, {1, 2})), NpyFile(dictionary, BytesOf<float>({1, 2})));
  Tensor read;
  ASSERT_OK(TryParse(Written(Strings({1, 2}, {"", "abc"})), &read));
  EXPECT_THAT(StringValues(read), ElementsAre("", "abc"));
}

TEST(Npy, ReportsAFullDisk) {
  FILE *full = fopen("/dev/full", "wb");
  ASSERT_NE(full, nullptr);
  EXPECT_FAILS(od_npy_write(Floats({}, {1}).get(), full), OD_RESOURCE_EXHAUSTED, "No space");
  fclose(full);
}

TEST(Npy, SaysWhatIsWrong) {
  const std::pair<std::string, const char *> files[] = {
      {"1,2,3\n", "it is text"},
      {"PK\3\4....arr_0.npy", ".npz"},
      {NpyFile(Header("|O", "(1,)"), "x"), "pickled"},
      {NpyFile(Header("<M8[ns]", "(1,)"), "12345678"), "'<M8[ns]'"},
      {NpyFile("{'descr': [('a', '<i4')], 'fortran_order': False, 'shape': (), }", ""),
       "structured"},
      {NpyFile(Header("<f4", "(1000000000000, 1000000000000)"), "1234"), "cut short"},
      {NpyFile(Header("<f4", "(-1,)"), "1234"), "damaged"},
      {NpyFile(Header("<f4", "()"), "1234", 4), "version is 4"},
  };
  for (const auto &[file, fragment] : files) {
    EXPECT_FAILS(TryParse(file), OD_INVALID_ARGUMENT, fragment);
  }
  const std::string whole = NpyFile(Header("<f4", "(2,)"), "12345678", 2);
  for (size_t size = 0; size < whole.size(); size++) {
    EXPECT_FAILS(TryParse(whole.substr(0, size)), OD_INVALID_ARGUMENT);
  }
}

}  // namespace
}  // namespace odtest
