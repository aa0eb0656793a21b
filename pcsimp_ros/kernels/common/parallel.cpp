#include "common/parallel.hpp"

#include <pthread.h>
#include <sched.h>

#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>

namespace pcsimp {
namespace {

constexpr std::chrono::microseconds kSpinTime{200};

// Outlives the call, because on a busy machine a helper may start only after the job is done.
struct SharedJob {
  const std::function<void()>* job;  // null once no more may join
  cpu_set_t allowed;
  std::mutex mutex;
  std::condition_variable helper_done;
  std::atomic<int> working{0};
  std::exception_ptr error;

  void work(const std::function<void()>& given) {
    try {
      given();
    } catch (...) {
      const std::lock_guard lock(mutex);
      error = std::current_exception();
    }
  }
};

void* help(void* argument) {
  const std::unique_ptr<std::shared_ptr<SharedJob>> owner(
      static_cast<std::shared_ptr<SharedJob>*>(argument));
  SharedJob& shared = **owner;
  std::unique_lock lock(shared.mutex);
  const auto* const job = shared.job;
  if (!job) {
    return nullptr;
  }
  ++shared.working;
  lock.unlock();
  sched_setaffinity(0, sizeof shared.allowed, &shared.allowed);
  shared.work(*job);
  lock.lock();
  --shared.working;
  shared.helper_done.notify_one();
  return nullptr;
}

}  // namespace

void run_with_helpers(int helpers, const std::function<void()>& job) {
  if (helpers <= 0) {
    return job();
  }
  const auto shared = std::make_shared<SharedJob>();
  shared->job = &job;

  // After an idle spell Linux queues a new thread behind its maker, so helpers start on other
  // cores.
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  if (sched_getaffinity(0, sizeof shared->allowed, &shared->allowed) == 0) {
    cpu_set_t others = shared->allowed;
    CPU_CLR(std::max(sched_getcpu(), 0), &others);
    if (CPU_COUNT(&others)) {
      pthread_attr_setaffinity_np(&attributes, sizeof others, &others);
    }
  }
  for (int h = 0; h < helpers; ++h) {
    pthread_t thread;
    auto* const owner = new (std::nothrow) std::shared_ptr<SharedJob>(shared);
    if (owner && pthread_create(&thread, &attributes, help, owner) != 0) {
      delete owner;  // fewer will do
    }
  }
  pthread_attr_destroy(&attributes);

  shared->work(job);
  // The last task is short, and going to sleep would cost more than the wait.
  const auto stop_spinning = std::chrono::steady_clock::now() + kSpinTime;
  while (shared->working && std::chrono::steady_clock::now() < stop_spinning) {
    sched_yield();
  }
  std::unique_lock lock(shared->mutex);
  shared->job = nullptr;
  shared->helper_done.wait(lock, [&] { return shared->working == 0; });
  if (shared->error) {
    std::rethrow_exception(shared->error);
  }
}

}  // namespace pcsimp
