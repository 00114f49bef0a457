// What every test includes. The compiler and the linter read it once, rather than once for each
// file.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
