// What every test includes. The linter reads it once, rather than once for each file.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
