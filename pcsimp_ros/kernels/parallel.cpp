#include "parallel.hpp"

#include <pthread.h>
#include <sched.h>

#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>

namespace pcsimp {
namespace {

// Outlives the call, because on a busy machine a helper may start only after the job is done.
struct Crew {
  const std::function<void()>* job;  // null once no more may join
  cpu_set_t allowed;
  std::mutex mutex;
  std::condition_variable left;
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
  const std::unique_ptr<std::shared_ptr<Crew>> share(static_cast<std::shared_ptr<Crew>*>(argument));
  Crew& crew = **share;
  std::unique_lock lock(crew.mutex);
  const auto* const job = crew.job;
  if (!job) return nullptr;
  ++crew.working;
  lock.unlock();
  sched_setaffinity(0, sizeof crew.allowed, &crew.allowed);
  crew.work(*job);
  lock.lock();
  --crew.working;
  crew.left.notify_one();
  return nullptr;
}

}  // namespace

void run_with_helpers(int helpers, const std::function<void()>& job) {
  if (helpers <= 0) return job();
  const auto crew = std::make_shared<Crew>();
  crew->job = &job;

  // After an idle spell Linux queues a new thread behind its maker, so helpers start on other cores.
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  if (sched_getaffinity(0, sizeof crew->allowed, &crew->allowed) == 0) {
    cpu_set_t others = crew->allowed;
    CPU_CLR(std::max(sched_getcpu(), 0), &others);
    if (CPU_COUNT(&others)) pthread_attr_setaffinity_np(&attributes, sizeof others, &others);
  }
  for (int h = 0; h < helpers; ++h) {
    pthread_t thread;
    auto* const share = new (std::nothrow) std::shared_ptr<Crew>(crew);
    if (share && pthread_create(&thread, &attributes, help, share) != 0) delete share;  // fewer will do
  }
  pthread_attr_destroy(&attributes);

  crew->work(job);
  // The last task is short, and going to sleep would cost more than the wait.
  const auto patience = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
  while (crew->working && std::chrono::steady_clock::now() < patience) sched_yield();
  std::unique_lock lock(crew->mutex);
  crew->job = nullptr;
  crew->left.wait(lock, [&] { return crew->working == 0; });
  if (crew->error) std::rethrow_exception(crew->error);
}

}  // namespace pcsimp
