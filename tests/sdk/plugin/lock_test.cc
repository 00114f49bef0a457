#include "opdock/sdk/lock.h"

#include <future>
#include <thread>

#include "tests/plugins/child.h"

namespace odtest {
namespace {

bool CanBeTaken(od_lock *lock) {
  const bool taken = IsOk(od_lock_acquire(lock));
  if (taken) od_lock_release(lock);
  return taken;
}

TEST(Lock, OnlyOneThatWasHeldAtTheForkIsAbandoned) {
  od_lock held = OD_LOCK_INIT, idle = OD_LOCK_INIT;
  std::promise<void> taken, forked;
  std::thread holder([&] {
    Require(od_lock_acquire(&held));
    taken.set_value();
    forked.get_future().wait();
    od_lock_release(&held);
  });
  taken.get_future().wait();
  const auto check = [&] {
    return Fails(od_lock_acquire(&held), OD_FAILED_PRECONDITION, {"forked"}) &&
           od_lock_is_abandoned(&held) && CanBeTaken(&idle);
  };
  EXPECT_TRUE(HoldsInChild([&] { return check() && HoldsInChild(check); }));
  forked.set_value();
  holder.join();
  EXPECT_TRUE(CanBeTaken(&held));
}

TEST(Lock, TheThreadsOfAChildExcludeEachOther) {
  od_lock lock = OD_LOCK_INIT;
  EXPECT_TRUE(HoldsInChild([&] {
    int total = 0;
    const auto count = [&] {
      for (int i = 0; i < 100000; i++) {
        Require(od_lock_acquire(&lock));
        total++;
        od_lock_release(&lock);
      }
    };
    std::thread other(count);
    count();
    other.join();
    return total == 200000;
  }));
}

}  // namespace
}  // namespace odtest
